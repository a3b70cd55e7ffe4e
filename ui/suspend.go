package ui

import (
	"fmt"
	"os/signal"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sys/unix"

	"mimir/ui/widget"
)

// suspend is ctrl+z. A stopped process answers nobody, so a console that runs the engine first lets go of it.
func (c *console) suspend() tea.Cmd {
	s := c.shell
	if c.suspending {
		return nil
	}
	if !hasJobControl() {
		s.Say(s.Warn, "no shell started this console, so there is none to go back to; q quits")
		return nil
	}
	c.suspending = true
	s.Say(s.Dim, "suspending, once any model calls in flight have finished…")
	return func() tea.Msg {
		released, err := c.options.Seat.Release(s.Context)
		return widget.Then(func() tea.Cmd {
			c.released = released
			if err != nil {
				c.suspending = false
				s.Report("", err)
				return nil
			}
			fmt.Print(popTitle)
			return tea.Suspend
		})
	}
}

// resume takes the engine back, if this console let go of it and no other process has it.
func (c *console) resume() tea.Cmd {
	c.suspending = false
	c.shell.Hush()
	fmt.Print(pushTitle)
	title := tea.SetWindowTitle(c.title)
	if !c.released {
		return title
	}
	return tea.Batch(title, c.claim())
}

// hasJobControl reports whether a shell can continue this process. In the group of its
// session's leader the system ignores the stop, and Bubble Tea would wait for ever to be continued.
func hasJobControl() bool {
	session, err := unix.Getsid(0)
	return err == nil && session != unix.Getpgrp() && !signal.Ignored(unix.SIGTSTP)
}
