package approval

import (
	"context"
	"errors"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/internal/approval/rules"
	"mimir/store"
)

// grantForRun names the approval, if there is one, by which the operator allowed such a call for the whole run.
// It returns an error if that approval is not as it was signed.
func (q *Queue) grantForRun(ctx context.Context, question Question, verdict rules.Verdict) (string, error) {
	if question.Request.Ask == nil || question.Request.Ask.Unread != "" || verdict.Effect == api.EffectAllow {
		return "", nil
	}
	filter := store.ApprovalFilter{RunID: question.RunID, Status: store.ApprovalApproved, HasAnswer: true, Limit: -1}
	approved, err := q.store.Approvals(ctx, filter)
	if err != nil {
		return "", err
	}
	for _, grant := range approved {
		if grant.ForWorktrees && isCoveredByWorktreeGrant(question.Request) {
			return worktreeGranter(grant), q.notary.CheckApproval(ctx, grant.ID)
		}
		if !grant.ForRun {
			continue
		}
		if grant.Abridged {
			if grant, err = q.store.Approval(ctx, grant.ID); err != nil {
				return "", err
			}
		}
		if rules.AreSameCall(grant.Request, question.Request) {
			return fmt.Sprintf("%.17s, for the run", grant.ID), q.notary.CheckApproval(ctx, grant.ID)
		}
	}
	return "", nil
}

// isCoveredByWorktreeGrant reports whether a request is one that Answer.ForWorktrees allows.
func isCoveredByWorktreeGrant(request store.Request) bool {
	return request.Ask != nil && request.Ask.CanBeAllowedForWorktrees()
}

func worktreeGranter(grant api.Approval) string {
	return fmt.Sprintf("%.17s, for the run's worktrees", grant.ID)
}

// approveCovered approves the pending requests that a new grant for a run's worktrees covers.
func (q *Queue) approveCovered(ctx context.Context, grant api.Approval) error {
	filter := store.ApprovalFilter{RunID: grant.RunID, Status: store.ApprovalPending, Limit: -1}
	pending, err := q.store.Approvals(ctx, filter)
	for _, asked := range pending {
		if isCoveredByWorktreeGrant(asked.Request) && q.notary.CheckApproval(ctx, asked.ID) == nil {
			_, failure := q.resolve(ctx, asked.ID, outcome{status: store.ApprovalApproved, by: worktreeGranter(grant)})
			err = errors.Join(err, failure)
		}
	}
	return err
}
