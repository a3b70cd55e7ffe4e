package engine

import (
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

func (e *Engine) registerRunOperations() {
	r := e.Registry
	op.Handle(r, api.StartRun, e.startRun)
	op.Handle(r, api.RetryRun, func(ctx context.Context, from op.Origin, ref api.Ref) (api.Run, error) {
		return e.runs.Retry(ctx, ref.ID, from, callOf(from, ref))
	})
	op.Handle(r, api.ForkRun, func(ctx context.Context, from op.Origin, fork api.Fork) (api.Run, error) {
		return e.runs.Fork(ctx, fork, from, callOf(from, fork))
	})
	op.Handle(r, api.PreviewRetry, e.previewRetry)
	op.Handle(r, api.RetryWithSpec, e.retryWithSpec)
	op.Handle(r, api.WriteRows, e.writeRows)
	op.Handle(r, api.ListRuns, forAnyone(func(ctx context.Context, query api.RunQuery) (api.Runs, error) {
		query.Limit = bounded(query.Limit)
		return e.runs.List(ctx, query)
	}))
	op.Handle(r, api.CompareRuns, forAnyone(e.runs.Compare))
	op.Handle(r, api.GetSpecOfRun, byID(e.specOfRun))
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
	op.Handle(r, api.GetReportFacts, byID(e.inputAndApprovals))

	op.Handle(r, api.GetChanges, forAnyone(e.changes.Review))
	op.Handle(r, api.ApplyChanges, forAnyone(e.changes.Apply))
	op.Handle(r, api.UndoChanges, byID(e.changes.Undo))
	op.Handle(r, api.DiscardWork, byID(e.changes.Discard))
}

// startRun starts a run for the operator, from a stored graph or from the text of a spec.
func (e *Engine) startRun(ctx context.Context, from op.Origin, in api.Start) (api.Started, error) {
	budgets := in.Budgets
	if budgets.Nodes < 0 || budgets.LLMCalls < 0 || budgets.WallClockMS < 0 || budgets.Tokens < 0 || budgets.Cost < 0 {
		return api.Started{}, op.Errorf(api.CodeInvalidBudgets, "a budget must be a positive number")
	}
	plan, input, err := e.readSource(ctx, in.Source)
	if err != nil {
		return api.Started{}, err
	}
	request, warnings, err := e.requestOf(ctx, from, in, plan, input)
	if err != nil {
		return api.Started{}, err
	}
	plan, err = catalog.Gate(plan, in.ApproveBefore)
	if err != nil {
		return api.Started{}, err
	}
	if request.Rows != nil {
		plan = plan.ForEachRow()
	}

	start := run.StartRequest{Plan: plan, Request: request, DryRun: in.DryRun, Call: callOf(from, in)}
	started, err := e.start(ctx, from, start)
	return api.Started{Run: started, Warnings: warnings}, err
}

// requestOf checks the input or the rows of a start. start checks the input too, but only here can the messages give
// the lines of the file.
func (e *Engine) requestOf(
	ctx context.Context, from op.Origin, in api.Start, plan *graph.Plan, input any,
) (request run.Request, warnings []string, _ error) {
	request = run.Request{Input: jsonval.Value{Any: input}, Budgets: in.Budgets}
	if in.Each == "" {
		if in.Output != "" {
			return request, nil, op.Errorf(op.CodeInvalidParams, "an output is for rows; name those with --each")
		}
		if err := checkInput(plan, input, in.File); err != nil {
			return request, nil, err
		}
		return request, e.warningsOf(ctx, from, plan, in.File, input), nil
	}

	read, rows, err := e.readRows(from, in, plan, input)
	if err != nil {
		return request, nil, err
	}
	request.Input.Any = read.Rows
	request.Rows = rows
	return request, append(read.Notices, e.warningsOf(ctx, from, plan, in.File, rows.InputOf(read.Rows[0]))...), nil
}

// refusingCodes are the codes of the findings for which start refuses a run, and which so need no warning.
var refusingCodes = []string{api.CodeNoOperation, op.CodeTooLarge, api.CodeScriptInvalid, api.CodeWorktreeFailed}

// warningsOf lists what may go wrong in a run, apart from what refuses its start.
func (e *Engine) warningsOf(ctx context.Context, from op.Origin, plan *graph.Plan, file string, input any) []string {
	warnings := []string{}
	for _, finding := range e.inspect(ctx, from, plan, file, input).findings {
		if !slices.Contains(refusingCodes, finding.Code) {
			warnings = append(warnings, finding.Message)
		}
	}
	warnings = append(warnings, e.filesNotices(ctx, plan, from.Folder)...)
	if warning := e.filter.ExplainValue(input); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}

// start starts a run with the preferences and the limits of its caller. Every way of starting a run ends here.
func (e *Engine) start(ctx context.Context, from op.Origin, in run.StartRequest) (api.Run, error) {
	if err := e.admit(in.Plan); err != nil {
		return api.Run{}, err
	}
	if err := checkInput(in.Plan, in.Request.Input.Any, ""); err != nil {
		return api.Run{}, err
	}
	if err := e.checkScripts(ctx, in.Plan, map[string]bool{}); err != nil {
		return api.Run{}, err
	}

	in.Client = from.Client
	in.DryRun = in.DryRun || from.DryRun
	if err := e.checkRepository(in.Plan, from.Folder); err != nil && !in.DryRun {
		return api.Run{}, err
	}
	in.Environment = from.Environment
	in.Request.Starter = from.Run
	in.Request.Session = e.sessionOfCaller(ctx, from)
	in.Request.Model = from.Model
	in.Request.Folder = from.Folder
	in.Request.Nesting = from.Nesting
	in.Request.Barred = slices.Compact(slices.Sorted(slices.Values(from.Barred)))
	if err := e.checkCaller(ctx, from, in); err != nil {
		return api.Run{}, err
	}

	started, err := e.runs.Start(ctx, in)
	if err == nil && from.Script != 0 {
		e.scripts.Started(from.Script, started.ID)
	}
	return started, err
}

// admit refuses a plan that could never finish here: one with a gate that no operator can reach, or a call of an
// operation or a server that does not exist.
func (e *Engine) admit(plan *graph.Plan) error {
	for vertex := range plan.AllVertices() {
		if e.config.Temporary && vertex.Type == graph.TypeGate {
			return op.Errorf(api.CodeStoreRequired,
				"node %q waits for the operator, who cannot reach a throw-away store; drop --direct, or add --data-dir",
				vertex.ID)
		}
		if call, isCall := vertex.Config.(*graph.Call); isCall {
			if err := e.checkCall(call); err != nil {
				return op.Errorf(api.CodeGraphInvalid, "node %q: config.operation: %v", vertex.ID, err)
			}
		}
		if err := e.checkServers(vertex); err != nil {
			return op.Errorf(api.CodeGraphInvalid, "node %q: tools: %v", vertex.ID, err)
		}
	}
	return nil
}

func (e *Engine) inputAndApprovals(ctx context.Context, runID string) (api.ReportFacts, error) {
	report, err := e.runs.Report(ctx, runID)
	if err != nil {
		return api.ReportFacts{}, err
	}
	own, err := e.store.Approvals(ctx, store.ApprovalFilter{RunID: report.ID, Limit: -1, OldestFirst: true})
	approvals := append([]api.Approval{}, report.Inherited...)
	approvals = append(approvals, own...)
	return api.ReportFacts{Input: jsonval.Encode(report.Request.Input), Approvals: approvals}, err
}

// prune counts what ended before a time, and deletes it if that is asked for.
func (e *Engine) prune(ctx context.Context, in api.Prune) (pruned api.Pruned, err error) {
	if pruned.Kept, err = e.changes.Release(ctx, in.Before, in.Delete); err != nil {
		return pruned, err
	}
	if pruned.Asked, err = e.store.CountOldRequests(ctx, in.Before); err != nil {
		return pruned, err
	}
	if pruned.Scripts, err = e.store.CountOldScripts(ctx, in.Before); err != nil {
		return pruned, err
	}
	if pruned.Graphs, err = e.store.OldRunsByGraph(ctx, in.Before); err != nil {
		return pruned, err
	}
	if !in.Delete {
		return pruned, nil
	}
	pruned.Deleted = true
	return pruned, e.runs.Prune(ctx, in.Before)
}
