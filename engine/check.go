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

func (i *inspection) report(code, format string, args ...any) {
	i.findings = append(i.findings, api.Finding{Code: code, Message: fmt.Sprintf(format, args...)})
}

// inspect asks no server. Its messages give the lines of the file, if a file is named.
func (e *Engine) inspect(ctx context.Context, from op.Origin, plan *graph.Plan, file string, input any) *inspection {
	i := &inspection{engine: e, from: from, findings: []api.Finding{}, visited: map[string]bool{}}
	refusals := plan.InputProblems(input)
	for n, line := range graph.Lines(refusals, file) {
		i.findings = append(i.findings, api.Finding{Code: codeOf(refusals[n]), Message: line, Key: refusals[n].NeededKey})
	}
	for n, line := range graph.Lines(plan.Warnings, file) {
		warning := plan.Warnings[n]
		if isAmong(refusals, warning) {
			continue
		}
		if warning.NeededKey == "" {
			i.report(api.CodeSpecWarning, "%s", line)
		} else if !supplies(input, warning.NeededKey) {
			i.findings = append(i.findings, api.Finding{Code: api.CodeKeyNotSupplied, Message: line, Key: warning.NeededKey})
		}
	}
	if jsonval.Measure(input, jsonval.MaxBytes).Bytes > jsonval.MaxBytes {
		i.report(op.CodeTooLarge, "the input is over the limit of 4 MiB")
	}
	i.visit(ctx, plan, nil)
	if err := e.checkRepository(plan, from.Folder); err != nil {
		i.report(api.CodeWorktreeFailed, "%v", err)
	}
	return i
}

// isAmong reports whether a warning is one of the refusals, or is about the same key as one.
func isAmong(refusals []graph.Problem, warning graph.Problem) bool {
	return slices.ContainsFunc(refusals, func(refusal graph.Problem) bool {
		return refusal == warning || (warning.NeededKey != "" && refusal.NeededKey == warning.NeededKey)
	})
}

// supplies reports whether a run's input has a value at a path.
func supplies(input any, path string) bool {
	members, _ := input.(map[string]any)
	_, _, _, isPresent := jsonval.Locate(path, func(key string) (any, bool) { return jsonval.Member(members, key) })
	return isPresent
}

func codeOf(refusal graph.Problem) string {
	if refusal.NeededKey != "" {
		return api.CodeKeyNotSupplied
	}
	return api.CodeGraphInvalid
}

// checkInput refuses an input with which a run would go wrong. Its messages give the lines of the file, if one is
// named.
func checkInput(plan *graph.Plan, input any, file string) error {
	for _, template := range graph.Templates() {
		at := slices.IndexFunc(template.Inputs, func(name string) bool { return !supplies(input, name) })
		if at < 0 || template.ID != plan.Name {
			continue
		}
		if builtIn, err := template.Plan(plan.Name); err == nil && builtIn.Shape == plan.Shape {
			return op.Errorf(api.CodeKeyNotSupplied, "the input of %s lacks %s; give an object such as %s",
				plan.Name, template.Inputs[at], template.ExampleInput())
		}
	}
	refusals := plan.InputProblems(input)
	if len(refusals) == 0 {
		return nil
	}
	return &op.Error{Code: codeOf(refusals[0]), Message: strings.Join(graph.Lines(refusals, file), "\n")}
}

// visit checks what the nodes of a plan depend on. outer names the subgraphs that lead to the plan.
func (i *inspection) visit(ctx context.Context, plan *graph.Plan, outer []string) {
	for vertex := range plan.AllVertices() {
		err := cmp.Or(i.checkNeeds(vertex), i.engine.checkServers(vertex))
		if err == nil {
			err = i.engine.checkScript(ctx, vertex)
		}
		if err == nil && vertex.Subgraph() != "" {
			err = i.visitSubgraph(ctx, vertex, outer)
		}
		if err != nil {
			path := strings.Join(append(slices.Clip(outer), vertex.ID), "/")
			i.report(op.AsError(err, api.CodeNodeFailed).Code, "node %q will fail: %v", path, err)
		}
	}
}

func (i *inspection) visitSubgraph(ctx context.Context, vertex *graph.Vertex, outer []string) error {
	name := vertex.Subgraph()
	if slices.Contains(outer, name) {
		i.report(api.CodeSpecWarning, "%s runs itself, at node %q, so a run fails unless it stops within 4 levels",
			name, vertex.ID)
		return nil
	}
	if i.visited[name] {
		return nil
	}
	inner, err := i.engine.subgraph(ctx, name)
	if err != nil {
		return err
	}
	i.visited[name] = true
	i.visit(ctx, inner, append(slices.Clip(outer), name))
	return nil
}

// checkNeeds notes the models and the folder that a node needs, and checks its operation or its file.
func (i *inspection) checkNeeds(v *graph.Vertex) (err error) {
	agents := i.engine.agents
	switch config := v.Config.(type) {
	case *graph.Call:
		err = i.engine.checkCall(config)
		i.checkFolder(graph.ToolAccess{Tools: v.Tools()})
	case *graph.Agent:
		hostName := agents.HostOfWorker(config.Host, config.Model, config.ToolAccess)
		err = i.checkAgent(hostName, config.Model, agents.WorkerModel)
		i.checkFolder(config.ToolAccess)
	case *graph.Planner:
		err = i.checkAgent(agents.HostOfPlanner(config.Host, config.Model), config.Model, agents.PlannerModel)
	case *graph.Task:
		if !config.Transformer {
			workerErr := i.checkAgent(agents.HostOfWorker(config.Host, "", config.ToolAccess), agents.WorkerModel)
			err = cmp.Or(workerErr, i.checkAgent(agents.HostOfReviewer(config), agents.ReviewerModel))
			i.checkFolder(config.ToolAccess)
		}
	case *graph.Shell:
		i.checkFolder(graph.ToolAccess{Tools: graph.WorkspaceTools})
	case *graph.LLM:
		i.noteModel(config.Model)
		if config.ContextFile != "" {
			_, err = i.engine.access.ReadFile(i.from.Folder, config.ContextFile)
		}
	}
	return err
}

// noteModel notes the first model that is named, or else the caller's.
func (i *inspection) noteModel(names ...string) {
	if model := cmp.Or(append(names, i.from.Model)...); !slices.Contains(i.models, model) {
		i.models = append(i.models, model)
	}
}

// checkFolder warns, once, of agents that have no folder to work in.
func (i *inspection) checkFolder(access graph.ToolAccess) {
	finding := api.Finding{
		Code:    api.CodeSpecWarning,
		Message: "no folder is open to its agents; start it from a project's folder, or restart Mimir with one in --roots",
	}
	isFileTool := func(name string) bool { return slices.Contains(graph.WorkspaceTools, name) }
	hasFolder := len(i.engine.access.RootsFor(i.from.Folder).Open) > 0
	if slices.ContainsFunc(access.Tools, isFileTool) && !hasFolder && !slices.Contains(i.findings, finding) {
		i.findings = append(i.findings, finding)
	}
}

// check is inspect that also asks the endpoint for the models, and returns their names.
func (e *Engine) check(
	ctx context.Context, from op.Origin, plan *graph.Plan, file string, input any,
) (findings []api.Finding, models []string) {
	i := e.inspect(ctx, from, plan, file, input)
	for _, wanted := range i.models {
		name, err := e.models.Resolve(ctx, wanted)
		if name != "" && !slices.Contains(models, name) {
			models = append(models, name)
		}
		if err == nil {
			continue
		}
		failure := op.AsError(err, api.CodeProvider)
		i.report(failure.Code, "%s", failure.Message)
		if failure.Code != api.CodeNoModel {
			break // the same would be said of every model
		}
	}
	return i.findings, models
}

// checkCaller refuses a run that would not be held to its caller's bars, or to its budget of cost.
func (e *Engine) checkCaller(ctx context.Context, from op.Origin, start run.StartRequest) error {
	for vertex := range start.Plan.AllVertices() {
		call, isCall := vertex.Config.(*graph.Call)
		if !isCall {
			continue
		}
		if entry, err := e.operation(call.Operation); err == nil && from.IsBarredFrom(entry.Info) {
			return op.Errorf(op.CodeForbidden, "node %q calls %s, which is not open to whoever starts or resumes this run",
				vertex.ID, entry.Name)
		}
	}
	if start.Request.Budgets.Cost == 0 || start.DryRun {
		return nil
	}
	for _, name := range e.inspect(ctx, from, start.Plan, "", start.Request.Input.Any).models {
		if name == "" {
			name, _ = e.models.DefaultModel(ctx) // with none, the first call says so
		}
		if err := e.models.RequirePrice(ctx, name); name != "" && err != nil {
			return err
		}
	}
	return nil
}

// needsModel reports whether a plan may call the model server.
func (e *Engine) needsModel(plan *graph.Plan) bool {
	i := &inspection{engine: e}
	for vertex := range plan.AllVertices() {
		_ = i.checkNeeds(vertex) // only the models that it notes matter here
		if vertex.Subgraph() != "" {
			return true
		}
	}
	return len(i.models) > 0
}
