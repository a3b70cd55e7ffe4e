package memory

import (
	"cmp"
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/memory/likeness"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// A note is superseded by a link to its successor, so a script's undo, an export and a restore treat that as they treat
// any link. Only a caller who names both notes makes such a link.

const (
	// maxSuperseded is how many notes one save may supersede.
	maxSuperseded = 100
	// A save is compared with the comparedHits notes that a search for its text finds, and names maxSuggested of them.
	comparedHits = 8
	maxSuggested = 3
	// comparedBytes is how much of its text is searched for.
	comparedBytes = 1 << 10
)

// supersede makes one note the successor of another, in place of any earlier successor. A pin passes on to the
// successor, or what was pinned would leave every context. It returns the successor as it is now.
func (w writer) supersede(old, successor store.Record) (store.Record, error) {
	if old.SupersededBy == successor.ID {
		return successor, nil
	}
	if err := w.prepareSuccession(old, successor); err != nil {
		return successor, err
	}
	if err := w.makeCurrent(&old); err != nil {
		return successor, err
	}
	link := store.Link{Source: old.ID, Target: successor.ID, Type: store.SupersededBy, Author: w.author, CreatedAt: w.now}
	if err := w.PutLink(&link); err != nil || !old.Pinned || successor.Pinned {
		return successor, err
	}
	successor.Pinned = true
	return successor, w.replace(successor)
}

// prepareSuccession refuses a succession that makes no sense. It takes back the successor's own links to notes that
// were deleted, which could close a circle once those are restored.
func (w writer) prepareSuccession(old, successor store.Record) error {
	for _, r := range []store.Record{old, successor} {
		if r.Kind != store.KindNote {
			return op.Errorf(op.CodeInvalidParams, "#%d is a %s, and only a note can supersede or be superseded", r.ID, r.Kind)
		}
	}
	if old.ID == successor.ID {
		return op.Errorf(op.CodeInvalidParams, "#%d cannot supersede itself; name another note", old.ID)
	}
	if successor.SupersededBy != 0 {
		return op.Errorf(op.CodeInvalidParams, "#%d is itself superseded by #%d; name that note, or restore #%[1]d first",
			successor.ID, successor.SupersededBy)
	}
	if !isFoundWherever(successor, old) {
		return op.Errorf(op.CodeInvalidParams,
			"#%d has the scope %s in the project %s, and its successor must be found wherever it is; "+
				"give the successor the same scope and project", old.ID, old.Scope, cmp.Or(old.Project, api.NoProject))
	}
	return w.makeCurrent(&successor)
}

// isFoundWherever reports whether every agent that finds one note finds another too.
func isFoundWherever(note, other store.Record) bool {
	switch {
	case note.Scope == store.ScopeGlobal:
		return true
	case other.Scope == store.ScopeProject:
		return note.Scope == other.Scope && note.Project == other.Project
	}
	return note.Scope == other.Scope
}

// admitSuccession reports whether a succession from another store holds here. If it would close a circle, the latest
// link of that circle wins, and the successor's own links are taken back.
func (w writer) admitSuccession(link store.Link) (bool, error) {
	onward, err := w.SuccessorLinks(w.ctx, link.Target)
	seen := map[int64]bool{}
	for i := 0; i < len(onward) && err == nil; i++ {
		next := onward[i].Target
		if next == link.Source {
			if slices.ContainsFunc(onward, func(l store.Link) bool { return l.CreatedAt.After(link.CreatedAt) }) {
				return false, nil
			}
			return true, w.makeCurrent(&store.Record{ID: link.Target})
		}
		if !seen[next] {
			seen[next] = true
			var more []store.Link
			more, err = w.SuccessorLinks(w.ctx, next)
			onward = append(onward, more...)
		}
	}
	return link.Source != link.Target, err
}

// makeCurrent takes back a note's links to successors.
func (w writer) makeCurrent(note *store.Record) error {
	links, err := w.SuccessorLinks(w.ctx, note.ID)
	if err != nil {
		return err
	}
	for i := range links {
		links[i].DeletedAt = w.now
		if err := w.PutLink(&links[i]); err != nil {
			return err
		}
	}
	note.SupersededBy = 0
	return nil
}

// supersedeBySave supersedes the notes that a save names.
func (w writer) supersedeBySave(saved *api.Saved, ids []int64) (err error) {
	if len(ids) > maxSuperseded {
		return op.Errorf(op.CodeTooLarge, "a save can supersede at most %d notes", maxSuperseded)
	}
	for _, id := range ids {
		if id == saved.ID && saved.Outcome != api.Created { // it was revised under its topic, which is what was meant
			continue
		}
		if id == saved.ID {
			return op.Errorf(api.CodeRecordNotFound, "memory #%d was not found; search to find ids", id)
		}
		old, err := findLiveRecord(w.ctx, w.View, id)
		if err != nil {
			return err
		}
		if saved.Record, err = w.supersede(old, saved.Record); err != nil {
			return err
		}
		if !slices.Contains(saved.Superseded, id) {
			saved.Superseded = append(saved.Superseded, id)
		}
	}
	return nil
}

// Supersede makes one note the successor of others.
func (m *Memory) Supersede(ctx context.Context, from op.Origin, in api.Succession) (api.Saved, error) {
	saved, err := m.writeRecordIdempotent(ctx, from, func(w writer) (saved api.Saved, err error) {
		if saved.Record, err = findLiveRecord(ctx, w.View, in.Successor); err != nil {
			return saved, err
		}
		for _, id := range in.Notes {
			old, err := findLiveRecord(ctx, w.View, id)
			if err != nil {
				return saved, err
			}
			if saved.Record, err = w.supersede(old, saved.Record); err != nil {
				return saved, err
			}
		}
		saved.Superseded = in.Notes
		return saved, nil
	})
	if err == nil {
		m.recordWrites(ctx, from, append(slices.Clone(in.Notes), in.Successor)...)
	}
	return saved, err
}

// seemsToReplace returns the current notes of a note's project that seem to be about the same fact.
func (m *Memory) seemsToReplace(ctx context.Context, note store.Record) (alike []api.NoteRef, _ error) {
	text := search.Line(note.Title+"\n"+note.Content, comparedBytes)
	var candidates []store.Record
	err := m.store.Snapshot(ctx, func(view store.View) (err error) {
		candidates, err = search.Nearest(ctx, view, text, note.Project, comparedHits)
		return err
	})

	terms := search.TermsToCompare(note)
	for _, other := range candidates {
		isRival := other.ID != note.ID && other.IsFact() && other.SupersededBy == 0 && other.Project == note.Project
		if isRival && len(alike) < maxSuggested && mayReplace(note, terms, other) {
			alike = append(alike, refTo(other))
		}
	}
	return alike, err
}

func mayReplace(note store.Record, terms likeness.Note, older store.Record) bool {
	olderTerms := search.TermsToCompare(older)
	if likeness.FirstStatement(note.Title, note.Content).Updates(likeness.FirstStatement(older.Title, older.Content)) {
		return !likeness.AreOfDifferentThings(terms, olderTerms)
	}
	return likeness.Similarity(terms, olderTerms) > 0
}

func refTo(r store.Record) api.NoteRef {
	return api.NoteRef{ID: r.ID, Title: search.Line(api.Label(r), 160), UpdatedAt: r.UpdatedAt}
}
