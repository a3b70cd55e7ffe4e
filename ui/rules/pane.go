// Package rules is the console's view of what agents are always allowed.
package rules

import (
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Pane is the Rules view.
type Pane struct {
	shell  *widget.Shell
	reader widget.Reader
	all    []api.Rule
	err    error
	filter string
	list   widget.List[api.Rule]
	zoomed bool
	pager  widget.Pager
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	return &Pane{shell: shell, list: widget.List[api.Rule]{ID: func(r api.Rule) string { return fmt.Sprint(r.ID) }}}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Rules" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicApprovals {
		return nil
	}
	return widget.Read(p.shell, &p.reader, api.ListRules, op.None{}, func(listed api.Rules, err error) tea.Cmd {
		if p.err = err; err == nil {
			p.all = listed.Rules
		}
		return p.setFilter(p.filter)
	})
}

func (p *Pane) setFilter(typed string) tea.Cmd {
	p.filter = typed
	p.list.Replace(slices.DeleteFunc(slices.Clone(p.all), func(r api.Rule) bool { return !widget.Matches(typed, r.Project, r.Home, api.Covers(r)) }))
	return nil
}

func covers(r api.Rule) string { return safe.VisibleLine(api.Covers(r)) }

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	s, chosen := p.shell, p.list.Chosen()
	const none = "there is no rule"
	revoke := widget.Set("d", "revoke", func() {
		var in api.RuleIDs
		for _, r := range chosen {
			in.IDs = append(in.IDs, r.ID)
		}
		count := format.Count(len(chosen), "rule")
		s.Ask("Revoke "+count+"?", format.Lines(chosen, covers), widget.Bind("y", "revoke", func() tea.Cmd { return widget.Act(s, api.RevokeRules, in, "revoked "+count) }))
	})
	return slices.Concat([]widget.Key{
		revoke.Mutating().Unless(len(chosen) == 0, none),
		widget.Bind("a", "see its uses", func() tea.Cmd { return s.Go.Approvals(fmt.Sprintf("rule-%d.", chosen[0].ID)) }).Unless(len(chosen) == 0, none),
		widget.Set("Y", "copy the rule", func() { s.Copy(format.Lines(chosen, api.Covers)) }).NoHint().Unless(len(chosen) == 0, none),
		p.list.Back(&p.zoomed, true, s.ClearOrReturn(p.filter, p.setFilter)), s.FilterKey(p.filter, p.setFilter), p.list.Zoom(&p.zoomed).NoHint(),
	}, p.pager.Keys(s), p.list.MarkKeys(s, widget.Nothing), p.list.Keys(widget.Nothing))
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	s := p.shell
	listing := widget.Listing{
		Title: "Rules", Filter: p.filter, Fault: p.err, Moved: widget.Nothing,
		Empty: "Agents ask you every time.\n\n" + s.Dim.Render("In Approvals, s allows a request for good, in its repository. Such rules are listed here."),
		Draw: func(i int, selected bool, width int) string {
			marker, name := s.Pointer(selected, covers(p.list.Items[i]))
			return widget.Spread(marker+" "+name, s.Dim.Render(fmt.Sprintf("%.14s", safe.Line(p.list.Items[i].Project))), width)
		},
	}
	return p.list.Beside(p.zoomed, width/2, width, func(width int) string { return p.list.Box(s, listing, width, height) }, func(width int) string {
		r, _ := p.list.Selected()
		used := "never"
		if r.Uses > 0 {
			used = format.Count(r.Uses, "time") + ", last " + format.Age(time.Since(r.UsedAt)) + " ago"
		}
		inside := widget.Inside(width)
		text := safe.Visible(api.Covers(r)) + "\n\n" + s.Facts([][]string{{"In", r.Home}, {"Made", r.CreatedAt.Local().Format(time.DateTime)}, {"Used", used}}, inside)
		section := p.pager.Section(s, fmt.Sprint(r.ID), text, false, inside, height-2)
		section.Title = s.Strong.Render(fmt.Sprint("Rule ", r.ID))
		return s.Box(width, section)
	})
}
