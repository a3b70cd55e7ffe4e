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
	// Key is its own within the step. That of a part inside another starts with the outer key and a dot.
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
	Note      string // replaces the part's
	Failed    bool
	api.Usage
}

// part is a Part as the log has it.
type part struct {
	begin, end entry // end has no kind while the part is open
	// beganAt and endedAt are places in the log.
	beganAt, endedAt int
	acts             int
}

func (p *part) open() bool { return p.end.kind == "" }

// settled tells an outcome, even a bad one, from an error that another attempt may get past.
func (p *part) settled() bool { return !p.open() && (p.end.Code == "" || p.end.Tolerated) }

func (p *part) outcome(c *cache) Outcome {
	if p.open() {
		return Outcome{}
	}
	said := c.load(p.end.text)
	return Outcome{
		Text: said.Partial, Value: said.Value.Any, Carryover: said.Carryover.Any,
		Note: said.Message, Failed: p.end.Code != "", Usage: p.end.Usage,
	}
}

func (p *part) level() int { return strings.Count(p.begin.Key, ".") }

func partPath(step, key string) string { return step + "#" + key }

func (h *history) applyToPart(s *step, e entry) {
	p := s.partsByKey[e.Key]
	if p == nil {
		if s.partsByKey == nil {
			s.partsByKey = map[string]*part{}
		}
		p = &part{begin: e, beganAt: h.length}
		h.cache.held += partMemory
		s.parts, s.partsByKey[e.Key] = append(s.parts, p), p
	}
	switch e.kind {
	case entryPart:
		if p.begin, p.end = e, (entry{}); e.Part == api.PartTurn {
			h.openCall(s, e)
		}
	case entryAct:
		p.acts++
	case entryDone:
		if p.end, p.endedAt = e, h.length; p.settled() {
			h.strikes = 0
		}
		h.charge(s, e)
	}
}

// Part returns the outcome of a part, and does the work only if it has none. An
// error is no outcome. Between parts, a pause or a stop takes the step away.
func (s *Step) Part(ctx context.Context, about Part, work func() (Outcome, error)) (Outcome, error) {
	if err := cmp.Or(s.fault, s.Reserve(len(about.System)+len(about.Prompt))); err != nil {
		return Outcome{}, err
	}
	var (
		p     *part
		known *Outcome
	)
	err := s.locked(ctx, func(r *run) {
		if p = s.step.partsByKey[about.Key]; p != nil && p.settled() {
			known = new(p.outcome(r.cache))
		} else if s.mayGoOn() && (about.Kind != api.PartTurn || r.mayCall()) {
			p = s.begin(about)
		}
	})
	if err != nil {
		return Outcome{}, err
	} else if known != nil {
		return *known, nil
	}
	var outcome Outcome
	if err = s.Sync(ctx); err == nil {
		outcome, err = work()
	}
	if ctx.Err() != nil {
		return outcome, context.Cause(ctx)
	}
	if err == nil {
		err = checkDepth("the result of "+about.Name, measure(outcome.Value))
	}
	if err != nil {
		outcome.Value = nil
	}
	lost := s.locked(ctx, func(r *run) {
		s.end(p, outcome, err)
		outcome = p.outcome(r.cache)
	})
	return outcome, cmp.Or(lost, err)
}

func (s *Step) begin(about Part) *part {
	if p := s.step.partsByKey[about.Key]; p == nil || !p.open() || about.Kind == api.PartTurn {
		s.run.log(entry{
			kind: entryPart, step: s.Path(), facts: facts{Key: about.Key, Name: about.Name, Part: about.Kind, Usage: api.Usage{Model: about.Model}},
			text: &text{System: about.System, Prompt: about.Prompt, Message: about.Note},
		})
	}
	s.within = append(s.within, s.step.partsByKey[about.Key])
	return s.current()
}

func (s *Step) end(p *part, outcome Outcome, err error) {
	e := entry{
		kind: entryDone, step: s.Path(), facts: facts{Key: p.begin.Key, Usage: s.usage, WaitedMS: s.waitedMS, Tolerated: outcome.Failed},
		text: &text{
			Partial: outcome.Text, Value: jsonval.Value{Any: outcome.Value}, Carryover: jsonval.Value{Any: outcome.Carryover},
			Reasoning: s.reasoning, Message: outcome.Note,
		},
	}
	if e.Approval = s.approval; err != nil {
		failure := op.AsError(err, api.CodeNodeFailed)
		e.Code, e.Tolerated, e.text.Message, e.text.Partial = failure.Code, false, failure.Message, s.output
	} else if outcome.Failed {
		e.Code = api.CodeNodeFailed
	}
	s.run.log(e)
	s.within, s.acting = s.within[:len(s.within)-1], false
	s.phase, s.approval, s.output, s.reasoning, s.note, s.usage, s.waitedMS = api.StepRunning, "", "", "", "", api.Usage{}, 0
}

// current returns the innermost part under way, or nil.
func (s *Step) current() *part {
	if len(s.within) == 0 {
		return nil
	}
	return s.within[len(s.within)-1]
}

// mayGoOn takes back the place that the step gave up to wait. If it cannot, or
// no new work is wanted, it hands the step back to the scheduler.
func (s *Step) mayGoOn() bool {
	r := s.run
	if r.hold != "" || r.manager.draining.Load() || !r.enter() || !s.placed && !s.step.hasRoom() || !s.step.flow.takePlaces() {
		s.step.yielded = true
		s.cancel(errSuspended)
		return false
	}
	s.place(true)
	return true
}

// place counts the step against max_parallelism, or stops doing so.
func (s *Step) place(placed bool) {
	if placed && !s.placed {
		s.step.occupy(1)
	} else if s.placed && !placed {
		s.step.occupy(-1)
	}
	s.placed = placed
}

// Acted returns the path of the current part, and how often it began to act and was cut off.
func (s *Step) Acted() (path string, times int) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return partPath(s.Path(), s.current().begin.Key), s.current().acts
}

// Act returns once it is on disk that the current part is about to change the
// world. A stopping owner then gives it time to finish.
func (s *Step) Act(ctx context.Context) error {
	err := s.locked(ctx, func(r *run) {
		if s.mayGoOn() {
			s.acting = true
			r.log(entry{kind: entryAct, step: s.Path(), facts: facts{Key: s.current().begin.Key}})
		}
	})
	if err != nil {
		return err
	}
	return s.Sync(ctx)
}

// PartReport is a part as far as it has come. Its places in the log order it among those of all steps.
type PartReport struct {
	Key, Name, Prompt string
	Kind              api.PartKind
	Outcome
	Done             bool
	BeganAt, EndedAt int
	Began, Ended     time.Time
}

func (p *part) report(c *cache) PartReport {
	return PartReport{
		Key: p.begin.Key, Name: p.begin.Name, Kind: p.begin.Part,
		Prompt: c.load(p.begin.text).Prompt, Outcome: p.outcome(c), Done: p.settled(),
		BeganAt: p.beganAt, EndedAt: p.endedAt, Began: p.begin.at, Ended: p.end.at,
	}
}

// HasBegun reports whether a part has begun, in this attempt or an earlier one.
func (s *Step) HasBegun(key string) bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.step.partsByKey[key] != nil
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

func (p *part) detail(c *cache, live *Step) api.StepDetail {
	sent := c.load(p.begin.text)
	detail := api.StepDetail{System: sent.System, Prompt: sent.Prompt}
	switch {
	case p.open() && live != nil && live.current() == p:
		detail.Output, detail.Reasoning = live.output, live.reasoning
	case !p.open():
		said := c.load(p.end.text)
		if detail.Output, detail.Reasoning = said.Partial, said.Reasoning; !p.settled() {
			detail.Error = p.end.failure()
		} else if said.Value.Any != nil && (p.begin.Part == api.PartTurn || said.Partial == "") {
			detail.Output = strings.TrimSpace(said.Partial + "\n\n" + jsonval.Pretty(said.Value.Any))
		}
	}
	return detail
}
