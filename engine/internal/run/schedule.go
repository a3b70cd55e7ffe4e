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

// schedule starts every step that may start, and sets the alarm for the next retry or timeout.
func (r *run) schedule() {
	var next soonest
	r.endIfDue()
	r.considerAll(&next)
	if r.releaseIdleLanes() {
		r.considerAll(&next)
	}
	r.endIfDue()

	r.cache.budget = min(maxCacheMemory, cacheMemory/max(1, int(r.manager.liveCount.Load())))
	if r.request.Rows != nil {
		r.cache.budget = min(r.cache.budget, rowsCacheMemory)
	}
	if !r.busy() {
		r.releasePermit()
		r.checkpointIfDue()
		if r.outcome == "" {
			r.cache.budget = min(r.cache.budget, pausedCacheMemory)
			r.cache.trim()
		}
	}

	if wallLimit := r.wallClockBudget(); wallLimit > 0 {
		next.offer(time.Duration(wallLimit)*time.Millisecond - r.clock.now())
	}
	if r.alarm != nil {
		r.alarm.Stop()
	}
	if next.known && r.hasPermit {
		r.alarm = time.AfterFunc(next.in, r.wake)
	}
}

func (r *run) considerAll(next *soonest) {
	// A step that fails here may make others ready, so the list can grow.
	for i := 0; i < len(r.ready) && r.outcome == ""; i++ {
		if s := r.ready[i]; s.isOpen() {
			r.consider(s, next)
		}
	}
	r.ready = slices.DeleteFunc(r.ready, func(s *step) bool { return !s.isOpen() })
}

// wake is called by the alarm. It takes the run's lock.
func (r *run) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reconcile()
}

// soonest keeps the least of the durations offered.
type soonest struct {
	in    time.Duration
	known bool
}

func (s *soonest) offer(in time.Duration) {
	if !s.known || in < s.in {
		s.in = in
		s.known = true
	}
}

// consider starts an open step if nothing stands in its way. If only time does, it offers the wait to next.
func (r *run) consider(s *step, next *soonest) {
	if err := r.overdue(s, next); err != nil {
		r.failStep(s, err, facts{}, &text{})
		return
	}
	if s.live != nil {
		if r.hold == "" && s.canBeginChild() {
			s.children.wakeMap() // it began no child while the run was held
		}
		if r.hold != "" && s.live.hasProcess {
			s.yielded = true
			s.live.cancel(errSuspended)
		}
		return
	}
	if r.journal.isBehind() {
		r.waitsForDisk = true
		return
	}

	kind := r.manager.Kinds[s.vertex.Type]
	if s.attemptOpen && kind.Waits && r.hold != store.HoldCrashing {
		r.launch(s, kind) // it only goes back to waiting, so nothing holds it up
		return
	}
	if r.hold != "" || r.blockedOnStarter || (kind.Limited && r.manager.draining.Load()) {
		return
	}
	if !r.acquirePermit() {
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
	if limit := s.flow.plan.MaxIterations; s.unit.reach.cost > limit {
		failure := op.Errorf(api.CodeIterationLimit,
			"the run needs more than %d iterations; raise max_iterations, or give the cycle a way out", limit)
		r.failStep(s, failure, facts{}, &text{})
		return
	}
	if kind.Limited && !s.hasFreeSlot() {
		return
	}
	if !s.flow.takeLanes() {
		return
	}
	isResumed := s.attemptOpen // and so it has been charged already
	if !isResumed && !r.spendOrEnd(store.Spending{Nodes: 1}) {
		return
	}

	r.log(entry{kind: entryStart, step: s.path, facts: facts{Resumed: isResumed}})
	r.launch(s, kind)
}

// overdue returns an error if a parallel node around the step has run out of time. It offers the time left to next.
func (r *run) overdue(s *step, next *soonest) *op.Error {
	for block := range s.blocks() {
		opened, isOpen := s.flow.openedAt[block.Opener]
		if block.Timeout == 0 || !isOpen {
			continue
		}
		left := time.Duration(opened)*time.Millisecond + block.Timeout - r.clock.now()
		if left <= 0 {
			return op.Errorf(api.CodeTimeout,
				"the branches of %q took over %s; raise its timeout_ms", block.Opener.ID, block.Timeout)
		}
		next.offer(left)
	}
	return nil
}

// blocks yields the parallel nodes around the step, innermost first.
func (s *step) blocks() iter.Seq[*graph.Block] {
	return func(yield func(*graph.Block) bool) {
		var seen []*graph.Block // in a cycle, two blocks may each lie inside the other
		for b := s.vertex.Block; b != nil && !slices.Contains(seen, b); b = b.Opener.Block {
			if !yield(b) {
				return
			}
			seen = append(seen, b)
		}
	}
}

// hasFreeSlot reports whether the step's flow, and each parallel node around the step, is under its max_parallelism.
func (s *step) hasFreeSlot() bool {
	if s.flow.slotsUsed >= s.flow.plan.MaxParallelism {
		return false
	}
	for block := range s.blocks() {
		if block.MaxParallelism > 0 && s.flow.slotsUsedIn[block] >= block.MaxParallelism {
			return false
		}
	}
	return true
}

// countSlots adds to the number of slots in use, in the step's flow and in each parallel node around the step.
func (s *step) countSlots(change int) {
	s.flow.slotsUsed += change
	for block := range s.blocks() {
		s.flow.slotsUsedIn[block] += change
	}
}
