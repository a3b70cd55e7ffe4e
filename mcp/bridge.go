package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"mimir/engine/jsonval"
)

// maxSends stops a call that brings the owner down from doing so for ever.
const maxSends = 4

// bridge relays between a client on stdio and whichever process is the owner.
// All its state belongs to the goroutine that runs it.
type bridge struct {
	client *wire
	dial   Dialer

	owner   *wire // nil between owners
	replies <-chan jsonrpc.Message
	// initialize is the client's handshake once it is answered, to be repeated to a new owner.
	initialize *jsonrpc.Request
	pending    []*pendingCall
}

type pendingCall struct {
	*jsonrpc.Request
	sends int
}

// Bridge serves MCP on in and out by way of an owner, until in ends and every
// call has been answered. The client never notices a change of owner.
func Bridge(ctx context.Context, in io.ReadCloser, out io.Writer, dial Dialer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b := &bridge{client: newWire(in, out, maxRequestBytes), dial: dial}
	if err := b.connect(ctx); err != nil {
		return err
	}
	defer b.disconnect()
	for requests := receive(ctx, b.client); requests != nil || len(b.pending) > 0; {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case message, open := <-requests:
			if open {
				err = b.fromClient(ctx, message)
			} else {
				requests = nil
			}
		case message, open := <-b.replies:
			if open {
				err = b.fromOwner(ctx, message)
			} else {
				b.disconnect()
				err = b.resend(ctx)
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

func (b *bridge) fromClient(ctx context.Context, message jsonrpc.Message) error {
	request, isCall := expectsReply(message)
	if isCall {
		if request.Method == "tools/call" {
			request.Params = withCallID(request.Params)
		}
		b.pending = append(b.pending, &pendingCall{Request: request, sends: 1})
	} else if request != nil && request.Method == "notifications/cancelled" {
		b.settle(cancelledID(request.Params))
	}
	if b.owner == nil {
		return b.resend(ctx)
	}
	_ = b.owner.Write(ctx, message) // an owner that has gone shows as the end of its replies
	return nil
}

func (b *bridge) fromOwner(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		if request := b.settle(response.ID); request != nil && request.Method == "initialize" && response.Error == nil {
			b.initialize = request
		}
	}
	return b.client.Write(ctx, message)
}

// settle forgets a pending call and returns it.
func (b *bridge) settle(id jsonrpc.ID) *jsonrpc.Request {
	i := slices.IndexFunc(b.pending, func(call *pendingCall) bool { return call.ID == id })
	if i < 0 {
		return nil
	}
	request := b.pending[i].Request
	b.pending = slices.Delete(b.pending, i, i+1)
	return request
}

// resend finds an owner for the pending calls. With none pending it waits, so
// that an idle client does not undo `stop`.
func (b *bridge) resend(ctx context.Context) error {
	if len(b.pending) == 0 {
		return nil
	}
	unreachable := b.connect(ctx)
	for _, call := range slices.Clone(b.pending) {
		fault := unreachable
		if call.sends++; fault == nil && call.sends > maxSends {
			fault = errors.New("the owner stopped each time that it was given this call; `mimir-tui logs` may say why")
		}
		if fault == nil {
			_ = b.owner.Write(ctx, call.Request) // as in fromClient
			continue
		}
		refusal := &jsonrpc.Response{ID: call.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: fault.Error()}}
		if err := b.fromOwner(ctx, refusal); err != nil {
			return err
		}
	}
	return nil
}

func (b *bridge) connect(ctx context.Context) error {
	link, err := b.dial(ctx)
	if err != nil {
		return err
	}
	if b.initialize != nil {
		// Should this owner go too, its replies end and the next is tried.
		_, _ = exchange(ctx, link.wire, b.initialize)
		_ = link.wire.Write(ctx, &jsonrpc.Request{Method: "notifications/initialized", Params: json.RawMessage("{}")})
	}
	b.owner, b.replies = link.wire, receive(ctx, link.wire)
	return nil
}

func (b *bridge) disconnect() {
	if b.owner != nil {
		_ = b.owner.Close()
	}
	b.owner, b.replies = nil, nil
}

// withCallID gives a call the id that commits with its effect. Params that are
// not an object are left for the owner to refuse.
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

func cancelledID(params json.RawMessage) jsonrpc.ID {
	var cancelled struct {
		RequestID any `json:"requestId"`
	}
	_ = json.Unmarshal(params, &cancelled) // a notice that names no call cancels none
	id, _ := jsonrpc.MakeID(cancelled.RequestID)
	return id
}
