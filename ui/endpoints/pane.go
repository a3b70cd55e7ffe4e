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
	list   *widget.ListDetail[api.Server]
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	list := widget.NewListDetail(shell, widget.ListOptions[api.Server]{ID: nameOf, Unnumbered: true})
	return &Pane{shell: shell, list: list}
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

// Tick reads the servers again, since the change feed does not report their load.
func (p *Pane) Tick() tea.Cmd {
	return widget.Read(p.shell, &p.reader, api.ListServers, op.None{}, func(listed api.Servers, err error) tea.Cmd {
		return p.list.Load(listed.Servers, err)
	})
}

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	check := widget.Bind("r", "check now", func() tea.Cmd {
		return widget.Act(p.shell, api.ListModels, op.None{}, "checked the endpoints")
	})
	keys := []widget.Key{check, p.list.BackKey(), p.list.ZoomKey().NoHint()}
	return slices.Concat(keys, p.list.PagerKeys(), p.list.MoveKeys())
}

func nameOf(server api.Server) string { return cmp.Or(server.Name, "default") }

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	listing := widget.Listing{
		Title: "Endpoints",
		Width: widget.ListWidth(width) + 8,
		Rows:  2,
		Draw:  p.row,
		Empty: "Loading…",
	}
	return p.list.View(width, height, listing, p.detail)
}

func (p *Pane) detail(server api.Server, width int) widget.Detail {
	name := nameOf(server)
	return widget.Detail{Subject: name, Title: p.shell.Strong.Render(name), Text: p.render(server, width)}
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	server := p.list.Items[i]

	sign := s.Good.Render("●")
	load := s.Accent.Render(format.Bar(server.Load, server.Concurrency, 8)) +
		fmt.Sprintf(" %d/%d", server.Load, server.Concurrency)
	if server.Problem != nil {
		sign = s.Bad.Render("✗")
		load = s.Bad.Render("down")
	} else if !server.Checked {
		sign = s.Dim.Render("○")
	}

	marker, name := s.Pointer(selected, nameOf(server))
	usage := format.Join(format.Count(server.Calls, "call"), format.Speed(server.Traffic), format.Cost(server.Cost))
	return widget.Spread(marker+sign+" "+name, load, width) + "\n   " + s.Dim.Render(usage)
}

func (p *Pane) render(server api.Server, width int) string {
	s := p.shell
	lines := []string{s.Facts([][]string{
		{"Address", format.Join(server.URL, server.Provider)},
		{"State", format.ServerHealth(server)},
		{"So far", format.Traffic(server.Traffic)},
	}, width)}

	for _, learnt := range server.Learnt {
		lines = append(lines, "", s.Rule("Known about "+safe.Line(learnt.Model), width), strings.Join(learnt.Facts, "\n"))
	}

	if len(server.Workers) > 0 {
		lines = append(lines, "", s.Rule("Workers that have answered", width))
	}
	for _, worker := range server.Workers {
		usage := format.Join(format.Traffic(worker.Traffic), format.Age(time.Since(worker.LastAt))+" ago")
		lines = append(lines, safe.Line(worker.Name)+"  "+s.Dim.Render(usage))
	}

	if len(server.Models) > 0 {
		lines = append(lines, "", s.Rule("Models", width))
	}
	for _, model := range server.Models {
		lines = append(lines, safe.Line(model.Name))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
