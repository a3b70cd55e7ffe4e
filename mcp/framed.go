package mcp

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// On agent-graph-mcp's socket a message has no line end, and its length comes before it in four bytes.
const (
	frameHeaderBytes = 4
	maxFrameBytes    = 1 << 20
)

var errFramed = errors.New("this Mimir takes each message as one line of JSON, with no length before it; " +
	"in place of agent-graph-mcp, have your client run `mimir-tui mcp`")

// nextFrameLength returns the length of the frame that comes next, or zero if a line does.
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

// refuseFrame answers a frame with a frame, which is all that its sender can read, and returns why the connection ends.
func (w *wire) refuseFrame(length int) error {
	frame := make([]byte, frameHeaderBytes+length)
	if _, err := io.ReadFull(w.lines, frame); err != nil {
		return err
	}
	reply, err := json.Marshal(struct {
		refusal
		// HelloError is how that program's own server refuses a handshake.
		HelloError string `json:"hello_error"`
	}{
		refusalOf(frame[frameHeaderBytes:], &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: errFramed.Error()}),
		errFramed.Error(),
	})
	if err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint32(nil, uint32(len(reply)+len("\n"))) //nolint:gosec // it is a short message
	return errors.Join(errFramed, w.writeLine(append(header, reply...)))
}
