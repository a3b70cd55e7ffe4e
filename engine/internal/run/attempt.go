package run

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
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

// throttledRetry is the policy for a Throttled error on a node that has no retry settings.
var throttledRetry = graph.Retry{
	MaxAttempts:  4,
	InitialDelay: time.Second,
	MaxDelay:     30 * time.Second,
	Factor:       2,
	Jitter:       true,
}

// maxRetryAfter is the longest Retry-After that is waited out; a longer one fails the node.
const maxRetryAfter = 5 * time.Minute

// alwaysFatal lists the failures that no fail_policy may pass over.
var alwaysFatal = []string{
	api.CodeRejected, api.CodeExpired, api.CodeApprovalAltered, api.CodeKeyRequired, api.CodeIterationLimit,
	op.CodeTooLarge,
}

// Tolerable reports whether a fail_policy may pass over the failure.
func Tolerable(failure *op.Error) bool { return !slices.Contains(alwaysFatal, failure.Code) }

// TolerableInItem is Tolerable for an item of a map, where the operator's no is an answer about that item alone.
func TolerableInItem(failure *op.Error) bool {
	return Tolerable(failure) || failure.Code == api.CodeRejected || failure.Code == api.CodeExpired
}

// launch starts an attempt at a step in a new goroutine.
func (r *run) launch(s *step, kind Kind) {
	ctx, cancel := context.WithCancelCause(context.Background())
	live := &Step{run: r, step: s, cancel: cancel, routes: s.vertex.Next, phase: api.StepRunning}
	s.live = live
	s.retryAt = time.Time{}
	s.yielded = false
	live.setSlot(kind.Limited)

	r.manager.goroutines.Go(func() {
		defer cancel(nil)
		err := r.attempt(ctx, kind, live)
		live.filterWrites()
		r.afterAttempt(ctx, live, err)
	})
}

// afterAttempt takes the run's lock, frees what an attempt held, and logs its result if that is still wanted.
func (r *run) afterAttempt(ctx context.Context, live *Step, err error) {
	r.endingAttempts.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()

	live.step.live = nil
	r.reserved -= live.reserved
	live.setSlot(false)
	if live.step.isOpen() && !errors.Is(context.Cause(ctx), errSuspended) {
		r.logAttemptEnd(live, cmp.Or(live.fault, err))
	}

	// When many attempts end at once, only the last of them runs the scheduler.
	stillEnding := r.endingAttempts.Add(-1)
	r.reconcileDeferred = stillEnding > 0
	if !r.reconcileDeferred {
		r.reconcile()
	}
}

// attempt runs the node's code, without the run's lock, and turns a panic into an error.
func (r *run) attempt(ctx context.Context, kind Kind, live *Step) (err error) {
	defer op.RecoverAs(&err, r.manager.Log, "node", "run", r.record.ID, "step", live.Path())
	return kind.Run(ctx, live)
}

// logAttemptEnd logs that the step completed, that it will be retried, or that it failed.
func (r *run) logAttemptEnd(live *Step, err error) {
	s := live.step
	result := facts{Usage: live.usage, WaitedMS: live.waitedMS}
	result.Approval = live.approval
	payload := &text{Reasoning: live.reasoning}

	if err == nil {
		err = s.flow.state.check(s, live.writes)
	}
	if err == nil {
		result.Routes = ids(live.routes)
		result.Failures = live.failuresElsewhere()
		result.Reused = live.isReused
		payload.Witnesses = live.witnesses
		payload.Writes = live.writes
		r.log(entry{kind: entryFinish, step: s.path, facts: result, text: payload})
		return
	}

	failure := op.AsError(err, api.CodeNodeFailed)
	payload.Partial = live.output
	if delay, again := s.retryDelay(err, failure); again {
		result.Code = failure.Code
		payload.Message = failure.Message
		s.retryAt = time.Now().Add(delay)
		r.log(entry{kind: entryRetry, step: s.path, facts: result, text: payload})
		return
	}
	r.failStep(s, failure, result, payload)
}

// failStep ends a step, and its flow too unless the failure is tolerated.
func (r *run) failStep(s *step, failure *op.Error, result facts, payload *text) {
	result.Code = failure.Code
	payload.Message = failure.Message

	block := s.vertex.Block
	result.Tolerated = block != nil && block.Policy != graph.FailFast && Tolerable(failure)
	if s.vertex.Type == graph.TypeTask && Tolerable(failure) { // the tasks that do not depend on it go on
		result.Tolerated = true
		result.Routes = ids(s.vertex.Next)
	} else if result.Tolerated && block.Policy == graph.CollectPartial {
		report := map[string]any{"node": s.vertex.ID, "code": failure.Code, "error": failure.Message}
		payload.Writes = []write{newWrite(graph.VerbAppend, graph.FailuresKey, report)}
		result.Routes = ids(s.flow.plan.Follow(s.vertex, nil))
	}

	r.manager.Log.Warn("a step failed", "run", r.record.ID, "step", s.path, "code", failure.Code)
	r.log(entry{kind: entryFinish, step: s.path, facts: result, text: payload})
}

// retryDelay returns the wait before the step's next attempt, if it has one.
func (s *step) retryDelay(err error, failure *op.Error) (time.Duration, bool) {
	policy := s.vertex.Retry
	var retryAfter time.Duration
	if throttled, ok := errors.AsType[Throttled](err); ok {
		policy = cmp.Or(policy, &throttledRetry)
		retryAfter = throttled.RetryAfter()
	}
	if !failure.Transient || policy == nil || s.failedAttempts+1 >= policy.MaxAttempts || retryAfter > maxRetryAfter {
		return 0, false
	}

	backoff := float64(policy.InitialDelay) * math.Pow(policy.Factor, float64(s.failedAttempts))
	delay := min(backoff, float64(policy.MaxDelay))
	if policy.Jitter {
		delay *= 0.5 + rand.Float64()/2 //nolint:gosec // jitter needs no secrecy
	}
	return max(time.Duration(delay), retryAfter), true
}

func ids(vertices []*graph.Vertex) []string {
	names := make([]string, len(vertices))
	for i, v := range vertices {
		names[i] = v.ID
	}
	return names
}
