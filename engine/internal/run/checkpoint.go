package run

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/op"
	"mimir/store"
)

// checkpoint is a point in the log at which a held run had no step at work. It is available until the run goes on
// or ends, which consumes it.
type checkpoint struct {
	at, consumedAt time.Time
	consumedBy     string // the id of the call that released the run
	finished       int    // how many steps had finished
	events         int    // how many events there were
	spent          api.Spent
	next           []string // the paths of the steps that were to start
}

// Checkpoint is a run as it stood when it was held. Only ConsumedAt ever changes.
type Checkpoint struct {
	ID      string
	Run     api.Run
	Plan    *graph.Plan
	Next    []string // the paths of the steps that were to start
	State   map[string]any
	Budgets api.Budgets
	Spent   api.Spent
	// Finished and Events count the steps and the events before it.
	Finished, Events      int
	CreatedAt, ConsumedAt time.Time
}

// CheckpointRef names a checkpoint by its id, or as the latest of a run.
type CheckpointRef struct{ ID, RunID string }

func (h *history) addCheckpoint(e entry) {
	c := checkpoint{at: e.at, finished: len(h.finished), events: len(h.timeline.events), spent: h.spent}
	for _, s := range h.ready {
		if s.isOpen() && len(s.children.flows) == 0 {
			c.next = append(c.next, s.path)
		}
	}
	h.checkpoints = append(h.checkpoints, c)
}

func (h *history) consumeCheckpoint(e entry) {
	if h.atCheckpoint() {
		last := &h.checkpoints[len(h.checkpoints)-1]
		last.consumedAt = e.at
		last.consumedBy = e.Call
	}
}

func (h *history) atCheckpoint() bool {
	return len(h.checkpoints) > 0 && h.checkpoints[len(h.checkpoints)-1].consumedAt.IsZero()
}

// checkpointIfDue is called when no step is at work.
func (r *run) checkpointIfDue() {
	if r.hold == store.HoldCheckpoint && !r.atCheckpoint() {
		r.log(entry{kind: entryCheckpoint})
	}
}

func (r *run) checkpointID(i int) string {
	id := fmt.Sprintf("checkpoint-%s-%s", r.record.ID, r.root.plan.Entry)
	if r.checkpoints[i].finished > 0 || i > 0 {
		id = fmt.Sprintf("checkpoint-%s-@%d", r.record.ID, i+1)
	}
	return id
}

var runOfCheckpoint = regexp.MustCompile(`^checkpoint-(run-[0-9a-f]+)-`)

func (r *run) describeCheckpoint(i int) Checkpoint {
	c := r.checkpoints[i]
	state, _ := r.root.state.snapshot(until(c.finished)) // a key in conflict is left out, and fails the run
	return Checkpoint{
		ID:         r.checkpointID(i),
		Run:        r.summary(),
		Plan:       r.root.plan,
		Next:       c.next,
		State:      state,
		Budgets:    r.request.Budgets,
		Spent:      c.spent,
		Finished:   c.finished,
		Events:     c.events,
		CreatedAt:  c.at,
		ConsumedAt: c.consumedAt,
	}
}

// TakeCheckpoint holds a run, and returns once the steps under way have
// finished. With fresh false, a run that has had a checkpoint is left alone.
func (m *Manager) TakeCheckpoint(ctx context.Context, id string, fresh bool) error {
	var held *run
	_, err := m.modify(ctx, id, func(r *run) error {
		switch {
		case r.hold == store.HoldCheckpoint:
		case !fresh && (len(r.checkpoints) > 0 || r.outcome != ""):
			return nil
		case r.outcome != "":
			return op.Errorf(api.CodeResumeIneligible, "%s has ended, so there is nothing to checkpoint", r.record.ID)
		case r.hold != "":
			return op.Errorf(api.CodeResumeIneligible, "%s is on hold until the operator resumes it", r.record.ID)
		default:
			r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldCheckpoint}})
		}
		held = r
		return nil
	})
	if err != nil || held == nil {
		return err
	}

	err = held.await(ctx, func() bool { return held.atCheckpoint() || held.hold != store.HoldCheckpoint })
	if err != nil {
		return op.Transientf(api.CodeCheckpointPending,
			"the run is on hold, but some of its steps are still running; call again to get the checkpoint")
	}
	return held.syncOrFail(ctx)
}

// withCheckpoint calls use with the checkpoint's index, under the run's lock, once the log is known to be intact.
func (m *Manager) withCheckpoint(
	ctx context.Context, ref CheckpointRef, use func(r *run, i int) error,
) (Checkpoint, error) {
	id, err := m.runOf(ctx, ref)
	if err != nil {
		return Checkpoint{}, err
	}
	if err := m.requireIntact(ctx, id, api.CodeCheckpointAltered); err != nil {
		return Checkpoint{}, err
	}

	var found Checkpoint
	_, err = m.modify(ctx, id, func(r *run) error {
		for i := range slices.Backward(r.checkpoints) {
			if ref.ID == "" || ref.ID == r.checkpointID(i) {
				err := use(r, i)
				found = r.describeCheckpoint(i)
				return err
			}
		}
		return op.Errorf(api.CodeNoCheckpoint,
			"%s has no %s; call graph_run_checkpoint on an unfinished run to take one", id, cmp.Or(ref.ID, "checkpoint"))
	})
	return found, err
}

// runOf returns the full id of the run that a checkpoint belongs to.
func (m *Manager) runOf(ctx context.Context, ref CheckpointRef) (string, error) {
	named := runOfCheckpoint.FindStringSubmatch(ref.ID)
	if ref.ID != "" && named == nil {
		return "", op.Errorf(api.CodeNoCheckpoint, "there is no checkpoint %.100q", ref.ID)
	}
	id := ref.RunID
	if id == "" {
		id = named[1]
	}
	record, err := m.findRecord(ctx, id)
	switch {
	case op.HasCode(err, api.CodeRunNotFound):
		return "", op.Errorf(api.CodeNoCheckpoint, "%v", err)
	case err == nil && named != nil && named[1] != record.ID:
		return "", op.Errorf(api.CodeCheckpointAltered,
			"%s is not a checkpoint of %s; give only one of the two ids", ref.ID, record.ID)
	}
	return record.ID, err
}

// Checkpoint returns a checkpoint, available or consumed.
func (m *Manager) Checkpoint(ctx context.Context, ref CheckpointRef) (Checkpoint, error) {
	return m.withCheckpoint(ctx, ref, func(*run, int) error { return nil })
}

// Guard calls ask while the checkpoint is available and cannot be resumed. The
// log then names the approval that ask made, so that its loss would show.
func (m *Manager) Guard(
	ctx context.Context, ref CheckpointRef, ask func(Checkpoint) (approval string, err error),
) (Checkpoint, error) {
	return m.withCheckpoint(ctx, ref, func(r *run, i int) error {
		if !r.checkpoints[i].consumedAt.IsZero() {
			return r.consumedError(i)
		}
		approval, err := ask(r.describeCheckpoint(i))
		if err == nil && !slices.Contains(r.guards, approval) {
			r.log(entry{kind: entryGuard, facts: facts{References: receipt.References{Approval: approval}}})
		}
		return err
	})
}

// Release lets a run go on from a checkpoint, once, within the caller's limits. The same call again does no harm.
func (m *Manager) Release(ctx context.Context, ref CheckpointRef, from op.Origin) (Checkpoint, error) {
	imposed, err := m.limitsOf(ctx, from)
	if err != nil {
		return Checkpoint{}, err
	}
	return m.withCheckpoint(ctx, ref, func(r *run, i int) error { return r.leaveCheckpoint(ctx, i, from, imposed) })
}

func (r *run) leaveCheckpoint(ctx context.Context, i int, from op.Origin, imposed callerLimits) error {
	c := r.checkpoints[i]
	switch {
	case from.CallID != "" && c.consumedBy == from.CallID:
		return nil
	case !c.consumedAt.IsZero():
		return r.consumedError(i)
	case r.hold != store.HoldCheckpoint:
		return op.Errorf(api.CodeResumeIneligible, "%s is on hold until the operator resumes it", r.record.ID)
	case from.DryRun && !r.record.DryRun:
		return op.Errorf(api.CodeResumeIneligible, "a dry run cannot resume %s, which is a real run", r.record.ID)
	}
	if err := r.checkApproved(ctx); err != nil {
		return err
	}

	isDrawnOnAlready := func(budget SharedBudget) bool { return hasBudgetOf(r.sharedBudgets(), budget.RunID) }
	imposed.SharedBudgets = slices.DeleteFunc(imposed.SharedBudgets, isDrawnOnAlready)
	r.adoptEnvironment(from.Environment)
	r.log(entry{kind: entryRelease, facts: facts{Call: from.CallID, Limits: &imposed}})
	if err := r.openLedgers(context.WithoutCancel(ctx)); err != nil {
		r.end(store.RunFailed, op.AsError(err, op.CodeInternal), "") // the budgets could not be enforced
		return nil
	}
	r.holdIfEndpointChanged()
	return nil
}

// consumedError says why a checkpoint is no longer available.
func (r *run) consumedError(i int) error {
	if f := r.failure; f != nil && i == len(r.checkpoints)-1 && r.checkpoints[i].consumedAt.Equal(r.endedAt) {
		return op.Errorf(f.Code, "%s ended at its checkpoint: %s", r.record.ID, f.Message)
	}
	return op.Errorf(api.CodeCheckpointConsumed,
		"%s can be resumed only once, and %s is now %s", r.checkpointID(i), r.record.ID, r.summary().Status)
}

// checkApproved returns why the run may not leave the checkpoint that it is at.
func (r *run) checkApproved(ctx context.Context) error {
	if !r.atCheckpoint() {
		return nil
	}
	return r.manager.RequireApproved(ctx, r.record.ID, r.checkpointID(len(r.checkpoints)-1))
}
