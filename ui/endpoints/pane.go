// Package endpoints is the console's view of where model calls go: each server's health, load, speed and cost.
package endpoints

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

// Pane is the Endpoints view.
type Pane struct {
	shell  *widget.Shell
	reader widget.Reader
	err    error
	list   widget.List[api.Server]
	zoomed bool
	pager  widget.Pager
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	return &Pane{shell: shell, list: widget.List[api.Server]{ID: nameOf}}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Endpoints" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicStatus {
		return nil
	}
	return p.Tick()
}

// Tick reads again, since a load is no change that the feed tells of.
func (p *Pane) Tick() tea.Cmd {
	return widget.Read(p.shell, &p.reader, api.ListServers, op.None{}, func(listed api.Servers, err error) tea.Cmd {
		if p.err = err; err == nil {
			p.list.Replace(listed.Servers)
		}
		return nil
	})
}

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	s := p.shell
	return slices.Concat([]widget.Key{
		widget.Bind("r", "check now", func() tea.Cmd { return widget.Act(s, api.ListModels, op.None{}, "they were asked") }),
		p.list.Back(&p.zoomed, true, s.Go.Back), p.list.Zoom(&p.zoomed).NoHint(),
	}, p.pager.Keys(s), p.list.Keys(widget.Nothing))
}

// nameOf is what a server goes by.
func nameOf(server api.Server) string { return cmp.Or(server.Name, "default") }

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	s := p.shell
	listing := widget.Listing{Title: "Endpoints", Fault: p.err, Rows: 2, Moved: widget.Nothing, Empty: "Loading…", Draw: p.row}
	return p.list.Beside(p.zoomed, widget.ListWidth(width)+8, width, func(width int) string { return p.list.Box(s, listing, width, height) }, func(width int) string {
		server, _ := p.list.Selected()
		section := p.pager.Section(s, nameOf(server), p.render(server, widget.Inside(width)), false, widget.Inside(width), height-2)
		section.Title = s.Strong.Render(nameOf(server))
		return s.Box(width, section)
	})
}

func (p *Pane) row(i int, selected bool, width int) string {
	s, server := p.shell, p.list.Items[i]
	sign, load := s.Good.Render("●"), s.Accent.Render(format.Bar(server.Load, server.Concurrency, 8))+fmt.Sprintf(" %d/%d", server.Load, server.Concurrency)
	if server.Problem != nil {
		sign, load = s.Bad.Render("✗"), s.Bad.Render("down")
	} else if !server.Checked {
		sign = s.Dim.Render("○")
	}
	marker, name := s.Pointer(selected, nameOf(server))
	return widget.Spread(marker+sign+" "+name, load, width) + "\n   " + s.Dim.Render(format.Join(format.Count(server.Calls, "call"), format.Speed(server.Traffic), format.Cost(server.Cost)))
}

func (p *Pane) render(server api.Server, width int) string {
	s := p.shell
	text := s.Facts([][]string{{"Address", format.Join(server.URL, server.Provider)}, {"State", format.ServerHealth(server)}, {"So far", format.Traffic(server.Traffic)}}, width)
	if len(server.Learnt) > 0 {
		text += "\n" + format.Lines(server.Learnt, func(learnt api.Learnt) string {
			return "\n" + s.Rule("Learnt about "+safe.Line(learnt.Model), width) + "\n" + strings.Join(learnt.Facts, "\n")
		})
	}
	if len(server.Workers) > 0 {
		text += "\n\n" + s.Rule("Workers that have answered", width) + "\n" + format.Lines(server.Workers, func(w api.Worker) string {
			return safe.Line(w.Name) + "  " + s.Dim.Render(format.Join(format.Traffic(w.Traffic), format.Age(time.Since(w.LastAt))+" ago"))
		})
	}
	if len(server.Models) > 0 {
		text += "\n\n" + s.Rule("Models", width) + "\n" + format.Lines(server.Models, func(m api.Model) string { return safe.Line(m.Name) })
	}
	return strings.TrimSpace(text)
}
