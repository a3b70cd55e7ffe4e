package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// AskFromOutside stores what an outside agent asks, and returns the id. A matching rule answers it at once.
// If no console is open and the agent has a prompt of its own, nothing is stored and the id is empty.
func (q *Queue) AskFromOutside(
	ctx context.Context, request store.Request, expiresAt time.Time, call store.Call,
) (id string, err error) {
	request = bindPaths(ctx, request)
	row := q.newRow(Question{Request: request, ExpiresAt: expiresAt})
	isPending := false
	err = q.store.Write(ctx, func(tx *store.Tx) (err error) {
		id, isPending, err = q.storeRequest(ctx, tx, row, request, call)
		return err
	})
	if err != nil || !isPending {
		q.originals.startExpiry(row.ID)
	}
	if err != nil || id != row.ID {
		return id, err
	}
	if isPending {
		q.presence.addAsker(id, request)
	}
	q.announceCreated(ctx, row, isPending)
	return id, nil
}

// storeRequest is the write of AskFromOutside. A call that is sent again gets the id of its first arrival.
func (q *Queue) storeRequest(
	ctx context.Context, tx *store.Tx, row store.ApprovalRow, request store.Request, call store.Call,
) (id string, isPending bool, _ error) {
	if first, err := tx.Repeat(ctx, call); !errors.Is(err, store.ErrNotFound) {
		return first, false, err
	}
	rule, err := useRule(tx, request)
	if err != nil {
		return "", false, err
	}
	switch {
	case rule != 0:
		err = q.storeApproved(ctx, tx, row, fmt.Sprint("rule ", rule))
	case request.Ask.OwnPrompt && !q.presence.isConsoleOpen():
		return "", false, nil
	default:
		isPending = true
		err = q.enqueue(ctx, tx, row)
	}
	if err != nil {
		return "", false, err
	}
	id, _, err = tx.Claim(call, row.ID)
	return id, isPending, err
}

// useRule returns the id of the standing rule that allows a request, or zero, and counts the use.
func useRule(tx *store.Tx, request store.Request) (int64, error) {
	for _, offer := range api.OfferedRules(request) {
		if id, err := tx.UseRule(offer); !errors.Is(err, store.ErrNotFound) {
			return id, err
		}
	}
	return 0, nil
}

// grantForRun names the approval, if there is one, by which the operator allowed the same call for the whole run.
// It returns an error if that approval is not as it was signed.
func (q *Queue) grantForRun(ctx context.Context, question Question) (string, error) {
	offered := api.OfferedRules(question.Request)
	if offered == nil {
		return "", nil
	}
	exactCall := offered[0]
	filter := store.ApprovalFilter{RunID: question.RunID, Status: store.ApprovalApproved, Limit: -1}
	approved, err := q.store.Approvals(ctx, filter)
	if err != nil {
		return "", err
	}
	for _, grant := range approved {
		if !grant.ForRun {
			continue
		}
		if grant.Abridged {
			if grant, err = q.store.Approval(ctx, grant.ID); err != nil {
				return "", err
			}
		}
		if slices.Contains(api.OfferedRules(grant.Request), exactCall) {
			return fmt.Sprintf("%.17s, for the run", grant.ID), q.notary.CheckApproval(ctx, grant.ID)
		}
	}
	return "", nil
}

// Await returns what an outside agent asked once it is resolved, or as it stands after the wait.
func (q *Queue) Await(ctx context.Context, id string, wait time.Duration) (api.Approval, error) {
	timed, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer q.presence.noteWait(id)()
	for {
		seen := q.resolutions.Revision()
		a, err := q.GetVerified(context.WithoutCancel(ctx), id)
		if err == nil && (a.RunID != "" || a.ID != id) {
			return api.Approval{}, op.Errorf(api.CodeApprovalNotFound, "no agent's question has the id %q", id)
		}
		if err != nil || a.Status != store.ApprovalPending || timed.Err() != nil {
			return a, err
		}
		q.resolutions.Wait(timed, seen)
	}
}

// Revoke removes all of some rules, or none.
func (q *Queue) Revoke(ctx context.Context, in api.RuleIDs) error {
	defer q.feed.Publish(op.TopicApprovals)
	return q.store.Write(ctx, func(tx *store.Tx) error {
		for _, id := range in.IDs {
			err := tx.DeleteRule(id)
			if errors.Is(err, store.ErrNotFound) {
				return op.Errorf(api.CodeRuleNotFound, "there is no rule %d; `mimir-tui rules list` shows them", id)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
