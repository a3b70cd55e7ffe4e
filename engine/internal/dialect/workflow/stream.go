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

// event is an event of the stream. Its position in the run's log orders it, and tells whether it has been sent.
type event struct {
	position int
	name     string
	data     taskEvent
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

// events returns the events of all tasks, in the order in which they happened.
func (e execution) events() (events []event) {
	tasks := e.tasks()
	for i, t := range tasks {
		data := taskEvent{ID: t.ID, Title: t.Title, Progress: i + 1, Total: len(tasks)}
		if len(t.Parts) > 0 || t.ended() {
			events = append(events, event{position: cmp.Or(t.BeganAt, t.EndedAt), name: "task-start", data: data})
		}
		for _, part := range t.Parts {
			events = append(events, eventsOf(part, data)...)
		}
		switch t.Status {
		case api.StepCompleted:
			events = append(events, event{position: t.EndedAt, name: "task-complete", data: data})
		case api.StepFailed:
			data.Error = t.Error.Message
			events = append(events, event{position: t.EndedAt, name: "task-fail", data: data})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.position - b.position })
	return events
}

// eventsOf returns the events of one part of a task. The base argument holds the fields that identify the task.
func eventsOf(part run.PartReport, base taskEvent) []event {
	if part.Kind == api.PartStage {
		return stageEvents(part, base)
	}
	if !part.Done || part.Text == "" {
		return nil
	}
	base.Message = fmt.Sprintf("%.500s", part.Text)
	if part.Kind == api.PartTool {
		base.Tool = part.Name
	}
	return []event{{position: part.EndedAt, name: "agent-chatter", data: base}}
}

// stageEvents returns the start of a worker's or a reviewer's stage, and its end if it has ended.
func stageEvents(stage run.PartReport, data taskEvent) []event {
	// A stage's key is its kind followed by the number of the attempt.
	number, isReview := strings.CutPrefix(strings.TrimPrefix(stage.Key, agent.WorkStage), agent.ReviewStage)
	data.Attempt, _ = strconv.Atoi(number)
	role := "worker"
	if isReview {
		role = "qc"
	}

	start := event{position: stage.BeganAt, name: role + "-start", data: data}
	if !stage.Done {
		return []event{start}
	}

	if isReview {
		verdict := agent.VerdictOf(stage.Outcome)
		data.Passed = &verdict.Passed
		data.Score = &verdict.Score
		if !verdict.Passed {
			data.Gap = &gap{
				Feedback: verdict.Feedback,
				Issues:   append([]string{}, verdict.Issues...),
				Fixes:    append([]string{}, verdict.Fixes...),
			}
		}
	} else if stage.Failed {
		data.Error = stage.Note
	}
	return []event{start, {position: stage.EndedAt, name: role + "-complete", data: data}}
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

// stream sends every past event and then each new one, so a client that connects late misses nothing.
func (s Services) stream(ctx context.Context, _ op.Origin, in executionReference) (op.Stream, error) {
	e, err := s.find(ctx, in, 0)
	return func(send func(event string, data any) error) error { return s.sendEvents(ctx, in, e, send) }, err
}

// sendEvents sends the events of an execution until it ends, the client leaves or a send fails.
func (s Services) sendEvents(
	ctx context.Context, in executionReference, e execution, send func(event string, data any) error,
) error {
	if err := send("init", e.state()); err != nil {
		return err
	}

	first := firstEvent{ID: api.ExecutionID(e.ID), Total: len(e.tasks()), Start: unixMillis(e.CreatedAt)}
	if err := send("execution-start", first); err != nil {
		return err
	}

	sentUpTo := -1
	for ctx.Err() == nil {
		// Several events can share a position, so compare with the position at which this round began.
		alreadySent := sentUpTo
		for _, event := range e.events() {
			if event.position <= alreadySent {
				continue
			}
			if err := send(event.name, event.data); err != nil {
				return err
			}
			sentUpTo = event.position
		}
		if e.Status.Ended() {
			return s.sendLastEvent(ctx, in, send)
		}

		var err error
		if e, err = s.find(ctx, in, e.Revision); err != nil {
			return err
		}
	}
	return nil
}

// sendLastEvent sends the last event of the stream, with the results and the deliverables.
func (s Services) sendLastEvent(
	ctx context.Context, in executionReference, send func(event string, data any) error,
) error {
	e, files, err := s.deliverables(ctx, in)
	if err != nil {
		return err
	}

	totals := e.summary()
	name := "execution-complete"
	last := lastEvent{
		ID:           totals.ID,
		Status:       totals.Status,
		Successful:   totals.Successful,
		Failed:       totals.Failed,
		Duration:     totals.Duration,
		Deliverables: describe(e, files, false),
		Results:      []taskExecution{},
	}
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
