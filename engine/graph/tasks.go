package graph

import (
	"bytes"
	"maps"
	"slices"

	"mimir/engine/jsonval"
)

// TasksName is the name of the graph of a task list that has none of its own.
const TasksName = "tasks"

// listedTask is a task with its place in the list.
type listedTask struct {
	*Task
	id string
	at field
}

// CompileTasks is Compile for what must be a task list, or just its array of tasks in JSON.
func CompileTasks(text []byte) (*Plan, error) {
	if bytes.HasPrefix(text, []byte("[")) {
		text = slices.Concat([]byte(`{"tasks":`), text, []byte("}"))
	}
	root, ok := newCompiler().read(text)
	if ok && !isTaskList(root) {
		return nil, invalid(Problem{Message: "a task list must be an object with an array under the key tasks"})
	}
	return Compile(text)
}

// compileTasks converts a task list to a spec, and compiles that. The plan gets the warnings about the list and not
// those about the spec, because only the list's warnings have line numbers that the user can look up.
func (c *compiler) compileTasks(root field) (*Plan, error) {
	spec := c.readTasks(root)
	if len(c.errors) > 0 {
		return nil, c.failure()
	}
	plan, err := Load(jsonval.Encode(spec))
	if err != nil {
		return nil, err
	}
	plan.Warnings = byLine(c.warnings)
	return plan, nil
}

func isTaskList(root field) bool { return root.get("tasks").given() && !root.get("nodes").given() }

// readTasks returns the spec that a task list stands for, which is incomplete if there are errors.
func (c *compiler) readTasks(root field) Spec {
	root.object("tasks", "name", "max_parallelism", "description", "overview", "reasoning", "parallelGroups",
		"version", "lambdas", "projectPlan")
	spec := Spec{
		Name:           listName(root.get("name")),
		OutputKey:      new(ResultsKey),
		MaxIterations:  maxTasks + 1,
		MaxParallelism: root.get("max_parallelism").integer(4, 1, maxParallelism),
	}

	var (
		tasks []listedTask
		ids   []string
	)
	items := root.get("tasks").items(1, maxTasks)
	scripts := readLambdas(root.get("lambdas"))
	transformers := transformersIn(items)
	for _, f := range items {
		members, isObject := as(f, map[string]any{})
		if !isObject {
			continue
		}
		f.node, _ = members["id"].(string)
		id := f.need("id").identifier()
		if id == End || (id != "" && slices.Contains(ids, id)) {
			f.get("id").fail("is taken; give each task an id of its own")
		}

		members = maps.Clone(members)
		scripts.fillIn(f, members)
		fillInPrompt(members, transformers)
		f.value = members
		f.object(declarations[TypeTask].knownNames()...)
		tasks = append(tasks, listedTask{Task: readTask(f), id: id, at: f})
		ids = append(ids, id)

		delete(members, "id")
		spec.Nodes = append(spec.Nodes, Node{ID: id, Type: TypeTask, Config: members})
	}

	for _, task := range tasks {
		for _, id := range task.Dependencies {
			if id != "" && !slices.Contains(ids, id) {
				task.at.get("dependencies").fail("there is no task %q%s", id, c.suggest(id, ids))
			}
		}
	}
	if len(c.errors) == 0 {
		spec.connectStages(stagesOf(tasks), ids)
	}
	return spec
}
