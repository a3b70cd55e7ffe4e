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

// renderLinks gives a list's todos with their state, and then every other link.
func (p *Pane) renderLinks(r api.RecordDetail, width int) (parts []string) {
	s, todos, others := p.shell, []string{}, []string{}
	for _, l := range r.Links {
		switch status := api.Members(l.To.Properties)["status"]; {
		case !l.DeletedAt.IsZero():
			others = append(others, s.Dim.Render(widget.Fit(format.LinkLabel(r.ID, l), width)))
		case r.Class != api.ClassTodoList || l.Source != r.ID || l.Type != api.Contains:
			others = append(others, widget.Fit(format.LinkLabel(r.ID, l), width))
		case status == "completed":
			todos = append(todos, s.Good.Render("✓ ")+s.Dim.Render(nameOf(l.To)))
		case status == "in_progress":
			todos = append(todos, s.Accent.Render("● ")+nameOf(l.To))
		default:
			todos = append(todos, "○ "+nameOf(l.To))
		}
	}
	if r.MoreLinks {
		others = append(others, s.Dim.Render(fmt.Sprint("It has more than these ", len(r.Links), " links.")))
	}
	if len(todos) > 0 {
		parts = append(parts, s.Rule("Todos", width)+"\n"+p.progress(r.Todos, min(width/2, 30))+"\n"+strings.Join(todos, "\n"))
	}
	if len(others) > 0 {
		parts = append(parts, s.Rule("Links", width)+"\n"+strings.Join(others, "\n"))
	}
	return parts
}

func (p *Pane) linkKeys() []widget.Key {
	s, r := p.shell, p.record
	locked := slices.DeleteFunc(p.chosen(), func(c api.Record) bool { return p.lockOf(c.ID).Holder == "" })
	unlinked := slices.ContainsFunc(r.Links, func(l api.Linked) bool { return !l.DeletedAt.IsZero() })
	return []widget.Key{
		widget.Bind("l right", "follow a link", p.pickLink).Unless(len(r.Links) == 0 || r.ID != p.wanted(), "it has no links"),
		widget.Bind("h left", "back along the links", p.goBackAlongLinks).Unless(len(p.trail) == 0, "no link was followed"),
		widget.Set("r", "release the lock", func() {
			held := format.Lines(locked, func(c api.Record) string { return nameOf(c) + "\n  " + safe.Line(format.LockLabel(p.lockOf(c.ID))) })
			s.Ask("Release "+format.Count(len(locked), "lock")+"?", held+"\n\nA holder is not told, and may still be at work.",
				widget.Bind("y", "release", func() tea.Cmd { return p.change(idsOf(locked), api.Unlock) }))
		}).Mutating().Unless(len(locked) == 0, "it is not locked"),
		widget.Bind("U", "restore all deleted with it", func() tea.Cmd { return p.restore(api.RestoreAll, "record") }).Irreversible().Unless(r.Live(), "neither it nor a link of it was deleted"),
		widget.Bind("U", "restore its links", func() tea.Cmd { return p.restore(api.Relink, "link") }).Irreversible().Unless(!unlinked, "no link of it was deleted"),
	}
}

func (p *Pane) lockOf(id int64) api.Lock {
	if id == p.record.ID {
		return p.record.Lock
	} else if p.tab == locksTab {
		return p.entries[id].Lock
	}
	return api.Lock{}
}

func (p *Pane) restore(action api.Action, thing string) tea.Cmd {
	return widget.Do(p.shell, api.ChangeRecords, api.RecordChange{IDs: []int64{p.record.ID}, Action: action}, func(changed api.Changed, err error) tea.Cmd {
		p.shell.Report("restored "+format.Count(changed.Count, thing), err)
		return nil
	})
}

func (p *Pane) pickLink() tea.Cmd {
	var choices []widget.Choice
	for _, l := range p.record.Links {
		choices = append(choices, widget.Choice{Name: format.LinkLabel(p.record.ID, l), Aside: safe.Line(format.RecordKind(l.To)), Detail: string(l.Properties), Choose: func() tea.Cmd {
			p.trail = append(p.trail, l.To.ID)
			return p.read()
		}})
	}
	if len(choices) == 1 {
		return choices[0].Choose()
	}
	p.shell.Pick("Follow a link")(choices)
	return nil
}

func (p *Pane) goBackAlongLinks() tea.Cmd {
	p.trail = p.trail[:len(p.trail)-1]
	return p.read()
}
