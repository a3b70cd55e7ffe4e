package approvals

import (
	"strings"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

func (p *Pane) render(a api.Approval, width int) string {
	s := p.shell
	var texts []string
	for _, part := range format.ApprovalParts(a) {
		switch {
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
	return strings.Join(texts, "\n\n")
}

func (p *Pane) viewApproval(a api.Approval, width, height int) string {
	s, inside := p.shell, widget.Inside(width)
	_, style := look(s, a)
	outcomes := widget.Section{Title: style.Render(format.ApprovalStatus(a))}
	if yes, no := format.ApprovalOutcomes(a); format.IsPending(a) {
		granted := "If approved: "
		if needsReply(a) {
			granted = "If answered: "
		}
		outcomes.Lines, outcomes.Height = []string{s.Good.Render(granted) + yes, s.Bad.Render("If rejected: ") + no}, 2
	}
	text := p.body.Get(s, func() string { return p.render(a, inside) }, a.ID, p.reads, inside, p.plain)
	body := p.pager.Section(s, a.ID, text, false, inside, height-3-outcomes.Height)
	// Beside the outcomes, where a long title cannot crowd out that there is more to read.
	outcomes.Aside = s.Warn.Render(p.pager.Position())
	if body.Title, body.Aside = s.Strong.Render(format.ApprovalHeading(a)), s.Dim.Render(a.RunID); a.RunID == "" {
		body.Aside = s.Dim.Render(safe.VisibleLine(a.Ask.Project))
	}
	return s.Box(width, body, outcomes)
}
