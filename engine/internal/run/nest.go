package run

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// maxNesting is how deep subgraphs may call subgraphs, and runs start runs.
const maxNesting = 4

// children is the flows inside a step: one for a subgraph, and one for each
// item of a map that has begun.
type children struct {
	flows     []*flow
	items     int // how many a map has in all; zero for a subgraph
	open      int
	lanesUsed int // items that hold a lane
	abandoned int
	failed    int
	// fatal says that a flow failed in a way that no fail_policy tolerates.
	fatal bool
	wake  chan struct{} // closed when the next flow ends, or releases its lane
	// unmeasured holds the items that have ended since resultBytes was last added to.
	unmeasured  []*flow
	resultBytes int
}

func (c *children) ended(f *flow) {
	c.open--
	if f.abandoned {
		c.abandoned++
	}
	if f.failure != nil && f.failedWithin() {
		c.failed++
		c.fatal = c.fatal || !TolerableInItem(f.failure)
	}
	c.unmeasured = append(c.unmeasured, f)
	f.releaseLane()
	c.wakeMap()
}

// canBeginChild reports whether a subgraph or a map waits, although it has a flow to begin and a lane for it.
func (s *step) canBeginChild() bool {
	c := &s.children
	return c.wake != nil && len(c.flows) < max(1, c.items) && s.hasFreeLane()
}

// wakeMap wakes the attempt of the map or subgraph, if it is waiting for its flows.
func (c *children) wakeMap() {
	if c.wake != nil {
		close(c.wake)
		c.wake = nil
	}
}

// failedWithin tells a flow that failed from one that a failure elsewhere cut off.
func (f *flow) failedWithin() bool {
	for _, s := range f.steps {
		if s.status == api.StepFailed && !s.tolerated {
			return true
		}
	}
	return false
}

// nest begins a flow inside a step.
func (h *history) nest(s *step, e entry) error {
	f := &flow{plan: h.plans[e.text.Version], parent: s, name: s.path, nesting: s.flow.nesting + 1}
	if config, isMap := s.vertex.Config.(*graph.Map); isMap && config.Body != nil {
		f.plan = config.Body
		f.inline = true
		f.nesting = s.flow.nesting
	}
	if config, isMap := s.vertex.Config.(*graph.Map); isMap && config.Row != nil {
		f.plan = config.Row
		f.nesting = s.flow.nesting
	}
	if f.plan == nil {
		return fmt.Errorf("entry %d begins a subgraph that it does not name", h.length)
	}

	source := e.text
	input := func() any { return h.cache.load(source).Value.Any }
	f.state = newState(f.plan.Reducers, h.cache, input(), input)
	if c := &s.children; e.Items > 0 {
		c.items = e.Items
		f.itemDigest = sha256.Sum256(jsonval.Encode(input()))
		f.name = fmt.Sprintf("%s[%d]", s.path, len(c.flows))
		whole := f.state.keys[graph.InputKey].origin
		item := f.state.seed(graph.ItemKey, whole.cell, true)
		item.reload = whole.reload
		f.state.seed(graph.IndexKey, cellOf(jsonval.Int(len(c.flows))), false)
	}
	if f.inline {
		f.state.outer = func(key string) cell { return s.flow.state.read(key, upTo(s)).borrowed() }
	}

	s.children.flows = append(s.children.flows, f)
	s.children.open++
	h.begin(f)
	return nil
}

// Loader returns the stored plan that a step runs inside itself. The run pins
// that plan, so a Loader is called once.
type Loader func() (*graph.Plan, error)

// Nest runs another graph inside the step and returns its result.
func (s *Step) Nest(ctx context.Context, load Loader, input any) (any, error) {
	results, err := s.nest(ctx, Each{Load: load, Items: []any{input}}, 0)
	if err != nil {
		return nil, err
	}
	return results[0].Value, results[0].Err
}

// Each is the work of a map.
type Each struct {
	Load  Loader // nil for the map's own node
	Items []any
	// FailFast gives up at the first item that fails.
	FailFast bool
	// AreRows leaves the items' results in the log, from where the rows are written. Only their errors are returned.
	AreRows bool
}

// Result is what became of one item. It is empty for an item that did not end.
type Result struct {
	Value any
	Err   error
}

// NestEach runs a flow for each item, and returns the results in the order of the items.
func (s *Step) NestEach(ctx context.Context, each Each) ([]Result, error) {
	return s.nest(ctx, each, len(each.Items))
}

// nest begins the step's flows as lanes become free, and is parked in between. items is zero for a subgraph.
func (s *Step) nest(ctx context.Context, each Each, items int) ([]Result, error) {
	if s.fault != nil {
		return nil, s.fault
	}
	plan, err := s.pinnedPlan(each.Load)
	if err != nil {
		return nil, err
	}

	for {
		var (
			results  []Result
			limitErr error
		)
		wake := make(chan struct{})
		cancelled := s.updateRun(ctx, func(*run) {
			results, limitErr = s.beginChildren(each, plan, items)
			if results == nil && limitErr == nil {
				s.step.children.wake = wake
				s.parked = wake
			} else {
				s.parked = nil
			}
		})
		if err := cmp.Or(cancelled, limitErr); err != nil || results != nil {
			return results, err
		}

		select {
		case <-wake:
		case <-ctx.Done():
		}
	}
}

// beginChildren begins the flows that there is a lane for. It returns their results once no flow is left to wait
// for, and until then nil. The caller holds the run's lock.
func (s *Step) beginChildren(each Each, plan *graph.Plan, items int) ([]Result, error) {
	r := s.run
	c := &s.step.children
	if c.fatal || (each.FailFast && c.failed > 0) {
		return s.results(each), nil
	}
	if err := s.checkRoomFor(each, plan); err != nil {
		return nil, err
	}
	for len(c.flows) < len(each.Items) && s.step.hasFreeLane() && r.hold == "" && r.exceededLimit() == nil {
		e := entry{kind: entryNest, step: s.Path(), facts: facts{Items: items}, text: textOf(each.Items[len(c.flows)])}
		if plan != nil {
			e.text.Version = plan.Version
			r.plans[plan.Version] = plan
		}
		r.log(e)
		c.flows[len(c.flows)-1].takeLane()
	}
	if c.open == 0 && len(c.flows) == len(each.Items) {
		return s.results(each), nil
	}
	return nil, nil
}

// checkRoomFor stops a map as soon as it is sure to pass a limit, so that it pays for no more items.
func (s *Step) checkRoomFor(each Each, plan *graph.Plan) error {
	c := &s.step.children
	unitsEach := 1
	if each.AreRows {
		plan = s.Plan().Authored()
		c.unmeasured = nil
	}
	if plan != nil {
		unitsEach = len(plan.Root.Units)
	}
	if s.run.units+(len(each.Items)-len(c.flows))*unitsEach > maxUnits {
		return op.Errorf(op.CodeTooLarge, "its items would take the run past its limit of 500,000 steps; "+
			"split the work into several runs")
	}

	for _, f := range c.unmeasured {
		if value, err := f.result(); err == nil {
			c.resultBytes += measure(value).Bytes
		}
		s.run.cache.trim()
	}
	c.unmeasured = nil
	if c.resultBytes > maxStateBytes {
		return op.Errorf(op.CodeTooLarge, "the results of its first %d items pass the state's limit of 64 MiB; "+
			"split the list, or have each item return less", len(c.flows)-c.open)
	}
	return nil
}

// pinnedPlan returns the plan that the step's flows have begun with, or else loads it.
func (s *Step) pinnedPlan(load Loader) (*graph.Plan, error) {
	if load == nil {
		return nil, nil
	}
	if s.step.flow.nesting >= maxNesting {
		return nil, op.Errorf(api.CodeNodeFailed,
			"subgraphs are nested more than %d deep; does a graph call itself?", maxNesting)
	}
	s.run.mu.Lock()
	begun := s.step.children.flows
	s.run.mu.Unlock()
	if len(begun) > 0 {
		return begun[0].plan, nil
	}
	return load()
}

func (s *Step) results(each Each) []Result {
	flows := s.step.children.flows
	results := make([]Result, len(flows))
	for i, f := range flows {
		if f.over {
			results[i].Value, results[i].Err = f.result()
		}
		if each.AreRows {
			results[i].Value = nil
			s.run.cache.trim()
		}
	}
	return results
}
