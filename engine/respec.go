package engine

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/op"
)

func (e *Engine) previewRetry(ctx context.Context, from op.Origin, in api.Respec) (api.RetryPreview, error) {
	plan, _, err := e.replacementPlan(ctx, from, in)
	if err != nil {
		return api.RetryPreview{}, err
	}
	return e.runs.PreviewRetry(ctx, in.ID, plan)
}

func (e *Engine) retryWithSpec(ctx context.Context, from op.Origin, in api.Respec) (api.Started, error) {
	plan, warnings, err := e.replacementPlan(ctx, from, in)
	if err != nil {
		return api.Started{}, err
	}
	started, err := e.runs.RetryWith(ctx, in.ID, plan, from, callOf(from, in))
	return api.Started{Run: started, Warnings: warnings}, err
}

// replacementPlan compiles a spec that is to replace that of a run, and checks it as a start would, with that run's
// input.
func (e *Engine) replacementPlan(
	ctx context.Context, from op.Origin, in api.Respec,
) (_ *graph.Plan, warnings []string, _ error) {
	earlier, request, err := e.runs.Origins(ctx, in.ID)
	if err != nil {
		return nil, nil, err
	}
	plan, _, err := e.readSource(ctx, api.Source{Graph: in.Graph, Spec: in.Spec, File: in.File})
	if err != nil {
		return nil, nil, err
	}
	inputs := request.Inputs()
	for _, input := range inputs {
		if err := checkInput(plan, input, in.File); err != nil {
			return nil, nil, err
		}
	}
	err = cmp.Or(e.admit(plan), e.checkScripts(ctx, plan, map[string]bool{}), e.checkRepository(plan, request.Folder))
	if err != nil {
		return nil, nil, err
	}
	from.Folder = request.Folder
	warnings = e.warningsOf(ctx, from, plan, in.File, inputs[0])

	// The operator asked for that gate when the run was started, so it is in no file.
	guarded := earlier.GuardedNode()
	if guarded == "" || plan.Vertex(graph.GateBefore(guarded)) != nil {
		return plan, warnings, nil
	}
	plan, err = catalog.Gate(plan, guarded)
	return plan, warnings, err
}

func (e *Engine) specOfRun(ctx context.Context, id string) (api.GraphDetail, error) {
	plan, _, err := e.runs.Origins(ctx, id)
	if err != nil {
		return api.GraphDetail{}, err
	}
	return e.detailOf(ctx, plan, ""), nil
}
