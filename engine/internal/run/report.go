package run

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/op"
	"mimir/store"
)

// maxReportBytes bounds the step outputs of a Report.
const maxReportBytes = 8 << 20

// Report is all that a run has produced so far.
type Report struct {
	api.Run
	Plan    *graph.Plan
	Request Request
	Spent   api.Spent
	Error   *op.Error
	Budget  string // the one that ran out
	Result  any
	State   map[string]any
	// Changes lists the steps that wrote something, in the order of finishing.
	Changes []Change
	// ChangesCut counts the changes that were left out for their size.
	ChangesCut int
	// Approvals names the approvals that steps wait for.
	Approvals []string
	// Inherited holds the approvals that a fork took over from earlier runs, oldest first.
	Inherited []api.Approval
	// Checkpoint is the latest, if there is one.
	Checkpoint  *Checkpoint
	Steps       int // that have finished, at any depth
	Invocations []Invocation
	// Witnesses names each witness that a step cited, in order of id.
	Witnesses    []string
	Trees        []api.StepTree
	Redacted     bool
	StorageError error

	seal *receipt.SealResult
}

// Invocation is one call of a model.
type Invocation struct {
	Path, Node string
	Succeeded  bool
	api.Usage
}

// Change is what each key that a step wrote held after it.
type Change struct {
	Path, Node string
	Updates    map[string]any
}

// Wait returns a run's report once the run has ended or ctx is done. With untilPause, a pause ends the wait too.
//
// Unless it is nil, onApproval is called with an approval's id whenever the run stops for one, and with "" when the
// run goes on. A nested run starts no step until that second call has returned, so its caller can first take back
// the slot that it gave up.
func (m *Manager) Wait(
	ctx context.Context, id string, untilPause bool, onApproval func(approval string),
) (Report, error) {
	uncancelled := context.WithoutCancel(ctx)
	r, err := m.find(uncancelled, id)
	if err != nil {
		return Report{}, err
	}

	reported := "" // what onApproval was last called with
	isOver := false
	for !isOver {
		awaited := ""
		err := r.await(ctx, func() bool {
			status := r.summary().Status
			isOver = status.Ended() || (untilPause && status == store.RunPaused)
			if onApproval != nil {
				awaited = r.awaitedApproval()
			}
			if awaited != "" && r.nested() {
				r.blockedOnStarter = true
			}
			return isOver || awaited != reported
		})
		if isOver || err != nil { // at the deadline, the report shows the run still going
			isOver = true
			awaited = ""
		}

		if awaited != reported {
			reported = awaited
			onApproval(awaited)
		}
		if onApproval != nil && awaited == "" {
			r.unblock()
		}
	}
	return r.report(uncancelled), nil
}

// Report returns all that a run has produced so far.
func (m *Manager) Report(ctx context.Context, id string) (Report, error) {
	r, err := m.find(ctx, id)
	if err != nil {
		return Report{}, err
	}
	return r.report(ctx), nil
}

// report takes the run's lock. It returns only once what the report says is on disk, or else sets StorageError.
func (r *run) report(ctx context.Context) Report {
	r.mu.Lock()
	report := Report{
		Run:         r.summary(),
		Plan:        r.root.plan,
		Request:     r.request,
		Spent:       r.spent,
		Steps:       len(r.finished),
		Redacted:    r.redacted,
		Inherited:   r.inherited(),
		Invocations: slices.Clone(r.invocations),
		Witnesses:   slices.Compact(slices.Sorted(slices.Values(r.witnesses))),
		Trees:       r.files(everything).Trees(),
		seal:        r.journal.seal,
	}
	if n := len(r.checkpoints); n > 0 {
		report.Checkpoint = new(r.describeCheckpoint(n - 1))
	}
	report.Spent.WallClockMS = report.ClockMS
	report.State, _ = r.root.state.snapshot(everything) // a key in conflict is left out, and fails the run
	if report.Status.Ended() {
		report.Error = r.failure
		report.Budget = r.exhaustedBudget
	}
	if report.Status == store.RunCompleted {
		report.Result, _ = r.root.result()
	}
	report.Changes, report.ChangesCut = r.changes()
	for _, s := range r.ready {
		if s.isOpen() && s.waitsForOperator() {
			report.Approvals = append(report.Approvals, s.live.pendingApproval())
		}
	}
	r.cache.trim()
	fault := r.cache.fault
	r.mu.Unlock()

	syncErr := r.syncOrFail(ctx)
	report.StorageError = cmp.Or(fault, syncErr)
	return report
}

// changes lists what the top-level steps wrote, up to maxReportBytes, and counts the steps that it leaves out.
func (h *history) changes() (changes []Change, cut int) {
	size := 0
	for _, s := range h.finished {
		if len(s.versions) == 0 || s.flow != h.root {
			continue
		}
		for _, v := range s.versions {
			size += v.size
		}
		if size > maxReportBytes {
			cut++
			continue
		}
		changes = append(changes, Change{Path: s.path, Node: s.vertex.ID, Updates: s.updates()})
	}
	return changes, cut
}

// Approvals yields every approval that a run rests on or has asked for, oldest first.
func (m *Manager) Approvals(ctx context.Context, r Report) iter.Seq2[api.Approval, error] {
	return func(yield func(api.Approval, error) bool) {
		for _, a := range r.Inherited {
			if !yield(a, nil) {
				return
			}
		}
		if r.seal == nil || r.seal.Approvals > 0 {
			m.Store.WholeApprovals(ctx, store.ApprovalFilter{RunID: r.ID, Limit: -1, OldestFirst: true})(yield)
		}
	}
}

// Seal returns the tag of a run's receipt, if it has one.
func (m *Manager) Seal(ctx context.Context, r Report) (store.Tag, error) {
	if r.seal != nil {
		return r.seal.Tag, nil
	}
	stored, err := m.Store.Receipt(ctx, r.Number)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return stored.Tag, err
}
