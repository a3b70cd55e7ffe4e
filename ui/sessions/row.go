package sessions

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/runs"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Sign returns the sign and the style of an activity.
func Sign(s *widget.Shell, activity api.Activity) (string, themes.Style) {
	switch activity {
	case api.ActivityBlocked:
		return "◆", s.Warn
	case api.ActivityYourTurn:
		return "◇", s.Good
	case api.ActivityFailed:
		return "✗", s.Bad
	case api.ActivityWorking:
		return "●", s.Accent
	default:
		return "○", s.Dim
	}
}

// cells is the texts of a row's columns, safe to draw.
type cells struct{ activity, agent, place, title, news, lines string }

func cellsOf(e entry) cells {
	if e.isRun() {
		return cells{
			activity: format.If(e.isOnHold(), "on hold") + format.If(!e.isOnHold(), "cut off"),
			agent:    "run",
			title:    e.run.Graph,
			news:     "interrupted run",
		}
	}
	s := e.session
	row := cells{
		activity: format.Activity(s),
		agent:    safe.Line(strings.TrimSuffix(s.Agent, "-code")),
		place:    safe.Line(s.Project + " " + s.Branch),
		title:    safe.Line(format.SessionTitle(s)),
		news:     safe.VisibleLine(format.SessionNews(s)),
		lines:    format.ChangedLines(s),
	}
	if e.isHit() {
		row.place = safe.Line(s.Project)
		row.title = textual.Shorten(row.title, 30)
		row.news = fromFirstMatch(safe.Line(e.hit.Snippet), e.hit.Matched)
		row.lines = ""
	}
	return row
}

// fromFirstMatch starts a snippet shortly before its first match, which a narrow column would otherwise cut off.
func fromFirstMatch(snippet string, matched []string) string {
	const lead = 12
	first := len(snippet)
	for _, word := range matched {
		if at := strings.Index(snippet, word); at >= 0 {
			first = min(first, at)
		}
	}
	if first <= lead || first == len(snippet) {
		return snippet
	}
	start := first - lead
	if space := strings.IndexByte(snippet[start:first], ' '); space >= 0 {
		start += space + 1
	}
	return "…" + strings.ToValidUTF8(snippet[start:], "")
}

// columns is the width of each column. One of no width is left out.
type columns struct{ activity, agent, place, title, news, lines int }

// A row starts with the cursor and a sign, and ends with an age.
const signWidth, ageWidth = 3, 3

// columnsFor gives each short column what its widest cell needs, up to a share of the width. The title and the news
// divide the rest, and the title gets what the news does not need.
func columnsFor(rows []cells, width int) (c columns) {
	for _, row := range rows {
		c.activity = max(c.activity, lipgloss.Width(row.activity))
		c.agent = min(max(c.agent, lipgloss.Width(row.agent)), len("opencode"))
		c.place = min(max(c.place, lipgloss.Width(row.place)), width/6)
		c.title = max(c.title, lipgloss.Width(row.title))
		c.news = max(c.news, lipgloss.Width(row.news))
		c.lines = max(c.lines, lipgloss.Width(row.lines))
	}
	const narrow, roomy = 70, 110
	if width < narrow {
		c.lines = 0
	}
	gap := 1
	if width >= roomy {
		gap = 2
	}
	rest := width - signWidth - ageWidth
	for _, column := range []*int{&c.activity, &c.agent, &c.place, &c.lines} {
		if *column > 0 {
			*column += gap
			rest -= *column
		}
	}
	c.title = min(c.title+gap, max(rest/2+1, rest-c.news-gap))
	c.news = rest - c.title
	return c
}

// rowDrawer returns a function that draws the rows of one frame, with their columns aligned.
func (p *Pane) rowDrawer() func(i int, selected bool, width int) string {
	rows := make([]cells, len(p.list.Items))
	for i, e := range p.list.Items {
		rows[i] = cellsOf(e)
	}
	var widths columns
	return func(i int, selected bool, width int) string {
		if widths == (columns{}) {
			widths = columnsFor(rows, width)
		}
		return p.drawRow(p.list.Items[i], rows[i], widths, selected)
	}
}

func (p *Pane) drawRow(e entry, row cells, widths columns, selected bool) string {
	s := p.shell
	if row.news == "" {
		widths.title += widths.news
		widths.news = 0
	}
	sign, style := Sign(s, e.activity())
	if e.isRun() {
		sign, style = runs.StatusSign(s, e.run)
	}
	newsStyle := s.Dim
	if e.activity() == api.ActivityBlocked || e.activity() == api.ActivityFailed {
		newsStyle = style
	}
	news := newsStyle.Render(cell(row.news, widths.news))
	if e.isHit() {
		news = s.Highlight(cell(row.news, widths.news), s.Dim, e.hit.Matched)
	}
	marker, title := s.Pointer(selected, cell(row.title, widths.title))
	if e.activity() == api.ActivityEnded && !selected {
		title = s.Dim.Render(title)
	}
	added, removed, _ := strings.Cut(cell(row.lines, widths.lines), " ")
	lines := format.If(widths.lines > 0, s.Good.Render(added)+" "+s.Bad.Render(removed))

	return marker + style.Render(sign+" "+cell(row.activity, widths.activity)) +
		cell(row.agent, widths.agent) + s.Dim.Render(cell(row.place, widths.place)) +
		title + news + lines +
		s.Dim.Render(fmt.Sprintf("%*s", ageWidth, format.Age(time.Since(e.since()))))
}

// cell cuts or pads a text to a column, and ends it with a space.
func cell(text string, width int) string {
	if width <= 0 {
		return ""
	}
	return widget.Fit(text, width-1) + " "
}
