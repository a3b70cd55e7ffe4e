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
	token := strings.TrimSpace(text)
	if err == nil && len(token) < minTokenBytes {
		err = fmt.Errorf("the token in %s is shorter than %d characters; delete the file, and a new one is made", path, minTokenBytes)
	}
	return token, err
}

// makeToken links a whole file into place, so that of two processes one wins and both read that.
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

// listenHTTP opens the ports, if this owner is one that stays. Everything else
// works without them, so a failure is a warning.
func (o *Owner) listenHTTP() {
	s := o.folder.Settings
	if o.mode != Console && o.mode != Serve && o.mode != Background && o.mode != Run {
		return
	}
	var tools, engram api.Listener
	if s.Port != settings.NoPort && o.mode != Run {
		tools = o.openPort("MCP over HTTP is off", settings.Port, s.Port, o.server.ListenHTTP)
	}
	// Even a short-lived owner opens this one: while it holds the folder, no agent can start another that would.
	if s.EngramPort != settings.NoPort {
		engram = o.openPort("Memory over HTTP, which pi-engram uses, is off", settings.EngramPort, s.EngramPort, o.server.ListenREST)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.http, o.engram = tools, engram
}

func (o *Owner) openPort(failure, flag string, port int, listen func(int, mcp.Access) (string, error)) api.Listener {
	l := api.Listener{Open: o.folder.Settings.NoAuth}
	token, err := o.folder.Token()
	if err == nil {
		l.URL, err = listen(port, mcp.Access{Token: token, TrustOwnUser: l.Open})
	}
	if err = ExplainPort(err, flag, port); err != nil {
		l.Problem = failure + ": " + err.Error()
		o.log.Warn(l.Problem)
	}
	return l
}

// ExplainPort adds the mend to a failure to listen on the port of a setting.
func ExplainPort(err error, flag string, port int) error {
	switch taken := errors.Is(err, syscall.EADDRINUSE); {
	case taken && flag == settings.EngramPort && heldByEngram(port):
		return fmt.Errorf("Engram holds port %d; stop `engram serve`, then run `mimir-tui restart`", port) //nolint:staticcheck // it starts with a name
	case taken:
		return fmt.Errorf("port %d is taken; choose another with --%s, or none with --%[2]s off", port, flag)
	}
	return err
}

// heldByEngram asks briefly, since the sockets open only after it.
func heldByEngram(port int) bool {
	client := http.Client{Timeout: 150 * time.Millisecond, Transport: &http.Transport{DisableKeepAlives: true}}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/health", port)) //nolint:noctx // the client has a timeout
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var health struct{ Service, Implementation string }
	return json.NewDecoder(response.Body).Decode(&health) == nil && health.Service == "engram" && health.Implementation == ""
}
