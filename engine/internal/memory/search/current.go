package search

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

// This file puts the current note first. A ranking by words prefers the note that dwells on a subject, and that is most
// often the first one, however long ago it stopped being true.

const (
	// readNotes is how many of the best notes are read.
	readNotes = 20
	// A note answers the question if its best passage has answerFit of it.
	answerFit = 0.8
	// fitTolerance is how far the fits of two notes may differ, for the notes to answer equally well.
	fitTolerance = 0.05
	// minScoreShare is the share of the best score below which no note answers equally well.
	minScoreShare = 0.35
	// maxSuccessions is how far a chain of successors is followed.
	maxSuccessions = 16
)

// reader reads the best notes of one search, each of them once.
type reader struct {
	query
	view     store.View
	readings map[int64]*reading
}

// load reads the notes that have not been read yet.
func (r *reader) load(ctx context.Context, ids []int64) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return r.readings[id] != nil })
	if len(ids) == 0 {
		return nil
	}
	records, err := r.view.RecordsByID(ctx, ids)
	for _, record := range records {
		r.readings[record.ID] = r.read(record)
	}
	return err
}

// putCurrentFirst reorders the best notes, so that the latest of those which answer the question leads. A question
// about the past is answered by the note that held then. The scores stay in their order. It returns the time that
// the question is about.
func (r *reader) putCurrentFirst(ctx context.Context, ranked []*fusedRecord, question string) (about period, _ error) {
	if len(ranked) == 0 {
		return about, nil
	}
	best := ranked[:min(len(ranked), readNotes)]
	if err := r.loadHits(ctx, best); err != nil {
		return about, err
	}
	scores := make([]float64, len(best))
	for i, hit := range best {
		scores[i] = hit.Score
	}

	leader := r.bestAnswer(best)
	versions := r.versionsOf(leader, best)
	slices.SortStableFunc(versions, r.latestFirst)
	for _, older := range versions[1:] {
		older.newer = &api.NoteRef{ID: versions[0].ID, UpdatedAt: versions[0].UpdatedAt}
	}

	// In "the initial migration", a word that the answer has too is part of the subject, and says nothing of the past.
	about = periodOf(r.withoutWords(question, r.readings[leader.ID].anywhere), time.Now())
	first := versions[max(about.versionThatHeld(versions), 0)]
	if about.isPresent() && r.readings[leader.ID].covered&r.values()&^r.readings[first.ID].anywhere != 0 {
		first = leader // the question names a value that only the leader has
	}
	moveToFront(best, first)
	for i, hit := range best {
		hit.Score = scores[i]
	}
	return about, nil
}

// loadHits reads some hits, and dates each note by when it began to give its answer.
func (r *reader) loadHits(ctx context.Context, hits []*fusedRecord) error {
	ids := make([]int64, len(hits))
	for i, hit := range hits {
		if hit.Kind == store.KindFile { // a file is never read, and never outdates a note
			r.readings[hit.ID] = &reading{}
		}
		ids[i] = hit.ID
	}
	if err := r.load(ctx, ids); err != nil {
		return err
	}

	// An edit elsewhere in an outdated note does not make it current.
	for _, hit := range hits {
		read := r.readings[hit.ID]
		sentence := strings.TrimSpace(read.answer.Sentence)
		if read.record.Revision <= 1 || sentence == "" {
			continue
		}
		since, err := r.view.SaidSince(ctx, hit.ID, sentence)
		if err != nil {
			return err
		}
		if !since.IsZero() && since.Before(hit.UpdatedAt) {
			hit.UpdatedAt = since
		}
	}
	return nil
}

// withoutWords takes some of the query's words out of its text.
func (q query) withoutWords(text string, set wordSet) string {
	for i, w := range q.words {
		if set&(1<<i) != 0 && len(w.written) > len("use") { // a shorter one would be cut out of other words
			text = strings.ReplaceAll(text, w.written, "_")
		}
	}
	return text
}

func moveToFront(hits []*fusedRecord, moved *fusedRecord) {
	copy(hits[1:], hits[:slices.Index(hits, moved)])
	hits[0] = moved
}

// latestFirst orders notes by their last change. A note that was superseded comes after every note that was not.
func (r *reader) latestFirst(a, b *fusedRecord) int {
	rank := func(hit *fusedRecord) int64 { return min(r.readings[hit.ID].record.SupersededBy, 1) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), byAge(a, b))
}

// byAge orders the later of two notes first. Notes that were imported may share a time.
func byAge(a, b *fusedRecord) int {
	return cmp.Or(b.UpdatedAt.Compare(a.UpdatedAt), cmp.Compare(b.ID, a.ID))
}

// values returns the words of the query that have a digit.
func (q query) values() (set wordSet) {
	for i, w := range q.words {
		if strings.ContainsAny(w.term, "0123456789") {
			set |= 1 << i
		}
	}
	return set
}

// bestAnswer returns the first note, unless that does not answer the question in one passage and another note does.
func (r *reader) bestAnswer(best []*fusedRecord) *fusedRecord {
	leader := best[0]
	for _, hit := range best[1:] {
		fit := r.readings[hit.ID].fit
		if fit >= answerFit && fit > r.readings[leader.ID].fit+fitTolerance && hit.Score >= minScoreShare*best[0].Score {
			leader = hit
		}
	}
	return leader
}

// successorsFirst puts the current successor of each superseded hit before that hit, in place of any later hit for the
// same note. Only the best hits have been read, and the others stay as they are.
func (r *reader) successorsFirst(ctx context.Context, ranked []*fusedRecord, filter Filter) ([]*fusedRecord, error) {
	var ordered []*fusedRecord
	isPlaced := map[int64]bool{}
	place := func(hit *fusedRecord) {
		if !isPlaced[hit.ID] {
			isPlaced[hit.ID] = true
			ordered = append(ordered, hit)
		}
	}
	for _, hit := range ranked {
		if read := r.readings[hit.ID]; read != nil && read.record.SupersededBy != 0 {
			successor, err := CurrentSuccessor(ctx, r.view, read.record)
			if err != nil {
				return nil, err
			}
			if successor.Live() && filter.passes(successor) {
				place(hitFor(successor, hit.Score, ranked))
			}
		}
		place(hit)
	}
	return ordered, nil
}

// hitFor returns the hit for a record with a new score. The record need not be among the ranked ones.
func hitFor(record store.Record, score float64, ranked []*fusedRecord) *fusedRecord {
	hit := &fusedRecord{Candidate: store.Candidate{ID: record.ID, Kind: record.Kind}}
	if i := slices.IndexFunc(ranked, func(r *fusedRecord) bool { return r.ID == record.ID }); i >= 0 {
		hit = ranked[i]
	}
	hit.Score = max(hit.Score, score)
	return hit
}

// CurrentSuccessor follows a superseded note's successors to the last.
func CurrentSuccessor(ctx context.Context, view store.View, note store.Record) (_ store.Record, err error) {
	for range maxSuccessions {
		if note.SupersededBy == 0 || err != nil {
			break
		}
		note, err = view.Record(ctx, note.SupersededBy)
	}
	return note, err
}
