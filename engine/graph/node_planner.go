package graph

// TypePlanner is the type of a node that writes a task list.
const TypePlanner NodeType = "planner"

func init() {
	declare(Declaration{
		Type:    TypePlanner,
		Summary: "Turns its prompt into a task list.",
		Details: "`prompt`, `model` and `max_tokens` go on the node. The model also sees eight search results from " +
			"memory, and the entries of the working folder. A `task_list` node runs the result.",
		Fields: []ConfigField{
			promptField,
			inputKeyField,
			outputKeyField,
			hostField,
			temperatureField,
			effortField,
			callTimeoutField,
		},
		Traits: Traits{CallsModel: true, TakesSlot: true, External: true, PassesResultOn: true},
		read:   readsNode((*Vertex).readPlanner),
	})
}

// Planner is the settings of a node that turns a request into a task list.
type Planner struct {
	Prompt string
	Model  string
	Host   string // it may hold placeholders
	ModelOptions
	InputKey  string
	OutputKey string // empty as for an LLM
}

func (v *Vertex) readPlanner(config field, node Node) *Planner {
	return &Planner{
		ModelOptions: readModelOptions(config, node.MaxTokens),
		Prompt:       v.prompt(config, node, "{input}"),
		Model:        node.modelName(),
		Host:         v.readHost(config.get("host")),
		InputKey:     v.readInput(config.get("input_key")),
		OutputKey:    v.output(config),
	}
}
