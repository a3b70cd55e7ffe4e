package graph

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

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
	Title        string
	Prompt       string
	Role         string
	ReviewerRole string
	// Model is only a recommendation.
	Model        string
	Dependencies []string
	Criteria     []string
	Attempts     int
	// Threshold is the lowest score that passes.
	Threshold int
	// ModelOptions are for the worker and the reviewer alike.
	ModelOptions
	Reach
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
	f.object("id", "title", "prompt", "agentRoleDescription", "recommendedModel", "dependencies", "parallelGroup", "qcRole", "verificationCriteria",
		"maxRetries", "estimatedToolCalls", "estimatedDuration", "successCriteria", "context", "toolBasedExecution", "taskType",
		"lambdaScript", "lambdaLanguage", "lambdaName", "lambdaId", "qcThreshold", "tools", "codeMode", "retry",
		"description", "position", "executionStatus", "max_tokens", "timeout_ms", "temperature", "reasoning_effort")
	task := &Task{
		Title:        cmp.Or(f.get("title").text(""), f.node),
		Prompt:       f.get("prompt").text(""),
		Model:        f.get("recommendedModel").text(""),
		Role:         f.get("agentRoleDescription").text(""),
		ReviewerRole: f.get("qcRole").text(""),
		Dependencies: list(f.get("dependencies"), 0, field.textOrEmpty),
		Criteria:     slices.Concat(texts(f.get("verificationCriteria")), texts(f.get("successCriteria"))),
		Attempts:     cmp.Or(f.get("maxRetries").integer(0, 0, 20), 2),
		Threshold:    f.get("qcThreshold").integer(70, 0, 100),
		Reach:        UsualReach(),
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
	if node.MaxTokens != nil {
		task.MaxReply = cmp.Or(task.MaxReply, *node.MaxTokens)
	}
	v.writes = append(v.writes, keyUse{key: ResultsKey, at: config, shared: true})
	for _, f := range config.get("dependencies").items(0, maxNodes) {
		f.c.dependencies = append(f.c.dependencies, f)
	}
	return task
}
