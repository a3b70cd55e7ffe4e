package memory

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// pickFilter offers every filter in one list. Choosing one that is on turns it off.
func (p *Pane) pickFilter() {
	var on, off []widget.Choice
	offer := func(name, detail string, isOn bool, turn func(on bool)) {
		choice := widget.Choice{Name: name, Detail: detail, Choose: func() tea.Cmd {
			turn(!isOn)
			return p.find()
		}}
		if isOn {
			choice.Name, choice.Detail = "✓ "+name, "This filter is on; choose it to turn it off."
			on = append(on, choice)
		} else {
			off = append(off, choice)
		}
	}
	value := func(label string, field *string, wanted, detail string) {
		offer(label+" "+wanted, detail, *field == wanted, func(on bool) {
			if *field = ""; on {
				*field = wanted
			}
		})
	}
	var types []string
	for _, project := range p.projects.Projects {
		if p.search.Project == "" || project.Name == p.search.Project {
			types = append(types, project.Types...)
		}
		if project.Name != "" {
			value("project", &p.search.Project, project.Name, p.summaryOf(project))
		}
	}
	offer("prompts", "What users asked, in place of the notes.", p.search.Prompts, func(on bool) { p.search.Prompts, p.search.Deleted = on, false })
	offer("deleted", "What was deleted, and can be restored.", p.search.Deleted, func(on bool) { p.search.Prompts, p.search.Deleted = false, on })
	for _, scope := range api.Scopes() {
		value("scope", &p.search.Scope, scope, "")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(types, p.search.Type)))) {
		if name != "" {
			value("type", &p.search.Type, name, "")
		}
	}
	p.shell.Pick("Filter")(append(on, off...))
}

func (p *Pane) summaryOf(project api.Project) string {
	var here, capture string
	if project.Name == p.projects.Current {
		here = "this folder's project"
	}
	if project.Uncaptured {
		capture = "prompt capture is off"
	}
	return format.Join(format.Count(project.Notes, "note"), format.Count(project.Sessions, "session"), here, capture)
}

// filters words the filters that are on.
func (p *Pane) filters() string {
	var scope string
	if p.shown.Scope != "" {
		scope = "scope " + p.shown.Scope
	}
	return safe.Line(format.Join(p.shown.Project, p.shown.Type, scope, p.shown.Run, p.shown.Session))
}
