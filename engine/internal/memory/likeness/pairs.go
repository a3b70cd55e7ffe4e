package likeness

import (
	"cmp"
	"context"
	"math"
	"slices"
)

const (
	// visitedPostings bounds the work for one note: its rarest terms are followed to this many earlier notes.
	visitedPostings = 400
	// comparedNotes is how many of those are then compared in full.
	comparedNotes = 4
	// imaginedNotes are added to a collection when a term's rarity is judged. Among three notes, a word that two of them
	// have is not common.
	imaginedNotes = 200
	// A note that is like many others is like one of them by chance. Its crowding is the mean cosine of its next nearest
	// notes, within these bounds. A pair of the usual crowding keeps its cosine.
	leastCrowding, usualCrowding, mostCrowding = 0.17, 0.225, 0.3
	crowdingWeight                             = 1.15
)

// Pair is two notes that are alike, by their places in a list. Earlier is the lower.
type Pair struct {
	Earlier, Later int
	Similarity     float64
}

// Pairs returns the pairs of notes that seem to be about the same fact, the most alike first. A term counts for more
// the fewer of the notes have it. It takes time in proportion to the notes, and returns early once ctx is done.
func Pairs(ctx context.Context, notes []Note) []Pair {
	c := newCollection(notes)
	var pairs []Pair // their Similarity is at first the cosine
	for later := range notes {
		if later%1024 == 0 && ctx.Err() != nil {
			return nil
		}
		for _, earlier := range c.nearestEarlier(later) {
			cosine := c.cosine(earlier, later)
			c.nearest[earlier].add(cosine)
			c.nearest[later].add(cosine)
			if cosine*uncrowdedShare(2*leastCrowding) >= minSimilarity {
				pairs = append(pairs, Pair{Earlier: earlier, Later: later, Similarity: cosine})
			}
		}
		c.post(later)
	}

	for i, pair := range pairs {
		pairs[i].Similarity = c.similarity(pair)
	}
	pairs = slices.DeleteFunc(pairs, func(pair Pair) bool { return pair.Similarity == 0 })
	slices.SortFunc(pairs, func(a, b Pair) int {
		return cmp.Or(cmp.Compare(b.Similarity, a.Similarity), b.Later-a.Later, b.Earlier-a.Earlier)
	})
	return pairs
}

// nearestCosines is a note's highest cosines with other notes, the highest first.
type nearestCosines [4]float64

func (n *nearestCosines) add(cosine float64) {
	for i := range n {
		if cosine > n[i] {
			n[i], cosine = cosine, n[i]
		}
	}
}

// crowdingBeside returns how near a note's neighbours are, apart from the one that has this cosine.
func (n *nearestCosines) crowdingBeside(cosine float64) float64 {
	sum := -max(cosine, n[len(n)-1])
	for _, other := range n {
		sum += other
	}
	return min(max(sum/float64(len(n)-1), leastCrowding), mostCrowding)
}

// uncrowdedShare returns the share of their cosine that two notes keep, given the sum of their crowdings.
func uncrowdedShare(crowding float64) float64 {
	return math.Exp(crowdingWeight * (2*usualCrowding - crowding))
}

// collection is some notes as vectors. Terms are numbered, the rarest first.
type collection struct {
	notes []Note
	// terms has the terms of each note in order, and lengths the length of its vector.
	terms   [][]int32
	lengths []float32
	// rarity is the square of each term's weight.
	rarity []float32
	// postings has, for each term, the notes that have been posted with it.
	postings [][]int32
	nearest  []nearestCosines
	// overlap is working memory, with an entry for each note. It is zero between calls.
	overlap []float32
	touched []int32
}

func newCollection(notes []Note) *collection {
	terms, counts := numberTerms(notes)
	c := &collection{
		notes:    notes,
		terms:    terms,
		lengths:  make([]float32, len(notes)),
		rarity:   make([]float32, len(counts)),
		postings: make([][]int32, len(counts)),
		nearest:  make([]nearestCosines, len(notes)),
		overlap:  make([]float32, len(notes)),
	}

	byRarity := make([]int32, len(counts))
	for term := range byRarity {
		byRarity[term] = int32(term)
	}
	slices.SortStableFunc(byRarity, func(a, b int32) int { return counts[a] - counts[b] })
	renumbered := make([]int32, len(counts))
	for place, term := range byRarity {
		renumbered[term] = int32(place)
		c.rarity[place] = float32(math.Log(float64(len(notes)+imaginedNotes) / (float64(counts[term]) + 0.5)))
	}

	for i, ofNote := range terms {
		var squares float32
		for j, term := range ofNote {
			ofNote[j] = renumbered[term]
			squares += c.rarity[ofNote[j]]
		}
		slices.Sort(ofNote)
		c.lengths[i] = float32(math.Sqrt(float64(squares)))
	}
	return c
}

// numberTerms returns the distinct terms of each note as numbers, and for each number the count of notes that have it.
func numberTerms(notes []Note) (terms [][]int32, counts []int) {
	numbers := map[string]int32{}
	var lastNote []int // for each term, the last note that had it
	var distinct []int32
	terms = make([][]int32, len(notes))
	for i, note := range notes {
		distinct = distinct[:0]
		for term := range note.everyTerm {
			number, isKnown := numbers[term]
			if !isKnown {
				number = -1
				if isSubjectTerm(term) {
					number = int32(len(counts)) //nolint:gosec // there are far fewer terms
					counts = append(counts, 0)
					lastNote = append(lastNote, -1)
				}
				numbers[term] = number
			}
			if number >= 0 && lastNote[number] != i {
				lastNote[number] = i
				counts[number]++
				distinct = append(distinct, number)
			}
		}
		terms[i] = slices.Clone(distinct)
	}
	return terms, counts
}

// post makes a note one of the earlier notes.
func (c *collection) post(note int) {
	for _, term := range c.terms[note] {
		c.postings[term] = append(c.postings[term], int32(note)) //nolint:gosec // there are far fewer notes
	}
}

// nearestEarlier returns the posted notes that share most of a note's rarer terms, and among equals the latest.
func (c *collection) nearestEarlier(note int) (nearest []int) {
	c.touched = c.touched[:0]
	budget := visitedPostings
	for _, term := range c.terms[note] {
		posted := c.postings[term]
		posted = posted[max(len(posted)-budget, 0):]
		for _, other := range posted {
			if c.overlap[other] == 0 {
				c.touched = append(c.touched, other)
			}
			c.overlap[other] += c.rarity[term]
		}
		budget -= len(posted)
		if budget == 0 {
			break
		}
	}

	var scores []float32 // of nearest, the best first
	for _, other := range slices.Backward(c.touched) {
		score := c.overlap[other] / c.lengths[other]
		c.overlap[other] = 0
		place := len(scores)
		for place > 0 && scores[place-1] < score {
			place--
		}
		if place < comparedNotes {
			kept := min(len(scores), comparedNotes-1)
			scores = slices.Insert(scores[:kept], place, score)
			nearest = slices.Insert(nearest[:kept], place, int(other))
		}
	}
	return nearest
}

// cosine is zero for notes that share too few terms.
func (c *collection) cosine(a, b int) float64 {
	var product float32
	shared := 0
	inA := c.terms[a]
	inB := c.terms[b]
	for len(inA) > 0 && len(inB) > 0 {
		switch {
		case inA[0] < inB[0]:
			inA = inA[1:]
		case inA[0] > inB[0]:
			inB = inB[1:]
		default:
			product += c.rarity[inA[0]]
			shared++
			inA = inA[1:]
			inB = inB[1:]
		}
	}

	if shared < minSharedTerms {
		return 0
	}
	return float64(product / (c.lengths[a] * c.lengths[b]))
}

// similarity is Similarity for a pair that has its cosine.
func (c *collection) similarity(pair Pair) float64 {
	cosine := pair.Similarity
	crowding := c.nearest[pair.Earlier].crowdingBeside(cosine) + c.nearest[pair.Later].crowdingBeside(cosine)
	similarity := cosine * uncrowdedShare(crowding)
	least := leastSimilarity(min(len(c.terms[pair.Earlier]), len(c.terms[pair.Later])))
	if similarity >= least {
		earlier := c.notes[pair.Earlier]
		later := c.notes[pair.Later]
		similarity *= sameThingShare(earlier, later) * sameTypeShare(earlier, later)
	}
	if similarity < least {
		return 0
	}
	return similarity
}
