package graph

import "maps"

// TypeMap is the type of a node that runs once for each item of an array.
const TypeMap NodeType = "map"

func init() {
	declare(Declaration{
		Type:    TypeMap,
		Summary: "Runs a node or a stored graph for each {item} of an array.",
		Details: "Give either `node` or `graph_name`. The result is an array, in the order of the items.\n\n" +
			"An item's state has `__input__` and `item`, its `index` from 0, and its members if it is an " +
			"object. A `node` can also read the keys around the map, and only its result comes back. A " +
			"rejection fails only its item. If every item fails, so does the map. After a restart or a retry, " +
			"only the unfinished items run.",
		Fields: []ConfigField{
			{
				Name: "input_key", Type: keyValue, Default: InputKey, InPrimer: true,
				Description: "The key that holds the array, of up to 10,000 items.",
			},
			{Name: "node", Type: nodeValue, InPrimer: true, Description: "A node, with no `id`, to run for each item."},
			{Name: "graph_name", Type: nameValue, InPrimer: true, Description: "A stored graph to run for each item."},
			outputKeyField.primed(),
			{
				Name: "max_parallelism", Type: parallelismValue, InPrimer: true,
				Description: "How many items run at once. An item that waits for the operator does not count. The default is " +
					"the graph's `max_parallelism`.",
			},
			{
				Name: "fail_policy", Type: enumOf(failPolicies...), Default: FailFast, InPrimer: true,
				Description: "`collect_partial` gives null for a failed item, and appends `{node, index, code, error}` to " +
					"`__failures__`. `ignore` leaves the item out.",
			},
		},
		Traits: Traits{Nests: true, PassesResultOn: true, NeedsOtherNodes: true},
		read:   readsConfig((*Vertex).readMap),
	})
}

// Keys that an item of a map finds in its state.
const (
	ItemKey  = "item"
	IndexKey = "index"
)

// Map is the settings of a node that runs Body, Row or else the stored Graph once for each item of a list.
type Map struct {
	Body           *Plan
	Row            *Plan // see ForEachRow
	Graph          string
	InputKey       string
	OutputKey      string // empty as for an LLM
	MaxParallelism int
	Policy         FailPolicy
}

func (v *Vertex) readMap(config field) *Map {
	m := &Map{
		Graph:          config.get("graph_name").identifier(),
		InputKey:       v.readInput(config.get("input_key")),
		OutputKey:      v.output(config),
		MaxParallelism: config.get("max_parallelism").integer(config.c.plan.MaxParallelism, 1, maxParallelism),
		Policy:         oneOf(config.get("fail_policy"), failPolicies...),
	}
	v.subgraph = m.Graph
	v.collectsFailures = m.Policy == CollectPartial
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
	if NodeType(name).Traits().NeedsOtherNodes {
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
		target.fail("a map's node cannot lead to another node; remove this field")
	}

	// What the node says of other nodes and their keys is checked in the graph around it.
	for _, f := range inner.workspaces {
		outer.workspaces = append(outer.workspaces, f.in(outer))
	}
	for _, f := range inner.sessions {
		outer.sessions = append(outer.sessions, f.in(outer))
	}
	for _, f := range inner.commands {
		outer.commands = append(outer.commands, f.in(outer))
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
