package agentgraph

import (
	"cmp"
	"context"
	"encoding/json"

	"mimir/engine/graph"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/op"
	"mimir/store"
)

type createArguments struct {
	Spec           op.Object       `json:"spec,omitzero" jsonschema:"The graph."`
	Action         string          `json:"action,omitempty" jsonschema:"create (the default) or validate."`
	Template       *templateChoice `json:"template,omitempty" jsonschema:"A template, in place of spec."`
	GraphID        string          `json:"graph_id,omitempty" jsonschema:"The name for a template that is given none."`
	ApproveBefore  string          `json:"approve_before,omitempty" jsonschema:"A node before which the run waits for the operator."`
	Overwrite      bool            `json:"overwrite,omitempty" jsonschema:"Add a version although the current one has run."`
	IdempotencyKey string          `json:"idempotency_key,omitempty"`
}

type templateChoice struct {
	ID            string `json:"id"`
	Name          string `json:"name,omitempty"`
	ApproveBefore string `json:"approve_before,omitempty"`
}

type createdGraph struct {
	GraphID      string   `json:"graph_id"`
	GraphVersion string   `json:"graph_version"`
	Digest       string   `json:"digest"`
	SpecVersion  string   `json:"normalized_spec_version"`
	Warnings     []string `json:"warnings"`
	StorageClass string   `json:"storage_class"`
	Status       string   `json:"status"`
}

func (s Services) createGraph(ctx context.Context, from op.Origin, in createArguments) (envelope, error) {
	switch in.Action {
	case "", "create", "validate":
	case "delete":
		return envelope{}, op.Errorf(op.CodeForbidden, "only the operator may delete a graph, with `mimir-tui graphs delete`")
	default:
		return envelope{}, op.Errorf("INVALID_ACTION", "action must be create or validate, not %q", in.Action)
	}

	plan, err := s.compile(ctx, in)
	if err != nil {
		return envelope{}, err
	}
	warnings := graph.Lines(plan.Warnings, "")
	if in.Template != nil {
		in.ApproveBefore = cmp.Or(in.Template.ApproveBefore, in.ApproveBefore)
	}
	if plan, err = catalog.Gate(plan, in.ApproveBefore); err != nil {
		return envelope{}, err
	}
	if err := s.Admit(plan); err != nil {
		return envelope{}, err
	}
	if err := s.checkIdempotencyKey(in.IdempotencyKey); err != nil {
		return envelope{}, err
	}

	created := createdGraph{
		GraphID:      plan.Name,
		GraphVersion: plan.Version,
		Digest:       plan.Version,
		SpecVersion:  plan.SpecVersion,
		Warnings:     warnings,
		StorageClass: "volatile",
		Status:       "valid",
	}
	if in.Action != "validate" {
		created.Status = "created"
		created.StorageClass = s.storageClass("sqlite_graph")
		err = s.Graphs.Put(ctx, plan, catalog.PutOptions{
			Overwrite: in.Overwrite,
			MaxGraphs: s.MaxGraphs(from),
			Call:      callOf(from, in.IdempotencyKey, "create", plan.Version, in.Overwrite),
		})
	}
	return reply(created).ofGraph(plan.Name, plan.Version), err
}

func (s Services) compile(ctx context.Context, in createArguments) (*graph.Plan, error) {
	if t := in.Template; t != nil {
		return s.Graphs.Instantiate(ctx, t.ID, cmp.Or(t.Name, in.GraphID, t.ID))
	}
	if !in.Spec.Given() {
		return nil, op.Errorf(op.CodeInvalidParams, "give a spec, or a template from graph_template_list")
	}
	spec := []byte(in.Spec.RawMessage)
	var quoted string // some models send the spec as a string of JSON
	if json.Unmarshal(spec, &quoted) == nil {
		spec = []byte(quoted)
	}
	return s.Graphs.Compile(spec, "")
}

type listArguments struct {
	Query string `json:"query,omitempty" jsonschema:"Part of a name."`
	Limit int    `json:"limit,omitempty" jsonschema:"50 by default."`
}

type graphList struct {
	Count  int          `json:"count"`
	Total  int          `json:"total"`
	Graphs []graphEntry `json:"graphs"`
}

type graphEntry struct {
	Name            string   `json:"name"`
	Version         string   `json:"version"`
	CurrentVersion  string   `json:"current_version"`
	VersionHistory  []string `json:"version_history"`
	HistoricalSpecs bool     `json:"historical_specs"`
	NodeCount       int      `json:"node_count"`
	EdgeCount       int      `json:"edge_count"`
	Entry           string   `json:"entry"`
	Warnings        []string `json:"warnings"`
}

func describeGraph(g store.Graph, plan *graph.Plan) graphEntry {
	return graphEntry{
		Name:            g.Name,
		Version:         plan.Version,
		CurrentVersion:  g.Current(),
		VersionHistory:  g.Versions,
		HistoricalSpecs: true,
		NodeCount:       len(plan.Nodes),
		EdgeCount:       len(plan.Edges),
		Entry:           plan.Entry,
		Warnings:        graph.Lines(plan.Warnings, ""),
	}
}

func (s Services) listGraphs(ctx context.Context, in listArguments) (envelope, error) {
	graphs, err := s.Graphs.List(ctx, in.Query)
	if err != nil {
		return envelope{}, err
	}
	list := graphList{
		Count:  min(len(graphs), dialect.PageSize(in.Limit, 50, 1024)),
		Total:  len(graphs),
		Graphs: []graphEntry{},
	}
	for _, g := range graphs[:list.Count] {
		plan, err := s.Graphs.Plan(ctx, g.Current())
		if err != nil {
			return envelope{}, err
		}
		list.Graphs = append(list.Graphs, describeGraph(g, plan))
	}
	return reply(list), nil
}

type inspectArguments struct {
	GraphID string `json:"graph_id"`
}

type inspectedGraph struct {
	graphEntry
	MaxIterations  int                      `json:"max_iterations"`
	MaxParallelism int                      `json:"max_parallelism"`
	Nodes          []graph.Node             `json:"nodes"`
	Edges          []graph.Edge             `json:"edges"`
	Reducers       map[string]graph.Reducer `json:"reducers"`
	Mermaid        string                   `json:"mermaid"`
	TopologyHash   string                   `json:"topology_hash"`
}

func (s Services) inspectGraph(ctx context.Context, in inspectArguments) (envelope, error) {
	g, plan, err := s.Graphs.Get(ctx, in.GraphID, "")
	if err != nil {
		return envelope{}, err
	}
	return reply(inspectedGraph{
		graphEntry:     describeGraph(g, plan),
		MaxIterations:  plan.MaxIterations,
		MaxParallelism: plan.MaxParallelism,
		Nodes:          plan.Nodes,
		Edges:          plan.Edges,
		Reducers:       plan.Reducers,
		Mermaid:        plan.Mermaid(),
		TopologyHash:   plan.Version,
	}).ofGraph(plan.Name, plan.Version), nil
}

type renderArguments struct {
	GraphID string `json:"graph_id"`
	Format  string `json:"format,omitempty" jsonschema:"mermaid (the default) or json."`
}

type diagram struct {
	Name    string `json:"name"`
	Mermaid string `json:"mermaid"`
}

type topology struct {
	Name  string       `json:"name"`
	Nodes []typedNode  `json:"nodes"`
	Edges []graph.Edge `json:"edges"`
}

type typedNode struct {
	ID   string         `json:"id"`
	Type graph.NodeType `json:"type"`
}

func (s Services) renderGraph(ctx context.Context, in renderArguments) (envelope, error) {
	plan, err := s.Graphs.Find(ctx, in.GraphID)
	if err != nil {
		return envelope{}, err
	}
	if in.Format != "json" {
		return reply(diagram{Name: plan.Name, Mermaid: plan.Mermaid()}).ofGraph(plan.Name, plan.Version), nil
	}
	drawn := topology{Name: plan.Name, Edges: plan.Edges}
	for _, node := range plan.Nodes {
		drawn.Nodes = append(drawn.Nodes, typedNode{ID: node.ID, Type: node.Type})
	}
	return reply(drawn).ofGraph(plan.Name, plan.Version), nil
}
