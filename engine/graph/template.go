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
}

// Templates lists the built-in graphs.
func Templates() []Template {
	builtIn := func(id, version, description string) Template {
		spec, _ := templateFiles.ReadFile("templates/" + id + ".json") // a test compiles each
		return Template{ID: id, Version: version, Description: description, Spec: spec}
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
