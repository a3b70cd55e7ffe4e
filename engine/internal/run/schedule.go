package run

import (
	"iter"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/store"
)

// schedule starts every step that may start, and sets the alarm for the next
// thing that only time can bring about.
func (r *run) schedule() {
	var next soonest
	r.concludeIfDue()
	r.considerAll(&next)
	if r.freePlaces() {
		r.considerAll(&next)
	}
	r.concludeIfDue()
	r.cache.budget = min(maxCacheMemory, cacheMemory/max(1, int(r.manager.liveCount.Load())))
	if !r.busy() {
		r.leave()
		r.checkpointIfDue()
		if r.outcome == "" {
			r.cache.budget = min(r.cache.budget, restingCacheMemory)
			r.cache.trim()
		}
	}
	if wall := r.wallClockBudget(); wall > 0 {
		next.offer(time.Duration(wall)*time.Millisecond - r.clock.now())
	}
	if r.alarm != nil {
		r.alarm.Stop()
	}
	if next.known && r.admitted {
		r.alarm = time.AfterFunc(next.in, r.wake)
	}
}

func (r *run) considerAll(next *soonest) {
	// A step that fails here may make others ready, so the list can grow.
	for i := 0; i < len(r.ready) && r.outcome == ""; i++ {
		if s := r.ready[i]; s.open() {
			r.consider(s, next)
		}
	}
	r.ready = slices.DeleteFunc(r.ready, func(s *step) bool { return !s.open() })
}

func (r *run) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settle()
}

// soonest keeps the least of the durations offered.
type soonest struct {
	in    time.Duration
	known bool
}

func (s *soonest) offer(in time.Duration) {
	if !s.known || in < s.in {
		s.in, s.known = in, true
	}
}

func (r *run) consider(s *step, next *soonest) {
	if err := r.overdue(s, next); err != nil {
		r.fail(s, err, facts{}, &text{})
		return
	}
	if s.live != nil {
		if r.hold == "" && s.canBeginChild() {
			s.children.wakeMap() // it began none while the run was held
		}
		return
	}
	if r.journal.isBehind() {
		r.stalled = true
		return
	}
	kind := r.manager.Kinds[s.vertex.Type]
	if s.underway && kind.Waits && r.hold != store.HoldCrashing {
		r.launch(s, kind) // it only goes back to waiting, so nothing holds it up
		return
	}
	if r.hold != "" || r.blockedOnStarter || kind.Limited && r.manager.draining.Load() || !r.enter() {
		return
	}
	if !s.retryAt.IsZero() && time.Until(s.retryAt) > 0 {
		next.offer(time.Until(s.retryAt))
		return
	}
	r.startIfAllowed(s, kind)
}

// startIfAllowed starts a step that is ready, if the run's limits leave room for it.
func (r *run) startIfAllowed(s *step, kind Kind) {
	switch {
	case s.unit.reach.cost > s.flow.plan.MaxIterations:
		r.fail(s, op.Errorf(api.CodeIterationLimit, "the run needs more than %d iterations; raise max_iterations, or give the cycle a way out",
			s.flow.plan.MaxIterations), facts{}, &text{})
	case kind.Limited && !s.hasRoom():
	case !s.flow.takePlaces():
	case !s.underway && !r.afford(store.Spending{Nodes: 1}):
	default:
		r.log(entry{kind: entryStart, step: s.path, facts: facts{Resumed: s.underway}})
		r.launch(s, kind)
	}
}

// overdue reports that a parallel node around the step has run out of time.
func (r *run) overdue(s *step, next *soonest) *op.Error {
	for block := range s.blocks() {
		opened, isOpen := s.flow.openedAt[block.Opener]
		if block.Timeout == 0 || !isOpen {
			continue
		}
		left := time.Duration(opened)*time.Millisecond + block.Timeout - r.clock.now()
		if left <= 0 {
			return op.Errorf(api.CodeTimeout, "the branches of %q took over %s; raise its timeout_ms", block.Opener.ID, block.Timeout)
		}
		next.offer(left)
	}
	return nil
}

// blocks yields the parallel nodes around the step, innermost first.
func (s *step) blocks() iter.Seq[*graph.Block] {
	return func(yield func(*graph.Block) bool) {
		var met []*graph.Block // in a cycle, two of them may each lie inside the other
		for b := s.vertex.Block; b != nil && !slices.Contains(met, b) && yield(b); b = b.Opener.Block {
			met = append(met, b)
		}
	}
}

func (s *step) hasRoom() bool {
	if s.flow.working >= s.flow.plan.MaxParallelism {
		return false
	}
	for block := range s.blocks() {
		if block.MaxParallelism > 0 && s.flow.workingIn[block] >= block.MaxParallelism {
			return false
		}
	}
	return true
}

func (s *step) occupy(places int) {
	s.flow.working += places
	for block := range s.blocks() {
		s.flow.workingIn[block] += places
	}
}
