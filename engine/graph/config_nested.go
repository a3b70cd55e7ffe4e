package graph

import (
	"maps"

	"mimir/engine/jsonval"
)

// Keys that an item of a map finds in its state.
const (
	ItemKey  = "item"
	IndexKey = "index"
)

// Subgraph is the settings of a node that runs a stored graph.
type Subgraph struct{ Graph, InputKey, OutputKey string }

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
		Policy:         oneOf(config.get("fail_policy"), FailFast, CollectPartial, IgnoreFailures),
	}
	if len(v.reads) > 0 {
		v.reads[0].needed = true
		v.reads[0].isList = true
	}
	switch node := config.get("node"); {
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
	if kind, _ := members["type"].(string); kind == string(TypeRouter) || kind == string(TypeLoop) || kind == string(TypeParallel) || kind == string(TypeMap) || kind == string(TypeTask) {
		node.get("type").fail("a %s needs other nodes around it; put them in a stored graph and give its graph_name", kind)
		return nil
	}
	outer := node.c
	c := newCompiler()
	c.lines, c.isYAML = outer.lines, outer.isYAML
	c.plan.Spec = Spec{Name: v.ID, Entry: v.ID, MaxIterations: 1, MaxParallelism: 1, Edges: []Edge{{v.ID, End}}}
	members = maps.Clone(members)
	members["id"] = v.ID
	c.readNode(field{c: c, path: node.path, node: node.node, value: members, layout: node.layout})
	for _, target := range c.targets {
		target.fail("an item cannot lead to another node; remove this")
	}
	// What it reads may be a member of the item, so its keys go unchecked.
	outer.errors, outer.warnings = append(outer.errors, c.errors...), append(outer.warnings, c.warnings...)
	if len(c.errors) > 0 {
		return nil
	}
	c.plan.Start = c.plan.Vertices[0]
	c.link(field{c: c})
	if gate, ok := c.plan.Start.Config.(*Gate); ok {
		c.plan.ResultKey = gate.ValueKey
	} else if sub, ok := c.plan.Start.Config.(*Subgraph); ok {
		c.plan.ResultKey = sub.OutputKey
	}
	maps.Copy(outer.plan.read, c.plan.read)
	outer.plan.refusals = append(outer.plan.refusals, c.plan.refusals...)
	c.plan.release()
	return c.plan
}

// Call is the settings of a node that invokes an operation open to agents.
type Call struct {
	Operation string
	// Arguments may hold placeholders in any of its strings.
	Arguments  map[string]any
	InputKey   string
	OutputKey  string // empty as for an LLM
	ResultPath string // the part of the reply to keep; empty for all
}

func (v *Vertex) readCall(config field) *Call {
	config.object("retry", "operation", "arguments", "input_key", "output_key", "result_path")
	call := &Call{
		Operation:  config.need("operation").identifier(),
		InputKey:   v.read(config.get("input_key"), InputKey),
		OutputKey:  v.output(config),
		ResultPath: config.get("result_path").key(""),
	}
	call.Arguments, _ = as(config.get("arguments"), map[string]any{})
	jsonval.AnyText(call.Arguments, func(text string) bool {
		v.readPlaceholders(config.get("arguments"), text)
		return false
	})
	return call
}
