package graph

import "mimir/engine/jsonval"

// Compile reads and checks a spec or a task list, in JSON or YAML. Its error is an *Invalid that
// holds every error found.
func Compile(text []byte) (*Plan, error) { return newCompiler().compile(text) }

// Load is Compile for the JSON of a plan, which it takes exactly as it is.
func Load(text []byte) (*Plan, error) {
	c := newCompiler()
	c.isNormal = true
	return c.compile(text)
}

func (c *compiler) compile(text []byte) (*Plan, error) {
	root, ok := c.read(text)
	if !ok {
		return nil, c.failure()
	}
	if isTaskList(root) {
		return c.compileTasks(root)
	}

	c.readSpec(root)
	if len(c.errors) == 0 || c.plan.Start != nil {
		c.link(root)
	}
	if len(c.errors) > 0 {
		return nil, c.failure()
	}

	plan := c.plan
	plan.Warnings = byLine(c.warnings)
	normal := jsonval.Encode(plan.Spec)
	plan.JSON = string(normal)
	plan.Version = jsonval.DigestOf(normal)

	nameless := plan.Spec
	nameless.Name = ""
	plan.Shape = jsonval.Digest(nameless)

	plan.release()
	return plan, nil
}

// failure returns all the errors found so far as one error.
func (c *compiler) failure() error { return &Invalid{Problems: byLine(c.errors)} }

// release drops what would keep the compiler in memory.
func (p *Plan) release() {
	for _, v := range p.Vertices {
		v.at = field{}
		v.reads = nil
		v.writes = nil
	}
}

func newCompiler() *compiler {
	plan := &Plan{
		byID:      map[string]*Vertex{},
		written:   map[string]bool{},
		read:      map[string]bool{},
		colliding: map[string]bool{},
		optional:  map[string]bool{},
	}
	return &compiler{plan: plan, lines: map[string]int{}}
}

// compiler holds the plan that is being built, and the problems found so far.
type compiler struct {
	plan         *Plan
	isYAML       bool
	isNormal     bool           // the text is the normal form of a spec
	lines        map[string]int // by the path of a field
	targets      []field        // every mention of a node, checked once all are known
	dependencies []field        // every dependency of a task
	workspaces   []field        // every workspace that names a node
	sessions     []field        // every node whose session is continued
	commands     []field        // every command that may have a placeholder
	errors       []Problem
	warnings     []Problem
}
