package ui

import (
	"fmt"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/widget"
)

// The terminal keeps its title aside while the console has its own.
const pushTitle, popTitle = "\x1b[22;0t", "\x1b[23;0t"

// holdConsoleOpen tells the engine that somebody can answer, for as long as the console is open.
func (c *console) holdConsoleOpen() tea.Cmd {
	if c.shell.ReadOnly {
		return nil
	}
	return widget.Do(c.shell, api.Attend, op.None{}, func(_ op.None, err error) tea.Cmd {
		if err != nil {
			return widget.After(recheck/4, c.holdConsoleOpen)
		}
		return c.holdConsoleOpen()
	})
}

// noteKeypress tells it that they are at the keyboard, while an agent would otherwise stop waiting.
func (c *console) noteKeypress() tea.Cmd {
	if c.shell.ReadOnly || c.approvals.Pending() == 0 || time.Since(c.lastKeypress) < recheck/8 {
		return nil
	}
	c.lastKeypress = time.Now()
	return widget.Do(c.shell, api.Touch, op.None{}, func(op.None, error) tea.Cmd { return nil }) // at worst the agent asks by itself
}

// announce is called each time that the queue is read. No outside text goes into the title.
func (c *console) announce(pending int, arrived []api.Approval) tea.Cmd {
	if len(arrived) > 0 {
		_, _ = os.Stdout.WriteString("\a") // a terminal that has gone hears nothing
		if who, what := api.Gist(arrived[0]); c.current != c.approvals && c.shell.Dialog == nil && !arrived[0].Kind().IsAskedByGraph() {
			c.shell.Notify(c.shell.Warn, fmt.Sprintf("◆ %s asks: %.60s (2 shows it)", who, what))
		}
	}
	title := "mimir"
	if pending > 0 {
		title = fmt.Sprintf("(%d) mimir needs you", pending)
	}
	if title == c.title {
		return nil
	}
	c.title = title
	return tea.SetWindowTitle(title)
}
