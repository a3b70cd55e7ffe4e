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

// Edit changes a live record, and keeps its old text as a revision.
func (m *Memory) Edit(ctx context.Context, from op.Origin, edit api.RecordEdit) (api.Record, error) {
	saved, err := m.writeRecordIdempotent(ctx, from, func(w writer) (api.Saved, error) {
		old, err := findLiveRecord(ctx, w.View, edit.ID)
		if err != nil {
			return api.Saved{}, err
		}
		if err := RequireEditable(old); err != nil {
			return api.Saved{}, err
		}
		if old.Kind == store.KindPrompt && from.Role != op.Operator {
			return api.Saved{}, op.Errorf(op.CodeInvalidParams,
				"#%d is a prompt from the user, and only the operator can edit prompts", old.ID)
		}
		next, err := w.edit(old, edit)
		return api.Saved{Record: next, Outcome: api.Updated}, err
	})
	if err == nil {
		m.recordWrites(ctx, from, edit.ID)
	}
	return saved.Record, err
}

func (w writer) edit(old store.Record, edit api.RecordEdit) (store.Record, error) {
	next, err := applyEdit(old, edit)
	if err != nil {
		return next, err
	}
	if next.Project, err = w.registerProject(next.Project); err != nil {
		return next, err
	}
	if err := w.checkTopicIsFree(old, next); err != nil {
		return next, err
	}
	return w.revise(old, next)
}

// applyEdit returns the record as the edit would leave it, cleaned. It stores nothing.
func applyEdit(r store.Record, edit api.RecordEdit) (store.Record, error) {
	anyFieldGiven := setGivenFields(&r, edit)
	if edit.Revision != 0 && edit.Revision != r.Revision {
		return r, op.Errorf(api.CodeEditConflict,
			"%s changed memory #%d after you read it; read it again, then repeat your edit", r.Author, r.ID)
	}
	if edit.Find == "" && !anyFieldGiven {
		return r, op.Errorf(op.CodeInvalidParams, "give at least one field to change")
	}
	if edit.Find != "" {
		if err := checkReplacement(r, edit); err != nil {
			return r, err
		}
		r.Content = strings.ReplaceAll(r.Content, edit.Find, edit.Replace)
	}

	r, err := cleanRecord(r)
	if err != nil {
		return r, err
	}
	blanksTitle := edit.Title != nil && r.Title == "" && r.Kind == store.KindNote
	blanksContent := r.Content == "" && (edit.Content != nil || edit.Find != "")
	if r.Properties == "" && (blanksTitle || blanksContent) {
		return r, op.Errorf(op.CodeInvalidParams,
			"neither the title nor the content may be blank; to remove the note, delete it")
	}
	return r, nil
}

// setGivenFields copies the fields that an edit gives into the record, and reports whether it gives any.
func setGivenFields(r *store.Record, edit api.RecordEdit) (anyGiven bool) {
	set := func(field, value *string) {
		if value != nil {
			*field = *value
			anyGiven = true
		}
	}
	set(&r.Title, edit.Title)
	set(&r.Content, edit.Content)
	set(&r.Type, edit.Type)
	set(&r.Project, edit.Project)
	set(&r.Scope, edit.Scope)
	set(&r.Topic, edit.Topic)
	return anyGiven
}

// checkReplacement refuses a find-and-replace edit that cannot be applied to the record.
func checkReplacement(r store.Record, edit api.RecordEdit) error {
	matches := strings.Count(r.Content, edit.Find)
	switch {
	case edit.Content != nil:
		return op.Errorf(op.CodeInvalidParams, "give either content, or find with replace, but not both")
	case matches == 0:
		return op.Errorf(op.CodeInvalidParams,
			"the content of memory #%d does not contain the text to find; the match is case-sensitive", r.ID)
	case len(r.Content)+matches*(len(edit.Replace)-len(edit.Find)) > api.MaxNoteBytes:
		return op.Errorf(op.CodeTooLarge, "the content would exceed the limit of 1 MiB; split it into several notes")
	}
	return nil
}

// Change applies one action to each of some records. It returns the last record, and counts the records, links or
// locks that it changed. Only the operator can change a deleted record.
func (m *Memory) Change(
	ctx context.Context, from op.Origin, change api.RecordChange,
) (_ api.Record, count int, _ error) {
	if change.Action == api.Restore || change.Action == api.RestoreAll {
		defer m.afterRestore(context.WithoutCancel(ctx))
	}
	if change.Action == api.RestoreAll {
		count, err := m.restoreAll(ctx, from, change.IDs)
		return api.Record{}, count, err
	}

	find := findLiveRecord
	if from.Role == op.Operator {
		find = findRecord
	}
	saved, err := m.writeRecordIdempotent(ctx, from, func(w writer) (last api.Saved, err error) {
		for _, id := range change.IDs {
			if last.Record, err = find(ctx, w.View, id); err != nil {
				return last, err
			}
			changed, err := w.applyAction(&last.Record, change.Action)
			last.Reached += changed
			if err != nil {
				return last, err
			}
		}
		return last, nil
	})
	if err == nil && change.Action == api.Delete {
		m.recordWrites(ctx, from, change.IDs...)
	}
	return saved.Record, saved.Reached, err
}

// applyAction applies an action to one record, and counts the records, links or locks that it changed.
func (w writer) applyAction(r *store.Record, action api.RecordAction) (changed int, _ error) {
	switch action {
	case api.Pin, api.Unpin:
		r.Pinned = action == api.Pin
	case api.Delete:
		r.DeletedAt = w.now
	case api.Restore:
		if r.Standing() == store.NoteSuperseded {
			return 1, w.makeCurrent(r)
		}
		if r.Live() {
			return 0, RequireEditable(*r)
		}
		*r = w.withoutTakenKeys(*r)
		r.DeletedAt = time.Time{}
	case api.Relink:
		count, err := w.RestoreLinks(r.ID)
		return int(count), err
	case api.Unlock:
		lock, err := w.graph().Lock(r.ID)
		if err != nil || lock.Holder == "" {
			return 0, err
		}
		return 1, w.release(lock)
	default:
		return 0, op.Errorf(op.CodeInvalidParams,
			"the action must be pin, unpin, delete, restore, restore_all, relink or unlock, not %q", action)
	}
	if err := RequireEditable(*r); err != nil {
		return 0, err
	}
	return 1, w.replace(*r)
}

// withoutTakenKeys clears a record's topic or node id if another record has taken it, since both must be unique.
func (w writer) withoutTakenKeys(r store.Record) store.Record {
	if holder, err := w.NoteOnTopic(w.ctx, r.Project, r.Scope, r.Topic); err == nil && holder.ID != r.ID {
		r.Topic = ""
	}
	if holder, err := w.RecordNamed(w.ctx, r.Name); err == nil && holder.Live() && holder.ID != r.ID {
		r.Name = ""
	}
	return r
}

// Scrub removes every trace of erased text from the store's files and from the caches.
func (m *Memory) Scrub(ctx context.Context) error {
	defer m.feed.Publish(op.TopicMemory)
	m.embedder.Forget()
	m.reviewer.Forget()
	return m.store.Scrub(ctx)
}

// Rewrite stores a record whose text was redacted, and keeps no revision of the old text.
func Rewrite(tx *store.Tx, r store.Record) error { return tx.ReplaceRecord(r, search.Index(r)) }
