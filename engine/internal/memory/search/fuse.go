package search

import (
	"cmp"
	"math"
	"slices"

	"mimir/engine/api"
	"mimir/store"
)

// Fusion says how the ranking by words and the ranking by meaning are combined. With the zero value, each ranking
// gives a record its score as a share of the best score, which preserves how far ahead a clear answer is.
type Fusion struct {
	// ByRank selects reciprocal rank fusion instead: each ranking gives its weight / (K + rank). Words and Vectors are
	// the weights.
	ByRank            bool
	K, Words, Vectors float64
	// MinScore is the fused score below which a record is dropped.
	MinScore float64
}

// baselineRank is the rank by meaning whose cosine is taken to mean "unrelated", since that cosine differs by model.
const baselineRank = 70

// fusedRecord is a record, represented by its best part, with its place in both rankings.
type fusedRecord struct {
	store.Candidate
	api.Ranking
	matchedParts int
	// newer is the later note that answers the question as well, if there is one.
	newer *api.NoteRef
}

// byScore orders candidates best first, and among equals the newest first.
func byScore(a, b candidate) int {
	return cmp.Or(
		cmp.Compare(b.score, a.score),
		b.UpdatedAt.Compare(a.UpdatedAt),
		cmp.Compare(b.ID, a.ID),
		cmp.Compare(a.Part, b.Part),
	)
}

// bestPartOfEach returns the best candidate of each record, best first. It adds every candidate's part to matchedParts,
// which is by record.
func bestPartOfEach(candidates []candidate, matchedParts map[int64]map[int]bool) []candidate {
	slices.SortFunc(candidates, byScore)
	seen := map[int64]bool{}
	best := candidates[:0]
	for _, c := range candidates {
		if matchedParts[c.ID] == nil {
			matchedParts[c.ID] = map[int]bool{}
		}
		matchedParts[c.ID][c.Part] = true
		if !seen[c.ID] {
			seen[c.ID] = true
			best = append(best, c)
		}
	}
	return best
}

// rankings is what a search has found by words and by meaning.
type rankings struct {
	byWords, byMeaning []candidate
	// wordCoverage is the best score of a record's own words, as a share of the question's weight.
	wordCoverage float64
}

// fuse returns the records of both rankings, best first.
func (f Fusion) fuse(found rankings, embedding QuestionVector) []*fusedRecord {
	matchedParts := map[int64]map[int]bool{}
	byWords := bestPartOfEach(found.byWords, matchedParts)
	byMeaning := bestPartOfEach(found.byMeaning, matchedParts)

	var fused []*fusedRecord
	byID := map[int64]*fusedRecord{}
	recordOf := func(c candidate) *fusedRecord {
		if byID[c.ID] == nil {
			byID[c.ID] = &fusedRecord{Candidate: c.Candidate, matchedParts: len(matchedParts[c.ID])}
			fused = append(fused, byID[c.ID])
		}
		return byID[c.ID]
	}
	for i, c := range byWords {
		r := recordOf(c)
		r.WordRank = i + 1
		r.Relevance = c.score
	}
	for i, c := range byMeaning {
		r := recordOf(c)
		r.VectorRank = i + 1
		r.Similarity = (1 + c.ownScore) / 2
	}

	if f.ByRank {
		f.scoreByRanks(fused)
	} else {
		scoreByShares(fused, embedding.shares(byMeaning, fused), found.wordCoverage)
	}
	slices.SortStableFunc(fused, func(a, b *fusedRecord) int { return cmp.Compare(b.Score, a.Score) })
	return slices.DeleteFunc(fused, func(r *fusedRecord) bool { return r.Score < f.MinScore })
}

func (f Fusion) scoreByRanks(records []*fusedRecord) {
	for _, r := range records {
		if r.WordRank > 0 {
			r.Score += f.Words / (f.K + float64(r.WordRank))
		}
		if r.VectorRank > 0 {
			r.Score += f.Vectors / (f.K + float64(r.VectorRank))
		}
	}
}

// scoreByShares scores records, of which the first is the best by words if any is. meaningShares is by id. The ranking
// that counts for more gives its best record 1.
func scoreByShares(records []*fusedRecord, meaningShares map[int64]float64, wordCoverage float64) {
	var weight float64
	if len(meaningShares) > 0 {
		weight = meaningWeight(wordCoverage)
	}
	for _, r := range records {
		r.Score = weight * meaningShares[r.ID]
		if r.WordRank > 0 {
			r.Score += r.Relevance / records[0].Relevance
		}
		r.Score /= max(weight, 1)
	}
}

// meaningWeight returns what the ranking by meaning counts for, where the ranking by words counts for 1. Words are the
// better evidence while some record has half of the question. With less than a quarter, the question is in other words
// than its answer, and meaning leads.
func meaningWeight(wordCoverage float64) float64 {
	const least, most = 0.45, 1.5
	return max(least, most-2*wordCoverage)
}

// shares returns, by id, the score by meaning of each record as a share of the best. byCosine has the highest first.
// Each cosine is measured from a baseline. Neighbours and sessions add to a record as they do in the ranking by words,
// also if only words have found the record.
func (q QuestionVector) shares(byCosine []candidate, records []*fusedRecord) map[int64]float64 {
	if len(byCosine) == 0 {
		return nil
	}
	baseline := q.MinCosine
	if len(byCosine) >= baselineRank {
		baseline = byCosine[baselineRank-1].ownScore
	}
	scored := make([]candidate, len(records))
	for i, r := range records {
		var aboveBaseline float64
		if r.VectorRank > 0 {
			aboveBaseline = max(byCosine[r.VectorRank-1].ownScore-baseline, 0)
		}
		scored[i] = candidate{Candidate: r.Candidate, ownScore: aboveBaseline, wordScores: []float64{aboveBaseline}}
	}
	addNeighbourScores(scored)
	addSessionScores(scored, sessionShareByMeaning)

	best := math.SmallestNonzeroFloat64
	for i, c := range scored {
		scored[i].score *= subjectFit(c.Title, q.Subjects, offSubjectShare)
		best = max(best, scored[i].score)
	}
	shares := make(map[int64]float64, len(scored))
	for _, c := range scored {
		shares[c.ID] = c.score / best
	}
	return shares
}
