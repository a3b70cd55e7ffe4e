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

// fuse returns the records of both rankings, best first. No candidate in byMeaning has a cosine below minCosine.
func (f Fusion) fuse(byWords, byMeaning []candidate, minCosine float64) []*fusedRecord {
	matchedParts := map[int64]map[int]bool{}
	byWords = bestPartOfEach(byWords, matchedParts)
	byMeaning = bestPartOfEach(byMeaning, matchedParts)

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
		r.Score = f.points(f.Words, r.WordRank, c.score/byWords[0].score)
	}
	for i, shareOfBest := range cosineShares(byMeaning, minCosine) {
		r := recordOf(byMeaning[i])
		r.VectorRank = i + 1
		r.Similarity = (1 + byMeaning[i].ownScore) / 2
		r.Score += f.points(f.Vectors, r.VectorRank, shareOfBest)
	}

	slices.SortStableFunc(fused, func(a, b *fusedRecord) int { return cmp.Compare(b.Score, a.Score) })
	return slices.DeleteFunc(fused, func(r *fusedRecord) bool { return r.Score < f.MinScore })
}

// points returns what one ranking adds to a record's fused score.
func (f Fusion) points(weight float64, rank int, shareOfBest float64) float64 {
	if f.ByRank {
		return weight / (f.K + float64(rank))
	}
	return shareOfBest
}

// cosineShares turns cosines, the highest first, into shares of the best. Each cosine is measured from a baseline, and
// neighbouring records add to each other as they do in the ranking by words.
func cosineShares(byCosine []candidate, baseline float64) []float64 {
	if len(byCosine) >= baselineRank {
		baseline = byCosine[baselineRank-1].ownScore
	}
	aboveBaseline := slices.Clone(byCosine[:min(len(byCosine), baselineRank)])
	for i := range aboveBaseline {
		aboveBaseline[i].ownScore -= baseline
	}
	addNeighbourScores(aboveBaseline)

	best := math.SmallestNonzeroFloat64
	for _, c := range aboveBaseline {
		best = max(best, c.score*c.subjectFit)
	}
	shares := make([]float64, len(byCosine))
	for i, c := range aboveBaseline {
		shares[i] = c.score * c.subjectFit / best
	}
	return shares
}
