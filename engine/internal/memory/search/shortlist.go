package search

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"sync"

	"mimir/store"
)

const (
	// shortlisted is how many records are scored in full, beyond those asked for.
	shortlisted = 60
	// phraseCandidates is how many of the best records are looked through for a phrase.
	phraseCandidates = 3000
	// afterAll sorts after whatever can follow a prefix.
	afterAll = "\U0010FFFF"
)

// gatherer gives every record a rough score: one that knows nothing of the order of its words.
type gatherer struct {
	*scorer
	view  store.View
	shelf store.Shelf
	tail  []store.Slotted

	// A record is out once it has missed a condition.
	conditions uint32
	*tally
}

// tally is as long as the store, and so is used again.
type tally struct {
	slots   []standing
	holders []int // of the word being counted
}

type standing struct {
	rough, count float32
	met          uint32 // conditions
}

var tallies = sync.Pool{New: func() any { return new(tally) }}

// narrow leaves out the records that lack a facet of any group.
func (g *gatherer) narrow(ctx context.Context, groups [][]string) error {
	err := g.open(ctx)
	for i := 0; i < len(groups) && err == nil; i++ {
		err = g.require(ctx, groups[i])
	}
	return err
}

// passing says by slot which are still in.
func (g *gatherer) passing() []bool {
	passes := make([]bool, len(g.slots))
	for slot := range passes {
		passes[slot] = g.passes(slot)
	}
	return passes
}

// gather also weighs each word of the scorer's query by its rarity among the records that pass.
func (g *gatherer) gather(ctx context.Context, records int) error {
	if len(g.words) > maxWords && !g.everyWord {
		if err := g.keepRarestWords(ctx); err != nil {
			return err
		}
	}
	for i := range g.words {
		w := &g.words[i]
		if err := g.count(ctx, w); err != nil {
			return err
		}
		w.weight = rarity(len(g.holders), records)
		g.credit(*w)
		if g.everyWord && !w.extra && len(g.holders) == 0 {
			break // no record is left
		}
	}
	return nil
}

// keepRarestWords shortens a long query to the words that the fewest records hold. A word that no record holds
// can find nothing, so it comes last.
func (g *gatherer) keepRarestWords(ctx context.Context) error {
	holders := make(map[string]int, len(g.words))
	for _, w := range g.words {
		g.holders = g.holders[:0]
		if err := g.countAsItIs(ctx, w); err != nil {
			return err
		}
		holders[w.term] = cmp.Or(len(g.holders), math.MaxInt)
		for _, slot := range g.holders {
			g.slots[slot].count = 0
		}
	}
	slices.SortStableFunc(g.words, func(a, b word) int { return cmp.Compare(holders[a.term], holders[b.term]) })
	g.words = g.words[:maxWords]
	return nil
}

func (g *gatherer) open(ctx context.Context) error {
	tail, err := g.view.Tail(ctx, fullSize)
	if err != nil {
		return err
	}
	if g.tail, err = g.view.TermsIn(ctx, tail); err != nil {
		return err
	}
	g.tail = slices.DeleteFunc(g.tail, func(r store.Slotted) bool { return r.Shelf != g.shelf })
	g.slots = slices.Grow(g.slots[:0], tail.Last+1)[:tail.Last+1]
	clear(g.slots)
	stale, err := g.view.StaleSlots(ctx)
	for _, slot := range stale {
		g.slots[slot].met = math.MaxUint32 // more conditions than there ever are
	}
	return err
}

func (g *gatherer) passes(slot int) bool { return g.slots[slot].met == g.conditions }

func (g *gatherer) lists(ctx context.Context, from, to string) ([]byte, error) {
	return g.view.Postings(ctx, g.shelf, shelfMarks[g.shelf]+from, shelfMarks[g.shelf]+to)
}

// require leaves out the records that have none of these facets.
func (g *gatherer) require(ctx context.Context, facets []string) error {
	for _, facet := range facets {
		lists, err := g.lists(ctx, facet, facet)
		if err != nil {
			return err
		}
		for slot := range postings(lists) {
			if g.passes(slot) {
				g.slots[slot].met++
			}
		}
		for _, r := range g.tail {
			if g.passes(r.Slot) && strings.Contains(r.Facets, facet) {
				g.slots[r.Slot].met++
			}
		}
	}
	g.conditions++
	return nil
}

// count counts a word in the records that hold it. One that none holds is taken
// for a word whose ending is half typed.
func (g *gatherer) count(ctx context.Context, w *word) error {
	g.holders = g.holders[:0]
	err := g.countAsItIs(ctx, *w)
	for _, term := range w.shorter() {
		if len(g.holders) > 0 || err != nil {
			break
		}
		if err = g.countAsItIs(ctx, word{term: term}); len(g.holders) > 0 {
			w.term, w.prefix = term, ""
		}
	}
	return err
}

func (g *gatherer) add(slot int, count float32) {
	if s := &g.slots[slot]; count > 0 && s.met == g.conditions {
		if s.count == 0 {
			g.holders = append(g.holders, slot)
		}
		s.count += count
	}
}

func (g *gatherer) countAsItIs(ctx context.Context, w word) error {
	exact, err := g.lists(ctx, w.term, w.term)
	for slot, count := range postings(exact) {
		g.add(slot, count)
	}
	if from := w.prefix; from != "" && err == nil {
		if from == w.term {
			from += "0" // the least that can follow it
		}
		var longer []byte
		longer, err = g.lists(ctx, from, w.prefix+afterAll)
		for slot, count := range postings(longer) {
			g.add(slot, prefixWeight*count)
		}
	}
	for _, r := range g.tail {
		g.add(r.Slot, float32(weighed(w.count(r.Title), w.count(r.Body), r.Words, g.usualLength)))
	}
	return err
}

func (g *gatherer) credit(w word) {
	required := g.everyWord && !w.extra
	for _, slot := range g.holders {
		g.slots[slot].rough += float32(w.weight * saturated(float64(g.slots[slot].count)))
		if g.slots[slot].count = 0; required {
			g.slots[slot].met++
		}
	}
	if required {
		g.conditions++
	}
}

// shortlist returns the slots that are worth scoring in full.
func (g *gatherer) shortlist(ctx context.Context, phrases []string, count int) ([]int, error) {
	if len(phrases) == 0 {
		return g.best(count), nil
	}
	candidates := g.best(max(count, phraseCandidates))
	listed := slices.Clone(candidates[:min(count, len(candidates))])
	for _, phrase := range phrases {
		holders, err := g.view.WithPhrase(ctx, candidates, phrase, count)
		if err != nil {
			return nil, err
		}
		listed = append(listed, holders...)
	}
	slices.Sort(listed)
	return slices.Compact(listed), nil
}

// best returns the slots with the highest rough scores, and of equals the newest.
func (g *gatherer) best(count int) (slots []int) {
	var bar float32
	trim := func() {
		slices.SortFunc(slots, func(a, b int) int { return cmp.Or(cmp.Compare(g.slots[b].rough, g.slots[a].rough), cmp.Compare(b, a)) })
		if len(slots) > count {
			slots, bar = slots[:count], g.slots[slots[count-1]].rough
		}
	}
	for slot, s := range slices.Backward(g.slots) {
		if s.rough > bar && g.passes(slot) {
			if slots = append(slots, slot); len(slots) == 2*count {
				trim()
			}
		}
	}
	trim()
	return slots
}
