package memory

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// dedupeWindow is how long after a note was made an identical save counts as a duplicate of it.
	dedupeWindow = 15 * time.Minute
)

// Save stores a note: as a revision of the note that has its topic, as a duplicate of a note that was saved a moment
// ago, or else as a new note. It supersedes the notes that the draft names, and only reports those that it seems to
// replace.
func (m *Memory) Save(ctx context.Context, from op.Origin, draft api.Draft) (api.Saved, error) {
	draft.Type = cmp.Or(Clean(draft.Type), store.DefaultType)
	note, err := m.prepare(ctx, from, store.KindNote, draft)
	if err != nil {
		return api.Saved{}, err
	}
	if note.Title == "" && note.Type == store.SummaryType {
		note.Title = summaryTitle(note.Project)
	}
	if note.Title == "" || note.Content == "" {
		return api.Saved{}, op.Errorf(op.CodeInvalidParams, "a note needs a title and content, and neither may be blank")
	}
	saved, err := m.writeDraft(ctx, from, draft, func(w writer) (api.Saved, error) {
		if err := w.touchSession(&note, from.Folder); err != nil {
			return api.Saved{}, err
		}
		saved, err := w.save(note)
		if err == nil {
			err = w.supersedeBySave(&saved, draft.Supersedes)
		}
		return saved, err
	})
	if err != nil {
		return saved, err
	}

	from.Thread = cmp.Or(from.Thread, Clean(draft.Session))
	m.recordWrites(ctx, from, append(slices.Clone(saved.Superseded), saved.ID)...)
	if saved.IsFact() && saved.SupersededBy == 0 {
		saved.MayReplace, _ = m.seemsToReplace(ctx, saved.Record) // the note is saved, whatever becomes of a guess
	}
	return saved, nil
}

// SavePrompt stores what a user asked, with likely keys and tokens masked,
// unless the project keeps no prompts.
func (m *Memory) SavePrompt(ctx context.Context, from op.Origin, draft api.Draft) (api.Saved, error) {
	prompt, err := m.prepare(ctx, from, store.KindPrompt, draft)
	if err != nil {
		return api.Saved{}, err
	}
	if prompt.Content == "" {
		return api.Saved{}, op.Errorf(op.CodeInvalidParams, "a prompt needs content, which may not be blank")
	}
	return m.writeDraft(ctx, from, draft, func(w writer) (api.Saved, error) {
		if err := w.touchSession(&prompt, from.Folder); err != nil {
			return api.Saved{}, err
		}
		if off, err := w.Uncaptured(ctx); err != nil || slices.Contains(off, m.asStored(prompt.Project)) {
			return api.Saved{Record: store.Record{Project: prompt.Project, Session: prompt.Session}, Outcome: api.Skipped}, err
		}
		return w.add(prompt)
	})
}

// prepare turns a draft into a clean record, and chooses its project and its session.
func (m *Memory) prepare(
	ctx context.Context, from op.Origin, kind store.RecordKind, d api.Draft,
) (store.Record, error) {
	r, err := cleanRecord(store.Record{
		Kind: kind, Title: d.Title, Content: d.Content, Type: d.Type,
		Project: d.Project, Scope: d.Scope, Topic: d.Topic, Session: d.Session, Tool: d.Tool,
	})
	if err != nil {
		return r, err
	}
	if r.Project, err = m.projectOfDraft(ctx, from, r); err != nil {
		return r, err
	}
	if r.Session == "" {
		r.Session = m.defaultSession(ctx, from, r.Project)
	}
	// The write filters the text too. It is filtered here so that a duplicate of a filtered note is recognised.
	r.Title = m.filter.WithoutRedacted(r.Title)
	r.Content = m.filter.WithoutRedacted(r.Content)
	return maskSecrets(r), nil
}

// projectOfDraft returns the session's project if the draft names no project, or names it by the session's label.
// Otherwise it returns the named project, or the caller's own.
func (m *Memory) projectOfDraft(ctx context.Context, from op.Origin, draft store.Record) (string, error) {
	session, known, err := optional(m.store.Session(ctx, draft.Session))
	if err != nil {
		return "", err
	}
	inherits := draft.Project == "" && session.Project != ""
	usesLabel := draft.Project != "" && draft.Project == session.Label
	if known && (inherits || usesLabel) {
		return session.Project, nil
	}
	return m.Project(ctx, from, draft.Project)
}

// writeDraft is writeRecordIdempotent, with a warning about any text that was removed from the draft.
func (m *Memory) writeDraft(
	ctx context.Context, from op.Origin, draft api.Draft, change func(writer) (api.Saved, error),
) (api.Saved, error) {
	saved, err := m.writeRecordIdempotent(ctx, from, change)
	saved.Warning = m.Warning(draft.Title, draft.Content, draft.Topic, draft.Type)
	return saved, err
}

func (w writer) save(note store.Record) (api.Saved, error) {
	old, found, err := optional(w.NoteOnTopic(w.ctx, note.Project, note.Scope, note.Topic))
	if err != nil {
		return api.Saved{}, err
	}
	if found {
		next := old
		next.Type = note.Type
		next.Title = note.Title
		next.Content = note.Content
		next.Tool = note.Tool
		if old.SupersededBy != 0 && next.Content != old.Content { // what it says now has not been superseded
			if err := w.makeCurrent(&next); err != nil {
				return api.Saved{}, err
			}
		}
		next, err = w.revise(old, next)
		return api.Saved{Record: next, Outcome: api.Updated}, err
	}

	alike, err := w.RecordsLike(w.ctx, note.Project, note.Kind, search.Digest(note.Content))
	if err != nil {
		return api.Saved{}, err
	}
	for _, old := range alike {
		if w.now.Sub(old.CreatedAt) <= dedupeWindow && isSameNote(old, note) {
			return w.saveAgain(old, note)
		}
	}
	return w.add(note)
}

// isSameNote compares all but the content. Two topic keys mean two notes, since save has dealt with equal keys.
func isSameNote(old, note store.Record) bool {
	if old.Topic != "" && note.Topic != "" {
		return false
	}
	sameTitle := bytes.Equal(search.Digest(old.Title), search.Digest(note.Title)) // in any case and spacing
	return old.Scope == note.Scope && old.Type == note.Type && sameTitle
}

// saveAgain counts an exact repeat of a note. A change of case or spacing is a correction, and makes a revision.
func (w writer) saveAgain(old, note store.Record) (api.Saved, error) {
	next := old
	next.Topic = cmp.Or(old.Topic, note.Topic)
	if note.Content != old.Content || note.Title != old.Title {
		next.Title = note.Title
		next.Content = note.Content
		next, err := w.revise(old, next)
		return api.Saved{Record: next, Outcome: api.Updated}, err
	}
	next.Duplicates++
	next.UpdatedAt = w.now
	next.SeenAt = w.now
	return api.Saved{Record: next, Outcome: api.Duplicate}, w.replace(next)
}

func (w writer) add(r store.Record) (api.Saved, error) {
	r = w.asNewRecord(r)
	err := w.AddRecord(&r, search.Index(r))
	return api.Saved{Record: r, Outcome: api.Created}, err
}

// asNewRecord returns a record as the first revision of a new one.
func (w writer) asNewRecord(r store.Record) store.Record {
	id := make([]byte, 8)
	_, _ = rand.Read(id) // it never fails
	r.UID = uid(r.Kind, id)
	r.Author = w.author
	r.Revision = 1
	r.Duplicates = 1
	r.CreatedAt = w.now
	r.UpdatedAt = w.now
	r.SeenAt = w.now
	return r
}

// uid has the form of Engram's sync ids.
func uid(kind store.RecordKind, id []byte) string {
	if kind == store.KindNote {
		kind = "obs"
	}
	return fmt.Sprintf("%s-%x", kind, id)
}

func (w writer) replace(r store.Record) error { return w.ReplaceRecord(r, search.Index(r)) }

// revise stores the next revision of a record, and keeps the old text as a revision if it differs.
func (w writer) revise(old, next store.Record) (store.Record, error) {
	next.Revision = old.Revision + 1
	next.Author = w.author
	next.UpdatedAt = w.now
	next.SeenAt = w.now
	next = w.withoutRedacted(next)
	return next, w.storeRevision(old, next)
}

func (w writer) storeRevision(old, next store.Record) error {
	if previous := versionOf(old); !sameText(previous, versionOf(next)) {
		if err := w.PutRevision(previous); err != nil {
			return err
		}
	}
	return w.replace(next)
}

// versionOf returns a record's current text, in the form of a revision.
func versionOf(r store.Record) store.Revision {
	return store.Revision{
		Record: r.ID, Number: r.Revision, WrittenAt: r.UpdatedAt, Author: r.Author,
		Type: r.Type, Title: r.Title, Properties: r.Properties, Content: r.Content,
	}
}

func sameText(a, b store.Revision) bool {
	return a.Title == b.Title && a.Content == b.Content && a.Type == b.Type && a.Properties == b.Properties
}
