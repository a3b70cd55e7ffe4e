// Package api declares Mimir's own operations and the views that they return.
// It is all that the console and the command line know of the engine.
package api

import (
	"time"

	"mimir/engine/op"
)

// LongPoll is the longest that a watching operation blocks before it answers
// with no news.
const LongPoll = 25 * time.Second

// The sets of tools that an agent may ask to be shown.
const (
	ToolsetGraph     = "graph"     // those of agent-graph-mcp
	ToolsetMemory    = "memory"    // those of Engram
	ToolsetKnowledge = "knowledge" // those of M.I.M.I.R
	ToolsetInbox     = "inbox"
	ToolsetAgents    = "agents" // task lists
	ToolsetCode      = "code"
	// ToolsetHooks is for `mimir-tui hook`, and is shown to no agent.
	ToolsetHooks = "hooks"
)

// Toolsets lists the sets.
func Toolsets() []string {
	return []string{ToolsetGraph, ToolsetMemory, ToolsetKnowledge, ToolsetAgents, ToolsetCode, ToolsetInbox}
}

// The tools of code mode.
const (
	RunCodeTool   = "execute_pctx_code"
	FunctionsTool = "code_functions"
)

// LeanMemory and LeanRest are the toolset lean: what a coding agent needs, in few tokens.
var (
	LeanMemory = []string{"mem_save", "mem_search", "mem_context", "mem_get_observation", "mem_update", "mem_session_summary"}
	LeanRest   = []string{"ask_operator", "ask_operator_wait", "permission_prompt", "graph_template_list", "graph_execute", "graph_run_wait", RunCodeTool, FunctionsTool}
)

// Error codes, beside those of package op.
const (
	CodeGraphInvalid     = "GRAPH_INVALID"
	CodeGraphNotFound    = "GRAPH_NOT_FOUND"
	CodeVersionConflict  = "GRAPH_VERSION_CONFLICT"
	CodeGraphCapacity    = "CAPACITY_EXHAUSTED"
	CodeGraphInUse       = "GRAPH_IN_USE"
	CodeNotEligible      = "TEMPLATE_NOT_ELIGIBLE"
	CodeUnsupportedNode  = "UNSUPPORTED_NODE_TYPE"
	CodeCallConflict     = "IDEMPOTENCY_CONFLICT"
	CodeRunNotFound      = "RUN_NOT_FOUND"
	CodeRunCapacity      = "RUN_CAPACITY"
	CodeStepNotFound     = "STEP_NOT_FOUND"
	CodeNotCancellable   = "RUN_NOT_CANCELLABLE"
	CodeWrongRunStatus   = "RUN_STATUS_CONFLICT"
	CodeInvalidBudgets   = "INVALID_BUDGETS"
	CodeBudgetExhausted  = "BUDGET_EXHAUSTED"
	CodeIterationLimit   = "ITERATION_LIMIT"
	CodeTimeout          = "TIMEOUT"
	CodeNodeFailed       = "EXECUTION_FAILURE"
	CodeOutputMissing    = "OUTPUT_MISSING"
	CodeTaskFailed       = "TASK_FAILED"
	CodeAgentLimit       = "AGENT_LIMIT"
	CodeStoreRequired    = "APPROVAL_STORE_REQUIRED"
	CodeApprovalNotFound = "APPROVAL_NOT_FOUND"
	CodeApprovalCapacity = "APPROVAL_CAPACITY"
	CodeAlreadyDecided   = "APPROVAL_ALREADY_DECIDED"
	CodeNotAllowed       = "APPROVAL_DECISION_NOT_ALLOWED"
	CodeRejected         = "APPROVAL_REJECTED"
	CodeExpired          = "APPROVAL_EXPIRED"
)

// Error codes of checkpoints, receipts and witnesses.
const (
	CodeNoCheckpoint       = "CHECKPOINT_NOT_FOUND"
	CodeCheckpointConsumed = "CHECKPOINT_CONSUMED"
	CodeCheckpointPending  = "CHECKPOINT_PENDING"
	CodeCheckpointAltered  = "CHECKPOINT_INTEGRITY_FAILURE"
	CodeResumeIneligible   = "RESUME_INELIGIBLE"
	CodeApprovalPending    = "APPROVAL_PENDING"
	CodeApprovalConflict   = "APPROVAL_REQUEST_CONFLICT"
	CodeApprovalAltered    = "APPROVAL_INTEGRITY_FAILURE"
	CodeReceiptAltered     = "RECEIPT_INTEGRITY_FAILURE"
	CodeKeyRequired        = "INTEGRITY_KEY_REQUIRED"
	CodeWitnessNotFound    = "WITNESS_NOT_FOUND"
	CodeWitnessAltered     = "WITNESS_INTEGRITY_FAILURE"
	CodeSpanOutOfRange     = "WITNESS_SPAN_OUT_OF_RANGE"
	CodeEvidenceMissing    = "WITNESS_EVIDENCE_MISSING"
	CodeBadEvidence        = "EVIDENCE_FAILURE"
)

// Error codes of a model call.
const (
	CodeUnreachable    = "ENDPOINT_UNREACHABLE"
	CodeNoModel        = "MODEL_NOT_FOUND"
	CodeRateLimited    = "RATE_LIMITED"
	CodeQuotaSpent     = "QUOTA_SPENT"
	CodeRefused        = "MODEL_REFUSED"
	CodeProvider       = "PROVIDER_FAILURE"
	CodePromptTooLong  = "PROMPT_TOO_LONG"
	CodeEmptyReply     = "EMPTY_REPLY"
	CodeReplyTruncated = "REPLY_TRUNCATED"
	CodeStreamBroken   = "STREAM_INCOMPLETE"
	CodeOffSchema      = "REPLY_OFF_SCHEMA"
	CodeTemporal       = "TEMPORAL_FAILURE"
	CodeNoWorker       = "NO_WORKER"
	CodeWrongKey       = "WRONG_TEMPORAL_KEY"
	CodeNotJSON        = "REPLY_NOT_JSON"
)

// CallConflict is the error of an idempotency key that came with another request before.
func CallConflict() error {
	return op.Errorf(CodeCallConflict, "that idempotency_key was used for another request; choose a new one")
}

// Ref names a run or an approval by its id, or by enough of its start.
type Ref struct {
	ID string `json:"id"`
}

func reads[In, Out any](name, description string) op.Op[In, Out] {
	return op.Op[In, Out]{Name: name, Description: description, Toolset: "operator", Role: op.Operator}
}

func changes[In, Out any](name, description string) op.Op[In, Out] {
	o := reads[In, Out](name, description)
	o.Changes = true
	return o
}
