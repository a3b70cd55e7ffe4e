package ui

import (
	"os"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// minFrameInterval is the least time between two frames that no key asked for.
const minFrameInterval = 30 * time.Millisecond

// Once there have been only beats for calmAfter, they get a frame each calmPace, since all that can change is an age.
const calmAfter, calmPace = 10 * time.Second, 5 * time.Second

// painter writes each frame as soon as it is due. Bubble Tea's renderer does so on
// a timer, and one fast enough for typing takes over 1% of a core all day.
type painter struct {
	rows []string // as the terminal has them
	at   time.Time
	// due says that View is to draw, and owed that a later frame is on its way.
	due, owed bool
	// lastActive is when anything but a clockTick last happened.
	lastActive time.Time
}

// clockTick is a widget.Then that only the clock brought about.
type clockTick func() tea.Cmd

func clockTickAfter(delay time.Duration, then clockTick) tea.Cmd {
	return tea.Tick(delay, func(time.Time) tea.Msg { return then })
}

// request makes the next frame due, now or after a minFrameInterval.
func (p *painter) request(active bool) tea.Cmd {
	if active {
		p.lastActive = time.Now()
	} else if time.Since(p.lastActive) > calmAfter && time.Since(p.at) < calmPace {
		return nil
	}
	wait := minFrameInterval - time.Since(p.at)
	if p.due = p.due || wait <= 0; p.due || p.owed {
		return nil
	}
	p.owed = true
	return clockTickAfter(wait, func() tea.Cmd {
		p.due, p.owed = true, false
		return nil
	})
}

// paint writes the rows that have changed.
func (p *painter) paint(frame string) {
	var changes strings.Builder
	rows := strings.Split(frame, "\n")
	if len(rows) != len(p.rows) {
		changes.WriteString(ansi.EraseEntireScreen)
		p.rows = make([]string, len(rows))
	}
	for y, row := range rows {
		if row != p.rows[y] {
			changes.WriteString(ansi.CursorPosition(1, y+1) + row)
		}
	}
	if p.rows, p.at, p.due = rows, time.Now(), false; changes.Len() > 0 {
		_, _ = os.Stdout.WriteString(changes.String()) // a terminal that has gone ends the input too
	}
}

// View paints. Bubble Tea clears the line after what it is given, so it is sent to the last cell, which is blank.
func (c *console) View() string {
	if c.painter.due && c.width > 0 {
		c.painter.paint(c.shell.Frame(c.width, c.height, c.draw))
	}
	const pastAnyEdge = 9999
	return ansi.CursorPosition(pastAnyEdge, pastAnyEdge)
}
