package run

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
)

// Throttled is an error by which a server asks to be called again later. It is
// retried even on a node that has no retry settings.
type Throttled interface {
	error
	// RetryAfter is the least wait that the server asked for, or zero.
	RetryAfter() time.Duration
}

var throttledRetry = graph.Retry{MaxAttempts: 4, InitialDelay: time.Second, MaxDelay: 30 * time.Second, Factor: 2, Jitter: true}

// maxRetryAfter is the longest Retry-After that is waited out; a longer one fails the node.
const maxRetryAfter = 5 * time.Minute

// alwaysFatal lists the failures that no fail_policy may pass over.
var alwaysFatal = []string{api.CodeRejected, api.CodeExpired, api.CodeApprovalAltered, api.CodeKeyRequired, api.CodeIterationLimit, op.CodeTooLarge}

// Tolerable reports whether a fail_policy may pass over the failure.
func Tolerable(failure *op.Error) bool { return !slices.Contains(alwaysFatal, failure.Code) }

// TolerableInItem is Tolerable for an item of a map, where the operator's no is an answer about that item alone.
func TolerableInItem(failure *op.Error) bool {
	return Tolerable(failure) || failure.Code == api.CodeRejected || failure.Code == api.CodeExpired
}

func (r *run) launch(s *step, kind Kind) {
	ctx, cancel := context.WithCancelCause(context.Background())
	live := &Step{run: r, step: s, cancel: cancel, routes: s.vertex.Next, phase: api.StepRunning}
	s.live, s.retryAt, s.yielded = live, time.Time{}, false
	live.place(kind.Limited)
	r.manager.goroutines.Go(func() {
		defer cancel(nil)
		err := r.attempt(ctx, kind, live)
		live.filterWrites()
		r.ending.Add(1)
		r.mu.Lock()
		defer r.mu.Unlock()
		s.live = nil
		r.reserved -= live.reserved
		live.place(false)
		if s.open() && !errors.Is(context.Cause(ctx), errSuspended) {
			r.conclude(live, cmp.Or(live.fault, err))
		}
		if r.unsettled = r.ending.Add(-1) > 0; !r.unsettled {
			r.settle()
		}
	})
}

func (r *run) attempt(ctx context.Context, kind Kind, live *Step) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.manager.Log.Error("a node panicked", "run", r.record.ID, "step", live.Path(), "cause", cause, "stack", string(debug.Stack()))
			err = op.Errorf(op.CodeInternal, "the node hit a bug in Mimir (%v); `mimir-tui logs` has the details", cause)
		}
	}()
	return kind.Run(ctx, live)
}

// conclude logs how an attempt ended.
func (r *run) conclude(live *Step, err error) {
	s, known, said := live.step, facts{Usage: live.usage, WaitedMS: live.waitedMS}, &text{Reasoning: live.reasoning}
	if known.Approval = live.approval; err == nil {
		err = s.flow.state.check(s, live.writes)
	}
	if err == nil {
		known.Routes, said.Witnesses, said.Writes = ids(live.routes), live.witnesses, live.writes
		known.Failures = live.failuresElsewhere()
		r.log(entry{kind: entryFinish, step: s.path, facts: known, text: said})
		return
	}
	failure := op.AsError(err, api.CodeNodeFailed)
	said.Partial = live.output
	if delay, again := s.retryDelay(err, failure); again {
		known.Code, said.Message, s.retryAt = failure.Code, failure.Message, time.Now().Add(delay)
		r.log(entry{kind: entryRetry, step: s.path, facts: known, text: said})
		return
	}
	r.fail(s, failure, known, said)
}

// fail ends a step, and its flow too unless a parallel node tolerates that.
func (r *run) fail(s *step, failure *op.Error, known facts, said *text) {
	known.Code, said.Message = failure.Code, failure.Message
	block := s.vertex.Block
	known.Tolerated = block != nil && block.Policy != graph.FailFast && Tolerable(failure)
	if s.vertex.Type == graph.TypeTask && Tolerable(failure) { // the tasks that do not depend on it go on
		known.Tolerated, known.Routes = true, ids(s.vertex.Next)
	} else if known.Tolerated && block.Policy == graph.CollectPartial {
		report := map[string]any{"node": s.vertex.ID, "code": failure.Code, "error": failure.Message}
		said.Writes = []write{newWrite(graph.VerbAppend, graph.FailuresKey, report)}
		known.Routes = ids(s.flow.plan.Follow(s.vertex, nil))
	}
	r.manager.Log.Warn("a step failed", "run", r.record.ID, "step", s.path, "code", failure.Code)
	r.log(entry{kind: entryFinish, step: s.path, facts: known, text: said})
}

// retryDelay returns the wait before the step's next attempt, if it has one.
func (s *step) retryDelay(err error, failure *op.Error) (time.Duration, bool) {
	policy, asked := s.vertex.Retry, time.Duration(0)
	if throttled, ok := errors.AsType[Throttled](err); ok {
		policy, asked = cmp.Or(policy, &throttledRetry), throttled.RetryAfter()
	}
	if !failure.Transient || policy == nil || s.failed+1 >= policy.MaxAttempts || asked > maxRetryAfter {
		return 0, false
	}
	delay := min(float64(policy.InitialDelay)*math.Pow(policy.Factor, float64(s.failed)), float64(policy.MaxDelay))
	if policy.Jitter {
		delay *= 0.5 + rand.Float64()/2 //nolint:gosec // jitter needs no secrecy
	}
	return max(time.Duration(delay), asked), true
}

func ids(vertices []*graph.Vertex) []string {
	names := make([]string, len(vertices))
	for i, v := range vertices {
		names[i] = v.ID
	}
	return names
}
