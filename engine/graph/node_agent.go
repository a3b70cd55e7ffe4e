package graph

import (
	"fmt"
	"slices"
	"strings"
)

// TypeAgent is the type of a node that runs a model with tools.
const TypeAgent NodeType = "agent"

func init() {
	declare(Declaration{
		Type:    TypeAgent,
		Summary: "Runs a model with tools, or a coding agent, until it answers.",
		Details: "`prompt`, `model` and `max_tokens` (for each turn) go on the node. The answer is stored like the " +
			"reply of an `llm` node. By default, each command, write, delete and fetch waits for the operator's " +
			"approval. Limits are checked before each turn and each call, and passing one fails the node with " +
			"`AGENT_LIMIT`.\n\n" +
			"A `host` has its own tools and context. Of the fields below it takes `system`, `reasoning_effort`, " +
			"`read_only`, `max_tool_calls`, and `timeout_ms`, as the longest that it may be silent.",
		Fields: []ConfigField{
			promptField,
			inputKeyField,
			outputKeyField,
			hostField,
			{
				Name: "session", Type: nodeIDValue,
				Description: "With a host: the node whose session it continues. In a cycle, a node continues its own.",
			},
			workspaceField,
			conflictField,
			{Name: "system", Type: textValue, Description: "A system prompt, which replaces the worker's preamble."},
			temperatureField,
			effortField,
			callTimeoutField,
			{
				Name: "tools", Type: arrayOf(textValue), InPrimer: true,
				Description: "Any of the groups `workspace`, `memory` and `code`, single tools, and an outside " +
					"server's `SERVER.tool` or `SERVER.*`. Without it, the agent has those three groups.",
			},
			{Name: "code_mode", Type: flagValue, Default: true, Description: "Lets the agent run scripts."},
			{Name: "read_only", Type: flagValue, Default: false, Description: "Allows only tools that change nothing."},
			{
				Name: "max_tool_calls", Type: integerFrom(1),
				Description: fmt.Sprintf("The limit on tool calls. Without it, that is %d, and a host has none.",
					DefaultToolAccess().MaxCalls),
			},
			{
				Name: "max_repeats", Type: integerFrom(1), Default: DefaultToolAccess().MaxRepeats,
				Description: "How often the same call may give the same result while nothing is changed. The model is warned " +
					"first.",
			},
			{
				Name: "max_total_tokens", Type: integerFrom(1), Default: DefaultToolAccess().MaxTokens,
				Description: "The limit on the tokens of all turns together.",
			},
			{
				Name: "max_context_tokens", Type: integerFrom(1), Default: DefaultToolAccess().MaxContext,
				Description: "The limit on the tokens that a single turn reads.",
			},
		},
		Traits: Traits{CallsModel: true, TakesSlot: true, External: true, PassesResultOn: true},
		read:   readsNode((*Vertex).readAgent),
	})
}

const commandTool = "run_terminal_cmd"

// The tools of an agent, by group.
var (
	WorkspaceTools = []string{
		commandTool, "read_file", "write", "search_replace", "list_dir", "grep", "delete_file", "web_search",
	}
	memoryTools = []string{
		"memory_node", "memory_edge", "memory_batch", "memory_lock", "todo", "todo_list", "vector_search_nodes",
		"get_task_context",
	}
	codeTools = []string{"execute_pctx_code", "code_functions"}
)

// ToolAccess is the tools that an agent may use, and the limits on its work.
type ToolAccess struct {
	Tools    []string
	ReadOnly bool
	MaxCalls int
	// HasOwnMaxCalls says that MaxCalls is the spec's, and not the default.
	HasOwnMaxCalls bool
	// MaxRepeats is how often the same call may give the same result while nothing is changed.
	MaxRepeats int
	// MaxTokens limits the tokens of all turns together.
	MaxTokens int
	// MaxContext limits the tokens that a single turn reads.
	MaxContext int
}

// Has reports whether a tool is among them.
func (a ToolAccess) Has(name string) bool {
	server, _, isOutside := strings.Cut(name, ".")
	return slices.Contains(a.Tools, name) || isOutside && slices.Contains(a.Tools, server+".*")
}

// DefaultToolAccess returns the default limits, with no tools.
func DefaultToolAccess() ToolAccess {
	return ToolAccess{MaxCalls: 100, MaxRepeats: 3, MaxTokens: 2_000_000, MaxContext: 80_000}
}

// readTools reads a list of groups and single tools. Without a list, an agent has every tool but those of
// outside servers.
func readTools(tools, codeMode field) []string {
	all := slices.Concat(WorkspaceTools, memoryTools, codeTools)
	groups := map[string][]string{"workspace": WorkspaceTools, "memory": memoryTools, "code": codeTools}
	choices := slices.Concat([]string{"workspace", "memory", "code"}, all, []string{"SERVER.tool", "SERVER.*"})

	const maxListed = 128
	var chosen, outside []string
	for _, f := range tools.items(0, maxListed) {
		if name, _ := f.value.(string); IsOutsideTool(name) {
			f.declareFixed()
			outside = append(outside, name)
			continue
		}
		name := oneOf(f, choices...)
		chosen = append(chosen, name)
		chosen = append(chosen, groups[name]...)
	}

	codeModeOff := codeMode.given() && !codeMode.flag()
	own := slices.DeleteFunc(all, func(name string) bool {
		notChosen := tools.given() && !slices.Contains(chosen, name)
		return notChosen || (codeModeOff && slices.Contains(codeTools, name))
	})
	return append(own, outside...)
}

// Agent is the settings of a node whose model calls tools until it has an answer.
type Agent struct {
	Prompt string
	// System replaces the worker's preamble.
	System string
	Model  string
	// Host may hold placeholders. Session is the id of the node whose session is continued.
	Host, Session string
	Workspace     Workspace
	ModelOptions
	InputKey  string
	OutputKey string // empty as for an LLM
	ToolAccess
}

func (v *Vertex) readAgent(config field, node Node) *Agent {
	defaults := DefaultToolAccess()
	agent := &Agent{
		Prompt:       v.prompt(config, node, "{input}"),
		System:       config.get("system").text(""),
		Model:        node.modelName(),
		Host:         v.readHost(config.get("host")),
		Session:      config.get("session").text(v.ID),
		Workspace:    readWorkspace(config),
		ModelOptions: readModelOptions(config, node.MaxTokens),
		InputKey:     v.readInput(config.get("input_key")),
		OutputKey:    v.output(config),
		ToolAccess: ToolAccess{
			Tools:      readTools(config.get("tools"), config.get("code_mode")),
			ReadOnly:   config.get("read_only").flag(),
			MaxCalls:   config.get("max_tool_calls").integer(defaults.MaxCalls, 1, maxToolCalls),
			MaxRepeats: config.get("max_repeats").integer(defaults.MaxRepeats, 1, maxToolCalls),
			MaxTokens:  config.get("max_total_tokens").integer(defaults.MaxTokens, 1, 1e9),
			MaxContext: config.get("max_context_tokens").integer(defaults.MaxContext, 1, 1e7),
		},
	}
	agent.HasOwnMaxCalls = config.get("max_tool_calls").given()
	if f := config.get("session"); f.given() {
		f.c.sessions = append(f.c.sessions, f)
	}
	v.tools = agent.Tools
	v.readPlaceholders(config.get("system"), agent.System)
	return agent
}
