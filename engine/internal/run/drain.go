package run

import (
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/store"
)

// Drain sends no more model calls, and returns once those in flight have
// finished or ctx is done. Everything else still works: a run that is started
// or approved meanwhile goes on under the next owner.
func (m *Manager) Drain(ctx context.Context) {
	m.draining.Store(true)
	runs := m.liveRuns()
	for _, r := range runs {
		r.cancelUnsentCalls()
	}
	for _, r := range runs {
		// Past the deadline, Close interrupts the calls that are left.
		_ = r.await(ctx, func() bool { return !slices.ContainsFunc(r.ready, r.isWorking) })
	}
}

// isWorking reports whether a step of a Limited kind has an attempt under way.
func (r *run) isWorking(s *step) bool {
	return s.live != nil && r.manager.Kinds[s.vertex.Type].Limited
}

// cancelUnsentCalls interrupts the attempts that have no model call in flight and no side effect under way. It takes
// the run's lock.
func (r *run) cancelUnsentCalls() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.ready {
		if !r.isWorking(s) {
			continue
		}
		isCalling := s.live.phase == api.StepWaiting || s.live.phase == api.StepStreaming
		if s.live.hasProcess || !s.live.acting && !isCalling { // a host's turn may take an hour
			s.live.cancel(errSuspended)
		}
	}
}

// Close interrupts whatever is under way, and leaves every run on disk for the next owner.
func (m *Manager) Close() {
	m.draining.Store(true)
	m.lifecycle.Lock()
	close(m.stopping)
	m.lifecycle.Unlock()
	for _, r := range m.liveRuns() {
		r.suspend()
	}
	m.goroutines.Wait()
}

// suspend logs that the owner stopped in good order, and interrupts the run. It takes the run's lock.
func (r *run) suspend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.driven || r.outcome != "" {
		return
	}
	if r.progress().Status != store.RunPaused {
		r.log(entry{kind: entrySuspend})
	}
	r.interrupt()
}

// interrupt cancels the attempts under way without logging anything, and starts no more.
func (r *run) interrupt() {
	r.record.Status = r.status()
	r.suspended = true
	for _, s := range r.ready {
		if s.live != nil {
			s.live.cancel(errSuspended)
		}
	}
	if r.alarm != nil {
		r.alarm.Stop()
	}
	r.releasePermit()
	r.reconcile()
}
