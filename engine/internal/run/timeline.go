package run

import (
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/store"
)

// timeline derives a run's events from its log. The scheduler has no
// supersteps: one opens with the first step of a depth, and closes when no step
// is left at that depth or above it.
type timeline struct {
	events  []event
	now     time.Time
	started int     // how many steps have started
	levels  []level // by depth, from 1
	opened  int     // how many supersteps have opened
	closed  int     // how many of those have closed
}

// level is the top-level steps at one depth, and how many of them are open.
type level struct {
	nodes []string
	open  int
}

type event struct {
	kind    api.RunEventKind
	at      time.Time
	step    *step
	attempt int
	depth   int
	nodes   []string
	outcome string
	message string
}

func (t *timeline) add(e event) {
	e.at = t.now
	t.events = append(t.events, e)
}

func (t *timeline) begin(at time.Time) {
	t.now = at
	t.add(event{kind: api.EventRunStart})
}

// expect notes that a step is ready.
func (t *timeline) expect(s *step) {
	if s.flow.parent != nil {
		return
	}
	for len(t.levels) < s.depth {
		t.levels = append(t.levels, level{})
	}
	l := &t.levels[s.depth-1]
	l.nodes = append(l.nodes, s.vertex.ID)
	l.open++
}

func (t *timeline) start(s *step) {
	for s.flow.parent == nil && t.opened < s.depth {
		t.opened++
		t.add(event{kind: api.EventSuperstepStart, depth: t.opened, nodes: t.levels[t.opened-1].nodes})
	}
	if s.startOrder == 0 {
		t.started++
		s.startOrder = t.started
	}
	t.add(event{kind: api.EventNodeStart, step: s, attempt: s.failedAttempts + 1})
}

func (t *timeline) finish(s *step) {
	if len(s.versions) > 0 {
		t.add(event{kind: api.EventStateUpdate, step: s})
	}
	end := event{kind: api.EventNodeEnd, step: s, attempt: s.failedAttempts + 1, outcome: string(s.status)}
	if s.status == api.StepFailed {
		end.message = s.failure.Message
	}
	t.add(end)
	if s.flow.parent == nil {
		t.levels[s.depth-1].open--
	}
}

func (t *timeline) closeSupersteps() {
	for t.closed < t.opened && t.levels[t.closed].open == 0 {
		t.closed++
		t.add(event{kind: api.EventSuperstepEnd, depth: t.closed})
	}
}

func (t *timeline) end(outcome store.RunStatus, message string) {
	for t.closed < t.opened {
		t.closed++
		t.add(event{kind: api.EventSuperstepEnd, depth: t.closed})
	}
	t.add(event{kind: api.EventRunEnd, outcome: string(outcome), message: message})
}

// maxPageBytes ends a page of events early, once their updates are this large.
const maxPageBytes = 8 << 20

// page returns the events from cursor on. With a negative cursor it returns the last ones.
func (t *timeline) page(cursor, limit int) api.Events {
	if cursor < 0 {
		cursor = max(len(t.events)-limit, 0)
	}
	page := api.Events{Events: []api.Event{}, Next: min(cursor, len(t.events)), Total: len(t.events)}
	for size := 0; page.Next < len(t.events) && len(page.Events) < limit && size < maxPageBytes; page.Next++ {
		e := t.events[page.Next]
		shown := api.Event{
			Cursor: page.Next, Kind: e.kind, At: e.at, Attempt: e.attempt,
			Depth: e.depth, Nodes: e.nodes, Outcome: e.outcome, Message: e.message,
		}
		if e.step != nil {
			shown.Path = e.step.path
			shown.Node = e.step.vertex.ID
			shown.Ordinal = e.step.startOrder
		}
		if e.kind == api.EventStateUpdate {
			shown.Updates = jsonval.Encode(e.step.updates())
			size += len(shown.Updates)
		}
		page.Events = append(page.Events, shown)
	}
	return page
}

// updates returns what each key that the step wrote held after it.
func (s *step) updates() map[string]any {
	updates := make(map[string]any, len(s.versions))
	for _, v := range s.versions {
		updates[v.write.Key] = s.flow.state.load(v).value
	}
	return updates
}
