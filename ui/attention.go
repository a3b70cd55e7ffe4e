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

// These sequences save and restore the terminal's title, since the console sets its own.
const pushTitle, popTitle = "\x1b[22;0t", "\x1b[23;0t"

// holdConsoleOpen tells the engine that somebody can answer, for as long as the console is open.
func (c *console) holdConsoleOpen() tea.Cmd {
	if c.shell.ReadOnly {
		return nil
	}
	return widget.Do(c.shell, api.HoldConsoleOpen, op.None{}, func(_ op.None, err error) tea.Cmd {
		if err != nil {
			return widget.After(recheck/4, c.holdConsoleOpen)
		}
		return c.holdConsoleOpen()
	})
}

// noteKeypress tells the engine that the user is at the keyboard, because an agent would otherwise stop waiting.
func (c *console) noteKeypress() tea.Cmd {
	if c.shell.ReadOnly || c.approvals.Pending() == 0 || time.Since(c.lastKeypress) < recheck/8 {
		return nil
	}
	c.lastKeypress = time.Now()
	// An error is ignored: at worst, the agent asks in its own window.
	return widget.Do(c.shell, api.NoteKeypress, op.None{}, func(op.None, error) tea.Cmd { return nil })
}

// announce is called each time that the approvals are read. No outside text goes into the window's title.
func (c *console) announce(pending int, arrived []api.Approval) tea.Cmd {
	if len(arrived) > 0 {
		c.alert(arrived[0])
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

// alert rings the bell for a new approval. If an agent asks while the user is in another pane, it also says what.
func (c *console) alert(a api.Approval) {
	_, _ = os.Stdout.WriteString("\a") // it fails only if the terminal has gone
	if c.current == c.approvals || c.shell.Dialog != nil || a.Kind().IsAskedByGraph() {
		return
	}
	who, what := api.SummariseApproval(a)
	c.shell.Notify(c.shell.Warn, fmt.Sprintf("◆ %s asks: %.60s (2 shows it)", who, what))
}
