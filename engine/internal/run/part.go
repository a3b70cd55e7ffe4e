package run

import (
	"cmp"
	"context"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Part is a piece of a long step, such as one turn of a model. Once it has an
// outcome it is never done again, so the step can begin anew and skip ahead.
type Part struct {
	// Key is unique within the step. The key of a part inside another starts with the outer key and a dot.
	Key string
	// Name, like Key, holds nothing that a person or a model wrote.
	Name string
	Kind api.PartKind
	// Model, System and Prompt are what a turn sends, and for a tool, Prompt is its arguments.
	Model, System, Prompt string
	Note                  string
}

// Outcome is what came of a part.
type Outcome struct {
	Text  string
	Value any
	// Carryover is what a model's server wants sent back with the turn.
	Carryover any
	Note      string // replaces the Note of the Part
	Failed    bool
	// Seen, unless it is nil, is a file as a call node read or left it.
	Seen *SeenFile
	api.Usage
}

// part is a Part as the log has it. It is in one of three states:
//
//   - Open: the log has its "part" entry and no "done" entry after that. It is under way, or was interrupted. Each
//     "act" entry marks a side effect that was about to happen, so an interrupted part with acts may have had one.
//   - With an outcome: it ended with a result, or with a failure that the step carries on from, such as a tool's
//     error. It is never done again.
//   - Ended by an error, such as a lost connection. The next attempt opens it again.
//
// Parts belong to the history, so the run's lock guards them.
type part struct {
	begin, end entry // end has no kind while the part is open
	// beginSeq and endSeq are the sequence numbers in the log of its first "part" entry and its last "done" entry.
	beginSeq, endSeq int
	firstBegunAt     time.Time
	acts             int // how many "act" entries it has
	// effects are those of its "act" entries that name their call.
	effects []*loggedEffect
	// spent is what its "spend" entries have charged since it last began. Its "done" entry charges only the rest.
	spent api.Usage
}

func (p *part) isOpen() bool { return p.end.kind == "" }

// hasOutcome tells an outcome, even a bad one, from an error that another attempt may get past.
func (p *part) hasOutcome() bool { return !p.isOpen() && (p.end.Code == "" || p.end.Tolerated) }

func (p *part) outcome(c *cache) Outcome {
	if p.isOpen() {
		return Outcome{}
	}
	result := c.load(p.end.text)
	return Outcome{
		Text:      result.Partial,
		Value:     result.Value.Any,
		Carryover: result.Carryover.Any,
		Note:      result.Message,
		Failed:    p.end.Code != "",
		Usage:     p.end.Usage,
	}
}

// level counts the parts that this part is inside.
func (p *part) level() int { return strings.Count(p.begin.Key, ".") }

func partPath(step, key string) string { return step + "#" + key }

func (h *history) applyToPart(s *step, e entry) {
	p := s.partsByKey[e.Key]
	if p == nil {
		if s.partsByKey == nil {
			s.partsByKey = map[string]*part{}
		}
		p = &part{begin: e, beginSeq: h.length, firstBegunAt: e.at}
		h.cache.held += partMemory
		s.parts = append(s.parts, p)
		s.partsByKey[e.Key] = p
	}

	switch e.kind {
	case entryPart:
		p.begin = e
		p.end = entry{}
		p.updateEffects()
		p.spent = api.Usage{Host: p.spent.Host, Session: p.spent.Session}
		if e.Part == api.PartTurn {
			h.openCall(s, e)
		}
	case entryAct:
		p.acts++
		if e.text.Message != "" {
			p.effects = append(p.effects, h.effects.add(s, e))
		}
	case entrySpend:
		p.spent = plus(e.Usage, p.spent)
		h.addUsage(s, e)
		if s.invocation > 0 {
			h.invocations[s.invocation-1].Usage = p.spent
		}
	case entryDone:
		p.end = e
		p.end.Usage = plus(e.Usage, p.spent)
		p.endSeq = h.length
		p.updateEffects()
		s.flow.noteSeen(e.Seen)
		if p.hasOutcome() {
			h.recoveries = 0
		}
		if p.begin.Part != api.PartPermission { // the turn around it goes on
			h.charge(s, e)
		}
	}
}

// Part returns the outcome of a part, and calls work only if the log has none. An error is not an outcome.
//
// work runs without the run's lock, once the start of the part is on disk. If the run is on hold or its owner is
// stopping, Part interrupts the attempt instead, and the step begins again later.
func (s *Step) Part(ctx context.Context, about Part, work func() (Outcome, error)) (Outcome, error) {
	reserveErr := s.Reserve(len(about.System) + len(about.Prompt))
	if err := cmp.Or(s.fault, reserveErr); err != nil {
		return Outcome{}, err
	}

	var (
		p      *part
		logged *Outcome
	)
	err := s.updateRun(ctx, func(r *run) {
		p = s.step.partsByKey[about.Key]
		if p != nil && p.hasOutcome() {
			logged = new(p.outcome(r.cache))
			return
		}
		// If either check fails, it has cancelled the attempt's context.
		if s.mayContinue() && (about.Kind != api.PartTurn || r.mayCall()) {
			p = s.beginPart(about)
		}
	})
	if err != nil {
		return Outcome{}, err
	}
	if logged != nil {
		return *logged, nil
	}
	return s.runPart(ctx, p, about.Name, work)
}

// runPart does the work of a part that has begun, and logs how it ended. The caller does not hold the run's lock.
func (s *Step) runPart(ctx context.Context, p *part, name string, work func() (Outcome, error)) (Outcome, error) {
	var outcome Outcome
	err := s.Sync(ctx)
	if err == nil {
		outcome, err = work()
	}
	if ctx.Err() != nil { // the part stays open
		return outcome, context.Cause(ctx)
	}
	if err == nil {
		err = checkDepth("the result of "+name, measure(outcome.Value))
	}
	if err != nil {
		outcome.Value = nil
	}

	cancelled := s.updateRun(ctx, func(r *run) {
		s.endPart(p, outcome, err)
		outcome = p.outcome(r.cache)
	})
	return outcome, cmp.Or(cancelled, err)
}

// beginPart makes a part the current one. A part that was interrupted keeps its "part" entry, unless it is a turn:
// the model is then called again, and that call must be counted.
func (s *Step) beginPart(about Part) *part {
	if p := s.step.partsByKey[about.Key]; p == nil || !p.isOpen() || about.Kind == api.PartTurn {
		s.run.log(entry{
			kind:  entryPart,
			step:  s.Path(),
			facts: facts{Key: about.Key, Name: about.Name, Part: about.Kind, Usage: api.Usage{Model: about.Model}},
			text:  &text{System: about.System, Prompt: about.Prompt, Message: about.Note},
		})
	}
	s.openParts = append(s.openParts, s.step.partsByKey[about.Key])
	return s.currentPart()
}

// endPart logs how the current part ended, and clears what the attempt showed of it.
func (s *Step) endPart(p *part, outcome Outcome, err error) {
	e := entry{
		kind:  entryDone,
		step:  s.Path(),
		facts: facts{Key: p.begin.Key, Usage: less(s.usage, p.spent), WaitedMS: s.waitedMS, Tolerated: outcome.Failed},
		text: &text{
			Partial:   outcome.Text,
			Value:     jsonval.Value{Any: outcome.Value},
			Carryover: jsonval.Value{Any: outcome.Carryover},
			Reasoning: s.reasoning,
			Message:   outcome.Note,
		},
	}
	e.Approval = s.approval
	e.Seen = outcome.Seen
	isInsideTurn := p.begin.Part == api.PartPermission
	if isInsideTurn {
		e.Usage = api.Usage{}
	}
	if err != nil {
		failure := op.AsError(err, api.CodeNodeFailed)
		e.Code = failure.Code
		e.Tolerated = false
		e.text.Message = failure.Message
		e.text.Partial = s.output
	} else if outcome.Failed {
		e.Code = api.CodeNodeFailed
	}
	s.run.log(e)

	s.openParts = s.openParts[:len(s.openParts)-1]
	s.acting = false
	s.phase = api.StepRunning
	s.approval = ""
	if isInsideTurn {
		return
	}
	s.output = ""
	s.reasoning = ""
	s.note = ""
	s.usage = api.Usage{}
	s.waitedMS = 0
}

// currentPart returns the innermost part under way, or nil.
func (s *Step) currentPart() *part {
	if len(s.openParts) == 0 {
		return nil
	}
	return s.openParts[len(s.openParts)-1]
}

// mayContinue reports whether the attempt may do more work. If it may not, mayContinue interrupts the attempt, and
// the scheduler starts the step again when it can.
func (s *Step) mayContinue() bool {
	if !s.acquireForWork() {
		s.step.yielded = true
		s.cancel(errSuspended)
		return false
	}
	return true
}

// acquireForWork takes back the permit, the lanes and the slot that were given up during a wait. It reports false
// if one of them is not free, or if no new work is wanted.
func (s *Step) acquireForWork() bool {
	r := s.run
	if r.hold != "" || r.manager.draining.Load() {
		return false
	}
	if !r.acquirePermit() {
		return false
	}
	if !s.hasSlot && !s.step.hasFreeSlot() {
		return false
	}
	if !s.step.flow.takeLanes() {
		return false
	}
	s.setSlot(true)
	return true
}

// Interruptions returns the path of the current part, and how often it began to act and was cut off.
func (s *Step) Interruptions() (path string, times int) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return partPath(s.Path(), s.currentPart().begin.Key), s.currentPart().acts
}

// Act logs that the current part is about to have a side effect, and returns once that is on disk. An owner that is
// stopping then gives the part time to finish.
func (s *Step) Act(ctx context.Context) error {
	if err := s.logAct(ctx, entry{}); err != nil {
		return err
	}
	return s.Sync(ctx)
}

func (s *Step) logAct(ctx context.Context, act entry) error {
	act.kind = entryAct
	act.step = s.Path()
	return s.updateRun(ctx, func(r *run) {
		if s.mayContinue() {
			s.acting = true
			act.Key = s.currentPart().begin.Key
			r.log(act)
		}
	})
}

// PartReport is a part with its progress. BeganAt and EndedAt are sequence numbers in the log, which order it
// among the parts of all steps.
type PartReport struct {
	Key, Name, Prompt string
	Kind              api.PartKind
	Outcome
	// Session is the coding agent's session in which a turn took place, even if it was interrupted.
	Session          string
	Done             bool
	BeganAt, EndedAt int
	Began, Ended     time.Time
}

func (p *part) report(c *cache) PartReport {
	return PartReport{
		Key:     p.begin.Key,
		Name:    p.begin.Name,
		Kind:    p.begin.Part,
		Prompt:  c.load(p.begin.text).Prompt,
		Outcome: p.outcome(c),
		Session: p.spent.Session,
		Done:    p.hasOutcome(),
		BeganAt: p.beginSeq,
		EndedAt: p.endSeq,
		Began:   p.begin.at,
		Ended:   p.end.at,
	}
}

// HasBegun reports whether a part has begun, in this attempt or an earlier one.
func (s *Step) HasBegun(key string) bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.step.partsByKey[key] != nil
}

// BeganAt returns when a part first began, or the zero time if it has not.
func (s *Step) BeganAt(key string) time.Time {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if p := s.step.partsByKey[key]; p != nil {
		return p.firstBegunAt
	}
	return time.Time{}
}

// Parts returns the step's parts so far, in order.
func (s *Step) Parts() []PartReport {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.step.partReports()
}

func (s *step) partReports() []PartReport {
	reports := make([]PartReport, len(s.parts))
	for i, p := range s.parts {
		reports[i] = p.report(s.flow.state.cache)
	}
	return reports
}

// detail returns the part's text so far. live is the step's attempt under way, or nil.
func (p *part) detail(c *cache, live *Step) api.StepDetail {
	sent := c.load(p.begin.text)
	detail := api.StepDetail{System: sent.System, Prompt: sent.Prompt}
	if p.isOpen() {
		if live != nil && live.currentPart() == p {
			detail.Output = live.output
			detail.Reasoning = live.reasoning
		}
		return detail
	}

	result := c.load(p.end.text)
	detail.Output = result.Partial
	detail.Reasoning = result.Reasoning
	if !p.hasOutcome() {
		detail.Error = p.end.failure()
	} else if result.Value.Any != nil && (p.begin.Part == api.PartTurn || result.Partial == "") {
		detail.Output = strings.TrimSpace(result.Partial + "\n\n" + jsonval.Pretty(result.Value.Any))
	}
	return detail
}
