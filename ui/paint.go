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

// The console is idle once there have been only clock ticks for idleAfter. It then paints
// a frame each idleFrameInterval, since all that can change is an age.
const (
	idleAfter         = 10 * time.Second
	idleFrameInterval = 5 * time.Second
)

// painter writes each frame as soon as it is due. Bubble Tea's renderer writes on a timer,
// and a timer that is fast enough for typing takes over 1% of a core all day.
type painter struct {
	rows      []string // as the terminal has them
	paintedAt time.Time
	// due says that the next call of View paints.
	due bool
	// scheduled says that a timer is running, which will set due.
	scheduled bool
	// lastActive is when anything but an idle clock tick last happened.
	lastActive time.Time
}

// clockTick is a widget.Then that was caused only by the passing of time.
type clockTick func() tea.Cmd

func clockTickAfter(delay time.Duration, then clockTick) tea.Cmd {
	return tea.Tick(delay, func(time.Time) tea.Msg { return then })
}

// request makes the next frame due, now or once minFrameInterval has passed.
func (p *painter) request(active bool) tea.Cmd {
	if active {
		p.lastActive = time.Now()
	} else if time.Since(p.lastActive) > idleAfter && time.Since(p.paintedAt) < idleFrameInterval {
		return nil
	}

	wait := minFrameInterval - time.Since(p.paintedAt)
	if wait <= 0 {
		p.due = true
	}
	if p.due || p.scheduled {
		return nil
	}

	p.scheduled = true
	return clockTickAfter(wait, func() tea.Cmd {
		p.due = true
		p.scheduled = false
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
	p.rows = rows
	p.paintedAt = time.Now()
	p.due = false
	if changes.Len() > 0 {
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
