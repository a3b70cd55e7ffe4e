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
	maxWait = 24 * time.Hour
	// maxListedInvocations bounds the model calls that a run lists; its receipt has them all.
	maxListedInvocations = 50
	activeStorageClass   = "sqlite_run_log"
	cancellation         = "immediate; model calls in flight are dropped"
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

	State        map[string]any   `json:"state"`
	Steps        []stepRecord     `json:"steps"`
	StepsOmitted int              `json:"steps_omitted,omitempty"`
	Receipt      *receiptRecord   `json:"receipt"`
	Checkpoint   *checkpointLabel `json:"checkpoint"`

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

// statusOf returns a run's status in the words of agent-graph-mcp.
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

// codeOnlyErrors are the codes that fill the error field in place of a message, because programs written for
// agent-graph-mcp compare that field with them.
var codeOnlyErrors = []string{
	api.CodeBudgetExhausted,
	api.CodeWitnessNotFound,
	api.CodeWitnessAltered,
	api.CodeSpanOutOfRange,
	api.CodeEvidenceMissing,
}

// withReceipt is describeRun, with the receipt added once the run has ended.
func (s Services) withReceipt(ctx context.Context, report run.Report) (runRecord, error) {
	record := s.describeRun(report)
	if !report.Status.Ended() {
		return record, nil
	}
	receipt, err := s.receiptOf(ctx, report)
	if err != nil {
		return record, err
	}
	if len(receipt.Invocations) > maxListedInvocations {
		receipt.Invocations = receipt.Invocations[:maxListedInvocations]
		receipt.InvocationsOmitted = len(report.Invocations) - maxListedInvocations
	}
	record.Receipt = receipt
	return record, nil
}

func (s Services) describeRun(report run.Report) runRecord {
	record := runRecord{
		RunID:           report.ID,
		Trace:           traceOf(report.ID),
		GraphID:         report.Graph,
		GraphVersion:    report.Version,
		ThreadID:        orNull(report.Request.Thread),
		Status:          statusOf(report.Run),
		ParentRunID:     report.Parent,
		DryRun:          report.DryRun,
		Next:            nextAction(report),
		Approvals:       report.Approvals,
		Failures:        report.Failures,
		FinalState:      report.Result,
		State:           report.State,
		Steps:           []stepRecord{},
		StepsOmitted:    report.ChangesCut,
		BudgetCounters:  report.Spent,
		BudgetExhausted: orNull(report.Budget),
		StartedAt:       report.CreatedAt,
		FinishedAt:      timestamp(report.EndedAt),
		Usage:           api.Usage{PromptTokens: report.PromptTokens, CompletionTokens: report.CompletionTokens},
		Budgets:         budgetsOrNull(report.Request.Budgets),
	}
	record.Checkpoint, record.ReplayCapability = s.resumption(report)
	record.PersistenceStatus, record.StorageClass = s.persistence(report)
	if report.StorageError != nil {
		record.PersistenceError = orNull(report.StorageError.Error())
	}
	if report.Status.Ended() {
		record.Success = new(report.Status == api.RunCompleted)
	}
	if report.Error != nil {
		record.Error = orNull(report.Error.Message)
		record.ErrorCode = orNull(report.Error.Code)
	}
	if slices.Contains(codeOnlyErrors, report.ErrorCode) && report.Error != nil {
		record.ErrorDetail = report.Error.Message
		record.Error = record.ErrorCode
	}

	for _, change := range report.Changes {
		record.Steps = append(record.Steps, stepRecord{NodeID: change.Node, Output: stepOutput(change.Updates)})
	}
	return record
}

func (s Services) persistence(report run.Report) (status, class string) {
	switch {
	case s.Temporary:
		return "volatile_no_store", "volatile"
	case report.StorageError != nil:
		return "pending", activeStorageClass
	case report.Status.Ended():
		return "durable_terminal", "sqlite_terminal_projection"
	}
	return "durable_active", activeStorageClass
}

// nextAction tells a model what to do next about a run. It is empty if there is nothing to do.
func nextAction(report run.Report) string {
	switch {
	case report.Status == api.RunCompleted && report.Failures > 0:
		return fmt.Sprintf("It %s, so the result lacks those items or branches. "+
			"The user can redo just them with `mimir-tui runs retry %s`.", api.StatusText(report.Run), report.ID)
	case report.Status.Ended():
		return ""
	case len(report.Approvals) > 0:
		return `Tell the user that an approval waits for them in the Mimir console (mimir-tui), ` +
			`then call graph_run_wait with until: "finished".`
	case report.Hold == api.HoldCheckpoint:
		return "The run is held at a checkpoint; call graph_run_resume."
	case report.Hold != "":
		return "The run is on hold until the user resumes it in the Mimir console (mimir-tui)."
	}
	return "The run is still going; call graph_run_wait."
}

// stepOutput returns the value that a step passed on, or else the route that it chose, or else all of its updates.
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

// waitOptions holds the arguments that say how long to wait for a run, and for what.
type waitOptions struct {
	TimeoutMS *int64 `json:"timeout_ms,omitempty" jsonschema:"How long to wait; 50000 by default. The run is never cancelled by it."`
	Until     string `json:"until,omitempty" jsonschema:"Pass finished to keep waiting while the run is paused."`
}

func (p waitOptions) check() error {
	if p.Until != "" && p.Until != "finished" && p.Until != "paused" {
		return op.Errorf(op.CodeInvalidParams, `until must be "finished" or "paused", not %q`, p.Until)
	}
	return nil
}

// resolve returns how long to wait, and whether a pause of the run ends the wait.
func (p waitOptions) resolve(from op.Origin) (timeout time.Duration, untilPause bool) {
	timeout = dialect.DefaultWait
	untilPause = p.Until != "finished"
	if from.Nesting > 0 { // the caller is a call node, which has no time limit and cannot call again
		timeout = maxWait
		untilPause = p.Until == "paused"
	}
	if p.TimeoutMS != nil {
		timeout = time.Duration(max(0, min(*p.TimeoutMS, maxWait.Milliseconds()))) * time.Millisecond
	}
	return timeout, untilPause
}

type waitArguments struct {
	RunID string `json:"run_id"`
	waitOptions
}

func (s Services) waitForRun(ctx context.Context, from op.Origin, in waitArguments) (envelope, error) {
	if err := in.check(); err != nil {
		return envelope{}, err
	}
	timeout, untilPause := in.resolve(from)
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	stopReporting := s.reportProgress(waitCtx, from, in.RunID)
	report, err := s.Runs.Wait(waitCtx, in.RunID, untilPause, from.Waiting)
	stopReporting()
	if err != nil {
		return envelope{}, err
	}
	if from.Failed != nil && report.Status.Ended() {
		from.Failed(report.ID, failuresOf(report.Run))
	}

	record, err := s.withReceipt(context.WithoutCancel(ctx), report)
	waitIsOver := report.Status.Ended() || (untilPause && report.Status == api.RunPaused)
	if !waitIsOver {
		record.TimedOut = true
		// A model that polls should not pay for the whole state each time.
		record.State = nil
		record.Steps = []stepRecord{}
	}
	return reply(record).ofRun(report.Run), err
}

// failuresOf returns how many items and branches of a run failed. A run that did not complete counts as one failure.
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
	if err != nil {
		return envelope{}, err
	}
	if in.CheckpointID != "" {
		checkpoint, err := s.Runs.Checkpoint(ctx, run.CheckpointRef{ID: in.CheckpointID, RunID: in.RunID})
		if err != nil {
			return envelope{}, err
		}
		report.State = checkpoint.State
	}

	record := stateRecord{State: report.State, RunID: report.ID, Status: statusOf(report.Run)}
	for _, name := range names[1:] {
		record.State, _ = jsonval.Member(record.State, pointerEscapes.Replace(name))
	}
	return reply(record).ofRun(report.Run), nil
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
		RunID:       cancelled.ID,
		Status:      "cancellation_requested",
		Effect:      "best_effort_drop_provider_future",
		InFlight:    true,
		EffectiveAt: "provider_completion_or_cancellation_observation",
	}).ofRun(cancelled), err
}
