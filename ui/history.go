package ui

import (
	"fmt"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/usage"
	"mimir/ui/widget"
)

// findTranscripts counts the transcripts that are not followed, which the console then offers to import.
func (c *console) findTranscripts(then func(api.History)) tea.Cmd {
	return widget.Do(c.shell, api.GetHistory, op.None{}, func(found api.History, err error) tea.Cmd {
		if err == nil { // the change feed reports a lost owner
			c.shell.Unfollowed = format.Unfollowed(found)
			then(found)
		}
		return nil
	})
}

func (c *console) askToImport(found api.History) {
	s := c.shell
	switch {
	case len(found.Agents) == 0:
		s.Notify(s.Warn, "no coding agent has a transcript on this machine")
		return
	case len(s.Unfollowed) == 0:
		s.Report("Mimir already follows "+format.TranscriptsOf(found.Agents), nil)
		return
	}

	body := format.Lines(s.Unfollowed, func(agent api.AgentHistory) string {
		return s.Strong.Render(agent.Title) + fmt.Sprintf(": %s, %s, since %s\n", format.Count(agent.Transcripts, "file"),
			format.Size(agent.Bytes), agent.Oldest.Local().Format(time.DateOnly)) +
			s.Dim.Render("  in "+safe.Line(strings.Join(agent.Folders, ", ")))
	})
	s.Ask("Import your agents' transcripts?", body+"\n\n"+format.WhatImportDoes,
		widget.Bind("y", "import", func() tea.Cmd { return c.importTranscripts(nil) }),
		widget.Set("l", "leave some projects out", c.askWhatToLeaveOut),
	)
}

func (c *console) askWhatToLeaveOut() {
	projects := &widget.Field{Label: "Projects of which nothing is to be kept, comma-separated", Lines: 1}
	submit := func(done func(error)) tea.Cmd {
		done(nil)
		return c.importTranscripts(strings.FieldsFunc(projects.Text, func(r rune) bool { return r == ',' }))
	}
	c.shell.Open(&widget.Form{Title: "Import", Verb: "import", Fields: []*widget.Field{projects}, Submit: submit})
}

func (c *console) importTranscripts(leaveOut []string) tea.Cmd {
	s := c.shell
	in := api.HistoryImport{LeaveOut: leaveOut}
	return widget.Do(s, api.ImportHistory, in, func(report api.HistoryImported, err error) tea.Cmd {
		if err == nil {
			s.Unfollowed = nil
		}
		s.Report(format.HistoryImportReport(report)+" F searches them.", err)
		return nil
	})
}

func (c *console) importLine(progress *api.Progress) string {
	bar := c.shell.Accent.Render(format.Bar(progress.Done, progress.Total, c.width/3))
	return fmt.Sprintf("Importing %s %d of %d transcripts", bar, progress.Done, progress.Total)
}

// costToday is what the header shows of usage. It is read at most every few seconds, and only after a change.
type costToday struct {
	api.Used
	reader  widget.Reader
	readAt  time.Time
	isStale bool
}

func (t *costToday) readIfDue(s *widget.Shell) tea.Cmd {
	const leastPause = 3 * time.Second
	today := usage.StartOfDay(time.Now())
	if isDue := t.isStale && time.Since(t.readAt) > leastPause || t.readAt.Before(today); !isDue {
		return nil
	}
	t.isStale = false
	t.readAt = time.Now()
	query := api.UsageQuery{Since: today}
	return widget.Read(s, &t.reader, api.GetUsage, query, func(sum api.UsageReport, _ error) tea.Cmd {
		t.Used = sum.Total // after an error, nothing is shown
		return nil
	})
}

func (t *costToday) label() string {
	if t.Cost == nil || *t.Cost == 0 {
		return ""
	}
	return format.UsedCost(t.Used) + " today"
}

// searchKey works everywhere, and has a hint on the board.
func (c *console) searchKey() widget.Key {
	search := func() tea.Cmd { return tea.Batch(c.switchTo(c.sessions), c.sessions.Search()) }
	key := widget.Bind("F", "search history", search)
	key.HideHint = c.current != c.sessions
	return key
}
