// Package review finds the notes that may no longer be true or of use: near duplicates, likely conflicts, notes that
// name files which are gone, and notes that no agent reads. It changes nothing.
//
// Comparing every note is a survey. It runs only when a review asks, and repeats only the projects that have changed.
// It keeps ids and paths in memory, and a review reads the notes themselves afresh.
package review

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/likeness"
	"mimir/store"
)

const (
	// UnreadAfter is how long no agent must have read a note for it to be listed.
	UnreadAfter = 90 * 24 * time.Hour
	// A review lists at most maxPairs pairs, and maxOfReason notes for each other reason.
	maxPairs    = 300
	maxOfReason = 200
	// shownBytes is how much of a note's content an item has.
	shownBytes = 4 << 10
	// readAtOnce is how many pairs have their notes read in one query.
	readAtOnce = 100
)

// Review lists the items of a project, or with no project of all. The project is given by its real name.
func (r *Reviewer) Review(ctx context.Context, project string) (review api.Review, _ error) {
	surveyed, isUnderWay, err := r.latestSurvey(ctx)
	if err != nil {
		return review, err
	}
	var pairs []pair
	var gone []goneFiles
	for name, s := range surveyed {
		if project == "" || name == store.AsStored(project) {
			pairs = append(pairs, s.pairs...)
			gone = append(gone, s.gone...)
		}
	}

	l := lister{items: []api.ReviewItem{}}
	err = r.Store.Snapshot(ctx, func(view store.View) error {
		l.view = view
		return l.list(ctx, project, pairs, gone)
	})
	return api.Review{Items: l.items, Cut: l.isCut, Comparing: isUnderWay}, err
}

// lister turns what a survey saw into the items that still stand.
type lister struct {
	view  store.View
	keeps map[store.ReviewKeep]bool
	items []api.ReviewItem
	isCut bool
}

func (l *lister) list(ctx context.Context, project string, pairs []pair, gone []goneFiles) error {
	keeps, err := l.view.ReviewKeeps(ctx)
	if err != nil {
		return err
	}
	l.keeps = map[store.ReviewKeep]bool{}
	for _, keep := range keeps {
		keep.At = time.Time{}
		l.keeps[keep] = true
	}
	if err := l.addPairs(ctx, pairs); err != nil {
		return err
	}
	if err := l.addGoneFiles(ctx, gone); err != nil {
		return err
	}
	return l.addUnread(ctx, project)
}

// KeepOf returns the choice to keep a note, or a pair if other is not zero. One choice serves both reasons for a pair.
func KeepOf(reason api.ReviewReason, note, other int64, revisions int) store.ReviewKeep {
	if other == 0 {
		return store.ReviewKeep{Record: note, Reason: string(reason), Revisions: revisions}
	}
	return store.ReviewKeep{Record: min(note, other), Other: max(note, other), Reason: "pair", Revisions: revisions}
}

// currentNotes returns, by id, those of some notes that are neither deleted nor superseded.
func (l *lister) currentNotes(ctx context.Context, ids []int64) (map[int64]store.Record, error) {
	records, err := l.view.RecordsByID(ctx, ids)
	current := map[int64]store.Record{}
	for _, r := range records {
		if r.Standing() == store.NoteCurrent {
			current[r.ID] = shortened(r)
		}
	}
	return current, err
}

func shortened(r store.Record) store.Record {
	if len(r.Content) > shownBytes {
		r.Content = strings.ToValidUTF8(r.Content[:shownBytes], "") + "…"
	}
	return r
}

// addPairs lists each note in the pair in which it is most alike. Its other pairs come up once that one is resolved.
func (l *lister) addPairs(ctx context.Context, pairs []pair) error {
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(b.similarity, a.similarity), cmp.Compare(b.newer, a.newer), cmp.Compare(b.older, a.older))
	})
	isListed := map[int64]bool{}
	for batch := range slices.Chunk(pairs, readAtOnce) {
		if len(l.items) >= maxPairs {
			l.isCut = true
			break
		}
		var ids []int64
		for _, p := range batch {
			if !isListed[p.older] && !isListed[p.newer] {
				ids = append(ids, p.older, p.newer)
			}
		}
		notes, err := l.currentNotes(ctx, ids)
		if err != nil {
			return err
		}
		for _, p := range batch {
			older, hasOlder := notes[p.older]
			newer, hasNewer := notes[p.newer]
			isKept := l.keeps[KeepOf("", p.older, p.newer, older.Revision+newer.Revision)]
			if hasOlder && hasNewer && !isKept && !isListed[p.older] && !isListed[p.newer] {
				isListed[p.older] = true
				isListed[p.newer] = true
				l.items = append(l.items, itemOf(older, newer))
			}
		}
	}
	// A conflict misleads, and a duplicate only wastes room.
	slices.SortStableFunc(l.items, func(a, b api.ReviewItem) int { return cmp.Compare(a.Reason, b.Reason) })
	return nil
}

func itemOf(older, newer store.Record) api.ReviewItem {
	item := api.ReviewItem{Reason: api.NearDuplicate, Note: older, Newer: &newer}
	if likeness.Disagree(older.Title+"\n"+older.Content, newer.Title+"\n"+newer.Content) {
		item.Reason = api.LikelyConflict
	}
	return item
}

func (l *lister) addGoneFiles(ctx context.Context, gone []goneFiles) error {
	slices.SortFunc(gone, func(a, b goneFiles) int { return cmp.Compare(a.note, b.note) })
	listed := 0
	for batch := range slices.Chunk(gone, readAtOnce) {
		if listed >= maxOfReason {
			l.isCut = true
			break
		}
		var ids []int64
		for _, g := range batch {
			ids = append(ids, g.note)
		}
		notes, err := l.currentNotes(ctx, ids)
		if err != nil {
			return err
		}
		for _, g := range batch {
			note, isCurrent := notes[g.note]
			if isCurrent && note.Revision == g.revision && !l.keeps[KeepOf(api.NamesGoneFile, note.ID, 0, note.Revision)] {
				l.items = append(l.items, api.ReviewItem{Reason: api.NamesGoneFile, Note: note, Files: g.paths})
				listed++
			}
		}
	}
	return nil
}

func (l *lister) addUnread(ctx context.Context, project string) error {
	notes, err := l.view.UnreadSince(ctx, project, time.Now().Add(-UnreadAfter), string(api.LongUnread), maxOfReason+1)
	if err != nil {
		return err
	}
	l.isCut = l.isCut || len(notes) > maxOfReason
	isListed := map[int64]bool{}
	for _, item := range l.items {
		isListed[item.Note.ID] = true
		if item.Newer != nil {
			isListed[item.Newer.ID] = true
		}
	}
	for _, note := range notes[:min(len(notes), maxOfReason)] {
		if isListed[note.ID] {
			continue
		}
		lastRead, err := l.view.LastRead(ctx, note.ID)
		if err != nil {
			return err
		}
		l.items = append(l.items, api.ReviewItem{Reason: api.LongUnread, Note: shortened(note), LastRead: lastRead})
	}
	return nil
}
