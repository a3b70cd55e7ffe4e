package run

import (
	"context"
	"errors"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// Cancel ends a run now, with the runs that it started. Finished steps stay, and open approvals are withdrawn.
func (m *Manager) Cancel(ctx context.Context, id string) (api.Run, error) {
	cancelled, err := m.cancelOne(ctx, id)
	if err != nil {
		return cancelled, err
	}
	for _, r := range m.liveRuns() {
		r.mu.Lock()
		isChild := r.request.Starter == cancelled.ID
		r.mu.Unlock()
		if isChild {
			_, _ = m.Cancel(ctx, r.record.ID) // it may have ended
		}
	}
	if m.Cancelled == nil {
		return cancelled, nil
	}
	return cancelled, m.Cancelled(ctx, cancelled.ID)
}

func (m *Manager) cancelOne(ctx context.Context, id string) (api.Run, error) {
	if _, err := m.find(ctx, id); errors.Is(err, errDamaged) {
		return m.cancelDamaged(ctx, id)
	}
	return m.modify(ctx, id, func(r *run) error {
		switch r.outcome {
		case "":
			r.end(store.RunCancelled, nil, "")
		case store.RunCancelled: // so that a resent call does no harm
		default:
			return op.Errorf(api.CodeNotCancellable, "%s has already %s", r.record.ID, r.outcome)
		}
		return nil
	})
}

// Fail ends a run for a cause outside it, unless it has ended.
func (m *Manager) Fail(ctx context.Context, id string, cause *op.Error) {
	_, err := m.modify(ctx, id, func(r *run) error {
		if r.outcome == "" {
			r.end(store.RunFailed, cause, "")
		}
		return nil
	})
	if err != nil {
		m.Log.Error("a run could not be ended", "run", id, "error", err)
	}
}

// Pause lets a run's steps finish and starts no more.
func (m *Manager) Pause(ctx context.Context, id string) (api.Run, error) {
	return m.modify(ctx, id, func(r *run) error {
		if r.outcome != "" {
			return op.Errorf(api.CodeWrongRunStatus, "%s has ended, so there is nothing to pause", r.record.ID)
		}
		if r.hold == "" || r.hold == store.HoldCheckpoint {
			r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldOperator}})
		}
		return nil
	})
}

// Resume lifts a run's hold. Its commands get the caller's environment, unless it still has one.
func (m *Manager) Resume(ctx context.Context, id string, environment []string) (api.Run, error) {
	if err := m.requireIntact(ctx, id, api.CodeReceiptAltered); err != nil {
		return api.Run{}, err
	}
	return m.modify(ctx, id, func(r *run) error {
		switch {
		case r.outcome != "":
			return op.Errorf(api.CodeWrongRunStatus, "%s has ended, so there is nothing to resume", r.record.ID)
		case r.hold != "":
			if err := r.checkApproved(ctx); err != nil {
				return err
			}
			r.adoptEnvironment(environment)
			r.log(entry{kind: entryRelease, facts: facts{Endpoint: m.Endpoint}})
		case r.progress().Status == store.RunPaused:
			return op.Errorf(api.CodeWrongRunStatus, "%s waits for an approval; approve or reject that instead", r.record.ID)
		}
		return nil
	})
}

// adoptEnvironment gives the run an environment, if a restart has lost that of its starter.
func (r *run) adoptEnvironment(environment []string) {
	if r.environment == nil {
		r.environment = environment
	}
}

// modify calls change under the run's lock, and returns the run once the change is on disk.
func (m *Manager) modify(ctx context.Context, id string, change func(*run) error) (api.Run, error) {
	r, err := m.find(ctx, id)
	if err != nil {
		return api.Run{}, err
	}
	if err := r.lockUnhalted(ctx); err != nil {
		return api.Run{}, err
	}
	err = r.tryChange(change)
	r.mu.Unlock()

	if err == nil {
		err = r.syncOrFail(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.summary(), err
}

// tryChange calls change and reconciles the run, unless the run is suspended.
func (r *run) tryChange(change func(*run) error) error {
	if r.suspended {
		return errStopping()
	}
	if err := change(r); err != nil {
		return err
	}
	r.reconcile()
	return nil
}

// Rate records what the operator thought of a run that has ended.
func (m *Manager) Rate(ctx context.Context, in api.Rate) (api.Run, error) {
	defer m.Feed.Publish(op.TopicRuns)
	return m.modify(ctx, in.ID, func(r *run) error {
		switch {
		case in.Rating != "" && in.Rating != store.RatedGood && in.Rating != store.RatedBad:
			return op.Errorf(op.CodeInvalidParams, "a rating is good or bad, not %q", in.Rating)
		case r.outcome != store.RunCompleted && r.outcome != store.RunFailed:
			return op.Errorf(api.CodeWrongRunStatus,
				"%s is %s; only a run that completed or failed can be rated", r.record.ID, r.summary().Status)
		case r.record.DryRun:
			return op.Errorf(api.CodeWrongRunStatus, "%s is a dry run, which says nothing about its graph", r.record.ID)
		}

		err := m.Store.Write(ctx, func(tx *store.Tx) error { return tx.RateRun(r.record.Number, in.Rating) })
		if err != nil {
			return err
		}
		r.record.Rating = in.Rating
		return nil
	})
}

// Prune deletes the runs that ended before the cutoff.
func (m *Manager) Prune(ctx context.Context, cutoff time.Time) error {
	defer m.Feed.Publish(op.TopicApprovals)
	defer m.Feed.Publish(op.TopicRuns)
	defer m.forgetEnded()
	return m.Store.Prune(ctx, cutoff)
}
