package run

import (
	"context"
	"errors"
	"math"
	"slices"

	"mimir/engine/op"
	"mimir/store"
)

var errRunsActive = errors.New("a run that the change concerns is still active")

// Rewriter changes stored text. Before it changes anything, it calls requireHalted with the ids of the runs that the
// change concerns, and returns any error that it gets.
type Rewriter func(tx *store.Tx, requireHalted func(runIDs []string) error) error

// Rewrite applies a change while the runs that it concerns are halted. If one of them is active, Rewrite halts it
// and calls change again. The runs then go on from their logs as rewritten, and begin again the attempts that were
// under way.
func (m *Manager) Rewrite(ctx context.Context, change Rewriter) (err error) {
	m.rewriting.Lock()
	defer m.rewriting.Unlock()
	var halted []*run
	defer func() {
		for _, r := range halted {
			err = errors.Join(err, r.reload(context.WithoutCancel(ctx)))
		}
		m.Feed.Publish(op.TopicRuns)
	}()

	for {
		active, err := m.tryRewrite(ctx, change, halted)
		if !errors.Is(err, errRunsActive) {
			return err
		}
		halted = append(halted, active...)
		for _, r := range active {
			r.halt()
		}
		for _, r := range active {
			if err := r.awaitStopped(context.WithoutCancel(ctx)); err != nil {
				return err
			}
		}
	}
}

// tryRewrite calls change once. With errRunsActive, it returns the runs that must be halted first. It lets no run be
// created or loaded meanwhile, which would keep the old text in memory.
func (m *Manager) tryRewrite(ctx context.Context, change Rewriter, halted []*run) (active []*run, err error) {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	if isClosed(m.stopping) {
		return nil, errStopping()
	}

	requireHalted := func(ids []string) error {
		active = m.activeAmong(ids, halted)
		if len(active) > 0 {
			return errRunsActive
		}
		return nil
	}
	err = m.Store.Write(ctx, func(tx *store.Tx) error { return change(tx, requireHalted) })
	m.forgetEnded()
	return active, err
}

// activeAmong returns the live runs that have one of the ids and are not yet halted.
func (m *Manager) activeAmong(ids []string, halted []*run) []*run {
	return slices.DeleteFunc(m.liveRuns(), func(r *run) bool {
		return !slices.Contains(ids, r.record.ID) || slices.Contains(halted, r)
	})
}

// halt suspends the run until reload. It takes the run's lock.
func (r *run) halt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.halted = true
	r.interrupt()
}

// awaitStopped returns once no attempt will add to the run, and its log is on disk. The caller does not hold the
// run's lock.
func (r *run) awaitStopped(ctx context.Context) error {
	hasAttempt := func(s *step) bool { return s.live != nil }
	if err := r.await(ctx, func() bool { return !slices.ContainsFunc(r.ready, hasAttempt) }); err != nil {
		return err
	}
	return r.syncOrFail(ctx)
}

// reload replays a halted run's log and lets the run go on. It puts the new history into the same run, since
// callers are waiting on that. It takes the manager's lifecycle lock, and then the run's.
func (r *run) reload(ctx context.Context) error {
	m := r.manager
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	var fresh *run
	record, err := m.findRecord(ctx, r.record.ID)
	if err == nil {
		fresh, err = m.replay(ctx, record, math.MaxInt)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.reconcile()
	r.halted = false
	if err != nil {
		m.unregister(r) // whoever next asks for the run loads it again, or gets the error
		return err
	}
	if fresh.length == r.length { // or else its log could not be written, and nothing was changed
		r.history = fresh.history
		r.request = fresh.request
		r.redacted = fresh.redacted
		r.record.Version = record.Version
	}
	r.suspended = isClosed(m.stopping)
	return nil
}

// lockUnhalted takes the run's lock, at a moment when its text is not being rewritten. If it returns an error, the
// lock is not held.
func (r *run) lockUnhalted(ctx context.Context) error {
	for {
		r.mu.Lock()
		if !r.halted {
			return nil
		}
		seen := r.changed.Revision()
		r.mu.Unlock()

		r.changed.Wait(ctx, seen)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}
