package run

import (
	"context"

	"mimir/store"
)

// maxWaitingCalls is how many calls of a run may give up their places at once. Each may hold a question or a run,
// and there is room for only so many of those.
const maxWaitingCalls = 500

// WaitForOperator notes that the step's call only waits for an approval, which is not one of this run. The step
// holds no place meanwhile. With no approval, it returns once the step has its places back, and the call goes on.
func (s *Step) WaitForOperator(ctx context.Context, approval string) {
	gaveUpPlace := false
	_ = s.locked(ctx, func(r *run) {
		gaveUpPlace = s.awaited != "" || approval != "" && r.waitingCalls() < maxWaitingCalls
		s.awaited = ""
		if gaveUpPlace {
			s.awaited = approval
			s.parked = make(chan struct{})
			s.place(false)
		}
	})
	if gaveUpPlace && approval == "" {
		s.takePlacesBack(ctx)
	}
}

func (s *Step) takePlacesBack(ctx context.Context) {
	r := s.run
	_ = r.await(ctx, func() bool { // the call fails with its context
		if !s.step.open() || r.suspended {
			return true
		}
		if !s.step.hasRoom() || !s.step.flow.takePlaces() {
			return false
		}
		s.parked = nil
		s.place(true)
		r.enter()
		r.settle()
		return true
	})
}

// unblock lets a run go on that was blocked until the step which waits for it had a place.
func (r *run) unblock() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blockedOnStarter = false
	r.settle()
}

func (r *run) waitingCalls() (count int) {
	for _, s := range r.ready {
		if s.live != nil && s.live.awaited != "" {
			count++
		}
	}
	return count
}

// awaitedApproval names an approval that a paused run waits for, if there is one.
func (r *run) awaitedApproval() string {
	if r.summary().Status != store.RunPaused {
		return ""
	}
	for _, s := range r.ready {
		if s.open() && s.asks() {
			return s.live.asked()
		}
	}
	return ""
}

// asked names the approval of the step, or the one that its call waits for.
func (s *Step) asked() string {
	if s.awaited != "" {
		return s.awaited
	}
	return s.approval
}

// NoteFailures counts what failed in a run that the step waited for among the failures of this run.
func (s *Step) NoteFailures(runID string, failures int) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.failuresByRun == nil {
		s.failuresByRun = map[string]int{}
	}
	s.failuresByRun[runID] = failures
}

func (s *Step) failuresElsewhere() (total int) {
	for _, failures := range s.failuresByRun {
		total += failures
	}
	return total
}
