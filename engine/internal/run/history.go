package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/store"
)

// history is what a log adds up to. A live run and a replay both build it by
// apply, so they cannot disagree.
type history struct {
	length   int // of the log
	lastKind entryKind
	cache    *cache
	root     *flow
	steps    map[string]*step
	// plans holds the subgraphs that the log names, by version.
	plans map[string]*graph.Plan
	// ready holds the steps that are open, and some that have ended since.
	ready       []*step
	finished    []*step
	timeline    timeline
	invocations []Invocation
	witnesses   []string
	checkpoints []checkpoint
	guards      []string // the approvals of checkpoints

	spent     api.Spent
	tokens    api.Usage
	nodesDone int
	failures  int // that the run went on from
	units     int
	bytes     int

	// imposed is the limits of those who have resumed the run. Its time is one on the run's clock.
	imposed limits

	hold     store.Hold
	endpoint string // the last that the operator accepted
	strikes  int    // recoveries since a step last finished
	outcome  store.RunStatus
	failure  *op.Error
	budget   string // the one that ran out
	endedAt  time.Time
}

// step is one execution of a node.
type step struct {
	path   string
	vertex *graph.Vertex
	flow   *flow
	unit   *unit
	depth  int

	status     api.StepStatus
	ordinal    int // in order of starting
	point      int // in order of finishing, from 1
	attempts   []api.Span
	failed     int  // attempts
	underway   bool // the last attempt has not ended
	reused     bool
	tolerated  bool
	usage      api.Usage
	sent       *text // its last prompt
	invocation int   // in the history, from 1, while a model call is open
	amendment  Amendment
	text       *text // of the last attempt that ended
	failure    *op.Error
	versions   []*version
	memos      map[string]*text
	children   children
	parts      []*part
	partsByKey map[string]*part
	finishedAt int // its place in the log
	endedAt    time.Time
	failures   int // its own and those inside it, that the run went on from

	live    *Step     // while a goroutine runs it
	retryAt time.Time // when its next attempt is due
	yielded bool      // it stopped between two parts
}

func (s *step) open() bool {
	return s.status != api.StepCompleted && s.status != api.StepFailed && s.status != api.StepCancelled
}

// newHistory begins a history. read returns the stored payload at a place.
func newHistory(plan *graph.Plan, input any, at time.Time, read func(logPlace) (string, error)) *history {
	nodes := len(plan.Vertices) // of which most run once, with three events
	h := &history{steps: make(map[string]*step, nodes), plans: map[string]*graph.Plan{}}
	h.cache = &cache{read: read, budget: maxCacheMemory}
	h.timeline.events = make([]event, 0, 3*nodes+8)
	h.timeline.begin(at)
	h.root = &flow{plan: plan, state: newState(plan.Reducers, h.cache, input, nil)}
	h.begin(h.root)
	return h
}

func (h *history) begin(f *flow) {
	h.cache.held += flowMemory + 8*len(f.plan.Vertices)
	f.onTurn = func(units int) {
		h.units += units
		h.cache.held += units * unitMemory
	}
	f.onReady = func(s *step) {
		h.cache.held += stepMemory + len(s.path) + 8*len(s.unit.ancestors.Bits())
		s.text, s.sent = noText, noText
		h.steps[s.path], h.ready = s, append(h.ready, s)
		h.timeline.expect(s)
	}
	f.begin()
}

// apply extends the history. It fails only on a log that was damaged.
func (h *history) apply(e entry) error {
	s := h.steps[e.step]
	if h.outcome != "" || e.step != "" && (s == nil || !s.open()) {
		return fmt.Errorf("entry %d (%s %s) does not follow from those before it", h.length, e.kind, e.step)
	}
	h.count(e.text)
	h.spent.WallClockMS = e.ClockMS
	h.timeline.now = e.at
	var err error
	if s == nil {
		h.applyToRun(e)
	} else {
		err = h.applyToStep(s, e)
	}
	h.length++
	h.lastKind = e.kind
	h.cache.trim()
	return err
}

// count adds an entry to the size of the log, and to the memory that cannot be dropped.
func (h *history) count(t *text) {
	const entryBytes = 64
	h.bytes += entryBytes + t.bytes
	if t == noText {
		return
	}
	h.cache.held += textMemory + len(t.Message)
	if t.memory < heavyBytes {
		h.cache.held += t.memory
	}
}

func (h *history) applyToRun(e entry) {
	switch e.kind {
	case entryHold:
		h.hold = e.Hold
		h.timeline.add(event{kind: api.EventRunHeld, message: string(e.Hold)})
	case entryCheckpoint:
		h.addCheckpoint(e)
	case entryGuard:
		h.guards = append(h.guards, e.Approval)
	case entryRelease:
		h.impose(e)
		h.consumeCheckpoint(e)
		h.hold, h.strikes, h.endpoint = "", 0, cmp.Or(e.Endpoint, h.endpoint)
		h.timeline.add(event{kind: api.EventRunResumed})
	case entryRecover:
		if h.lastKind != entrySuspend {
			h.strikes++
		}
		h.timeline.add(event{kind: api.EventRunResumed, message: "after a restart"})
	case entryEnd:
		h.consumeCheckpoint(e)
		h.outcome, h.failure, h.budget, h.endedAt, h.hold = e.Status, e.failure(), e.Budget, e.at, ""
		h.abandon(h.root, h.failure)
		h.timeline.end(e.Status, e.text.Message)
	}
}

func (h *history) applyToStep(s *step, e entry) error {
	switch e.kind {
	case entryStart:
		if !e.Resumed {
			h.spent.Nodes++
		}
		h.stopClock(s)
		s.status, s.underway = api.StepRunning, true
		s.attempts = append(s.attempts, api.Span{FromMS: e.ClockMS, ToMS: e.ClockMS})
		h.timeline.start(s)
	case entryCall:
		h.openCall(s, e)
	case entryPart, entryAct, entryDone:
		h.applyToPart(s, e)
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
		s.failed++
		h.timeline.add(event{kind: api.EventNodeRetry, step: s, attempt: s.failed, message: e.text.Message})
	case entryFinish:
		return h.finish(s, e)
	}
	return nil
}

func (h *history) openCall(s *step, e entry) {
	if s.usage.Model = e.Model; e.kind == entryCall || s.sent == noText {
		s.sent = e.text
	}
	if !e.Reused {
		h.spent.LLMCalls++
		h.invocations = append(h.invocations, Invocation{Path: s.path, Node: s.vertex.ID, Usage: e.Usage})
		s.invocation = len(h.invocations)
	}
}

func (h *history) endAttempt(s *step, e entry) {
	if s.underway {
		s.attempts[len(s.attempts)-1].WaitedMS = e.WaitedMS
	}
	h.stopClock(s)
	s.text, s.failure = e.text, e.failure()
	h.charge(s, e)
}

// charge counts the tokens of an entry, and closes the step's open model call.
func (h *history) charge(s *step, e entry) {
	for holder := s; holder != nil; holder = holder.flow.parent {
		holder.usage.PromptTokens += e.PromptTokens
		holder.usage.CompletionTokens += e.CompletionTokens
		holder.usage.Cost += e.Cost
	}
	if s.invocation > 0 {
		call := &h.invocations[s.invocation-1]
		e.Model = cmp.Or(e.Model, call.Model) // a worker may have chosen it
		call.Succeeded, call.Usage, s.invocation = e.Code == "", e.Usage, 0
	}
	s.usage.TokensPerSecond, s.usage.Model, s.usage.Where = e.TokensPerSecond, cmp.Or(e.Model, s.usage.Model), cmp.Or(e.Where, s.usage.Where)
	s.usage.Adapted = cmp.Or(e.Adapted, s.usage.Adapted)
	if !e.Reused {
		h.tokens.PromptTokens += e.PromptTokens
		h.tokens.CompletionTokens += e.CompletionTokens
		h.spent.Tokens, h.spent.Cost = h.tokens.PromptTokens+h.tokens.CompletionTokens, h.spent.Cost+e.Cost
	}
}

func (h *history) stopClock(s *step) {
	if s.underway {
		s.attempts[len(s.attempts)-1].ToMS, s.underway = h.spent.WallClockMS, false
	}
}

func (h *history) finish(s *step, e entry) error {
	f := s.flow
	next := make([]*graph.Vertex, len(e.Routes))
	for i, id := range e.Routes {
		if next[i] = f.plan.Vertex(id); !slices.Contains(s.vertex.Routes, next[i]) {
			return fmt.Errorf("entry %d takes a route from %s to %s, which the spec does not have", h.length, s.path, id)
		}
	}
	if len(s.attempts) == 0 {
		h.timeline.start(s)
	}
	h.endAttempt(s, e)
	if s.live != nil {
		s.live.cancel(ErrAbandoned)
	}
	h.strikes = 0
	h.finished = append(h.finished, s)
	s.finishedAt = h.length
	s.endedAt = e.at
	s.point, h.witnesses = len(h.finished), append(h.witnesses, e.text.Witnesses...)
	s.status, s.reused, s.tolerated = api.StepCompleted, e.Reused, e.Tolerated
	if s.failure != nil {
		s.status = api.StepFailed
	}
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
		h.abandon(f, f.blame(s))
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
	f.failure, f.abandoned = cause, true
	f.end()
	cutOff := false
	for _, s := range f.steps {
		if !s.open() {
			continue
		}
		for _, child := range s.children.flows {
			h.abandon(child, cause)
		}
		h.stopClock(s)
		if s.status = api.StepCancelled; len(s.attempts) > 0 {
			cutOff = true
			h.timeline.finish(s)
		}
		if s.live != nil {
			s.live.cancel(ErrAbandoned)
		}
	}
	if cutOff && cause != nil {
		h.timeline.add(event{kind: api.EventCancellation})
	}
}
