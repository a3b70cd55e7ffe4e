package engine

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/dialect/workflow"
	"mimir/engine/op"
)

func (e *Engine) registerAgentOperations() {
	op.Handle(e.Registry, api.ListPreambles, forAnyone(func(context.Context, op.None) (api.Preambles, error) {
		return api.Preambles{Preambles: agent.Preambles(e.config.ConfigDir)}, nil
	}))
	op.Handle(e.Registry, api.ListOutsideServers, withNoInput(func(ctx context.Context) (api.OutsideServers, error) {
		return api.OutsideServers{Servers: e.servers.Status(ctx)}, nil
	}))
	workflow.Register(e.Registry, workflow.Services{
		Store: e.store, Graphs: e.graphs, Runs: e.runs, Start: e.start,
		Warnings: func(ctx context.Context, from op.Origin, plan *graph.Plan) (warnings []string) {
			for _, finding := range e.inspect(ctx, from, plan, "", nil).findings {
				warnings = append(warnings, finding.Message)
			}
			return append(warnings, e.filesNotices(ctx, plan, from.Folder)...)
		},
	})
}
