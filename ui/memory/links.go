package memory

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

func (p *Pane) progress(t api.Tally, cells int) string {
	return p.shell.Good.Render(format.Bar(t.Completed, t.Total, cells)) + fmt.Sprintf(" %d/%d", t.Completed, t.Total)
}

// renderLinks returns a section for the todos of a todo list, and a section for every other link.
func (p *Pane) renderLinks(r api.RecordDetail, width int) []string {
	s := p.shell
	var todos, others []string
	for _, link := range r.Links {
		switch {
		case !link.DeletedAt.IsZero():
			others = append(others, s.Dim.Render(widget.Fit(format.LinkLabel(r.ID, link), width)))
		case r.Class == api.ClassTodoList && link.Source == r.ID && link.Type == api.Contains:
			todos = append(todos, p.todoLine(link.To))
		default:
			others = append(others, widget.Fit(format.LinkLabel(r.ID, link), width))
		}
	}
	if r.MoreLinks {
		others = append(others, s.Dim.Render(fmt.Sprint("It has more than these ", len(r.Links), " links.")))
	}

	var sections []string
	if len(todos) > 0 {
		progress := p.progress(r.Todos, min(width/2, 30))
		sections = append(sections, s.Rule("Todos", width)+"\n"+progress+"\n"+strings.Join(todos, "\n"))
	}
	if len(others) > 0 {
		sections = append(sections, s.Rule("Links", width)+"\n"+strings.Join(others, "\n"))
	}
	return sections
}

func (p *Pane) todoLine(todo api.Record) string {
	s := p.shell
	switch api.PropertyMap(todo.Properties)["status"] {
	case "completed":
		return s.Good.Render("✓ ") + s.Dim.Render(nameOf(todo))
	case "in_progress":
		return s.Accent.Render("● ") + nameOf(todo)
	}
	return "○ " + nameOf(todo)
}

func (p *Pane) linkKeys() []widget.Key {
	shown := p.record
	locked := slices.DeleteFunc(p.chosen(), func(r api.Record) bool { return p.lockOf(r.ID).Holder == "" })
	anyLinkDeleted := slices.ContainsFunc(shown.Links, func(l api.Linked) bool { return !l.DeletedAt.IsZero() })
	restoreAll := func() tea.Cmd { return p.restore(api.RestoreAll, "record") }
	restoreLinks := func() tea.Cmd { return p.restore(api.Relink, "link") }
	return []widget.Key{
		widget.Bind("l right", "follow a link", p.pickLink).
			Unless(len(shown.Links) == 0 || shown.ID != p.wanted(), "this record has no links"),
		widget.Bind("h left", "back along the links", p.goBackAlongLinks).Unless(len(p.trail) == 0, "no link was followed"),
		widget.Set("ctrl+l", "release the lock", func() { p.askToRelease(locked) }).Mutating().
			Unless(len(locked) == 0, "this record is not locked"),
		widget.Bind("U", "restore all of its delete", restoreAll).Irreversible().
			Unless(shown.Live(), "neither this record nor any of its links was deleted"),
		widget.Bind("U", "restore its links", restoreLinks).Irreversible().
			Unless(!anyLinkDeleted, "none of this record's links was deleted"),
	}
}

func (p *Pane) askToRelease(locked []api.Record) {
	locks := format.Lines(locked, func(r api.Record) string {
		return nameOf(r) + "\n  " + safe.Line(format.LockLabel(p.lockOf(r.ID)))
	})
	release := func() tea.Cmd { return p.change(idsOf(locked), api.Unlock) }
	body := locks + "\n\nThe agent that holds a lock is not told, and may still be working."
	p.shell.Ask("Release "+format.Count(len(locked), "lock")+"?", body, widget.Bind("y", "release", release))
}

// lockOf returns the lock on a record, as far as the pane has read it.
func (p *Pane) lockOf(id int64) api.Lock {
	switch {
	case id == p.record.ID:
		return p.record.Lock
	case p.tab == locksTab:
		return p.entries[id].Lock
	}
	return api.Lock{}
}

// restore takes a restoring action on the shown record. noun is what the action's count is of.
func (p *Pane) restore(action api.RecordAction, noun string) tea.Cmd {
	request := api.RecordChange{IDs: []int64{p.record.ID}, Action: action}
	return widget.Do(p.shell, api.ChangeRecords, request, func(changed api.Changed, err error) tea.Cmd {
		p.shell.Report("restored "+format.Count(changed.Count, noun), err)
		return nil
	})
}

func (p *Pane) pickLink() tea.Cmd {
	links := p.record.Links
	if len(links) == 1 {
		return p.followLink(links[0])
	}
	var choices []widget.Choice
	for _, link := range links {
		choices = append(choices, widget.Choice{
			Name:   format.LinkLabel(p.record.ID, link),
			Aside:  safe.Line(format.RecordKind(link.To)),
			Detail: string(link.Properties),
			Choose: func() tea.Cmd { return p.followLink(link) },
		})
	}
	p.shell.Pick("Follow a link")(choices)
	return nil
}

func (p *Pane) followLink(link api.Linked) tea.Cmd {
	p.trail = append(p.trail, link.To.ID)
	return p.read()
}

func (p *Pane) goBackAlongLinks() tea.Cmd {
	p.trail = p.trail[:len(p.trail)-1]
	return p.read()
}
