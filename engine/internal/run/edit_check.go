package run

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"mimir/engine/graph"
	"mimir/engine/jsonval"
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
		key, inside, _, _ := jsonval.Locate(gate.ValueKey, s.get)
		whole, _ := s.get(key)
		return op.None{}, s.checkEdit(key, jsonval.Replace(whole, inside, edited))
	})
	return err
}

// checkEdit checks a new value for a key that the step reads.
func (s *step) checkEdit(key string, value any) error {
	old, _ := s.get(key)
	if err := new(editCheck).followKey(s.flow, key, upTo(s), deltaOf(old, value)); err != nil {
		return op.Errorf(op.CodeInvalidParams, "the edit was refused: %v", err)
	}
	return nil
}

// maxTraced bounds a check, since a cycle of joins can reach one version in very many ways.
const maxTraced = 50_000

// editCheck follows an edit back through the steps that passed the value on, to the replies that it was made from.
// Each of those must still fit its schema with the same change made to it.
type editCheck struct{ traced int }

// followKey follows a change to a key back to the version that sees can see.
func (c *editCheck) followKey(f *flow, key string, sees visible, d delta) error {
	if f.state.keys[key] == nil && f.inline {
		return c.followKey(f.outer(), key, upTo(f.parent), d)
	}
	return c.followVersion(f, key, f.state.find(key, sees), d)
}

// followPath is followKey for a path that may lead into a value.
func (c *editCheck) followPath(f *flow, path string, sees visible, d delta) error {
	key, inside, _, _ := jsonval.Locate(path, f.reader(sees))
	return c.followKey(f, key, sees, d.under(inside...))
}

func (f *flow) reader(sees visible) func(key string) (any, bool) {
	return func(key string) (any, bool) {
		v := f.state.read(key, sees)
		return v.value, v.present
	}
}

// followVersion follows a change to a version back to whatever made that version.
func (c *editCheck) followVersion(f *flow, key string, v *version, d delta) error {
	c.traced++
	switch {
	case d.isEmpty() || c.traced > maxTraced:
		return nil
	case v.parents == nil:
		return c.followOrigin(f, key, d)
	case v.writer == nil:
		return c.followCombination(f, key, v, d)
	case v.isEdit():
		edited := d.applyTo(f.state.compute(v).value)
		return c.followVersion(f, key, v.parents[0], deltaOf(f.state.compute(v.parents[0]).value, edited))
	}
	switch config := v.writer.vertex.Config.(type) {
	case *graph.Transform:
		return c.followOperations(v.writer, config.Operations, key, d)
	case *graph.Join:
		return c.followJoin(v.writer, config, d)
	}
	if v.write.Verb != graph.VerbSet {
		return nil
	}
	return c.checkResult(v, d)
}

// isEdit reports that the operator wrote the version, at a gate or in a fork.
func (v *version) isEdit() bool {
	gate, isGate := v.writer.vertex.Config.(*graph.Gate)
	isDecision := isGate && (v.write.Key == gate.OutputKey || v.writer.rejected())
	return (isGate && !isDecision) || v.source == v.writer.amendment.source
}

// followOrigin follows a value that a flow began with into the flow around it.
func (c *editCheck) followOrigin(f *flow, key string, d delta) error {
	s := f.parent
	if s == nil {
		return nil
	}
	input := f.state.compute(f.state.keys[graph.InputKey].origin).value
	_, isMember := jsonval.Member(input, key)
	switch {
	case key == graph.InputKey || (key == graph.ItemKey && f.isItem()):
	case isMember:
		d = d.under(key)
	case f.inline:
		return c.followKey(s.flow, key, upTo(s), d)
	default:
		return nil
	}
	if f.isItem() {
		d = d.under(strconv.Itoa(slices.Index(s.children.flows, f)))
	}
	return c.followPath(s.flow, s.flow.plan.SubjectOf(s.vertex), before(s), d)
}

// before sees a step's ancestors alone.
func before(reader *step) visible {
	return func(writer *step) bool { return writer != reader && writer.unit.precedes(reader.unit) }
}

// followCombination follows a value in which the writes of parallel steps came together.
func (c *editCheck) followCombination(f *flow, key string, v *version, d delta) error {
	for i, item := range v.gathered {
		if err := c.followVersion(f, key, item, d.item(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	if v.gathered != nil {
		return nil
	}
	whole := f.state.compute(v).value
	for _, parent := range v.parents {
		if err := c.followVersion(f, key, parent, changeToPart(whole, f.state.compute(parent).value, d)); err != nil {
			return err
		}
	}
	return nil
}

// changeToPart returns what a change to a reduced value does to one of the values that went into it.
func changeToPart(whole, part any, d delta) delta {
	if jsonval.Equal(whole, part) {
		return d
	}
	if items, isArray := whole.([]any); isArray {
		return d.item(slices.IndexFunc(items, func(item any) bool { return jsonval.Equal(item, part) }))
	}
	return delta{inside: d.inside}.without(func(name string) bool {
		kept, _ := jsonval.Member(whole, name)
		given, has := jsonval.Member(part, name)
		return !has || !jsonval.Equal(kept, given)
	})
}

// followOperations follows a key back through some of the operations of a state_transform.
func (c *editCheck) followOperations(s *step, done []graph.Operation, key string, d delta) error {
	c.traced++
	if d.isEmpty() || c.traced > maxTraced {
		return nil
	}
	for i, o := range slices.Backward(done) {
		if o.Path != key {
			continue
		}
		switch o.Verb {
		case graph.VerbMerge:
			d = d.outside(o.Value)
		case graph.VerbAppend:
			d = delta{inside: d.inside}
		case graph.VerbIncrement:
		case graph.VerbCopy:
			return c.followOperand(s, done[:i], o.From, d)
		case graph.VerbSelect:
			for _, name := range o.Keys {
				if err := c.followOperand(s, done[:i], name, d.member(name)); err != nil {
					return err
				}
			}
			return nil
		default:
			return nil
		}
	}
	return c.followKey(s.flow, key, before(s), d)
}

// followOperand follows a path that an operation read, after the operations that were done by then.
func (c *editCheck) followOperand(s *step, done []graph.Operation, path string, d delta) error {
	key, inside, _, found := jsonval.Locate(path, s.flow.reader(before(s)))
	if !found {
		key, inside, _, _ = jsonval.Locate(path, s.get)
	}
	return c.followOperations(s, done, key, d.under(inside...))
}

// followJoin follows a joined value into each input.
func (c *editCheck) followJoin(s *step, config *graph.Join, d delta) error {
	read := s.flow.reader(before(s))
	for i, path := range slices.Backward(config.Inputs) { // since a later input wins a merge
		_, _, value, _ := jsonval.Locate(path, read)
		if value == nil {
			continue
		}
		_, isObject := value.(map[string]any)
		var change delta
		mode := config.Mode
		switch {
		case mode == graph.JoinArray:
			change = d.item(i)
		case mode == graph.JoinAllSuccess:
			change = d.member("values").item(i)
		case mode == graph.JoinObject || (mode == graph.JoinMerge && !isObject):
			change = d.member(path)
		case mode == graph.JoinMerge:
			change = d.without(func(name string) bool { return isOnlyInOthers(name, value, config.Inputs[:i], read) })
			d = d.outside(value)
		case mode == graph.JoinFirst && i == firstPresent(config.Inputs, read):
			change = d
		}
		if err := c.followPath(s.flow, path, before(s), change); err != nil {
			return err
		}
	}
	return nil
}

// isOnlyInOthers reports that a member of a merged object came from one of the other inputs.
func isOnlyInOthers(name string, value any, others []string, read func(string) (any, bool)) bool {
	_, isOwn := jsonval.Member(value, name)
	return !isOwn && slices.ContainsFunc(others, func(other string) bool {
		_, _, _, has := jsonval.Locate(other+"."+name, read)
		return has || other == name
	})
}

func firstPresent(paths []string, read func(string) (any, bool)) int {
	return slices.IndexFunc(paths, func(path string) bool {
		_, _, value, _ := jsonval.Locate(path, read)
		return value != nil
	})
}

// checkResult checks a change to what a step gave as its result.
func (c *editCheck) checkResult(v *version, d delta) error {
	s := v.writer
	switch config := s.vertex.Config.(type) {
	case *graph.LLM:
		if err := config.Check(d.applyTo(s.flow.state.compute(v).value)); err != nil {
			return fmt.Errorf("it does not fit the schema of node %q (%w)", s.vertex.ID, err)
		}
	case *graph.Subgraph:
		return c.followFlowResult(s.children.flows[0], d)
	case *graph.Map:
		return c.followMapResults(s, config, d)
	}
	return nil
}

func (c *editCheck) followFlowResult(f *flow, d delta) error {
	if d.isEmpty() {
		return nil
	}
	return c.followPath(f, f.plan.ResultKey, everything, d)
}

// followMapResults checks a change to the list that a map made. The first item that completed stands in for any
// item that the edit adds.
func (c *editCheck) followMapResults(s *step, config *graph.Map, d delta) error {
	failed := func(f *flow) bool { return f.failure != nil }
	listed := s.children.flows
	completed := slices.DeleteFunc(slices.Clone(listed), failed)
	if len(completed) == 0 {
		return nil
	}
	if config.Policy == graph.IgnoreFailures {
		listed = completed
	}
	items, _ := d.value.([]any)
	for i := range max(len(listed), len(items)) {
		item := completed[0]
		if i < len(listed) && !failed(listed[i]) {
			item = listed[i]
		}
		if err := c.followFlowResult(item, d.item(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}
