package recall

import (
	"cmp"
	"context"
	"math"
	"slices"

	"mimir/engine/internal/memory/search"
)

// A session is ranked by BM25 twice over, and the two scores are added: as one text, and by its best passage. A passage
// is an event with its neighbours, since an answer seldom repeats the words of its question.
const (
	saturation = 1.2 // k1
	// sessionLengthShare and eventLengthShare are b.
	sessionLengthShare = 0.75
	eventLengthShare   = 0.25
	// prefixWeight is what a longer word counts for, beside the word itself.
	prefixWeight = 0.5
)

// neighbourShares is what a word counts for in the events that are one and two places from its own.
var neighbourShares = []float64{0.5, 0.25}

// maxRune sorts after whatever can follow a prefix.
const maxRune = "\U0010FFFF"

// ranking scores the events and the sessions of a snapshot against one question.
type ranking struct {
	snapshot
	// allows says, by a session's place, whether the search covers it. isHidden is true of an event that it leaves out.
	allows   []bool
	isHidden func(indexedEvent) bool
	// The counts and the average lengths are of what is allowed.
	eventCount, sessionCount   int
	eventLength, sessionLength float64

	passages []passage // by an event's place
	scores   []float64 // by a session's place
	// counts and near have, by an event's place, the count of the current word in it and in its passage. They are zero
	// between words.
	counts, near []float32
}

type passage struct {
	// own is the score of the event by itself.
	score, own float32
}

func newRanking(s snapshot, allows []bool, isHidden func(indexedEvent) bool) *ranking {
	r := &ranking{
		snapshot: s, allows: allows, isHidden: isHidden,
		passages: make([]passage, len(s.events)), scores: make([]float64, len(s.sessions)),
		counts: make([]float32, len(s.events)), near: make([]float32, len(s.events)),
	}
	words := 1
	for place, session := range s.sessions {
		if allows[place] {
			r.sessionCount++
			words += session.words
		}
	}
	for _, event := range s.events {
		if allows[event.session] {
			r.eventCount++
		}
	}
	r.eventLength = float64(words) / float64(r.eventCount+1)
	r.sessionLength = float64(words) / float64(r.sessionCount+1)
	return r
}

// addWord scores one word of the question, and returns its weight. If no event has the word, its ending may be half
// typed, so the first of its shorter terms that some event has takes its place.
func (r *ranking) addWord(ctx context.Context, word search.Word) (search.Word, error) {
	matching, err := r.count(ctx, word)
	for _, term := range word.ShorterTerms() {
		if len(matching) > 0 || err != nil {
			break
		}
		if matching, err = r.count(ctx, search.Word{Term: term}); len(matching) > 0 {
			word = search.Word{Term: term}
		}
	}
	// A word that fills one session is in many events, and still tells that session from the others.
	amongSessions := r.scoreSessions(matching)
	word.Weight = inverseFrequency(len(matching), r.eventCount)/2 + amongSessions
	r.scorePassages(matching, word.Weight)
	return word, err
}

// count fills in r.counts for a word, and returns the places of the events that have it.
func (r *ranking) count(ctx context.Context, word search.Word) (matching []int, _ error) {
	add := func(lists []byte, weight float32) {
		for place, count := range postings(lists, r.corpus) {
			if event := r.events[place]; !r.allows[event.session] || r.isHidden(event) {
				continue
			}
			if r.counts[place] == 0 {
				matching = append(matching, place)
			}
			r.counts[place] += weight * float32(count)
		}
	}
	exact, err := r.lists(ctx, word.Term, word.Term)
	add(exact, 1)
	if err != nil || word.Prefix == "" {
		return matching, err
	}

	from := word.Prefix
	if from == word.Term {
		from += "0" // the first character that can follow, so that the term is not counted twice
	}
	longer, err := r.lists(ctx, from, word.Prefix+maxRune)
	add(longer, prefixWeight)
	return matching, err
}

// scoreSessions returns the weight of the word among sessions.
func (r *ranking) scoreSessions(matching []int) float64 {
	counts := map[int32]float64{}
	for _, place := range matching {
		counts[r.events[place].session] += float64(r.counts[place])
	}
	weight := inverseFrequency(len(counts), r.sessionCount)
	for session, count := range counts {
		length := 1 - sessionLengthShare + sessionLengthShare*float64(r.sessions[session].words)/r.sessionLength
		r.scores[session] += weight * saturated(count/length)
	}
	return weight
}

// scorePassages also clears r.counts.
func (r *ranking) scorePassages(matching []int, weight float64) {
	var reached []int32
	reach := func(place int32, count float64) {
		if r.near[place] == 0 {
			reached = append(reached, place)
		}
		r.near[place] += float32(count)
	}
	for _, place := range matching {
		event := r.events[place]
		count := float64(r.counts[place]) / (1 - eventLengthShare + eventLengthShare*float64(event.words)/r.eventLength)
		r.counts[place] = 0
		r.passages[place].own += float32(weight * saturated(count))
		reach(int32(place), count) //nolint:gosec // a place is far below 2^31

		before := event.previous
		after := event.next
		for _, share := range neighbourShares {
			if before != none {
				reach(before, share*count)
				before = r.events[before].previous
			}
			if after != none {
				reach(after, share*count)
				after = r.events[after].next
			}
		}
	}
	for _, place := range reached {
		r.passages[place].score += float32(weight * saturated(float64(r.near[place])))
		r.near[place] = 0
	}
}

func saturated(count float64) float64 { return count * (saturation + 1) / (count + saturation) }

// inverseFrequency is BM25's inverse document frequency.
func inverseFrequency(matching, all int) float64 {
	return math.Log(1 + (float64(max(all, matching)-matching)+0.5)/(float64(matching)+0.5))
}

// candidate is an event that has a word of the question, with the score that it would give its session.
type candidate struct {
	place int
	score float64
}

// candidates returns the best events of the best sessions, at most so many of each.
func (r *ranking) candidates(dates dates, sessions, eventsOfEach int) (found []candidate) {
	bonus := dates.bonus(r)
	bySession := make([][]candidate, len(r.sessions))
	for place, p := range r.passages {
		if p.own == 0 {
			continue
		}
		event := r.events[place]
		// Among equal passages, the hit is the event that has the words itself.
		score := float64(p.score+p.own/100) + r.scores[event.session] + bonus(event)
		bySession[event.session] = keepBest(bySession[event.session], candidate{place: place, score: score}, eventsOfEach)
	}

	bySession = slices.DeleteFunc(bySession, func(best []candidate) bool { return best == nil })
	slices.SortFunc(bySession, func(a, b []candidate) int { return byScore(a[0], b[0]) })
	return slices.Concat(bySession[:min(len(bySession), sessions)]...)
}

// byScore puts the best first, and among equals the newest.
func byScore(a, b candidate) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.place, a.place))
}

// keepBest adds a candidate to a sorted list, which it keeps to a length.
func keepBest(best []candidate, c candidate, length int) []candidate {
	if len(best) == length && c.score < best[length-1].score {
		return best
	}
	at, _ := slices.BinarySearchFunc(best, c, byScore)
	best = slices.Insert(best, at, c)
	return best[:min(len(best), length)]
}
