package graph

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// TypeTask is the type of a node that is one task of a task list.
const TypeTask NodeType = "task"

func init() {
	declare(Declaration{
		Type:    TypeTask,
		Summary: "One task of a task list: a worker and its reviewer.",
		Details: "Each task of a task list becomes a `task` node, with the task's fields as its config. A reviewer, " +
			"which can only read, gets the task, the worker's calls and its answer. The work passes if the " +
			"verdict says so and the score reaches the threshold; otherwise a new worker gets the feedback.\n\n" +
			"When a task fails, the tasks that depend on it are skipped, the others continue, and the run fails " +
			"at the end. Results are merged into the key `results`, by id.",
		Fields:      taskFields,
		Traits:      Traits{CallsModel: true, TakesSlot: true, External: true, NeedsOtherNodes: true},
		read:        readsNode((*Vertex).readTaskNode),
		looseSchema: true,
	})
}

var taskFields = []ConfigField{
	{Name: "id", Type: nameValue, Description: "In a task list, the task's id. A node has its id outside its config."},
	{Name: "title", Type: textValue, Description: "A title to show. The default is the id."},
	{
		Name: "prompt", Type: textValue,
		Description: "Required for a worker. `{input}` is the run's input. In a task list it may be empty after a " +
			"transformer, and is then that transformer's output.",
	},
	{Name: "context", Type: anyValue, Description: "Added after the prompt."},
	{Name: "agentRoleDescription", Type: textValue, Description: "The role in the worker's preamble."},
	{Name: "qcRole", Type: textValue, Description: "The role in the reviewer's preamble."},
	{Name: "host", Type: textValue, Description: "The coding agent that is the worker, as for an `agent` node."},
	{
		Name: "qcHost", Type: textValue,
		Description: "The coding agent that is the reviewer. The default is the worker's, unless the setting `qc-host` or " +
			"`qc-model` says otherwise.",
	},
	{
		Name: "workspace", Type: textValue,
		Description: "As for an `agent` node. In a repository, the default is `worktree` if any tasks can run side by side.",
	},
	conflictField,
	{
		Name: "recommendedModel", Type: textValue,
		Description: "Used if the server has this model and `worker-model` is not set.",
	},
	{
		Name: "dependencies", Type: arrayOf(nodeIDValue),
		Description: "The whole output of each of these tasks replaces `{Previous task output: ID}`, or else goes " +
			"before the prompt.",
	},
	{
		Name: "parallelGroup", Type: integerFrom(0),
		Description: "In a task list, tasks with the same number run together, and lower numbers first. Dependencies " +
			"take precedence. Without it, the task runs alone.",
	},
	{Name: "verificationCriteria", Type: criteriaValue, Description: "Criteria for the worker and the reviewer."},
	{Name: "successCriteria", Type: criteriaValue, Description: "Added to `verificationCriteria`."},
	{Name: "qcThreshold", Type: integerFrom(0), Default: 70, Description: "The lowest score that passes, up to 100."},
	{Name: "maxRetries", Type: integerFrom(0), Default: 2, Description: "Attempts in all, up to 20."},
	{Name: "estimatedToolCalls", Type: integerFrom(0), Description: "The limit on tool calls is ten times this."},
	{Name: "tools", Type: arrayOf(textValue), Description: "As for an `agent` node."},
	{Name: "codeMode", Type: flagValue, Default: true, Description: "Lets the worker run scripts."},
	{Name: "max_tokens", Type: integerFrom(1), Description: "A limit on each reply of the worker and the reviewer."},
	temperatureField,
	effortField,
	callTimeoutField,
	{
		Name: "taskType", Type: enumOf("agent", "transformer"), Default: "agent",
		Description: "A transformer calls no model: it runs its script, or without a script joins its dependencies' " +
			"outputs.",
	},
	{
		Name: "lambdaScript", Type: textValue,
		Description: "A transformer's `transform(input)`, which runs in the sandbox for up to 30 s, with the " +
			"dependencies in `input.tasks`.",
	},
	{
		Name: "lambdaLanguage", Type: enumOf("typescript", "javascript", "python"), Default: "typescript",
		Description: "A script in Python is refused.",
	},
	{Name: "lambdaName", Type: textValue, Description: "The script's name."},
	{
		Name: "lambdaId", Type: textValue,
		Description: "Takes the script from the task list's `lambdas`, each `{id, name, language, script}`.",
	},
	ignoredTaskField("description"),
	ignoredTaskField("estimatedDuration"),
	ignoredTaskField("toolBasedExecution"),
	ignoredTaskField("position"),
	ignoredTaskField("executionStatus"),
}

var criteriaValue = ValueType{Name: "string, or array of strings"}

func ignoredTaskField(name string) ConfigField {
	return ConfigField{Name: name, Type: anyValue, Description: "Accepted for compatibility with M.I.M.I.R, and ignored."}
}

// Task is the settings of a node that is one task of a list: a worker and its reviewer, or a transformer.
type Task struct {
	Title        string
	Prompt       string
	Role         string
	ReviewerRole string
	// Model is only a recommendation.
	Model              string
	Host, ReviewerHost string
	Workspace          Workspace
	Dependencies       []string
	Criteria           []string
	Attempts           int
	// Threshold is the lowest score that passes.
	Threshold int
	// ModelOptions are for the worker and the reviewer alike.
	ModelOptions
	ToolAccess
	// Transformer marks a task with no model. It runs Script, or joins its inputs if Script is empty.
	Transformer bool
	Script      string
	ScriptName  string
	// ScriptID is the id by which its list named the script.
	ScriptID string

	group int // parallelGroup plus one; zero for a task that runs alone
}

var outputMarker = regexp.MustCompile(`\{Previous task output: ([\w.-]+)\}`)

// OutputMarker returns the text that stands for a task's output in the prompt of another task.
func OutputMarker(id string) string { return "{Previous task output: " + id + "}" }

func readTask(f field) *Task {
	task := &Task{
		Title:        cmp.Or(f.get("title").text(""), f.node),
		Prompt:       f.get("prompt").text(""),
		Model:        f.get("recommendedModel").text(""),
		Role:         f.get("agentRoleDescription").text(""),
		ReviewerRole: f.get("qcRole").text(""),
		Host:         f.get("host").text(""),
		ReviewerHost: f.get("qcHost").text(""),
		Workspace:    readWorkspace(f),
		Dependencies: list(f.get("dependencies"), 0, field.textOrEmpty),
		Criteria:     slices.Concat(texts(f.get("verificationCriteria")), texts(f.get("successCriteria"))),
		Attempts:     cmp.Or(f.get("maxRetries").integer(0, 0, 20), 2),
		Threshold:    f.get("qcThreshold").integer(70, 0, 100),
		ToolAccess:   DefaultToolAccess(),
		Transformer:  oneOf(f.get("taskType"), "agent", "transformer") == "transformer",
		Script:       f.get("lambdaScript").text(""),
		ScriptName:   f.get("lambdaName").text(""),
		group:        f.get("parallelGroup").integer(-1, 0, 1e6) + 1,
		ModelOptions: readModelOptions(f, readMaxTokens(f)),
	}
	task.ScriptID, _ = f.get("lambdaId").value.(string)
	task.Tools = readTools(f.get("tools"), f.get("codeMode"))

	const callsPerEstimate = 10
	estimate := f.get("estimatedToolCalls").integer(0, 0, maxToolCalls/callsPerEstimate)
	if estimate != 0 {
		task.MaxCalls = callsPerEstimate * estimate
	}

	language := f.get("lambdaLanguage")
	isPython := oneOf(language, "typescript", "javascript", "python") == "python"
	if isPython && task.Script != "" {
		language.fail("Python cannot run in Mimir's sandbox; write transform(input) in TypeScript")
	}

	task.checkPrompt(f.get("prompt"))
	if context := f.get("context"); context.given() && context.value != "" {
		task.Prompt += "\n\nContext:\n" + jsonval.Pretty(context.value)
	}
	return task
}

// checkPrompt reports a missing prompt, and a prompt that uses the output of a task that is not a dependency.
func (t *Task) checkPrompt(prompt field) {
	if !t.Transformer && strings.TrimSpace(t.Prompt) == "" {
		prompt.fail("is required, unless a transformer among the dependencies supplies it")
	}
	for _, marker := range outputMarker.FindAllStringSubmatch(t.Prompt, -1) {
		id := marker[1]
		if !slices.Contains(t.Dependencies, id) {
			prompt.fail("uses the output of %q, so add that to its dependencies", id)
		}
	}
}

// texts reads a string, or an array of strings.
func texts(f field) []string {
	text, isText := f.value.(string)
	if !isText {
		return list(f, 0, func(item field) string { return jsonval.Text(item.value) })
	}
	if text == "" {
		return nil
	}
	return []string{text}
}

func (v *Vertex) readTaskNode(config field, node Node) *Task {
	task := readTask(config)
	v.tools = task.Tools
	v.input = ResultsKey
	if node.MaxTokens != nil {
		task.MaxReply = cmp.Or(task.MaxReply, *node.MaxTokens)
	}
	v.writes = append(v.writes, keyUse{key: ResultsKey, at: config, shared: true})
	for _, f := range config.get("dependencies").items(0, maxNodes) {
		f.c.dependencies = append(f.c.dependencies, f)
	}
	return task
}
