package graph

import "slices"

// The workspaces that are not the id of a node.
const (
	// Checkout is the folder in which the run was started.
	Checkout = "checkout"
	// OwnWorktree is a git worktree of the node's own.
	OwnWorktree = "worktree"
)

// OwnHost is the host that stands for Mimir's own agent.
const OwnHost = "mimir"

// Workspace says where a node works on files.
type Workspace struct {
	// Name is Checkout, OwnWorktree, the id of a node whose worktree is shared, or empty for the default.
	Name string
	// ResolvesConflicts has the node's agent resolve a conflict in the work that it starts from, with no question.
	ResolvesConflicts bool
}

// The fields that say where a node works, and who does the work. Those in nodeLevelFields may also be on the node
// itself.
var (
	workspaceField = ConfigField{
		Name: "workspace", Type: textValue, InPrimer: true,
		Description: "`worktree` for a git worktree of its own, the id of a node whose worktree it shares, or `checkout`. " +
			"Without it, the node goes on in the worktree of the steps before it, if they had one.",
	}
	conflictField = ConfigField{
		Name: "on_conflict", Type: enumOf("ask", "resolve"), Default: "ask",
		Description: "Whether the operator is asked if the work that it starts from conflicts, or its agent is just told " +
			"to resolve that.",
	}
	hostField = ConfigField{
		Name: "host", Type: textValue, InPrimer: true,
		Description: "The coding agent that does the work: `claude-code`, `codex`, `pi`, `gemini`, `opencode`, a name from " +
			"`[agents]` in `config.toml`, or `mimir` for Mimir's own.",
	}
	nodeLevelFields = []string{workspaceField.Name, hostField.Name}
)

func readWorkspace(config field) Workspace {
	workspace := readWorkspaceName(config)
	workspace.ResolvesConflicts = oneOf(config.get("on_conflict"), "ask", "resolve") == "resolve"
	return workspace
}

// readWorkspaceName is readWorkspace for a node that has no agent.
func readWorkspaceName(config field) Workspace {
	f := config.get("workspace")
	workspace := Workspace{Name: f.text("")}
	if f.given() && workspace.Name != Checkout && workspace.Name != OwnWorktree {
		f.c.workspaces = append(f.c.workspaces, f)
	}
	return workspace
}

// readHost reads the name of a host, which may be a placeholder.
func (v *Vertex) readHost(f field) string {
	host := f.text("")
	v.readPlaceholders(f, host)
	return host
}

// WorkspaceOf returns the workspace of a node, and whether its type has one. For a map, that is its node's.
func WorkspaceOf(v *Vertex) (_ Workspace, worksOnFiles bool) {
	switch config := v.Config.(type) {
	case *Agent:
		return config.Workspace, true
	case *Shell:
		return config.Workspace, true
	case *Call:
		return config.Workspace, config.IsOfWorkspace()
	case *Task:
		return config.Workspace, !config.Transformer
	case *Map:
		if config.Body != nil {
			return WorkspaceOf(config.Body.Start)
		}
	}
	return Workspace{}, false
}

// checkWorkspaces checks each workspace that names a node, now that all nodes are known.
func (c *compiler) checkWorkspaces() {
	for _, f := range c.workspaces {
		id, _ := f.value.(string)
		v := c.plan.byID[id]
		if v == nil {
			names := append(c.plan.NodeIDs(), Checkout, OwnWorktree)
			f.fail("must be worktree, checkout or the id of a node, and there is no node %q%s", id, c.suggest(id, names))
		} else if _, worksOnFiles := WorkspaceOf(v); !worksOnFiles {
			f.fail("%s works on no files, so it has no worktree to share", id)
		}
	}
}

// HasParallelTasks reports whether two of the plan's tasks that may change files can run at the same time.
func (p *Plan) HasParallelTasks() bool { return p.hasParallelTasks }

func (p *Plan) findParallelTasks() bool {
	var tasks []*Unit
	for _, v := range p.Vertices {
		_, worksOnFiles := WorkspaceOf(v)
		if unit := p.Root.UnitOf(v); v.Type == TypeTask && worksOnFiles && unit != nil && v.mayChangeFiles() {
			tasks = append(tasks, unit)
		}
	}
	if len(tasks) < 2 || p.MaxParallelism < 2 {
		return false
	}
	descendants := p.Root.descendants()
	for i, a := range tasks {
		isBeside := func(b *Unit) bool { return a != b && !descendants.has(a, b) && !descendants.has(b, a) }
		if slices.ContainsFunc(tasks[:i], isBeside) {
			return true
		}
	}
	return false
}

func (v *Vertex) mayChangeFiles() bool {
	return slices.ContainsFunc(v.tools, func(tool string) bool { return slices.Contains(WorkspaceTools, tool) })
}
