package run

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Request is what a run is started with. Its JSON is a stored format.
type Request struct {
	Version string        `json:"version,omitempty"` // of the spec
	Input   jsonval.Value `json:"input"`
	Budgets api.Budgets   `json:"budgets,omitzero"`
	Model   string        `json:"model,omitempty"`  // for the nodes that name none
	Folder  string        `json:"folder,omitempty"` // the caller's working folder
	// Endpoint is the model server that the run began on.
	Endpoint string `json:"endpoint,omitempty"`
	Thread   string `json:"thread,omitempty"` // the caller's own label
	// Session is the agent's session that started the run, if that is known. A fork or a retry keeps it.
	Session string `json:"session,omitempty"`
	// Nesting counts the runs that lie between this one and a client.
	Nesting int `json:"nesting,omitempty"`
	// Starter is the run whose step started this one, if any did.
	Starter string `json:"starter,omitempty" layout:"structure"`
	// SharedBudgets are the budgets of the runs that started this one.
	SharedBudgets []SharedBudget `json:"shares,omitempty"`
	// Barred names the tools and toolsets that its starter may not call, and so no step of it may.
	Barred []string `json:"barred,omitempty" layout:"structure"`
	// Kept has, by path, the results that a fork reuses for tasks that follow its chosen task but do not depend on it.
	Kept map[string]jsonval.Value `json:"kept,omitempty" layout:"names"`
	// Rows is nil unless the graph is run once for each item of Input.
	Rows *Rows `json:"rows,omitempty"`
	// ReusesReplies says that a model is not asked what it has answered in the parent run.
	ReusesReplies bool `json:"reuses_replies,omitempty"`
}

// RequestLayout is the layout of a stored Request.
var RequestLayout = jsonval.LayoutOf[Request]()

// run is a history with the goroutines that extend it.
//
// Every change follows one pattern: take mu, append entries with log, call reconcile, release mu. Unless its comment
// says otherwise, a method of run expects its caller to hold mu. A run that is not yet registered with the manager
// has only one user, and needs no lock.
//
// Its states, in the order in which status tests them:
//
//   - Ended: the history has an outcome. No more entries are accepted.
//   - Not driven: a passive manager has loaded the run to read or cancel it. No step starts.
//   - Suspended: the attempts were interrupted and no step starts, because the owner is stopping or, if the run is
//     also halted, because its text is being rewritten.
//   - Queued: it has work to do, and waits for a permit.
//   - Running: it has work to do, and a permit. Only now does its clock advance.
//   - Paused: it is on hold, or every open step waits for a person. It has no permit.
type run struct {
	manager *Manager
	record  store.Run
	request Request

	changed  op.Signal // the status may have changed, or more of the log is on disk
	activity op.Signal // anything that is shown may have changed

	// endingAttempts counts the attempts that have returned and wait for mu. The last of them reconciles for all.
	endingAttempts atomic.Int32

	relatives relativesEffects

	// savingRows is held while the rows are written to the run's output. It is taken before mu.
	savingRows sync.Mutex

	// mu guards the fields below, everything that the history holds, and the parts of record and request that change.
	mu sync.Mutex
	*history
	journal     journal
	openBudgets []SharedBudget // the budgets whose ledgers this run has opened
	// environment is that of whoever started or resumed the run, or nil. It holds their keys, and is never stored.
	environment []string
	reserved    int // the memory that the attempts under way are using
	accounted   int // the memory that was last reported to the manager
	clock       clock
	alarm       *time.Timer // calls wake when the next retry or timeout is due

	registered   bool // the run is among the manager's live runs
	driven       bool // this process starts the run's steps
	hasPermit    bool
	queued       bool // the run waits for a permit
	waitsForDisk bool // a step will start once more of the log is written
	// blockedOnStarter says that the step which waits for this run gave up its slot while the run waited for the
	// operator. No step starts here until that step has its slot back, so that its max_parallelism holds.
	blockedOnStarter  bool
	reconcileDeferred bool // an attempt has ended, and left the call of reconcile to another that is ending
	suspended         bool
	halted            bool // the run is suspended only while its text is rewritten
	redacted          bool // some of the run's text was redacted
}

// nested reports whether another run started this one. A nested run does not draw on the pool of permits, since
// its starter may hold the last permit while it waits.
func (r *run) nested() bool { return r.request.Nesting > 0 }

// clock is a run's own time, which passes only while the run has a permit.
type clock struct {
	before time.Duration
	since  time.Time // zero while it stands still
}

func (c clock) now() time.Duration {
	if c.since.IsZero() {
		return c.before
	}
	return c.before + time.Since(c.since)
}

// log applies an entry to the history and queues it for writing. The caller calls reconcile afterwards.
func (r *run) log(e entry) {
	if e.text == nil {
		e.text = noText
	}
	e.at = time.Now().UTC().Truncate(time.Millisecond)
	e.ClockMS = r.clock.now().Milliseconds()
	if e.text != noText && e.text.bytes == 0 {
		e.text.measure()
	}

	lengthBefore := r.length
	if err := r.apply(e); err != nil {
		r.manager.Log.Error("a log entry was refused", "run", r.record.ID, "error", err)
	}
	if r.length > lengthBefore {
		r.journal.pending = append(r.journal.pending, &e)
		r.journal.pendingMemory += e.text.memory
	}
}

// end logs the run's last entry. budget names the budget that ran out, if that is the cause.
func (r *run) end(status store.RunStatus, cause *op.Error, budget string) {
	e := entry{kind: entryEnd, facts: facts{Status: status, Budget: budget}}
	if cause != nil {
		e.Code = cause.Code
		e.text = &text{Message: cause.Message}
	}
	r.log(e)
}

// reconcile does whatever the history now calls for: it starts steps, has the log written, and tells the watchers.
func (r *run) reconcile() {
	r.reconcileDeferred = false
	if r.driven && !r.suspended {
		r.schedule()
	}
	r.flush()
	r.notify()
}

func (r *run) notify() {
	r.changed.Notify()
	r.activity.Notify()
}

// endIfDue ends a run that is complete, has failed or has passed a limit.
func (r *run) endIfDue() {
	wallLimit := r.wallClockBudget()
	overspent := r.chargeBudgets(store.Spending{}) // even after the end, so that the ledgers have the final figures
	if r.outcome != "" {
		return
	}

	switch {
	case r.root.over:
		if _, err := r.root.result(); err != nil {
			r.end(store.RunFailed, op.AsError(err, api.CodeNodeFailed), "")
		} else {
			r.end(store.RunCompleted, nil, "")
		}
	case wallLimit > 0 && r.clock.now().Milliseconds() >= wallLimit:
		r.endExhausted(exhaustion{budget: "max_wall_clock_ms", limit: wallLimit, owner: r.record.ID})
	case overspent != nil && slices.ContainsFunc(r.ready, (*step).isCallingModel):
		r.endExhausted(*overspent) // which cancels the calls that are under way
	default:
		if limit := r.exceededLimit(); limit != nil {
			r.end(store.RunFailed, limit, "")
		}
	}
}

// busy reports whether the run has anything to do without the operator.
func (r *run) busy() bool {
	return slices.ContainsFunc(r.ready, func(s *step) bool {
		if s.live != nil {
			return s.isOpen() && !s.live.idle()
		}
		return s.isOpen() && r.hold == ""
	})
}

// progress summarises the log for the store.
func (r *run) progress() store.Progress {
	p := store.Progress{
		Status:           r.status(),
		Hold:             r.hold,
		NodesDone:        r.nodesDone,
		NodesTotal:       r.root.plan.Root.Size(),
		PromptTokens:     r.tokens.PromptTokens,
		CompletionTokens: r.tokens.CompletionTokens,
		ClockMS:          r.spent.WallClockMS,
		EndedAt:          r.endedAt,
		Failures:         r.failures,
		Model:            r.lastModel,
		Cost:             r.spent.Cost,
	}
	if r.failure != nil {
		p.ErrorCode = r.failure.Code
	}
	return p
}

// status is the status that the store should have.
func (r *run) status() store.RunStatus {
	switch {
	case r.outcome != "":
		return r.outcome
	case !r.driven || r.suspended:
		return r.record.Status
	case r.queued:
		return store.RunQueued
	case r.busy() || r.reconcileDeferred:
		return store.RunRunning
	default:
		return store.RunPaused
	}
}

// summary is the run as callers see it: it has not ended until that is on disk.
func (r *run) summary() api.Run {
	summary := r.record
	summary.Progress = r.progress()
	if r.outcome == "" {
		summary.ClockMS = r.clock.now().Milliseconds()
		if rows := r.steps[graph.RowsNode]; rows != nil && r.request.Rows != nil { // which say more than its one node
			summary.NodesDone = len(rows.children.flows) - rows.children.open
			summary.NodesTotal = max(rows.children.items, 1)
		}
	} else if r.journal.written < r.length {
		summary.Status = store.RunRunning
		summary.EndedAt = time.Time{}
	}
	if !r.driven {
		summary.Status = undriven(summary.Status)
	}
	return summary
}

// undriven is how a status reads while no process drives the run.
func undriven(status store.RunStatus) store.RunStatus {
	if status == store.RunRunning || status == store.RunQueued {
		return store.RunInterrupted
	}
	return status
}
