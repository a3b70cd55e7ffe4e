package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

func (e *Engine) registerGraphOperations() {
	r := e.Registry
	op.Handle(r, api.ListGraphs, e.listGraphs)
	op.Handle(r, api.GetGraph, byID(func(ctx context.Context, name string) (api.GraphDetail, error) {
		plan, err := e.graphs.Find(ctx, name)
		if err != nil {
			return api.GraphDetail{}, err
		}
		return e.detailOf(ctx, plan, ""), nil
	}))
	op.Handle(r, api.SaveGraph, e.saveGraph)
	op.Handle(r, api.PreviewGraph, e.preview)
	op.Handle(r, api.CheckGraph, func(ctx context.Context, from op.Origin, in api.Source) (api.Findings, error) {
		preview, err := e.preview(ctx, from, in)
		return api.Findings{Findings: preview.Findings}, err
	})
	op.Handle(r, api.DeleteGraph, withNoReply(e.graphs.Delete))
	op.Handle(r, api.PromoteGraph, withNoReply(e.graphs.Promote))
	op.Handle(r, api.DemoteGraph, withNoReply(func(ctx context.Context, ref api.Ref) error {
		return e.graphs.Demote(ctx, ref.ID)
	}))
}

func (e *Engine) preview(ctx context.Context, from op.Origin, in api.Source) (api.Preview, error) {
	plan, input, err := e.readSource(ctx, in)
	if err != nil {
		return api.Preview{}, err
	}
	findings, _ := e.check(ctx, from, plan, in.File, input)
	return api.Preview{GraphDetail: e.detailOf(ctx, plan, in.File), Findings: findings}, nil
}

// readSource returns the plan and the input that the operator means.
func (e *Engine) readSource(ctx context.Context, in api.Source) (plan *graph.Plan, input any, err error) {
	if input, err = jsonval.Decode([]byte(in.Input)); err != nil {
		return nil, nil, op.Errorf(op.CodeInvalidParams, "the input is not JSON: %v", err)
	}
	if in.Graph == "" {
		plan, err = e.graphs.CompileAuthored(in.Spec, in.File)
	} else {
		plan, err = e.graphs.Find(ctx, in.Graph)
	}
	return plan, input, err
}

func (e *Engine) saveGraph(ctx context.Context, from op.Origin, in api.Source) (api.GraphDetail, error) {
	plan, _, err := e.readSource(ctx, in)
	if err == nil {
		err = e.admit(plan)
	}
	if err != nil {
		return api.GraphDetail{}, err
	}
	options := catalog.PutOptions{Overwrite: true, MaxGraphs: e.maxGraphs(from)}
	return e.detailOf(ctx, plan, in.File), e.graphs.Put(ctx, plan, options)
}

func (e *Engine) detailOf(ctx context.Context, plan *graph.Plan, file string) api.GraphDetail {
	routes := map[string][]graph.Route{}
	for _, v := range plan.Vertices {
		routes[v.ID] = v.DescribeRoutes()
	}
	return api.GraphDetail{
		Name: plan.Name, Version: plan.Version, Spec: plan.JSON, Source: e.graphs.SourceOf(ctx, plan),
		Mermaid: plan.Mermaid(), Warnings: graph.Lines(plan.Warnings, file), Outline: run.Outline(plan), Routes: routes,
	}
}

func (e *Engine) listGraphs(ctx context.Context, from op.Origin, _ op.None) (api.Graphs, error) {
	stored, err := e.graphs.List(ctx, "")
	if err != nil {
		return api.Graphs{}, err
	}
	templates, err := e.graphs.Templates(ctx)
	if err != nil {
		return api.Graphs{}, err
	}
	var choices []api.GraphChoice
	for _, g := range stored {
		description := fmt.Sprintf("Stored graph, version %d.", len(g.Versions))
		choices = append(choices, api.GraphChoice{Name: g.Name, Versions: len(g.Versions), Description: description})
	}
	for _, template := range templates {
		if !slices.ContainsFunc(stored, func(g store.Graph) bool { return g.Name == template.ID }) {
			choice := api.GraphChoice{Name: template.ID, Template: true, Description: template.Description}
			choice.Inputs = e.inputsOf(template, from)
			choices = append(choices, choice)
		}
	}
	for i, choice := range choices {
		choices[i].Promoted = slices.ContainsFunc(templates, func(t graph.Template) bool {
			return t.Promoted && t.ID == choice.Name
		})
		plan, err := e.graphs.Find(ctx, choice.Name)
		if err == nil {
			choices[i].Nodes = plan.NodeIDs()
			choices[i].NeedsNoModel = !e.needsModel(plan)
			choices[i].Record, err = e.graphs.Record(ctx, plan)
		}
		if err != nil {
			return api.Graphs{}, err
		}
	}
	return api.Graphs{Graphs: choices}, nil
}

func (e *Engine) maxGraphs(from op.Origin) int {
	return cmp.Or(from.MaxGraphs, e.config.MaxGraphs, catalog.DefaultMaxGraphs)
}

// subgraph returns the current version of a stored graph, for a node that runs it.
func (e *Engine) subgraph(ctx context.Context, name string) (*graph.Plan, error) {
	_, plan, err := e.graphs.Get(ctx, name, "")
	if err != nil {
		return nil, err
	}
	return plan, e.admit(plan)
}
