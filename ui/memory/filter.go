package memory

import (
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// pickFilter offers every filter in one list, with the filters that are on first. Choosing a filter toggles it.
// The authors join the list once they have been read.
func (p *Pane) pickFilter() tea.Cmd {
	fill := p.shell.Pick("Filter")
	fill(p.choicesOf(p.filterOptions(nil)))
	query := api.ReviewQuery{Project: p.search.Project}
	return widget.Do(p.shell, api.ListAuthors, query, func(listed api.Authors, err error) tea.Cmd {
		if err == nil {
			fill(p.choicesOf(p.filterOptions(listed.Authors)))
		}
		return nil
	})
}

func (p *Pane) choicesOf(options []filterOption) []widget.Choice {
	var on, off []widget.Choice
	for _, option := range options {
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
	return append(on, off...)
}

var orderLabels = map[api.RecordOrder]string{
	"newest": "newest first", "oldest": "oldest first", "unread": "longest unread first",
	"title": "by title", "author": "by author",
}

func (p *Pane) pickOrder() {
	var choices []widget.Choice
	for i, order := range api.RecordOrders() {
		label := orderLabels[order]
		if i == 0 {
			order = "" // the default, which is not named above the list
		}
		choose := func() tea.Cmd {
			p.search.Order = order
			return p.find()
		}
		choices = append(choices, widget.Choice{Name: label, Current: order == p.search.Order, Choose: choose})
	}
	p.shell.Pick("Sort notes")(choices)
}

const day = 24 * time.Hour

// ages are those that the list can be narrowed by.
var ages = []struct {
	name string
	age  time.Duration
}{{"a day", day}, {"a week", 7 * day}, {"a month", 30 * day}, {"3 months", 90 * day}, {"a year", 365 * day}}

func (p *Pane) ageFilters() []filterOption {
	var older, newer []filterOption
	for _, a := range ages {
		older = append(older, valueFilter("older than "+a.name, &p.search.OlderThan, a.age, "By its last change."))
		newer = append(newer, valueFilter("newer than "+a.name, &p.search.NewerThan, a.age, "By its last change."))
	}
	return append(older, newer...)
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
	older := format.If(p.shown.OlderThan != 0, "older than "+format.Age(p.shown.OlderThan))
	newer := format.If(p.shown.NewerThan != 0, "newer than "+format.Age(p.shown.NewerThan))
	author := format.If(p.shown.Author != "", "by "+p.shown.Author)
	order := format.If(p.shown.Query == "", orderLabels[p.shown.Order])
	return safe.Line(
		format.Join(p.shown.Project, p.shown.Type, scope, author, older, newer, p.shown.Run, p.shown.Session, order))
}

// filterOption is a filter that the user can turn on or off.
type filterOption struct {
	name, detail string
	on           bool
	set          func(on bool)
}

// valueFilter is the filter that is on while a field of the search has a certain value.
func valueFilter[T comparable](name string, field *T, value T, detail string) filterOption {
	set := func(on bool) {
		var none T
		*field = none
		if on {
			*field = value
		}
	}
	return filterOption{name: name, detail: detail, on: *field == value, set: set}
}

func (p *Pane) filterOptions(authors []api.Author) []filterOption {
	var options []filterOption
	types := []string{p.search.Type}
	for _, project := range p.projects.Projects {
		if p.search.Project == "" || project.Name == p.search.Project {
			types = append(types, project.Types...)
		}
		if project.Name != "" {
			options = append(options,
				valueFilter("project "+project.Name, &p.search.Project, project.Name, p.summaryOf(project)))
		}
	}

	options = append(options, p.listFilters()...)
	options = append(options, p.ageFilters()...)
	for _, scope := range api.Scopes() {
		options = append(options, valueFilter("scope "+scope, &p.search.Scope, scope, ""))
	}
	slices.Sort(types)
	for _, name := range slices.Compact(types) {
		if name != "" {
			options = append(options, valueFilter("type "+name, &p.search.Type, name, ""))
		}
	}
	for _, author := range authors {
		detail := format.Count(author.Notes, "note")
		options = append(options, valueFilter("author "+author.Name, &p.search.Author, author.Name, detail))
	}
	return options
}

// listFilters returns the filters that list something in place of the notes. They exclude each other.
func (p *Pane) listFilters() []filterOption {
	option := func(name string, field *bool, detail string) filterOption {
		set := func(on bool) {
			p.search.Prompts = false
			p.search.Deleted = false
			p.search.Superseded = false
			*field = on
		}
		return filterOption{name: name, detail: detail, on: *field, set: set}
	}
	return []filterOption{
		option("prompts", &p.search.Prompts, "What users asked, in place of the notes."),
		option("deleted", &p.search.Deleted, "What was deleted, and can be restored."),
		option("superseded", &p.search.Superseded, "What later notes have replaced, and can be restored."),
	}
}
