package run

import (
	"cmp"
	"fmt"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/store"
)

// history is the state of a run that follows from its log. A live run and a replay both build it by calling apply
// for each entry, so they cannot disagree.
type history struct {
	length   int // how many entries the log has
	lastKind entryKind
	cache    *cache
	root     *flow
	steps    map[string]*step // by path
	// plans holds the subgraphs that the log names, by version.
	plans map[string]*graph.Plan
	// ready holds the steps that are open, and some that have ended since.
	ready       []*step
	finished    []*step // in the order in which they finished
	timeline    timeline
	invocations []Invocation // the model calls
	witnesses   []string     // the ids of the stored sources that steps cited
	checkpoints []checkpoint
	guards      []string // the ids of the approvals that were asked for at checkpoints
	base        string   // the commit that its worktrees start from
	isRestored  bool     // see Files.IsRestored
	fileSteps   []*step  // the steps that have logged files
	effects     effectIndex

	spent     api.Spent
	tokens    api.Usage
	nodesDone int
	failures  int // the failed steps that the run continued past
	units     int // the units in all turns of all flows, which maxUnits bounds
	bytes     int // the size of the log, roughly

	// imposed is the limits of the callers who have resumed the run. Its WallClockMS is a time on the run's clock.
	imposed callerLimits

	hold            store.Hold
	endpoint        string // the model server that the operator last accepted for the run
	recoveries      int    // the crashes that it recovered from since a step or a part last finished
	outcome         store.RunStatus
	failure         *op.Error
	lastModel       string // or the host, if that does not name its model
	exhaustedBudget string // the name of the budget that ran out
	endedAt         time.Time
}

// newHistory begins a history. read returns the stored payload at a location.
func newHistory(plan *graph.Plan, input any, at time.Time, read func(logLocation) (string, error)) *history {
	nodes := len(plan.Vertices)
	h := &history{steps: make(map[string]*step, nodes), plans: map[string]*graph.Plan{}}
	h.cache = &cache{read: read, budget: maxCacheMemory}
	h.timeline.events = make([]event, 0, 3*nodes+8) // most nodes run once, and give three events
	h.timeline.begin(at)
	h.root = &flow{plan: plan, state: newState(plan.Reducers, h.cache, input, nil)}
	h.begin(h.root)
	return h
}

// begin starts a flow. From then on the history records each of its steps, and counts the memory that it takes.
func (h *history) begin(f *flow) {
	h.cache.held += flowMemory + 8*len(f.plan.Vertices)
	f.onTurn = func(units int) {
		h.units += units
		h.cache.held += units * unitMemory
	}
	f.onReady = func(s *step) {
		h.cache.held += stepMemory + len(s.path) + 8*len(s.unit.ancestors.Bits())
		s.text = noText
		s.sent = noText
		h.steps[s.path] = s
		h.ready = append(h.ready, s)
		h.timeline.expect(s)
	}
	f.begin()
}

// apply extends the history. It fails only on a log that was damaged.
func (h *history) apply(e entry) error {
	s := h.steps[e.step]
	hasEnded := h.outcome != ""
	lacksOpenStep := e.step != "" && (s == nil || !s.isOpen())
	if hasEnded || lacksOpenStep {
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

// applyToRun applies an entry that is about the whole run, and not about one step.
func (h *history) applyToRun(e entry) {
	switch e.kind {
	case entryHold:
		h.hold = e.Hold
		h.timeline.add(event{kind: api.EventRunHeld, message: string(e.Hold)})
	case entryCheckpoint:
		h.addCheckpoint(e)
	case entryBase:
		h.base = e.Files.Before
		h.isRestored = e.Restored
	case entryGuard:
		h.guards = append(h.guards, e.Approval)
	case entryRelease:
		h.impose(e)
		h.consumeCheckpoint(e)
		h.hold = ""
		h.recoveries = 0
		h.endpoint = cmp.Or(e.Endpoint, h.endpoint)
		h.timeline.add(event{kind: api.EventRunResumed})
	case entryRecover:
		if h.lastKind != entrySuspend {
			h.recoveries++
		}
		h.timeline.add(event{kind: api.EventRunResumed, message: "after a restart"})
	case entryEnd:
		h.consumeCheckpoint(e)
		h.outcome = e.Status
		h.failure = e.failure()
		h.exhaustedBudget = e.Budget
		h.endedAt = e.at
		h.hold = ""
		h.abandon(h.root, h.failure)
		h.timeline.end(e.Status, e.text.Message)
	}
}
