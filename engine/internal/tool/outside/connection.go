package outside

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/internal/proc"
	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

const (
	// maxMessageBytes leaves room for a result that is sent both as text and as structure, with escapes.
	maxMessageBytes = 8 * jsonval.MaxBytes
	// endingTime is how long a server has to exit once its input is closed, or to answer a ping.
	endingTime = 2 * time.Second
)

// connection is one session with a server, and for a command also its process. It is being made until ready is closed.
// After that, session and failure do not change, and just one of them is set.
type connection struct {
	ready   chan struct{}
	session *sdk.ClientSession
	failure error
	process *proc.Process
	stderr  proc.CappedBuffer

	// cancel begins to end the connection, and ended is closed once its process is gone.
	cancel context.CancelFunc
	ending <-chan struct{}
	ended  chan struct{}

	// listing guards tools, and is held while they are read from the server.
	listing     sync.Mutex
	tools       []listedTool
	isListStale atomic.Bool

	// progress has a function for each open call, by its token, which is called when the server reports on the call.
	progress sync.Map
}

// open begins to connect, and returns at once.
func (s *server) open(ctx context.Context) *connection {
	c := &connection{ready: make(chan struct{}), ended: make(chan struct{}), stderr: proc.CappedBuffer{Limit: 16 << 10}}
	c.isListStale.Store(true)
	ctx, c.cancel = context.WithCancel(ctx)
	c.ending = ctx.Done()
	go func() {
		defer close(c.ended)
		defer c.endProcess()
		c.session, c.failure = s.handshake(ctx, c)
		if c.failure != nil {
			c.cancel()
			close(c.ready)
			return
		}
		close(c.ready)
		stop := context.AfterFunc(ctx, func() { _ = c.session.Close() }) // the server may be gone
		defer stop()
		_ = c.session.Wait() // the calls that it cut off say why
		c.cancel()
	}()
	return c
}

func (s *server) handshake(ctx context.Context, c *connection) (*sdk.ClientSession, error) {
	transport, err := s.transport(c)
	if err != nil {
		return nil, s.failure("cannot be started: %v; fix [servers.%s] in config.toml", err, s.name)
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "mimir"}, &sdk.ClientOptions{
		// With no capabilities, a server cannot ask for a model, for the operator or for folders.
		Capabilities:                &sdk.ClientCapabilities{},
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { c.isListStale.Store(true) },
		ProgressNotificationHandler: c.noteProgress,
	})

	timed, cancel := context.WithTimeoutCause(ctx, s.config.Timeout, errSilent)
	defer cancel()
	session, err := client.Connect(timed, transport, nil)
	switch {
	case err == nil:
		return session, nil
	case errors.Is(context.Cause(timed), errSilent):
		return nil, s.failure("did not answer within %s; check that [servers.%s] names an MCP server, or raise its timeout",
			s.config.Timeout, s.name)
	}
	c.endProcess()
	return nil, s.failure("cannot be reached: %s", c.describe(err))
}

func (c *connection) noteProgress(_ context.Context, report *sdk.ProgressNotificationClientRequest) {
	if noted, isOpen := c.progress.Load(fmt.Sprint(report.Params.ProgressToken)); isOpen {
		noted.(func())()
	}
}

func (s *server) transport(c *connection) (sdk.Transport, error) {
	if s.config.URL != "" {
		return s.httpTransport()
	}
	environment := slices.Clone(s.environment)
	for _, variable := range s.config.Variables {
		filled, err := withVariables(variable)
		if err != nil {
			return nil, err
		}
		environment = append(environment, filled)
	}
	program := s.config.Command[0]
	if _, isFound := proc.FindProgram(program, environment); !isFound && !strings.Contains(program, "/") {
		return nil, fmt.Errorf("the program %s is not on Mimir's PATH", program)
	}

	serversInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer serversInput.Close()
	output, serversOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer serversOutput.Close()
	c.process, err = proc.Start(proc.Spec{
		Command: s.config.Command, Dir: s.config.Folder, Env: environment,
		Stdin: serversInput, Stdout: serversOutput, Stderr: &c.stderr, Detached: true, Supervised: true,
	})
	if err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	return &sdk.IOTransport{Reader: messagesOnly(output), Writer: input, MaxLineLength: maxMessageBytes}, nil
}

func (s *server) httpTransport() (sdk.Transport, error) {
	headers := withHeaders{}
	for name, value := range s.config.Headers {
		filled, err := withVariables(value)
		if err != nil {
			return nil, err
		}
		headers[name] = filled
	}
	// A redirect would take the headers, and so any key, to another address.
	stay := func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != via[0].URL.Scheme || next.URL.Host != via[0].URL.Host || len(via) > 5 {
			return errors.New("it redirects to another address; if you trust that, set it as url")
		}
		return nil
	}
	client := &http.Client{Transport: headers, CheckRedirect: stay}
	return &sdk.StreamableClientTransport{Endpoint: s.config.URL, HTTPClient: client, MaxEventSize: maxMessageBytes}, nil
}

// withHeaders adds its headers to each request.
type withHeaders map[string]string

func (headers withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

var variableReference = regexp.MustCompile(`\$\{(\w+)\}`)

// withVariables replaces each ${NAME} with that variable of Mimir's own environment.
func withVariables(text string) (_ string, err error) {
	filled := variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := variableReference.FindStringSubmatch(reference)[1]
		value, isSet := os.LookupEnv(name)
		if !isSet {
			err = fmt.Errorf("the variable %s was not set where Mimir was started", name)
		}
		return value
	})
	return filled, err
}

func (c *connection) hasEnded() bool {
	select {
	case <-c.ending:
		return true
	default:
		return false
	}
}

// close returns once the session is over and its process is gone.
func (c *connection) close() {
	c.cancel()
	<-c.ready
	c.endProcess() // or a server that hangs would keep the session from closing
	<-c.ended
}

// closeUnlessItAnswers ends a server that hangs as a whole, so that the next call starts it anew.
func (c *connection) closeUnlessItAnswers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, endingTime)
	defer cancel()
	if err := c.session.Ping(ctx, nil); err != nil && !isRefusal(err) {
		c.close()
	}
}

func (c *connection) endProcess() {
	if c.process == nil {
		return
	}
	select {
	case <-c.process.Exited():
	case <-time.After(endingTime):
	}
	c.process.Kill()
}

// isRefusal reports that the server itself answered with an error.
func isRefusal(err error) bool {
	const clientCodesFrom, clientCodesTo = -32005, -32003 // the client's own, for a request that was not delivered
	refusal, isAnswer := errors.AsType[*jsonrpc.Error](err)
	return isAnswer && (refusal.Code < clientCodesFrom || refusal.Code > clientCodesTo)
}

var address = regexp.MustCompile(`https?://[^\s"]+`)

// describe words why a connection failed. Its process, if it has one, has exited.
func (c *connection) describe(err error) string {
	if c.process == nil {
		return address.ReplaceAllStringFunc(err.Error(), hostOf) // the rest of an address may hold a key
	}
	cause := err.Error()
	if code := c.process.ExitCode(); code > 0 {
		cause = fmt.Sprint("it exited with code ", code)
	}
	if printed := strings.TrimSpace(c.stderr.String()); printed != "" {
		cause += ", and printed: " + textual.ShortenMiddle(printed, 1000)
	}
	return cause
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "its address"
	}
	return parsed.Host
}
