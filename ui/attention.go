package ui

import (
	"fmt"
	"os"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/sessions"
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

// noteKeypress tells the engine that the user is at the keyboard, because an agent would otherwise not wait.
func (c *console) noteKeypress() tea.Cmd {
	if time.Since(c.lastKeypress) < recheck/8 {
		return nil
	}
	c.lastKeypress = time.Now()
	return c.tellPresence(api.NoteKeypress)
}

// noteLeaving tells the engine that the console's window has lost the focus.
func (c *console) noteLeaving() tea.Cmd {
	c.lastKeypress = time.Time{}
	return c.tellPresence(api.NoteLeaving)
}

func (c *console) tellPresence(note op.Op[op.None, op.None]) tea.Cmd {
	if c.shell.ReadOnly {
		return nil
	}
	// An error is ignored: at worst, the agent asks in its own window.
	return widget.Do(c.shell, note, op.None{}, func(op.None, error) tea.Cmd { return nil })
}

func ringBell() { _, _ = os.Stdout.WriteString("\a") } // it fails only if the terminal has gone

// announceApprovals is called each time that the approvals are read. It rings the bell for a new one. If an agent asks
// while the user is in a pane that does not show that, it also says what.
func (c *console) announceApprovals(arrived []api.Approval) tea.Cmd {
	if len(arrived) == 0 {
		return c.updateTitle()
	}
	ringBell()
	a := arrived[0]
	isOnBoard := c.current == c.sessions && a.Kind().IsOutsideRuns() && a.Ask.Session != ""
	if c.current != c.approvals && !isOnBoard && c.shell.Dialog == nil && !a.Kind().IsAskedByGraph() {
		who, what := api.SummariseApproval(a)
		c.shell.Notify(c.shell.Warn, fmt.Sprintf("◆ %s asks: %.60s (2 shows it)", who, what))
	}
	return c.updateTitle()
}

// announceSessions is the same for the sessions that have ended a turn, have failed, or ask in their own terminal.
func (c *console) announceSessions(news []api.Session) tea.Cmd {
	if len(news) == 0 {
		return c.updateTitle()
	}
	ringBell()
	if s := news[0]; c.current != c.sessions && c.shell.Dialog == nil {
		sign, style := sessions.Sign(c.shell, s.Activity)
		c.shell.Notify(style, safe.Line(fmt.Sprintf("%s %s, %s: %.50s (4 shows it)",
			sign, s.Agent, format.Activity(s), format.SessionTitle(s))))
	}
	return c.updateTitle()
}

// updateTitle counts in the window's title what waits for the user. No outside text goes there.
func (c *console) updateTitle() tea.Cmd {
	var counts []string
	for _, activity := range []api.Activity{api.ActivityFailed, api.ActivityYourTurn} {
		if count := c.sessions.Count(activity); count > 0 {
			counts = append(counts, countOf(activity, count))
		}
	}
	title := strings.TrimSuffix("mimir: "+strings.Join(counts, ", "), ": ")
	if asking := c.approvals.Pending() + c.sessions.CountAskingUnseen(); asking > 0 {
		title = strings.Join(append([]string{fmt.Sprintf("(%d) mimir needs you", asking)}, counts...), ", ")
	}
	if title == c.title {
		return nil
	}
	c.title = title
	return tea.SetWindowTitle(title)
}

func countOf(activity api.Activity, count int) string {
	session := api.Session{}
	session.Activity = activity
	words := format.Activity(session)
	if count > 1 {
		words = strings.Replace(words, "needs", "need", 1)
	}
	return fmt.Sprint(count, " ", words)
}
