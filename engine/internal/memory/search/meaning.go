package search

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"mimir/store"
)

// compared is the fewest vectors that are read in full. It finds over 99% of the nearest ten of 100,000.
const compared = 500

// UsualLeast is the cosine below which most models mean that two texts have nothing in common.
const UsualLeast = 0.2

// Meaning is a question as a vector.
type Meaning struct {
	Vector   []float32
	Sketches *Sketches
	// Least is the cosine below which a record is not found by it.
	Least float64
	// Subjects are the terms that the vector leaves out.
	Subjects []string
}

// sketch starts to scan for the nearest among the slots that pass, and delivers their ids.
func (m Meaning) sketch(passes []bool, wanted int) <-chan []int64 {
	found := make(chan []int64, 1)
	go func() { found <- m.Sketches.nearest(m.Vector, passes, max(compared, 2*wanted)) }()
	return found
}

// compare returns the slots that are nearest, each with its cosine as its own score.
func (m Meaning) compare(ctx context.Context, view store.View, ids []int64, wanted int) (entrants []entrant, _ error) {
	vectors, err := view.Vectors(ctx, ids)
	if err != nil {
		return nil, err
	}
	cosines := map[int]float64{}
	for _, v := range vectors {
		if best, met := cosines[v.Slot]; !met || float64(cosine(m.Vector, v.Packed)) > best {
			cosines[v.Slot] = float64(cosine(m.Vector, v.Packed))
		}
	}
	maps.DeleteFunc(cosines, func(_ int, cosine float64) bool { return cosine < m.Least })
	slots := slices.SortedFunc(maps.Keys(cosines), func(a, b int) int { return cmp.Or(cmp.Compare(cosines[b], cosines[a]), cmp.Compare(b, a)) })
	found, err := view.Entrants(ctx, slots[:min(len(slots), wanted)])
	for _, e := range found {
		near := entrant{Entrant: e, own: cosines[e.Slot], score: cosines[e.Slot], fit: fit(e.Title, m.Subjects)}
		near.Title, near.Body = "", ""
		entrants = append(entrants, near)
	}
	return entrants, err
}
