package search

import (
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/store"
)

// expandedHits is how many of the best records have their neighbours scored too.
const expandedHits = 20

// MaxOffset is the greatest Offset that a question may have.
const MaxOffset = 1000

// Question is what a search is asked.
type Question struct {
	Text    string
	Shelves []store.Shelf
	Filter
	// Embedding has no vector where only words are to count.
	Embedding QuestionVector
	Fusion    Fusion
	// Offset is how many of the best records to skip.
	Offset, Limit int
}

// Exact reports whether a question insists on its words, so that a match by meaning cannot answer it.
func (q Question) Exact() bool { return q.EveryWord || parse(q.Text).onlyPhrases }

// Find returns the live records that best answer a question, best first. Any text is a valid question.
// The view must be a snapshot.
func Find(ctx context.Context, view store.View, asked Question) (found api.Found, _ error) {
	asked.Embedding.Vector = normalised(asked.Embedding.Vector)
	q, ranked, err := asked.rank(ctx, view, asked.Limit)
	if err != nil {
		return found, err
	}
	if asked.Offset > 0 {
		if ranked, err = asked.rankAllPages(ctx, view, ranked[:min(asked.Limit, len(ranked))]); err != nil {
			return found, err
		}
	}

	found.Candidates = len(ranked)
	for _, r := range ranked {
		if r.WordRank > 0 {
			found.ByWords++
		}
		if r.VectorRank > 0 {
			found.ByMeaning++
		}
	}
	page := ranked[min(asked.Offset, len(ranked)):min(asked.Offset+asked.Limit, len(ranked))]
	found.Hits, err = q.hits(ctx, view, page)
	return found, err
}

// rankAllPages returns the first page followed by every later record. An order depends on how many records are
// scored, so all later pages are cut from one deep ranking, from which the first page's records are removed.
func (q Question) rankAllPages(ctx context.Context, view store.View, firstPage []*fusedRecord) ([]*fusedRecord, error) {
	_, deep, err := q.rank(ctx, view, MaxOffset+q.Limit)
	if err != nil {
		return nil, err
	}
	shown := map[int64]bool{}
	for _, r := range firstPage {
		shown[r.ID] = true
	}
	later := slices.DeleteFunc(deep, func(r *fusedRecord) bool { return shown[r.ID] })
	return slices.Concat(firstPage, later), nil
}

// rank returns records in an order of which at least the first count are reliable. It also returns the parsed query,
// with the words' weights, for making excerpts.
func (q Question) rank(ctx context.Context, view store.View, count int) (parsed query, _ []*fusedRecord, _ error) {
	var found rankings
	var notes *reader
	for _, shelf := range q.Shelves {
		r := ranking{view: view}
		nearest, err := r.search(ctx, q, shelf, count+shortlistExtra)
		if err != nil {
			return parsed, nil, err
		}
		if shelf == store.NotesShelf && len(r.words) <= maxReadWords {
			notes = &reader{query: r.query, view: view, readings: map[int64]*reading{}}
			if err := r.addContextScores(ctx, notes, q.Project); err != nil {
				return parsed, nil, err
			}
		}
		found.byWords = append(found.byWords, r.candidates...)
		found.byMeaning = append(found.byMeaning, nearest...)
		found.wordCoverage = max(found.wordCoverage, r.coverage())
		if len(r.candidates) > 0 || parsed.words == nil {
			parsed = r.query
		}
	}

	ranked := q.Fusion.fuse(found, q.Embedding)
	if notes == nil {
		return parsed, ranked, nil
	}
	if about, err := notes.putCurrentFirst(ctx, ranked, q.Text); err != nil || !about.isPresent() {
		return parsed, ranked, err
	}
	ranked, err := notes.successorsFirst(ctx, ranked, q.Filter)
	return parsed, ranked, err
}

// addContextScores scores the notes by their sessions, by the questions that they follow, and by their subjects.
func (r *ranking) addContextScores(ctx context.Context, notes *reader, project string) error {
	subjects, err := subjectsAmong(ctx, r.view, project, r.frequentWords())
	if err != nil {
		return err
	}
	if err := notes.load(ctx, r.bestIDs(readNotes)); err != nil {
		return err
	}
	addSessionScores(r.candidates, sessionShare)
	addReplyScores(r.candidates, notes.readings)
	for i, c := range r.candidates {
		r.candidates[i].score *= subjectFit(c.Title, subjects, offSubjectShareByWords)
	}
	return nil
}

// ranking is the ranking of one shelf by words.
type ranking struct {
	scorer
	view store.View
	// candidates has the slots that have been scored in full, best first.
	candidates []candidate
}

// search ranks one shelf by words into r.candidates, and returns the slots that are nearest in meaning.
func (r *ranking) search(ctx context.Context, asked Question, shelf store.Shelf, wanted int) ([]candidate, error) {
	corpus, err := r.view.Corpus(ctx, shelf, asked.Project)
	if err != nil {
		return nil, err
	}
	r.scorer = scorer{
		query:         parse(asked.Text),
		everyWord:     asked.EveryWord,
		averageLength: averageLength(corpus),
	}
	if shelf == store.FilesShelf { // many slots may be parts of one file
		wanted *= 3
	}

	rough := roughScorer{scorer: &r.scorer, view: r.view, shelf: shelf, scratch: scratchPool.Get().(*scratch)}
	defer scratchPool.Put(rough.scratch)
	hasVector := len(asked.Embedding.Vector) > 0
	if err := rough.requireFacets(ctx, asked.facets(hasVector)); err != nil {
		return nil, err
	}
	if !hasVector {
		return nil, r.rankByWords(ctx, &rough, corpus.Records, wanted)
	}

	scan := asked.Embedding.startScan(rough.passing(), wanted)
	err = r.rankByWords(ctx, &rough, corpus.Records, wanted)
	ids := <-scan // even after an error, so that the scan does not outlive the search
	if err != nil {
		return nil, err
	}
	return asked.Embedding.compare(ctx, r.view, ids, wanted)
}

// rankByWords scores the shortlist in full, and then the matching neighbours of the best records.
func (r *ranking) rankByWords(ctx context.Context, rough *roughScorer, records, wanted int) error {
	if err := rough.gather(ctx, records); err != nil {
		return err
	}
	shortlist, err := rough.shortlist(ctx, r.phrases, wanted)
	if err != nil {
		return err
	}
	if err := r.scoreSlots(ctx, shortlist); err != nil {
		return err
	}
	if rough.shelf == store.FilesShelf {
		return nil
	}

	neighbours, err := r.view.NeighbourSlots(ctx, r.bestIDs(expandedHits), len(neighbourShares))
	if err != nil {
		return err
	}
	neighbours = slices.DeleteFunc(neighbours, func(slot int) bool {
		return rough.slots[slot].rough == 0 || slices.Contains(shortlist, slot)
	})
	return r.scoreSlots(ctx, neighbours)
}

// scoreSlots scores slots in full, adds those that match to the candidates, and sorts the candidates again.
func (r *ranking) scoreSlots(ctx context.Context, slots []int) error {
	found, err := r.view.Candidates(ctx, slots)
	if err != nil {
		return err
	}
	for _, e := range found {
		if ownScore, wordScores := r.score(e); ownScore > 0 {
			c := candidate{Candidate: e, ownScore: ownScore, wordScores: wordScores}
			c.dropTerms()
			r.candidates = append(r.candidates, c)
		}
	}
	if len(found) > 0 && found[0].Kind == store.KindFile {
		addSiblingPartScores(r.candidates)
	} else {
		addNeighbourScores(r.candidates)
	}
	slices.SortFunc(r.candidates, byScore)
	return nil
}

// coverage returns the best score of a candidate's own words, as a share of the question's weight. A record of the
// usual length that has each word once scores the whole weight.
func (r *ranking) coverage() (best float64) {
	weight := r.totalWeight()
	for _, c := range r.candidates {
		best = max(best, c.ownScore/weight)
	}
	return best
}

func (r *ranking) bestIDs(count int) []int64 {
	ids := make([]int64, min(count, len(r.candidates)))
	for i := range ids {
		ids[i] = r.candidates[i].ID
	}
	return ids
}

// hits reads the records of a page, and makes their excerpts.
func (q query) hits(ctx context.Context, view store.View, page []*fusedRecord) ([]api.Hit, error) {
	ids := make([]int64, len(page))
	for i, r := range page {
		ids[i] = r.ID
	}
	records, err := view.RecordsByID(ctx, ids)
	hits := make([]api.Hit, len(page))
	for _, record := range records {
		i := slices.Index(ids, record.ID)
		if record.Kind == store.KindFile {
			hits[i] = q.excerptOfPart(record, page[i].Span)
			hits[i].Chunk.Matched = page[i].matchedParts
		} else {
			hits[i] = q.excerpt(record)
		}
		hits[i].Ranking = page[i].Ranking
		if newer := page[i].newer; newer != nil {
			hits[i].OlderThan = newer
			hits[i].SaidSince = page[i].UpdatedAt
		}
	}
	return hits, err
}

// MatchAnyWord returns the records that have any word of a text, in the order given. A blank text matches every record.
// It is for searches that the index cannot answer.
func MatchAnyWord(records []store.Record, text string) []api.Hit {
	q := parse(text)
	if len(q.words) <= maxWords {
		q.addAlternatives()
	}
	hits := []api.Hit{}
	for _, record := range records {
		if hit := q.excerpt(record); len(q.words) == 0 || len(hit.Matched) > 0 {
			hits = append(hits, hit)
		}
	}
	return hits
}
