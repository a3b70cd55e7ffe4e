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

const integrityOnly = "integrity_only"

// receiptRecord is a receipt in the peer's shape. It is derived from the signed
// log each time, so that no plain digest of a run's text is ever stored.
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
	// Redacted says that the digests are those of text that the operator has since redacted.
	Redacted bool `json:"content_redacted"`
	// Seal is the tag of the stored receipt, which covers every step.
	Seal string `json:"seal"`

	InputDigest    string         `json:"input_digest"`
	OutputDigest   string         `json:"output_digest"`
	TerminalOutput terminalOutput `json:"terminal_output"`
	StepCount      int            `json:"step_count"`
	Core           core           `json:"core"`

	Provider       string       `json:"provider"`
	DefaultModel   orNull       `json:"default_model"`
	Models         []modelUse   `json:"models"`
	ModelLabels    []string     `json:"model_labels"`
	Invocations    []invocation `json:"llm_invocations"`
	InvocationsCut int          `json:"llm_invocations_omitted,omitempty"`

	Dependencies         []citation `json:"dependency_envelopes"`
	DependenciesComplete bool       `json:"dependency_envelopes_complete"`
	EvidenceAuthority    string     `json:"evidence_authority"`

	ReplayCapability string          `json:"replay_capability"`
	ResumeSupported  bool            `json:"resume_supported"`
	Checkpoint       *checkpointMark `json:"checkpoint"`
	// Approval is the last of Approvals.
	Approval  *approvalReceipt  `json:"approval"`
	Approvals []approvalReceipt `json:"approvals"`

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
}

// receiptOf describes a run that has ended.
func (s Services) receiptOf(ctx context.Context, r run.Report) (*receiptRecord, error) {
	seal, err := s.Runs.Seal(ctx, r)
	if err != nil {
		return nil, err
	}
	receipt := &receiptRecord{
		Schema: "agent-graph-mcp-receipt-v2", RunID: r.ID, Trace: traceOf(r.ID), GraphID: r.Graph, GraphVersion: r.Version, ParentRunID: orNull(r.Parent),
		Status: string(r.Status), Success: r.Status == api.RunCompleted, ErrorCode: orNull(r.ErrorCode), DryRun: r.DryRun, Redacted: r.Redacted, Seal: seal.String(),
		InputDigest: jsonval.Digest(r.Request.Input), OutputDigest: jsonval.Digest(r.State),
		TerminalOutput: terminalOutput{r.Plan.ResultKey, provenance(r.Plan), jsonval.Digest(r.Result)},
		StepCount:      len(r.Changes) + r.ChangesCut, Core: core{"run_log", "mimir", r.Steps, len(r.Invocations)},
		Provider: r.Request.Endpoint, Budgets: budgetsOrNull(r.Request.Budgets), BudgetCounters: r.Spent, BudgetExhausted: orNull(r.Budget),
	}
	if r.Status == api.RunCancelled {
		receipt.ErrorCode = "CANCELLATION_REQUESTED"
	}
	receipt.Checkpoint, receipt.ReplayCapability = s.resumption(r)
	receipt.ResumeSupported = receipt.ReplayCapability != integrityOnly
	receipt.PersistenceStatus, _ = s.persistence(r)
	receipt.addModels(r)
	s.addEvidence(ctx, receipt, r)
	return receipt, s.addApprovals(ctx, receipt, r)
}

func provenance(plan *graph.Plan) string {
	switch {
	case plan.OutputKey != nil:
		return "declared_output_key"
	case plan.ResultKey != graph.InputKey:
		return "inferred_terminal_node"
	}
	return "legacy_input_fallback"
}

func (receipt *receiptRecord) addModels(r run.Report) {
	const unnamed = "server_default"
	receipt.Models, receipt.ModelLabels, receipt.Invocations = []modelUse{}, []string{}, []invocation{}
	aliases := map[string]string{}
	for v := range r.Plan.Everywhere() {
		if llm, ok := v.Config.(*graph.LLM); ok {
			aliases[v.ID] = cmp.Or(llm.Model, unnamed)
			receipt.Models = append(receipt.Models, modelUse{v.ID, aliases[v.ID], jsonval.Digest(llm.Prompt)})
			receipt.ModelLabels = append(receipt.ModelLabels, aliases[v.ID])
		}
	}
	receipt.DefaultModel = orNull(r.Request.Model)
	for i, call := range r.Invocations {
		shown := invocation{Attempt: i + 1, NodeID: call.Path, Model: call.Model, Outcome: "failed"}
		if call.Succeeded {
			shown.Outcome = "succeeded"
		}
		if total := call.PromptTokens + call.CompletionTokens; total > 0 {
			shown.Usage = &tokenUsage{call.PromptTokens, call.CompletionTokens, total}
		}
		if receipt.Invocations = append(receipt.Invocations, shown); aliases[call.Node] == unnamed {
			receipt.DefaultModel = cmp.Or(receipt.DefaultModel, orNull(call.Model))
		}
	}
}

func (s Services) addEvidence(ctx context.Context, receipt *receiptRecord, r run.Report) {
	receipt.Dependencies, receipt.EvidenceAuthority = []citation{}, "structural_unverified"
	for _, id := range r.Witnesses {
		if source, err := s.Notary.Witness(ctx, id); err == nil {
			receipt.Dependencies = append(receipt.Dependencies, cite(id, source))
		}
	}
	if receipt.Success && len(r.Witnesses) > 0 && len(receipt.Dependencies) == len(r.Witnesses) {
		receipt.DependenciesComplete, receipt.EvidenceAuthority = true, "local_capture_receipt_only; source_authority_not_verified"
	}
}

func (s Services) addApprovals(ctx context.Context, receipt *receiptRecord, r run.Report) error {
	receipt.Approvals = []approvalReceipt{}
	for a, err := range s.Runs.Approvals(ctx, r) {
		if err != nil {
			return err
		}
		shown := approvalReceipt{
			ApprovalID: a.ID, RunID: a.RunID, Step: a.Step, Status: string(a.Status), Decision: decisions[a.Status],
			DecidedBy: orNull(a.DecidedBy), DecidedAt: timestamp(a.DecidedAt), ProposedDigest: jsonval.DigestOf(a.Value),
		}
		if a.Status == store.ApprovalApproved {
			if shown.ApprovedDigest = orNull(shown.ProposedDigest); a.Edited != nil {
				shown.ApprovedDigest = orNull(jsonval.DigestOf(a.Edited))
			}
		}
		receipt.Approval, receipt.Approvals = &shown, append(receipt.Approvals, shown)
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

// verifiedReceipt returns none of a run's content unless all of it verifies.
func (s Services) verifiedReceipt(ctx context.Context, id string) (signed signedReceipt, of api.Run, err error) {
	verdict, err := s.Runs.Verify(ctx, id)
	switch {
	case err != nil:
		return signed, of, err
	case verdict.Standing == api.Altered:
		return signed, of, op.Errorf(api.CodeReceiptAltered, "%s does not verify: %s", verdict.RunID, verdict.Findings[0])
	case verdict.Standing == api.Unverifiable:
		return signed, of, op.Errorf(api.CodeKeyRequired, "%s cannot be verified: %s", verdict.RunID, verdict.Findings[0])
	}
	r, err := s.Runs.Report(ctx, id)
	signed = signedReceipt{StorageClass: s.storageClass(activeClass), ReplayCapability: integrityOnly, Verification: verdict}
	if err != nil || verdict.Standing != api.Verified || !r.Status.Ended() {
		return signed, r.Run, err
	}
	receipt, err := s.receiptOf(ctx, r)
	if err != nil {
		return signed, r.Run, err
	}
	payload := bundlePayload{
		Schema: "agent-graph-mcp-bundle-v1", RunID: r.ID, GraphVersion: r.Version, Input: mask("", canonical(r.Request.Input)),
		Output: mask("", canonical(r.State)), Receipt: receipt, ReplayCapability: receipt.ReplayCapability, DependenciesComplete: receipt.DependenciesComplete,
	}
	signed.Bundle = &bundleRecord{payload, jsonval.Digest(canonical(payload))}
	signed.Receipt, signed.ReceiptDigest, signed.BundleDigest = receipt, orNull(s.digest(receipt)), s.digest(signed.Bundle)
	signed.StorageClass, signed.ReplayCapability = s.storageClass("sqlite_terminal_receipt"), receipt.ReplayCapability
	signed.Summary = &receiptSummary{
		r.ID, receipt.Schema, receipt.Status, receipt.Success, r.Spent, receipt.PersistenceStatus, receipt.Provider, r.PromptTokens, r.CompletionTokens,
	}
	return signed, r.Run, nil
}

func (s Services) getReceipt(ctx context.Context, in runReference) (envelope, error) {
	signed, r, err := s.verifiedReceipt(ctx, in.RunID)
	return reply(signed).ofRun(r), err
}
