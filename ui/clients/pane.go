// Package clients is the console's view of the agents that are connected, and of their last calls.
package clients

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Pane is the Clients view.
type Pane struct {
	shell  *widget.Shell
	reader widget.Reader
	all    []op.Visitor
	err    error
	filter string
	list   widget.List[op.Visitor]
	zoomed bool
	pager  widget.Pager
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	return &Pane{shell: shell, list: widget.List[op.Visitor]{ID: func(v op.Visitor) string { return fmt.Sprint(v.ID) }}}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Clients" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicStatus {
		return nil
	}
	return p.Tick()
}

// Tick reads again, since a call is no change that the feed tells of.
func (p *Pane) Tick() tea.Cmd {
	return widget.Read(p.shell, &p.reader, api.ListClients, op.None{}, func(listed api.Clients, err error) tea.Cmd {
		if p.err = err; err == nil {
			p.all = listed.Clients
		}
		return p.setFilter(p.filter)
	})
}

func (p *Pane) setFilter(typed string) tea.Cmd {
	p.filter = typed
	p.list.Replace(slices.DeleteFunc(slices.Clone(p.all), func(v op.Visitor) bool { return !widget.Matches(typed, v.Name, v.Via, v.Folder) }))
	return nil
}

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	s, chosen := p.shell, p.list.Chosen()
	return slices.Concat([]widget.Key{
		widget.Set("Y", "copy the calls", func() {
			s.Copy(format.Lines(chosen, func(v op.Visitor) string { return p.render(v, 200) }))
		}).Unless(len(chosen) == 0, "no client is selected"),
		p.list.Back(&p.zoomed, true, s.ClearOrReturn(p.filter, p.setFilter)), s.FilterKey(p.filter, p.setFilter), p.list.Zoom(&p.zoomed).NoHint(),
	}, p.pager.Keys(s), p.list.MarkKeys(s, widget.Nothing), p.list.Keys(widget.Nothing))
}

func nameOf(v op.Visitor) string { return safe.Line(cmp.Or(v.Name, "unnamed")) }

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	s := p.shell
	listing := widget.Listing{
		Title: "Clients", Filter: p.filter, Fault: p.err, Moved: widget.Nothing,
		Empty: "No agent has connected since Mimir started.\n\n" + s.Dim.Render("C connects those that are installed. Any MCP client can run `mimir-tui mcp`."),
		Draw: func(i int, selected bool, width int) string {
			v, sign := p.list.Items[i], s.Dim.Render("○")
			if v.Connected {
				sign = s.Good.Render("●")
			}
			marker, name := s.Pointer(selected, nameOf(v))
			return widget.Spread(marker+sign+" "+name+" "+s.Dim.Render(v.Via), s.Dim.Render(format.Age(time.Since(v.SeenAt))), width)
		},
	}
	return p.list.Beside(p.zoomed, widget.ListWidth(width)+4, width, func(width int) string { return p.list.Box(s, listing, width, height) }, func(width int) string {
		v, _ := p.list.Selected()
		section := p.pager.Section(s, fmt.Sprint(v.ID), p.render(v, widget.Inside(width)), false, widget.Inside(width), height-2)
		section.Title = s.Strong.Render(nameOf(v))
		return s.Box(width, section)
	})
}

func (p *Pane) render(v op.Visitor, width int) string {
	s, state := p.shell, "last heard "+format.Age(time.Since(v.SeenAt))+" ago"
	if v.Connected {
		state = "connected for " + format.Age(time.Since(v.Since))
	}
	lines := []string{s.Facts([][]string{{"Via", format.Join(v.Via, state)}, {"Folder", v.Folder}}, width), "", s.Rule(format.Count(v.Total, "call"), width)}
	for _, call := range slices.Backward(v.Calls) {
		sign, outcome := s.Good.Render("✓"), s.Dim.Render(format.Took(call.TookMS))
		if call.Open {
			sign, outcome = s.Accent.Render("●"), s.Dim.Render("under way")
		} else if call.Code != "" {
			sign, outcome = s.Bad.Render("✗"), s.Bad.Render(call.Code)
		}
		lines = append(lines, widget.Spread(fmt.Sprintf("%s %s %s", s.Dim.Render(call.At.Local().Format(time.TimeOnly)), sign, call.Operation), outcome, min(width, 72)))
	}
	return strings.Join(lines, "\n")
}
