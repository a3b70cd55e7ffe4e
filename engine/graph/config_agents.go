package graph

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// Code is the settings of a node that runs a script, whose input is the value at InputKey.
type Code struct {
	Source, Template string
	InputKey         string
	OutputKey        string // empty as for an LLM
}

func (v *Vertex) readCode(config field) *Code {
	config.object("retry", "code", "template", "input_key", "output_key")
	if config.get("code").given() == config.get("template").given() {
		config.fail("needs either code or the name of a template")
	}
	return &Code{
		Source: config.get("code").text(""), Template: config.get("template").identifier(),
		InputKey: v.read(config.get("input_key"), InputKey), OutputKey: v.output(config),
	}
}

// The tools of an agent, by group.
var (
	WorkspaceTools = []string{"run_terminal_cmd", "read_file", "write", "search_replace", "list_dir", "grep", "delete_file", "web_search"}
	memoryTools    = []string{"memory_node", "memory_edge", "memory_batch", "memory_lock", "todo", "todo_list", "vector_search_nodes", "get_task_context"}
	codeTools      = []string{"execute_pctx_code", "code_functions"}
)

// Reach is what an agent may use, and how much.
type Reach struct {
	Tools    []string
	ReadOnly bool
	// MaxRepeats is how often one call may give one result while nothing is changed.
	MaxCalls, MaxRepeats int
	// MaxTokens is of all turns together, and MaxContext of what one reads.
	MaxTokens, MaxContext int
}

// UsualReach has the default limits, and no tools.
func UsualReach() Reach {
	return Reach{MaxCalls: 100, MaxRepeats: 3, MaxTokens: 2_000_000, MaxContext: 80_000}
}

// readTools takes groups and single tools. With none named, an agent has all.
func readTools(tools, codeMode field) (chosen []string) {
	all := slices.Concat(WorkspaceTools, memoryTools, codeTools)
	groups := map[string][]string{"workspace": WorkspaceTools, "memory": memoryTools, "code": codeTools}
	for _, f := range tools.items(0, len(all)) {
		name := oneOf(f, append([]string{"workspace", "memory", "code"}, all...)...)
		chosen = append(append(chosen, name), groups[name]...)
	}
	codeOff := codeMode.given() && !codeMode.flag()
	return slices.DeleteFunc(all, func(name string) bool {
		return tools.given() && !slices.Contains(chosen, name) || codeOff && slices.Contains(codeTools, name)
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
	usual := UsualReach()
	agent := &Agent{
		Prompt: v.prompt(config, node, "{input}"), System: config.get("system").text(""), Model: *cmp.Or(node.Model, new("")),
		ModelOptions: readModelOptions(config, node.MaxTokens),
		InputKey:     v.read(config.get("input_key"), InputKey), OutputKey: v.output(config),
		Reach: Reach{
			Tools: readTools(config.get("tools"), config.get("code_mode")), ReadOnly: config.get("read_only").flag(),
			MaxCalls:   config.get("max_tool_calls").integer(usual.MaxCalls, 1, maxToolCalls),
			MaxRepeats: config.get("max_repeats").integer(usual.MaxRepeats, 1, maxToolCalls),
			MaxTokens:  config.get("max_total_tokens").integer(usual.MaxTokens, 1, 1e9),
			MaxContext: config.get("max_context_tokens").integer(usual.MaxContext, 1, 1e7),
		},
	}
	v.readPlaceholders(config.get("system"), agent.System)
	return agent
}

// Planner is the settings of a node that turns a request into a task list.
type Planner struct {
	Prompt, Model string
	ModelOptions
	InputKey  string
	OutputKey string // empty as for an LLM
}

func (v *Vertex) readPlanner(config field, node Node) *Planner {
	config.object("retry", "prompt", "input_key", "output_key", "temperature", "reasoning_effort", "timeout_ms")
	return &Planner{
		ModelOptions: readModelOptions(config, node.MaxTokens),
		Prompt:       v.prompt(config, node, "{input}"), Model: *cmp.Or(node.Model, new("")),
		InputKey: v.read(config.get("input_key"), InputKey), OutputKey: v.output(config),
	}
}

// TaskList is the settings of a node that runs the task list at InputKey.
type TaskList struct {
	InputKey  string
	OutputKey string // empty as for an LLM
}

func (v *Vertex) readTaskList(config field) *TaskList {
	config.object("retry", "input_key", "output_key")
	return &TaskList{InputKey: v.read(config.get("input_key"), InputKey), OutputKey: v.output(config)}
}

// Task is the settings of a node that is one task of a list: a worker and its reviewer, or a transformer.
type Task struct {
	Title, Prompt      string
	Role, ReviewerRole string
	// Model is only a recommendation.
	Model        string
	Dependencies []string
	Criteria     []string
	Attempts     int
	// Threshold is the least score that passes.
	Threshold int
	// ModelOptions are for the worker and the reviewer alike.
	ModelOptions
	Reach
	// A Transformer runs its Script, or with none joins its inputs.
	Transformer        bool
	Script, ScriptName string
	// ScriptID is the id by which its list named the script.
	ScriptID string

	group int // zero for a task that runs alone
}

var outputMarker = regexp.MustCompile(`\{Previous task output: ([\w.-]+)\}`)

// OutputMarker is what stands for the output of a task in the prompt of another.
func OutputMarker(id string) string { return "{Previous task output: " + id + "}" }

func readTask(f field) *Task {
	f.object("id", "title", "prompt", "agentRoleDescription", "recommendedModel", "dependencies", "parallelGroup", "qcRole", "verificationCriteria",
		"maxRetries", "estimatedToolCalls", "estimatedDuration", "successCriteria", "context", "toolBasedExecution", "taskType",
		"lambdaScript", "lambdaLanguage", "lambdaName", "lambdaId", "qcThreshold", "tools", "codeMode", "retry",
		"description", "position", "executionStatus", "max_tokens", "timeout_ms", "temperature", "reasoning_effort")
	t := &Task{
		Title: cmp.Or(f.get("title").text(""), f.node), Prompt: f.get("prompt").text(""), Model: f.get("recommendedModel").text(""),
		Role: f.get("agentRoleDescription").text(""), ReviewerRole: f.get("qcRole").text(""),
		Dependencies: list(f.get("dependencies"), 0, func(f field) string { return f.text("") }),
		Criteria:     slices.Concat(texts(f.get("verificationCriteria")), texts(f.get("successCriteria"))),
		Attempts:     cmp.Or(f.get("maxRetries").integer(0, 0, 20), 2), Threshold: f.get("qcThreshold").integer(70, 0, 100),
		Reach: UsualReach(), Transformer: oneOf(f.get("taskType"), "agent", "transformer") == "transformer",
		Script: f.get("lambdaScript").text(""), ScriptName: f.get("lambdaName").text(""), group: f.get("parallelGroup").integer(-1, 0, 1e6) + 1,
	}
	t.ModelOptions = readModelOptions(f, readMaxTokens(f))
	t.ScriptID, _ = f.get("lambdaId").value.(string)
	t.Tools = readTools(f.get("tools"), f.get("codeMode"))
	t.MaxCalls = cmp.Or(10*f.get("estimatedToolCalls").integer(0, 0, maxToolCalls/10), t.MaxCalls)
	if language := f.get("lambdaLanguage"); oneOf(language, "typescript", "javascript", "python") == "python" && t.Script != "" {
		language.fail("Python cannot run in Mimir's sandbox; write transform(input) in TypeScript")
	}
	if !t.Transformer && strings.TrimSpace(t.Prompt) == "" {
		f.get("prompt").fail("is required, unless a transformer among the dependencies supplies it")
	}
	for _, marker := range outputMarker.FindAllStringSubmatch(t.Prompt, -1) {
		if !slices.Contains(t.Dependencies, marker[1]) {
			f.get("prompt").fail("uses the output of %q, so add that to its dependencies", marker[1])
		}
	}
	if context := f.get("context"); context.given() && context.value != "" {
		t.Prompt += "\n\nContext:\n" + jsonval.Pretty(context.value)
	}
	return t
}

// texts reads a string, or an array of them.
func texts(f field) []string {
	if text, isText := f.value.(string); isText {
		return slices.DeleteFunc([]string{text}, func(text string) bool { return text == "" })
	}
	return list(f, 0, func(f field) string { return jsonval.Text(f.value) })
}

func (v *Vertex) readTaskNode(config field, node Node) *Task {
	task := readTask(config)
	if node.MaxTokens != nil {
		task.MaxReply = cmp.Or(task.MaxReply, *node.MaxTokens)
	}
	v.writes = append(v.writes, keyUse{key: ResultsKey, at: config, shared: true})
	for _, f := range config.get("dependencies").items(0, maxNodes) {
		f.c.needed = append(f.c.needed, f)
	}
	return task
}
