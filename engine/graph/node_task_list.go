package graph

// TypeTaskList is the type of a node that runs a task list.
const TypeTaskList NodeType = "task_list"

func init() {
	declare(Declaration{
		Type:    TypeTaskList,
		Summary: "Runs the task list that is its input.",
		Details: "The list may have up to 200 tasks. The result is `{ID: {output, attempts, review}}`.",
		Fields: []ConfigField{
			inputKeyField,
			outputKeyField,
		},
		Traits: Traits{Nests: true, External: true, PassesResultOn: true},
		read:   readsConfig((*Vertex).readTaskList),
	})
}

// TaskList is the settings of a node that runs the task list at InputKey.
type TaskList struct {
	InputKey  string
	OutputKey string // empty as for an LLM
}

func (v *Vertex) readTaskList(config field) *TaskList {
	return &TaskList{InputKey: v.readInput(config.get("input_key")), OutputKey: v.output(config)}
}
