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

// captureKey switches prompt capture for a project: the selected record's, or else the filter's or this folder's.
func (p *Pane) captureKey() widget.Key {
	selected, _ := p.list.Selected()
	project := cmp.Or(selected.Project, p.search.Project, p.projects.Current)
	return widget.Set("ctrl+k", "prompt capture on, off", func() { p.askToSwitchCapture(project) }).NoHint().Mutating()
}

func (p *Pane) askToSwitchCapture(project string) {
	name := projectLabel(project)
	if slices.Contains(p.uncaptured(), project) {
		keep := func() tea.Cmd { return p.setCapture(project, true, "the prompts of "+name+" are kept from now on") }
		p.shell.Confirm("Keep the prompts of "+name+" again?", "What you type to its agents is saved from now on.",
			widget.Bind("y", "keep them", keep))
		return
	}
	stop := func() tea.Cmd { return p.setCapture(project, false, "the prompts of "+name+" are no longer kept") }
	p.shell.Confirm("Stop keeping the prompts of "+name+"?",
		"What you type to its agents is no longer saved, so recovery briefs will lack it. Stored prompts stay.",
		widget.Bind("y", "stop keeping them", stop))
}

func (p *Pane) setCapture(project string, on bool, done string) tea.Cmd {
	return widget.Act(p.shell, api.SetCapture, api.Capture{Project: project, On: on}, done)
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

func projectLabel(project string) string {
	return safe.Line(cmp.Or(project, "sessions with no project"))
}
