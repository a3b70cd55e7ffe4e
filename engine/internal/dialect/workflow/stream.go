package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/run"
	"mimir/engine/op"
)

// event has its place in the run's log, which orders it and says whether it was sent.
type event struct {
	at   int
	name string
	data taskEvent
}

type taskEvent struct {
	ID       string   `json:"taskId"`
	Title    string   `json:"taskTitle"`
	Progress int      `json:"progress"`
	Total    int      `json:"total"`
	Attempt  int      `json:"attemptNumber,omitempty"`
	Passed   *bool    `json:"passed,omitempty"`
	Score    *float64 `json:"score,omitempty"`
	Gap      *gap     `json:"gap,omitempty"`
	Tool     string   `json:"tool,omitempty"`
	Message  string   `json:"message,omitempty"`
	Error    string   `json:"error,omitempty"`
}

type gap struct {
	Feedback string   `json:"feedback"`
	Issues   []string `json:"issues"`
	Fixes    []string `json:"requiredFixes"`
}

// events returns those of the tasks, in the order in which they happened.
func (e execution) events() (events []event) {
	tasks := e.tasks()
	for i, t := range tasks {
		about := taskEvent{ID: t.ID, Title: t.Title, Progress: i + 1, Total: len(tasks)}
		if len(t.Parts) > 0 || t.ended() {
			events = append(events, event{cmp.Or(t.BeganAt, t.EndedAt), "task-start", about})
		}
		for _, p := range t.Parts {
			events = append(events, eventsOf(p, about)...)
		}
		switch t.Status {
		case api.StepCompleted:
			events = append(events, event{t.EndedAt, "task-complete", about})
		case api.StepFailed:
			about.Error = t.Error.Message
			events = append(events, event{t.EndedAt, "task-fail", about})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at - b.at })
	return events
}

func eventsOf(p run.PartReport, about taskEvent) (events []event) {
	if p.Kind != api.PartStage {
		if about.Message = fmt.Sprintf("%.500s", p.Text); p.Kind == api.PartTool {
			about.Tool = p.Name
		}
		if p.Done && p.Text != "" {
			events = append(events, event{p.EndedAt, "agent-chatter", about})
		}
		return events
	}
	number, isReview := strings.CutPrefix(strings.TrimPrefix(p.Key, agent.WorkStage), agent.ReviewStage)
	about.Attempt, _ = strconv.Atoi(number) // a stage's key ends in it
	who := "worker"
	if isReview {
		who = "qc"
	}
	events = []event{{p.BeganAt, who + "-start", about}}
	switch verdict := agent.VerdictOf(p.Outcome); {
	case !p.Done:
		return events
	case isReview:
		if about.Passed, about.Score = &verdict.Passed, &verdict.Score; !verdict.Passed {
			about.Gap = &gap{verdict.Feedback, append([]string{}, verdict.Issues...), append([]string{}, verdict.Fixes...)}
		}
	case p.Failed:
		about.Error = p.Note
	}
	return append(events, event{p.EndedAt, who + "-complete", about})
}

type lastEvent struct {
	ID           string          `json:"executionId"`
	Status       string          `json:"status"`
	Successful   int             `json:"successful"`
	Failed       int             `json:"failed"`
	Duration     int64           `json:"totalDuration"`
	Deliverables []deliverable   `json:"deliverables"`
	Results      []taskExecution `json:"results"`
}

type firstEvent struct {
	ID    string `json:"executionId"`
	Total int    `json:"totalTasks"`
	Start *int64 `json:"startTime"`
}

// stream sends all that has happened and then what does, so a client that comes late misses nothing.
func (s Services) stream(ctx context.Context, _ op.Origin, in reference) (op.Stream, error) {
	e, err := s.find(ctx, in, 0)
	return func(send func(event string, data any) error) error {
		err := cmp.Or(send("init", e.state()), send("execution-start", firstEvent{api.ExecutionID(e.ID), len(e.tasks()), millis(e.CreatedAt)}))
		for sent := -1; err == nil && ctx.Err() == nil; e, err = s.find(ctx, in, e.Revision) {
			before := sent
			for _, event := range e.events() {
				if event.at > before {
					sent, err = event.at, cmp.Or(err, send(event.name, event.data))
				}
			}
			if err != nil || e.Status.Ended() {
				return cmp.Or(err, s.conclude(ctx, in, send))
			}
		}
		return err
	}, err
}

func (s Services) conclude(ctx context.Context, in reference, send func(event string, data any) error) error {
	e, files, err := s.deliverables(ctx, in)
	if err != nil {
		return err
	}
	sum, name := e.summary(), "execution-complete"
	last := lastEvent{sum.ID, sum.Status, sum.Successful, sum.Failed, sum.Duration, describe(e, files, false), []taskExecution{}}
	for _, t := range e.tasks() {
		result := e.describe(t)
		result.Output = t.output()
		last.Results = append(last.Results, result)
	}
	if e.Status == api.RunCancelled {
		name = "execution-cancelled"
	}
	return send(name, last)
}
