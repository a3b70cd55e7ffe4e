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

// Put stores what an outside agent asks, and returns the id. A standing rule
// answers it at once. With none, and no console open, one that the agent can
// ask itself is not stored, and has no id.
func (q *Queue) Put(ctx context.Context, request store.Request, expiresAt time.Time, call store.Call) (id string, err error) {
	request = bind(ctx, request)
	a := q.newRow(Question{Request: request, ExpiresAt: expiresAt})
	waits := false
	err = q.store.Write(ctx, func(tx *store.Tx) (err error) {
		if id, err = tx.Repeat(ctx, call); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		rule, err := useRule(tx, request)
		switch {
		case err != nil:
		case rule != 0:
			err = q.pass(ctx, tx, a, fmt.Sprint("rule ", rule))
		case request.Ask.OwnPrompt && !q.desk.attended():
			return nil
		default:
			waits, err = true, q.enqueue(ctx, tx, a)
		}
		if err == nil {
			id, _, err = tx.Claim(call, a.ID)
		}
		return err
	})
	if err != nil || !waits {
		q.originals.settled(a.ID)
	}
	if err != nil || id != a.ID {
		return id, err
	}
	if waits {
		q.desk.expect(id, request)
	}
	q.created(ctx, a, waits)
	return id, nil
}

func useRule(tx *store.Tx, request store.Request) (int64, error) {
	for _, offer := range api.Offers(request) {
		if id, err := tx.UseRule(offer); !errors.Is(err, store.ErrNotFound) {
			return id, err
		}
	}
	return 0, nil
}

func (q *Queue) allow(ctx context.Context, tx *store.Tx, id, by string) error {
	a, err := tx.ApprovalRow(ctx, id)
	if err == nil {
		_, err = q.notary.Settle(tx, a, store.ApprovalApproved, by, store.Text{})
	}
	return err
}

// grantOf names the approval, if there is one, by which the operator allowed the same call for the whole run.
func (q *Queue) grantOf(ctx context.Context, question Question) (string, error) {
	wanted := api.Offers(question.Request)
	if wanted == nil {
		return "", nil
	}
	earlier, err := q.store.Approvals(ctx, store.ApprovalFilter{RunID: question.RunID, Status: store.ApprovalApproved, Limit: -1})
	for _, a := range earlier {
		if a.ForRun && a.Abridged {
			if a, err = q.store.Approval(ctx, a.ID); err != nil {
				return "", err
			}
		}
		if a.ForRun && slices.Contains(api.Offers(a.Request), wanted[0]) {
			return fmt.Sprintf("%.17s, for the run", a.ID), q.notary.CheckApproval(ctx, a.ID)
		}
	}
	return "", err
}

// Await returns what an outside agent asked once it is settled, or as it stands after the wait.
func (q *Queue) Await(ctx context.Context, id string, wait time.Duration) (api.Approval, error) {
	timed, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer q.desk.waitFor(id)()
	for {
		seen := q.settlements.Revision()
		a, err := q.Outcome(context.WithoutCancel(ctx), id)
		if err == nil && (a.RunID != "" || a.ID != id) {
			return api.Approval{}, op.Errorf(api.CodeApprovalNotFound, "no agent's question has the id %q", id)
		}
		if err != nil || a.Status != store.ApprovalPending || timed.Err() != nil {
			return a, err
		}
		q.settlements.Wait(timed, seen)
	}
}

// Revoke removes all of some rules, or none.
func (q *Queue) Revoke(ctx context.Context, in api.RuleIDs) error {
	defer q.feed.Publish(op.TopicApprovals)
	return q.store.Write(ctx, func(tx *store.Tx) error {
		for _, id := range in.IDs {
			if err := tx.DeleteRule(id); errors.Is(err, store.ErrNotFound) {
				return op.Errorf(api.CodeRuleNotFound, "there is no rule %d; `mimir-tui rules list` shows them", id)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}
