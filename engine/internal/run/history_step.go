package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
)

// step is one execution of a node, over all its attempts.
//
// Its status is queued once it is ready, running from each "start" entry, and retrying from each "retry" entry. In
// those states it is open. A "finish" entry makes it completed or failed, and it is cancelled if its flow ends first.
type step struct {
	path   string
	vertex *graph.Vertex
	flow   *flow
	unit   *unit
	depth  int

	status         api.StepStatus
	startOrder     int // among the steps of the run, from 1; 0 until it starts
	finishOrder    int // likewise; 0 until it finishes
	attempts       []api.Span
	failedAttempts int
	attemptOpen    bool // the log has the start of the last attempt, and not its end
	reused         bool // a fork copied it from the parent run
	tolerated      bool // it failed, and its flow went on
	usage          api.Usage
	sent           *text // its last prompt
	invocation     int   // the open model call's index in history.invocations, plus 1; or else 0
	amendment      Amendment
	text           *text // of the last attempt that ended
	failure        *op.Error
	versions       []*version // what it wrote
	memos          map[string]*text
	files          *api.StepFiles
	pick           *Pick
	filesBeganAt   int // see FileStep.BeganAt
	filesLeftAt    int
	children       children
	parts          []*part
	partsByKey     map[string]*part
	finishSeq      int // the sequence number of its "finish" entry
	endedAt        time.Time
	failures       int // its own and those inside it, that the run went on from

	// These fields are the scheduler's, and are not derived from the log.
	live    *Step     // the attempt under way, while a goroutine runs it
	retryAt time.Time // when its next attempt is due
	yielded bool      // it stopped between two parts
}

func (s *step) isCallingModel() bool { return s.isOpen() && s.invocation > 0 }

func (s *step) isOpen() bool {
	return s.status != api.StepCompleted && s.status != api.StepFailed && s.status != api.StepCancelled
}

func (h *history) applyToStep(s *step, e entry) error {
	switch e.kind {
	case entryStart:
		if !e.Resumed {
			h.spent.Nodes++
		}
		h.closeSpan(s)
		s.status = api.StepRunning
		s.attemptOpen = true
		s.attempts = append(s.attempts, api.Span{FromMS: e.ClockMS, ToMS: e.ClockMS})
		h.timeline.start(s)
	case entryCall:
		h.openCall(s, e)
	case entryPart, entryAct, entrySpend, entryDone:
		h.applyToPart(s, e)
	case entryFiles:
		h.applyFiles(s, e)
	case entryInvoke:
		s.sent = e.text
	case entryAmend:
		s.amend(e)
	case entryMemo:
		if s.memos == nil {
			s.memos = map[string]*text{}
		}
		s.memos[e.Key] = e.text
	case entryNest:
		return h.nest(s, e)
	case entryRetry:
		h.endAttempt(s, e)
		s.status = api.StepRetrying
		s.failedAttempts++
		h.timeline.add(event{kind: api.EventNodeRetry, step: s, attempt: s.failedAttempts, message: e.text.Message})
	case entryFinish:
		return h.finish(s, e)
	}
	return nil
}

// openCall counts a model call. Of an agent's turns, the step keeps the first prompt as the one that it sent.
func (h *history) openCall(s *step, e entry) {
	s.usage.Model = e.Model
	h.lastModel = cmp.Or(e.Model, h.lastModel)
	if e.kind == entryCall || s.sent == noText {
		s.sent = e.text
	}
	if !e.Reused {
		h.spent.LLMCalls++
		h.invocations = append(h.invocations, Invocation{Path: s.path, Node: s.vertex.ID, Usage: e.Usage})
		s.invocation = len(h.invocations)
	}
}

func (h *history) endAttempt(s *step, e entry) {
	if s.attemptOpen {
		s.attempts[len(s.attempts)-1].WaitedMS = e.WaitedMS
	}
	h.closeSpan(s)
	s.text = e.text
	s.failure = e.failure()
	h.charge(s, e)
}

// charge counts the tokens of an entry, and closes the step's open model call.
func (h *history) charge(s *step, e entry) {
	if s.invocation > 0 {
		call := &h.invocations[s.invocation-1]
		e.Model = cmp.Or(e.Model, call.Model) // a worker may have chosen it
		call.Succeeded = e.Code == ""
		call.Usage = plus(e.Usage, call.Usage)
		s.invocation = 0
	}
	h.addUsage(s, e)
}

// addUsage counts the tokens of an entry for its step, the steps around that, and the run.
func (h *history) addUsage(s *step, e entry) {
	for holder := s; holder != nil; holder = holder.flow.parent {
		holder.usage = plus(holder.usage, e.Usage)
	}
	s.usage.TokensPerSecond = e.TokensPerSecond
	s.usage.Model = cmp.Or(e.Model, s.usage.Model)
	h.lastModel = cmp.Or(s.usage.Model, e.Host, h.lastModel)
	s.usage.Where = cmp.Or(e.Where, s.usage.Where)
	s.usage.Host = cmp.Or(s.usage.Host, e.Host) // of a task, that is its worker's
	s.usage.Session = cmp.Or(e.Session, s.usage.Session)
	s.usage.Adapted = cmp.Or(e.Adapted, s.usage.Adapted)
	if !e.Reused {
		h.tokens = plus(h.tokens, e.Usage)
		h.spent.Tokens = h.tokens.PromptTokens + h.tokens.CompletionTokens
		h.spent.Cost += e.Cost
	}
}

// closeSpan records when the step's open attempt ended, if it has one.
func (h *history) closeSpan(s *step) {
	if s.attemptOpen {
		s.attempts[len(s.attempts)-1].ToMS = h.spent.WallClockMS
		s.attemptOpen = false
	}
}

// finish applies a "finish" entry: it ends the step, commits its writes, and advances or fails its flow.
func (h *history) finish(s *step, e entry) error {
	f := s.flow
	next := make([]*graph.Vertex, len(e.Routes))
	for i, id := range e.Routes {
		next[i] = f.plan.Vertex(id)
		if !slices.Contains(s.vertex.Routes, next[i]) {
			return fmt.Errorf("entry %d takes a route from %s to %s, which the spec does not have", h.length, s.path, id)
		}
	}

	h.markFinished(s, e)
	for _, child := range s.children.flows {
		h.abandon(child, s.failure)
	}
	s.versions = f.state.commit(s, e.text)
	s.failures = e.Failures
	s.countFailures()
	if f == h.root {
		h.failures += s.failures
	}
	h.timeline.finish(s)

	if s.failure != nil && !s.tolerated {
		h.abandon(f, f.failureFrom(s))
		return nil
	}
	if s.vertex.Type == graph.TypeParallel {
		f.openedAt[s.vertex] = e.ClockMS
	}
	if f == h.root && f.counts[s.vertex.Position] == 1 {
		h.nodesDone++
	}
	f.advance(s, next)
	h.timeline.closeSupersteps()
	return nil
}

// markFinished ends the step's last attempt, and makes the step completed or failed.
func (h *history) markFinished(s *step, e entry) {
	if len(s.attempts) == 0 { // it was reused, or it failed before it could start
		h.timeline.start(s)
	}
	h.endAttempt(s, e)
	if s.live != nil {
		s.live.cancel(ErrAbandoned)
	}

	h.recoveries = 0
	h.finished = append(h.finished, s)
	h.witnesses = append(h.witnesses, e.text.Witnesses...)

	s.finishSeq = h.length
	s.finishOrder = len(h.finished)
	s.endedAt = e.at
	s.reused = e.Reused
	s.tolerated = e.Tolerated
	s.status = api.StepCompleted
	if s.failure != nil {
		s.status = api.StepFailed
	}
}

// countFailures counts what failed in a step that has just finished, without failing its flow.
func (s *step) countFailures() {
	if s.failure != nil {
		if s.tolerated && s.vertex.Type != graph.TypeTask { // a task that fails fails its run in the end
			s.failures = 1
		}
		return
	}
	for _, child := range s.children.flows {
		if child.failure != nil {
			s.failures++
			continue
		}
		for _, inner := range child.steps {
			s.failures += inner.failures
		}
	}
}

// abandon ends a flow that is not over, and cancels its open steps.
func (h *history) abandon(f *flow, cause *op.Error) {
	if f.over {
		return
	}
	f.failure = cause
	f.abandoned = true
	f.end()

	cancelledAttempt := false
	for _, s := range f.steps {
		if !s.isOpen() {
			continue
		}
		for _, child := range s.children.flows {
			h.abandon(child, cause)
		}
		h.closeSpan(s)
		s.status = api.StepCancelled
		if len(s.attempts) > 0 {
			cancelledAttempt = true
			h.timeline.finish(s)
		}
		if s.live != nil {
			s.live.cancel(ErrAbandoned)
		}
	}
	if cancelledAttempt && cause != nil {
		h.timeline.add(event{kind: api.EventCancellation})
	}
}
