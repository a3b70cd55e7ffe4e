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

func (p *Pane) change(ids []int64, action api.RecordAction) tea.Cmd {
	request := api.RecordChange{IDs: ids, Action: action}
	return widget.Do(p.shell, api.ChangeRecords, request, func(_ api.Changed, err error) tea.Cmd {
		done := action.Done() + " " + describe(ids)
		if err == nil {
			p.list.Unmark()
		}
		switch {
		case action == api.Delete && err == nil:
			p.removed = ids
			done += "; u undoes that"
		case action == api.Restore:
			p.removed = nil
		}
		p.shell.Report(done, err)
		return nil
	})
}

// editFromDocument is the reverse of asDocument: a heading on the first line is the title.
func editFromDocument(r api.Record, document string) api.RecordEdit {
	edit := api.RecordEdit{ID: r.ID, Revision: r.Revision, Content: &document}
	first, rest, _ := strings.Cut(strings.TrimSpace(document), "\n")
	title, isHeading := strings.CutPrefix(first, "# ")
	if isHeading && r.Kind != api.KindPrompt {
		edit.Title = &title
		edit.Content = &rest
	}
	return edit
}

// edit opens one record in the editor, with its title on the first line. For several records it edits their metadata.
func (p *Pane) edit(records []api.Record) tea.Cmd {
	if len(records) > 1 {
		p.editMetadata(records)
		return nil
	}
	ref := api.RecordRef{ID: records[0].ID}
	return widget.Do(p.shell, api.GetRecord, ref, func(r api.RecordDetail, err error) tea.Cmd {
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
	return widget.Do(p.shell, api.EditRecord, editFromDocument(r, edited), func(saved api.Record, err error) tea.Cmd {
		if err != nil {
			p.askAfterFailedSave(r, edited, err)
			return nil
		}
		done := fmt.Sprintf("#%d is now revision %d; the old text is kept until you redact it", saved.ID, saved.Revision)
		p.shell.Report(done, nil)
		return nil
	})
}

func (p *Pane) askAfterFailedSave(r api.Record, edited string, err error) {
	answers := []widget.Key{widget.Bind("e", "edit again", func() tea.Cmd { return p.openEditor(r, edited) })}
	if op.HasCode(err, api.CodeEditConflict) {
		answers = append(answers, widget.Bind("s", "overwrite with my edit", func() tea.Cmd {
			r.Revision = 0 // whatever revision the record has now
			return p.saveEdit(r, edited)
		}))
	}
	p.shell.Ask("Not saved", safe.Text(err.Error()), answers...)
}

// editMetadata opens a form for the type, project and scope of records. Only the fields that the user changes are set.
func (p *Pane) editMetadata(records []api.Record) {
	ids := idsOf(records)
	kind := commonField("Type", records, func(r api.Record) string { return r.Type })
	project := commonField("Project", records, func(r api.Record) string { return r.Project })
	scope := commonField("Scope: "+strings.Join(api.Scopes(), ", "), records, func(r api.Record) string { return r.Scope })
	submit := func(done func(error)) tea.Cmd {
		edit := api.RecordEdit{Type: changedText(kind), Project: changedText(project), Scope: changedText(scope)}
		return p.saveMetadata(ids, edit, done)
	}
	p.shell.Open(&widget.Form{
		Title:  "Edit " + describe(ids),
		Verb:   "save",
		Fields: []*widget.Field{kind, project, scope},
		Submit: submit,
	})
}

// commonField returns a field that holds the value which all the records share, or is empty if they differ.
func commonField(label string, records []api.Record, valueOf func(api.Record) string) *widget.Field {
	first := valueOf(records[0])
	if slices.ContainsFunc(records, func(r api.Record) bool { return valueOf(r) != first }) {
		return &widget.Field{Label: label + " (they differ)", Lines: 1}
	}
	return &widget.Field{Label: label, Lines: 1, Text: safe.Line(first)}
}

// changedText returns the text of a field, or nil if the user has not changed it.
func changedText(field *widget.Field) *string {
	if !field.Changed {
		return nil
	}
	return new(strings.TrimSpace(field.Text))
}

func (p *Pane) saveMetadata(ids []int64, edit api.RecordEdit, done func(error)) tea.Cmd {
	if edit.Scope != nil && !slices.Contains(api.Scopes(), strings.ToLower(*edit.Scope)) {
		done(fmt.Errorf("the scope must be one of %s", strings.Join(api.Scopes(), ", ")))
		return nil
	}
	return p.editEach(ids, edit, func(err error) {
		done(err)
		if err == nil {
			p.list.Unmark()
			p.shell.Report("edited "+describe(ids), nil)
		}
	})
}

// editEach makes an edit to each record in turn, and stops at the first error.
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
