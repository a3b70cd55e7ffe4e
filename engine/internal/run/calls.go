package run

import (
	"context"

	"mimir/store"
)

// maxWaitingCalls is how many calls of a run may give up their slots at once. Each may hold an approval or a run
// open, and there are limits on both.
const maxWaitingCalls = 500

// WaitForOperator notes that the step's call only waits for an approval, which is not one of this run. The step
// holds no slot meanwhile. With an empty approval the wait is over: WaitForOperator then returns once the step has
// its slot and lanes back, and the call goes on.
func (s *Step) WaitForOperator(ctx context.Context, approval string) {
	gaveUpSlot := false
	_ = s.updateRun(ctx, func(r *run) {
		wasWaiting := s.outsideApproval != ""
		gaveUpSlot = wasWaiting || (approval != "" && r.waitingCalls() < maxWaitingCalls)
		s.outsideApproval = ""
		if gaveUpSlot {
			s.outsideApproval = approval
			s.parked = make(chan struct{}) // never closed, so the attempt counts as idle
			s.setSlot(false)
		}
	})
	if gaveUpSlot && approval == "" {
		s.retakeSlotAndLanes(ctx)
	}
}

// retakeSlotAndLanes waits until the attempt can stop being parked. The caller does not hold the run's lock.
func (s *Step) retakeSlotAndLanes(ctx context.Context) {
	r := s.run
	_ = r.await(ctx, func() bool { // the call fails with its context
		if !s.step.isOpen() || r.suspended {
			return true
		}
		if !s.step.hasFreeSlot() || !s.step.flow.takeLanes() {
			return false
		}
		s.parked = nil
		s.setSlot(true)
		r.acquirePermit()
		r.reconcile()
		return true
	})
}

// unblock lets a run go on that was blocked until the step which waits for it had a slot. It takes the run's lock.
func (r *run) unblock() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blockedOnStarter = false
	r.reconcile()
}

func (r *run) waitingCalls() (count int) {
	for _, s := range r.ready {
		if s.live != nil && s.live.outsideApproval != "" {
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
		if s.isOpen() && s.waitsForOperator() {
			return s.live.pendingApproval()
		}
	}
	return ""
}

// pendingApproval names the approval of the step, or the one that its call waits for.
func (s *Step) pendingApproval() string {
	if s.outsideApproval != "" {
		return s.outsideApproval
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
