package graph

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

//go:embed templates/*.json
var templateFiles embed.FS

// Template is a graph to start from: built in, or promoted by the operator.
type Template struct {
	ID          string
	Version     string
	Description string
	// Spec is the text of a spec, under any name.
	Spec     []byte
	Promoted bool
	// Inputs names the members of the input, for a template that takes an object.
	Inputs []string
}

// The members of the inputs of the built-in templates.
const (
	TaskInput   = "task"
	TestInput   = "test"
	AgentInput  = "agent"
	AgentsInput = "agents"
)

// Templates lists the built-in graphs.
func Templates() []Template {
	builtIn := func(id, version, description string, inputs ...string) Template {
		spec, _ := templateFiles.ReadFile("templates/" + id + ".json") // a test compiles each
		return Template{ID: id, Version: version, Description: description, Spec: spec, Inputs: inputs}
	}
	return []Template{
		builtIn("council_deliberation", "2",
			"Splits a question three ways, analyses the parts in parallel and writes one report."),
		builtIn("parallel_council", "1",
			"Argues for and against a proposal in parallel; a judge tests each case and decides."),
		builtIn("plan_critique_refine", "1",
			"Drafts a plan, criticises it and writes a better one."),
		builtIn("analysis_pipeline", "1",
			"Plans, researches from the model's own knowledge, summarises, then validates and corrects up to twice."),
		builtIn("classifier_router", "2",
			"Labels a message as a bug, a feature or a question and answers it accordingly."),
		builtIn("plan_and_work", "1",
			"Plans a request as tasks and, once you approve them, has workers and reviewers do them in your folder."),
		builtIn("fix_until_green", "1",
			"Has a coding agent work in a worktree until a test command passes, and you review it. Takes {task, test, agent}.",
			TaskInput, TestInput, AgentInput),
		builtIn("race", "1",
			"Gives one task to several coding agents at once, tests each, and you pick one. Takes {task, test, agents}.",
			TaskInput, TestInput, AgentsInput),
	}
}

// FindTemplate returns the template with that id or alias.
func FindTemplate(templates []Template, id string) (Template, error) {
	if id == "research_pipeline" {
		id = "analysis_pipeline"
	}
	if i := slices.IndexFunc(templates, func(t Template) bool { return t.ID == id }); i >= 0 {
		return templates[i], nil
	}
	ids := make([]string, len(templates))
	for i, t := range templates {
		ids[i] = t.ID
	}
	message := fmt.Sprintf("there is no template %q; the templates are %s", id, strings.Join(ids, ", "))
	return Template{}, invalid(Problem{Message: message})
}

// Plan returns the template as a graph with the given name.
func (t Template) Plan(name string) (*Plan, error) {
	plan, err := Load(t.Spec)
	if err != nil {
		return nil, err
	}
	spec := plan.Spec
	spec.Name = name
	return Load(jsonval.Encode(spec))
}

// ExampleInput returns, as JSON, an input with each of the template's Inputs.
func (t Template) ExampleInput() string {
	examples := map[string]string{
		TaskInput: `"Fix the login"`, TestInput: `"make test"`,
		AgentInput: `"codex"`, AgentsInput: `["claude-code", "codex"]`,
	}
	var members []string
	for _, name := range t.Inputs {
		members = append(members, fmt.Sprintf("%q: %s", name, examples[name]))
	}
	return "{" + strings.Join(members, ", ") + "}"
}
