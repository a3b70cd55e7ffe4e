package agentgraph

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// maxPromptBytes bounds the prompt that an agent gives, and each prompt in a list.
const maxPromptBytes = 16 << 10

type approvalRecord struct {
	ApprovalID       string   `json:"approval_id"`
	RunID            string   `json:"run_id"`
	GraphID          string   `json:"graph_id"`
	GraphVersion     string   `json:"graph_version"`
	Step             string   `json:"step"`
	Audience         string   `json:"audience"`
	Prompt           string   `json:"prompt"`
	PromptDigest     string   `json:"prompt_digest"`
	AllowedDecisions []string `json:"allowed_decisions"`
	Status           string   `json:"status"`
	Decision         orNull   `json:"decision"`
	Note             orNull   `json:"note"`
	DecidedBy        orNull   `json:"decided_by"`
	DecidedAt        orNull   `json:"decided_at"`
	ExpiresAt        orNull   `json:"expires_at"`
	CreatedAt        orNull   `json:"created_at"`
	CheckpointID     orNull   `json:"checkpoint_id"`
	CheckpointDigest orNull   `json:"checkpoint_digest"`
	ApprovalDigest   orNull   `json:"approval_digest"`
	// The values can be large, so a list leaves them out.
	Value       json.RawMessage `json:"value,omitempty"`
	EditedValue json.RawMessage `json:"edited_value,omitempty"`
}

var approvalStatuses = []store.ApprovalStatus{
	store.ApprovalPending,
	store.ApprovalApproved,
	store.ApprovalRejected,
	store.ApprovalExpired,
	store.ApprovalWithdrawn,
}

var decisions = map[store.ApprovalStatus]orNull{
	store.ApprovalApproved: graph.Approve,
	store.ApprovalRejected: graph.Reject,
}

func describeApproval(a api.Approval) approvalRecord {
	return approvalRecord{
		ApprovalID:       a.ID,
		RunID:            a.RunID,
		GraphID:          a.Graph,
		GraphVersion:     a.GraphVersion,
		Step:             a.Step,
		Audience:         strings.Join(a.Audience, ", "),
		AllowedDecisions: a.Allowed,
		Prompt:           a.Question,
		PromptDigest:     jsonval.Digest(a.Question),
		CheckpointID:     orNull(a.Checkpoint),
		CheckpointDigest: orNull(a.CheckpointDigest),
		ApprovalDigest:   orNull(receipt.Show(a.Tag)),
		Status:           string(a.Status),
		Decision:         decisions[a.Status],
		Note:             orNull(a.Note),
		DecidedBy:        orNull(a.DecidedBy),
		DecidedAt:        timestamp(a.DecidedAt),
		ExpiresAt:        timestamp(a.ExpiresAt),
		CreatedAt:        timestamp(a.CreatedAt),
	}
}

type approvalQuery struct {
	RunID  string `json:"run_id,omitempty"`
	Status string `json:"status,omitempty" jsonschema:"pending, approved, rejected, expired or withdrawn."`
	Limit  int    `json:"limit,omitempty" jsonschema:"50 by default, and at most 200."`
}

type approvalList struct {
	Approvals    []approvalRecord `json:"approvals"`
	Count        int              `json:"count"`
	StorageClass string           `json:"storage_class"`
}

func (s Services) listApprovals(ctx context.Context, in approvalQuery) (envelope, error) {
	filter := store.ApprovalFilter{
		OfRuns: true,
		RunID:  in.RunID,
		Status: store.ApprovalStatus(in.Status),
		Limit:  dialect.PageSize(in.Limit, 50, 200),
	}
	if filter.Status != "" && !slices.Contains(approvalStatuses, filter.Status) {
		return envelope{}, op.Errorf(op.CodeInvalidParams, "status must be one of %v, not %q", approvalStatuses, in.Status)
	}
	if r, err := s.Store.Run(ctx, in.RunID); err == nil {
		filter.RunID = r.ID // so that a prefix of an id works, as it does everywhere
	}

	list := approvalList{Approvals: []approvalRecord{}, StorageClass: s.storageClass("sqlite_durable_approval_metadata")}
	for a, err := range s.Store.WholeApprovals(ctx, filter) {
		if err != nil {
			return envelope{}, err
		}
		record := describeApproval(a)
		// graph_approval_get has the whole prompt. Cloning lets the long original be freed.
		record.Prompt = strings.Clone(textual.Shorten(record.Prompt, maxPromptBytes))
		list.Approvals = append(list.Approvals, record)
	}
	list.Count = len(list.Approvals)
	return reply(list), nil
}

type approvalReference struct {
	ApprovalID string `json:"approval_id"`
}

// getApproval shows only the approvals that a graph asked for. Any other may hold another agent's commands and files.
func (s Services) getApproval(ctx context.Context, in approvalReference) (envelope, error) {
	found, err := s.Approvals.GetVerified(ctx, in.ApprovalID)
	if !found.Kind().IsAskedByGraph() {
		return envelope{}, op.Errorf(api.CodeApprovalNotFound, "no run has the approval %q", in.ApprovalID)
	}
	record := describeApproval(found)
	record.Value = found.Value
	record.EditedValue = found.Edited
	return reply(record).ofRun(api.Run{ID: found.RunID, Graph: found.Graph, Version: found.GraphVersion}), err
}
