package search

import (
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/store"
)

// leaders is how many of the best records have their neighbours scored too.
const leaders = 20

// Deepest is the greatest offset.
const Deepest = 1000

// Question is what a search is asked.
type Question struct {
	Text    string
	Shelves []store.Shelf
	Filter
	// Meaning has no vector where only words are to count.
	Meaning Meaning
	Fusion  Fusion
	// Offset skips the first so many.
	Offset, Limit int
}

// Exact reports that only words can answer a question, since it insists on them.
func (q Question) Exact() bool { return q.EveryWord || parse(q.Text).onlyPhrases }

// Find returns the live records that best answer a question, best first. No text is
// invalid. The view must be a snapshot.
func Find(ctx context.Context, view store.View, asked Question) (found api.Found, _ error) {
	asked.Meaning.Vector = unit(asked.Meaning.Vector)
	q, finalists, err := asked.rank(ctx, view, asked.Limit)
	if asked.Offset > 0 && err == nil {
		// An order depends on how many are scored. So every later page is cut from one order, without the first page.
		first := finalists[:min(asked.Limit, len(finalists))]
		_, finalists, err = asked.rank(ctx, view, Deepest+asked.Limit)
		finalists = slices.Concat(first, slices.DeleteFunc(finalists, func(f *finalist) bool {
			return slices.ContainsFunc(first, func(shown *finalist) bool { return shown.ID == f.ID })
		}))
	}
	if err != nil {
		return found, err
	}
	for _, f := range finalists {
		found.Candidates, found.ByWords, found.ByMeaning = found.Candidates+1, found.ByWords+min(f.WordRank, 1), found.ByMeaning+min(f.VectorRank, 1)
	}
	found.Hits, err = q.hits(ctx, view, finalists[min(asked.Offset, len(finalists)):min(asked.Offset+asked.Limit, len(finalists))])
	return found, err
}

// rank returns an order in which at least the first count are as they should be.
func (q Question) rank(ctx context.Context, view store.View, count int) (parsed query, _ []*finalist, _ error) {
	var byWords, byMeaning []entrant
	for _, shelf := range q.Shelves {
		r := ranking{view: view}
		near, err := r.search(ctx, q, shelf, count+shortlisted)
		if err != nil {
			return parsed, nil, err
		}
		if byWords, byMeaning = append(byWords, r.entrants...), append(byMeaning, near...); len(r.entrants) > 0 || parsed.words == nil {
			parsed = r.query
		}
	}
	return parsed, q.Fusion.fuse(byWords, byMeaning, q.Meaning.Least), nil
}

// search ranks one shelf by words, and returns what is nearest in meaning.
func (r *ranking) search(ctx context.Context, asked Question, shelf store.Shelf, wanted int) (near []entrant, _ error) {
	corpus, err := r.view.Corpus(ctx, shelf, asked.Project)
	if err != nil {
		return nil, err
	}
	r.scorer = scorer{parse(asked.Text), asked.EveryWord, float64(corpus.Words+1) / float64(corpus.Records+1)}
	g := gatherer{scorer: &r.scorer, view: r.view, shelf: shelf, tally: tallies.Get().(*tally)}
	defer tallies.Put(g.tally)
	hasMeaning := len(asked.Meaning.Vector) > 0
	if shelf == store.FilesShelf { // many may be parts of one
		wanted *= 3
	}
	if err := g.narrow(ctx, asked.facets(hasMeaning)); err != nil {
		return nil, err
	}
	if !hasMeaning {
		return nil, r.byWords(ctx, &g, corpus.Records, wanted)
	}
	sketched := asked.Meaning.sketch(g.passing(), wanted)
	err = r.byWords(ctx, &g, corpus.Records, wanted)
	if ids := <-sketched; err == nil {
		near, err = asked.Meaning.compare(ctx, r.view, ids, wanted)
	}
	return near, err
}

func (r *ranking) byWords(ctx context.Context, g *gatherer, records, wanted int) error {
	if err := g.gather(ctx, records); err != nil {
		return err
	}
	listed, err := g.shortlist(ctx, r.phrases, wanted)
	if err == nil {
		err = r.enter(ctx, listed)
	}
	if err != nil || g.shelf == store.FilesShelf {
		return err
	}
	beside, err := r.view.Beside(ctx, r.ids(leaders), len(neighbourShares))
	if err != nil {
		return err
	}
	return r.enter(ctx, slices.DeleteFunc(beside, func(slot int) bool { return g.slots[slot].rough == 0 || slices.Contains(listed, slot) }))
}

// ranking is the records that have been scored, best first.
type ranking struct {
	scorer
	view     store.View
	entrants []entrant
}

func (r *ranking) enter(ctx context.Context, slots []int) error {
	found, err := r.view.Entrants(ctx, slots)
	for _, e := range found {
		if own := r.score(e); own > 0 {
			e.Title, e.Body = "", ""
			r.entrants = append(r.entrants, entrant{Entrant: e, own: own})
		}
	}
	if len(found) > 0 && found[0].Kind == store.KindFile {
		shareWithinFiles(r.entrants)
	} else {
		share(r.entrants)
	}
	slices.SortFunc(r.entrants, byScore)
	return err
}

func (r *ranking) ids(count int) []int64 {
	ids := make([]int64, min(count, len(r.entrants)))
	for i := range ids {
		ids[i] = r.entrants[i].ID
	}
	return ids
}

func (q query) hits(ctx context.Context, view store.View, finalists []*finalist) ([]api.Hit, error) {
	ids := make([]int64, len(finalists))
	for i, f := range finalists {
		ids[i] = f.ID
	}
	records, err := view.RecordsByID(ctx, ids)
	hits := make([]api.Hit, len(finalists))
	for _, record := range records {
		i := slices.Index(ids, record.ID)
		if record.Kind == store.KindFile {
			hits[i] = q.excerptOfPart(record, finalists[i].Span)
			hits[i].Chunk.Matched = finalists[i].parts
		} else {
			hits[i] = q.excerpt(record)
		}
		hits[i].Ranking = finalists[i].Ranking
	}
	return hits, err
}

// Among returns those of some records that hold any word of a text, or all for
// a blank one, in the order given. It is for records that are not in the index.
func Among(records []store.Record, text string) []api.Hit {
	q, hits := parse(text), []api.Hit{}
	for _, record := range records {
		if hit := q.excerpt(record); len(q.words) == 0 || len(hit.Matched) > 0 {
			hits = append(hits, hit)
		}
	}
	return hits
}
