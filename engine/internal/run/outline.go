package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

const (
	// shownTurns is how many of a cycle's last turns get rows.
	shownTurns = 20
	// shownProblems is how many items of a folded map get rows because they failed or wait for the operator.
	shownProblems = 20
	// shownParts is how many of a folded step's last turns and tool calls get rows.
	shownParts = 12
	noteBytes  = 200
)

// outliner lays a run out as the rows of a tree.
type outliner struct {
	run  *run
	want api.Watch
	now  int64
	rows []api.Step
}

func (r *run) outline(want api.Watch) []api.Step {
	o := outliner{run: r, want: want, now: r.clock.now().Milliseconds()}
	o.addTurn(r.root, r.root.top, 0, true)
	return o.rows
}

// Outline lays out a plan that has not run. Each row's note is where the node can go.
func Outline(plan *graph.Plan) []api.Step { return layOut(nil, plan.Root, 0) }

func layOut(rows []api.Step, region *graph.Region, level int) []api.Step {
	for _, u := range region.Outline {
		first := len(rows)
		if u.Cycle != nil {
			rows = layOut(rows, u.Cycle, level+u.Level)
		} else {
			v := u.Vertex
			rows = append(rows, api.Step{
				Path:   v.ID,
				Node:   v.ID,
				Type:   string(v.Type),
				Level:  level + u.Level,
				Status: api.StepPending,
				Note:   strings.Join(ids(v.Routes), ", "),
			})
		}
		rows[first].Branch = u.Branch
	}
	return rows
}

// addTurn adds a turn's steps. Only the latest shows the nodes that have not run.
func (o *outliner) addTurn(f *flow, t *turn, level int, latest bool) {
	for _, shape := range t.region.Outline {
		u := &t.units[shape.Index]
		first := len(o.rows)
		switch {
		case u.step != nil:
			o.addStep(u.step, level+u.Level)
		case len(u.turns) > 0:
			turns := u.turns
			if !o.want.AllTurns {
				turns = turns[max(len(turns)-shownTurns, 0):]
			}
			for _, inner := range turns {
				o.addTurn(f, inner, level+u.Level, latest && inner.number == len(u.turns)-1)
			}
		case latest:
			o.addUnrun(f, shape, level, u.skipped)
			if !u.skipped && len(u.In) > 1 && !f.over {
				o.rows[first].Note = fmt.Sprintf("waits for %d of %d", u.waiting, len(u.In))
			}
		}
		if first < len(o.rows) {
			o.rows[first].Branch = u.Branch
		}
	}
}

func (o *outliner) addUnrun(f *flow, u *graph.Unit, level int, skipped bool) {
	level += u.Level
	if u.Cycle != nil {
		for _, inner := range u.Cycle.Outline {
			o.addUnrun(f, inner, level, skipped)
		}
		return
	}
	count := f.counts[u.Vertex.Position]
	row := api.Step{
		Path: f.path(u.Vertex, count+1), Node: u.Vertex.ID, Type: string(u.Vertex.Type),
		Level: level, Branch: u.Branch, Status: api.StepPending,
	}
	if skipped {
		row.Status = api.StepSkipped
	}
	if !skipped || count == 0 {
		o.rows = append(o.rows, row)
	}
}

func (o *outliner) addStep(s *step, level int) {
	row := api.Step{
		Path:     s.path,
		Node:     s.vertex.ID,
		Type:     string(s.vertex.Type),
		Level:    level,
		Status:   s.status,
		Point:    s.finishOrder,
		Reused:   s.reused,
		Edited:   s.amendment.exists,
		Attempts: slices.Clone(s.attempts),
		Files:    s.files,
		Usage:    s.usage,
	}
	if s.attemptOpen {
		row.Attempts[len(row.Attempts)-1].ToMS = o.now
	}
	describe(&row, s)

	unfolded := o.want.AllItems || slices.Contains(o.want.Unfold, s.path)
	shown := s.children.flows
	if c := s.children; c.items > 0 {
		row.Items = &api.Items{Total: c.items, Done: len(c.flows) - c.open - c.abandoned, Failed: c.failed}
		row.Note = cmp.Or(row.Note, waitReason(shown))
		row.Items.Unfolded = unfolded
		if !unfolded {
			shown = needingAttention(shown)
		}
	}
	o.rows = append(o.rows, row)

	o.addParts(s, unfolded)
	for _, child := range shown {
		first := len(o.rows)
		o.addTurn(child, child.top, level+1, true)
		o.rows[first].Branch = true
	}
}

// describe says what a step is doing.
func describe(row *api.Step, s *step) {
	live := s.live
	switch {
	case s.status == api.StepFailed:
		row.Note = s.failure.Message
	case s.status == api.StepRetrying:
		row.Note = s.retryNote()
	case s.rejected():
		row.Note = "rejected"
	case s.pick != nil:
		row.Note = "picked " + s.pick.Worktree
	case s.status != api.StepRunning:
	case live == nil && s.vertex.Type == graph.TypeGate:
		row.Status = api.StepAsking
	case live == nil && s.yielded:
		row.Status = api.StepQueued
	case live == nil:
		row.Status = api.StepInterrupted
	case live.currentPart() == nil: // or else that part's row says it
		live.describe(row)
	}
	row.Note = cmp.Or(row.Note, row.Adapted)
	if task, isTask := s.vertex.Config.(*graph.Task); isTask && row.Note == "" && !row.Reused {
		row.Note = task.Title
	}
}

// rejected reports that the step is a gate that sent the work back, which completes it as an approval does.
func (s *step) rejected() bool {
	gate, isGate := s.vertex.Config.(*graph.Gate)
	if !isGate || s.status != api.StepCompleted {
		return false
	}
	return slices.ContainsFunc(s.versions, func(v *version) bool {
		if v.write.Key != gate.OutputKey {
			return false
		}
		decision, _ := jsonval.Member(s.flow.state.compute(v).value, "decision")
		return decision == graph.Reject
	})
}

// describe fills in a row with what the attempt is doing now.
func (s *Step) describe(row *api.Step) {
	if s.pendingApproval() != "" && (s.parked != nil || s.currentPart() == nil) {
		row.Status = api.StepAsking
		row.Approval = s.pendingApproval()
		return
	}
	row.Status = s.phase
	row.Note = cmp.Or(s.note, tail(cmp.Or(s.output, s.reasoning)), row.Note)
	row.Where = s.usage.Where
	row.TokensPerSecond = s.usage.TokensPerSecond
	row.Attempts[len(row.Attempts)-1].WaitedMS = s.waitedMS
}

// addParts follows a step's row with its stages and, unless it is unfolded, only its latest other parts.
func (o *outliner) addParts(s *step, unfolded bool) {
	stepRow := len(o.rows) - 1
	firstShown := max(len(s.parts)-shownParts, 0)
	for i, p := range s.parts {
		if i < firstShown && p.begin.Part != api.PartStage {
			o.rows[stepRow].Folded++
			if !unfolded {
				continue
			}
		}
		o.rows = append(o.rows, o.partRow(s, p, o.rows[stepRow]))
	}
}

func (o *outliner) partRow(s *step, p *part, stepRow api.Step) api.Step {
	row := api.Step{
		Path:     partPath(s.path, p.begin.Key),
		Node:     s.vertex.ID,
		Type:     string(p.begin.Part),
		Name:     p.begin.Name,
		Level:    stepRow.Level + 1 + p.level(),
		Branch:   true,
		Status:   stepRow.Status,
		Note:     p.begin.text.Message,
		Point:    s.finishOrder,
		Usage:    p.end.Usage,
		Attempts: []api.Span{{FromMS: p.begin.ClockMS, ToMS: p.end.ClockMS, WaitedMS: p.end.WaitedMS}},
	}
	if p.isOpen() {
		row.Usage = p.spent
	}
	row.Model = cmp.Or(row.Model, p.begin.Model)

	switch {
	case !p.isOpen():
		row.Note = cmp.Or(p.end.text.Message, row.Note)
		row.Status = api.StepCompleted
		if p.end.Code != "" {
			row.Status = api.StepFailed
		}
	case !s.isOpen():
		row.Status = api.StepCancelled
		row.Attempts = nil
	default:
		row.Attempts[0].ToMS = o.now
		if s.live != nil && s.live.currentPart() == p {
			s.live.describe(&row)
		}
	}
	return row
}

// waitReason returns what the items of a map wait for, if all their attempts are queued.
func waitReason(items []*flow) (reason string) {
	for _, item := range items {
		for _, s := range item.steps {
			if s.live == nil {
				continue
			}
			if s.live.phase != api.StepQueued {
				return ""
			}
			reason = cmp.Or(reason, s.live.note)
		}
	}
	return reason
}

// needingAttention returns the first items that the operator should see without unfolding the map.
func needingAttention(items []*flow) (found []*flow) {
	for _, item := range items {
		if len(found) < shownProblems && slices.ContainsFunc(item.steps, (*step).needsAttention) {
			found = append(found, item)
		}
	}
	return found
}

// needsAttention reports whether the step has failed, or is open and asks for an approval.
func (s *step) needsAttention() bool {
	if !s.isOpen() {
		return s.status == api.StepFailed
	}
	return s.vertex.Type == graph.TypeGate || (s.live != nil && s.live.pendingApproval() != "")
}

func (s *step) retryNote() string {
	note := fmt.Sprintf("try %d/%d", s.failedAttempts+1, cmp.Or(s.vertex.Retry, &throttledRetry).MaxAttempts)
	if wait := time.Until(s.retryAt).Round(time.Second); wait > 0 {
		note += " in " + wait.String()
	}
	return note + ": " + s.failure.Message
}

func tail(text string) string {
	return strings.ToValidUTF8(text[max(len(text)-noteBytes, 0):], "")
}
