package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/graph"
)

// ErrAbandoned is the cause of a step's context once its result is no longer
// wanted. With any other cause, the step goes on under the next owner.
var ErrAbandoned = errors.New("the step was cancelled")

// errSuspended is the cause of a step's context when the attempt is interrupted and the step will begin again.
var errSuspended = errors.New("the owner is stopping")

// Kind runs one type of node.
type Kind struct {
	// Run makes one attempt. Its writes and routes take effect if it returns nil.
	Run func(ctx context.Context, s *Step) error
	// Limited marks real work: it counts against max_parallelism, and an
	// attempt that a restart cut off begins again.
	Limited bool
	// Waits marks a node that only waits for a person or for other steps. After a restart it goes back to
	// waiting, even while its run is held.
	Waits bool
}

// Step is one attempt at a node, as its Kind sees it. The unexported type step is the history's record of the node's
// execution, which outlasts its attempts.
//
// Each attempt has its own goroutine, which runs without the run's lock. The exported methods take that lock when
// they need it. The unexported methods that touch the guarded fields expect their caller to hold it.
//
// An attempt is in one of three states:
//
//   - Working. If its kind is Limited, it holds a slot.
//   - Parked: parked is not nil. It waits for a person or for the flows inside it, and holds no slot. It is idle
//     until that channel is closed, and a run whose attempts are all idle is paused.
//   - Cancelled: its context is done. With ErrAbandoned the step has ended in the log already. With errSuspended the
//     step stays open and will begin again. Either way, what the attempt returns is not logged.
//
// Writes and routes are buffered here, and are logged in one entry when the attempt succeeds.
type Step struct {
	run    *run
	step   *step
	cancel context.CancelCauseFunc

	// These fields belong to the attempt's goroutine, and need no lock.
	writes    []write
	routes    []*graph.Vertex
	witnesses []string
	isReused  bool // its reply is from the parent run
	// fault is the first read or write that went wrong. It fails the attempt, so Get and Set need return no error.
	fault      error
	written    int // the bytes of the writes
	unreserved int // memory in use that is still too little to be worth taking the lock for

	// These fields are guarded by the run's lock.
	phase      api.StepStatus
	parked     <-chan struct{} // closed when the wait is over; nil while the attempt works
	approval   string          // the approval of this run that the step waits for, or last waited for
	output     string
	reasoning  string
	note       string
	usage      api.Usage
	waitedMS   int64   // from the start of the attempt or part to the model's first token
	reserved   int     // this attempt's share of run.reserved
	hasSlot    bool    // the attempt counts against max_parallelism
	openParts  []*part // the parts under way, the innermost last
	acting     bool    // the current part has logged that it is about to have a side effect
	hasProcess bool    // a coding agent runs for the attempt
	// outsideApproval is the approval, not of this run, that the step's call waits for.
	outsideApproval string
	failuresByRun   map[string]int // in the runs that the step waited for
}

// Node returns the node that the step executes.
func (s *Step) Node() *graph.Vertex { return s.step.vertex }

// Plan returns the graph that holds the node.
func (s *Step) Plan() *graph.Plan { return s.step.flow.plan }

// Path identifies the step within its run.
func (s *Step) Path() string { return s.step.path }

// RunID identifies the run.
func (s *Step) RunID() string { return s.run.record.ID }

// IsNested reports whether the step is part of a subgraph or of an item of a map.
func (s *Step) IsNested() bool { return s.step.flow.parent != nil }

// DryRun reports whether the run is a dry run.
func (s *Step) DryRun() bool { return s.run.record.DryRun }

// Request returns what the run was started with, and the limits of the callers who have resumed it.
func (s *Step) Request() Request {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.limitedRequest()
}

// Environment returns the environment of whoever started or resumed the run, or nil if it is not known.
func (s *Step) Environment() []string {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.environment
}

// Fail makes the attempt fail with an error, unless that is nil or the attempt has failed already. Nothing is then
// written, called or asked.
func (s *Step) Fail(err error) { s.fault = cmp.Or(s.fault, err) }

// Err returns why the attempt will fail, if a read or a write has gone wrong.
func (s *Step) Err() error { return s.fault }

// Route sends the run to these targets in place of the node's edges.
func (s *Step) Route(targets ...string) { s.routes = s.Plan().Follow(s.Node(), targets) }

// Call charges a model call to the budget. It returns once everything that the
// prompt depends on is on disk.
func (s *Step) Call(ctx context.Context, model, system, prompt string) error {
	const copies = 2 // one for the log and one for the server
	reserveErr := s.Reserve(copies * (len(system) + len(prompt)))
	if err := cmp.Or(s.fault, reserveErr); err != nil {
		return err
	}

	err := s.updateRun(ctx, func(r *run) {
		if r.mayCall() {
			r.log(entry{
				kind:  entryCall,
				step:  s.Path(),
				facts: facts{Usage: api.Usage{Model: model}},
				text:  &text{System: system, Prompt: prompt},
			})
		}
	})
	if err != nil {
		return err
	}
	return s.Sync(ctx)
}

// CallID names the model call under way. The id stays the same if a restart makes the step begin again, and is new
// for each retry.
func (s *Step) CallID() string {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	path := s.Path()
	if p := s.currentPart(); p != nil {
		path = partPath(path, p.begin.Key)
	}
	return fmt.Sprint(path, " ", s.step.failedAttempts)
}

// Invoke records the intent to call an operation, and returns once that is on disk.
func (s *Step) Invoke(ctx context.Context, description string) error {
	if s.fault != nil {
		return s.fault
	}
	err := s.updateRun(ctx, func(r *run) {
		r.log(entry{kind: entryInvoke, step: s.Path(), text: &text{Prompt: description}})
	})
	if err != nil {
		return err
	}
	return s.Sync(ctx)
}

// Cite ties witnesses to the step, so that the run's receipt covers them.
func (s *Step) Cite(witnesses []string) { s.witnesses = witnesses }

// Sync returns once it is safe to act on what the step has read: it was read
// without fault, and it is on disk.
func (s *Step) Sync(ctx context.Context) error {
	if s.fault != nil {
		return s.fault
	}
	return s.run.sync(ctx)
}

// Observe shows watchers the step's phase and its text so far. The note says what the step waits for.
func (s *Step) Observe(phase api.StepStatus, output, reasoning, note string, usage api.Usage) {
	s.run.mu.Lock()
	if phase == api.StepStreaming && s.phase != phase {
		beganMS := s.step.attempts[len(s.step.attempts)-1].FromMS
		if p := s.currentPart(); p != nil {
			beganMS = p.begin.ClockMS
		}
		s.waitedMS = s.run.clock.now().Milliseconds() - beganMS
	}
	s.phase = phase
	s.output = output
	s.reasoning = reasoning
	s.note = note
	s.usage = usage
	s.run.mu.Unlock()

	s.run.activity.Notify()
}

// Do calls work and logs its result under the key. If an earlier attempt, even one before a restart, has logged a
// result under that key, Do returns that result and does not call work.
func (s *Step) Do(ctx context.Context, key string, work func() (any, error)) (any, error) {
	if value, found, err := s.memo(key); found {
		return value, err
	}

	value, err := work()
	if err != nil {
		return nil, err
	}
	if err := s.Reserve(measure(value).Memory); err != nil {
		return nil, err
	}
	return value, s.updateRun(ctx, func(r *run) {
		r.log(entry{kind: entryMemo, step: s.Path(), facts: facts{Key: key}, text: textOf(value)})
	})
}

// memo returns the result that Do has logged under a key. It takes the run's lock.
func (s *Step) memo(key string) (value any, found bool, err error) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	memo, found := s.step.memos[key]
	if !found {
		return nil, false, nil
	}
	value = s.run.cache.load(memo).Value.Any
	return value, true, s.run.cache.fault
}

// Await parks the attempt until done is closed. If the step waits for an approval, approval is its id.
func (s *Step) Await(ctx context.Context, approval string, done <-chan struct{}) error {
	if err := s.updateRun(ctx, func(*run) { s.park(approval, done) }); err != nil {
		return err
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	return s.updateRun(ctx, func(r *run) {
		s.parked = nil
		if s.hasProcess { // which goes on at once
			r.acquirePermit()
		}
	})
}

func (s *Step) park(approval string, done <-chan struct{}) {
	s.parked = done
	s.approval = approval
	if !s.hasProcess {
		s.setSlot(false)
	}
	if approval != "" && s.Node().Type == graph.TypeGate { // the gate's copy of the value is stored by now
		s.run.reserved -= s.reserved
		s.reserved = 0
	}
}

// updateRun takes the run's lock, calls change and reconciles the run. It skips both calls if the step has ended or
// the run is suspended. In either case the attempt's context has been cancelled, so the error is nil only if change
// was called. It is not nil, too, if change itself ended the step or the run.
func (s *Step) updateRun(ctx context.Context, change func(*run)) error {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.step.isOpen() && !s.run.suspended {
		change(s.run)
		s.run.reconcile()
	}
	return context.Cause(ctx)
}

// idle reports whether the attempt is parked, and what it waits for has not happened.
func (s *Step) idle() bool { return s.parked != nil && !isClosed(s.parked) }

// setSlot counts the attempt against max_parallelism, or stops doing so. It does not check that a slot is free.
func (s *Step) setSlot(held bool) {
	if held && !s.hasSlot {
		s.step.countSlots(1)
	} else if s.hasSlot && !held {
		s.step.countSlots(-1)
	}
	s.hasSlot = held
}

// FailedAttempts counts the earlier attempts at this step that failed.
func (s *Step) FailedAttempts() int {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.step.failedAttempts
}
