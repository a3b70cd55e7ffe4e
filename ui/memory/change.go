package memory

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

func (p *Pane) change(ids []int64, action api.Action) tea.Cmd {
	return widget.Do(p.shell, api.ChangeRecords, api.RecordChange{IDs: ids, Action: action}, func(_ api.Changed, err error) tea.Cmd {
		done := action.Done() + " " + describe(ids)
		if err == nil {
			p.list.Unmark()
		}
		switch {
		case action == api.Delete && err == nil:
			p.deleted, done = ids, done+"; u undoes that"
		case action == api.Restore:
			p.deleted = nil
		}
		p.shell.Report(done, err)
		return nil
	})
}

// edit opens one record in the editor, with its title on the first line. Several have only their filing in common.
func (p *Pane) edit(records []api.Record) tea.Cmd {
	if len(records) > 1 {
		p.editMetadata(records)
		return nil
	}
	return widget.Do(p.shell, api.GetRecord, api.RecordRef{ID: records[0].ID}, func(r api.RecordDetail, err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", err)
			return nil
		}
		return p.openEditor(r.Record, asDocument(r.Record))
	})
}

func asDocument(r api.Record) string {
	if r.Kind == api.KindPrompt {
		return r.Content + "\n"
	}
	return "# " + strings.Join(strings.Fields(r.Title), " ") + "\n\n" + r.Content + "\n"
}

func (p *Pane) openEditor(r api.Record, draft string) tea.Cmd {
	return p.shell.Edit("mimir-*.md", draft, func(edited string) tea.Cmd {
		if strings.TrimSpace(edited) == strings.TrimSpace(asDocument(r)) {
			p.shell.Notify(p.shell.Dim, "Nothing was changed.")
			return nil
		}
		return p.saveEdit(r, edited)
	})
}

func (p *Pane) saveEdit(r api.Record, edited string) tea.Cmd {
	s, edit := p.shell, api.RecordEdit{ID: r.ID, Revision: r.Revision, Content: &edited}
	if first, rest, _ := strings.Cut(strings.TrimSpace(edited), "\n"); r.Kind != api.KindPrompt && strings.HasPrefix(first, "# ") {
		edit.Title, edit.Content = new(first[2:]), &rest
	}
	return widget.Do(s, api.EditRecord, edit, func(saved api.Record, err error) tea.Cmd {
		if err == nil {
			s.Report(fmt.Sprintf("#%d is now revision %d; the old text is kept until you redact it", saved.ID, saved.Revision), nil)
			return nil
		}
		answers := []widget.Key{widget.Bind("e", "edit again", func() tea.Cmd { return p.openEditor(r, edited) })}
		if op.HasCode(err, api.CodeEditConflict) {
			answers = append(answers, widget.Bind("s", "save mine on top", func() tea.Cmd {
				r.Revision = 0
				return p.saveEdit(r, edited)
			}))
		}
		s.Ask("Not saved", safe.Text(err.Error()), answers...)
		return nil
	})
}

// editMetadata sets only the fields that are typed in.
func (p *Pane) editMetadata(records []api.Record) {
	field := func(label string, of func(api.Record) string) *widget.Field {
		if slices.ContainsFunc(records, func(r api.Record) bool { return of(r) != of(records[0]) }) {
			return &widget.Field{Label: label + " (they differ)", Lines: 1}
		}
		return &widget.Field{Label: label, Lines: 1, Text: safe.Line(of(records[0]))}
	}
	typed := func(f *widget.Field) *string {
		if !f.Changed {
			return nil
		}
		return new(strings.TrimSpace(f.Text))
	}
	kind, project := field("Type", func(r api.Record) string { return r.Type }), field("Project", func(r api.Record) string { return r.Project })
	scope := field("Scope: "+strings.Join(api.Scopes(), ", "), func(r api.Record) string { return r.Scope })
	p.shell.Open(&widget.Form{Title: "Edit " + describe(idsOf(records)), Verb: "save", Fields: []*widget.Field{kind, project, scope}, Submit: func(done func(error)) tea.Cmd {
		edit := api.RecordEdit{Type: typed(kind), Project: typed(project), Scope: typed(scope)}
		if edit.Scope != nil && !slices.Contains(api.Scopes(), strings.ToLower(*edit.Scope)) {
			done(fmt.Errorf("the scope must be one of %s", strings.Join(api.Scopes(), ", ")))
			return nil
		}
		return p.editEach(idsOf(records), edit, func(err error) {
			if done(err); err == nil {
				p.list.Unmark()
				p.shell.Report("edited "+describe(idsOf(records)), nil)
			}
		})
	}})
}

func (p *Pane) editEach(ids []int64, edit api.RecordEdit, done func(error)) tea.Cmd {
	edit.ID = ids[0]
	return widget.Do(p.shell, api.EditRecord, edit, func(_ api.Record, err error) tea.Cmd {
		if err == nil && len(ids) > 1 {
			return p.editEach(ids[1:], edit, done)
		}
		done(err)
		return nil
	})
}
