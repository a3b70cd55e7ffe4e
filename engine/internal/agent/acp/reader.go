package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"mimir/engine/textual"
)

const (
	// maxMessageBytes is under the limit of the connection, which would end without a cause.
	maxMessageBytes = 8 << 20
	// maxRubbishLines is how many lines in a row may be no message. Some agents print a banner.
	maxRubbishLines = 1000
	// maxUnhandled is under the number of updates at which the connection would give up.
	maxUnhandled = 256
)

// messageReader passes an agent's messages on to the connection, and notes what else the agent writes.
type messageReader struct {
	source  io.Closer
	lines   *bufio.Scanner
	pending []byte
	// unhandled has a value for each update that the connection has read and not yet handed over.
	unhandled chan struct{}
	closed    chan struct{}

	// mu guards the fields below.
	mu      sync.Mutex
	heardAt time.Time
	// rubbish is the first of rubbishLines lines since the last message.
	rubbish      string
	rubbishLines int
	err          error
}

func newMessageReader(source io.ReadCloser) *messageReader {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxMessageBytes)
	return &messageReader{
		source: source, lines: lines, unhandled: make(chan struct{}, maxUnhandled), closed: make(chan struct{}),
	}
}

// envelope is what tells the kinds of message apart.
type envelope struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
}

// Read returns no more than one message at a time.
func (r *messageReader) Read(buffer []byte) (int, error) {
	for len(r.pending) == 0 {
		if !r.lines.Scan() || r.fault() != nil {
			r.noteEnd()
			return 0, io.EOF
		}
		if line := bytes.TrimSpace(r.lines.Bytes()); len(line) > 0 && r.admit(line) {
			r.pending = append(bytes.Clone(line), '\n')
		}
	}
	n := copy(buffer, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// admit reports whether the connection is to get a line. It waits until the connection has room for an update.
func (r *messageReader) admit(line []byte) bool {
	var message envelope
	isMessage := json.Unmarshal(line, &message) == nil && message.Version != ""
	r.note(line, isMessage)
	switch {
	case !isMessage:
		return false
	case message.ID != nil && string(message.ID) != "null", message.Method == "$/cancel_request":
		return true
	case message.Method != sdk.ClientMethodSessionUpdate:
		return false
	}
	select {
	case r.unhandled <- struct{}{}:
		return true
	case <-r.closed:
		return false
	}
}

// noteHandled makes room for another update.
func (r *messageReader) noteHandled() {
	select {
	case <-r.unhandled:
	default: // the update came as a request
	}
}

func (r *messageReader) note(line []byte, isMessage bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isMessage {
		r.heardAt = time.Now()
		r.rubbish = ""
		r.rubbishLines = 0
		return
	}
	if r.rubbishLines == 0 {
		r.rubbish = textual.Shorten(string(line), 200)
	}
	r.rubbishLines++
	if r.rubbishLines > maxRubbishLines {
		r.err = errRubbish(r.rubbish)
	}
}

func (r *messageReader) noteEnd() {
	if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
		r.fail(errors.New("it wrote a line of more than 8 MiB"))
	}
}

// fail ends the connection at the agent's next line.
func (r *messageReader) fail(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cause
}

// fault returns why the reader has given up on the agent, if it has.
func (r *messageReader) fault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// lastHeard returns when the last message came, and the first line since then that was none.
func (r *messageReader) lastHeard() (at time.Time, rubbish string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heardAt, r.rubbish
}

func (r *messageReader) close() {
	close(r.closed)
	_ = r.source.Close() // it was only read
}
