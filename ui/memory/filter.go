package memory

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// pickFilter offers every filter in one list, with the filters that are on first. Choosing a filter toggles it.
func (p *Pane) pickFilter() {
	var on, off []widget.Choice
	for _, option := range p.filterOptions() {
		toggle := func() tea.Cmd {
			option.set(!option.on)
			return p.find()
		}
		if option.on {
			const detail = "This filter is on; choose it to turn it off."
			on = append(on, widget.Choice{Name: "✓ " + option.name, Detail: detail, Choose: toggle})
		} else {
			off = append(off, widget.Choice{Name: option.name, Detail: option.detail, Choose: toggle})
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

// filters names the filters that are on.
func (p *Pane) filters() string {
	var scope string
	if p.shown.Scope != "" {
		scope = "scope " + p.shown.Scope
	}
	return safe.Line(format.Join(p.shown.Project, p.shown.Type, scope, p.shown.Run, p.shown.Session))
}

// filterOption is a filter that the user can turn on or off.
type filterOption struct {
	name, detail string
	on           bool
	set          func(on bool)
}

// valueFilter is the filter that is on while a field of the search has a certain value.
func valueFilter(label string, field *string, value, detail string) filterOption {
	return filterOption{
		name:   label + " " + value,
		detail: detail,
		on:     *field == value,
		set:    func(on bool) { *field = format.If(on, value) },
	}
}

func (p *Pane) filterOptions() []filterOption {
	var options []filterOption
	types := []string{p.search.Type}
	for _, project := range p.projects.Projects {
		if p.search.Project == "" || project.Name == p.search.Project {
			types = append(types, project.Types...)
		}
		if project.Name != "" {
			options = append(options, valueFilter("project", &p.search.Project, project.Name, p.summaryOf(project)))
		}
	}

	// These two exclude each other.
	setPrompts := func(on bool) {
		p.search.Prompts = on
		p.search.Deleted = false
	}
	setDeleted := func(on bool) {
		p.search.Prompts = false
		p.search.Deleted = on
	}
	options = append(options,
		filterOption{
			name:   "prompts",
			detail: "What users asked, in place of the notes.",
			on:     p.search.Prompts,
			set:    setPrompts,
		},
		filterOption{
			name:   "deleted",
			detail: "What was deleted, and can be restored.",
			on:     p.search.Deleted,
			set:    setDeleted,
		},
	)

	for _, scope := range api.Scopes() {
		options = append(options, valueFilter("scope", &p.search.Scope, scope, ""))
	}
	slices.Sort(types)
	for _, name := range slices.Compact(types) {
		if name != "" {
			options = append(options, valueFilter("type", &p.search.Type, name, ""))
		}
	}
	return options
}
