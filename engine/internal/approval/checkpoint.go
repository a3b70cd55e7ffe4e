package approval

import (
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// AskAboutCheckpoint puts an agent's question about a checkpoint to the operator. The same
// question again returns the first; an audience has one open at a time. The
// caller keeps the checkpoint from being resumed meanwhile.
func (q *Queue) AskAboutCheckpoint(ctx context.Context, question Question) (api.Approval, error) {
	asked, err := q.ofCheckpoint(ctx, question.RunID, question.Checkpoint)
	if err != nil {
		return api.Approval{}, err
	}
	for _, earlier := range asked {
		if !slices.Equal(earlier.Audience, question.Request.Audience) {
			continue
		}
		if asksTheSame(earlier, question) {
			return earlier, nil
		}
		if earlier.Status == store.ApprovalPending {
			return earlier, op.Errorf(api.CodeApprovalConflict,
				"%s already asks this audience something else about the checkpoint; wait for its decision", earlier.ID)
		}
	}
	id, err := q.create(ctx, question)
	if err != nil {
		return api.Approval{}, err
	}
	return q.Get(ctx, id)
}

func asksTheSame(earlier api.Approval, question Question) bool {
	return earlier.Question == question.Request.Question &&
		slices.Equal(earlier.Allowed, question.Request.Allowed) &&
		earlier.ExpiresAt.Equal(question.ExpiresAt.Truncate(time.Millisecond))
}

// ofCheckpoint returns a checkpoint's approvals with their whole questions, and no values.
func (q *Queue) ofCheckpoint(ctx context.Context, runID, checkpoint string) ([]api.Approval, error) {
	var asked []api.Approval
	filter := store.ApprovalFilter{RunID: runID, Checkpoint: checkpoint, Limit: -1}
	for a, err := range q.store.WholeApprovals(ctx, filter) {
		if err != nil {
			return nil, err
		}
		a.Value = nil
		asked = append(asked, a)
	}
	return asked, nil
}

// RequireApproved returns an error unless every approval of a checkpoint was granted.
func (q *Queue) RequireApproved(ctx context.Context, runID, checkpoint string) error {
	asked, err := q.ofCheckpoint(ctx, runID, checkpoint)
	if err != nil {
		return err
	}
	var waiting error
	for _, a := range asked {
		if err := q.notary.CheckApproval(ctx, a.ID); err != nil {
			return err
		}
		if why := refusal(a.Status, a.Answer); why != nil {
			return why
		}
		if a.Status == store.ApprovalPending {
			waiting = op.Errorf(api.CodeApprovalPending,
				"%.17s waits for the operator, who decides it in the Mimir console; resume after that", a.ID)
		}
	}
	return waiting
}

// refusal returns why an approval with this outcome ends its run, if it does.
func refusal(status store.ApprovalStatus, answer store.Answer) *op.Error {
	switch status {
	case store.ApprovalRejected:
		return op.Errorf(api.CodeRejected, "%s", strings.TrimSuffix("the operator rejected it: "+answer.Note, ": "))
	case store.ApprovalExpired:
		return op.Errorf(api.CodeExpired, "nobody decided before the approval expired")
	default:
		return nil
	}
}

// Refusal returns the error of a run whose approval was rejected or expired, or else nil.
func Refusal(a api.Approval) *op.Error { return refusal(a.Status, a.Answer) }
