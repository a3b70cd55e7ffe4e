package memory

import (
	"cmp"
	"fmt"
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
	listing := widget.Listing{
		Title:  p.listTitle(),
		Count:  p.count(),
		Width:  min(max(width*2/5, 27), 64),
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

// viewRecord draws the record that was last read, which is not the selected hit once a link has been followed.
func (p *Pane) viewRecord(hit api.Hit, width, height int) string {
	s := p.shell
	record := p.record
	if record.ID == 0 {
		return s.Box(width, widget.Section{Height: height - 2})
	}
	if hit.ID != record.ID {
		hit.Chunk = nil
	}
	inside := widget.Inside(width)
	render := func() string { return p.render(record, hit, inside) }
	detail := widget.Detail{
		Subject: fmt.Sprint(record.ID),
		Title:   s.Dim.Render(breadcrumbs(hit.ID, p.trail)) + s.Strong.Render(fmt.Sprintf("#%d", record.ID)),
		Text:    p.body.Get(s, render, p.reads, inside, p.plain, fmt.Sprint(hit.Matched), format.LockLabel(record.Lock)),
		Focused: p.list.Zoomed,
	}
	return s.Box(width, p.list.DetailSection(detail, width, height-2))
}

// breadcrumbs names the last three records that were passed on the way from start to the end of a trail.
func breadcrumbs(start int64, trail []int64) string {
	passed := append([]int64{start}, trail...)[:len(trail)]
	var text strings.Builder
	for _, id := range passed[max(len(passed)-3, 0):] {
		fmt.Fprintf(&text, "#%d › ", id)
	}
	return text.String()
}

func (p *Pane) listTitle() string {
	title := "Memory"
	if p.shown.Prompts {
		title = "Prompts"
	} else if p.shown.Deleted {
		title = "Deleted"
	}
	return title
}

func (p *Pane) count() string {
	switch n := len(p.list.Items); {
	case n == 0:
		return ""
	case p.tab == todosTab || p.tab == locksTab:
		return fmt.Sprint(n, format.If(p.cut, "+"))
	case n == maxListed:
		return fmt.Sprintf("latest %d", n)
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
	why := [...][2]string{
		notesTab: {"No agent has saved a note yet.", "C connects an agent, which then saves what it learns. I imports Engram's notes."},
		todosTab: {"There is no todo.", "Agents keep them with todo_list and todo, of the toolset knowledge."},
		locksTab: {"Nothing is locked.", "An agent claims a task with memory_lock, so that no other takes it."},
		filesTab: {"No file is indexed.", "Under Folders, n indexes a folder."},
	}[p.tab]
	return why[0] + "\n\n" + p.shell.Dim.Render(why[1])
}

func nameOf(r api.Record) string { return safe.Line(api.Label(r)) }

func (p *Pane) row(i int, selected bool, width int) string {
	s, hit, style := p.shell, p.list.Items[i], themes.Style{}
	marker, _ := s.Pointer(selected, "")
	if selected {
		style = s.Accent.Bolded()
	}
	if hit.Pinned {
		marker += s.Warn.Render("★")
	} else {
		marker += " "
	}
	var facts string
	if width >= 50 && p.shown.Project == "" {
		facts = fmt.Sprintf("%.14s ", safe.Line(hit.Project))
	}
	facts += fmt.Sprintf("%3s", format.Age(time.Since(hit.UpdatedAt)))
	name := s.Highlight(safe.Line(cmp.Or(hit.Title, hit.Snippet, api.Label(hit.Record))), style, hit.Matched)
	if over := lipgloss.Width(name) + len(facts) + 3 - width; over > 0 && hit.Kind == api.KindFile { // the end of a path tells most
		name = ansi.TruncateLeft(name, over+1, "…")
	}
	row := widget.Spread(marker+name, s.Dim.Render(facts), width)
	switch entry := p.entries[hit.ID]; {
	case p.tab == todosTab && hit.Class == api.ClassTodo:
		row += "\n   " + s.Dim.Render(safe.Line(format.Join(jsonval.Text(api.Members(hit.Properties)["status"]), "in no list")))
	case p.tab == todosTab:
		row += "\n   " + p.progress(entry.Todos, min(width/3, 16)) + s.Dim.Render(format.If(api.Members(hit.Properties)["archived"] == true, " archived"))
	case p.tab == locksTab:
		row += "\n   " + s.Dim.Render(safe.Line(format.LockLabel(entry.Lock)))
	case p.shown.Query != "":
		row += "\n   " + s.Highlight(fromFirstMatch(safe.Line(hit.Snippet), hit.Matched, width/2), s.Dim, hit.Matched)
	}
	return row
}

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

// numbered sets out the lines of a file.
func (p *Pane) numbered(text string, first int, matched []string) string {
	s, lines := p.shell, strings.Split(strings.TrimRight(safe.Text(text), "\n"), "\n")
	for i, line := range lines {
		lines[i] = s.Dim.Render(fmt.Sprintf("%4d ", first+i)) + s.Highlight(line, themes.Style{}, matched)
	}
	return strings.Join(lines, "\n")
}

// renderFile gives the part that was found, and then as much of the whole as is quick to draw.
func (p *Pane) renderFile(r api.RecordDetail, hit api.Hit, width int) string {
	const mostShown = 64 << 10
	s, parts := p.shell, []string{p.shell.Strong.Render(safe.Line(r.Title))}
	if c := hit.Chunk; c != nil && len(c.Text) < len(r.Content) {
		lines := strings.SplitAfter(c.Text, "\n")
		const lead = 5 // lines before the first that matches, which must be in view
		skipped := max(slices.IndexFunc(lines, func(line string) bool { return holdsAny(line, hit.Matched) })-lead, 0)
		parts = append(parts, p.numbered(strings.Join(lines[skipped:], ""), c.FirstLine+skipped, hit.Matched))
	}
	parts = append(parts, p.renderLinks(r, width)...)
	parts = append(parts, s.Facts(append(format.RecordFacts(r.Record), []string{"Lock", format.LockLabel(r.Lock)}), width),
		s.Rule("From its start", width)+"\n"+p.numbered(r.Content[:min(len(r.Content), mostShown)], 1, hit.Matched))
	if len(r.Content) > mostShown {
		parts = append(parts, s.Dim.Render("The rest is in the file."))
	}
	return strings.Join(parts, "\n\n")
}

func (p *Pane) render(r api.RecordDetail, hit api.Hit, width int) string {
	s, matched := p.shell, hit.Matched
	if r.Kind == api.KindFile {
		return p.renderFile(r, hit, width)
	}
	text := func(title, content string, properties api.Properties) string {
		body := s.Highlight(safe.Text(content), themes.Style{}, matched)
		if !p.plain {
			body = s.Markdown(content, width, matched)
		}
		parts := []string{s.Highlight(safe.Line(title), s.Strong, matched), body, format.Lines(format.Properties(properties), func(row []string) string {
			return s.Dim.Render(safe.Line(row[0])+": ") + s.Highlight(safe.Text(row[1]), themes.Style{}, matched)
		})}
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	}
	parts := append([]string{text(r.Title, r.Content, r.Properties)}, p.renderLinks(r, width)...)
	parts = append(parts, s.Rule("Origin", width)+"\n"+s.Facts(append(format.RecordFacts(r.Record), []string{"Lock", format.LockLabel(r.Lock)}), width))
	if len(r.Before)+len(r.After) > 0 {
		lines := []string{s.Rule("Around it, in its session", width)}
		for _, near := range slices.Concat(r.Before, []api.Record{r.Record}, r.After) {
			marker, name := s.Pointer(near.ID == r.ID, nameOf(near))
			lines = append(lines, widget.Fit(marker+s.Dim.Render(near.CreatedAt.Local().Format("15:04 "))+name, width))
		}
		parts = append(parts, strings.Join(lines, "\n"))
	}
	const mostRevisions = 20
	for _, old := range r.Revisions[:min(len(r.Revisions), mostRevisions)] {
		parts = append(parts, s.Rule(safe.Line(format.RevisionLabel(old)), width)+"\n"+text(old.Title, old.Content, old.Properties))
	}
	if more := len(r.Revisions) - mostRevisions; more > 0 {
		parts = append(parts, s.Dim.Render(fmt.Sprintf("`mimir-tui memory show %d` has %d older revisions.", r.ID, more)))
	}
	return strings.Join(parts, "\n\n")
}
