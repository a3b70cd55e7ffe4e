package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/store"
)

// maxErasures keeps requests to erase from filling the queue that runs need.
const maxErasures = 100

const restoredSince = "the record was restored or erased meanwhile"

// RequestErasure asks the operator to erase a record that an agent has deleted, unless too many such requests wait.
// The request outlasts the agent, and holds none of the record's text, which would outlast the record.
func (q *Queue) RequestErasure(ctx context.Context, from op.Origin, r store.Record) (asked bool, _ error) {
	pending, err := q.pendingErasures(ctx)
	erasure := &store.Erasure{Record: r.ID, DeletedAt: r.DeletedAt.UnixMilli()}
	if slices.Contains(slices.Collect(maps.Values(pending)), *erasure) {
		return true, nil
	}
	if err != nil || len(pending) >= maxErasures {
		return false, err
	}
	request := store.Request{
		Question: fmt.Sprintf("Erase %s #%d for good, with its revisions and its copies in runs and scripts? "+
			"It is hidden already.\n\n"+
			"`mimir-tui memory show %[2]d` shows it, and `mimir-tui memory restore %[2]d` brings it back.",
			r.Kind, r.ID),
		Allowed: []string{graph.Approve, graph.Reject},
		Ask: &store.Ask{
			Kind: store.AskConfirm, Agent: from.Client, Project: r.Project, Folder: from.Folder, Erasure: erasure,
		},
	}
	_, err = q.AskFromOutside(ctx, OutsideRequest{Request: request})
	return err == nil, err
}

func erasureOf(request store.Request) *store.Erasure {
	if request.Ask == nil {
		return nil
	}
	return request.Ask.Erasure
}

func (q *Queue) pendingErasures(ctx context.Context) (map[string]store.Erasure, error) {
	filter := store.ApprovalFilter{Status: store.ApprovalPending, Outside: true, Limit: -1}
	pending, err := q.store.Approvals(ctx, filter)
	byApproval := map[string]store.Erasure{}
	for _, a := range pending {
		if erasure := erasureOf(a.Request); erasure != nil {
			byApproval[a.ID] = *erasure
		}
	}
	return byApproval, err
}

// stillDeleted reports whether the record has stayed deleted since the request was made.
func stillDeleted(ctx context.Context, view store.View, erasure store.Erasure) (bool, error) {
	r, err := view.Record(ctx, erasure.Record)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && r.DeletedAt.UnixMilli() == erasure.DeletedAt, err
}

func checkStillDeleted(ctx context.Context, view store.View, erasure store.Erasure) error {
	deleted, err := stillDeleted(ctx, view, erasure)
	if err == nil && !deleted {
		return op.Errorf(api.CodeNotAllowed, "nothing was erased, because %s; reject this request", restoredSince)
	}
	return err
}

var errNotPending = errors.New("the request is no longer pending")

// approveErasure is resolve for an approved request to erase. The approval commits with the erasure, so a crash
// leaves either both or the request pending.
func (q *Queue) approveErasure(ctx context.Context, id string, o outcome) (won bool, _ error) {
	approve := func(tx *store.Tx) error {
		a, err := tx.ApprovalRow(ctx, id)
		if err != nil {
			return err
		}
		won = a.Status == store.ApprovalPending
		if !won {
			return errNotPending
		}
		if err := checkStillDeleted(ctx, tx.View, *o.erasure); err != nil {
			return err
		}
		return q.storeOutcome(tx, a, o)
	}
	// It is checked first too, since log files are rewritten before the write.
	failure := checkStillDeleted(ctx, q.store.View, *o.erasure)
	if failure == nil {
		failure = q.options.EraseRecord(ctx, o.erasure.Record, o.by, approve)
	}
	a, err := q.store.ApprovalRow(context.WithoutCancel(ctx), id)
	if err != nil || a.Status == store.ApprovalPending {
		return false, cmp.Or(failure, err)
	}
	if !won { // another decision came first
		return false, nil
	}
	q.announceResolved(id)
	return true, failure
}

// WithdrawStaleErasures withdraws the requests to erase records that have been restored.
func (q *Queue) WithdrawStaleErasures(ctx context.Context) error {
	pending, err := q.pendingErasures(ctx)
	if err != nil {
		return err
	}
	reasons := map[string]string{}
	for id, erasure := range pending {
		deleted, err := stillDeleted(ctx, q.store.View, erasure)
		if err != nil {
			return err
		}
		if !deleted {
			reasons[id] = restoredSince
		}
	}
	return q.withdraw(ctx, reasons)
}
