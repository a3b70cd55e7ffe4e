package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/op"
)

// clientProtocol is the newest revision whose sessions begin with initialize.
const clientProtocol = "2025-11-25"

// Client is an op.Caller for an owner in another process. It connects when it
// is first used, and again when the owner has restarted.
type Client struct {
	dial Dialer

	mu      sync.Mutex
	session *sdk.ClientSession // nil while not connected
}

// NewClient returns a client that gets its connections from dial.
func NewClient(dial Dialer) *Client { return &Client{dial: dial} }

// Call implements op.Caller. A call that was cut off is sent once more, under
// the same id, so that it takes effect once.
func (c *Client) Call(ctx context.Context, name string, in, out any) error {
	params := &sdk.CallToolParams{Name: name, Arguments: in, Meta: sdk.Meta{callIDKey: rand.Text()}}
	for range 2 {
		session, err := c.connect(ctx)
		if errors.Is(err, errLostAtOnce) {
			continue
		}
		if err != nil {
			return err
		}
		result, err := session.CallTool(ctx, params)
		refusal, refused := errors.AsType[*jsonrpc.Error](err)
		switch {
		case err == nil:
			return decodeResult(result, out)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case refused && refusal.Code == jsonrpc.CodeInvalidParams:
			return op.Errorf(op.CodeInvalidParams, "the running Mimir is too old for %s; run `mimir-tui restart`", name)
		case refused && refusal.Code == jsonrpc.CodeInvalidRequest:
			return op.Errorf(op.CodeTooLarge, "%s", refusal.Message)
		}
		c.drop(session)
	}
	return op.Transientf(op.CodeUnavailable, "the connection to Mimir was lost; `mimir-tui logs` may say why")
}

// decodeResult reads the text of a result into out, or returns the error that the text holds.
func decodeResult(result *sdk.CallToolResult, out any) error {
	var text []byte
	for _, content := range result.Content {
		if part, ok := content.(*sdk.TextContent); ok {
			text = append(text, part.Text...)
		}
	}
	if !result.IsError {
		return json.Unmarshal(text, out)
	}
	refusal := &op.Error{}
	if err := json.Unmarshal(text, refusal); err != nil || refusal.Code == "" {
		return op.Errorf(op.CodeInternal, "%s", text)
	}
	return refusal
}

// errLostAtOnce is the loss of a connection before its first call, as when the owner stops just then.
var errLostAtOnce = errors.New("the connection was lost while it was being set up")

func (c *Client) connect(ctx context.Context) (*sdk.ClientSession, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		return c.session, nil
	}
	link, err := c.dial(ctx)
	if err != nil {
		return nil, op.AsError(err, op.CodeUnavailable)
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "mimir-tui"}, nil)
	c.session, err = client.Connect(ctx, link.wire, &sdk.ClientSessionOptions{ProtocolVersion: clientProtocol})
	if err != nil {
		_ = link.Close() // it is already broken
		return nil, cmp.Or(context.Cause(ctx), errLostAtOnce)
	}
	return c.session, nil
}

// drop closes a session, and forgets it unless another call has already replaced it.
func (c *Client) drop(session *sdk.ClientSession) {
	c.mu.Lock()
	if c.session == session {
		c.session = nil
	}
	c.mu.Unlock()
	_ = session.Close() // it is already broken
}

// Close ends the connection. Cancel the calls in flight first.
func (c *Client) Close() {
	c.mu.Lock()
	session := c.session
	c.mu.Unlock()
	if session != nil {
		c.drop(session)
	}
}
