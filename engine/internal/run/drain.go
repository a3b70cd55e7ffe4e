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
		r.recallUnsent()
	}
	for _, r := range runs {
		_ = r.await(ctx, func() bool { return !slices.ContainsFunc(r.ready, r.working) }) // past the deadline, Close cuts them off
	}
}

func (r *run) working(s *step) bool { return s.live != nil && r.manager.Kinds[s.vertex.Type].Limited }

func (r *run) recallUnsent() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.ready {
		if r.working(s) && !s.live.acting && s.live.phase != api.StepWaiting && s.live.phase != api.StepStreaming {
			s.live.cancel(errSuspended)
		}
	}
}

// Close cuts off whatever is under way, and leaves every run on disk for the next owner.
func (m *Manager) Close() {
	m.draining.Store(true)
	m.admission.Lock()
	close(m.stopping)
	m.admission.Unlock()
	for _, r := range m.liveRuns() {
		r.suspend()
	}
	m.goroutines.Wait()
}

func (r *run) suspend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.driven || r.outcome != "" {
		return
	}
	if r.progress().Status != store.RunPaused {
		r.log(entry{kind: entrySuspend})
	}
	r.cutOff()
}

// cutOff ends the attempts under way with no word in the log, and starts no more.
func (r *run) cutOff() {
	r.record.Status, r.suspended = r.progress().Status, true
	for _, s := range r.ready {
		if s.live != nil {
			s.live.cancel(errSuspended)
		}
	}
	if r.alarm != nil {
		r.alarm.Stop()
	}
	r.leave()
	r.settle()
}
