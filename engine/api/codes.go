package api

// The reference of error codes is generated from the comments in this file. Each is one sentence for users, which
// gives the cause and what to do.

// Error codes of graphs and templates. Package op has the general codes.
const (
	// CodeGraphInvalid means that the graph's spec is not valid; fix the node or the field that the message names.
	CodeGraphInvalid = "GRAPH_INVALID"
	// CodeGraphNotFound means that no stored graph or template has that name or version; check the name against the list
	// of graphs.
	CodeGraphNotFound = "GRAPH_NOT_FOUND"
	// CodeVersionConflict means that a graph of that name has already run with another spec; pass overwrite: true to add
	// a version, or choose another name.
	CodeVersionConflict = "GRAPH_VERSION_CONFLICT"
	// CodeGraphCapacity means that the limit on stored graphs has been reached; delete a graph, or raise --max-graphs.
	CodeGraphCapacity = "CAPACITY_EXHAUSTED"
	// CodeGraphInUse means that another graph runs the graph to be deleted; delete that other graph first, or pass
	// --force.
	CodeGraphInUse = "GRAPH_IN_USE"
	// CodeNotEligible means that the graph has too few good runs, a bad run or a built-in template's name, and cannot be
	// promoted; rate its runs, pass --force or rename it, as the message says.
	CodeNotEligible = "TEMPLATE_NOT_ELIGIBLE"
	// CodeUnsupportedNode means that the spec uses a node type that Mimir does not run; replace the node with one of a
	// supported type.
	CodeUnsupportedNode = "UNSUPPORTED_NODE_TYPE"
)

// Codes of the findings of a graph check that are never the codes of errors.
const (
	// CodeSpecWarning means that the spec is valid but will probably not run as intended; change what the message names,
	// or ignore it.
	CodeSpecWarning = "SPEC_WARNING"
	// CodeKeyNotSupplied means that a node reads a key that neither the input nor an earlier node supplies; supply the
	// key, or correct its name.
	CodeKeyNotSupplied = "KEY_NOT_SUPPLIED"
	// CodeNoOperation means that a node or a script names a tool or a server that it cannot use; correct the name.
	CodeNoOperation = "OPERATION_NOT_FOUND"
)

// Error codes of runs.
const (
	// CodeServerFailed means that an outside MCP server could not be reached, or its tool failed; check the server
	// with `mimir-tui doctor`.
	CodeServerFailed = "SERVER_FAILED"
	// CodeCallMadeMeanwhile means that another retry or fork made a call first, so this run did not; retry to be asked.
	CodeCallMadeMeanwhile = "CALL_MADE_MEANWHILE"
	// CodeCallCutOff means that an outside MCP server was sent a call and gave no usable answer; find out whether the
	// call had its effect, since a retry asks you that.
	CodeCallCutOff = "CALL_CUT_OFF"
	// CodeCallConflict means that the idempotency key was already used for a different request; choose a new key.
	CodeCallConflict = "IDEMPOTENCY_CONFLICT"
	// CodeRunNotFound means that the run, or the part of it that was asked for, does not exist; check the id against the
	// list of runs.
	CodeRunNotFound = "RUN_NOT_FOUND"
	// CodeRunCapacity means that there are too many unfinished runs, or they are too large or nested too deeply; try
	// again when some have ended, and check that no graph starts itself.
	CodeRunCapacity = "RUN_CAPACITY"
	// CodeStepNotFound means that the step has not run or cannot be run again by itself; check its path, or fork from
	// the step before it.
	CodeStepNotFound = "STEP_NOT_FOUND"
	// CodeNotCancellable means that the run has already ended, so there is nothing to cancel; read its status to see how
	// it ended.
	CodeNotCancellable = "RUN_NOT_CANCELLABLE"
	// CodeWrongRunStatus means that the run's status does not allow that action; read the run again, and choose an
	// action that fits its status.
	CodeWrongRunStatus = "RUN_STATUS_CONFLICT"
	// CodeInvalidBudgets means that a budget is unknown or not positive, or max_cost is set for a model with no price;
	// correct the budget, or give the model a price.
	CodeInvalidBudgets = "INVALID_BUDGETS"
	// CodeBudgetExhausted means that the run used up one of its budgets; start it again with a larger budget.
	CodeBudgetExhausted = "BUDGET_EXHAUSTED"
	// CodeIterationLimit means that a cycle ran more often than max_iterations allows; raise max_iterations, or give the
	// cycle a way out.
	CodeIterationLimit = "ITERATION_LIMIT"
	// CodeTimeout means that a step or its model took longer than allowed; raise timeout_ms, or check that the model
	// server is healthy.
	CodeTimeout = "TIMEOUT"
	// CodeNodeFailed means that a node could not do its work; fix the cause that the message names, and retry the run.
	CodeNodeFailed = "EXECUTION_FAILURE"
	// CodeOutputMissing means that no node that ran wrote the graph's output_key; correct the key, or have every route
	// write it.
	CodeOutputMissing = "OUTPUT_MISSING"
	// CodeTaskFailed means that a task failed or did not pass its review in any attempt; read its report, then change
	// the task or allow more attempts.
	CodeTaskFailed = "TASK_FAILED"
	// CodeAgentLimit means that an agent reached one of its limits before it finished; raise the limit that the message
	// names, or give the agent a smaller task.
	CodeAgentLimit = "AGENT_LIMIT"
	// CodeHostFailed means that a step's coding agent is missing, is not signed in, went silent, ended or reported an
	// error; do what the message says, and retry the run.
	CodeHostFailed = "HOST_FAILED"
	// CodeWorktreeFailed means that a worktree could not be made, set up or read; fix what the message names, and retry
	// the run.
	CodeWorktreeFailed = "WORKTREE_FAILED"
	// CodeMergeConflict means that two pieces of work change the same lines; resolve the files that the message names, or
	// apply one piece at a time.
	CodeMergeConflict = "MERGE_CONFLICT"
	// CodeNoChanges means that the run has no changes for that action, or they are no longer those that were shown; look
	// at them again with `mimir-tui runs changes`.
	CodeNoChanges = "NO_SUCH_CHANGES"
)

// Error codes of approvals and standing rules.
const (
	// CodeStoreRequired means that the operator is needed, and cannot reach a throw-away store; drop --direct, or add
	// --data-dir.
	CodeStoreRequired = "APPROVAL_STORE_REQUIRED"
	// CodeApprovalNotFound means that no approval or question has that id; check the id against the list of approvals.
	CodeApprovalNotFound = "APPROVAL_NOT_FOUND"
	// CodeApprovalCapacity means that too many approvals are pending; decide some, or cancel their runs.
	CodeApprovalCapacity = "APPROVAL_CAPACITY"
	// CodeAlreadyDecided means that the approval was already decided or withdrawn; read it again to see the outcome.
	CodeAlreadyDecided = "APPROVAL_ALREADY_DECIDED"
	// CodeNotAllowed means that the approval does not allow that answer; give one of the answers that it offers.
	CodeNotAllowed = "APPROVAL_DECISION_NOT_ALLOWED"
	// CodeRejected means that the operator rejected the approval; read the operator's note before asking again.
	CodeRejected = "APPROVAL_REJECTED"
	// CodeExpired means that nobody decided before the approval expired; retry the run to be asked again.
	CodeExpired = "APPROVAL_EXPIRED"
	// CodeApprovalPending means that the operator has not decided yet; wait for the decision in the console, then
	// resume.
	CodeApprovalPending = "APPROVAL_PENDING"
	// CodeApprovalConflict means that a different question about this checkpoint is already pending; wait for its
	// decision.
	CodeApprovalConflict = "APPROVAL_REQUEST_CONFLICT"
	// CodeApprovalAltered means that the approval was altered in the store, so it does not count; cancel the run and
	// start it again.
	CodeApprovalAltered = "APPROVAL_INTEGRITY_FAILURE"
	// CodeRuleNotFound means that no standing rule has that id; `mimir-tui rules list` shows the ids.
	CodeRuleNotFound = "RULE_NOT_FOUND"
)

// Error codes of checkpoints, receipts and witnesses.
const (
	// CodeNoCheckpoint means that the run has no such checkpoint; check the id, or take a checkpoint with
	// graph_run_checkpoint.
	CodeNoCheckpoint = "CHECKPOINT_NOT_FOUND"
	// CodeCheckpointConsumed means that the checkpoint has already been resumed, which is possible only once; take a new
	// checkpoint.
	CodeCheckpointConsumed = "CHECKPOINT_CONSUMED"
	// CodeCheckpointPending means that the run is stopping, but some steps are still under way; call again to get the
	// checkpoint.
	CodeCheckpointPending = "CHECKPOINT_PENDING"
	// CodeCheckpointAltered means that the checkpoint does not match its signature; cancel the run and start it again.
	CodeCheckpointAltered = "CHECKPOINT_INTEGRITY_FAILURE"
	// CodeResumeIneligible means that the run has ended or is held for the operator, so it cannot be checkpointed or
	// resumed this way; start a new run, or ask the operator to resume it.
	CodeResumeIneligible = "RESUME_INELIGIBLE"
	// CodeReceiptAltered means that the stored run does not match its signatures; do not trust its result, and restore a
	// backup or run it again.
	CodeReceiptAltered = "RECEIPT_INTEGRITY_FAILURE"
	// CodeKeyRequired means that the integrity key that is needed to verify the run is not available; restore the key,
	// or start a new run.
	CodeKeyRequired = "INTEGRITY_KEY_REQUIRED"
	// CodeWitnessNotFound means that no witness has that id; use the id that graph_source_witness_capture returns.
	CodeWitnessNotFound = "WITNESS_NOT_FOUND"
	// CodeWitnessAltered means that the witness was altered in the store, or captured under another integrity key;
	// capture the source again.
	CodeWitnessAltered = "WITNESS_INTEGRITY_FAILURE"
	// CodeSpanOutOfRange means that a claim cites bytes that are outside its witness or that split a character; correct
	// the span.
	CodeSpanOutOfRange = "WITNESS_SPAN_OUT_OF_RANGE"
	// CodeEvidenceMissing means that a node that requires evidence never ran; check the routes that lead to it.
	CodeEvidenceMissing = "WITNESS_EVIDENCE_MISSING"
	// CodeBadEvidence means that a reply lacks the claims or the sources that its node requires; ask for them in the
	// prompt, or give the node a config.retry.
	CodeBadEvidence = "EVIDENCE_FAILURE"
)

// Error codes of model calls.
const (
	// CodeUnreachable means that no model server answers at the endpoint; start the server, or correct its address.
	CodeUnreachable = "ENDPOINT_UNREACHABLE"
	// CodeNoModel means that the server does not have the model; download it there, or choose another model.
	CodeNoModel = "MODEL_NOT_FOUND"
	// CodeRateLimited means that the provider is limiting the rate of calls; try again later, or lower --concurrency.
	CodeRateLimited = "RATE_LIMITED"
	// CodeQuotaSpent means that the provider's account has no credit or quota left; add credit, wait for the quota to
	// reset, or use another endpoint.
	CodeQuotaSpent = "QUOTA_SPENT"
	// CodeRefused means that the model or a content filter declined the prompt; reword the prompt, or use another model.
	CodeRefused = "MODEL_REFUSED"
	// CodeProvider means that the model server returned an error or a reply that Mimir cannot read; check the API key,
	// the provider setting and the server's log.
	CodeProvider = "PROVIDER_FAILURE"
	// CodePromptTooLong means that the prompt does not fit the model's context or Mimir's size limit; shorten it, or use
	// a model with a larger context.
	CodePromptTooLong = "PROMPT_TOO_LONG"
	// CodeEmptyReply means that the model gave an empty answer; reword the prompt, or give the node a config.retry.
	CodeEmptyReply = "EMPTY_REPLY"
	// CodeReplyTruncated means that the reply was cut off at max_tokens or at the end of the context; ask for a shorter
	// reply, or raise max_tokens.
	CodeReplyTruncated = "REPLY_TRUNCATED"
	// CodeStreamBroken means that the stream ended before the reply did; check the model server's log, or give the node
	// a config.retry.
	CodeStreamBroken = "STREAM_INCOMPLETE"
	// CodeOffSchema means that the reply does not fit the required schema; describe the shape in the prompt, give the
	// node a config.retry, or use a larger model.
	CodeOffSchema = "REPLY_OFF_SCHEMA"
	// CodeNotJSON means that the node needs JSON and the reply is not JSON; ask for JSON in the prompt, or give the node
	// a config.retry.
	CodeNotJSON = "REPLY_NOT_JSON"
	// CodeTemporal means that Temporal refused or could not complete the call; check its address, --temporal-namespace
	// and MIMIR_TEMPORAL_API_KEY.
	CodeTemporal = "TEMPORAL_FAILURE"
	// CodeNoWorker means that no worker is listening on the Temporal queue; start one with `mimir-tui worker`.
	CodeNoWorker = "NO_WORKER"
	// CodeWrongKey means that a message through Temporal cannot be decrypted; give Mimir and all its workers the same
	// MIMIR_TEMPORAL_KEY.
	CodeWrongKey = "WRONG_TEMPORAL_KEY"
)

// Error codes of memory, the knowledge graph and indexed folders.
const (
	// CodeRecordNotFound means that no record or link has that id; search memory for the right id.
	CodeRecordNotFound = "MEMORY_NOT_FOUND"
	// CodeSessionNotFound means that no session, or more than one, matches that id; give more of the id, or check it
	// against the list of sessions.
	CodeSessionNotFound = "SESSION_NOT_FOUND"
	// CodeNoTmux means that the action needs tmux, and the agent or the caller is not in it; run the command that the
	// message gives.
	CodeNoTmux = "NO_TMUX"
	// CodeWrongActivity means that what the agent is doing does not allow that action; do what the message says first.
	CodeWrongActivity = "SESSION_ACTIVITY_CONFLICT"
	// CodeProjectNotFound means that no project has that name; check the name against the list of projects.
	CodeProjectNotFound = "PROJECT_NOT_FOUND"
	// CodeEditConflict means that somebody else changed the record after it was read; read it again, and then repeat the
	// edit.
	CodeEditConflict = "MEMORY_REVISION_CONFLICT"
	// CodeTopicTaken means that another note already has that topic key; update that note, or choose another key.
	CodeTopicTaken = "MEMORY_TOPIC_TAKEN"
	// CodeNodeExists means that a node already has that id; update that node, or choose another id.
	CodeNodeExists = "NODE_EXISTS"
	// CodePathNotFound means that the folder does not exist or cannot be read; check its path and its permissions.
	CodePathNotFound = "PATH_NOT_FOUND"
	// CodeInvalidPath means that the path is blank, has a control character or names a file; give the path of a folder.
	CodeInvalidPath = "INVALID_PATH"
	// CodeOutsideRoots means that the path is Mimir's own or is outside the folders that agents may read; choose another
	// folder, run `mimir-tui folders add`, or put the folder in --roots.
	CodeOutsideRoots = "PATH_NOT_ALLOWED"
	// CodeFolderNotFound means that the folder is not indexed; check its path against the list of folders, or add it
	// first.
	CodeFolderNotFound = "FOLDER_NOT_INDEXED"
)

// Error codes of scripts.
const (
	// CodeScriptInvalid means that the script did not pass its checks and was not run; fix the errors that the message
	// lists.
	CodeScriptInvalid = "SCRIPT_INVALID"
	// CodeScriptFailed means that the script failed while it ran; read its error and its output, then fix it and run it
	// again.
	CodeScriptFailed = "SCRIPT_FAILED"
	// CodeScriptLimit means that the script passed a limit, such as that on its time; make it do less, or split it into
	// several scripts.
	CodeScriptLimit = "SCRIPT_LIMIT"
	// CodeScriptCancelled means that the script was cancelled by the operator or with its step; run it again if it is
	// still needed.
	CodeScriptCancelled = "SCRIPT_CANCELLED"
	// CodeScriptCutOff means that the script was interrupted when Mimir stopped or its run was held; check what it had
	// done, then run it again.
	CodeScriptCutOff = "SCRIPT_INTERRUPTED"
	// CodeScriptNotFound means that no execution or template matches that id or name, or several do; check it, or give
	// more of the id.
	CodeScriptNotFound = "SCRIPT_NOT_FOUND"
	// CodeCodeModeOff means that code mode is switched off by the setting code-mode or by PCTX_ENABLED; switch it on, or
	// call the tools one by one.
	CodeCodeModeOff = "CODE_MODE_OFF"
)
