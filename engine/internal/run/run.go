// Package run executes plans. A run is an append-only log: its state, steps and
// events are a fold over that log, and the scheduler only ever extends it. The
// kinds of node are handed in, so this package calls no model.
package run

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mimir/engine/api"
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
	Session string `json:"session,omitempty" layout:"structure"`
	// Nesting counts the runs that lie between this one and a client.
	Nesting int `json:"nesting,omitempty"`
	// Starter is the run whose step started this one, if any did.
	Starter string `json:"starter,omitempty" layout:"structure"`
	// Shares are the budgets of the runs that started this one.
	Shares []Share `json:"shares,omitempty"`
	// Barred names the tools and toolsets that its starter may not call, and so no step of it may.
	Barred []string `json:"barred,omitempty" layout:"structure"`
	// Kept has, by path, the results of tasks that a fork need not do again, although they come after one that it does.
	Kept map[string]jsonval.Value `json:"kept,omitempty" layout:"names"`
}

// RequestLayout is the layout of a stored Request.
var RequestLayout = jsonval.LayoutOf[Request]()

// run is a history with the goroutines that extend it.
type run struct {
	manager *Manager
	record  store.Run
	request Request

	changed  op.Signal // the status may differ, or more of the log is on disk
	activity op.Signal // anything on show may differ

	// ending counts the attempts that are over and wait for the lock. The last settles the run for them all.
	ending atomic.Int32

	mu sync.Mutex
	*history
	journal journal
	drawsOn []Share // whose ledgers are open
	// environment is that of whoever started or resumed the run, or nil. It holds their keys, and is never stored.
	environment []string
	// reserved is the memory that the steps under way are using, and accounted what the manager knows of.
	reserved, accounted int
	clock               clock
	alarm               *time.Timer

	listed   bool // it is among the manager's live runs
	stalled  bool // a step waits for the log to be written
	driven   bool // false when it is only looked at
	admitted bool // it holds one of the places for running runs
	queued   bool
	// blockedOnStarter says that the step which waits for this run gave up its place while the run waited for the
	// operator. No step starts here until that one has its place back, so its max_parallelism holds.
	blockedOnStarter bool
	unsettled        bool // an attempt has ended, and left the settling to another
	suspended        bool
	halted           bool // it is suspended only while its text is rewritten
	redacted         bool // some of its text was
}

// nested reports that another run started this one. It needs no place among the
// running runs, since its starter may hold the last while it waits.
func (r *run) nested() bool { return r.request.Nesting > 0 }

// clock is a run's own time, which passes only while it is admitted.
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

// log extends the history. The caller holds the lock, and settles the run after.
func (r *run) log(e entry) {
	if e.text == nil {
		e.text = noText
	}
	e.at, e.ClockMS = time.Now().UTC().Truncate(time.Millisecond), r.clock.now().Milliseconds()
	if e.text != noText && e.text.bytes == 0 {
		e.text.measure()
	}
	length := r.length
	if err := r.apply(e); err != nil {
		r.manager.Log.Error("a log entry was refused", "run", r.record.ID, "error", err)
	}
	if r.length > length {
		r.journal.pending = append(r.journal.pending, &e)
		r.journal.pendingMemory += e.text.memory
	}
}

func (r *run) end(status store.RunStatus, cause *op.Error, budget string) {
	e := entry{kind: entryEnd, facts: facts{Status: status, Budget: budget}}
	if cause != nil {
		e.Code, e.text = cause.Code, &text{Message: cause.Message}
	}
	r.log(e)
}

// settle does whatever the history now calls for, and tells the watchers.
func (r *run) settle() {
	if r.unsettled = false; r.driven && !r.suspended {
		r.schedule()
	}
	r.flush()
	r.notify()
}

func (r *run) notify() {
	r.changed.Notify()
	r.activity.Notify()
}

// concludeIfDue ends a run that is complete, has failed or has passed a limit.
func (r *run) concludeIfDue() {
	wall := r.wallClockBudget()
	overspent := r.draw(store.Spending{})
	switch {
	case r.outcome != "":
	case r.root.over:
		if _, err := r.root.result(); err != nil {
			r.end(store.RunFailed, op.AsError(err, api.CodeNodeFailed), "")
		} else {
			r.end(store.RunCompleted, nil, "")
		}
	case wall > 0 && r.clock.now().Milliseconds() >= wall:
		r.exhaust(exhaustion{budget: "max_wall_clock_ms", limit: wall, owner: r.record.ID})
	case overspent != nil && slices.ContainsFunc(r.ready, func(s *step) bool { return s.open() && s.invocation > 0 }):
		r.exhaust(*overspent) // and so the calls that are under way
	default:
		if limit := r.passedLimit(); limit != nil {
			r.end(store.RunFailed, limit, "")
		}
	}
}

// busy reports whether the run has anything to do without the operator.
func (r *run) busy() bool {
	return slices.ContainsFunc(r.ready, func(s *step) bool {
		if s.live != nil {
			return s.open() && !s.live.idle()
		}
		return s.open() && r.hold == ""
	})
}

// progress summarises the log for the store.
func (r *run) progress() store.Progress {
	p := store.Progress{
		Status: r.outcome, Hold: r.hold, NodesDone: r.nodesDone, NodesTotal: r.root.plan.Root.Size(),
		PromptTokens: r.tokens.PromptTokens, CompletionTokens: r.tokens.CompletionTokens,
		ClockMS: r.spent.WallClockMS, EndedAt: r.endedAt, Failures: r.failures,
	}
	if r.failure != nil {
		p.ErrorCode = r.failure.Code
	}
	switch {
	case r.outcome != "":
	case !r.driven || r.suspended:
		p.Status = r.record.Status
	case r.queued:
		p.Status = store.RunQueued
	case r.busy() || r.unsettled:
		p.Status = store.RunRunning
	default:
		p.Status = store.RunPaused
	}
	return p
}

// summary is the run as callers see it: it has not ended until that is on disk.
func (r *run) summary() api.Run {
	summary := r.record
	summary.Progress = r.progress()
	if r.outcome == "" {
		summary.ClockMS = r.clock.now().Milliseconds()
	} else if r.journal.written < r.length {
		summary.Status, summary.EndedAt = store.RunRunning, time.Time{}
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
