package memory

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// viewRecord draws the record that was last read, which is not the selected hit once a link has been followed.
func (p *Pane) viewRecord(hit api.Hit, width, height int) string {
	s := p.shell
	record := p.record
	if record.ID == 0 {
		return s.Box(width, widget.Section{Height: height - 2})
	}
	if hit.ID != record.ID {
		hit.Chunk = nil
		hit.OlderThan = nil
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

// render gives a record's text, links, origin, neighbours and earlier revisions.
func (p *Pane) render(r api.RecordDetail, hit api.Hit, width int) string {
	const maxRevisions = 20
	if r.Kind == api.KindFile {
		return p.renderFile(r, hit, width)
	}
	s := p.shell
	sections := []string{p.renderText(r.Title, r.Content, r.Properties, hit.Matched, width)}
	staleness := api.Hit{Record: r.Record, OlderThan: hit.OlderThan, SaidSince: hit.SaidSince}.Staleness(time.Local)
	if staleness != "" {
		sections = slices.Insert(sections, 0, s.Warn.Render("This note is "+staleness+"."))
	}
	sections = append(sections, p.renderLinks(r, width)...)
	sections = append(sections, s.Rule("Origin", width)+"\n"+p.facts(r, width))
	if len(r.Readers) > 0 {
		sections = append(sections, p.renderReaders(r.Readers, width))
	}
	if len(r.Before)+len(r.After) > 0 {
		sections = append(sections, p.renderNeighbours(r, width))
	}

	for _, old := range r.Revisions[:min(len(r.Revisions), maxRevisions)] {
		heading := s.Rule(safe.Line(format.RevisionLabel(old)), width)
		sections = append(sections, heading+"\n"+p.renderText(old.Title, old.Content, old.Properties, hit.Matched, width))
	}
	if more := len(r.Revisions) - maxRevisions; more > 0 {
		advice := fmt.Sprintf("`mimir-tui memory show %d` has %d older revisions.", r.ID, more)
		sections = append(sections, s.Dim.Render(advice))
	}
	return strings.Join(sections, "\n\n")
}

// renderText draws one revision of a record, with the matched words highlighted.
func (p *Pane) renderText(title, content string, properties api.Properties, matched []string, width int) string {
	s := p.shell
	var body string
	if p.plain {
		body = s.Highlight(safe.Text(content), themes.Style{}, matched)
	} else {
		body = s.Markdown(content, width, matched)
	}
	if content == title { // as in a note that was captured from one line
		body = ""
	}
	propertyLines := format.Lines(format.Properties(properties), func(row []string) string {
		return s.Dim.Render(safe.Line(row[0])+": ") + s.Highlight(safe.Text(row[1]), themes.Style{}, matched)
	})
	parts := []string{s.Highlight(safe.Line(title), s.Strong, matched), body, propertyLines}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func (p *Pane) facts(r api.RecordDetail, width int) string {
	rows := append(format.RecordFacts(r.Record), []string{"Lock", format.LockLabel(r.Lock)})
	return p.shell.Facts(rows, width)
}

func (p *Pane) renderReaders(readers []api.Reader, width int) string {
	const shown = 12
	s := p.shell
	lines := []string{s.Rule("Who was told", width)}
	for _, reader := range readers[:min(len(readers), shown)] {
		lines = append(lines, safe.Line(format.ReaderLabel(reader)))
	}
	if more := len(readers) - shown; more > 0 {
		lines = append(lines, s.Dim.Render(fmt.Sprintf("and %d more, which `mimir-tui memory show` lists", more)))
	}
	return strings.Join(lines, "\n")
}

func (p *Pane) renderNeighbours(r api.RecordDetail, width int) string {
	s := p.shell
	lines := []string{s.Rule("Around it, in its session", width)}
	for _, near := range slices.Concat(r.Before, []api.Record{r.Record}, r.After) {
		marker, name := s.Pointer(near.ID == r.ID, nameOf(near))
		lines = append(lines, widget.Fit(marker+s.Dim.Render(near.CreatedAt.Local().Format(" 15:04 "))+name, width))
	}
	return strings.Join(lines, "\n")
}

// renderFile gives the part of a file that was found, and then as much of the file as is quick to draw.
func (p *Pane) renderFile(r api.RecordDetail, hit api.Hit, width int) string {
	const maxShownBytes = 64 << 10
	s := p.shell
	sections := []string{s.Strong.Render(safe.Line(r.Title))}

	if chunk := hit.Chunk; chunk != nil && len(chunk.Text) < len(r.Content) {
		const linesBeforeMatch = 5 // few enough that the first match is in view
		lines := strings.SplitAfter(chunk.Text, "\n")
		firstMatch := slices.IndexFunc(lines, func(line string) bool { return holdsAny(line, hit.Matched) })
		skipped := max(firstMatch-linesBeforeMatch, 0)
		sections = append(sections, p.numbered(strings.Join(lines[skipped:], ""), chunk.FirstLine+skipped, hit.Matched))
	}

	start := p.numbered(r.Content[:min(len(r.Content), maxShownBytes)], 1, hit.Matched)
	sections = append(sections, p.renderLinks(r, width)...)
	sections = append(sections, p.facts(r, width), s.Rule("From its start", width)+"\n"+start)
	if len(r.Content) > maxShownBytes {
		sections = append(sections, s.Dim.Render("The rest is in the file."))
	}
	return strings.Join(sections, "\n\n")
}

// numbered draws lines of a file with their numbers, counting from first.
func (p *Pane) numbered(text string, first int, matched []string) string {
	s := p.shell
	lines := strings.Split(strings.TrimRight(safe.Text(text), "\n"), "\n")
	for i, line := range lines {
		lines[i] = s.Dim.Render(fmt.Sprintf("%4d ", first+i)) + s.Highlight(line, themes.Style{}, matched)
	}
	return strings.Join(lines, "\n")
}
