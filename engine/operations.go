package engine

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// maxListed bounds a list, whatever limit is asked for.
const maxListed = 10_000

func (e *Engine) registerOperations() {
	r := e.Registry
	op.Handle(r, api.StartRun, e.startRun)
	op.Handle(r, api.RetryRun, func(ctx context.Context, from op.Origin, ref api.Ref) (api.Run, error) {
		return e.runs.Retry(ctx, ref.ID, from, callOf(from, ref))
	})
	op.Handle(r, api.ForkRun, func(ctx context.Context, from op.Origin, fork api.Fork) (api.Run, error) {
		return e.runs.Fork(ctx, fork, from, callOf(from, fork))
	})
	op.Handle(r, api.ListRuns, forAnyone(func(ctx context.Context, in api.Limit) (api.Runs, error) {
		return e.runs.List(ctx, bounded(in.Limit))
	}))
	op.Handle(r, api.WatchRun, forAnyone(e.runs.Watch))
	op.Handle(r, api.GetEvents, forAnyone(func(ctx context.Context, page api.EventPage) (api.Events, error) {
		page.Limit = bounded(page.Limit)
		return e.runs.Events(ctx, page)
	}))
	op.Handle(r, api.GetStep, forAnyone(e.runs.Step))
	op.Handle(r, api.PauseRun, byID(e.runs.Pause))
	op.Handle(r, api.ResumeRun, func(ctx context.Context, from op.Origin, ref api.Ref) (api.Run, error) {
		return e.runs.Resume(ctx, ref.ID, from.Environment)
	})
	op.Handle(r, api.CancelRun, byID(e.runs.Cancel))
	op.Handle(r, api.RateRun, forAnyone(e.runs.Rate))
	op.Handle(r, api.PruneRuns, forAnyone(e.prune))
	op.Handle(r, api.VerifyRun, byID(e.runs.Verify))
	op.Handle(r, api.ExportRun, forAnyone(e.runs.Export))
	op.Handle(r, api.GetStory, byID(e.story))

	op.Handle(r, api.ListApprovals, forAnyone(func(ctx context.Context, in api.Limit) (api.Approvals, error) {
		return e.approvals.List(ctx, bounded(in.Limit))
	}))
	op.Handle(r, api.GetApproval, byID(e.approvals.Get))
	op.Handle(r, api.Decide, func(ctx context.Context, from op.Origin, decision api.Decision) (api.Approval, error) {
		return e.approvals.Decide(ctx, decision, e.filter.WithoutRedacted(from.Client), callOf(from, decision))
	})

	op.Handle(r, api.Attend, withNoReply(func(ctx context.Context, _ op.None) error {
		e.approvals.Attend(ctx)
		return nil
	}))
	op.Handle(r, api.Touch, withNoReply(func(context.Context, op.None) error {
		e.approvals.Touch()
		return nil
	}))
	op.Handle(r, api.ListRules, forAnyone(func(ctx context.Context, _ op.None) (api.Rules, error) {
		rules, err := e.store.Rules(ctx)
		return api.Rules{Rules: rules}, err
	}))
	op.Handle(r, api.RevokeRules, withNoReply(e.approvals.Revoke))

	op.Handle(r, api.ListClients, forAnyone(func(context.Context, op.None) (api.Clients, error) {
		return api.Clients{Clients: e.config.Host.Visitors()}, nil
	}))
	op.Handle(r, api.CheckStore, e.checkStore)
	op.Handle(r, api.BackUp, withNoReply(e.backUp))
	op.Handle(r, api.GetStatus, forAnyone(func(ctx context.Context, _ op.None) (api.Status, error) { return e.status(ctx) }))
	op.Handle(r, api.WatchChanges, forAnyone(e.watchChanges))
	op.Handle(r, api.Stop, forAnyone(func(_ context.Context, in api.StopRequest) (op.None, error) {
		return op.None{}, e.config.Host.Stop(in.Restart)
	}))
}

// forAnyone adapts a handler that does the same whoever calls it.
func forAnyone[In, Out any](fn func(context.Context, In) (Out, error)) func(context.Context, op.Origin, In) (Out, error) {
	return func(ctx context.Context, _ op.Origin, in In) (Out, error) { return fn(ctx, in) }
}

func byID[Out any](fn func(context.Context, string) (Out, error)) func(context.Context, op.Origin, api.Ref) (Out, error) {
	return func(ctx context.Context, _ op.Origin, ref api.Ref) (Out, error) { return fn(ctx, ref.ID) }
}

func withNoReply[In any](fn func(context.Context, In) error) func(context.Context, op.Origin, In) (op.None, error) {
	return func(ctx context.Context, _ op.Origin, in In) (op.None, error) { return op.None{}, fn(ctx, in) }
}

func bounded(limit int) int { return max(0, min(limit, maxListed)) }

func callOf(from op.Origin, request any) store.Call {
	return store.NewCall(store.ScopeOperator, from.CallID, jsonval.Encode(request))
}

func (e *Engine) startRun(ctx context.Context, from op.Origin, in api.Start) (api.Started, error) {
	if b := in.Budgets; b.Nodes < 0 || b.LLMCalls < 0 || b.WallClockMS < 0 || b.Tokens < 0 || b.Cost < 0 {
		return api.Started{}, op.Errorf(api.CodeInvalidBudgets, "a budget must be a positive number")
	}
	plan, input, err := e.read(ctx, in.Source)
	if err != nil {
		return api.Started{}, err
	}
	if refusals := plan.Refusals(input); len(refusals) > 0 { // here, they have the lines of the file
		return api.Started{}, refusalOf(refusals, in.File)
	}
	started := api.Started{Warnings: []string{}}
	for _, finding := range e.inspect(ctx, from, plan, in.File, input).findings {
		if finding.Code != api.CodeNoOperation && finding.Code != op.CodeTooLarge { // those refuse the run
			started.Warnings = append(started.Warnings, finding.Message)
		}
	}
	if warning := e.filter.ExplainValue(input); warning != "" {
		started.Warnings = append(started.Warnings, warning)
	}
	if plan, err = catalog.Gate(plan, in.ApproveBefore); err != nil {
		return api.Started{}, err
	}
	request := run.Request{Input: jsonval.Value{Any: input}, Budgets: in.Budgets}
	started.Run, err = e.start(ctx, from, run.Order{Plan: plan, Request: request, DryRun: in.DryRun, Call: callOf(from, in)})
	return started, err
}

func (e *Engine) story(ctx context.Context, id string) (api.Story, error) {
	report, err := e.runs.Report(ctx, id)
	if err != nil {
		return api.Story{}, err
	}
	own, err := e.store.Approvals(ctx, store.ApprovalFilter{RunID: report.ID, Limit: -1, OldestFirst: true})
	approvals := append(append([]api.Approval{}, report.Inherited...), own...)
	return api.Story{Input: jsonval.Encode(report.Request.Input), Approvals: approvals}, err
}

func (e *Engine) prune(ctx context.Context, in api.Prune) (pruned api.Pruned, err error) {
	if pruned.Asked, err = e.store.AskedBefore(ctx, in.Before); err != nil {
		return pruned, err
	}
	if pruned.Scripts, err = e.store.ScriptsBefore(ctx, in.Before); err != nil {
		return pruned, err
	}
	if pruned.Graphs, err = e.store.EndedBefore(ctx, in.Before); err != nil || !in.Delete {
		return pruned, err
	}
	pruned.Deleted = true
	return pruned, e.runs.Prune(ctx, in.Before)
}

func (e *Engine) watchChanges(ctx context.Context, seen api.Seen) (api.Changes, error) {
	ctx, cancel := context.WithTimeout(ctx, api.LongPoll)
	defer cancel()
	topics, revision := e.feed.Wait(ctx, seen.Revision)
	return api.Changes{Topics: topics, Revision: revision}, nil
}
