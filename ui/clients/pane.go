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
	list   *widget.ListDetail[op.Client]
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	list := widget.NewListDetail(shell, widget.ListOptions[op.Client]{
		ID:         func(client op.Client) string { return fmt.Sprint(client.ID) },
		SearchText: func(client op.Client) []string { return []string{client.Name, client.Via, client.Folder} },
		Unnumbered: true,
	})
	return &Pane{shell: shell, list: list}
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

// Tick reads the clients again, since the change feed does not report calls.
func (p *Pane) Tick() tea.Cmd {
	return widget.Read(p.shell, &p.reader, api.ListClients, op.None{}, func(listed api.Clients, err error) tea.Cmd {
		return p.list.Load(listed.Clients, err)
	})
}

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	const copiedWidth = 200
	chosen := p.list.Chosen()
	text := func(client op.Client) string { return p.render(client, copiedWidth) }
	copyCalls := widget.Set("Y", "copy the calls", func() { p.shell.Copy(format.Lines(chosen, text)) }).
		Unless(len(chosen) == 0, "no client is selected")
	return append([]widget.Key{copyCalls}, p.list.Keys()...)
}

func nameOf(client op.Client) string { return safe.Line(cmp.Or(client.Name, "unnamed")) }

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	listing := widget.Listing{
		Title: "Clients",
		Width: widget.ListWidth(width) + 4,
		Draw:  p.row,
		Empty: "No agent has connected since Mimir started.\n\n" +
			p.shell.Dim.Render("C connects an installed agent. Any MCP client can run `mimir-tui mcp`."),
	}
	return p.list.View(width, height, listing, p.detail)
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	client := p.list.Items[i]
	sign := s.Dim.Render("○")
	if client.Connected {
		sign = s.Good.Render("●")
	}
	marker, name := s.Pointer(selected, nameOf(client))
	age := s.Dim.Render(format.Age(time.Since(client.SeenAt)))
	return widget.Spread(marker+sign+" "+name+" "+s.Dim.Render(client.Via), age, width)
}

func (p *Pane) detail(client op.Client, width int) widget.Detail {
	return widget.Detail{
		Subject: fmt.Sprint(client.ID),
		Title:   p.shell.Strong.Render(nameOf(client)),
		Text:    p.render(client, width),
	}
}

// render gives the facts about a client, and then its last calls, newest first.
func (p *Pane) render(client op.Client, width int) string {
	s := p.shell
	state := "last seen " + format.Age(time.Since(client.SeenAt)) + " ago"
	if client.Connected {
		state = "connected for " + format.Age(time.Since(client.Since))
	}
	facts := [][]string{{"Via", format.Join(client.Via, state)}, {"Folder", client.Folder}}
	lines := []string{s.Facts(facts, width), "", s.Rule(format.Count(client.Total, "call"), width)}

	for _, call := range slices.Backward(client.Calls) {
		var sign, outcome string
		switch {
		case call.Open:
			sign = s.Accent.Render("●")
			outcome = s.Dim.Render("running")
		case call.Code != "":
			sign = s.Bad.Render("✗")
			outcome = s.Bad.Render(call.Code)
		default:
			sign = s.Good.Render("✓")
			outcome = s.Dim.Render(format.Took(call.TookMS))
		}
		at := s.Dim.Render(call.At.Local().Format(time.TimeOnly))
		lines = append(lines, widget.Spread(at+" "+sign+" "+call.Operation, outcome, min(width, 72)))
	}
	return strings.Join(lines, "\n")
}
