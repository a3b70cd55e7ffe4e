package sessions

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/runs"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	listing := widget.Listing{
		Title: "Sessions",
		Width: min(max(width/3, 27), 56),
		Draw:  p.row,
		Empty: "No agent has had a session yet.\n\n" +
			p.shell.Dim.Render("C connects an agent, whose sessions then show here. So does any run that a crash cuts off."),
	}
	return p.list.View(width, height, listing, p.detail)
}

func (p *Pane) detail(e entry, width int) widget.Detail {
	s := p.shell
	title := format.Join(safe.Line(e.session.Project), string(e.session.State))
	text := "" // until the selected session has been read
	switch {
	case e.isRun():
		title = e.run.Graph + " · interrupted"
		text = p.renderRun(e.run, width)
	case p.briefing && p.brief.Session == e.session.ID:
		text = p.body.Get(s, func() string { return s.Markdown(p.brief.Text, width, nil) }, p.brief.Text, width)
	case !p.briefing && p.session.ID == e.session.ID:
		text = p.body.Get(s, func() string { return p.render(p.session, width) }, p.reads, width)
	}
	return widget.Detail{
		Subject: fmt.Sprint(p.list.ID(e), p.briefing),
		Title:   s.Strong.Render(title),
		Text:    text,
		Growing: e.session.State == api.SessionLive && !p.briefing,
		Focused: p.list.Zoomed,
	}
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	e := p.list.Items[i]
	sign := s.Dim.Render("○")
	name := cmp.Or(e.session.Project, e.session.ID)
	summary := format.Join(e.session.Agent, e.session.Summary)
	switch {
	case e.isRun():
		runSign, style := runs.StatusSign(s, e.run)
		sign = style.Render(runSign)
		name = e.run.Graph
		summary = "interrupted run"
	case e.session.Loose:
		sign = s.Dim.Render("·")
		summary = "saves outside any session"
	case e.session.State == api.SessionLive:
		sign = s.Good.Render("●")
	case e.session.State == api.SessionAbandoned:
		sign = s.Warn.Render("!")
		summary = format.Join(string(e.session.State), summary)
	}
	if width-lipgloss.Width(name) < 18 { // too little room for a word
		summary = ""
	}

	marker, name := s.Pointer(selected, safe.Line(name))
	age := s.Dim.Render(format.Age(time.Since(e.at())))
	return widget.Spread(marker+sign+" "+name+" "+s.Dim.Render(safe.Line(summary)), age, width)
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

// excerpt returns the first letters of a text, safe to draw.
func excerpt(text string, letters int) string {
	if start := fmt.Sprintf("%.*s", letters, text); start != text {
		return safe.Text(start) + "…"
	}
	return safe.Text(text)
}

// render gives each summary in full, and the start of each prompt and note.
func (p *Pane) render(session api.SessionDetail, width int) string {
	const promptLetters, noteLetters = 600, 200
	s := p.shell
	parts := []string{s.Facts(format.SessionFacts(session.Session), width)}
	for _, r := range session.Records {
		label := safe.Line(format.SessionRecordLabel(r))
		switch {
		case format.IsSummary(r):
			parts = append(parts, s.Rule(label, width)+"\n"+s.Markdown(r.Content, width, nil))
		case r.Kind == api.KindPrompt:
			parts = append(parts, s.Accent.Render(label)+"\n"+excerpt(r.Content, promptLetters))
		default:
			parts = append(parts, s.Good.Render(label)+"\n"+s.Dim.Render(safe.Line(excerpt(r.Content, noteLetters))))
		}
	}
	if len(session.Records) == 0 {
		parts = append(parts, s.Dim.Render("Nothing was asked or saved."))
	}
	return strings.Join(parts, "\n\n")
}
