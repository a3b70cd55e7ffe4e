package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// maxCorrections is how many notes one prompt is told of. The others follow at the next.
	maxCorrections = 10
	// checkedNotes is how many changed notes are looked at to find those.
	checkedNotes   = 200
	correctionSize = 400
)

// Corrections returns what an agent should be told of the notes that it knows, or "". Each change is told once.
//
// Nothing is queued when a note changes. A reader's row has the note as the reader last heard of it, and is compared
// with the note as it is now. So every way to change a note counts, and a change that was undone is no news.
func (m *Memory) Corrections(ctx context.Context, from op.Origin) (string, error) {
	name := m.readerOf(ctx, from, "")
	if name == (store.ReaderName{}) {
		return "", nil
	}
	if err := m.StoreReads(ctx); err != nil {
		return "", err
	}
	outOfDate, err := m.store.OutOfDate(ctx, name, checkedNotes)
	if err != nil {
		return "", err
	}

	var lines []string
	var told []store.Reader
	for _, known := range outOfDate {
		if len(lines) == maxCorrections {
			break
		}
		line, reads, err := m.correctionOf(ctx, known)
		if err != nil {
			return "", err
		}
		told = append(told, reads...)
		if line != "" {
			lines = append(lines, line)
		}
	}
	m.reads.add(told)
	if len(lines) == 0 {
		return "", nil
	}
	return "## Corrections to memory\n\nSome notes that you know have changed. " + Caution + "\n\n" +
		strings.Join(lines, "\n") + "\n", nil
}

// correctionOf returns the line that brings a reader up to date on one note, and what the reader knows after that.
// There is no line for a change that left the note's text alone.
func (m *Memory) correctionOf(ctx context.Context, known store.Reader) (line string, told []store.Reader, _ error) {
	note, exists, err := optional(m.store.Record(ctx, known.Record))
	if err != nil {
		return "", nil, err
	}
	now := readOf(known.ReaderName, note)
	now.Record = known.Record
	now.Wrote = true // being told of a change is no sign that the note is of use
	if !exists {
		now.Standing = store.NoteErased
	}
	told = []store.Reader{now}

	wasRetracted := known.Standing == store.NoteDeleted
	switch now.Standing {
	case store.NoteDeleted, store.NoteErased:
		if !wasRetracted {
			line = fmt.Sprintf("- #%d was retracted. Do not rely on it.", known.Record)
		}
	case store.NoteSuperseded:
		successor, err := search.CurrentSuccessor(ctx, m.store.View, note)
		if err != nil || known.Standing == store.NoteSuperseded {
			return "", told, err
		}
		line = fmt.Sprintf("- #%d is superseded by: %s", note.ID, describeNote(successor, correctionSize))
		told = append(told, readOf(known.ReaderName, successor))
	case store.NoteCurrent:
		line, err = m.correctionOfText(ctx, known, note)
	}
	return line, told, err
}

func (m *Memory) correctionOfText(ctx context.Context, known store.Reader, note store.Record) (string, error) {
	if known.Standing != store.NoteCurrent {
		return fmt.Sprintf("- #%d holds again: %s", note.ID, describeNote(note, correctionSize)), nil
	}
	revisions, err := m.store.Revisions(ctx, note.ID)
	old := textKnownAt(known.Revision, note, revisions)
	if old == nil {
		return "", err
	}
	return fmt.Sprintf("- #%d was corrected. It now says: %s", note.ID, describeChange(*old, note)), nil
}

// textKnownAt returns what a note said at a revision, or nil if it still says that. The revisions are newest first. A
// change that leaves the text alone stores no revision, so the first revision since then has that text.
func textKnownAt(revision int, note store.Record, revisions []store.Revision) *store.Revision {
	for _, old := range slices.Backward(revisions) {
		if old.Number < revision {
			continue
		}
		if old.Title == note.Title && old.Content == note.Content && old.Properties == note.Properties {
			return nil
		}
		return &old
	}
	return nil
}

// describeChange is describeNote, from where the text first differs if that would be out of view.
func describeChange(old store.Revision, note store.Record) string {
	same := 0
	for same < min(len(old.Content), len(note.Content)) && old.Content[same] == note.Content[same] {
		same++
	}
	if same > correctionSize/2 && old.Content != note.Content {
		note.Content = "…" + strings.ToValidUTF8(note.Content[same-correctionSize/4:], "")
	}
	return describeNote(note, correctionSize)
}
