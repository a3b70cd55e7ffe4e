package engine

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/script"
	"mimir/engine/op"
)

// checkScript returns why a node's script cannot run, if the node has one.
func (e *Engine) checkScript(ctx context.Context, v *graph.Vertex) error {
	switch config := v.Config.(type) {
	case *graph.Code:
		request := api.RunScriptRequest{Source: config.Source, Template: config.Template}
		return e.scripts.Check(ctx, script.Request{RunScriptRequest: request})
	case *graph.Task:
		if !config.Transformer {
			return nil
		}
		request, err := agent.TransformerRequest(config)
		if err != nil || request.Source == "" {
			return err
		}
		return e.scripts.Check(ctx, request)
	}
	return nil
}

// checkScripts refuses a plan with a script that cannot run, also in a subgraph, before any call is paid for.
func (e *Engine) checkScripts(ctx context.Context, plan *graph.Plan, visited map[string]bool) error {
	for v := range plan.AllVertices() {
		err := e.checkScript(ctx, v)
		if name := v.Subgraph(); name != "" && !visited[name] {
			visited[name] = true
			// A subgraph that is missing may yet be stored while the run goes on.
			if inner, lookupErr := e.subgraph(ctx, name); lookupErr == nil {
				err = e.checkScripts(ctx, inner, visited)
			}
		}
		if err != nil {
			return op.Errorf(op.AsError(err, api.CodeScriptInvalid).Code, "node %q: %v", v.ID, err)
		}
	}
	return nil
}
