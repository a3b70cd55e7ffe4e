package runs

import (
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// welcome is the first screen: whether a model was found, and what to do next.
func (p *Pane) welcome(width, height int) string {
	s := p.shell
	var paragraphs []string
	if height >= 18 {
		paragraphs = append(paragraphs, "Mimir is where your agents ask you, remember, and run their workflows.")
	}
	modelStatus, steps := p.firstSteps()
	connect := "To connect an agent, run " + s.Strong.Render("mimir-tui setup") + "."
	if len(s.Unconnected) > 0 {
		connect = s.Hint("C", " Connect "+strings.Join(s.Unconnected, ", ")+s.Dim.Render(" (found here)"))
	}
	if len(s.Unfollowed) > 0 {
		connect += "\n" + s.Hint("i", " Import and search "+format.TranscriptsOf(s.Unfollowed))
	}
	paragraphs = append(paragraphs, modelStatus, strings.Join(steps, "\n"), connect)

	// The text is centred, with a third of the spare rows above it.
	column := min(widget.Inside(width)-2, 76)
	text := widget.Wrap(strings.Join(paragraphs, "\n\n"), column)
	margin := strings.Repeat(" ", max(widget.Inside(width)-column, 0)/2)
	lines := make([]string, max(height-2-len(text), 0)/3)
	for _, line := range text {
		lines = append(lines, margin+line)
	}
	return s.Box(width, widget.Section{Title: s.Strong.Render("Welcome"), Lines: lines, Height: height - 2, Focused: true})
}

// firstSteps says whether a model was found, and lists the keys that are of use in that state.
func (p *Pane) firstSteps() (modelStatus string, steps []string) {
	s := p.shell
	endpoint := s.Status.Endpoint
	steps = []string{s.Hint("s", " Rehearse a sample graph with a fan-out and an approval (no model)")}
	switch {
	case !endpoint.Checked:
		modelStatus = s.Dim.Render("○ Looking for a model at " + endpoint.URL + "…")
	case endpoint.Problem == nil:
		model := s.Strong.Render(safe.Line(endpoint.Model))
		modelStatus = s.Good.Render("✓ ") + "Found " + model + " at " + endpoint.URL
		steps = append(steps, s.Hint("n", " Run a template, a stored graph or a file"), s.Hint("m", " Choose another model"))
	default:
		modelStatus = s.Bad.Render("✗ No model yet: ") + safe.Line(endpoint.Problem.Message)
		steps = append(steps, s.Hint("n", " Give a task to your coding agents: fix_until_green or race (no model)"))
		if endpoint.CanPull() {
			steps = slices.Insert(steps, 0, s.Hint("P", " Pull a model through Ollama"))
		} else if endpoint.Problem.Code == api.CodeUnreachable {
			modelStatus += "\n" + s.Dim.Render("Ollama is at https://ollama.com. Mimir notices when it is up.")
		}
	}
	return modelStatus, steps
}
