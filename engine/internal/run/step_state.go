package run

import (
	"cmp"
	"errors"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Get returns a key's value as the step's ancestors, and the step so far, left it.
func (s *Step) Get(key string) (value any, present bool) {
	s.run.mu.Lock()
	seen := s.step.flow.state.seenBy(s.step, key)
	current := seen.borrowed()
	s.Fail(cmp.Or(seen.err, s.run.cache.fault))
	s.run.mu.Unlock()

	for _, w := range s.writes {
		if w.Key == key {
			current = current.apply(w)
		}
	}
	return current.value, current.present
}

// get returns a key's value as the step sees it in the history, without the writes of an attempt under way.
func (s *step) get(key string) (value any, present bool) {
	v := s.flow.state.read(key, upTo(s))
	return v.value, v.present
}

// Gathered reports whether a key holds the results of parallel steps, as an array.
func (s *Step) Gathered(key string) bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return len(s.step.flow.state.find(key, upTo(s.step)).gathered) > 0
}

// MayHave reports whether a node writes the key, in the step's graph or in a graph whose state it can read.
func (s *Step) MayHave(key string) bool {
	for f := s.step.flow; ; f = f.outer() {
		if f.plan.MayHave(key) {
			return true
		}
		if !f.inline {
			return false
		}
	}
}

// Set gives a key a value.
func (s *Step) Set(key string, value any) { s.Change(graph.VerbSet, key, value) }

// SetBoth gives two keys one value, which is stored once.
func (s *Step) SetBoth(key, alias string, value any) {
	s.Set(key, value)
	if s.fault == nil {
		s.writes[len(s.writes)-1].Alias = alias
	}
}

// Revise is Set for a correction. It also corrects the value under its other keys: a reply, for example, is stored
// both as the input and under its node's id.
func (s *Step) Revise(key string, value any) {
	s.run.mu.Lock()
	writes := s.step.correctionWrites(key, value)
	s.run.mu.Unlock()

	for _, w := range writes {
		s.SetBoth(w.Key, w.Alias, w.Value.Any)
	}
}

// correctionWrites returns the writes that replace a key's value, under that key and under its aliases.
func (s *step) correctionWrites(key string, value any) []write {
	current := s.flow.state.find(key, upTo(s))
	writes := []write{newWrite(graph.VerbSet, key, value)}
	writes[0].Alias = s.currentAlias(current)
	if s.flow.inline && current.writer == nil {
		writes[0].Alias = itemAlias(key)
	}

	// Each item of a gathered array is also the result of the step that wrote it.
	if items, _ := value.([]any); len(items) == len(current.gathered) {
		for i, item := range current.gathered {
			if alias := s.currentAlias(item); alias != "" {
				writes = append(writes, newWrite(graph.VerbSet, alias, items[i]))
			}
		}
	}
	return writes
}

// currentAlias returns the alias that a version was written with, unless another step has overwritten that key.
func (s *step) currentAlias(v *version) string {
	alias := v.write.Alias
	if alias == "" || s.flow.state.find(alias, upTo(s)).writer != v.writer {
		return ""
	}
	return alias
}

// itemAlias returns the other of the two keys that hold a map's item when its flow begins.
func itemAlias(key string) string {
	switch key {
	case graph.InputKey:
		return graph.ItemKey
	case graph.ItemKey:
		return graph.InputKey
	default:
		return ""
	}
}

// Change sets or deletes a key, or appends to it, increments it or merges into
// it. The last three are logged as deltas, so each counts once in a fan-out.
func (s *Step) Change(verb graph.Verb, key string, value any) {
	if verb == graph.VerbIncrement {
		verb = verbAdd
		s.checkIncrement(key, value)
	}
	if verb == graph.VerbMerge && !s.DryRun() {
		s.Fail(s.checkIsObject(key))
	}
	if s.fault != nil {
		return
	}

	// A delta on a key that this attempt has set or deleted becomes one write of the resulting value.
	w := newWrite(verb, key, value)
	earlier := slices.IndexFunc(s.writes, func(other write) bool { return other.Key == key })
	if earlier >= 0 && w.isDelta() && !s.writes[earlier].isDelta() {
		base := cell{}.apply(s.writes[earlier])
		s.Fail(checkGrowth(s.step, base, w))
		w = newWrite(graph.VerbSet, key, base.apply(w).value)
	}
	if !w.isDelta() {
		s.discardWrites(key)
	}

	s.written += w.size.Bytes
	if s.written > maxStateBytes {
		s.Fail(errStateTooLarge())
		return
	}
	s.Fail(checkDepth("the value of "+key, w.size))
	s.Fail(s.Reserve(w.size.Memory))
	s.writes = append(s.writes, w)
}

// discardWrites forgets the attempt's writes to a key, and the bytes that they were counted at.
func (s *Step) discardWrites(key string) {
	for _, w := range s.writes {
		if w.Key == key {
			s.written -= w.size.Bytes
			s.unreserved -= w.size.Memory
		}
	}
	s.writes = slices.DeleteFunc(s.writes, func(w write) bool { return w.Key == key })
}

// checkIncrement fails the attempt if the amount cannot be added to the key's value.
func (s *Step) checkIncrement(key string, amount any) {
	current, _ := s.Get(key)
	sum, err := jsonval.Add(current, amount)
	if isRedacted(current) || isRedacted(amount) {
		err = errors.New("not known, since a number that goes into it was redacted")
	}
	if err != nil && !s.DryRun() {
		s.Fail(op.Errorf(api.CodeNodeFailed, "%q cannot be incremented: it is %v", key, err))
	}
	s.checkNumbers(key, sum)
}

// checkIsObject refuses a merge that would discard what the key holds.
func (s *Step) checkIsObject(key string) error {
	for _, w := range slices.Backward(s.writes) {
		if w.Key == key && w.Verb == graph.VerbMerge {
			return nil // checked already, and Get would copy the object once for each merge so far
		}
		if w.Key == key {
			break
		}
	}

	current, _ := s.Get(key)
	if _, isObject := current.(map[string]any); isObject || current == nil {
		return nil
	}
	return op.Errorf(api.CodeNodeFailed, "nothing can be merged into %q, which is %s; use set to replace it",
		key, jsonval.Describe(current))
}

// filterWrites makes the state hold what the log will, so that a run goes on the same with or without a restart.
func (s *Step) filterWrites() {
	for i, w := range s.writes {
		s.checkNumbers(w.Key, w.Value.Any)
		s.writes[i].Value.Any = s.run.manager.Filter.FilterRelayedValue(w.Value.Any)
	}
}

// checkNumbers fails the attempt if the log could not hold a number of the key's value.
func (s *Step) checkNumbers(key string, value any) {
	if err := s.run.manager.Filter.CheckNumbers("the value of "+key, value); err != nil {
		s.Fail(op.Errorf(api.CodeNodeFailed, "%v", err))
	}
}
