package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"mimir/engine/jsonval"
)

// maxSends limits how often one call is sent, since the call may be what crashes the owner.
const maxSends = 4

// bridge relays between a client on stdio and whichever process is the owner.
// All its state belongs to the goroutine that runs it.
type bridge struct {
	client *wire
	dial   Dialer

	// owner and replies are nil while no owner is connected.
	owner   *wire
	replies <-chan jsonrpc.Message
	// initialize is the client's handshake once it is answered, to be repeated to a new owner.
	initialize *jsonrpc.Request
	// pending is the calls that have no answer yet. They are sent again if the owner goes.
	pending []*pendingCall
}

type pendingCall struct {
	*jsonrpc.Request
	sends int
}

// Bridge serves MCP on in and out through an owner, until in ends and every
// call has been answered. The client never notices a change of owner.
func Bridge(ctx context.Context, in io.ReadCloser, out io.Writer, dial Dialer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b := &bridge{client: newWire(in, out, maxRequestBytes), dial: dial}
	if err := b.connect(ctx); err != nil {
		return err
	}
	defer b.disconnect()

	requests := receive(ctx, b.client) // nil once the client's input has ended
	for requests != nil || len(b.pending) > 0 {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case message, open := <-requests:
			if open {
				err = b.forwardToOwner(ctx, message)
			} else {
				requests = nil
			}
		case message, open := <-b.replies:
			if open {
				err = b.forwardToClient(ctx, message)
			} else {
				b.disconnect()
				err = b.resendPending(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// receive delivers a wire's messages until it ends.
func receive(ctx context.Context, w *wire) <-chan jsonrpc.Message {
	messages := make(chan jsonrpc.Message)
	go func() {
		defer close(messages)
		for {
			message, err := w.Read(ctx)
			if err != nil {
				return
			}
			select {
			case messages <- message:
			case <-ctx.Done():
				return
			}
		}
	}()
	return messages
}

func (b *bridge) forwardToOwner(ctx context.Context, message jsonrpc.Message) error {
	request, isCall := expectsReply(message)
	if isCall {
		if request.Method == "tools/call" {
			request.Params = withCallID(request.Params)
		}
		b.pending = append(b.pending, &pendingCall{Request: request, sends: 1})
	} else if request != nil && request.Method == "notifications/cancelled" {
		b.removePending(cancelledID(request.Params))
	}
	if b.owner == nil {
		return b.resendPending(ctx)
	}
	_ = b.owner.Write(ctx, message) // if the owner has gone, its replies end and Bridge reconnects
	return nil
}

func (b *bridge) forwardToClient(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		request := b.removePending(response.ID)
		if request != nil && request.Method == "initialize" && response.Error == nil {
			b.initialize = request
		}
	}
	return b.client.Write(ctx, message)
}

// removePending forgets a pending call and returns it, or nil if no call has the id.
func (b *bridge) removePending(id jsonrpc.ID) *jsonrpc.Request {
	i := slices.IndexFunc(b.pending, func(call *pendingCall) bool { return call.ID == id })
	if i < 0 {
		return nil
	}
	request := b.pending[i].Request
	b.pending = slices.Delete(b.pending, i, i+1)
	return request
}

// resendPending connects to an owner and sends it the pending calls. With no call pending it does nothing,
// so that an idle client does not start an owner again after `mimir-tui stop`.
func (b *bridge) resendPending(ctx context.Context) error {
	if len(b.pending) == 0 {
		return nil
	}
	connectErr := b.connect(ctx)
	for _, call := range slices.Clone(b.pending) {
		call.sends++
		var err error
		switch {
		case connectErr != nil:
			err = b.failCall(ctx, call, connectErr.Error())
		case call.sends > maxSends:
			err = b.failCall(ctx, call, "Mimir stopped every time that it received this call; `mimir-tui logs` may say why")
		default:
			_ = b.owner.Write(ctx, call.Request) // as in forwardToOwner
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// failCall answers a pending call with an error, in the owner's place.
func (b *bridge) failCall(ctx context.Context, call *pendingCall, message string) error {
	failure := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: message}
	return b.forwardToClient(ctx, &jsonrpc.Response{ID: call.ID, Error: failure})
}

func (b *bridge) connect(ctx context.Context) error {
	link, err := b.dial(ctx)
	if err != nil {
		return err
	}
	if b.initialize != nil {
		// If this owner goes too, its replies end and the next owner is tried.
		_, _ = exchange(ctx, link.wire, b.initialize)
		_ = link.wire.Write(ctx, &jsonrpc.Request{Method: "notifications/initialized", Params: json.RawMessage("{}")})
	}
	b.owner = link.wire
	b.replies = receive(ctx, link.wire)
	return nil
}

func (b *bridge) disconnect() {
	if b.owner != nil {
		_ = b.owner.Close()
	}
	b.owner = nil
	b.replies = nil
}

// withCallID gives a call an id, which the owner stores with the call's effect so that a resend is harmless.
// Params that are not an object are left for the owner to refuse.
func withCallID(params json.RawMessage) json.RawMessage {
	var members, meta map[string]json.RawMessage
	if json.Unmarshal(params, &members) != nil || members == nil {
		return params
	}
	if json.Unmarshal(members["_meta"], &meta) != nil || meta == nil {
		meta = map[string]json.RawMessage{}
	}
	meta[callIDKey] = jsonval.Encode(rand.Text())
	members["_meta"] = jsonval.Encode(meta)
	return jsonval.Encode(members)
}

// cancelledID returns the id of the call that a notifications/cancelled names.
func cancelledID(params json.RawMessage) jsonrpc.ID {
	var cancelled struct {
		RequestID any `json:"requestId"`
	}
	_ = json.Unmarshal(params, &cancelled) // a notification that names no call cancels nothing
	id, _ := jsonrpc.MakeID(cancelled.RequestID)
	return id
}
