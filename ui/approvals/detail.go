package approvals

import (
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

func (p *Pane) render(a api.Approval, width int) string {
	s := p.shell
	var texts, columns []string
	for _, part := range format.ApprovalParts(a) {
		switch {
		case part.Form == format.DiffColumn:
			columns = append(columns, s.Strong.Render(part.Label)+"\n"+s.Diff(part.Text))
			continue
		case part.Form == format.Diff:
			part.Text = s.Diff(part.Text)
		case part.Form == format.Code:
			part.Text = s.Code(part.Text)
		case part.Form == format.ExactProse && !p.plain:
			part.Text = s.Blocks(part.Text, width)
		case part.Form == format.Prose && !p.plain:
			part.Text = s.Markdown(part.Text, width, nil)
		}
		if part.Label != "" {
			part.Text = s.Dim.Render(part.Label) + "\n" + part.Text
		}
		texts = append(texts, part.Text)
	}
	if len(columns) > 0 {
		texts = append(texts, sideBySide(columns, width))
	}
	return strings.Join(texts, "\n\n")
}

// sideBySide sets texts next to each other, in as many rows as their least width calls for.
func sideBySide(texts []string, width int) string {
	const (
		leastWidth = 26
		gap        = 2
	)
	perRow := max(min(width/leastWidth, len(texts)), 1)
	columnWidth := width / perRow
	var rows []string
	for row := range slices.Chunk(texts, perRow) {
		var wrapped []string
		for _, text := range row {
			wrapped = append(wrapped, strings.Join(widget.Wrap(text, max(columnWidth-gap, 1)), "\n"))
		}
		rows = append(rows, widget.Columns(wrapped, columnWidth, width))
	}
	return strings.Join(rows, "\n\n")
}

func (p *Pane) viewApproval(listed api.Approval, width, height int) string {
	s := p.shell
	a := p.unabridged(listed)
	inside := widget.Inside(width)
	outcomes := p.outcomesSection(a)

	detail := widget.Detail{
		Subject: a.ID,
		Title:   s.Strong.Render(format.ApprovalHeading(a)),
		Text:    p.body.Get(s, func() string { return p.render(a, inside) }, a.ID, p.reads, inside, p.plain),
	}
	body := p.list.DetailSection(detail, width, height-3-outcomes.Height)
	body.Aside = s.Dim.Render(a.RunID)
	if a.Kind().IsOutsideRuns() {
		body.Aside = s.Dim.Render(safe.VisibleLine(format.Join(a.Ask.Project, a.SessionTitle)))
	}

	// The position goes beside the outcomes, where a long title cannot hide that there is more to read.
	outcomes.Aside = s.Warn.Render(p.list.Pager.Position())
	return s.Box(width, body, outcomes)
}

// outcomesSection gives the status of an approval and, while it is pending, what follows each decision.
func (p *Pane) outcomesSection(a api.Approval) widget.Section {
	s := p.shell
	_, style := statusSign(s, a)
	section := widget.Section{Title: style.Render(format.ApprovalStatus(a))}
	if !format.IsPending(a) {
		return section
	}
	if a.InTerminal {
		section.Lines = []string{"It can only be answered there. " + s.Hint("t", "goes there.")}
		section.Height = len(section.Lines)
		return section
	}
	granted := "If approved: "
	if needsReply(a) {
		granted = "If answered: "
	}
	yes, no := format.ApprovalOutcomes(a)
	section.Lines = []string{s.Good.Render(granted) + yes, s.Bad.Render("If rejected: ") + no}
	section.Height = len(section.Lines)
	return section
}
