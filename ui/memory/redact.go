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

func (p *Pane) erase(in api.Redaction) tea.Cmd {
	in.Confirm = true
	return doSlow(p, "Erasing…", api.Redact, in, func(erased api.Copies) tea.Cmd {
		places := len(erased.Copies) + format.CountFiles(erased, api.FileRewritten)
		p.shell.Report("erased from "+format.Count(places, "place"), nil)
		if remains := whatRemains(erased, in.Files); remains != "" {
			p.shell.Ask("Erased, but not everywhere", remains)
		}
		if len(in.Texts) > 0 { // the query may hold the erased text
			p.search.Query = ""
		}
		return p.find()
	})
}

func (p *Pane) scan() tea.Cmd {
	return doSlow(p, "Scanning for keys and tokens…", api.ScanForSecrets, api.Scan{}, p.pickSecret)
}

func (p *Pane) pickSecret(scan api.Suspects) tea.Cmd {
	if len(scan.Suspects) == 0 {
		const unsearched = "; your agents' transcripts are scanned once they are imported"
		p.shell.Report("nothing looks like a key or a token"+format.If(scan.HasUnsearched, unsearched), nil)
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
