package approval

import (
	"context"
	"errors"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/op"
	"mimir/store"
)

// OutsideRequest is what an outside agent asks.
type OutsideRequest struct {
	Request store.Request
	// AskedAt is when the agent began to ask, and ExpiresAt is zero for never.
	AskedAt, ExpiresAt time.Time
	Call               store.Call
}

// AskFromOutside stores what an outside agent asks, and returns the id. The rules may answer it at once.
// The id is empty, and nothing is stored, if the agent is left to its own prompt and will not say how that ended.
func (q *Queue) AskFromOutside(ctx context.Context, asked OutsideRequest) (id string, err error) {
	var verdict rules.Verdict
	if asked.Request, verdict, err = q.judge(ctx, asked.Request); err != nil {
		return "", err
	}
	row := q.newRow(Question{Request: asked.Request, ExpiresAt: asked.ExpiresAt})
	isPending := false
	err = q.store.Write(ctx, func(tx *store.Tx) (err error) {
		id, isPending, err = q.storeRequest(ctx, tx, row, asked, verdict)
		return err
	})
	if err != nil || !isPending {
		q.originals.startExpiry(row.ID)
	}
	if err != nil || id != row.ID {
		return id, err
	}
	if isPending {
		superseded := q.presence.addAsker(id, asked.Request, asked.AskedAt)
		err = q.withdraw(ctx, superseded)
	}
	q.announceCreated(ctx, row, isPending)
	return id, err
}

// storeRequest is the write of AskFromOutside. A call that is sent again gets the id of its first arrival.
func (q *Queue) storeRequest(
	ctx context.Context, tx *store.Tx, row store.ApprovalRow, asked OutsideRequest, verdict rules.Verdict,
) (id string, isPending bool, _ error) {
	if first, err := tx.Repeat(ctx, asked.Call); !errors.Is(err, store.ErrNotFound) {
		return first, false, err
	}
	ruled, isDecided, err := useRules(tx, verdict)
	if err != nil {
		return "", false, err
	}
	ask := asked.Request.Ask
	switch {
	case isDecided:
		err = q.storeDecided(ctx, tx, row, ruled)
	case ask.OwnPrompt && ask.PromptShown == "" && !q.presence.isConsoleOpen():
		return "", false, nil
	default:
		isPending = true
		err = q.enqueue(ctx, tx, row)
	}
	if err != nil {
		return "", false, err
	}
	id, _, err = tx.Claim(asked.Call, row.ID)
	return id, isPending, err
}

// Await returns what an outside agent asked once it is resolved or left to the agent's terminal, or as it stands after
// the wait.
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
		if err != nil || a.Status != store.ApprovalPending || a.InTerminal || timed.Err() != nil {
			return a, err
		}
		q.resolutions.Wait(timed, seen)
	}
}
