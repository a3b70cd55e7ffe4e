package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// The least screen that the panes can be drawn on.
const (
	minWidth  = 60
	minHeight = 15
)

// tooSmall is false until the size is known, so that what is typed ahead is kept.
func (c *console) tooSmall() bool {
	return c.width > 0 && (c.width < minWidth || c.height < minHeight)
}

func (c *console) noteView() {
	if c.tooSmall() {
		c.shell.NoteVisible(nil)
	} else {
		c.shell.NoteVisible(c.current)
	}
}

func (c *console) draw() string {
	if c.tooSmall() {
		return strings.Join(widget.Wrap(fmt.Sprintf("Mimir needs a window of at least %d×%d.", minWidth, minHeight), c.width), "\n")
	}
	below := slices.Concat(c.notices(), c.footer())
	for i, line := range below {
		below[i] = " " + widget.Fit(line, c.width-1)
	}
	height := c.height - 1 - len(below)
	body := c.current.View(c.width, height)
	if _, inFooter := c.shell.Dialog.(*widget.Filter); c.shell.Dialog != nil && !inFooter {
		body = widget.Overlay(body, c.shell.Dialog.View(c.width, height), c.width)
	}
	return strings.Join(slices.Concat([]string{c.header(), body}, below), "\n")
}

func (c *console) header() string {
	s := c.shell
	labels := []string{"", s.Accent.Bolded().Render("mimir")}
	if c.width < 100 {
		labels = nil
	}
	waiting := map[widget.Pane]int{c.approvals: c.approvals.Pending(), c.sessions: c.sessions.Waiting()}
	for i, pane := range c.panes {
		label := s.Dim.Render(fmt.Sprintf(" %d %s ", i+1, pane.Title()))
		if pane == c.current {
			label = s.Strong.Render(fmt.Sprintf("[%d %s]", i+1, pane.Title()))
		}
		if waiting[pane] > 0 {
			label += s.Warn.Bolded().Render(fmt.Sprintf("(%d)", waiting[pane]))
		}
		labels = append(labels, s.Zone(lipgloss.Width(label), func(int) tea.Cmd { return c.switchTo(pane) })+label)
	}
	if slices.Contains(c.views, c.current) {
		labels = append(labels, s.Strong.Render("["+c.current.Title()+"]"))
	}
	if s.ReadOnly {
		labels = append(labels, s.Warn.Render("read-only"))
	}
	endpoint := s.Status.Endpoint
	sign := s.Dim.Render("○")
	if endpoint.Problem != nil {
		sign = s.Bad.Render("✗")
	} else if endpoint.Checked {
		sign = s.Good.Render("●")
	}
	left, model, right := strings.Join(labels, format.If(c.width >= 100, " ")), safe.Line(cmp.Or(endpoint.Model, format.If(endpoint.Provider == api.ProviderTemporal, "workers"), "no model")), " "+sign+" "
	room := c.width - lipgloss.Width(left) - 4
	if clients := format.Count(s.Status.Clients, "client"); s.Status.Clients > 0 && room >= min(len(model), 10)+len(clients)+2 {
		right, room = right+s.Dim.Render(" "+clients+" "), room-len(clients)-2
	}
	return widget.Spread(left, ansi.Truncate(model, max(room, 0), "…")+right, c.width)
}

// notices is what lasts longer than a message in the status line.
func (c *console) notices() []string {
	s, endpoint := c.shell, c.shell.Status.Endpoint
	var notice string
	switch {
	case c.connErr != nil:
		notice = s.Bad.Render("✗ "+safe.Line(c.connErr.Error())+".") + " " + s.Hint("S", "starts it here.")
	case endpoint.Pull != nil && !endpoint.Pull.Done:
		notice = c.pullLine(endpoint.Pull)
	case endpoint.InTurn && s.Status.Working > 0:
		notice = s.Warn.Render(api.InTurnAdvice + ".")
	case c.current == c.memory || !c.sawMemory:
		notice = c.memory.Notice()
	}
	if notice == "" {
		return nil
	}
	return c.wrapped(notice)
}

func (c *console) footer() []string {
	s := c.shell
	if filter, ok := s.Dialog.(*widget.Filter); ok {
		return []string{filter.View(c.width-2, 1)}
	}
	switch message := s.Message(); {
	case message != "":
		return c.wrapped(message)
	case s.Dialog != nil:
		return []string{""}
	case c.width < 100:
		return []string{s.Footer(c.width-2, c.keys(), c.helpKey())}
	}
	return []string{s.Footer(c.width-2, c.keys(), c.paletteKey(), c.helpKey())}
}

func (c *console) wrapped(text string) []string {
	lines := widget.Wrap(text, c.width-2)
	return lines[:min(len(lines), 2+c.height/12)]
}
