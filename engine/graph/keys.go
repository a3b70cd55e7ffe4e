package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// keyWrite is a write together with the node that makes it.
type keyWrite struct {
	keyUse
	by   *Vertex
	unit *Unit
}

// checkKeys warns of reads that no earlier write supplies, and refuses writes that race. For reads, a cycle counts as
// one node, as it does from outside.
func (c *compiler) checkKeys() {
	p := c.plan
	writers := p.collectWrites()
	descendants := p.Root.descendants()
	keys := slices.Sorted(maps.Keys(writers))

	for _, v := range p.Vertices {
		unit := p.Root.UnitOf(v)
		for _, use := range v.reads {
			if use.isPlaceholder {
				use.key = KeyOf(use.key, v.inputKey())
			}
			p.read[use.key] = true
			if unit != nil {
				c.checkRead(use, earlierWrites(use.key, v, unit, writers, descendants), keys)
			}
		}
	}
	p.checkRaces(p.Root, keys, writers, field.fail)
}

// collectWrites fills p.written, and returns the writes of the reachable nodes by key.
func (p *Plan) collectWrites() map[string][]keyWrite {
	writers := map[string][]keyWrite{}
	for _, v := range p.Vertices {
		unit := p.Root.UnitOf(v) // nil if the node is unreachable
		for _, use := range v.writes {
			p.written[use.key] = true
			if unit != nil {
				writers[use.key] = append(writers[use.key], keyWrite{keyUse: use, by: v, unit: unit})
			}
		}
		if v.collectsFailures && unit != nil {
			p.written[FailuresKey] = true
			write := keyWrite{keyUse: keyUse{shared: true}, by: v, unit: unit}
			writers[FailuresKey] = append(writers[FailuresKey], write)
		}
	}
	return writers
}

// checkRead records what a read requires of the run's input, given the writes that may come before the read.
func (c *compiler) checkRead(use keyUse, earlier []keyWrite, keys []string) {
	p := c.plan
	if len(earlier) > 0 {
		mayBeList := func(write keyWrite) bool { return !write.neverList || write.key != use.key }
		if use.needsList && !slices.ContainsFunc(earlier, mayBeList) {
			use.at.refuse("a map needs an array, and node %q does not write an array to %q; "+
				"input_key may be a path, as in plan.steps", earlier[0].by.ID, use.key)
		}
		return
	}

	first, _, _ := strings.Cut(use.key, ".")
	if first == RouteKey {
		return
	}
	suggestion := c.suggest(use.key, keys)
	if first != InputKey {
		warning := use.at.problem("no earlier node writes %q, so it must come from the run's input%s",
			use.key, suggestion)
		warning.NeededKey = use.key
		c.warnings = append(c.warnings, warning)
	}

	if !use.required || p.isOptional(use.key) {
		return
	}
	if use.isPlaceholder && suggestion == "" {
		suggestion = fmt.Sprintf(`; if it is meant as text, write \{%s}`, use.key)
	}
	p.requiredInputs = append(p.requiredInputs, requiredInput{
		at:        use.at.problem(""),
		key:       use.key,
		hint:      suggestion,
		needsList: use.needsList,
	})
}

// earlierWrites returns the writes that may come before v, of the key or of a key that a dotted path starts with. It
// stops at the first write that may be an array, since no caller needs more.
func earlierWrites(path string, v *Vertex, unit *Unit, writers map[string][]keyWrite, descendants unitSets) []keyWrite {
	seesOwnWrites := unit.Cycle != nil || v.Type.Traits().SeesOwnWrites
	var found []keyWrite
	for key := range Prefixes(path) {
		for _, write := range writers[key] {
			if (write.by == v && !seesOwnWrites) || !descendants.has(write.unit, unit) {
				continue
			}
			found = append(found, write)
			if !write.neverList {
				return found
			}
		}
	}
	return found
}
