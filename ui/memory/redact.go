package memory

import (
	"cmp"
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// maxPreviewed is how many copies a preview lists.
const maxPreviewed = 2000

// doSlow is widget.Do for a call that may take a while, during which the pane shows a notice.
func doSlow[In, Out any](p *Pane, doing string, o op.Op[In, Out], in In, then func(Out) tea.Cmd) tea.Cmd {
	p.busy = doing
	return widget.Do(p.shell, o, in, func(out Out, err error) tea.Cmd {
		p.busy = ""
		if err != nil {
			p.shell.Ask("That failed", safe.Text(err.Error()))
			return nil
		}
		return then(out)
	})
}

func (p *Pane) askWhatToRedact() {
	text := &widget.Field{Label: "Text to erase wherever it is stored, in any case", Lines: 3}
	submit := func(done func(error)) tea.Cmd { return p.previewText(text.Text, done) }
	p.shell.Open(&widget.Form{Title: "Redact a text", Verb: "preview", Fields: []*widget.Field{text}, Submit: submit})
}

// previewText is preview from a form, which stays open and shows the error if there is one.
func (p *Pane) previewText(text string, done func(error)) tea.Cmd {
	in := api.Redaction{Texts: []string{text}}
	return widget.Do(p.shell, api.Redact, in, func(found api.Copies, err error) tea.Cmd {
		done(err)
		if err == nil {
			p.confirm(in, found)
		}
		return nil
	})
}

func (p *Pane) preview(in api.Redaction) tea.Cmd {
	return doSlow(p, "Looking for every copy…", api.Redact, in, func(found api.Copies) tea.Cmd {
		p.confirm(in, found)
		return nil
	})
}

func (p *Pane) confirm(in api.Redaction, found api.Copies) {
	title := fmt.Sprintf("Erase it from %s? This cannot be undone", format.Count(len(found.Copies), "place"))
	text := explainKeepingOut(in) + "\n\n" + p.listCopies(found) + "\n" + format.RedactionLimits(found)
	eraseOnly := in
	eraseOnly.AllowAgain = true
	p.shell.Confirm(title, text,
		widget.Bind("y", "erase and keep out", func() tea.Cmd { return p.erase(in) }),
		widget.Bind("o", "erase only", func() tea.Cmd { return p.erase(eraseOnly) }),
	)
}

func (p *Pane) listCopies(found api.Copies) string {
	if len(found.Copies) == 0 {
		return "No copy was found. Erasing still clears what deleted text may have left in the store's files.\n"
	}
	s := p.shell
	var list strings.Builder
	for _, c := range found.Copies[:min(len(found.Copies), maxPreviewed)] {
		excerpt := s.Highlight(safe.Line(c.Excerpt), s.Dim, []string{api.RedactedMark})
		fmt.Fprintf(&list, "%s\n  %s\n", s.Strong.Render(safe.Line(c.Location())), excerpt)
	}
	if more := len(found.Copies) - maxPreviewed; more > 0 {
		fmt.Fprintf(&list, "and %d more, which `mimir-tui memory redact` lists\n", more)
	}
	return list.String()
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
		if len(in.Texts) > 0 { // the query may hold the erased text
			p.search.Query = ""
		}
		return p.find()
	})
}

func (p *Pane) scan() tea.Cmd {
	return doSlow(p, "Scanning for keys and tokens…", api.ScanForSecrets, op.None{}, p.pickSecret)
}

func (p *Pane) pickSecret(scan api.Suspects) tea.Cmd {
	if len(scan.Suspects) == 0 {
		p.shell.Report("nothing looks like a key or a token", nil)
		return nil
	}
	var choices []widget.Choice
	var all api.Redaction
	for i, suspect := range scan.Suspects {
		all.Texts = append(all.Texts, suspect.Text)
		choices = append(choices, widget.Choice{
			Name:   fmt.Sprintf("%d. %s %s", i+1, suspect.Rule, suspect.Hint),
			Detail: "In " + format.FirstPlaces(suspect.Places),
			Choose: func() tea.Cmd { return p.preview(api.Redaction{Texts: []string{suspect.Text}}) },
		})
	}
	if len(choices) > 1 {
		choices = append(choices, widget.Choice{Name: "all of them", Choose: func() tea.Cmd { return p.preview(all) }})
	}
	p.shell.Pick("Likely secrets: choose one to preview its redaction")(choices)
	return nil
}

func (p *Pane) showAudit() tea.Cmd {
	s := p.shell
	return doSlow(p, "", api.ListRedactions, api.Limit{Limit: 200}, func(audit api.Audit) tea.Cmd {
		var lines []string
		for _, entry := range audit.Redactions {
			heading := format.Join(format.Moment(entry.At), "by "+safe.Line(entry.Author))
			lines = append(lines, s.Strong.Render(heading), "  "+format.FirstPlaces(entry.Places))
		}
		s.Ask("Redactions", cmp.Or(strings.Join(lines, "\n"), "Nothing has been redacted."))
		return nil
	})
}
