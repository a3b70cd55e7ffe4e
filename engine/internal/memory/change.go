package memory

import (
	"context"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// Edit changes a live record, and keeps what it said as a revision.
func (m *Memory) Edit(ctx context.Context, from op.Origin, edit api.RecordEdit) (api.Record, error) {
	saved, err := m.writeOnce(ctx, from, func(w writer) (api.Saved, error) {
		old, err := live(ctx, w.View, edit.ID)
		if err != nil {
			return api.Saved{}, err
		}
		if err := Changeable(old); err != nil {
			return api.Saved{}, err
		}
		if old.Kind == store.KindPrompt && from.Role != op.Operator {
			return api.Saved{}, op.Errorf(op.CodeInvalidParams, "#%d is what the user asked, which only the operator can edit", old.ID)
		}
		next, err := edited(old, edit)
		if err == nil {
			next.Project, err = w.register(next.Project)
		}
		if err == nil {
			err = w.checkTopicIsFree(old, next)
		}
		if err == nil {
			next, err = w.revise(old, next)
		}
		return api.Saved{Record: next, Outcome: api.Updated}, err
	})
	return saved.Record, err
}

func edited(r store.Record, e api.RecordEdit) (store.Record, error) {
	given := false
	for field, value := range map[*string]*string{&r.Title: e.Title, &r.Content: e.Content, &r.Type: e.Type, &r.Project: e.Project, &r.Scope: e.Scope, &r.Topic: e.Topic} {
		if value != nil {
			*field, given = *value, true
		}
	}
	matches := strings.Count(r.Content, e.Find)
	switch {
	case e.Revision != 0 && e.Revision != r.Revision:
		return r, op.Errorf(api.CodeEditConflict, "%s changed memory #%d meanwhile; read it again, and then edit that", r.Author, r.ID)
	case e.Find == "" && !given:
		return r, op.Errorf(op.CodeInvalidParams, "give at least one field to change")
	case e.Find == "":
	case e.Content != nil:
		return r, op.Errorf(op.CodeInvalidParams, "give content, or find with replace, and not both")
	case matches == 0:
		return r, op.Errorf(op.CodeInvalidParams, "the content of memory #%d does not hold the text to find, in which case matters", r.ID)
	case len(r.Content)+matches*(len(e.Replace)-len(e.Find)) > api.MaxNoteBytes:
		return r, op.Errorf(op.CodeTooLarge, "the content would pass the limit of 1 MiB; split it into several notes")
	default:
		r.Content = strings.ReplaceAll(r.Content, e.Find, e.Replace)
	}
	r, err := cleaned(r)
	if err == nil && r.Properties == "" && (e.Title != nil && r.Title == "" && r.Kind == store.KindNote || r.Content == "" && (e.Content != nil || e.Find != "")) {
		err = op.Errorf(op.CodeInvalidParams, "neither the title nor the content may be blank; to be rid of the note, delete it")
	}
	return r, err
}

// Change does one thing to each of some records. It returns the last, and counts
// what it reached. Only the operator can reach one that is deleted.
func (m *Memory) Change(ctx context.Context, from op.Origin, change api.RecordChange) (_ api.Record, count int, _ error) {
	if change.Action == api.Restore || change.Action == api.RestoreAll {
		defer m.AfterRestore(context.WithoutCancel(ctx))
	}
	if change.Action == api.RestoreAll {
		count, err := m.restoreAll(ctx, from, change.IDs)
		return api.Record{}, count, err
	}
	find := live
	if from.Role == op.Operator {
		find = stored
	}
	saved, err := m.writeOnce(ctx, from, func(w writer) (last api.Saved, err error) {
		for _, id := range change.IDs {
			reached := 0
			if last.Record, err = find(ctx, w.View, id); err == nil {
				reached, err = w.act(&last.Record, change.Action)
			}
			if last.Reached += reached; err != nil {
				break
			}
		}
		return last, err
	})
	return saved.Record, saved.Reached, err
}

func (w writer) act(r *store.Record, action api.Action) (reached int, _ error) {
	switch action {
	case api.Pin, api.Unpin:
		r.Pinned = action == api.Pin
	case api.Delete:
		r.DeletedAt = w.now
	case api.Restore:
		*r = w.displaced(*r)
		r.DeletedAt = time.Time{}
	case api.Relink:
		count, err := w.RestoreLinks(r.ID)
		return int(count), err
	case api.Unlock:
		lock, err := Graph{w.ctx, w.View}.Lock(r.ID)
		if err != nil || lock.Holder == "" {
			return 0, err
		}
		return 1, w.release(lock)
	default:
		return 0, op.Errorf(op.CodeInvalidParams, "the action must be pin, unpin, delete, restore, restore_all, relink or unlock, not %q", action)
	}
	if err := Changeable(*r); err != nil {
		return 0, err
	}
	return 1, w.replace(*r)
}

// displaced returns a record without the topic or the id that another has taken, since each has one note.
func (w writer) displaced(r store.Record) store.Record {
	if heir, err := w.NoteOnTopic(w.ctx, r.Project, r.Scope, r.Topic); err == nil && heir.ID != r.ID {
		r.Topic = ""
	}
	if heir, err := w.RecordNamed(w.ctx, r.Name); err == nil && heir.Live() && heir.ID != r.ID {
		r.Name = ""
	}
	return r
}

// Scrub rids the store's files, and what is held in memory, of whatever was erased.
func (m *Memory) Scrub(ctx context.Context) error {
	defer m.feed.Publish(op.TopicMemory)
	m.embedder.Forget()
	return m.store.Scrub(ctx)
}

// Rewrite stores a record whose text was redacted, with no revision of what it said.
func Rewrite(tx *store.Tx, r store.Record) error { return tx.ReplaceRecord(r, search.Index(r)) }
