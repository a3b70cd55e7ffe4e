package graph

import (
	"maps"
	"slices"
)

// Keys that an item of a map finds in its state.
const (
	ItemKey  = "item"
	IndexKey = "index"
)

// Subgraph is the settings of a node that runs a stored graph.
type Subgraph struct {
	Graph     string
	InputKey  string
	OutputKey string
}

func (v *Vertex) readSubgraph(config field) *Subgraph {
	config.object("retry", "graph_name", "input_key", "output_key")
	return &Subgraph{
		Graph:     config.need("graph_name").identifier(),
		InputKey:  v.read(config.get("input_key"), InputKey),
		OutputKey: v.write(config.get("output_key"), "__subgraph_output__"),
	}
}

// Map is the settings of a node that runs Body, or else the stored Graph, once
// for each item of a list.
type Map struct {
	Body           *Plan
	Graph          string
	InputKey       string
	OutputKey      string // empty as for an LLM
	MaxParallelism int
	Policy         FailPolicy
}

func (v *Vertex) readMap(config field) *Map {
	config.object("retry", "node", "graph_name", "input_key", "output_key", "max_parallelism", "fail_policy")
	m := &Map{
		Graph:          config.get("graph_name").identifier(),
		InputKey:       v.read(config.get("input_key"), InputKey),
		OutputKey:      v.output(config),
		MaxParallelism: config.get("max_parallelism").integer(config.c.plan.MaxParallelism, 1, maxParallelism),
		Policy:         oneOf(config.get("fail_policy"), failPolicies...),
	}
	if len(v.reads) > 0 {
		v.reads[0].required = true
		v.reads[0].needsList = true
	}

	node := config.get("node")
	switch {
	case node.given() == config.get("graph_name").given():
		config.fail("needs either a node or a graph_name, to run for each item")
	case node.given():
		m.Body = v.readBody(node)
	}
	return m
}

// readBody compiles a map's node as a graph of its own, under the map's id.
func (v *Vertex) readBody(node field) *Plan {
	members, isObject := as(node, map[string]any{})
	if !isObject {
		return nil
	}
	name, _ := members["type"].(string)
	if slices.Contains([]NodeType{TypeRouter, TypeLoop, TypeParallel, TypeMap, TypeTask}, NodeType(name)) {
		node.get("type").fail(
			"a %s needs other nodes around it; put them in a stored graph and give its graph_name", name)
		return nil
	}

	outer := node.c
	inner := newCompiler()
	inner.lines = outer.lines
	inner.isYAML = outer.isYAML
	body := inner.plan
	body.Spec = Spec{Name: v.ID, Entry: v.ID, MaxIterations: 1, MaxParallelism: 1, Edges: []Edge{{From: v.ID, To: End}}}

	members = maps.Clone(members)
	members["id"] = v.ID
	inner.readNode(field{c: inner, path: node.path, node: node.node, value: members, layout: node.layout})
	for _, target := range inner.targets {
		target.fail("an item cannot lead to another node; remove this")
	}

	// The problems are copied before linking, which would warn of unknown keys: a key that the node reads may be a
	// member of the item.
	outer.errors = append(outer.errors, inner.errors...)
	outer.warnings = append(outer.warnings, inner.warnings...)
	if len(inner.errors) > 0 {
		return nil
	}

	body.Start = body.Vertices[0]
	inner.link(field{c: inner})
	switch config := body.Start.Config.(type) {
	case *Gate:
		body.ResultKey = config.ValueKey
	case *Subgraph:
		body.ResultKey = config.OutputKey
	}

	maps.Copy(outer.plan.read, body.read)
	outer.plan.refusals = append(outer.plan.refusals, body.refusals...)
	body.release()
	return body
}
