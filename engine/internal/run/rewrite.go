package run

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"mimir/engine/op"
	"mimir/store"
)

var errMoving = errors.New("a run that is concerned is still going")

// Rewriter changes stored text. It names the runs concerned to still before it
// changes anything, and returns any error that it gets.
type Rewriter func(tx *store.Tx, still func(runIDs []string) error) error

// Rewrite applies a change while the runs that it concerns stand still, calling
// it again until they do. They then go on from their logs as rewritten, and
// begin again the attempts that were under way.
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
		moving, err := m.tryRewrite(ctx, change, halted)
		if !errors.Is(err, errMoving) {
			return err
		}
		halted = append(halted, moving...)
		for _, r := range moving {
			r.halt()
		}
		for _, r := range moving {
			if err := r.awaitRest(context.WithoutCancel(ctx)); err != nil {
				return err
			}
		}
	}
}

// tryRewrite lets no run be made or loaded meanwhile, which would keep the old text in memory.
func (m *Manager) tryRewrite(ctx context.Context, change Rewriter, halted []*run) (moving []*run, err error) {
	m.admission.Lock()
	defer m.admission.Unlock()
	if isClosed(m.stopping) {
		return nil, errStopping()
	}
	err = m.Store.Write(ctx, func(tx *store.Tx) error {
		return change(tx, func(ids []string) error {
			moving = slices.DeleteFunc(m.liveRuns(), func(r *run) bool { return !slices.Contains(ids, r.record.ID) || slices.Contains(halted, r) })
			if len(moving) > 0 {
				return errMoving
			}
			return nil
		})
	})
	m.forgetEnded()
	return moving, err
}

func (r *run) halt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.halted = true
	r.cutOff()
}

// awaitRest returns once no goroutine will add to the run, and its log is on disk.
func (r *run) awaitRest(ctx context.Context) error {
	err := r.await(ctx, func() bool { return !slices.ContainsFunc(r.ready, func(s *step) bool { return s.live != nil }) })
	return cmp.Or(err, r.confirm(ctx))
}

// reload gives a halted run its history anew, in place, since callers wait on it.
func (r *run) reload(ctx context.Context) error {
	m := r.manager
	m.admission.Lock()
	defer m.admission.Unlock()
	var fresh *run
	record, err := m.record(ctx, r.record.ID)
	if err == nil {
		fresh, err = m.replay(ctx, record, math.MaxInt)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.settle()
	if r.halted = false; err != nil {
		m.unlist(r) // whoever next asks for it loads it again, or hears why not
		return err
	}
	if fresh.length == r.length { // or else its log could not be written, and nothing was changed
		r.history, r.request, r.redacted, r.record.Version = fresh.history, fresh.request, fresh.redacted, record.Version
	}
	r.suspended = isClosed(m.stopping)
	return nil
}

// lockUnhalted takes the run's lock, at a moment when its text is not being rewritten.
func (r *run) lockUnhalted(ctx context.Context) error {
	for r.mu.Lock(); r.halted; r.mu.Lock() {
		seen := r.changed.Revision()
		r.mu.Unlock()
		if r.changed.Wait(ctx, seen); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}
