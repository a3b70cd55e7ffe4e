package memory

import (
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// maxPreviewed is how many copies a preview sets out.
const maxPreviewed = 2000

// doSlow is widget.Do for a call that may take a while, which the pane says meanwhile.
func doSlow[In, Out any](p *Pane, doing string, o op.Op[In, Out], in In, then func(Out) tea.Cmd) tea.Cmd {
	p.busy = doing
	return widget.Do(p.shell, o, in, func(out Out, err error) tea.Cmd {
		if p.busy = ""; err != nil {
			p.shell.Ask("That failed", safe.Text(err.Error()))
			return nil
		}
		return then(out)
	})
}

func (p *Pane) askWhatToRedact() {
	text := &widget.Field{Label: "Text to erase wherever it is stored, in any case", Lines: 3}
	p.shell.Open(&widget.Form{Title: "Redact a text", Verb: "preview", Fields: []*widget.Field{text}, Submit: func(done func(error)) tea.Cmd {
		in := api.Redaction{Texts: []string{text.Text}}
		return widget.Do(p.shell, api.Redact, in, func(found api.Copies, err error) tea.Cmd {
			if done(err); err == nil {
				p.confirm(in, found)
			}
			return nil
		})
	}})
}

func (p *Pane) preview(in api.Redaction) tea.Cmd {
	return doSlow(p, "Looking for every copy…", api.Redact, in, func(found api.Copies) tea.Cmd {
		p.confirm(in, found)
		return nil
	})
}

func (p *Pane) confirm(in api.Redaction, found api.Copies) {
	s := p.shell
	var body strings.Builder
	for _, c := range found.Copies[:min(len(found.Copies), maxPreviewed)] {
		fmt.Fprintf(&body, "%s\n  %s\n", s.Strong.Render(safe.Line(c.Place())), s.Highlight(safe.Line(c.Excerpt), s.Dim, []string{api.RedactedMark}))
	}
	switch more := len(found.Copies) - maxPreviewed; {
	case more > 0:
		fmt.Fprintf(&body, "and %d more, which `mimir-tui memory redact` lists\n", more)
	case len(found.Copies) == 0:
		body.WriteString("No copy was found. Erasing still clears what deleted text may have left in the store's files.\n")
	}
	title := fmt.Sprintf("Erase it from %s? This cannot be undone", format.Count(len(found.Copies), "place"))
	text := explainKeepingOut(in) + "\n\n" + body.String() + "\n" + format.RedactionLimits(found)
	s.Confirm(title, text,
		widget.Bind("y", "erase and keep out", func() tea.Cmd { return p.erase(in) }),
		widget.Bind("o", "erase only", func() tea.Cmd {
			in.AllowAgain = true
			return p.erase(in)
		}),
	)
}

// explainKeepingOut says how the two answers to a preview differ.
func explainKeepingOut(in api.Redaction) string {
	subject := "this text"
	switch {
	case len(in.Records) > 0:
		subject = "the record's content (if 20 characters or more)"
	case len(in.Texts) > 1:
		subject = "each text"
	}
	return "With y, Mimir also keeps " + subject + " out of all that is saved later. With o, it can be saved again."
}

func (p *Pane) erase(in api.Redaction) tea.Cmd {
	in.Confirm = true
	return doSlow(p, "Erasing…", api.Redact, in, func(erased api.Copies) tea.Cmd {
		p.shell.Report("erased from "+format.Count(len(erased.Copies), "place"), nil)
		if len(erased.Stuck) > 0 {
			p.shell.Ask("Erased, but not everywhere", format.RedactionLimits(erased))
		}
		if len(in.Texts) > 0 { // it may be what was searched for
			p.search.Query = ""
		}
		return p.find()
	})
}

func (p *Pane) scan() tea.Cmd {
	return doSlow(p, "Scanning for keys and tokens…", api.ScanForSecrets, op.None{}, func(scan api.Suspects) tea.Cmd {
		if len(scan.Suspects) == 0 {
			p.shell.Report("nothing looks like a key or a token", nil)
			return nil
		}
		var (
			choices []widget.Choice
			all     api.Redaction
		)
		for i, suspect := range scan.Suspects {
			all.Texts = append(all.Texts, suspect.Text)
			choices = append(choices, widget.Choice{
				Name: fmt.Sprintf("%d. %s %s", i+1, suspect.Rule, suspect.Hint), Detail: "In " + format.FirstPlaces(suspect.Places),
				Choose: func() tea.Cmd { return p.preview(api.Redaction{Texts: []string{suspect.Text}}) },
			})
		}
		if len(choices) > 1 {
			choices = append(choices, widget.Choice{Name: "all of them", Choose: func() tea.Cmd { return p.preview(all) }})
		}
		p.shell.Pick("Likely secrets: choose one to preview its redaction")(choices)
		return nil
	})
}

func (p *Pane) showAudit() tea.Cmd {
	s := p.shell
	return doSlow(p, "", api.ListRedactions, api.Limit{Limit: 200}, func(audit api.Audit) tea.Cmd {
		lines := []string{"Nothing has been redacted."}
		if len(audit.Redactions) > 0 {
			lines = nil
		}
		for _, entry := range audit.Redactions {
			lines = append(lines, s.Strong.Render(format.Join(format.Moment(entry.At), "by "+safe.Line(entry.Author))), "  "+format.FirstPlaces(entry.Places))
		}
		s.Ask("Redactions", strings.Join(lines, "\n"))
		return nil
	})
}
