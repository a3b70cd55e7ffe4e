package run

import (
	"encoding/json"
	"maps"
	"math"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
)

// write is one change to one key, as it is logged.
type write struct {
	Verb  graph.Verb  `json:"op" layout:"structure"` // set, delete, or one of the deltas: append, increment, merge
	Key   string      `json:"key"`
	Value graph.Value `json:"value"`
	// Alias is a second key that takes the same value, which is stored once.
	Alias string `json:"alias,omitempty"`
}

func (w write) isDelta() bool { return w.Verb != graph.VerbSet && w.Verb != graph.VerbDelete }

// cell is what a key holds.
type cell struct {
	value   any
	present bool
	size    int // roughly its bytes as JSON
	// growable says that the array's spare capacity is this cell's to give away, once.
	growable bool
}

func cellOf(value any) cell { return cell{value: value, present: true, size: sizeOf(value)} }

// apply returns what the key holds after w.
func (c cell) apply(w write) cell {
	switch w.Verb {
	case graph.VerbDelete:
		return cell{}
	case graph.VerbAppend:
		items := asArray(c.value)
		if !c.growable {
			items = slices.Clip(items)
		}
		return cell{value: append(items, w.Value.Any), present: true, size: c.sizeAfter(w), growable: true}
	case graph.VerbIncrement:
		current, _ := graph.Number(c.value)
		by, _ := graph.Number(w.Value.Any)
		return cellOf(sum(current, by))
	case graph.VerbMerge:
		merged := map[string]any{}
		for _, side := range []any{c.value, w.Value.Any} {
			members, _ := side.(map[string]any)
			maps.Copy(merged, members)
		}
		return cellOf(merged)
	default:
		return cellOf(w.Value.Any)
	}
}

// sizeAfter bounds the size of apply's result without making it.
func (c cell) sizeAfter(w write) int {
	if w.Verb == graph.VerbAppend || w.Verb == graph.VerbMerge {
		return c.size + sizeOf(w.Value.Any) + 1
	}
	return sizeOf(w.Value.Any)
}

// borrowed returns the cell for a reader that must leave its array alone.
func (c cell) borrowed() cell {
	c.growable = false
	return c
}

// reduce is apply for a write that is concurrent with another.
func (c cell) reduce(reducer graph.Reducer, w write) (cell, error) {
	if w.Verb != graph.VerbSet {
		return c.apply(w), nil
	}
	switch reducer {
	case graph.ReduceAppend:
		c.value, c.present = asArray(c.value), true
		for _, item := range asItems(w.Value.Any) {
			c = c.apply(write{Verb: graph.VerbAppend, Value: graph.Value{Any: item}})
		}
		return c, nil
	case graph.ReduceAdd:
		current, fits := graph.Number(c.value)
		by, byFits := graph.Number(w.Value.Any)
		if !byFits || !fits && c.value != nil {
			return c, op.Errorf(api.CodeNodeFailed, "the add reducer of %q takes numbers, and was given %s and %s",
				w.Key, graph.Describe(c.value), graph.Describe(w.Value.Any))
		}
		return cellOf(sum(current, by)), nil
	case graph.ReduceMerge:
		return cellOf(mergeDeeply(c.value, w.Value.Any)), nil
	default:
		return c.apply(w), nil
	}
}

func sum(a, b float64) json.Number {
	return graph.Float(max(-math.MaxFloat64, min(a+b, math.MaxFloat64)))
}

// asArray is asItems, except that null is empty.
func asArray(value any) []any {
	if value == nil {
		return []any{}
	}
	return asItems(value)
}

func asItems(value any) []any {
	if items, ok := value.([]any); ok {
		return items
	}
	return []any{value}
}

func mergeDeeply(old, update any) any {
	oldMembers, oldIsObject := old.(map[string]any)
	members, isObject := update.(map[string]any)
	if !oldIsObject || !isObject {
		return update
	}
	merged := maps.Clone(oldMembers)
	for name, member := range members {
		merged[name] = mergeDeeply(merged[name], member)
	}
	return merged
}

// sizeOf is the length of a value as JSON, leaving out escapes.
func sizeOf(value any) int {
	switch value := value.(type) {
	case string:
		return len(value) + 2
	case json.Number:
		return len(value)
	case []any:
		size := 1
		for _, item := range value {
			size += sizeOf(item) + 1
		}
		return size
	case map[string]any:
		size := 1
		for name, member := range value {
			size += len(name) + 4 + sizeOf(member)
		}
		return size
	default:
		return len("null")
	}
}
