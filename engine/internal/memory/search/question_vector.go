package search

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"mimir/store"
)

// minCompared is the fewest vectors that are read in full. It finds over 99% of the nearest ten of 100,000.
const minCompared = 500

// DefaultMinCosine is the cosine below which most models mean that two texts have nothing in common.
const DefaultMinCosine = 0.2

// QuestionVector is a question as a vector.
type QuestionVector struct {
	Vector   []float32
	Sketches *Sketches
	// MinCosine is the cosine below which a record is not found by its meaning.
	MinCosine float64
	// Subjects are the terms that the vector leaves out.
	Subjects []string
}

// startScan scans the sketches in the background, and delivers the ids of the vectors that seem nearest among the
// slots that pass.
func (q QuestionVector) startScan(passes []bool, wanted int) <-chan []int64 {
	found := make(chan []int64, 1)
	go func() { found <- q.Sketches.nearest(q.Vector, passes, max(minCompared, 2*wanted)) }()
	return found
}

// compare reads the vectors with these ids in full, and returns the nearest slots, each with its cosine as its score.
func (q QuestionVector) compare(ctx context.Context, view store.View, ids []int64, wanted int) ([]candidate, error) {
	vectors, err := view.Vectors(ctx, ids)
	if err != nil {
		return nil, err
	}
	cosines := map[int]float64{} // of each slot's nearest passage
	for _, v := range vectors {
		similarity := float64(cosine(q.Vector, v.Packed))
		if best, seen := cosines[v.Slot]; !seen || similarity > best {
			cosines[v.Slot] = similarity
		}
	}
	maps.DeleteFunc(cosines, func(_ int, similarity float64) bool { return similarity < q.MinCosine })
	slots := slices.SortedFunc(maps.Keys(cosines), func(a, b int) int {
		return cmp.Or(cmp.Compare(cosines[b], cosines[a]), cmp.Compare(b, a))
	})

	found, err := view.Candidates(ctx, slots[:min(len(slots), wanted)])
	var nearest []candidate
	for _, e := range found {
		similarity := cosines[e.Slot]
		c := candidate{Candidate: e, ownScore: similarity, score: similarity}
		c.dropTerms()
		nearest = append(nearest, c)
	}
	return nearest, err
}
