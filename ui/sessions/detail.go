package sessions

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	const advice = "C connects a coding agent, and n starts one. Each then shows here, with whether it needs you. " +
		"So does any run that a crash cuts off."
	listing := widget.Listing{
		Title: "Sessions",
		Draw:  p.rowDrawer(),
		Empty: "No agent has had a session yet.\n\n" + p.shell.Dim.Render(advice),
	}
	if unfollowed := p.shell.Unfollowed; len(unfollowed) > 0 {
		listing.Empty += "\n\n" + p.shell.Hint("i", "imports "+format.TranscriptsOf(unfollowed)+".")
	}
	if p.isSearching() {
		return p.viewHits(width, height)
	}
	live := slices.IndexFunc(p.list.Items, func(e entry) bool { return e.activity() == api.ActivityEnded })
	if live < 0 {
		live = len(p.list.Items)
	}
	// The list has room for every live session and a few others, but leaves the detail at least half of the pane.
	const endedRows = 3
	p.rows = min(max(live+1, endedRows, height/6), (height-3)/2)
	rows := min(len(p.list.Items), p.rows)
	if rows < len(p.list.Items) {
		listing.Count = fmt.Sprintf("%d of %d", p.list.Cursor()+1, len(p.list.Items))
	}
	return p.list.ViewStacked(width, height, rows, listing, p.detail)
}

func (p *Pane) viewHits(width, height int) string {
	listing := widget.Listing{
		Title: "History: " + safe.Line(p.question),
		Count: format.Count(len(p.list.Items), "session"),
		Draw:  p.rowDrawer(),
		Empty: format.If(!p.readers.hits.Busy(), "No session has that."),
	}
	if unfollowed := p.shell.Unfollowed; len(unfollowed) > 0 {
		listing.Notice = p.shell.Warn.Render("Not imported yet, which i does: " + format.TranscriptsOf(unfollowed))
	}
	return p.list.ViewStacked(width, height, min(len(p.list.Items), height/3), listing, p.detail)
}

func (p *Pane) detail(e entry, width int) widget.Detail {
	s := p.shell
	if e.isRun() {
		title := s.Strong.Render(e.run.Graph + " · interrupted")
		return widget.Detail{Subject: e.run.ID, Title: title, Text: p.renderRun(e.run, width)}
	}
	p.viewer.Hit = p.conversationAround
	render := func() string { return p.renderTab(e.session, width) }
	detail := widget.Detail{
		Subject: fmt.Sprint(e.session.ID, p.tab, e.hit.Event, e.hit.Matched),
		Title:   p.tabTitle(),
		Text:    p.body.Get(s, render, e.session.ID, p.tab, p.reads, p.viewer.Whole, width) + p.renderNow(e.session),
		Growing: p.tab == conversationTab && !e.isHit(),
		Focused: p.list.Zoomed,
	}
	if p.tab != conversationTab || p.conversation.Session != e.session.ID {
		return detail
	}
	if used := format.Usage(p.conversation.Usage); used != "" {
		detail.Title += s.Dim.Render(" · " + used)
	}
	if e.isHit() && p.conversationAround == e.hit.Event && p.viewer.HitRow >= 0 {
		detail.Spot = &widget.Spot{Row: p.viewer.HitRow, Words: e.hit.Matched}
	}
	return detail
}

func (p *Pane) tabTitle() string {
	s := p.shell
	labels := make([]string, tabs)
	for i, name := range tabNames {
		label := s.Dim.Render(name)
		if tab(i) == p.tab {
			label = s.Strong.Render("[" + name + "]")
		}
		labels[i] = s.Zone(lipgloss.Width(label), func(int) tea.Cmd { return p.showTab(tab(i)) }) + label
	}
	return strings.Join(labels, " ")
}

func (p *Pane) showTab(shown tab) tea.Cmd {
	p.tab = shown
	return p.readDetail()
}

// renderTab is empty until the tab has been read for this session.
func (p *Pane) renderTab(session api.Session, width int) string {
	s := p.shell
	switch {
	case p.detailErr != nil:
		return s.Bad.Render("✗ Cannot be read: ") + safe.Text(p.detailErr.Error())
	case p.tab == changesTab && p.diff.Session == session.ID:
		return p.renderDiff(session)
	case p.tab == briefTab && p.brief.Session == session.ID:
		return s.Facts(format.SessionFacts(session), width) + "\n\n" + s.Markdown(p.brief.Text, width, nil)
	case p.tab != conversationTab || p.conversation.Session != session.ID:
		return ""
	case len(p.conversation.Events) == 0:
		return s.Dim.Render("Nothing was asked or saved.")
	}
	return p.viewer.Render(s, p.conversation, width)
}

// renderNow ends the conversation of a session that is in a turn with what it waits for.
func (p *Pane) renderNow(session api.Session) string {
	s := p.shell
	switch {
	case p.tab != conversationTab:
		return ""
	case session.Approval != "":
		return "\n" + s.Warn.Render("      ◆ Needs you: "+safe.VisibleLine(session.Last)) + "  " + s.Hint("a", "answers")
	case asksUnseen(session):
		return "\n" + s.Warn.Render("      ◆ Asks in its terminal.") + "  " + s.Hint("t", "goes there")
	case format.Silence(session) != "":
		return "\n" + s.Dim.Render("      ● Working, "+format.Silence(session))
	}
	return ""
}

// uninformative starts the lines of a patch that only repeat its files' names.
var uninformative = []string{"index ", "--- a/", "--- /dev/null", "+++ b/", "+++ /dev/null"}

func (p *Pane) renderDiff(session api.Session) string {
	s := p.shell
	switch {
	case p.diff.Root == "":
		return s.Dim.Render(safe.Line(session.Directory) + " is in no git repository, so its changes are not known.")
	case p.diff.Patch == "":
		return s.Dim.Render("Nothing has changed in " + safe.Line(p.diff.Root) + " since its last commit.")
	}

	lines := []string{s.Dim.Render("Uncommitted in " + safe.Line(p.diff.Root) + ", by any agent or by you")}
	isInHeader := false
	for line := range strings.Lines(safe.Visible(p.diff.Patch)) {
		line = strings.TrimSuffix(line, "\n")
		startsWith := func(start string) bool { return strings.HasPrefix(line, start) }
		switch {
		case startsWith("diff --git "):
			isInHeader = true
			lines = append(lines, "", s.Strong.Render(line[strings.LastIndex(line, " b/")+len(" b/"):]))
		case isInHeader && slices.ContainsFunc(uninformative, startsWith):
			isInHeader = !startsWith("+++")
		default:
			lines = append(lines, s.Diff(line))
		}
	}
	if p.diff.IsCut {
		lines = append(lines, "", s.Warn.Render("The rest is too long to show; git diff has it."))
	}
	return strings.Join(lines, "\n")
}

func (p *Pane) renderRun(r api.Run, width int) string {
	text := p.shell.Facts([][]string{
		{"Run", r.ID},
		{"Started", format.Join(format.Moment(r.CreatedAt), "by "+r.Client)},
		{"Done", fmt.Sprintf("%d of %d nodes", r.NodesDone, r.NodesTotal)},
		{"Now", format.InterruptedRunFate(r)},
	}, width)
	if r.Hold != "" {
		text += "\n\nResuming it repeats no step that has finished."
	}
	return text
}
