package run

import (
	"maps"
	"math/big"
	"slices"
	"strconv"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
)

// flow is one execution of a plan: the run itself, or a subgraph or an item in it. It
// decides which steps are ready from the routes that finished ones took, and
// knows nothing of time or goroutines.
type flow struct {
	plan    *graph.Plan
	state   *state
	parent  *step  // nil for the run itself
	name    string // what the paths of its steps start with
	inline  bool   // it is the one node of a map, for one item
	nesting int
	top     *turn
	onReady func(*step)
	onTurn  func(units int)

	itemDigest itemDigest // zero unless it is an item of a map

	steps  []*step
	counts []int // how often each vertex has run
	// skippedTasks holds the tasks that were skipped because a task that they depend on did not complete.
	skippedTasks map[*graph.Vertex]bool
	// openedAt is the run's clock when each parallel node last started its branches.
	openedAt map[*graph.Vertex]int64

	// seenFiles has the digest of each file that its call nodes have read or written, by SeenFile.Key.
	seenFiles map[string]SeenFile

	over      bool
	abandoned bool // it ended with steps to go
	failure   *op.Error

	hasLane     bool // it is an item, and holds one of its map's lanes
	slotsUsed   int  // steps that count against max_parallelism
	slotsUsedIn map[*graph.Block]int
}

// turn is one pass over a region. The whole graph has one turn, and a cycle has one for each time round.
type turn struct {
	region  *graph.Region
	cycle   *unit // what this is a turn of; nil for the whole graph
	number  int   // among the turns of its cycle, from 0
	nesting int   // how many cycles it is inside
	units   []unit
	open    int   // how many units are not closed
	from    reach // where the turn began
	to      reach // the furthest that a closed unit has got
	again   bool  // a route to the head was taken, so another turn follows
	lap     bool  // a loop node started a lap, which it bounds by itself
}

// reach is how far into the graph something lies. Depth orders writes. Cost is
// what max_iterations bounds: depth, less the laps that loop nodes repeated.
type reach struct{ depth, cost int }

func (r reach) atLeast(other reach) reach {
	return reach{depth: max(r.depth, other.depth), cost: max(r.cost, other.cost)}
}

// unit is a node or a cycle within one turn. It waits until every unit before it is closed. It then starts if a
// route into it was taken, and is skipped if none was. It is closed once it has finished or been skipped.
type unit struct {
	*graph.Unit
	turn      *turn
	waiting   int             // units before it that are not closed
	entered   []*graph.Vertex // where routes into it were taken
	parents   []*unit
	ancestors big.Int // by index in the turn
	reach     reach
	skipped   bool
	step      *step
	turns     []*turn
}

// precedes reports whether u's writes are visible to other. From outside a
// cycle is one node, and each turn of it follows the whole of the last.
func (u *unit) precedes(other *unit) bool {
	for u.turn.nesting > other.turn.nesting {
		u = u.turn.cycle
	}
	for other.turn.nesting > u.turn.nesting {
		other = other.turn.cycle
	}
	for u.turn != other.turn {
		if u.turn.cycle == other.turn.cycle {
			return u.turn.number < other.turn.number
		}
		u = u.turn.cycle
		other = other.turn.cycle
	}
	return other.ancestors.Bit(u.Index) == 1
}

func (f *flow) begin() {
	f.counts = make([]int, len(f.plan.Vertices))
	if slices.ContainsFunc(f.plan.Vertices, func(v *graph.Vertex) bool { return v.Type == graph.TypeParallel }) {
		f.openedAt = map[*graph.Vertex]int64{}
		f.slotsUsedIn = map[*graph.Block]int{}
	}
	f.openTurn(f.plan.Root, nil, []*graph.Vertex{f.plan.Start}, reach{})
}

func (f *flow) openTurn(region *graph.Region, cycle *unit, entered []*graph.Vertex, from reach) {
	t := &turn{
		region: region,
		cycle:  cycle,
		units:  make([]unit, len(region.Units)),
		open:   len(region.Units),
		from:   from,
		to:     from,
	}
	f.onTurn(len(t.units))
	if cycle == nil {
		f.top = t
	} else {
		t.number = len(cycle.turns)
		t.nesting = cycle.turn.nesting + 1
		cycle.turns = append(cycle.turns, t)
	}

	for i, u := range region.Units {
		t.units[i] = unit{Unit: u, turn: t, waiting: len(u.In)}
	}
	for _, v := range entered {
		u := &t.units[region.UnitOf(v).Index]
		u.entered = append(u.entered, v)
	}
	f.startOrSkip(&t.units[0])
}

// startOrSkip starts or skips a unit, once every unit before it is closed.
func (f *flow) startOrSkip(u *unit) {
	if len(u.entered) == 0 {
		u.skipped = true
		f.closeUnit(u)
		return
	}

	u.reach = u.turn.from
	for _, parent := range u.parents {
		u.reach = u.reach.atLeast(parent.reach)
		u.ancestors.Or(&u.ancestors, &parent.ancestors)
		u.ancestors.SetBit(&u.ancestors, parent.Index, 1)
	}
	if u.Cycle != nil {
		f.openTurn(u.Cycle, u, u.entered, u.reach)
		return
	}
	if f.hasUnmetDependency(u.Vertex) {
		u.skipped = true
		f.skipTask(u)
		return
	}

	u.reach.depth++
	u.reach.cost++
	f.counts[u.Vertex.Position]++
	u.step = &step{
		path:   f.path(u.Vertex, f.counts[u.Vertex.Position]),
		vertex: u.Vertex,
		flow:   f,
		unit:   u,
		depth:  u.reach.depth,
		status: api.StepQueued,
	}
	f.steps = append(f.steps, u.step)
	f.onReady(u.step)
}

// path names the step that runs a vertex for the given time, counted from 1.
func (f *flow) path(v *graph.Vertex, count int) string {
	path := v.ID
	if f.inline {
		path = f.name
	} else if f.name != "" {
		path = f.name + "/" + path
	}
	if count > 1 {
		path += "@" + strconv.Itoa(count)
	}
	return path
}

// advance takes the routes that a finished step chose, and closes its unit.
func (f *flow) advance(s *step, next []*graph.Vertex) {
	for _, target := range next {
		if loop, ok := s.vertex.Config.(*graph.Loop); ok && target.ID == loop.Entry {
			s.unit.turn.lap = true
		}
		takeRoute(s.unit, target)
	}
	f.closeUnit(s.unit)
}

// takeRoute delivers a route in the innermost turn that holds its target.
func takeRoute(from *unit, target *graph.Vertex) {
	for ; target != from.turn.region.Head; from = from.turn.cycle {
		if found := from.turn.region.UnitOf(target); found != nil {
			to := &from.turn.units[found.Index]
			to.entered = append(to.entered, target)
			to.parents = append(to.parents, from)
			return
		}
	}
	from.turn.again = true
}

// closeUnit notes that a unit has finished or was skipped, and starts or skips the units that waited only for it.
func (f *flow) closeUnit(u *unit) {
	t := u.turn
	t.to = t.to.atLeast(u.reach)
	for _, out := range u.Out {
		next := &t.units[out.Index]
		next.waiting--
		if next.waiting == 0 {
			f.startOrSkip(next)
		}
	}

	t.open--
	if t.open == 0 {
		f.closeTurn(t)
	}
}

// closeTurn follows a turn whose units are all closed with the next turn, or with the end of its cycle or flow.
func (f *flow) closeTurn(t *turn) {
	if t.cycle == nil {
		f.end()
		return
	}
	t.cycle.reach = t.cycle.reach.atLeast(t.to)
	if !t.again {
		f.closeUnit(t.cycle)
		return
	}
	from := t.to
	if t.lap {
		from.cost = t.from.cost
	}
	f.openTurn(t.region, t.cycle, []*graph.Vertex{t.region.Head}, from)
}

func (f *flow) end() {
	f.over = true
	f.state.close()
	if f.parent != nil {
		f.parent.children.ended(f)
	}
}

// failureFrom returns the error that a flow fails with when one of its steps has failed.
func (f *flow) failureFrom(s *step) *op.Error {
	if f.inline {
		return s.failure
	}
	return op.Errorf(s.failure.Code, "node %q: %s", s.vertex.ID, s.failure.Message)
}

// result returns the value of a flow that is over.
func (f *flow) result() (any, error) {
	if f.failure != nil {
		return nil, f.failure
	}
	if err := f.failedTasks(); err != nil {
		return nil, err
	}
	for _, v := range f.plan.Vertices {
		if llm, ok := v.Config.(*graph.LLM); ok && llm.Evidence && f.counts[v.Position] == 0 {
			return nil, op.Errorf(api.CodeEvidenceMissing, "node %q requires evidence, and no route led to it", v.ID)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(f.state.keys)) {
		if err := f.state.find(key, everything).err; err != nil {
			return nil, err
		}
	}
	if v := f.state.read(f.plan.ResultKey, everything); v.present {
		return v.value, nil
	}
	if f.plan.OutputKey == nil {
		return f.state.read(graph.InputKey, everything).value, nil
	}
	return nil, op.Errorf(api.CodeOutputMissing,
		"no node that ran wrote %q, which is the output_key of %s", f.plan.ResultKey, f.plan.Name)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
