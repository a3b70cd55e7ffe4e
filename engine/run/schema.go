package run

import (
	"context"
	"fmt"

	"mimir/engine/graph"
	"mimir/engine/op"
)

// CheckEdit refuses an edit of a gate's value that breaks the schema of the node whose reply it is.
func (m *Manager) CheckEdit(ctx context.Context, runID, path string, edited any) error {
	_, err := inspect(ctx, m, runID, func(r *run) (op.None, error) {
		s := r.steps[path]
		if s == nil {
			return op.None{}, nil
		}
		gate, isGate := s.vertex.Config.(*graph.Gate)
		if !isGate {
			return op.None{}, nil
		}
		key, inside, _, _ := graph.Locate(gate.ValueKey, s.get)
		whole, _ := s.get(key)
		return op.None{}, s.checkEdit(key, graph.Replace(whole, inside, edited))
	})
	return err
}

// checkEdit checks a new value for a key that the step reads.
func (s *step) checkEdit(key string, value any) error {
	if err := s.flow.fits(key, upTo(s), value); err != nil {
		return op.Errorf(op.CodeInvalidParams, "the edit was not taken: %v", err)
	}
	return nil
}

// fits checks a value against the schema, if any, that a key's value was made under. It follows that value through
// gates, edits, subgraphs and maps.
func (f *flow) fits(key string, sees visible, value any) error {
	if f.state.keys[key] == nil && f.inline {
		return f.outer().fits(key, upTo(f.parent), value)
	}
	return f.fitsVersion(key, f.state.find(key, sees), value)
}

func (f *flow) fitsVersion(key string, v *version, value any) error {
	for v.by != nil && v.isEdit() {
		v = v.parents[0]
	}
	items, _ := value.([]any)
	switch {
	case v.gathered != nil:
		return fitEach(items[:min(len(items), len(v.gathered))], func(i int) error { return f.fitsVersion(key, v.gathered[i], items[i]) })
	case v.by != nil && v.write.Verb == graph.VerbSet:
		return v.by.fitsResult(value)
	case v.parents == nil && f.parent != nil && (key == graph.InputKey || key == graph.ItemKey):
		return f.parent.fitsInput(value)
	}
	return nil
}

// isEdit reports that the operator wrote the version, at a gate or in a fork.
func (v *version) isEdit() bool {
	gate, isGate := v.by.vertex.Config.(*graph.Gate)
	isDecision := isGate && (v.write.Key == gate.OutputKey || v.by.rejected())
	return isGate && !isDecision || v.source == v.by.amendment.source
}

// fitsResult checks a value that stands for the result of a step.
func (s *step) fitsResult(value any) error {
	switch config := s.vertex.Config.(type) {
	case *graph.LLM:
		if err := config.Check(value); err != nil {
			return fmt.Errorf("it does not fit the schema of node %q (%w)", s.vertex.ID, err)
		}
	case *graph.Subgraph, *graph.Map:
		fitsChild := func(value any) error {
			for _, child := range s.children.flows {
				if child.failure == nil {
					return child.fits(child.plan.ResultKey, everything, value)
				}
			}
			return nil
		}
		if items, _ := value.([]any); s.children.items > 0 {
			return fitEach(items, func(i int) error { return fitsChild(items[i]) })
		}
		return fitsChild(value)
	}
	return nil
}

// fitsInput checks a value that stands for the input of a subgraph, or for one item of a map.
func (s *step) fitsInput(value any) error {
	key := s.flow.plan.SubjectOf(s.vertex)
	if s.children.items == 0 {
		return s.flow.fits(key, before(s), value)
	}
	list := s.flow.state.find(key, before(s))
	if list.by == nil || list.by.children.items == 0 {
		return nil
	}
	return list.by.fitsResult([]any{value})
}

// before sees a step's ancestors alone.
func before(reader *step) visible {
	return func(writer *step) bool { return writer.unit.precedes(reader.unit) }
}

// fitEach passes over null, which stands for an item that failed or was dropped.
func fitEach(items []any, fits func(index int) error) error {
	for i, item := range items {
		if item == nil {
			continue
		}
		if err := fits(i); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}
