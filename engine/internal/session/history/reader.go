package history

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"mimir/engine/api"
	"mimir/engine/host/transcript"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session"
	"mimir/engine/jsonval"
	"mimir/store"
)

const (
	// pieceBytes is about how much of a transcript is held before it is handed to the writer.
	pieceBytes = 256 << 10
	// rowBytes is what an event or a use counts for, besides its text.
	rowBytes = 200
	// maxOpenCalls bounds the calls that are remembered while they have no result. A call on a file that may hold
	// secrets is never forgotten, since its result would then be kept.
	maxOpenCalls = 500
	maxIDBytes   = 256
)

// cursor is what is stored of how far a transcript has been read.
type cursor struct {
	transcript.Cursor
	Open map[string]session.OpenCall `json:"open,omitempty"`
}

// piece is a part of one transcript, ready to be stored.
type piece struct {
	stretches []session.Transcribed
	bytes     int
	// last is set on a transcript's last piece.
	last *outcome
}

// outcome is how the reading of a transcript ended.
type outcome struct {
	store.Transcript
	newlySkipped int
	// problem names the file and says why it could not be read, if it could not.
	problem string
}

// reader turns one transcript into pieces.
type reader struct {
	board *session.Board
	file  file
	send  func(piece) error

	cursor  cursor
	entries int
	piece   piece
}

// readFile sends the pieces of what is new in a transcript. Only a failure to send or to use the store is an error.
func (h *History) readFile(ctx context.Context, f file, again bool, send func(piece) error) error {
	earlier, err := h.Store.Transcript(ctx, f.key())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	r := reader{board: h.Board, file: f, send: send, entries: earlier.Entries}
	if again || json.Unmarshal([]byte(earlier.Cursor), &r.cursor) != nil {
		r.cursor = cursor{}
	}
	if r.cursor.Open == nil {
		r.cursor.Open = map[string]session.OpenCall{}
	}

	skippedBefore := r.cursor.Skipped
	readErr := f.agent.ReadTranscript(ctx, f.path, &r.cursor.Cursor, r.add)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.piece.last = &outcome{
		Transcript: store.Transcript{
			Key: f.key(), Stamp: f.stamp(), Modified: f.modified, Agent: f.agent.Name(),
			Lines: r.cursor.Lines, Skipped: r.cursor.Skipped, Entries: r.entries, Cursor: string(jsonval.Encode(r.cursor)),
		},
		newlySkipped: max(r.cursor.Skipped-skippedBefore, 0),
	}
	if readErr != nil { // it is read again from where it was, and counts as wholly misread meanwhile
		r.piece.last.problem = f.path + ": " + readErr.Error()
		r.piece.last.Stamp = 0
		r.piece.last.Cursor = earlier.Cursor
		r.piece.last.Skipped = r.cursor.Lines + 1
	}
	return send(r.piece)
}

func (r *reader) add(entry transcript.Entry) error {
	entry.Session = memory.Clean(entry.Session)
	if entry.Session == "" || len(entry.Session) > maxIDBytes {
		return nil
	}
	if entry.Kind == api.EventCall && len(r.cursor.Open) >= maxOpenCalls {
		maps.DeleteFunc(r.cursor.Open, func(_ string, call session.OpenCall) bool { return !call.IsSensitive })
	}

	if entry.Usage != nil {
		r.addUse(entry)
	} else if event, isKept := r.board.Transcribe(entry, r.cursor.Open); isKept {
		stretch := r.stretchOf(entry)
		stretch.Events = append(stretch.Events, event)
		r.piece.bytes += rowBytes + len(event.Text)
		r.entries++
	}
	if r.piece.bytes < pieceBytes {
		return nil
	}
	full := r.piece
	r.piece = piece{}
	return r.send(full)
}

func (r *reader) addUse(entry transcript.Entry) {
	used := entry.Usage
	if used.Sum() <= 0 && used.Cost <= 0 {
		return
	}
	use := store.Use{
		At: entry.At, Model: memory.Clean(used.Model), Tokens: used.Tokens, Cost: used.Cost, IsTotal: used.IsTotal,
	}
	stretch := r.stretchOf(entry)
	stretch.Uses = append(stretch.Uses, session.KeyedUse{Use: use, Key: session.KeyOf(r.file.agent.Name() + entry.ID)})
	r.piece.bytes += rowBytes
}

// stretchOf returns the stretch of the current piece to which an entry belongs, which now reaches to its time.
func (r *reader) stretchOf(entry transcript.Entry) *session.Transcribed {
	at := entry.At.Truncate(time.Millisecond)
	if now := time.Now(); at.After(now) {
		at = now
	}
	if last := len(r.piece.stretches) - 1; last < 0 || r.piece.stretches[last].Session != entry.Session {
		begun := session.Transcribed{Agent: r.file.agent.Name(), First: at}
		r.piece.stretches = append(r.piece.stretches, begun)
	}

	stretch := &r.piece.stretches[len(r.piece.stretches)-1]
	stretch.Place = entry.Place
	if !entry.Subagent {
		stretch.Path = r.file.path
	}
	if at.Before(stretch.First) {
		stretch.First = at
	}
	if at.After(stretch.Last) {
		stretch.Last = at
	}
	return stretch
}
