package mcp

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// agent-graph-mcp's socket carries frames: a length in four bytes, then a message with no line end.
// Mimir recognizes a frame only to tell its sender what to change.
const (
	frameHeaderBytes = 4
	maxFrameBytes    = 1 << 20
)

var errFramed = errors.New("this Mimir takes each message as one line of JSON, with no length before it; " +
	"in place of agent-graph-mcp, have your client run `mimir-tui mcp`")

// nextFrameLength returns the length of the frame that comes next, or zero if a line comes next.
func (w *wire) nextFrameLength() int {
	if first, err := w.lines.Peek(1); err != nil || first[0] != 0 {
		return 0
	}
	head, err := w.lines.Peek(frameHeaderBytes + 1)
	if err != nil || head[frameHeaderBytes] != '{' || binary.BigEndian.Uint32(head) > maxFrameBytes {
		return 0
	}
	return int(binary.BigEndian.Uint32(head))
}

type frameErrorResponse struct {
	errorResponse
	// HelloError is how agent-graph-mcp's own server refuses a handshake.
	HelloError string `json:"hello_error"`
}

// refuseFrame answers a frame with a frame, which is all that its sender can read.
// It returns the error that ends the connection.
func (w *wire) refuseFrame(length int) error {
	frame := make([]byte, frameHeaderBytes+length)
	if _, err := io.ReadFull(w.lines, frame); err != nil {
		return err
	}
	failure := &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: errFramed.Error()}
	reply, err := json.Marshal(frameErrorResponse{
		errorResponse: newErrorResponse(frame[frameHeaderBytes:], failure),
		HelloError:    errFramed.Error(),
	})
	if err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint32(nil, uint32(len(reply)+len("\n"))) //nolint:gosec // it is a short message
	return errors.Join(errFramed, w.writeLine(append(header, reply...)))
}
