package search

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mimir/engine/internal/memory/likeness"
	"mimir/store"
)

// nearestWords is how many words from the start of a text are searched for. Each costs a save about 0.3 ms among
// 100,000 notes.
const nearestWords = 16

// Nearest returns the notes of a project that share most with a text, by rough scores alone, the nearest first. The
// project is as it is stored. The view must be a snapshot.
func Nearest(ctx context.Context, view store.View, text, project string, count int) ([]store.Record, error) {
	project = cmp.Or(project, store.NoProject)
	corpus, err := view.Corpus(ctx, store.NotesShelf, project)
	if err != nil {
		return nil, err
	}
	q := parse(text)
	for i := range q.words { // the words of a note are whole, and taken as they are
		q.words[i].prefix = ""
		q.words[i].isQuoted = true
	}
	q.words = q.words[:min(len(q.words), nearestWords)]

	rough := roughScorer{
		scorer:  &scorer{query: q, averageLength: averageLength(corpus)},
		view:    view,
		shelf:   store.NotesShelf,
		scratch: scratchPool.Get().(*scratch),
	}
	defer scratchPool.Put(rough.scratch)
	if err := rough.requireFacets(ctx, [][]string{{facet("project", store.AsStored(project))}}); err != nil {
		return nil, err
	}
	if err := rough.gather(ctx, corpus.Records); err != nil {
		return nil, err
	}
	slots := rough.best(count)
	candidates, err := view.Candidates(ctx, slots)
	if err != nil {
		return nil, err
	}

	place := map[int64]int{}
	var ids []int64
	for _, c := range candidates {
		place[c.ID] = slices.Index(slots, c.Slot)
		ids = append(ids, c.ID)
	}
	records, err := view.RecordsByID(ctx, ids)
	slices.SortFunc(records, func(a, b store.Record) int { return place[a.ID] - place[b.ID] })
	return records, err
}

func averageLength(corpus store.Total) float64 {
	return float64(corpus.Words+1) / float64(corpus.Records+1)
}

// TermsToCompare returns the terms by which a note is compared with others.
func TermsToCompare(r store.Record) likeness.Note {
	termsOfStart := func(text string) string {
		return joinTerms(termsOf(strings.ToValidUTF8(text[:min(len(text), readNoteBytes)], ""), 0))
	}
	return likeness.Note{Title: termsOfStart(r.Title), Body: termsOfStart(Body(r))}
}
