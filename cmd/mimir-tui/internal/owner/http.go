package owner

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/mcp"
)

// Token returns the bearer token of the HTTP listener, which is made on first use.
func (f Folder) Token() (string, error) {
	path := f.path(tokenFile)
	text, err := api.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := f.makeToken(); err != nil {
			return "", err
		}
		text, err = api.ReadFile(path)
	}
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(text)
	if len(token) < minTokenBytes {
		return "", fmt.Errorf("the token in %s is shorter than %d characters; delete the file, and a new one is made",
			path, minTokenBytes)
	}
	return token, nil
}

// makeToken writes a new token and hard-links it into place. If two processes do so at once, one link fails, and both
// then read the same token.
func (f Folder) makeToken() error {
	if err := os.MkdirAll(f.Settings.DataDir, 0o700); err != nil {
		return err
	}
	draft := f.path(tokenFile + "." + rand.Text())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, []byte(rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	if err := os.Link(draft, f.path(tokenFile)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// listenHTTP opens the ports that the owner's mode calls for. All else works without them, so a failure is a warning.
func (o *Owner) listenHTTP() {
	s := o.folder.Settings
	isLongLived := o.mode == Console || o.mode == Serve || o.mode == Background

	var mcpListener, engramListener api.Listener
	if s.Port != settings.NoPort && isLongLived {
		mcpListener = o.openPort("MCP over HTTP is off", settings.Port, s.Port, o.server.ListenHTTP)
	}
	// An owner that lasts for one run opens this port too: while it holds the folder, no agent can start another owner.
	if s.EngramPort != settings.NoPort && (isLongLived || o.mode == Run) {
		const consequence = "Memory over HTTP, which pi-engram uses, is off"
		engramListener = o.openPort(consequence, settings.EngramPort, s.EngramPort, o.server.ListenREST)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	o.mcpListener = mcpListener
	o.engramListener = engramListener
}

// listenFunc opens a port, and returns its URL.
type listenFunc func(port int, access mcp.Access) (url string, err error)

// openPort returns a listener's state. If the port cannot be opened, the problem starts with consequence.
func (o *Owner) openPort(consequence, flag string, port int, listen listenFunc) api.Listener {
	listener := api.Listener{Open: o.folder.Settings.NoAuth}
	token, err := o.folder.Token()
	if err == nil {
		listener.URL, err = listen(port, mcp.Access{Token: token, TrustOwnUser: listener.Open})
	}
	if err != nil {
		listener.Problem = consequence + ": " + ExplainPort(err, flag, port).Error()
		o.log.Warn(listener.Problem)
	}
	return listener
}

// ExplainPort replaces the error of a port that is taken with one that names the fix. The flag is the port's setting.
func ExplainPort(err error, flag string, port int) error {
	if !errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	if flag == settings.EngramPort && heldByEngram(port) {
		//nolint:staticcheck // the message starts with a name
		return fmt.Errorf("Engram holds port %d; stop `engram serve`, then run `mimir-tui restart`", port)
	}
	return fmt.Errorf("port %d is taken; choose another with --%s, or none with --%[2]s off", port, flag)
}

// heldByEngram reports whether Engram itself answers on a port. Its timeout is short, because the sockets open later.
func heldByEngram(port int) bool {
	client := http.Client{Timeout: 150 * time.Millisecond, Transport: &http.Transport{DisableKeepAlives: true}}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	url := fmt.Sprintf("http://127.0.0.1:%d/health", port)
	response, err := client.Get(url) //nolint:noctx // the client has a timeout
	if err != nil {
		return false
	}
	defer response.Body.Close()

	var health struct{ Service, Implementation string }
	if err := json.NewDecoder(response.Body).Decode(&health); err != nil {
		return false
	}
	return health.Service == "engram" && health.Implementation == "" // Mimir gives its own name as the implementation
}
