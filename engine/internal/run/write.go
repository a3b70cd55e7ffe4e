package run

import (
	"maps"
	"math"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// verbAdd is how an increment is logged. The logs of format 5 have graph.VerbIncrement, which replays as it ran
// then: as a sum of floats, in which anything but a number is zero.
const verbAdd graph.Verb = "add"

// write is one change to one key, as it is logged.
type write struct {
	Verb  graph.Verb    `json:"op" layout:"structure"` // set, delete, or one of the deltas: append, add, merge
	Key   string        `json:"key"`
	Value jsonval.Value `json:"value"`
	// Alias is a second key that takes the same value, which is stored once.
	Alias string `json:"alias,omitempty"`

	size jsonval.Size // of the value
}

func newWrite(verb graph.Verb, key string, value any) write {
	return write{Verb: verb, Key: key, Value: jsonval.Value{Any: value}, size: measure(value)}
}

func measure(value any) jsonval.Size { return jsonval.Measure(value, maxStateBytes) }

func (w write) isDelta() bool { return w.Verb != graph.VerbSet && w.Verb != graph.VerbDelete }

// cell is what a key holds.
type cell struct {
	value   any
	size    int // roughly its bytes as JSON
	memory  int
	present bool
	// growable says that the next append may use the array's spare capacity. Only one append may, or two versions
	// would overwrite each other's last item.
	growable bool
}

func cellOf(value any) cell { return sizedCell(value, measure(value)) }

func sizedCell(value any, size jsonval.Size) cell {
	return cell{value: value, present: true, size: size.Bytes, memory: size.Memory}
}

// apply returns what the key holds after w.
func (c cell) apply(w write) cell {
	isSum := w.Verb == verbAdd || w.Verb == graph.VerbIncrement
	if isSum && (isRedacted(c.value) || isRedacted(w.Value.Any)) {
		return cellOf(secret.Mark) // the sum is no longer known, and whatever needs it as a number fails
	}
	switch w.Verb {
	case graph.VerbDelete:
		return cell{}
	case graph.VerbAppend:
		items := asArray(c.value)
		if !c.growable {
			items = slices.Clip(items)
		}
		items = append(items, w.Value.Any)
		return cell{value: items, present: true, size: c.sizeAfter(w), memory: c.memory + w.size.Memory, growable: true}
	case verbAdd:
		sum, err := jsonval.Add(c.value, w.Value.Any)
		if err != nil { // only a dry run lets that pass
			return c.borrowed()
		}
		return cellOf(sum)
	case graph.VerbIncrement:
		current, _ := jsonval.Number(c.value)
		by, _ := jsonval.Number(w.Value.Any)
		return cellOf(jsonval.Float(max(-math.MaxFloat64, min(current+by, math.MaxFloat64))))
	case graph.VerbMerge:
		return c.copyOfObject().mergeInPlace(w)
	default:
		return sizedCell(w.Value.Any, w.size)
	}
}

func isRedacted(value any) bool {
	text, _ := value.(string)
	return strings.Contains(text, secret.Mark)
}

// copyOfObject returns a cell whose object may be changed. Any other value counts as an empty object.
func (c cell) copyOfObject() cell {
	members, isObject := c.value.(map[string]any)
	if !isObject {
		return cellOf(map[string]any{})
	}
	c.value = maps.Clone(members)
	return c
}

func (c cell) mergeInPlace(w write) cell {
	merged, _ := c.value.(map[string]any)
	members, _ := w.Value.Any.(map[string]any)
	for name, member := range members {
		if old, replaced := merged[name]; replaced {
			gone := jsonval.MeasureMember(name, old, maxStateBytes)
			c.size -= gone.Bytes
			c.memory -= gone.Memory
		}
		added := jsonval.MeasureMember(name, member, maxStateBytes)
		c.size += added.Bytes
		c.memory += added.Memory
		merged[name] = member
	}
	return c
}

// sizeAfter bounds the size of apply's result without making it.
func (c cell) sizeAfter(w write) int {
	if w.Verb == graph.VerbAppend || w.Verb == graph.VerbMerge {
		return c.size + w.size.Bytes + 1
	}
	return w.size.Bytes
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
		c.value = asArray(c.value)
		c.present = true
		for _, item := range asItems(w.Value.Any) {
			c = c.apply(newWrite(graph.VerbAppend, w.Key, item))
		}
		return c, nil
	case graph.ReduceAdd:
		sum, err := jsonval.Add(c.value, w.Value.Any)
		if err != nil {
			return c, op.Errorf(api.CodeNodeFailed, "the add reducer of %q takes numbers, and was given %v", w.Key, err)
		}
		return cellOf(sum), nil
	case graph.ReduceMerge:
		return cellOf(mergeDeeply(c.value, w.Value.Any)), nil
	default:
		return c.apply(w), nil
	}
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
