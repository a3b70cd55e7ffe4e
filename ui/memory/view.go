package memory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	if p.tab == foldersTab {
		return p.folders.View(width, height, p.tabs)
	}
	if p.tab == reviewTab {
		return p.review.View(width, height, p.tabs)
	}
	listing := widget.Listing{
		Title:  p.listTitle(),
		Count:  p.count(),
		Width:  min(max(width*9/20, 27), 64),
		Tabs:   p.tabs,
		Above:  p.searchSummary(),
		Notice: p.captureNotice(),
		Rows:   1,
		Draw:   p.row,
		Empty:  p.whyEmpty(),
	}
	if p.shown.Query != "" || p.tab == todosTab || p.tab == locksTab {
		listing.Rows = 2
	}
	return p.list.ViewWith(width, height, listing, p.viewRecord)
}

// searchSummary names the filters that are on, and says what the search may have missed.
func (p *Pane) searchSummary() string {
	s := p.shell
	summary := ""
	if filters := p.filters(); filters != "" {
		summary = s.Accent.Render(filters)
	}
	if p.found.Caveat != "" && !p.found.Hybrid {
		summary += s.Dim.Render(format.If(summary != "", " · ") + "by words only")
	}
	if len(p.found.Elsewhere) > 0 {
		summary += s.Dim.Render(format.HitsElsewhere(p.found))
	}
	return summary
}

func (p *Pane) listTitle() string {
	switch {
	case p.shown.Prompts:
		return "Prompts"
	case p.shown.Deleted:
		return "Deleted"
	case p.shown.Superseded:
		return "Superseded"
	}
	return "Memory"
}

func (p *Pane) count() string {
	n := len(p.list.Items)
	switch {
	case n == 0:
		return ""
	case p.tab == todosTab || p.tab == locksTab:
		return fmt.Sprint(n, format.If(p.cut, "+"))
	case p.isWindowed():
		return fmt.Sprintf("%d of %d", p.shownOffset+p.list.Cursor()+1, p.found.Total)
	case n == maxFound && p.shown.Query != "":
		return fmt.Sprintf("best %d", n)
	default:
		return fmt.Sprint(n)
	}
}

func (p *Pane) whyEmpty() string {
	if p.narrowed() {
		return "Nothing matches. " + p.shell.Hint("esc", "clears the filter.")
	}
	var reason, advice string
	switch p.tab {
	case todosTab:
		reason = "There are no todos."
		advice = "Agents keep todos with the tools todo_list and todo, in the knowledge toolset."
	case locksTab:
		reason = "Nothing is locked."
		advice = "An agent claims a task with memory_lock, so that no other agent takes it."
	case filesTab:
		reason = "No file is indexed."
		advice = "Under Folders, n indexes a folder."
	default:
		reason = "No agent has saved a note yet."
		advice = "C connects an agent, which then saves what it learns. n writes a note, and I imports notes."
	}
	return reason + "\n\n" + p.shell.Dim.Render(advice)
}

func nameOf(r api.Record) string { return safe.Line(api.Label(r)) }

func (p *Pane) row(i int, selected bool, width int) string {
	const nextLine = "\n   "
	s := p.shell
	hit := p.list.Items[i]
	row := p.titleLine(hit, selected, width)
	switch {
	case p.tab == todosTab && hit.Class == api.ClassTodo:
		status := jsonval.Text(api.PropertyMap(hit.Properties)["status"])
		row += nextLine + s.Dim.Render(safe.Line(format.Join(status, "in no list")))
	case p.tab == todosTab:
		archived := format.If(api.PropertyMap(hit.Properties)["archived"] == true, " archived")
		row += nextLine + p.progress(p.entries[hit.ID].Todos, min(width/3, 16)) + s.Dim.Render(archived)
	case p.tab == locksTab:
		row += nextLine + s.Dim.Render(safe.Line(format.LockLabel(p.entries[hit.ID].Lock)))
	case p.shown.Query != "":
		snippet := fromFirstMatch(headingMarks.ReplaceAllString(safe.Line(hit.Snippet), "$1"), hit.Matched, width/2)
		row += nextLine + s.Highlight(snippet, s.Dim, hit.Matched)
	}
	return row
}

// titleLine draws the first line of a row.
func (p *Pane) titleLine(hit api.Hit, selected bool, width int) string {
	s := p.shell
	marker, _ := s.Pointer(selected, "")
	if hit.Pinned {
		marker += s.Warn.Render("★")
	} else {
		marker += " "
	}

	var facts string
	if width >= 50 && p.shown.Project == "" {
		facts = fmt.Sprintf("%.14s ", safe.Line(hit.Project))
	}
	switch {
	case hit.SupersededBy != 0:
		facts = fmt.Sprintf("→#%d ", hit.SupersededBy)
	case hit.OlderThan != nil:
		facts = "older "
	}
	facts += fmt.Sprintf("%3s", format.Age(time.Since(hit.UpdatedAt)))

	style := themes.Style{}
	if selected {
		style = s.Accent.Bolded()
	} else if hit.SupersededBy != 0 {
		style = s.Dim
	}
	name := s.Highlight(safe.Line(cmp.Or(hit.Title, hit.Snippet, api.Label(hit.Record))), style, hit.Matched)
	excess := lipgloss.Width(name) + lipgloss.Width(facts) + 3 - width
	if excess > 0 && hit.Kind == api.KindFile { // the end of a path tells most
		name = ansi.TruncateLeft(name, excess+1, "…")
	}
	return widget.Spread(marker+name, s.Dim.Render(facts), width)
}

// headingMarks are those of Markdown, in a text that has been put on one line.
var headingMarks = regexp.MustCompile(`(^| )#{1,6} `)

func holdsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// fromFirstMatch drops the start of a snippet whose first match would be out of view.
func fromFirstMatch(snippet string, matched []string, inView int) string {
	fields := strings.Fields(snippet)
	first := slices.IndexFunc(fields, func(field string) bool { return holdsAny(field, matched) })
	if first < 2 || lipgloss.Width(strings.Join(fields[:first], " ")) < inView {
		return snippet
	}
	return "…" + strings.Join(fields[first-1:], " ")
}
