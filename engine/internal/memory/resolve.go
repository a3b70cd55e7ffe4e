package memory

import (
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/memory/likeness"
	"mimir/engine/internal/memory/review"
	"mimir/engine/op"
	"mimir/store"
)

// Review lists the notes that may no longer be true or of use.
func (m *Memory) Review(ctx context.Context, in api.ReviewQuery) (api.Review, error) {
	project, err := canonicalProject(ctx, m.store.View, in.Project)
	if err != nil {
		return api.Review{}, err
	}
	if err := m.StoreReads(ctx); err != nil {
		return api.Review{}, err
	}
	return m.reviewer.Review(ctx, project)
}

// ResolveReviewItem does what the operator decided about an item of a review.
func (m *Memory) ResolveReviewItem(ctx context.Context, from op.Origin, in api.Resolution) (api.Resolved, error) {
	return writeIdempotent(ctx, m, from, func(w writer) (api.Resolved, error) {
		note, other, err := w.notesOf(in)
		if err != nil {
			return api.Resolved{}, err
		}
		resolved := api.Resolved{Resolution: in}
		switch in.Action {
		case api.KeepNotes:
			keep := review.KeepOf(in.Reason, in.Note, in.Other, in.Revisions)
			keep.At = w.now
			return resolved, w.PutReviewKeep(keep)
		case api.DeleteNote:
			_, err = w.applyAction(&note, api.Delete)
			return resolved, err
		case api.MergeNotes, api.SupersedeNote:
			return w.replaceNote(in, note, other)
		}
		return resolved, op.Errorf(op.CodeInvalidParams,
			"the action must be keep, merge, supersede or delete, not %q", in.Action)
	})
}

// notesOf returns the notes of a resolution, if they are still as the operator saw them.
func (w writer) notesOf(in api.Resolution) (note, other store.Record, err error) {
	reasons := []api.ReviewReason{api.LikelyConflict, api.NearDuplicate, api.NamesGoneFile, api.LongUnread}
	if !slices.Contains(reasons, in.Reason) {
		return note, other, op.Errorf(op.CodeInvalidParams, "the reason must be one of %v, not %q", reasons, in.Reason)
	}
	if note, err = findLiveRecord(w.ctx, w.View, in.Note); err != nil {
		return note, other, err
	}
	if in.Other != 0 {
		if other, err = findLiveRecord(w.ctx, w.View, in.Other); err != nil {
			return note, other, err
		}
	}
	if note.Revision+other.Revision != in.Revisions || note.SupersededBy+other.SupersededBy != 0 {
		err = op.Errorf(api.CodeEditConflict, "a note has changed since it was listed; look at it again")
	}
	return note, other, err
}

// replaceNote has the other note supersede the note, and for a merge take over what only the note says.
func (w writer) replaceNote(in api.Resolution, note, other store.Record) (resolved api.Resolved, err error) {
	resolved = api.Resolved{Resolution: in, PassedPin: note.Pinned && !other.Pinned}
	if in.Other == 0 {
		return resolved, op.Errorf(op.CodeInvalidParams, "it takes two notes to %s", in.Action)
	}
	missing := ""
	if in.Action == api.MergeNotes {
		missing = likeness.WhatIsMissing(note.Content, other.Content)
	}
	if missing != "" {
		content := strings.TrimSpace(other.Content + "\n\n" + missing)
		if other, err = w.edit(other, api.RecordEdit{Content: &content}); err != nil {
			return resolved, err
		}
		resolved.Merged = other.Revision
	}
	_, err = w.supersede(note, other)
	return resolved, err
}

// UndoResolution takes a resolution back. It is refused if that would lose a later edit.
func (m *Memory) UndoResolution(ctx context.Context, from op.Origin, in api.Resolved) (op.None, error) {
	defer m.afterRestore(context.WithoutCancel(ctx))
	return writeIdempotent(ctx, m, from, func(w writer) (op.None, error) {
		if in.Action == api.KeepNotes {
			return op.None{}, w.DeleteReviewKeep(review.KeepOf(in.Reason, in.Note, in.Other, in.Revisions))
		}
		note, err := findRecord(ctx, w.View, in.Note)
		switch {
		case err != nil:
		case in.Action != api.DeleteNote:
			err = w.undoReplacement(in, note)
		case !note.Live():
			_, err = w.applyAction(&note, api.Restore)
		}
		return op.None{}, err
	})
}

func (w writer) undoReplacement(in api.Resolved, note store.Record) error {
	if err := w.makeCurrent(&note); err != nil {
		return err
	}
	other, err := findRecord(w.ctx, w.View, in.Other)
	if err != nil {
		return err
	}
	if in.PassedPin {
		other.Pinned = false
		if err := w.replace(other); err != nil {
			return err
		}
	}
	if in.Merged == 0 {
		return nil
	}

	revisions, err := w.Revisions(w.ctx, other.ID)
	if err != nil {
		return err
	}
	before := slices.IndexFunc(revisions, func(r store.Revision) bool { return r.Number < in.Merged })
	if before < 0 || textKnownAt(in.Merged, other, revisions) != nil {
		return op.Errorf(api.CodeEditConflict, "#%d was edited after the merge; edit it by hand, and restore #%d",
			other.ID, note.ID)
	}
	// The note gets its date back too, since the date decides which of two notes is current.
	unmerged := other
	unmerged.Revision++
	unmerged.Content = revisions[before].Content
	unmerged.Author = revisions[before].Author
	unmerged.UpdatedAt = revisions[before].WrittenAt
	return w.storeRevision(other, unmerged)
}
