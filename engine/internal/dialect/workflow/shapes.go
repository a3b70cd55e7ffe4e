package workflow

import (
	"cmp"
	"context"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// execution is the run of a task list. Its methods present the run as M.I.M.I.R's record of a workflow.
type execution struct{ run.Tasks }

func (e execution) status() string {
	if e.Status.Ended() {
		return string(e.Status)
	}
	return "running"
}

// task is one task of an execution.
type task struct{ run.TaskReport }

func (e execution) tasks() []task {
	tasks := make([]task, len(e.Tasks.Tasks))
	for i, report := range e.Tasks.Tasks {
		tasks[i] = task{TaskReport: report}
	}
	return tasks
}

// status returns the task's status in M.I.M.I.R's words.
// It can also be skipped or cancelled, for which M.I.M.I.R has no words.
func (t task) status() string {
	switch t.Status {
	case api.StepPending, api.StepQueued:
		return "pending"
	case api.StepRunning, api.StepRetrying:
		return "executing"
	}
	return string(t.Status)
}

func (t task) ended() bool { return t.Status == api.StepCompleted || t.Status == api.StepFailed }

// outcome is status, but with the words that M.I.M.I.R uses in the record of a finished task.
func (t task) outcome() string {
	switch t.Status {
	case api.StepCompleted:
		return "success"
	case api.StepFailed:
		return "failure"
	}
	return t.status()
}

// stages returns the task's finished stages of one kind.
func (t task) stages(kind string) (stages []run.PartReport) {
	for _, p := range t.Parts {
		if p.Kind == api.PartStage && strings.HasPrefix(p.Key, kind) && p.Done {
			stages = append(stages, p)
		}
	}
	return stages
}

func (t task) verdicts() (verdicts []agent.Verdict) {
	for _, review := range t.stages(agent.ReviewStage) {
		verdicts = append(verdicts, agent.VerdictOf(review.Outcome))
	}
	return verdicts
}

// output returns the task's accepted result, or else the last output of its worker.
func (t task) output() (output string) {
	for _, work := range t.stages(agent.WorkStage) {
		if !work.Failed {
			output = work.Text
		}
	}
	if t.Result != nil {
		accepted, _ := jsonval.Member(t.Result, "output")
		return jsonval.Pretty(accepted)
	}
	return output
}

// unixMillis returns a time as Unix milliseconds, or nil for the zero time.
func unixMillis(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.UnixMilli())
}

// elapsedMS returns the milliseconds between two times. If the second is zero, it counts until now.
func elapsedMS(from, to time.Time) int64 {
	if from.IsZero() {
		return 0
	}
	return cmp.Or(to, time.Now()).Sub(from).Milliseconds()
}

type tokens struct {
	Input  int `json:"input"`
	Output int `json:"output"`
	Total  int `json:"total"`
}

type taskExecution struct {
	NodeID    string          `json:"nodeId"`
	ID        string          `json:"taskId"`
	Title     string          `json:"taskTitle"`
	Status    string          `json:"status"`
	Duration  int64           `json:"duration"`
	Tokens    tokens          `json:"tokens"`
	ToolCalls int             `json:"toolCalls"`
	Attempts  int             `json:"attemptNumber"`
	Passed    *bool           `json:"qcPassed,omitempty"`
	Score     *float64        `json:"qcScore,omitempty"`
	History   []agent.Verdict `json:"qcVerificationHistory,omitempty"`
	Timestamp time.Time       `json:"timestamp,omitzero"`
	Error     string          `json:"error,omitempty"`
	Notice    string          `json:"notice,omitempty"`
	Output    string          `json:"output,omitempty"`
}

func (e execution) describe(t task) taskExecution {
	record := taskExecution{
		NodeID:    api.ExecutionID(e.ID) + "-" + t.ID,
		ID:        t.ID,
		Title:     t.Title,
		Duration:  elapsedMS(t.Began, t.Ended),
		Timestamp: t.Ended,
		Status:    t.outcome(),
		Tokens: tokens{
			Input:  t.Usage.PromptTokens,
			Output: t.Usage.CompletionTokens,
			Total:  t.Usage.PromptTokens + t.Usage.CompletionTokens,
		},
		Attempts: len(t.stages(agent.WorkStage)),
		History:  t.verdicts(),
	}
	for _, part := range t.Parts {
		if part.Kind == api.PartTool {
			record.ToolCalls++
		}
	}
	if n := len(record.History); n > 0 {
		record.Passed = &record.History[n-1].Passed
		record.Score = &record.History[n-1].Score
	}
	if notice, given := jsonval.Member(t.Result, "notice"); given {
		record.Notice = jsonval.Text(notice)
	}
	if t.Error != nil {
		record.Error = t.Error.Message
	}
	return record
}

type summary struct {
	ID           string        `json:"id"`
	ExecutionID  string        `json:"executionId"`
	PlanID       string        `json:"planId"`
	Status       string        `json:"status"`
	Start        *int64        `json:"startTime"`
	End          *int64        `json:"endTime"`
	Duration     int64         `json:"duration"`
	Total        int           `json:"tasksTotal"`
	Successful   int           `json:"tasksSuccessful"`
	Failed       int           `json:"tasksFailed"`
	Skipped      int           `json:"tasksSkipped"`
	Tokens       int           `json:"tokensTotal"`
	ToolCalls    int           `json:"toolCalls"`
	Error        string        `json:"error,omitempty"`
	Deliverables []deliverable `json:"deliverables,omitzero"`
}

func (e execution) summary() summary {
	out := summary{
		ID:          api.ExecutionID(e.ID),
		ExecutionID: api.ExecutionID(e.ID),
		PlanID:      e.Version,
		Status:      e.status(),
		Start:       unixMillis(e.CreatedAt),
		End:         unixMillis(e.EndedAt),
		Duration:    elapsedMS(e.CreatedAt, e.EndedAt),
	}
	counts := map[api.StepStatus]int{}
	for _, t := range e.tasks() {
		record := e.describe(t)
		counts[t.Status]++
		out.Total++
		out.Tokens += record.Tokens.Total
		out.ToolCalls += record.ToolCalls
	}

	out.Successful = counts[api.StepCompleted]
	out.Failed = counts[api.StepFailed]
	out.Skipped = counts[api.StepSkipped]
	if e.Error != nil {
		out.Error = e.Error.Message
	}
	return out
}

type plannedTask struct {
	ID           string   `json:"id"`
	Title        string   `json:"title"`
	Status       string   `json:"status"`
	Dependencies []string `json:"dependencies,omitempty"`
}

type report struct {
	ID          string          `json:"executionId"`
	RunID       string          `json:"run_id"`
	Status      string          `json:"status"`
	Approvals   int             `json:"pendingApprovals"`
	Hold        string          `json:"hold,omitempty"`
	Summary     summary         `json:"summary"`
	Tasks       []plannedTask   `json:"tasks"`
	Executions  []taskExecution `json:"taskExecutions"`
	TotalTasks  int             `json:"totalTasks"`
	TotalTokens int             `json:"totalTokens"`
}

func (e execution) report() report {
	out := report{
		ID:         api.ExecutionID(e.ID),
		RunID:      e.ID,
		Status:     e.status(),
		Hold:       string(e.Hold),
		Summary:    e.summary(),
		Tasks:      []plannedTask{},
		Executions: []taskExecution{},
	}
	for _, t := range e.tasks() {
		out.Tasks = append(out.Tasks, plannedTask{ID: t.ID, Title: t.Title, Status: t.status(), Dependencies: t.Dependencies})
		if t.status() != "pending" {
			out.Executions = append(out.Executions, e.describe(t))
		}
	}

	out.TotalTasks = out.Summary.Total
	out.TotalTokens = out.Summary.Tokens
	return out
}

type state struct {
	ID        string            `json:"executionId"`
	Status    string            `json:"status"`
	Tasks     map[string]string `json:"taskStatuses"`
	Current   *string           `json:"currentTaskId"`
	Start     *int64            `json:"startTime"`
	End       *int64            `json:"endTime"`
	Cancelled bool              `json:"cancelled"`
}

func (e execution) state() state {
	out := state{
		ID:        api.ExecutionID(e.ID),
		Status:    e.status(),
		Tasks:     map[string]string{},
		Start:     unixMillis(e.CreatedAt),
		End:       unixMillis(e.EndedAt),
		Cancelled: e.Status == api.RunCancelled,
	}
	for _, t := range e.tasks() {
		out.Tasks[t.ID] = t.status()
		if t.status() == "executing" {
			out.Current = &t.ID
		}
	}
	return out
}

func (s Services) state(ctx context.Context, _ op.Origin, in executionReference) (state, error) {
	e, err := s.find(ctx, in, 0)
	return e.state(), err
}
