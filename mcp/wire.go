// Package mcp carries operations over the Model Context Protocol: the server,
// its Unix sockets and its HTTP listener, the bridge from stdio and the operator's client.
package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxRequestBytes leaves room for a value of 4 MiB and its escapes.
	maxRequestBytes = 32 << 20
	maxReplyBytes   = 1 << 30
	// idWindow is how near to an end of a refused line its id is looked for.
	idWindow = 256
)

// wire is JSON-RPC, a message to a line. Unlike the SDK's own transport, it
// answers a bad line with an error and carries on.
type wire struct {
	lines *bufio.Reader
	limit int
	close func() error

	writing sync.Mutex
	out     io.Writer
}

func newWire(in io.ReadCloser, out io.Writer, limit int) *wire {
	return &wire{lines: bufio.NewReaderSize(in, 64<<10), limit: limit, close: sync.OnceValue(in.Close), out: out}
}

func (w *wire) Connect(context.Context) (sdk.Connection, error) { return w, nil }
func (w *wire) SessionID() string                               { return "" }
func (w *wire) Close() error                                    { return w.close() }

func (w *wire) Read(context.Context) (jsonrpc.Message, error) {
	for {
		if length := w.nextFrameLength(); length > 0 {
			return nil, w.refuseFrame(length)
		}
		line, whole, err := w.readLine()
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
			if err != nil {
				return nil, err
			}
			continue
		}
		message, fault := w.decode(line, whole)
		if fault == nil {
			return message, nil
		}
		if err := w.refuse(line, fault); err != nil {
			return nil, err
		}
	}
}

// readLine returns a line, or only the two ends of one that is over the limit.
func (w *wire) readLine() (line []byte, whole bool, err error) {
	for whole = true; ; {
		part, err := w.lines.ReadSlice('\n')
		line = append(line, part...)
		if whole = whole && len(line) <= w.limit; !whole && len(line) > 2*idWindow {
			line = append(line[:idWindow], line[len(line)-idWindow:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, whole, err
		}
	}
}

func (w *wire) decode(line []byte, whole bool) (jsonrpc.Message, *jsonrpc.Error) {
	switch {
	case !whole:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the message is over the limit of %d MiB", w.limit>>20)}
	case !json.Valid(line):
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not JSON; send each message whole, on one line"}
	case line[0] == '[':
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "batches are not supported; send each message on its own line"}
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the line is not a JSON-RPC 2.0 message: %.200s", err)}
	}
	return message, nil
}

// Clients put the id before the params or after them.
var (
	leadingID  = regexp.MustCompile(`^\{[^{\[]*?"id"\s*:\s*(\d+|"[\w.:/-]*")\s*[,}]`)
	trailingID = regexp.MustCompile(`"id"\s*:\s*(\d+|"[\w.:/-]*")[^{}\[\]]*\}$`)
)

// refusal is the answer to a message that could not be read.
type refusal struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Error   *jsonrpc.Error  `json:"error"`
}

// refusalOf answers a line under its own id where that can be made out, so that
// its sender does not wait for nothing.
func refusalOf(line []byte, fault *jsonrpc.Error) refusal {
	reply := refusal{Version: "2.0", Error: fault}
	match := leadingID.FindSubmatch(line[:min(len(line), idWindow)])
	if match == nil {
		match = trailingID.FindSubmatch(line[max(len(line)-idWindow, 0):])
	}
	if match != nil && json.Valid(match[1]) {
		reply.ID = match[1]
	}
	return reply
}

func (w *wire) refuse(line []byte, fault *jsonrpc.Error) error {
	encoded, err := json.Marshal(refusalOf(line, fault))
	if err != nil {
		return err
	}
	return w.writeLine(encoded)
}

func (w *wire) Write(_ context.Context, message jsonrpc.Message) error {
	encoded, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return w.writeLine(encoded)
}

func (w *wire) writeLine(line []byte) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	_, err := w.out.Write(append(line, '\n'))
	return err
}

// awaitWrite returns once the peer has taken what is being written.
func (w *wire) awaitWrite() {
	w.writing.Lock()
	defer w.writing.Unlock()
}

// peerListens tells a peer that has only stopped sending from one that has gone.
func (w *wire) peerListens() bool {
	w.writing.Lock()
	defer w.writing.Unlock()
	_, err := w.out.Write(nil)
	return err == nil
}

// expectsReply reports whether the message is a call that ends by itself.
func expectsReply(message jsonrpc.Message) (*jsonrpc.Request, bool) {
	request, ok := message.(*jsonrpc.Request)
	return request, ok && request.IsCall() && request.Method != "subscriptions/listen"
}
