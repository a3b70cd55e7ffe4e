package graph

import (
	"math/big"
	"slices"
)

// unitSets holds a set of units for each unit of a region. Both are identified by Unit.Index; a set is a bit mask.
type unitSets []big.Int

// has reports whether the set of unit a contains unit b.
func (sets unitSets) has(a, b *Unit) bool { return sets[a.Index].Bit(b.Index) == 1 }

// relates reports whether the set of either unit contains the other unit.
func (sets unitSets) relates(a, b *Unit) bool { return sets.has(a, b) || sets.has(b, a) }

// descendants returns, for each unit, that unit and all the units that it leads to.
func (r *Region) descendants() unitSets {
	sets := make(unitSets, len(r.Units))
	for i, unit := range slices.Backward(r.Units) {
		sets[i].SetBit(&sets[i], i, 1)
		for _, next := range unit.Out {
			sets[i].Or(&sets[i], &sets[next.Index])
		}
	}
	return sets
}

// concurrent returns, for each unit, the units that other branches of a fork may reach while that unit runs. The
// alternatives of a router are not concurrent, since only one is taken.
func (p *Plan) concurrent(r *Region, descendants unitSets) unitSets {
	sets := make(unitSets, len(descendants))
	for _, v := range p.Vertices {
		from := r.UnitOf(v)
		if from == nil {
			continue
		}
		isNotBranch := func(target *Vertex) bool { return !r.leadsTo(target) || r.UnitOf(target) == from }
		for _, choice := range v.choices {
			branches := slices.DeleteFunc(p.lookUp(choice), isNotBranch)
			var reached big.Int
			for _, branch := range branches {
				reached.Or(&reached, &descendants[r.UnitOf(branch).Index])
			}
			for _, branch := range branches {
				i := r.UnitOf(branch).Index
				sets[i].Or(&sets[i], &reached)
			}
		}
	}

	// A unit is not concurrent with its own descendants, and passes the rest of its set on to them.
	for i, unit := range r.Units {
		sets[i].AndNot(&sets[i], &descendants[i])
		for _, next := range unit.Out {
			sets[next.Index].Or(&sets[next.Index], &sets[i])
		}
	}
	return sets
}

// checkRaces reports the keys that two units of a region may set at the same time. Inside a cycle a race is only a
// warning, because agent-graph-mcp accepts such a spec; the run fails if both writes do happen.
func (p *Plan) checkRaces(r *Region, keys []string, writers map[string][]keyWrite, report func(field, string, ...any)) {
	descendants := r.descendants()
	concurrent := p.concurrent(r, descendants)
	for _, key := range keys {
		if !slices.ContainsFunc(writers[key], func(write keyWrite) bool { return !write.shared }) {
			continue
		}
		exclusive, other, found := findRace(writesIn(r, writers[key]), descendants, concurrent)
		if found && p.Reducers[key] == "" {
			p.colliding[key] = true
			report(exclusive.at, "node %q writes %q at the same time, so one value would be lost; "+
				"give each its own key, or declare a reducer for it", other.by.ID, key)
		}
	}

	for _, unit := range r.Units {
		if unit.Cycle != nil && unit.Cycle.Size() > 2 {
			p.checkRaces(unit.Cycle, keys, writers, field.warn)
		}
	}
}

// writesIn returns the writes that are made inside a region, each with its unit in that region.
func writesIn(r *Region, writes []keyWrite) []keyWrite {
	var inside []keyWrite
	for _, write := range writes {
		write.unit = r.UnitOf(write.by)
		if write.unit != nil {
			inside = append(inside, write)
		}
	}
	return inside
}

// findRace returns two writes that may happen at the same time. The first result is a write that is not shared.
func findRace(writes []keyWrite, descendants, concurrent unitSets) (exclusive, other keyWrite, found bool) {
	for i, a := range writes {
		for _, b := range writes[:i] {
			if a.shared && b.shared {
				continue
			}
			if descendants.relates(a.unit, b.unit) || !concurrent.relates(a.unit, b.unit) {
				continue
			}
			if a.shared {
				return b, a, true
			}
			return a, b, true
		}
	}
	return keyWrite{}, keyWrite{}, false
}
