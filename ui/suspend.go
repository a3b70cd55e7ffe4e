package ui

import (
	"fmt"
	"os/signal"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sys/unix"

	"mimir/engine/op"
	"mimir/ui/widget"
)

// suspend handles ctrl+z. A stopped process cannot answer, so a console that runs the engine first hands it over.
func (c *console) suspend() tea.Cmd {
	s := c.shell
	if c.suspending {
		return nil
	}
	if !hasJobControl() {
		s.Notify(s.Warn, "no shell started this console, so there is none to go back to; q quits")
		return nil
	}

	c.suspending = true
	s.Notify(s.Dim, "suspending, once any model calls in flight have finished…")
	handOver := func() error { return c.options.Conn.Suspend(s.Context) }
	return widget.Background(handOver, func(err error) tea.Cmd {
		if err != nil {
			c.suspending = false
			s.Report("", err)
			return nil
		}
		fmt.Print(popTitle)
		return tea.Suspend
	})
}

func (c *console) resume() tea.Cmd {
	c.shell.ClearMessage()
	fmt.Print(pushTitle)
	reconnect := func() error { return c.options.Conn.Resume(c.shell.Context) }
	return tea.Batch(tea.SetWindowTitle(c.title), widget.Background(reconnect, c.resumed))
}

func (c *console) resumed(err error) tea.Cmd {
	c.suspending = false
	if err != nil {
		c.shell.Report("", err)
	}
	return c.refresh(op.Topics()) // the change feed cannot tell a new engine in this process from the last engine
}

// hasJobControl reports whether a shell can continue this process. In the group of its
// session's leader the system ignores the stop, and Bubble Tea would wait for ever to be continued.
func hasJobControl() bool {
	session, err := unix.Getsid(0)
	return err == nil && session != unix.Getpgrp() && !signal.Ignored(unix.SIGTSTP)
}
