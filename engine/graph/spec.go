package graph

import (
	_ "embed" // for the schema
	"regexp"

	"mimir/engine/jsonval"
)

// Spec is the normal form of a spec. The fields of these three types are in
// the order of their JSON names, which makes their encoding canonical.
type Spec struct {
	Edges          []Edge             `json:"edges"`
	Entry          string             `json:"entry"`
	MaxIterations  int                `json:"max_iterations"`
	MaxParallelism int                `json:"max_parallelism"`
	Name           string             `json:"name"`
	Nodes          []Node             `json:"nodes"`
	OutputKey      *string            `json:"output_key"`
	Reducers       map[string]Reducer `json:"reducers"`
	SpecVersion    string             `json:"spec_version"`
}

// Node is a node as the spec declares it.
type Node struct {
	Config           any               `json:"config"`
	EvidenceRequired bool              `json:"evidence_required"`
	ID               string            `json:"id"`
	JSONMode         bool              `json:"json_mode"`
	MaxTokens        *int              `json:"max_tokens"`
	Model            *string           `json:"model"`
	Prompt           *string           `json:"prompt"`
	Routes           map[string]string `json:"routes"`
	Type             NodeType          `json:"type"`
}

// Edge is an edge as the spec declares it.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

var identifier = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// Schema is a JSON Schema of a spec, for editors.
//
//go:embed spec.schema.json
var Schema string

// Compile reads and checks a spec or a task list, in JSON or YAML. Its error is an *Invalid that
// holds every fault found.
func Compile(text []byte) (*Plan, error) { return newCompiler().compile(text) }

// Load is Compile for the JSON of a plan, which it takes exactly as it is.
func Load(text []byte) (*Plan, error) {
	c := newCompiler()
	c.isNormal = true
	return c.compile(text)
}

func (c *compiler) compile(text []byte) (*Plan, error) {
	if root, ok := c.read(text); ok && isTaskList(root) {
		return c.compileTasks(root)
	} else if ok {
		c.readSpec(root)
		if len(c.errors) == 0 || c.plan.Start != nil {
			c.link(root)
		}
	}
	if len(c.errors) > 0 {
		return nil, &Invalid{Problems: byLine(c.errors)}
	}
	plan := c.plan
	plan.Warnings = byLine(c.warnings)
	normal := jsonval.Encode(plan.Spec)
	plan.JSON, plan.Version = string(normal), jsonval.DigestOf(normal)
	nameless := plan.Spec
	nameless.Name = ""
	plan.Shape = jsonval.Digest(nameless)
	plan.release()
	return plan, nil
}

// release drops what would keep the compiler in memory.
func (p *Plan) release() {
	for _, v := range p.Vertices {
		v.at, v.reads, v.writes = field{}, nil, nil
	}
}

func newCompiler() *compiler {
	plan := &Plan{
		byID: map[string]*Vertex{}, written: map[string]bool{}, read: map[string]bool{},
		colliding: map[string]bool{}, optional: map[string]bool{},
	}
	return &compiler{plan: plan, lines: map[string]int{}}
}

// compiler carries a plan in the making and what is wrong with it.
type compiler struct {
	plan     *Plan
	isYAML   bool
	isNormal bool           // the text is the normal form of a spec
	lines    map[string]int // by the path of a field
	targets  []field        // every mention of a node, checked once all are known
	needed   []field        // every dependency of a task
	errors   []Problem
	warnings []Problem
}

func (c *compiler) readSpec(root field) {
	if _, isList := root.value.([]any); isList {
		root.fail("the spec must be an object with a name, an entry and nodes, and this is an array; if these are tasks, put them under the key tasks")
		return
	} else if _, isObject := root.value.(map[string]any); !isObject {
		root.fail("the spec must be an object with a name, an entry and nodes, and this is %s", jsonval.Describe(root.value))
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
	for _, f := range c.targets {
		if f.value != End {
			c.resolve(f)
		}
	}
	for _, f := range c.needed {
		if v := c.resolve(f); v != nil && v.Type != TypeTask {
			f.fail("%s is not a task, so no task can depend on it", v.ID)
		}
	}
}

// resolve returns the node that a field names, and reports one that is unknown.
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

func (c *compiler) readNode(f field) {
	f.node, _ = f.get("id").value.(string)
	if !f.object("id", "type", "prompt", "model", "json_mode", "evidence_required", "max_tokens", "routes", "config", "description",
		"system", "temperature", "reasoning_effort", "schema") {
		return
	}
	f.get("type").declareFixed()
	node := Node{
		ID:               f.need("id").identifier(),
		Type:             NodeType(f.need("type").text("")),
		Prompt:           optional(f.get("prompt"), func(f field) string { return f.text("") }),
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
	switch {
	case node.ID == End:
		f.get("id").fail("%s is where a branch ends; give the node another id", End)
	case node.ID != "" && c.plan.byID[node.ID] != nil:
		f.get("id").fail("another node has this id; give each its own")
	}
	if node.EvidenceRequired && (node.Type != TypeLLM || !node.JSONMode || !f.get("config").get("output_key").given()) {
		f.get("evidence_required").fail("needs an llm node with json_mode and a config.output_key")
	}
	for _, name := range []string{"system", "temperature", "reasoning_effort", "schema", "retry", "timeout_ms"} {
		if misplaced := f.get(name); misplaced.given() {
			misplaced.warn("is ignored on the node; put it under config")
		}
	}
	v := &Vertex{ID: node.ID, Type: node.Type, at: f}
	c.add(v)
	c.readConfig(v, node)
	c.plan.Nodes = append(c.plan.Nodes, node)
}

func (c *compiler) add(v *Vertex) {
	v.Position = len(c.plan.Vertices)
	c.plan.Vertices = append(c.plan.Vertices, v)
	c.plan.byID[v.ID] = v
}

func optional[T any](f field, read func(field) T) *T {
	if !f.given() {
		return nil
	}
	return new(read(f))
}
