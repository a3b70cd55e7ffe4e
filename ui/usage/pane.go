// Package usage is the console's view of the tokens and the cost of sessions and runs.
package usage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// period is how far back the view sums. With no days, it sums everything.
type period struct {
	name string
	days int
}

var periods = []period{{"the last 30 days", 30}, {"the last 7 days", 7}, {"today", 1}, {"all time", 0}}

// StartOfDay returns the midnight before a time, in the user's zone.
func StartOfDay(at time.Time) time.Time {
	year, month, day := at.Local().Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.Local)
}

// Pane is the Usage view.
type Pane struct {
	shell  *widget.Shell
	reader widget.Reader
	list   *widget.ListDetail[api.UsageRow]
	report api.UsageReport
	// grouping and period are places in api.UsageGroupings and in periods.
	grouping, period int
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	list := widget.NewListDetail(shell, widget.ListOptions[api.UsageRow]{
		ID:         func(row api.UsageRow) string { return row.Name },
		SearchText: func(row api.UsageRow) []string { return []string{row.Name} },
		Unnumbered: true,
	})
	return &Pane{shell: shell, list: list}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Usage" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicSessions && topic != op.TopicRuns {
		return nil
	}
	return p.read()
}

func (p *Pane) read() tea.Cmd {
	query := api.UsageQuery{By: api.UsageGroupings()[p.grouping]}
	if days := periods[p.period].days; days > 0 {
		query.Since = StartOfDay(time.Now()).AddDate(0, 0, 1-days)
	}
	return widget.Read(p.shell, &p.reader, api.GetUsage, query, func(report api.UsageReport, err error) tea.Cmd {
		if report.By == api.ByDay {
			slices.Reverse(report.Rows)
		}
		p.report = report
		return p.list.Load(report.Rows, err)
	})
}

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	count := len(api.UsageGroupings())
	nextPeriod := func() tea.Cmd {
		p.period = (p.period + 1) % len(periods)
		return p.read()
	}
	return append([]widget.Key{
		widget.Bind("]", "next tab", func() tea.Cmd { return p.groupBy((p.grouping + 1) % count) }),
		widget.Bind("[", "previous tab", func() tea.Cmd { return p.groupBy((p.grouping + count - 1) % count) }).NoHint(),
		widget.Bind("|", "period", nextPeriod),
		p.shell.ImportKey(), p.list.BackKey(), p.list.FilterKey(), p.list.CopyIDKey(),
	}, p.list.MoveKeys()...)
}

func (p *Pane) groupBy(grouping int) tea.Cmd {
	p.grouping = grouping
	return p.read()
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	s := p.shell
	listing := widget.Listing{
		Title: "Usage of " + periods[p.period].name,
		Count: format.Usage(p.report.Total),
		Tabs:  p.tabs,
		Draw:  p.row,
		Empty: "No usage is known for this period.\n\n" +
			s.Dim.Render("That of coding agents comes from their transcripts, which i imports."),
	}
	if len(p.report.Rows) > 0 {
		listing.Above = s.Dim.Render(widget.Fit(format.UnpricedAdvice(p.report.Total), widget.Inside(width)))
		listing.Notice = s.Dim.Render("  " + line(format.UsageHeadings(p.report.By), widget.Inside(width)-2))
	}
	return p.list.ListBox(width, height, listing)
}

func (p *Pane) tabs(int) string {
	s := p.shell
	var labels []string
	for i, grouping := range api.UsageGroupings() {
		label := s.Dim.Render(string(grouping))
		if i == p.grouping {
			label = s.Accent.Bolded().Render("[" + string(grouping) + "]")
		}
		labels = append(labels, s.Zone(lipgloss.Width(label), func(int) tea.Cmd { return p.groupBy(i) })+label)
	}
	return "By " + strings.Join(labels, " ")
}

func (p *Pane) row(i int, selected bool, width int) string {
	row := p.list.Items[i]
	marker, text := p.shell.Pointer(selected, line(format.UsageCells(safe.Line(row.Name), row.Used), width-2))
	return marker + " " + text
}

// line gives each figure a column of its own, and the name up to as much as a session's id needs.
func line(cells []string, width int) string {
	const nameWidth = 64
	figures := fmt.Sprintf("%8s%8s%12s%13s%10s", cells[1], cells[2], cells[3], cells[4], cells[5])
	return widget.Fit(cells[0], max(min(width-lipgloss.Width(figures), nameWidth), 0)) + figures
}
