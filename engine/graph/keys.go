package graph

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// keyWrite is a write together with who makes it.
type keyWrite struct {
	keyUse
	by   *Vertex
	unit *Unit
}

// checkKeys warns of reads that nothing feeds, and refuses writes that race.
// For reads, a cycle counts as one node, as it does from outside.
func (c *compiler) checkKeys() {
	p := c.plan
	writers := map[string][]keyWrite{}
	for _, v := range p.Vertices {
		unit := p.Root.UnitOf(v)
		for _, use := range v.writes {
			if p.written[use.key] = true; unit != nil {
				writers[use.key] = append(writers[use.key], keyWrite{use, v, unit})
			}
		}
		if v.collectsFailures() && unit != nil {
			p.written[FailuresKey] = true
			writers[FailuresKey] = append(writers[FailuresKey], keyWrite{keyUse{shared: true}, v, unit})
		}
	}
	after := p.Root.descendants()
	keys := slices.Sorted(maps.Keys(writers))
	for _, v := range p.Vertices {
		unit := p.Root.UnitOf(v)
		for _, use := range v.reads {
			if use.isPlaceholder {
				use.key = KeyOf(use.key, v.inputKey())
			}
			p.read[use.key] = true
			if unit != nil {
				c.checkRead(use, feeders(use.key, v, unit, writers, after), keys)
			}
		}
	}
	p.checkRaces(p.Root, keys, writers, field.fail)
}

// checkRead notes what a read needs of the run's input, given the writes that may come before it.
func (c *compiler) checkRead(use keyUse, feeders []keyWrite, keys []string) {
	p := c.plan
	if len(feeders) > 0 {
		mayBeList := func(w keyWrite) bool { return !w.isNoList || w.key != use.key }
		if use.isList && !slices.ContainsFunc(feeders, mayBeList) {
			use.at.refuse("a map needs an array, and node %q writes none to %q; input_key may be a path, as in plan.steps",
				feeders[0].by.ID, use.key)
		}
		return
	}
	first, _, _ := strings.Cut(use.key, ".")
	if first == RouteKey {
		return
	}
	suggestion := c.suggest(use.key, keys)
	if first != InputKey {
		warning := use.at.problem("no earlier node writes %q, so it must come from the run's input%s", use.key, suggestion)
		warning.Unfed = use.key
		c.warnings = append(c.warnings, warning)
	}
	if !use.needed || p.isOptional(use.key) {
		return
	}
	if use.isPlaceholder && suggestion == "" {
		suggestion = fmt.Sprintf(`; if it is meant as text, write \{%s}`, use.key)
	}
	p.needs = append(p.needs, need{at: use.at.problem(""), key: use.key, hint: suggestion, isList: use.isList})
}

// checkRaces reports the keys that two units of a region may set at once. Inside
// a cycle that is a warning, and the run fails if they do, because agent-graph-mcp accepts such a spec.
func (p *Plan) checkRaces(r *Region, keys []string, writers map[string][]keyWrite, report func(field, string, ...any)) {
	after := r.descendants()
	beside := p.concurrent(r, after)
	for _, key := range keys {
		if !slices.ContainsFunc(writers[key], func(w keyWrite) bool { return !w.shared }) {
			continue
		}
		var writes []keyWrite
		for _, w := range writers[key] {
			if w.unit = r.UnitOf(w.by); w.unit != nil {
				writes = append(writes, w)
			}
		}
		if a, b, found := findRace(writes, after, beside); found && p.Reducers[key] == "" {
			p.colliding[key] = true
			report(a.at, "node %q writes %q at the same time, so one value would be lost; give each its own key, or declare a reducer for it", b.by.ID, key)
		}
	}
	for _, unit := range r.Units {
		if unit.Cycle != nil && unit.Cycle.Size() > 2 {
			p.checkRaces(unit.Cycle, keys, writers, field.warn)
		}
	}
}

func (v *Vertex) collectsFailures() bool {
	switch config := v.Config.(type) {
	case *Parallel:
		return config.Policy == CollectPartial
	case *Map:
		return config.Policy == CollectPartial
	}
	return false
}

// feeders returns writes that may come before v, of the key or of a key that a dotted path starts with. It stops at
// the first that may be an array, since no caller needs more.
func feeders(path string, v *Vertex, unit *Unit, writers map[string][]keyWrite, after []big.Int) []keyWrite {
	var found []keyWrite
	for key := range Prefixes(path) {
		for _, w := range writers[key] {
			own := w.by == v && unit.Cycle == nil && v.Type != TypeTransform
			if own || after[w.unit.Index].Bit(unit.Index) == 0 {
				continue
			}
			found = append(found, w)
			if !w.isNoList {
				return found
			}
		}
	}
	return found
}

// descendants returns, for each unit, itself and the units that it leads to.
func (r *Region) descendants() []big.Int {
	after := make([]big.Int, len(r.Units))
	for i, unit := range slices.Backward(r.Units) {
		after[i].SetBit(&after[i], i, 1)
		for _, next := range unit.Out {
			after[i].Or(&after[i], &after[next.Index])
		}
	}
	return after
}

// concurrent returns, for each unit, those that other branches of a fork may
// reach while it runs. The alternatives of a router are not among them.
func (p *Plan) concurrent(r *Region, after []big.Int) []big.Int {
	beside := make([]big.Int, len(after))
	for _, v := range p.Vertices {
		from := r.UnitOf(v)
		if from == nil {
			continue
		}
		for _, choice := range v.choices {
			var together big.Int
			targets := slices.DeleteFunc(p.lookUp(choice), func(t *Vertex) bool { return !r.leadsTo(t) || r.UnitOf(t) == from })
			for _, target := range targets {
				together.Or(&together, &after[r.UnitOf(target).Index])
			}
			for _, target := range targets {
				i := r.UnitOf(target).Index
				beside[i].Or(&beside[i], &together)
			}
		}
	}
	for i, unit := range r.Units {
		beside[i].AndNot(&beside[i], &after[i])
		for _, next := range unit.Out {
			beside[next.Index].Or(&beside[next.Index], &beside[i])
		}
	}
	return beside
}

func findRace(writes []keyWrite, after, beside []big.Int) (a, b keyWrite, found bool) {
	for i, a := range writes {
		for _, b := range writes[:i] {
			x, y := a.unit.Index, b.unit.Index
			if a.shared && b.shared || after[x].Bit(y)|after[y].Bit(x) == 1 || beside[x].Bit(y)|beside[y].Bit(x) == 0 {
				continue
			}
			if a.shared {
				return b, a, true
			}
			return a, b, true
		}
	}
	return a, b, false
}
