package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/tool"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

func (e *Engine) registerApprovalOperations() {
	r := e.Registry
	op.Handle(r, api.ListApprovals, withLimit(e.listApprovals))
	op.Handle(r, api.GetApproval, byID(e.getApproval))
	op.Handle(r, api.ListChoices, byID(e.choicesOf))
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

func (e *Engine) choicesOf(ctx context.Context, id string) (api.Choices, error) {
	asked, err := e.approvals.Get(ctx, id)
	if err != nil {
		return api.Choices{}, err
	}
	if asked.Kind() == api.KindGate {
		return e.runs.Choices(ctx, asked.RunID, asked.Step)
	}

	choices := api.Choices{ByMember: map[string][]jsonval.Value{}}
	called, isOutside := e.outsideToolOf(ctx, asked)
	if !isOutside {
		return choices, nil
	}
	for name, argument := range called.Schema().Properties {
		for _, value := range cmp.Or(argument, &jsonschema.Schema{}).Enum {
			choices.ByMember[name] = append(choices.ByMember[name], jsonval.Value{Any: value})
		}
	}
	return choices, nil
}

// outsideToolOf returns the tool that an approval asks about, if that is a tool of a server which answers.
func (e *Engine) outsideToolOf(ctx context.Context, asked api.Approval) (_ tool.Tool, isOutside bool) {
	if !asked.Kind().IsAboutTool() || !graph.IsOutsideTool(asked.Ask.Tool) {
		return tool.Tool{}, false
	}
	tools, _ := e.servers.Tools(ctx, asked.Ask.Tool) // the call itself meets any fault
	if len(tools) != 1 {
		return tool.Tool{}, false
	}
	return tools[0], true
}
