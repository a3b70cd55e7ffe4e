package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// inspection looks for what would go wrong in a run, before any model call is spent.
type inspection struct {
	engine   *Engine
	from     op.Origin
	findings []api.Finding
	// models holds each model that a node calls, the default one as "".
	models  []string
	visited map[string]bool
}

func (i *inspection) find(code, format string, args ...any) {
	i.findings = append(i.findings, api.Finding{Code: code, Message: fmt.Sprintf(format, args...)})
}

// inspect asks no server. Messages give the lines of file, if it has a name.
func (e *Engine) inspect(ctx context.Context, from op.Origin, plan *graph.Plan, file string, input any) *inspection {
	i := &inspection{engine: e, from: from, findings: []api.Finding{}, visited: map[string]bool{}}
	refusals := plan.Refusals(input)
	for n, line := range graph.Lines(refusals, file) {
		i.find(codeOf(refusals[n]), "%s", line)
	}
	members, _ := input.(map[string]any)
	for n, line := range graph.Lines(plan.Warnings, file) {
		warning := plan.Warnings[n]
		_, _, _, supplied := jsonval.Locate(warning.Unfed, func(key string) (any, bool) { return jsonval.Member(members, key) })
		isRefused := slices.ContainsFunc(refusals, func(refusal graph.Problem) bool {
			return refusal == warning || warning.Unfed != "" && refusal.Unfed == warning.Unfed
		})
		switch {
		case isRefused:
		case warning.Unfed == "":
			i.find(api.CodeSpecWarning, "%s", line)
		case !supplied:
			i.find(api.CodeKeyUnfed, "%s", line)
		}
	}
	if jsonval.Measure(input, jsonval.MaxBytes).Bytes > jsonval.MaxBytes {
		i.find(op.CodeTooLarge, "the input is over the limit of 4 MiB")
	}
	i.visit(ctx, plan, nil)
	return i
}

func codeOf(refusal graph.Problem) string {
	if refusal.Unfed != "" {
		return api.CodeKeyUnfed
	}
	return api.CodeGraphInvalid
}

// refusalOf is the error of a run that would go wrong.
func refusalOf(refusals []graph.Problem, file string) error {
	return &op.Error{Code: codeOf(refusals[0]), Message: strings.Join(graph.Lines(refusals, file), "\n")}
}

// visit checks what the nodes reach for. within names the subgraphs that lead to plan.
func (i *inspection) visit(ctx context.Context, plan *graph.Plan, within []string) {
	for v := range plan.Everywhere() {
		err := cmp.Or(i.needs(v), i.engine.checkScript(ctx, v))
		switch name := v.Subgraph(); {
		case name == "" || err != nil:
		case slices.Contains(within, name):
			i.find(api.CodeSpecWarning, "%s runs itself, at node %q, so a run fails unless it stops within 4 levels", name, v.ID)
		case !i.visited[name]:
			var inner *graph.Plan
			if inner, err = i.engine.subgraph(ctx, name); err == nil {
				i.visited[name] = true
				i.visit(ctx, inner, append(slices.Clip(within), name))
			}
		}
		if err != nil {
			i.find(op.AsError(err, api.CodeNodeFailed).Code, "node %q will fail: %v", strings.Join(append(slices.Clip(within), v.ID), "/"), err)
		}
	}
}

func (i *inspection) needs(v *graph.Vertex) (err error) {
	switch config := v.Config.(type) {
	case *graph.Call:
		_, err = i.engine.operation(config.Operation)
	case *graph.Agent:
		i.calls(config.Model, i.engine.crew.WorkerModel)
		i.works(config.Reach)
	case *graph.Planner:
		i.calls(config.Model, i.engine.crew.PlannerModel)
	case *graph.Task:
		if !config.Transformer {
			i.calls(i.engine.crew.WorkerModel)
			i.calls(i.engine.crew.ReviewerModel)
			i.works(config.Reach)
		}
	case *graph.LLM:
		i.calls(config.Model)
		if config.ContextFile != "" {
			_, err = i.engine.access.ReadFile(i.from.Folder, config.ContextFile)
		}
	}
	return err
}

// calls notes the first model that is named, or else the caller's.
func (i *inspection) calls(names ...string) {
	if model := cmp.Or(append(names, i.from.Model)...); !slices.Contains(i.models, model) {
		i.models = append(i.models, model)
	}
}

// works warns, once, of agents that have no folder to work in.
func (i *inspection) works(reach graph.Reach) {
	finding := api.Finding{Code: api.CodeSpecWarning, Message: "no folder is open to its agents; start it from a project's folder, or restart Mimir with one in --roots"}
	needsOne := slices.ContainsFunc(reach.Tools, func(tool string) bool { return slices.Contains(graph.WorkspaceTools, tool) })
	if needsOne && len(i.engine.access.RootsFor(i.from.Folder).Open) == 0 && !slices.Contains(i.findings, finding) {
		i.findings = append(i.findings, finding)
	}
}

// check is inspect that also asks the endpoint for the models, and names them.
func (e *Engine) check(ctx context.Context, from op.Origin, plan *graph.Plan, file string, input any) (findings []api.Finding, models []string) {
	i := e.inspect(ctx, from, plan, file, input)
	for _, model := range i.models {
		name, err := e.models.Resolve(ctx, model)
		if name != "" && !slices.Contains(models, name) {
			models = append(models, name)
		}
		if err != nil {
			failure := op.AsError(err, api.CodeProvider)
			if i.find(failure.Code, "%s", failure.Message); failure.Code != api.CodeNoModel {
				break // the same would be said of every model
			}
		}
	}
	return i.findings, models
}

// checkCaller refuses a run that would not be held to its caller's bars, or to its budget of cost.
func (e *Engine) checkCaller(ctx context.Context, from op.Origin, order run.Order) error {
	for v := range order.Plan.Everywhere() {
		if call, isCall := v.Config.(*graph.Call); isCall {
			if entry, err := e.operation(call.Operation); err == nil && from.Bars(entry.Info) {
				return op.Errorf(op.CodeForbidden, "node %q calls %s, which is not open to whoever starts or resumes this run", v.ID, entry.Name)
			}
		}
	}
	if order.Request.Budgets.Cost == 0 || order.DryRun {
		return nil
	}
	for _, name := range e.inspect(ctx, from, order.Plan, "", order.Request.Input.Any).models {
		if name == "" {
			name, _ = e.models.DefaultModel(ctx) // with none, the first call says so
		}
		if err := e.models.RequirePrice(ctx, name); name != "" && err != nil {
			return err
		}
	}
	return nil
}
