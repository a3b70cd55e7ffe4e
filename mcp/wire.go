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
	// idWindow is how many bytes at each end of a refused line are searched for its id.
	idWindow = 256
)

// wire carries JSON-RPC, one message on each line. Unlike the SDK's own transport, it
// answers a bad line with an error and carries on.
type wire struct {
	lines        *bufio.Reader
	maxLineBytes int
	close        func() error

	writeMu sync.Mutex
	out     io.Writer
}

func newWire(in io.ReadCloser, out io.Writer, maxLineBytes int) *wire {
	return &wire{
		lines:        bufio.NewReaderSize(in, 64<<10),
		maxLineBytes: maxLineBytes,
		close:        sync.OnceValue(in.Close),
		out:          out,
	}
}

func (w *wire) Connect(context.Context) (sdk.Connection, error) { return w, nil }
func (w *wire) SessionID() string                               { return "" }
func (w *wire) Close() error                                    { return w.close() }

func (w *wire) Read(context.Context) (jsonrpc.Message, error) {
	for {
		if length := w.nextFrameLength(); length > 0 {
			return nil, w.refuseFrame(length)
		}
		line, isWhole, err := w.readLine()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) == 0 {
			if err != nil {
				return nil, err
			}
			continue
		}
		message, failure := w.decode(line, isWhole)
		if failure == nil {
			return message, nil
		}
		if err := w.refuse(line, failure); err != nil {
			return nil, err
		}
	}
}

// readLine returns a line, or only the two ends of a line that is over the limit.
func (w *wire) readLine() (line []byte, isWhole bool, err error) {
	isWhole = true
	for {
		part, err := w.lines.ReadSlice('\n')
		line = append(line, part...)
		if len(line) > w.maxLineBytes {
			isWhole = false
		}
		if !isWhole && len(line) > 2*idWindow {
			line = append(line[:idWindow], line[len(line)-idWindow:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, isWhole, err
		}
	}
}

func (w *wire) decode(line []byte, isWhole bool) (jsonrpc.Message, *jsonrpc.Error) {
	switch {
	case !isWhole:
		return nil, &jsonrpc.Error{
			Code:    jsonrpc.CodeInvalidRequest,
			Message: fmt.Sprintf("the message is over the limit of %d MiB", w.maxLineBytes>>20),
		}
	case !json.Valid(line):
		return nil, &jsonrpc.Error{
			Code:    jsonrpc.CodeParseError,
			Message: "the line is not JSON; send each message whole, on one line",
		}
	case line[0] == '[':
		return nil, &jsonrpc.Error{
			Code:    jsonrpc.CodeInvalidRequest,
			Message: "batches are not supported; send each message on its own line",
		}
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		return nil, &jsonrpc.Error{
			Code:    jsonrpc.CodeInvalidRequest,
			Message: fmt.Sprintf("the line is not a JSON-RPC 2.0 message: %.200s", err),
		}
	}
	return message, nil
}

// Clients put the id before the params or after them.
var (
	leadingID  = regexp.MustCompile(`^\{[^{\[]*?"id"\s*:\s*(\d+|"[\w.:/-]*")\s*[,}]`)
	trailingID = regexp.MustCompile(`"id"\s*:\s*(\d+|"[\w.:/-]*")[^{}\[\]]*\}$`)
)

// errorResponse is the answer to a message that could not be read.
type errorResponse struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Error   *jsonrpc.Error  `json:"error"`
}

// newErrorResponse answers a line under its own id if the id can be found,
// so that the sender does not wait for ever.
func newErrorResponse(line []byte, failure *jsonrpc.Error) errorResponse {
	reply := errorResponse{Version: "2.0", Error: failure}
	match := leadingID.FindSubmatch(line[:min(len(line), idWindow)])
	if match == nil {
		match = trailingID.FindSubmatch(line[max(len(line)-idWindow, 0):])
	}
	if match != nil && json.Valid(match[1]) {
		reply.ID = match[1]
	}
	return reply
}

func (w *wire) refuse(line []byte, failure *jsonrpc.Error) error {
	encoded, err := json.Marshal(newErrorResponse(line, failure))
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
	w.writeMu.Lock()
	defer w.writeMu.Unlock()
	_, err := w.out.Write(append(line, '\n'))
	return err
}

// awaitWrite returns once the peer has taken what is being written.
func (w *wire) awaitWrite() {
	w.writeMu.Lock()
	defer w.writeMu.Unlock()
}

// isPeerReading distinguishes a peer that has only stopped sending from a peer that has gone.
func (w *wire) isPeerReading() bool {
	w.writeMu.Lock()
	defer w.writeMu.Unlock()
	_, err := w.out.Write(nil)
	return err == nil
}

// expectsReply reports whether the message is a call that will be answered. A subscription never is.
func expectsReply(message jsonrpc.Message) (*jsonrpc.Request, bool) {
	request, ok := message.(*jsonrpc.Request)
	return request, ok && request.IsCall() && request.Method != "subscriptions/listen"
}
