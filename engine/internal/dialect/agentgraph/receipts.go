package agentgraph

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// integrityOnly is the replay_capability of a run that can be verified but not replayed.
	integrityOnly = "integrity_only"
	// localCaptureOnly is the evidence_authority of a run whose witnesses all verify. Their sources were not checked.
	localCaptureOnly = "local_capture_receipt_only; source_authority_not_verified"
)

// receiptRecord is a receipt in the shape of agent-graph-mcp.
// It is derived from the signed log on each read, so that no unkeyed digest of a run's text is ever stored.
type receiptRecord struct {
	Schema       string `json:"schema"`
	RunID        string `json:"run_id"`
	Trace        string `json:"trace"`
	GraphID      string `json:"graph_id"`
	GraphVersion string `json:"graph_version"`
	ParentRunID  orNull `json:"parent_run_id"`
	Status       string `json:"status"`
	Success      bool   `json:"success"`
	ErrorCode    orNull `json:"error_code"`
	DryRun       bool   `json:"dry_run"`
	// Redacted says that the operator has redacted some of the run's text, which changes the digests.
	Redacted bool `json:"content_redacted"`
	// Seal is the tag of the stored receipt, which covers every step.
	Seal string `json:"seal"`

	InputDigest    string         `json:"input_digest"`
	OutputDigest   string         `json:"output_digest"`
	TerminalOutput terminalOutput `json:"terminal_output"`
	StepCount      int            `json:"step_count"`
	Core           core           `json:"core"`

	Provider           string       `json:"provider"`
	DefaultModel       orNull       `json:"default_model"`
	Models             []modelUse   `json:"models"`
	ModelLabels        []string     `json:"model_labels"`
	Invocations        []invocation `json:"llm_invocations"`
	InvocationsOmitted int          `json:"llm_invocations_omitted,omitempty"`

	Dependencies         []citation `json:"dependency_envelopes"`
	DependenciesComplete bool       `json:"dependency_envelopes_complete"`
	EvidenceAuthority    string     `json:"evidence_authority"`

	ReplayCapability string           `json:"replay_capability"`
	ResumeSupported  bool             `json:"resume_supported"`
	Checkpoint       *checkpointLabel `json:"checkpoint"`
	// Approval is the last item of Approvals.
	Approval  *approvalReceipt  `json:"approval"`
	Approvals []approvalReceipt `json:"approvals"`
	// Trees has the commits of the files that each step began with and left.
	Trees []api.StepTree `json:"trees,omitempty"`

	Budgets           *api.Budgets `json:"budgets"`
	BudgetCounters    api.Spent    `json:"budget_counters"`
	BudgetExhausted   orNull       `json:"budget_exhausted"`
	PersistenceStatus string       `json:"persistence_status"`
}

type terminalOutput struct {
	StateKey    string `json:"state_key"`
	Provenance  string `json:"provenance"`
	ValueDigest string `json:"value_digest"`
}

type core struct {
	API         string `json:"api"`
	Engine      string `json:"engine"`
	Steps       int    `json:"observed_step_count"`
	Invocations int    `json:"observed_invocation_count"`
}

type modelUse struct {
	NodeID       string `json:"node_id"`
	ModelAlias   string `json:"model_alias"`
	PromptDigest string `json:"prompt_digest"`
}

type invocation struct {
	Attempt int         `json:"attempt"`
	NodeID  string      `json:"node_id"`
	Model   string      `json:"configured_model"`
	Outcome string      `json:"outcome"`
	Usage   *tokenUsage `json:"usage,omitempty"`
}

type tokenUsage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
}

type approvalReceipt struct {
	ApprovalID     string `json:"approval_id"`
	RunID          string `json:"run_id"` // an earlier run, if a fork reused its gate
	Step           string `json:"step"`
	Status         string `json:"status"`
	Decision       orNull `json:"decision"`
	DecidedBy      orNull `json:"decided_by"`
	DecidedAt      orNull `json:"decided_at"`
	ProposedDigest string `json:"proposed_value_digest"`
	ApprovedDigest orNull `json:"approved_value_digest"`
	// Agent, Tool and Confinement describe a permission. Picked is the worktree that was picked at a gate.
	Agent       string          `json:"agent,omitempty"`
	Tool        string          `json:"tool,omitempty"`
	Confinement api.Confinement `json:"confinement,omitempty"`
	Picked      string          `json:"picked,omitempty"`
}

// receiptOf describes a run that has ended.
func (s Services) receiptOf(ctx context.Context, report run.Report) (*receiptRecord, error) {
	seal, err := s.Runs.Seal(ctx, report)
	if err != nil {
		return nil, err
	}
	receipt := &receiptRecord{
		Schema:       "agent-graph-mcp-receipt-v2",
		RunID:        report.ID,
		Trace:        traceOf(report.ID),
		GraphID:      report.Graph,
		GraphVersion: report.Version,
		ParentRunID:  orNull(report.Parent),
		Status:       string(report.Status),
		Success:      report.Status == api.RunCompleted,
		ErrorCode:    orNull(report.ErrorCode),
		DryRun:       report.DryRun,
		Redacted:     report.Redacted,
		Seal:         seal.String(),
		InputDigest:  jsonval.Digest(report.Request.Input),
		OutputDigest: jsonval.Digest(report.State),
		TerminalOutput: terminalOutput{
			StateKey:    report.Plan.ResultKey,
			Provenance:  provenance(report.Plan),
			ValueDigest: jsonval.Digest(report.Result),
		},
		StepCount:       len(report.Changes) + report.ChangesCut,
		Core:            core{API: "run_log", Engine: "mimir", Steps: report.Steps, Invocations: len(report.Invocations)},
		Provider:        report.Request.Endpoint,
		Budgets:         budgetsOrNull(report.Request.Budgets),
		BudgetCounters:  report.Spent,
		BudgetExhausted: orNull(report.Budget),
		Trees:           report.Trees,
	}
	if report.Status == api.RunCancelled {
		receipt.ErrorCode = "CANCELLATION_REQUESTED"
	}

	receipt.Checkpoint, receipt.ReplayCapability = s.resumption(report)
	receipt.ResumeSupported = receipt.ReplayCapability != integrityOnly
	receipt.PersistenceStatus, _ = s.persistence(report)
	receipt.addModels(report)
	s.addEvidence(ctx, receipt, report)
	return receipt, s.addApprovals(ctx, receipt, report)
}

// provenance says how the key of a run's result was chosen.
func provenance(plan *graph.Plan) string {
	switch {
	case plan.OutputKey != nil:
		return "declared_output_key"
	case plan.ResultKey != graph.InputKey:
		return "inferred_terminal_node"
	}
	return "legacy_input_fallback"
}

// addModels lists the graph's llm nodes, and the model calls that the run made.
func (receipt *receiptRecord) addModels(report run.Report) {
	const serverDefault = "server_default"
	receipt.Models = []modelUse{}
	receipt.ModelLabels = []string{}
	aliasOfNode := map[string]string{}
	for node := range report.Plan.AllVertices() {
		llm, isLLM := node.Config.(*graph.LLM)
		if !isLLM {
			continue
		}
		alias := cmp.Or(llm.Model, serverDefault)
		aliasOfNode[node.ID] = alias
		receipt.Models = append(receipt.Models, modelUse{
			NodeID:       node.ID,
			ModelAlias:   alias,
			PromptDigest: jsonval.Digest(llm.Prompt),
		})
		receipt.ModelLabels = append(receipt.ModelLabels, alias)
	}

	receipt.DefaultModel = orNull(report.Request.Model)
	receipt.Invocations = []invocation{}
	for i, call := range report.Invocations {
		entry := invocation{Attempt: i + 1, NodeID: call.Path, Model: call.Model, Outcome: "failed"}
		if call.Succeeded {
			entry.Outcome = "succeeded"
		}
		if total := call.PromptTokens + call.CompletionTokens; total > 0 {
			entry.Usage = &tokenUsage{
				PromptTokens:     call.PromptTokens,
				CompletionTokens: call.CompletionTokens,
				TotalTokens:      total,
			}
		}
		receipt.Invocations = append(receipt.Invocations, entry)

		// If the request named no model, the default is the model that was called for a node that names none.
		if receipt.DefaultModel == "" && aliasOfNode[call.Node] == serverDefault {
			receipt.DefaultModel = orNull(call.Model)
		}
	}
}

// addEvidence lists the witnesses that the run cited and that still verify.
func (s Services) addEvidence(ctx context.Context, receipt *receiptRecord, report run.Report) {
	receipt.Dependencies = []citation{}
	receipt.EvidenceAuthority = "structural_unverified"
	for _, id := range report.Witnesses {
		if source, err := s.Notary.Witness(ctx, id); err == nil {
			receipt.Dependencies = append(receipt.Dependencies, cite(id, source))
		}
	}
	if receipt.Success && len(report.Witnesses) > 0 && len(receipt.Dependencies) == len(report.Witnesses) {
		receipt.DependenciesComplete = true
		receipt.EvidenceAuthority = localCaptureOnly
	}
}

func (s Services) addApprovals(ctx context.Context, receipt *receiptRecord, report run.Report) error {
	receipt.Approvals = []approvalReceipt{}
	for a, err := range s.Runs.Approvals(ctx, report) {
		if err != nil {
			return err
		}
		entry := approvalReceipt{
			ApprovalID:     a.ID,
			RunID:          a.RunID,
			Step:           a.Step,
			Status:         string(a.Status),
			Decision:       decisions[a.Status],
			DecidedBy:      orNull(a.DecidedBy),
			DecidedAt:      timestamp(a.DecidedAt),
			ProposedDigest: jsonval.DigestOf(a.Value),
		}
		if a.Kind().IsAboutTool() {
			entry.Agent = a.Ask.Agent
			entry.Tool = a.Ask.Tool
			entry.Confinement = a.Ask.Confinement
		}
		if a.Pick {
			entry.Picked = a.Reply
		}
		if a.Status == store.ApprovalApproved {
			entry.ApprovedDigest = orNull(entry.ProposedDigest)
			if a.Edited != nil {
				entry.ApprovedDigest = orNull(jsonval.DigestOf(a.Edited))
			}
		}
		receipt.Approval = &entry
		receipt.Approvals = append(receipt.Approvals, entry)
	}
	return nil
}

type bundleRecord struct {
	Payload   bundlePayload `json:"payload"`
	Integrity string        `json:"integrity"`
}

type bundlePayload struct {
	Schema               string         `json:"schema"`
	RunID                string         `json:"run_id"`
	GraphVersion         string         `json:"graph_version"`
	Input                any            `json:"input"`
	Output               any            `json:"output"`
	Receipt              *receiptRecord `json:"receipt"`
	ReplayCapability     string         `json:"replay_capability"`
	DependenciesComplete bool           `json:"dependency_envelopes_complete"`
	Environment          struct{}       `json:"environment"`
}

type receiptSummary struct {
	RunID   string `json:"run_id"`
	Schema  string `json:"schema"`
	Status  string `json:"status"`
	Success bool   `json:"success"`
	api.Spent
	PersistenceStatus string `json:"persistence_status"`
	Provider          string `json:"provider"`
	PromptTokens      int    `json:"prompt_tokens"`
	CompletionTokens  int    `json:"completion_tokens"`
}

type signedReceipt struct {
	Receipt          *receiptRecord  `json:"receipt"`
	ReceiptDigest    orNull          `json:"receipt_digest"`
	StorageClass     string          `json:"storage_class"`
	ReplayCapability string          `json:"replay_capability"`
	Bundle           *bundleRecord   `json:"bundle,omitempty"`
	BundleDigest     string          `json:"bundle_digest,omitempty"`
	Summary          *receiptSummary `json:"summary,omitempty"`
	Verification     api.Verdict     `json:"verification"`
}

// verifiedReceipt verifies a run, and returns its receipt and the run itself.
// The reply holds the run's content only if the run has ended and all of it verifies.
func (s Services) verifiedReceipt(ctx context.Context, runID string) (signedReceipt, api.Run, error) {
	verdict, err := s.Runs.Verify(ctx, runID)
	if err != nil {
		return signedReceipt{}, api.Run{}, err
	}
	switch verdict.State {
	case api.Altered:
		return signedReceipt{}, api.Run{}, op.Errorf(api.CodeReceiptAltered, "%s does not verify: %s",
			verdict.RunID, verdict.Findings[0])
	case api.Unverifiable:
		return signedReceipt{}, api.Run{}, op.Errorf(api.CodeKeyRequired, "%s cannot be verified: %s",
			verdict.RunID, verdict.Findings[0])
	}

	report, err := s.Runs.Report(ctx, runID)
	verdictOnly := signedReceipt{
		StorageClass:     s.storageClass(activeStorageClass),
		ReplayCapability: integrityOnly,
		Verification:     verdict,
	}
	if err != nil || verdict.State != api.Verified || !report.Status.Ended() {
		return verdictOnly, report.Run, err
	}

	receipt, err := s.receiptOf(ctx, report)
	if err != nil {
		return verdictOnly, report.Run, err
	}

	bundle := bundleOf(report, receipt)
	return signedReceipt{
		Receipt:          receipt,
		ReceiptDigest:    orNull(s.digest(receipt)),
		StorageClass:     s.storageClass("sqlite_terminal_receipt"),
		ReplayCapability: receipt.ReplayCapability,
		Bundle:           bundle,
		BundleDigest:     s.digest(bundle),
		Summary:          summaryOf(report, receipt),
		Verification:     verdict,
	}, report.Run, nil
}

// bundleOf packs a receipt together with the run's input and output, in which likely secrets are masked.
func bundleOf(report run.Report, receipt *receiptRecord) *bundleRecord {
	payload := bundlePayload{
		Schema:               "agent-graph-mcp-bundle-v1",
		RunID:                report.ID,
		GraphVersion:         report.Version,
		Input:                mask("", canonical(report.Request.Input)),
		Output:               mask("", canonical(report.State)),
		Receipt:              receipt,
		ReplayCapability:     receipt.ReplayCapability,
		DependenciesComplete: receipt.DependenciesComplete,
	}
	return &bundleRecord{Payload: payload, Integrity: jsonval.Digest(canonical(payload))}
}

func summaryOf(report run.Report, receipt *receiptRecord) *receiptSummary {
	return &receiptSummary{
		RunID:             report.ID,
		Schema:            receipt.Schema,
		Status:            receipt.Status,
		Success:           receipt.Success,
		Spent:             report.Spent,
		PersistenceStatus: receipt.PersistenceStatus,
		Provider:          receipt.Provider,
		PromptTokens:      report.PromptTokens,
		CompletionTokens:  report.CompletionTokens,
	}
}

func (s Services) getReceipt(ctx context.Context, in runReference) (envelope, error) {
	signed, r, err := s.verifiedReceipt(ctx, in.RunID)
	return reply(signed).ofRun(r), err
}
