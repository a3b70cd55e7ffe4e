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
	"mimir/ui/sessions"
	"mimir/ui/widget"
)

// The smallest screen that the panes can be drawn on.
const (
	minWidth  = 60
	minHeight = 15
)

// wideScreen is the width from which the header and the footer have room for everything.
const wideScreen = 100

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
		message := fmt.Sprintf("Mimir needs a window of at least %d×%d.", minWidth, minHeight)
		return strings.Join(widget.Wrap(message, c.width), "\n")
	}
	below := slices.Concat(c.notices(), c.footer())
	for i, line := range below {
		below[i] = " " + widget.Fit(line, c.width-1)
	}

	height := c.height - 1 - len(below)
	body := c.current.View(c.width, height)
	if c.shell.HasOverlay() {
		body = widget.Overlay(c.shell.Backdrop(body), c.shell.Dialog.View(c.width, height), c.width)
	}
	return strings.Join(slices.Concat([]string{c.header(), body}, below), "\n")
}

func (c *console) header() string {
	const leastForModel = 14
	tabs := c.paneTabs(false)
	if lipgloss.Width(tabs+c.sessionCounts(c.width)+c.engineSummary(c.width)) >= c.width {
		tabs = c.paneTabs(true)
	}
	room := c.width - lipgloss.Width(tabs)
	counts := c.sessionCounts(room - leastForModel)
	room -= lipgloss.Width(counts)
	if cost := c.today.label(); cost != "" && room-len(cost) > leastForModel {
		counts += c.shell.Dim.Render(cost) + "  "
		room -= len(cost) + 2
	}
	if counts != "" && room < leastForModel/2 {
		return widget.Spread(tabs, counts, c.width)
	}
	return widget.Spread(tabs, counts+c.engineSummary(room-4), c.width)
}

// sessionCounts counts the live sessions by their activity. Where the words do not fit, the least urgent counts have
// the board's signs instead.
func (c *console) sessionCounts(room int) string {
	var inWords, inSigns []string
	for _, activity := range []api.Activity{
		api.ActivityBlocked, api.ActivityFailed, api.ActivityYourTurn, api.ActivityWorking,
	} {
		if count := c.sessions.Count(activity); count > 0 {
			sign, style := sessions.Sign(c.shell, activity)
			inWords = append(inWords, style.Render(countOf(activity, count)))
			inSigns = append(inSigns, style.Render(fmt.Sprint(sign, count)))
		}
	}

	var counts string
	for worded := len(inWords); worded >= 0; worded-- {
		parts := slices.Clone(inWords[:worded])
		if worded < len(inSigns) {
			parts = append(parts, strings.Join(inSigns[worded:], " "))
		}
		counts = format.If(len(parts) > 0, strings.Join(parts, c.shell.Dim.Render(" · "))+"  ")
		if lipgloss.Width(counts) <= room {
			break
		}
	}
	return counts
}

// paneTabs names the panes, each with the number of things in it that wait for the user. In a crowded header, the
// last panes keep only their numbers.
func (c *console) paneTabs(isCrowded bool) string {
	s := c.shell
	var labels []string
	separator := ""
	if c.width >= wideScreen {
		labels = []string{"", s.Accent.Bolded().Render("mimir")}
		separator = " "
	}

	waiting := map[widget.Pane]int{c.approvals: c.approvals.Pending(), c.sessions: c.sessions.Waiting()}
	const firstShortened = 4
	isInView := slices.Contains(c.views, c.current)
	for i, pane := range c.panes {
		if isCrowded && isInView && i >= firstShortened { // or a bare number would seem to be that of the view
			break
		}
		name := fmt.Sprintf("%d %s", i+1, pane.Title())
		count := format.If(waiting[pane] > 0, " "+s.Warn.Bolded().Render(fmt.Sprintf("(%d)", waiting[pane])))
		label := " " + s.Dim.Render(name) + count + " "
		if isCrowded && i >= firstShortened {
			label = s.Dim.Render(fmt.Sprintf(" %d ", i+1))
		}
		if pane == c.current {
			label = s.Strong.Render("["+name) + count + s.Strong.Render("]")
		}
		zone := s.Zone(lipgloss.Width(label), func(int) tea.Cmd { return c.switchTo(pane) })
		labels = append(labels, zone+label)
	}

	if isInView {
		labels = append(labels, s.Strong.Render("["+c.current.Title()+"]"))
	}
	if s.ReadOnly {
		labels = append(labels, s.Warn.Render("read-only"))
	}
	return strings.Join(labels, separator)
}

// engineSummary gives the model and its health, and if there is room, the number of clients.
func (c *console) engineSummary(room int) string {
	s := c.shell
	endpoint := s.Status.Endpoint
	model := safe.Line(cmp.Or(endpoint.Model, format.If(endpoint.Provider == api.ProviderTemporal, "workers"), "no model"))

	sign := s.Dim.Render("○")
	if endpoint.Problem != nil {
		sign = s.Bad.Render("✗")
	} else if endpoint.Checked {
		sign = s.Good.Render("●")
	}
	suffix := " " + sign + " "

	clients := " " + format.Count(s.Status.Clients, "client") + " "
	if s.Status.Clients > 0 && room >= min(len(model), 10)+len(clients) {
		suffix += s.Dim.Render(clients)
		room -= len(clients)
	}
	return ansi.Truncate(model, max(room, 0), "…") + suffix
}

// notices returns the lines above the footer, for what lasts longer than a message in the status line.
func (c *console) notices() []string {
	s := c.shell
	endpoint := s.Status.Endpoint
	var notice string
	switch {
	case c.connErr != nil:
		notice = s.Bad.Render("✗ "+safe.Line(c.connErr.Error())+".") + " " + s.Hint("S", "starts it here.")
	case endpoint.Pull != nil && !endpoint.Pull.Done:
		notice = c.pullLine(endpoint.Pull)
	case s.Status.ImportingHistory != nil:
		notice = c.importLine(s.Status.ImportingHistory)
	case endpoint.InTurn && s.Status.Working > 0:
		notice = s.Warn.Render(api.InTurnAdvice + ".")
	case c.current == c.memory || !c.sawMemory:
		notice = c.memory.Notice()
	}
	if notice == "" {
		return nil
	}
	return c.wrapBelowPane(notice)
}

func (c *console) footer() []string {
	s := c.shell
	if filter, ok := s.Dialog.(*widget.Filter); ok {
		return []string{filter.View(c.width-2, 1)}
	}
	message := s.Message()
	switch {
	case message != "":
		return c.wrapBelowPane(message)
	case s.Dialog != nil:
		return []string{""}
	case c.width < wideScreen:
		return []string{s.Footer(c.width-2, c.keys(), c.helpKey())}
	}
	return []string{s.Footer(c.width-2, c.keys(), c.paletteKey(), c.helpKey())}
}

func (c *console) wrapBelowPane(text string) []string {
	lines := widget.Wrap(text, c.width-2)
	return lines[:min(len(lines), 2+c.height/12)]
}
