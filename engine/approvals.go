package engine

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/op"
)

func (e *Engine) registerApprovalOperations() {
	r := e.Registry
	op.Handle(r, api.ListApprovals, withLimit(e.approvals.List))
	op.Handle(r, api.GetApproval, byID(e.approvals.Get))
	op.Handle(r, api.Decide, func(ctx context.Context, from op.Origin, decision api.Decision) (api.Approval, error) {
		decider := e.filter.WithoutRedacted(from.Client)
		return e.approvals.Decide(ctx, decision, decider, callOf(from, decision))
	})
	op.Handle(r, api.HoldConsoleOpen, withNoReply(func(ctx context.Context, _ op.None) error {
		e.approvals.HoldConsoleOpen(ctx)
		return nil
	}))
	op.Handle(r, api.NoteKeypress, withNoReply(func(context.Context, op.None) error {
		e.approvals.NoteKeypress()
		return nil
	}))
	op.Handle(r, api.ListRules, withNoInput(func(ctx context.Context) (api.Rules, error) {
		rules, err := e.store.Rules(ctx)
		return api.Rules{Rules: rules}, err
	}))
	op.Handle(r, api.RevokeRules, withNoReply(e.approvals.Revoke))
}
