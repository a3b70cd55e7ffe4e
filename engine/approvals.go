package engine

import (
	"context"
	"errors"

	"mimir/engine/api"
	"mimir/engine/op"
)

func (e *Engine) registerApprovalOperations() {
	r := e.Registry
	op.Handle(r, api.ListApprovals, withLimit(e.listApprovals))
	op.Handle(r, api.GetApproval, byID(e.getApproval))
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
	op.Handle(r, api.NoteLeaving, withNoReply(func(context.Context, op.None) error {
		e.approvals.NoteLeaving()
		return nil
	}))
}

func (e *Engine) listApprovals(ctx context.Context, history int) (api.Approvals, error) {
	listed, err := e.approvals.List(ctx, history)
	if err != nil {
		return listed, err
	}
	titles := map[string]string{}
	return listed, errors.Join(e.addTitles(ctx, listed.Pending, titles), e.addTitles(ctx, listed.Decided, titles))
}

func (e *Engine) getApproval(ctx context.Context, id string) (api.Approval, error) {
	a, err := e.approvals.Get(ctx, id)
	if err != nil {
		return a, err
	}
	titled := []api.Approval{a}
	err = e.addTitles(ctx, titled, map[string]string{})
	return titled[0], err
}

// addTitles gives approvals the titles of the sessions that asked. It keeps the titles that it has read in known.
func (e *Engine) addTitles(ctx context.Context, approvals []api.Approval, known map[string]string) error {
	for i, a := range approvals {
		if a.Ask == nil || a.Ask.Session == "" {
			continue
		}
		if _, isKnown := known[a.Ask.Session]; !isKnown {
			s, err := e.memory.Session(ctx, a.Ask.Session)
			if err != nil && !op.HasCode(err, api.CodeSessionNotFound) {
				return err
			}
			known[a.Ask.Session] = s.Title
		}
		approvals[i].SessionTitle = known[a.Ask.Session]
	}
	return nil
}
