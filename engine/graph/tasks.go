package graph

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// TasksName is the name of the graph of a task list that has none of its own.
const TasksName = "tasks"

// listed is a task with its place in the list.
type listed struct {
	*Task
	id string
	at field
}

// CompileTasks is Compile for what must be a task list, or just its array of tasks in JSON.
func CompileTasks(text []byte) (*Plan, error) {
	if bytes.HasPrefix(text, []byte("[")) {
		text = slices.Concat([]byte(`{"tasks":`), text, []byte("}"))
	}
	if root, ok := newCompiler().read(text); ok && !isTaskList(root) {
		return nil, &Invalid{[]Problem{{Message: "a task list is an object with an array of tasks"}}}
	}
	return Compile(text)
}

// compileTasks keeps the warnings about the list itself, which have its lines.
func (c *compiler) compileTasks(root field) (*Plan, error) {
	spec := c.readTasks(root)
	if len(c.errors) > 0 {
		return nil, &Invalid{Problems: byLine(c.errors)}
	}
	plan, err := Load(jsonval.Encode(spec))
	if err == nil {
		plan.Warnings = byLine(c.warnings)
	}
	return plan, err
}

func isTaskList(root field) bool { return root.get("tasks").given() && !root.get("nodes").given() }

// readTasks returns the spec that a task list stands for, unless it finds faults.
func (c *compiler) readTasks(root field) Spec {
	root.object("tasks", "name", "max_parallelism", "description", "overview", "reasoning", "parallelGroups",
		"version", "lambdas", "projectPlan")
	spec := Spec{
		Name: listName(root.get("name")), OutputKey: new(ResultsKey), MaxIterations: maxTasks + 1,
		MaxParallelism: root.get("max_parallelism").integer(4, 1, maxParallelism),
	}
	var (
		tasks []listed
		ids   []string
	)
	items := root.get("tasks").items(1, maxTasks)
	scripts, transformers := readLambdas(root.get("lambdas")), transformersIn(items)
	for _, f := range items {
		members, isObject := as(f, map[string]any{})
		if !isObject {
			continue
		}
		f.node, _ = members["id"].(string)
		id := f.need("id").identifier()
		if id == End || id != "" && slices.Contains(ids, id) {
			f.get("id").fail("is taken; give each task an id of its own")
		}
		members = maps.Clone(members)
		scripts.fillIn(f, members)
		fillInPrompt(members, transformers)
		f.value = members
		tasks = append(tasks, listed{readTask(f), id, f})
		ids = append(ids, id)
		delete(members, "id")
		spec.Nodes = append(spec.Nodes, Node{ID: id, Type: TypeTask, Config: members})
	}
	for _, t := range tasks {
		for _, id := range t.Dependencies {
			if id != "" && !slices.Contains(ids, id) {
				t.at.get("dependencies").fail("there is no task %q%s", id, c.suggest(id, ids))
			}
		}
	}
	if len(c.errors) == 0 {
		spec.order(stagesOf(tasks), ids)
	}
	return spec
}

// stagesOf parts the tasks into stages that follow each other. One holds a task
// with no group, or all that a group can do by then.
func stagesOf(left []listed) (stages [][]listed) {
	placed := map[string]bool{}
	ready := func(t listed) bool {
		return !placed[t.id] && !slices.ContainsFunc(t.Dependencies, func(id string) bool { return !placed[id] })
	}
	for ; len(left) > 0; left = slices.DeleteFunc(left, func(t listed) bool { return placed[t.id] }) {
		first := slices.IndexFunc(left, ready)
		if first < 0 {
			cycle := cycleIn(left)
			cycle[0].at.get("dependencies").fail("these tasks wait for each other: %s; remove one dependency", names(cycle))
			return nil
		}
		lead := left[first]
		for _, t := range left {
			if ready(t) && t.group > 0 && t.group < lead.group {
				lead = t
			}
		}
		var stage []listed
		joins := func(t listed) bool { return ready(t) && (t.id == lead.id || t.group > 0 && t.group == lead.group) }
		for i := slices.IndexFunc(left, joins); i >= 0; i = slices.IndexFunc(left, joins) {
			stage, placed[left[i].id] = append(stage, left[i]), true
		}
		stages = append(stages, stage)
	}
	return stages
}

// cycleIn follows dependencies among tasks of which each waits for another.
func cycleIn(stuck []listed) (path []listed) {
	for t := stuck[0]; ; {
		if i := slices.IndexFunc(path, func(met listed) bool { return met.id == t.id }); i >= 0 {
			return append(path[i:], t)
		}
		path = append(path, t)
		t = stuck[slices.IndexFunc(stuck, func(other listed) bool { return slices.Contains(t.Dependencies, other.id) })]
	}
}

func names(tasks []listed) string {
	ids := make([]string, len(tasks))
	for i, t := range tasks {
		ids[i] = t.id
	}
	return strings.Join(ids, " → ")
}

// order adds the edges: the dependencies within each stage, and from the ends of one to the starts of the next.
func (s *Spec) order(stages [][]listed, ids []string) {
	for s.Entry = "start"; slices.Contains(ids, s.Entry); {
		s.Entry += "_"
	}
	ends := []string{s.Entry}
	for _, stage := range stages {
		var within, open []string
		for _, t := range stage {
			before := slices.DeleteFunc(slices.Clone(within), func(id string) bool { return !slices.Contains(t.Dependencies, id) })
			open = append(slices.DeleteFunc(open, func(id string) bool { return slices.Contains(before, id) }), t.id)
			if within = append(within, t.id); len(before) == 0 {
				before = ends
			}
			for _, id := range before {
				s.Edges = append(s.Edges, Edge{id, t.id})
			}
		}
		ends = open
	}
	if len(s.Edges) > 0 && !slices.ContainsFunc(s.Edges[1:], func(e Edge) bool { return e.From == s.Entry }) {
		s.Entry, s.Edges = s.Edges[0].To, s.Edges[1:]
	} else {
		s.Nodes = slices.Insert(s.Nodes, 0, Node{ID: s.Entry, Type: TypePassthrough})
	}
}
