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

// execution is a run, read as the peer's record of a workflow.
type execution struct{ run.Tasks }

func (e execution) status() string {
	if e.Status.Ended() {
		return string(e.Status)
	}
	return "running"
}

// task is one of an execution.
type task struct{ run.TaskReport }

func (e execution) tasks() []task {
	tasks := make([]task, len(e.Tasks.Tasks))
	for i, report := range e.Tasks.Tasks {
		tasks[i] = task{report}
	}
	return tasks
}

// status adds skipped and cancelled to the peer's words, which have none for those.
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

// stages returns those of one kind that are done.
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

// output is the last that a worker gave, accepted or not.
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

func millis(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.UnixMilli())
}

func took(from, to time.Time) int64 {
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
	d := taskExecution{
		NodeID: api.ExecutionID(e.ID) + "-" + t.ID, ID: t.ID, Title: t.Title, Duration: took(t.Began, t.Ended), Timestamp: t.Ended,
		Status:   cmp.Or(map[api.StepStatus]string{api.StepCompleted: "success", api.StepFailed: "failure"}[t.Status], t.status()),
		Tokens:   tokens{t.Usage.PromptTokens, t.Usage.CompletionTokens, t.Usage.PromptTokens + t.Usage.CompletionTokens},
		Attempts: len(t.stages(agent.WorkStage)), History: t.verdicts(),
	}
	for _, p := range t.Parts {
		if p.Kind == api.PartTool {
			d.ToolCalls++
		}
	}
	if n := len(d.History); n > 0 {
		d.Passed, d.Score = &d.History[n-1].Passed, &d.History[n-1].Score
	}
	if notice, given := jsonval.Member(t.Result, "notice"); given {
		d.Notice = jsonval.Text(notice)
	}
	if t.Error != nil {
		d.Error = t.Error.Message
	}
	return d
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
	s := summary{
		ID: api.ExecutionID(e.ID), ExecutionID: api.ExecutionID(e.ID), PlanID: e.Version, Status: e.status(),
		Start: millis(e.CreatedAt), End: millis(e.EndedAt), Duration: took(e.CreatedAt, e.EndedAt),
	}
	counts := map[api.StepStatus]int{}
	for _, t := range e.tasks() {
		d := e.describe(t)
		counts[t.Status]++
		s.Total, s.Tokens, s.ToolCalls = s.Total+1, s.Tokens+d.Tokens.Total, s.ToolCalls+d.ToolCalls
	}
	if s.Successful, s.Failed, s.Skipped = counts[api.StepCompleted], counts[api.StepFailed], counts[api.StepSkipped]; e.Error != nil {
		s.Error = e.Error.Message
	}
	return s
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
	r := report{ID: api.ExecutionID(e.ID), RunID: e.ID, Status: e.status(), Hold: string(e.Hold), Summary: e.summary(), Tasks: []plannedTask{}, Executions: []taskExecution{}}
	for _, t := range e.tasks() {
		if r.Tasks = append(r.Tasks, plannedTask{t.ID, t.Title, t.status(), t.Dependencies}); t.status() != "pending" {
			r.Executions = append(r.Executions, e.describe(t))
		}
	}
	r.TotalTasks, r.TotalTokens = r.Summary.Total, r.Summary.Tokens
	return r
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
	s := state{ID: api.ExecutionID(e.ID), Status: e.status(), Tasks: map[string]string{}, Start: millis(e.CreatedAt), End: millis(e.EndedAt), Cancelled: e.Status == api.RunCancelled}
	for _, t := range e.tasks() {
		if s.Tasks[t.ID] = t.status(); t.status() == "executing" {
			s.Current = &t.ID
		}
	}
	return s
}

func (s Services) state(ctx context.Context, _ op.Origin, in reference) (state, error) {
	e, err := s.find(ctx, in, 0)
	return e.state(), err
}
