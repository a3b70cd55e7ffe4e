package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"mimir/engine/op"
)

const (
	methodHello  = "mimir/hello"
	helloTimeout = 10 * time.Second
	// callIDKey is the member of a call's _meta that holds its id, which makes a resend harmless.
	callIDKey = "mimir/call"
)

// Hello is how Mimir's own processes open a connection, before MCP begins. Any
// other client may leave it out. Nothing in it grants anything.
type Hello struct {
	Version   string   `json:"version"`
	Client    string   `json:"client,omitempty"`
	Folder    string   `json:"folder,omitempty"`
	Project   string   `json:"project,omitempty"`
	Model     string   `json:"model,omitempty"`
	DryRun    bool     `json:"dry_run,omitempty"`
	Toolsets  []string `json:"toolsets,omitempty"`
	MaxGraphs int      `json:"max_graphs,omitempty"`
	// PIDs are the client's process and its parent.
	PIDs []int `json:"pids,omitempty"`
	// Brief says that the client disconnects after a call or two, as a hook does.
	Brief bool `json:"brief,omitempty"`
	// BaseURL and Provider are what the client was told to use, if anything.
	BaseURL  string `json:"base_url,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Environment is the client's, for the commands of the runs that it starts.
	Environment []string `json:"environment,omitempty"`
	// Wishes has a fingerprint of each other setting that the client was given.
	Wishes map[string]string `json:"wishes,omitempty"`
}

// Origin returns a caller of that role with these preferences.
func (h Hello) Origin(role op.Role) op.Origin {
	return op.Origin{
		Role:        role,
		Client:      h.Client,
		Folder:      h.Folder,
		Project:     h.Project,
		Model:       h.Model,
		DryRun:      h.DryRun,
		Toolsets:    h.Toolsets,
		MaxGraphs:   h.MaxGraphs,
		PIDs:        h.PIDs,
		Environment: h.Environment,
	}
}

// Welcome is the owner's answer to a Hello.
type Welcome struct {
	Role op.Role `json:"role"`
	PID  int     `json:"pid"`
	// DataDir is the owner's data folder.
	DataDir string `json:"data_dir,omitempty"`
	// Notice is something that the client's user should be told.
	Notice  string    `json:"notice,omitempty"`
	Refusal *op.Error `json:"refusal,omitempty"`
}

// Link is a connection to an owner that has accepted its Hello.
type Link struct {
	Welcome
	wire *wire
}

// Dialer opens a link, each time that one is needed.
type Dialer func(context.Context) (*Link, error)

// Dial connects to a socket that must serve the given role. An error with a
// code is the owner's refusal; any other means that no owner answered.
func Dial(ctx context.Context, socket string, role op.Role, hello Hello) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	w := newWire(conn, conn, maxReplyBytes)
	stopClosing := context.AfterFunc(ctx, func() { _ = w.Close() }) // a read does not watch ctx
	welcome, err := sendHello(ctx, w, hello)
	switch {
	case err != nil:
	case welcome.Refusal != nil:
		err = welcome.Refusal
	case welcome.Role != role:
		err = op.Errorf(op.CodeForbidden, "%s is the wrong socket for this client; leave out --socket", socket)
	}
	if err != nil {
		_ = w.Close()
		return nil, err
	}

	if !stopClosing() { // ctx ended first
		_ = w.Close()
		return nil, ctx.Err()
	}
	return &Link{Welcome: welcome, wire: w}, nil
}

// Identify asks who listens on a socket of either role.
func Identify(ctx context.Context, socket string) (Welcome, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return Welcome{}, err
	}
	w := newWire(conn, conn, maxRequestBytes)
	defer w.Close()
	stopClosing := context.AfterFunc(ctx, func() { _ = w.Close() })
	defer stopClosing()
	return sendHello(ctx, w, Hello{Brief: true})
}

// Close ends a link that was never handed to a Client or a Bridge.
func (l *Link) Close() error { return l.wire.Close() }

func sendHello(ctx context.Context, w *wire, hello Hello) (welcome Welcome, err error) {
	params, err := json.Marshal(hello)
	if err != nil {
		return welcome, err
	}
	result, err := exchange(ctx, w, &jsonrpc.Request{ID: stringID(methodHello), Method: methodHello, Params: params})
	if err != nil {
		return welcome, err
	}
	err = json.Unmarshal(result, &welcome)
	return welcome, err
}

// exchange makes a call on a wire that carries nothing else yet.
func exchange(ctx context.Context, w *wire, request *jsonrpc.Request) (json.RawMessage, error) {
	if err := w.Write(ctx, request); err != nil {
		return nil, err
	}
	message, err := w.Read(ctx)
	if err != nil {
		return nil, err
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		return response.Result, response.Error
	}
	return nil, fmt.Errorf("%s got no answer", request.Method)
}

func stringID(name string) jsonrpc.ID {
	id, _ := jsonrpc.MakeID(name) // a string is always a valid id
	return id
}
