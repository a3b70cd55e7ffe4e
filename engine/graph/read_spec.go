package graph

import (
	"maps"

	"mimir/engine/jsonval"
)

func (c *compiler) readSpec(root field) {
	const wantObject = "the spec must be an object with a name, an entry and nodes"
	if _, isList := root.value.([]any); isList {
		root.fail(wantObject + ", and this is an array; if these are tasks, put them under the key tasks")
		return
	}
	if _, isObject := root.value.(map[string]any); !isObject {
		root.fail(wantObject+", and this is %s", jsonval.Describe(root.value))
		return
	}

	root.object("name", "entry", "nodes", "edges", "output_key", "max_iterations", "recursion_limit",
		"max_parallelism", "reducers", "spec_version", "description", "$schema")
	iterations := root.get("max_iterations")
	if !iterations.given() {
		iterations = root.get("recursion_limit")
	}
	spec := &c.plan.Spec
	*spec = Spec{
		Name:           root.need("name").identifier(),
		Entry:          root.need("entry").text(""),
		OutputKey:      optional(root.get("output_key"), func(f field) string { return f.key("") }),
		MaxIterations:  iterations.integer(64, 1, maxIterations),
		MaxParallelism: root.get("max_parallelism").integer(8, 1, maxParallelism),
		Edges:          []Edge{},
		Reducers:       map[string]Reducer{},
		SpecVersion:    "2",
	}

	for key, f := range root.get("reducers").members() {
		spec.Reducers[key] = oneOf(f, ReduceLast, ReduceAppend, ReduceAdd, ReduceMerge)
	}
	for _, f := range root.need("nodes").items(1, maxNodes) {
		c.readNode(f)
	}
	for _, f := range root.get("edges").items(0, maxEdges) {
		if f.object("from", "to") {
			spec.Edges = append(spec.Edges, Edge{From: f.need("from").text(""), To: f.need("to").target()})
			c.resolve(f.get("from"))
		}
	}

	c.plan.Start = c.resolve(root.get("entry"))
	c.checkReferences()
}

// checkReferences checks each target and each dependency, now that all nodes are known.
func (c *compiler) checkReferences() {
	for _, f := range c.targets {
		if f.value != End {
			c.resolve(f)
		}
	}
	for _, f := range c.dependencies {
		if v := c.resolve(f); v != nil && v.Type != TypeTask {
			f.fail("%s is not a task, so no task can depend on it", v.ID)
		}
	}
	for _, f := range c.sessions {
		if v := c.resolve(f); v != nil && v.Type != TypeAgent && v.Type != TypeMap {
			f.fail("%s is not an agent, so it has no session to continue", v.ID)
		}
	}
	c.checkWorkspaces()
}

// resolve returns the node that a field names, and reports an error if there is no such node.
func (c *compiler) resolve(f field) *Vertex {
	f.declareFixed()
	id, isText := f.value.(string)
	v := c.plan.byID[id]
	if v == nil && isText && len(c.plan.Vertices) > 0 {
		ids := []string{End}
		for _, v := range c.plan.Vertices {
			ids = append(ids, v.ID)
		}
		f.fail("there is no node %q%s", id, c.suggest(id, ids))
	}
	return v
}

// misplacedNodeFields belong under config, and are often put on the node itself by mistake. They count as known, so
// that the only warning about them is the one that says where they go.
var misplacedNodeFields = []string{"system", "temperature", "reasoning_effort", "schema", "retry", "timeout_ms"}

var knownNodeFields = append([]string{
	"id", "type", "prompt", "model", "json_mode", "evidence_required", "max_tokens", "routes", "config", "description",
	"host", "workspace",
}, misplacedNodeFields...)

func (c *compiler) readNode(f field) {
	f.node, _ = f.get("id").value.(string)
	if !f.object(knownNodeFields...) {
		return
	}

	f.get("type").declareFixed()
	f = f.withFieldsUnderConfig()
	node := Node{
		ID:               f.need("id").identifier(),
		Type:             NodeType(f.need("type").text("")),
		Prompt:           optional(f.get("prompt"), field.textOrEmpty),
		Model:            optional(f.get("model"), field.model),
		MaxTokens:        readMaxTokens(f),
		JSONMode:         f.get("json_mode").flag(),
		EvidenceRequired: f.get("evidence_required").flag(),
		Config:           f.get("config").value,
	}
	for pattern, target := range f.get("routes").members() {
		if node.Routes == nil {
			node.Routes = map[string]string{}
		}
		node.Routes[pattern] = target.target()
	}
	c.checkNode(f, node)

	v := &Vertex{ID: node.ID, Type: node.Type, at: f}
	c.add(v)
	c.readConfig(v, node)
	c.plan.Nodes = append(c.plan.Nodes, node)
}

// withFieldsUnderConfig returns a node in which those of its fields that may stand in either place are under its
// config.
func (f field) withFieldsUnderConfig() field {
	node, _ := f.value.(map[string]any)
	for _, name := range nodeLevelFields {
		config, isObject := node["config"].(map[string]any)
		if node[name] == nil || !isObject && node["config"] != nil {
			continue
		}
		if config[name] != nil {
			f.get(name).fail("is both on the node and under its config; keep one")
		}
		moved := map[string]any{name: node[name]}
		maps.Copy(moved, config)
		node = maps.Clone(node)
		node["config"] = moved
		f.c.lines[memberPath(f.path, "config."+name)] = f.c.lines[memberPath(f.path, name)]
	}
	f.value = node
	return f
}

// checkNode checks the fields on the node itself, outside its config.
func (c *compiler) checkNode(f field, node Node) {
	switch {
	case node.ID == End:
		f.get("id").fail("%s is where a branch ends; give the node another id", End)
	case node.ID != "" && c.plan.byID[node.ID] != nil:
		f.get("id").fail("another node has this id; give each its own")
	}

	canGiveEvidence := node.Type == TypeLLM && node.JSONMode && f.get("config").get("output_key").given()
	if node.EvidenceRequired && !canGiveEvidence {
		f.get("evidence_required").fail("needs an llm node with json_mode and a config.output_key")
	}

	for _, name := range misplacedNodeFields {
		if misplaced := f.get(name); misplaced.given() {
			misplaced.warn("is ignored on the node; put it under config")
		}
	}
}

func (c *compiler) add(v *Vertex) {
	v.Position = len(c.plan.Vertices)
	c.plan.Vertices = append(c.plan.Vertices, v)
	c.plan.byID[v.ID] = v
}
