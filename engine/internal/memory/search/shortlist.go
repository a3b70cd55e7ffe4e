package search

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"

	"mimir/engine/internal/memory/words"
	"mimir/store"
)

const (
	// shortlistExtra is how many records are scored in full, beyond those asked for.
	shortlistExtra = 60
	// phraseCandidates is how many of the best records are looked through for a phrase.
	phraseCandidates = 3000
	// maxRune sorts after whatever can follow a prefix.
	maxRune = "\U0010FFFF"
)

// roughScorer gives every slot of a shelf a rough score, which ignores the order of the words.
//
// It also filters. A condition is a group of facets or a required word. Each slot counts the conditions that it has
// met, and passes while that count equals conditions. Only a passing slot can meet the next condition, so a slot that
// has missed one stays out.
type roughScorer struct {
	*scorer
	view  store.View
	shelf store.Shelf
	tail  []store.SlotTerms

	conditions uint32
	*scratch
}

// scratch is a search's working memory. It has an entry for every slot of the store, and so is pooled.
type scratch struct {
	slots []slotScore
	// matchingSlots has the passing slots that have the word which is being counted.
	matchingSlots []int
}

type slotScore struct {
	rough         float32 // the score so far
	count         float32 // of the word that is being counted, and zero between words
	conditionsMet uint32
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// requireFacets starts a search, and leaves out the slots that do not have a facet of every group.
func (rs *roughScorer) requireFacets(ctx context.Context, groups [][]string) error {
	if err := rs.reset(ctx); err != nil {
		return err
	}
	for _, group := range groups {
		if err := rs.requireAny(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

// passing returns, for each slot, whether it passes so far.
func (rs *roughScorer) passing() []bool {
	passes := make([]bool, len(rs.slots))
	for slot := range passes {
		passes[slot] = rs.passes(slot)
	}
	return passes
}

// gather adds up the rough scores, word by word. It also sets the weight of each word of the query, from its rarity
// among the slots that pass.
func (rs *roughScorer) gather(ctx context.Context, records int) error {
	if len(rs.words) > maxWords && !rs.everyWord {
		if err := rs.keepRarestWords(ctx); err != nil {
			return err
		}
	}
	rs.addAlternatives()
	for i := range rs.words {
		w := &rs.words[i]
		if err := rs.count(ctx, w); err != nil {
			return err
		}
		w.weight = inverseFrequency(len(rs.matchingSlots), records)
		rs.addWordScore(*w)
		if rs.everyWord && !w.extra && len(rs.matchingSlots) == 0 {
			break // no slot is left
		}
	}
	return nil
}

// keepRarestWords shortens a long query to the words that the fewest records have. A word that no record has can
// find nothing, so it comes last.
func (rs *roughScorer) keepRarestWords(ctx context.Context) error {
	frequency := make(map[string]int, len(rs.words))
	for _, w := range rs.words {
		rs.matchingSlots = rs.matchingSlots[:0]
		if err := rs.countAsTyped(ctx, w); err != nil {
			return err
		}
		frequency[w.term] = cmp.Or(len(rs.matchingSlots), math.MaxInt)
		for _, slot := range rs.matchingSlots {
			rs.slots[slot].count = 0
		}
	}
	slices.SortStableFunc(rs.words, func(a, b word) int { return cmp.Compare(frequency[a.term], frequency[b.term]) })
	rs.words = rs.words[:maxWords]
	return nil
}

// reset reads the tail, clears the scores, and leaves out the stale slots.
func (rs *roughScorer) reset(ctx context.Context) error {
	tail, err := rs.view.Tail(ctx, fullSize)
	if err != nil {
		return err
	}
	if rs.tail, err = rs.view.TermsIn(ctx, tail); err != nil {
		return err
	}
	rs.tail = slices.DeleteFunc(rs.tail, func(r store.SlotTerms) bool { return r.Shelf != rs.shelf })

	rs.slots = slices.Grow(rs.slots[:0], tail.Last+1)[:tail.Last+1]
	clear(rs.slots)
	stale, err := rs.view.StaleSlots(ctx)
	for _, slot := range stale {
		rs.slots[slot].conditionsMet = math.MaxUint32 // more conditions than there ever are, so it never passes
	}
	return err
}

func (rs *roughScorer) passes(slot int) bool { return rs.slots[slot].conditionsMet == rs.conditions }

// lists returns the concatenated posting lists of a range of terms, with both ends included.
func (rs *roughScorer) lists(ctx context.Context, from, to string) ([]byte, error) {
	return rs.view.Postings(ctx, rs.shelf, shelfMarks[rs.shelf]+from, shelfMarks[rs.shelf]+to)
}

// requireAny leaves out the slots that have none of these facets.
func (rs *roughScorer) requireAny(ctx context.Context, facets []string) error {
	for _, facet := range facets {
		lists, err := rs.lists(ctx, facet, facet)
		if err != nil {
			return err
		}
		for slot := range postings(lists) {
			if rs.passes(slot) {
				rs.slots[slot].conditionsMet++
			}
		}
		for _, r := range rs.tail {
			if rs.passes(r.Slot) && strings.Contains(r.Facets, facet) {
				rs.slots[r.Slot].conditionsMet++
			}
		}
	}
	rs.conditions++
	return nil
}

// count counts a word in the slots that have it. If no slot has it, its ending may be half typed, so the word is
// changed to the first of its shorter terms that some slot has. Failing that, it may be a compound of words that do.
func (rs *roughScorer) count(ctx context.Context, w *word) error {
	rs.matchingSlots = rs.matchingSlots[:0]
	if err := rs.countAsTyped(ctx, *w); err != nil || len(rs.matchingSlots) > 0 {
		return err
	}
	for _, term := range w.shorterTerms() {
		if err := rs.countAsTyped(ctx, word{term: term}); err != nil {
			return err
		}
		if len(rs.matchingSlots) > 0 {
			w.term = term
			w.prefix = ""
			return nil
		}
	}
	if w.isQuoted || w.extra {
		return nil
	}
	w.alternatives = words.Alternatives{Terms: words.PartsOf(w.written)}
	return rs.countAsTyped(ctx, *w)
}

// add adds to a slot's count of the current word, if the slot passes.
func (rs *roughScorer) add(slot int, count float32) {
	if s := &rs.slots[slot]; count > 0 && s.conditionsMet == rs.conditions {
		if s.count == 0 {
			rs.matchingSlots = append(rs.matchingSlots, slot)
		}
		s.count += count
	}
}

// countAsTyped counts a word's term, and the longer terms that start with its prefix, in the segments and the tail.
func (rs *roughScorer) countAsTyped(ctx context.Context, w word) error {
	exact, err := rs.lists(ctx, w.term, w.term)
	if err != nil {
		return err
	}
	for slot, count := range postings(exact) {
		rs.add(slot, count)
	}

	if w.prefix != "" {
		from := w.prefix
		if from == w.term {
			from += "0" // the first character that can follow, so that the term is not counted twice
		}
		longer, err := rs.lists(ctx, from, w.prefix+maxRune)
		if err != nil {
			return err
		}
		for slot, count := range postings(longer) {
			rs.add(slot, prefixWeight*count)
		}
	}

	if err := rs.countAlternatives(ctx, w.alternatives); err != nil {
		return err
	}

	for _, r := range rs.tail {
		rs.add(r.Slot, float32(weightedCount(w.count(r.Title), w.count(r.Body), r.Words, rs.averageLength)))
	}
	return nil
}

// countAlternatives counts a word in the segments' slots that have it only in other forms.
func (rs *roughScorer) countAlternatives(ctx context.Context, alternatives words.Alternatives) (err error) {
	count := func(lists []byte, readErr error) {
		for slot, count := range postings(lists) {
			rs.add(slot, alternativeWeight*count-rs.slots[slot].count) // one word has several forms, and the best counts
		}
		err = errors.Join(err, readErr)
	}
	const sharedBytes = 4 // the stems of one word mostly start alike, and are then read in one pass
	mark := shelfMarks[rs.shelf]
	stemsByStart := map[string][]string{}
	for _, term := range alternatives.Terms {
		if words.IsWord(term) {
			count(rs.lists(ctx, term, term))
			continue
		}
		start := term[:min(len(term), sharedBytes)]
		stemsByStart[start] = append(stemsByStart[start], mark+term)
	}
	for _, stems := range stemsByStart {
		count(rs.view.FormPostings(ctx, rs.shelf, slices.Min(stems), slices.Max(stems), stems...))
	}
	if tail := alternatives.TailPrefix; tail != "" {
		count(rs.view.FormPostings(ctx, rs.shelf, mark+tail, mark+tail+maxRune))
	}
	return err
}

// addWordScore turns the counts of the current word into score, and clears them. A required word is a condition.
func (rs *roughScorer) addWordScore(w word) {
	required := rs.everyWord && !w.extra
	for _, slot := range rs.matchingSlots {
		s := &rs.slots[slot]
		s.rough += float32(w.weight * saturated(float64(s.count)))
		s.count = 0
		if required {
			s.conditionsMet++
		}
	}
	if required {
		rs.conditions++
	}
}

// shortlist returns the slots that are worth scoring in full: the best, and the best that have each phrase.
func (rs *roughScorer) shortlist(ctx context.Context, phrases []string, count int) ([]int, error) {
	if len(phrases) == 0 {
		return rs.best(count), nil
	}
	best := rs.best(max(count, phraseCandidates))
	listed := slices.Clone(best[:min(count, len(best))])
	for _, phrase := range phrases {
		withPhrase, err := rs.view.WithPhrase(ctx, best, phrase, count)
		if err != nil {
			return nil, err
		}
		listed = append(listed, withPhrase...)
	}
	slices.Sort(listed)
	return slices.Compact(listed), nil
}

// best returns the slots with the highest rough scores, and among equals the newest. It collects up to twice as many
// as it needs, and then trims them, which raises the threshold for the rest.
func (rs *roughScorer) best(count int) (slots []int) {
	byRoughScore := func(a, b int) int {
		return cmp.Or(cmp.Compare(rs.slots[b].rough, rs.slots[a].rough), cmp.Compare(b, a))
	}
	var threshold float32
	trim := func() {
		slices.SortFunc(slots, byRoughScore)
		if len(slots) > count {
			slots = slots[:count]
			threshold = rs.slots[slots[count-1]].rough
		}
	}
	for slot, s := range slices.Backward(rs.slots) {
		if s.rough > threshold && rs.passes(slot) {
			slots = append(slots, slot)
			if len(slots) == 2*count {
				trim()
			}
		}
	}
	trim()
	return slots
}
