package agentgraph

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const (
	longestWait = 24 * time.Hour
	// shownInvocations bounds the model calls that a run lists; its receipt has them all.
	shownInvocations = 50
	activeClass      = "sqlite_run_log"
	cancellation     = "immediate; model calls in flight are dropped"
)

// runRecord is a run as agents see it.
type runRecord struct {
	FinalState any `json:"final_state"`

	RunID        string `json:"run_id"`
	Trace        string `json:"trace"`
	GraphID      string `json:"graph_id"`
	GraphVersion string `json:"graph_version"`
	ThreadID     orNull `json:"thread_id"`
	ParentRunID  string `json:"parent_run_id,omitempty"`
	Status       string `json:"status"`
	Success      *bool  `json:"success"`
	Error        orNull `json:"error"`
	ErrorCode    orNull `json:"error_code"`
	ErrorDetail  string `json:"error_detail,omitempty"`
	// Failures counts the items and branches that failed without failing the run.
	Failures int  `json:"failures,omitempty"`
	TimedOut bool `json:"timed_out,omitempty"`
	DryRun   bool `json:"dry_run,omitempty"`
	// Next tells a model what to do about a run that has not ended, or in which something failed.
	Next      string   `json:"next,omitempty"`
	Approvals []string `json:"pending_approvals,omitempty"`

	State      map[string]any  `json:"state"`
	Steps      []stepRecord    `json:"steps"`
	StepsCut   int             `json:"steps_omitted,omitempty"`
	Receipt    *receiptRecord  `json:"receipt"`
	Checkpoint *checkpointMark `json:"checkpoint"`

	Budgets         *api.Budgets `json:"budgets"`
	BudgetCounters  api.Spent    `json:"budget_counters"`
	BudgetExhausted orNull       `json:"budget_exhausted"`
	Usage           api.Usage    `json:"usage"`
	StartedAt       time.Time    `json:"started_at"`
	FinishedAt      orNull       `json:"finished_at"`

	ReplayCapability  string `json:"replay_capability"`
	PersistenceStatus string `json:"persistence_status"`
	PersistenceError  orNull `json:"persistence_error"`
	StorageClass      string `json:"storage_class"`
}

type stepRecord struct {
	NodeID string `json:"node_id"`
	Output any    `json:"output"`
}

func statusOf(r api.Run) string {
	switch {
	case r.Status == api.RunQueued:
		return "accepted"
	case r.Status == api.RunPaused && r.Hold == api.HoldCheckpoint:
		return "checkpointed"
	}
	return string(r.Status)
}

func traceOf(runID string) string { return "trace-" + strings.TrimPrefix(runID, store.RunPrefix) }

func timestamp(at time.Time) orNull {
	if at.IsZero() {
		return ""
	}
	return orNull(at.Format(time.RFC3339Nano))
}

func budgetsOrNull(budgets api.Budgets) *api.Budgets {
	if budgets == (api.Budgets{}) {
		return nil
	}
	return &budgets
}

// bareErrors are the codes that stand alone in error, since programs written for the peer compare it.
var bareErrors = []string{api.CodeBudgetExhausted, api.CodeWitnessNotFound, api.CodeWitnessAltered, api.CodeSpanOutOfRange, api.CodeEvidenceMissing}

// withReceipt is describeRun, with the receipt once the run has ended.
func (s Services) withReceipt(ctx context.Context, r run.Report) (record runRecord, err error) {
	if record = s.describeRun(r); !r.Status.Ended() {
		return record, nil
	}
	if record.Receipt, err = s.receiptOf(ctx, r); err == nil && len(record.Receipt.Invocations) > shownInvocations {
		record.Receipt.Invocations, record.Receipt.InvocationsCut = record.Receipt.Invocations[:shownInvocations], len(r.Invocations)-shownInvocations
	}
	return record, err
}

func (s Services) describeRun(r run.Report) runRecord {
	record := runRecord{
		RunID: r.ID, Trace: traceOf(r.ID), GraphID: r.Graph, GraphVersion: r.Version, ThreadID: orNull(r.Request.Thread),
		Status: statusOf(r.Run), ParentRunID: r.Parent, DryRun: r.DryRun, Next: advice(r), Approvals: r.Approvals,
		Failures:   r.Failures,
		FinalState: r.Result, State: r.State, Steps: []stepRecord{}, StepsCut: r.ChangesCut,
		BudgetCounters: r.Spent, BudgetExhausted: orNull(r.Budget), StartedAt: r.CreatedAt, FinishedAt: timestamp(r.EndedAt),
		Usage: api.Usage{PromptTokens: r.PromptTokens, CompletionTokens: r.CompletionTokens}, Budgets: budgetsOrNull(r.Request.Budgets),
	}
	record.Checkpoint, record.ReplayCapability = s.resumption(r)
	record.PersistenceStatus, record.StorageClass = s.persistence(r)
	if r.StorageError != nil {
		record.PersistenceError = orNull(r.StorageError.Error())
	}
	if r.Status.Ended() {
		record.Success = new(r.Status == api.RunCompleted)
	}
	if r.Error != nil {
		record.Error, record.ErrorCode = orNull(r.Error.Message), orNull(r.Error.Code)
	}
	if slices.Contains(bareErrors, r.ErrorCode) && r.Error != nil {
		record.ErrorDetail = r.Error.Message
		record.Error = record.ErrorCode
	}
	for _, change := range r.Changes {
		record.Steps = append(record.Steps, stepRecord{NodeID: change.Node, Output: stepOutput(change.Updates)})
	}
	return record
}

func (s Services) persistence(r run.Report) (status, class string) {
	switch {
	case s.Temporary:
		return "volatile_no_store", "volatile"
	case r.StorageError != nil:
		return "pending", activeClass
	case r.Status.Ended():
		return "durable_terminal", "sqlite_terminal_projection"
	}
	return "durable_active", activeClass
}

func advice(r run.Report) string {
	switch {
	case r.Status == api.RunCompleted && r.Failures > 0:
		return fmt.Sprintf("It %s, so the result lacks those items or branches. "+
			"The user can redo just them with `mimir-tui runs retry %s`.", api.StatusText(r.Run), r.ID)
	case r.Status.Ended():
		return ""
	case len(r.Approvals) > 0:
		return `Tell the user that an approval waits for them in the Mimir console (mimir-tui), then call graph_run_wait with until: "finished".`
	case r.Hold == api.HoldCheckpoint:
		return "The run is held at a checkpoint; call graph_run_resume."
	case r.Hold != "":
		return "The run is on hold until the user resumes it in the Mimir console (mimir-tui)."
	}
	return "The run is still going; call graph_run_wait."
}

func stepOutput(updates map[string]any) any {
	for _, key := range []string{graph.InputKey, graph.RouteKey} {
		if value, changed := updates[key]; changed {
			return value
		}
	}
	return updates
}

type runReference struct {
	RunID string `json:"run_id"`
}

func (s Services) getRun(ctx context.Context, in runReference) (envelope, error) {
	report, err := s.Runs.Report(ctx, in.RunID)
	if err != nil {
		return envelope{}, err
	}
	record, err := s.withReceipt(ctx, report)
	return reply(record).ofRun(report.Run), err
}

// patience says how long to wait, and for what.
type patience struct {
	TimeoutMS *int64 `json:"timeout_ms,omitempty" jsonschema:"How long to wait; 50000 by default. The run is never cancelled by it."`
	Until     string `json:"until,omitempty" jsonschema:"Pass finished to keep waiting while the run is paused."`
}

func (p patience) check() error {
	if p.Until != "" && p.Until != "finished" && p.Until != "paused" {
		return op.Errorf(op.CodeInvalidParams, `until must be "finished" or "paused", not %q`, p.Until)
	}
	return nil
}

type waitArguments struct {
	RunID string `json:"run_id"`
	patience
}

func (s Services) waitForRun(ctx context.Context, from op.Origin, in waitArguments) (envelope, error) {
	if err := in.check(); err != nil {
		return envelope{}, err
	}
	wait, untilPause := dialect.UsualWait, in.Until != "finished"
	if from.Nesting > 0 { // a call node does not give up, and cannot call again
		wait, untilPause = longestWait, in.Until == "paused"
	}
	if in.TimeoutMS != nil {
		wait = time.Duration(max(0, min(*in.TimeoutMS, longestWait.Milliseconds()))) * time.Millisecond
	}
	patient, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	stop := s.reportProgress(patient, from, in.RunID)
	report, err := s.Runs.Wait(patient, in.RunID, untilPause, from.Waiting)
	if stop(); err != nil {
		return envelope{}, err
	}
	if from.Failed != nil && report.Status.Ended() {
		from.Failed(report.ID, failuresOf(report.Run))
	}
	record, err := s.withReceipt(context.WithoutCancel(ctx), report)
	if reached := report.Status.Ended() || untilPause && report.Status == api.RunPaused; !reached {
		// A model that polls should not pay for the whole state each time.
		record.TimedOut, record.State, record.Steps = true, nil, []stepRecord{}
	}
	return reply(record).ofRun(report.Run), err
}

// failuresOf counts a run that did not complete as one failure.
func failuresOf(ended api.Run) int {
	if ended.Status != api.RunCompleted {
		return 1
	}
	return ended.Failures
}

type stateArguments struct {
	RunID        string `json:"run_id"`
	JSONPointer  string `json:"json_pointer,omitempty" jsonschema:"Such as /findings/0. A miss gives null."`
	CheckpointID string `json:"checkpoint_id,omitempty" jsonschema:"For the state as it was at that checkpoint."`
}

type stateRecord struct {
	State  any    `json:"state"`
	RunID  string `json:"run_id"`
	Status string `json:"status"`
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (s Services) getState(ctx context.Context, in stateArguments) (envelope, error) {
	names := strings.Split(in.JSONPointer, "/")
	if names[0] != "" {
		return envelope{}, op.Errorf(op.CodeInvalidParams, "json_pointer must start with a slash, as in /%s", in.JSONPointer)
	}
	report, err := s.Runs.Report(ctx, in.RunID)
	if err == nil && in.CheckpointID != "" {
		var c run.Checkpoint
		c, err = s.Runs.Checkpoint(ctx, run.CheckpointRef{ID: in.CheckpointID, RunID: in.RunID})
		report.State = c.State
	}
	record := stateRecord{State: report.State, RunID: report.ID, Status: statusOf(report.Run)}
	for _, name := range names[1:] {
		record.State, _ = jsonval.Member(record.State, pointerEscapes.Replace(name))
	}
	return reply(record).ofRun(report.Run), err
}

type cancelArguments struct {
	RunID  string `json:"run_id"`
	Reason string `json:"reason,omitempty" jsonschema:"Not kept."`
}

type cancelRecord struct {
	RunID       string `json:"run_id"`
	Status      string `json:"status"`
	Effect      string `json:"cancellation_effect"`
	InFlight    bool   `json:"provider_request_may_still_be_in_flight"`
	EffectiveAt string `json:"effective_at"`
}

func (s Services) cancelRun(ctx context.Context, in cancelArguments) (envelope, error) {
	cancelled, err := s.Runs.Cancel(ctx, in.RunID)
	return reply(cancelRecord{
		RunID: cancelled.ID, Status: "cancellation_requested", Effect: "best_effort_drop_provider_future", InFlight: true,
		EffectiveAt: "provider_completion_or_cancellation_observation",
	}).ofRun(cancelled), err
}
