package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// ErrAbandoned is the cause of a step's context once its result is no longer
// wanted. With any other cause, the step goes on under the next owner.
var ErrAbandoned = errors.New("the step was cancelled")

var errSuspended = errors.New("the owner is stopping")

// Kind runs one type of node.
type Kind struct {
	// Run makes one attempt. Its writes and routes take effect if it returns nil.
	Run func(ctx context.Context, s *Step) error
	// Limited marks real work: it counts against max_parallelism, and an
	// attempt that a restart cut off begins again.
	Limited bool
	// Waits marks a node that only waits for a person or for other steps. After a restart it goes back to
	// waiting, even while its run is held.
	Waits bool
}

// Step is one attempt at a node, as its Kind sees it.
type Step struct {
	run    *run
	step   *step
	cancel context.CancelCauseFunc

	writes    []write
	routes    []*graph.Vertex
	witnesses []string
	// fault is the first read or write that went wrong. It fails the attempt, which keeps those free of errors.
	fault error
	// written and unreserved count the bytes of the writes, and the memory that is too little to reserve yet.
	written, unreserved int

	// The rest is guarded by the run's lock.
	phase     api.StepStatus
	parked    <-chan struct{}
	approval  string
	output    string
	reasoning string
	note      string
	usage     api.Usage
	waitedMS  int64
	reserved  int
	placed    bool    // it counts against max_parallelism
	within    []*part // those under way, the innermost last
	acting    bool
	// awaited is the approval, not of this run, that its call waits for.
	awaited       string
	failuresByRun map[string]int
}

// Node returns the node that the step executes.
func (s *Step) Node() *graph.Vertex { return s.step.vertex }

// Plan returns the graph that holds the node.
func (s *Step) Plan() *graph.Plan { return s.step.flow.plan }

// Path identifies the step within its run.
func (s *Step) Path() string { return s.step.path }

// RunID identifies the run.
func (s *Step) RunID() string { return s.run.record.ID }

// IsNested reports whether the step is part of a subgraph or of an item of a map.
func (s *Step) IsNested() bool { return s.step.flow.parent != nil }

// DryRun reports whether the run is a rehearsal.
func (s *Step) DryRun() bool { return s.run.record.DryRun }

// Request returns what the run was started with, and the limits of those who have resumed it.
func (s *Step) Request() Request {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.limitedRequest()
}

// Environment returns that of whoever started or resumed the run, or nil if that is not known.
func (s *Step) Environment() []string {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.environment
}

// Get returns a key's value as the step's ancestors, and the step so far, left it.
func (s *Step) Get(key string) (value any, present bool) {
	s.run.mu.Lock()
	v := s.step.flow.state.seenBy(s.step, key)
	c := v.borrowed()
	s.Fail(cmp.Or(v.err, s.run.cache.fault))
	s.run.mu.Unlock()
	for _, w := range s.writes {
		if w.Key == key {
			c = c.apply(w)
		}
	}
	return c.value, c.present
}

// Fail makes the attempt fail with an error, unless that is nil or the attempt has failed already. Nothing is then
// written, called or asked.
func (s *Step) Fail(err error) { s.fault = cmp.Or(s.fault, err) }

// Err returns why the attempt will fail, if a read or a write has gone wrong.
func (s *Step) Err() error { return s.fault }

// MayHave reports whether a node writes the key, in the step's graph or in one whose state it can read.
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

// Revise is Set for a correction. It also corrects the value under the other
// names that it goes by: a reply is both the input and its node's id.
func (s *Step) Revise(key string, value any) {
	s.run.mu.Lock()
	writes := s.step.revision(key, value)
	s.run.mu.Unlock()
	for _, w := range writes {
		s.SetBoth(w.Key, w.Alias, w.Value.Any)
	}
}

func (s *step) revision(key string, value any) []write {
	state := s.flow.state
	twin := func(v *version) string {
		if alias := v.write.Alias; alias != "" && state.find(alias, upTo(s)).by == v.by {
			return alias
		}
		return ""
	}
	current := state.find(key, upTo(s))
	writes := []write{newWrite(graph.VerbSet, key, value)}
	writes[0].Alias = twin(current)
	if s.flow.inline && current.by == nil {
		writes[0].Alias = map[string]string{graph.InputKey: graph.ItemKey, graph.ItemKey: graph.InputKey}[key]
	}
	if items, _ := value.([]any); len(items) == len(current.gathered) {
		for i, v := range current.gathered {
			if alias := twin(v); alias != "" {
				writes = append(writes, newWrite(graph.VerbSet, alias, items[i]))
			}
		}
	}
	return writes
}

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

// Change sets or deletes a key, or appends to it, increments it or merges into
// it. The last three are logged as deltas, so each counts once in a fan-out.
func (s *Step) Change(verb graph.Verb, key string, value any) {
	if verb == graph.VerbIncrement {
		verb = verbAdd
		current, _ := s.Get(key)
		sum, err := jsonval.Add(current, value)
		if isRedacted(current) || isRedacted(value) {
			err = errors.New("not known, since a number that goes into it was redacted")
		}
		if err != nil && !s.DryRun() {
			s.Fail(op.Errorf(api.CodeNodeFailed, "%q cannot be incremented: it is %v", key, err))
		}
		s.checkNumbers(key, sum)
	}
	if verb == graph.VerbMerge && !s.DryRun() {
		s.Fail(s.checkIsObject(key))
	}
	if s.fault != nil {
		return
	}
	w := newWrite(verb, key, value)
	sameKey := func(other write) bool { return other.Key == key }
	if i := slices.IndexFunc(s.writes, sameKey); i >= 0 && w.isDelta() && !s.writes[i].isDelta() {
		base := cell{}.apply(s.writes[i])
		s.Fail(checkGrowth(s.step, base, w))
		w = newWrite(graph.VerbSet, key, base.apply(w).value)
	}
	if !w.isDelta() {
		for _, replaced := range s.writes {
			if sameKey(replaced) {
				s.written -= replaced.size.Bytes
				s.unreserved -= replaced.size.Memory
			}
		}
		s.writes = slices.DeleteFunc(s.writes, sameKey)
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

// checkIsObject refuses a merge that would discard what the key holds.
func (s *Step) checkIsObject(key string) error {
	for _, w := range slices.Backward(s.writes) {
		if w.Key == key && w.Verb == graph.VerbMerge {
			return nil // and Get would copy the object for each merge so far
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
		s.writes[i].Value.Any = s.run.manager.Filter.PassedValue(w.Value.Any)
	}
}

// checkNumbers fails the attempt if the log could not hold a number of the key's value.
func (s *Step) checkNumbers(key string, value any) {
	if err := s.run.manager.Filter.CheckNumbers("the value of "+key, value); err != nil {
		s.Fail(op.Errorf(api.CodeNodeFailed, "%v", err))
	}
}

// Route sends the run to these targets in place of the node's edges.
func (s *Step) Route(targets ...string) { s.routes = s.Plan().Follow(s.Node(), targets) }

// Call charges a model call to the budget. It returns once everything that the
// prompt depends on is on disk.
func (s *Step) Call(ctx context.Context, model, system, prompt string) error {
	if err := cmp.Or(s.fault, s.Reserve(2*(len(system)+len(prompt)))); err != nil { // for the log and for the server
		return err
	}
	err := s.locked(ctx, func(r *run) {
		if r.mayCall() {
			r.log(entry{kind: entryCall, step: s.Path(), facts: facts{Usage: api.Usage{Model: model}}, text: &text{System: system, Prompt: prompt}})
		}
	})
	if err != nil {
		return err
	}
	return s.Sync(ctx)
}

// CallID names the model call under way. It is the same if a restart makes the step begin again, and another for each retry.
func (s *Step) CallID() string {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	path := s.Path()
	if p := s.current(); p != nil {
		path = partPath(path, p.begin.Key)
	}
	return fmt.Sprint(path, " ", s.step.failed)
}

// Invoke records the intent to call an operation, and returns once that is on disk.
func (s *Step) Invoke(ctx context.Context, description string) error {
	if s.fault != nil {
		return s.fault
	}
	err := s.locked(ctx, func(r *run) { r.log(entry{kind: entryInvoke, step: s.Path(), text: &text{Prompt: description}}) })
	if err != nil {
		return err
	}
	return s.Sync(ctx)
}

// Cite ties witnesses to the step, so that the run's receipt covers them.
func (s *Step) Cite(witnesses []string) { s.witnesses = witnesses }

// Sync returns once it is safe to act on what the step has read: it was read
// without fault, and it is on disk.
func (s *Step) Sync(ctx context.Context) error {
	if s.fault != nil {
		return s.fault
	}
	return s.run.sync(ctx)
}

// Observe shows watchers where the step stands and its text so far. A note says what it waits for.
func (s *Step) Observe(phase api.StepStatus, output, reasoning, note string, usage api.Usage) {
	s.run.mu.Lock()
	if phase == api.StepStreaming && s.phase != phase {
		from := s.step.attempts[len(s.step.attempts)-1].FromMS
		if p := s.current(); p != nil {
			from = p.begin.ClockMS
		}
		s.waitedMS = s.run.clock.now().Milliseconds() - from
	}
	s.phase, s.output, s.reasoning, s.note, s.usage = phase, output, reasoning, note, usage
	s.run.mu.Unlock()
	s.run.activity.Notify()
}

// Do returns what work returned the first time that this step did it, across
// attempts and restarts.
func (s *Step) Do(ctx context.Context, key string, work func() (any, error)) (any, error) {
	s.run.mu.Lock()
	memo, done := s.step.memos[key]
	if done {
		defer s.run.mu.Unlock()
		value := s.run.cache.load(memo).Value.Any
		return value, s.run.cache.fault
	}
	s.run.mu.Unlock()
	value, err := work()
	if err == nil {
		err = s.Reserve(measure(value).Memory)
	}
	if err != nil {
		return nil, err
	}
	return value, s.locked(ctx, func(r *run) {
		r.log(entry{kind: entryMemo, step: s.Path(), facts: facts{Key: key}, text: &text{Value: jsonval.Value{Any: value}}})
	})
}

// Await waits for done, holding no capacity. approval names the approval that
// the step waits for, if it is one.
func (s *Step) Await(ctx context.Context, approval string, done <-chan struct{}) error {
	if err := s.locked(ctx, func(*run) { s.park(approval, done) }); err != nil {
		return err
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	return s.locked(ctx, func(*run) { s.parked = nil })
}

func (s *Step) park(approval string, done <-chan struct{}) {
	s.parked = done
	s.approval = approval
	s.place(false)
	if approval != "" && s.Node().Type == graph.TypeGate { // the copy of the value that it made is stored by now
		s.run.reserved -= s.reserved
		s.reserved = 0
	}
}

// locked changes the run on behalf of a step that is still wanted.
func (s *Step) locked(ctx context.Context, change func(*run)) error {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.step.open() && !s.run.suspended {
		change(s.run)
		s.run.settle()
	}
	return context.Cause(ctx)
}

// idle reports whether the step waits for something that has not happened.
func (s *Step) idle() bool { return s.parked != nil && !isClosed(s.parked) }
