package memory

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// captureKey switches prompt capture for the project of the selected record, or else of the filter or of this folder.
func (p *Pane) captureKey() widget.Key {
	selected, _ := p.list.Selected()
	project := cmp.Or(selected.Project, p.search.Project, p.projects.Current)
	return widget.Set("c", "prompt capture on, off", func() { p.askToSwitchCapture(project) }).NoHint().Mutating()
}

func (p *Pane) askToSwitchCapture(project string) {
	name := projectLabel(project)
	answer := func(help string, on bool, done string) widget.Key {
		return widget.Bind("y", help, func() tea.Cmd {
			capture := api.Capture{Project: project, On: on}
			return widget.Act(p.shell, api.SetCapture, capture, "the prompts of "+name+done)
		})
	}
	if slices.Contains(p.uncaptured(), project) {
		p.shell.Confirm("Keep the prompts of "+name+" again?", "What you type to its agents is saved from now on.",
			answer("keep them", true, " are kept from now on"))
		return
	}
	p.shell.Confirm("Stop keeping the prompts of "+name+"?",
		"What you type to its agents is no longer saved, so recovery briefs will lack it. Stored prompts stay.",
		answer("stop keeping them", false, " are no longer kept"))
}

// uncaptured names the projects whose prompts are not kept.
func (p *Pane) uncaptured() (names []string) {
	for _, project := range p.projects.Projects {
		if project.Uncaptured {
			names = append(names, project.Name)
		}
	}
	return names
}

// captureNotice says where capture is off, or is empty.
func (p *Pane) captureNotice() string {
	var labels []string
	for _, project := range p.uncaptured() {
		labels = append(labels, projectLabel(project))
	}
	if len(labels) == 0 {
		return ""
	}
	return p.shell.Warn.Render("prompts off: " + strings.Join(labels, ", "))
}

func projectLabel(project string) string { return safe.Line(cmp.Or(project, "what has no project")) }
