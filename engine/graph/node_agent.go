package graph

import "slices"

// The tools of an agent, by group.
var (
	WorkspaceTools = []string{
		"run_terminal_cmd", "read_file", "write", "search_replace", "list_dir", "grep", "delete_file", "web_search",
	}
	memoryTools = []string{
		"memory_node", "memory_edge", "memory_batch", "memory_lock", "todo", "todo_list", "vector_search_nodes",
		"get_task_context",
	}
	codeTools = []string{"execute_pctx_code", "code_functions"}
)

// Reach is the tools that an agent may use, and the limits on its work.
type Reach struct {
	Tools    []string
	ReadOnly bool
	MaxCalls int
	// MaxRepeats is how often the same call may give the same result while nothing is changed.
	MaxRepeats int
	// MaxTokens limits the tokens of all turns together.
	MaxTokens int
	// MaxContext limits the tokens that a single turn reads.
	MaxContext int
}

// UsualReach returns the default limits, with no tools.
func UsualReach() Reach {
	return Reach{MaxCalls: 100, MaxRepeats: 3, MaxTokens: 2_000_000, MaxContext: 80_000}
}

// readTools reads a list of groups and single tools. Without a list, an agent has every tool.
func readTools(tools, codeMode field) []string {
	all := slices.Concat(WorkspaceTools, memoryTools, codeTools)
	groups := map[string][]string{"workspace": WorkspaceTools, "memory": memoryTools, "code": codeTools}
	choices := append([]string{"workspace", "memory", "code"}, all...)

	var chosen []string
	for _, f := range tools.items(0, len(all)) {
		name := oneOf(f, choices...)
		chosen = append(chosen, name)
		chosen = append(chosen, groups[name]...)
	}

	codeModeOff := codeMode.given() && !codeMode.flag()
	return slices.DeleteFunc(all, func(name string) bool {
		notChosen := tools.given() && !slices.Contains(chosen, name)
		return notChosen || codeModeOff && slices.Contains(codeTools, name)
	})
}

// Agent is the settings of a node whose model calls tools until it has an answer.
type Agent struct {
	Prompt string
	// System replaces the worker's preamble.
	System string
	Model  string
	ModelOptions
	InputKey  string
	OutputKey string // empty as for an LLM
	Reach
}

func (v *Vertex) readAgent(config field, node Node) *Agent {
	config.object("retry", "prompt", "system", "temperature", "input_key", "output_key", "tools", "code_mode", "read_only",
		"max_tool_calls", "max_repeats", "max_total_tokens", "max_context_tokens", "reasoning_effort", "timeout_ms")
	defaults := UsualReach()
	agent := &Agent{
		Prompt:       v.prompt(config, node, "{input}"),
		System:       config.get("system").text(""),
		Model:        node.modelName(),
		ModelOptions: readModelOptions(config, node.MaxTokens),
		InputKey:     v.read(config.get("input_key"), InputKey),
		OutputKey:    v.output(config),
		Reach: Reach{
			Tools:      readTools(config.get("tools"), config.get("code_mode")),
			ReadOnly:   config.get("read_only").flag(),
			MaxCalls:   config.get("max_tool_calls").integer(defaults.MaxCalls, 1, maxToolCalls),
			MaxRepeats: config.get("max_repeats").integer(defaults.MaxRepeats, 1, maxToolCalls),
			MaxTokens:  config.get("max_total_tokens").integer(defaults.MaxTokens, 1, 1e9),
			MaxContext: config.get("max_context_tokens").integer(defaults.MaxContext, 1, 1e7),
		},
	}
	v.readPlaceholders(config.get("system"), agent.System)
	return agent
}

// Planner is the settings of a node that turns a request into a task list.
type Planner struct {
	Prompt string
	Model  string
	ModelOptions
	InputKey  string
	OutputKey string // empty as for an LLM
}

func (v *Vertex) readPlanner(config field, node Node) *Planner {
	config.object("retry", "prompt", "input_key", "output_key", "temperature", "reasoning_effort", "timeout_ms")
	return &Planner{
		ModelOptions: readModelOptions(config, node.MaxTokens),
		Prompt:       v.prompt(config, node, "{input}"),
		Model:        node.modelName(),
		InputKey:     v.read(config.get("input_key"), InputKey),
		OutputKey:    v.output(config),
	}
}
