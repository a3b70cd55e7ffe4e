package model

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"mimir/engine/op"
)

const (
	// maxEventBytes bounds one line of a stream. It is under the limit of Ollama's client, which gives no good error.
	maxEventBytes = 7 << 20
	// maxKeptBytes bounds what a client library keeps of a response until its end.
	maxKeptBytes = 32 << 20
)

var errResponseTooLarge = op.Errorf(op.CodeTooLarge,
	"the model server sent a line of over 7 MiB, or a response of over 32 MiB; check that it is a model server")

// boundedBody hands a response on line by line, since the client libraries would read any amount into memory.
type boundedBody struct {
	io.Closer
	lines *bufio.Scanner
	// isEvent tells the lines that the library handles and then drops.
	isEvent func(line []byte) bool
	unread  []byte
	kept    int
}

func newBoundedBody(body io.ReadCloser, path string) *boundedBody {
	b := &boundedBody{Closer: body, lines: bufio.NewScanner(body)}
	b.lines.Split(scanWholeLines)
	b.lines.Buffer(nil, maxEventBytes)
	switch {
	case strings.HasSuffix(path, "/api/chat"), strings.HasSuffix(path, "/api/pull"):
		b.isEvent = func([]byte) bool { return true }
	case strings.HasSuffix(path, "/chat/completions"):
		b.isEvent = func(line []byte) bool { return bytes.HasPrefix(line, []byte("data:")) }
	default:
		b.isEvent = func([]byte) bool { return false }
		b.lines.Buffer(nil, maxKeptBytes)
	}
	return b
}

// scanWholeLines is bufio.ScanLines that keeps the line ends.
func scanWholeLines(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (b *boundedBody) Read(into []byte) (int, error) {
	if len(b.unread) == 0 {
		if err := b.nextLine(); err != nil {
			return 0, err
		}
	}
	n := copy(into, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *boundedBody) nextLine() error {
	if !b.lines.Scan() {
		switch err := b.lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			return errResponseTooLarge
		case err != nil:
			return err
		}
		return io.EOF
	}
	line := b.lines.Bytes()
	if !b.isEvent(line) {
		b.kept += len(line)
	}
	if b.kept > maxKeptBytes {
		return errResponseTooLarge
	}
	b.unread = line
	return nil
}
