package search

import (
	"cmp"
	"math"
	"slices"

	"mimir/engine/api"
	"mimir/store"
)

// Fusion says how the two rankings make one. In the zero value, each gives a record its
// score as a share of the best, which keeps how far ahead a clear answer is.
type Fusion struct {
	// ByRank has each give weight / (K + rank) instead.
	ByRank            bool
	K, Words, Vectors float64
	// Least drops what scores less.
	Least float64
}

// background is the rank by meaning whose cosine stands for no likeness, since models differ in that.
const background = 70

// finalist is a record, by its best part.
type finalist struct {
	store.Entrant
	api.Ranking
	parts int // that matched
}

func byScore(a, b entrant) int {
	return cmp.Or(cmp.Compare(b.score, a.score), b.UpdatedAt.Compare(a.UpdatedAt), cmp.Compare(b.ID, a.ID), cmp.Compare(a.Part, b.Part))
}

// folded returns each record once, best first, and counts its parts.
func folded(entrants []entrant, parts map[int64]map[int]bool) []entrant {
	slices.SortFunc(entrants, byScore)
	met := map[int64]bool{}
	return slices.DeleteFunc(entrants, func(e entrant) (again bool) {
		if parts[e.ID] == nil {
			parts[e.ID] = map[int]bool{}
		}
		again, met[e.ID], parts[e.ID][e.Part] = met[e.ID], true, true
		return again
	})
}

// fuse returns the records of both rankings, best first. No cosine is below least.
func (f Fusion) fuse(byWords, byMeaning []entrant, least float64) []*finalist {
	var finalists []*finalist
	known, parts := map[int64]*finalist{}, map[int64]map[int]bool{}
	enter := func(e entrant) *finalist {
		if known[e.ID] == nil {
			known[e.ID] = &finalist{Entrant: e.Entrant}
			finalists = append(finalists, known[e.ID])
		}
		known[e.ID].parts = len(parts[e.ID])
		return known[e.ID]
	}
	byWords, byMeaning = folded(byWords, parts), folded(byMeaning, parts)
	for i, e := range byWords {
		r := enter(e)
		r.WordRank, r.Relevance, r.Score = i+1, e.score, f.points(f.Words, i+1, e.score/byWords[0].score)
	}
	for i, share := range nearness(byMeaning, least) {
		r := enter(byMeaning[i])
		r.VectorRank, r.Similarity, r.Score = i+1, (1+byMeaning[i].own)/2, r.Score+f.points(f.Vectors, i+1, share)
	}
	slices.SortStableFunc(finalists, func(a, b *finalist) int { return cmp.Compare(b.Score, a.Score) })
	return slices.DeleteFunc(finalists, func(r *finalist) bool { return r.Score < f.Least })
}

func (f Fusion) points(weight float64, rank int, shareOfBest float64) float64 {
	if f.ByRank {
		return weight / (f.K + float64(rank))
	}
	return shareOfBest
}

// nearness turns cosines, the highest first, into shares of the best. Neighbours count as they do for words.
func nearness(byCosine []entrant, floor float64) []float64 {
	if len(byCosine) >= background {
		floor = byCosine[background-1].own
	}
	lifted, best := slices.Clone(byCosine[:min(len(byCosine), background)]), math.SmallestNonzeroFloat64
	for i := range lifted {
		lifted[i].own -= floor
	}
	share(lifted)
	for _, e := range lifted {
		best = max(best, e.score*e.fit)
	}
	shares := make([]float64, len(byCosine))
	for i, e := range lifted {
		shares[i] = e.score * e.fit / best
	}
	return shares
}
