package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// openNewNote opens the form for a note of the operator's own.
func (p *Pane) openNewNote() {
	title := &widget.Field{Label: "Title", Lines: 1}
	content := &widget.Field{Label: "Content", Lines: 5}
	project := &widget.Field{Label: "Project", Lines: 1, Text: safe.Line(cmp.Or(p.search.Project, p.projects.Current))}
	scope := &widget.Field{Label: "Scope", Choices: api.Scopes()}
	submit := func(done func(error)) tea.Cmd {
		draft := api.Draft{
			Title: title.Text, Content: content.Text, Scope: scope.Choices[scope.Chosen],
			Project: cmp.Or(strings.TrimSpace(project.Text), api.NoProject),
		}
		return widget.Do(p.shell, api.SaveNote, draft, func(saved api.Saved, err error) tea.Cmd {
			done(err)
			if err != nil {
				return nil
			}
			p.shell.Report(format.Join(fmt.Sprintf("saved #%d", saved.ID), saved.Warning), nil)
			p.offerToSupersede(saved)
			return p.Show(api.Search{Project: format.If(p.search.Project == saved.Project, saved.Project)})
		})
	}
	p.shell.Open(&widget.Form{
		Title: "New note", Verb: "save", Fields: []*widget.Field{title, content, project, scope}, Submit: submit,
	})
}

// offerToSupersede asks whether a new note replaces the note that it is most like, if there is one.
func (p *Pane) offerToSupersede(saved api.Saved) {
	if len(saved.MayReplace) == 0 {
		return
	}
	old := saved.MayReplace[0]
	body := fmt.Sprintf("Your note is saved. It seems to be about the same as #%d, %s, of %s.",
		old.ID, p.shell.Strong.Render(safe.Line(old.Title)), format.Moment(old.UpdatedAt))
	supersede := func() tea.Cmd { return p.supersede([]int64{old.ID}, saved.ID) }
	p.shell.Ask("Does it replace a note?", body, widget.Bind("B", fmt.Sprintf("supersede #%d", old.ID), supersede))
}

// supersedeByLatest has the latest of some notes supersede the others.
func (p *Pane) supersedeByLatest(notes []api.Record) tea.Cmd {
	latest := slices.MaxFunc(notes, func(a, b api.Record) int {
		return cmp.Or(a.UpdatedAt.Compare(b.UpdatedAt), cmp.Compare(a.ID, b.ID))
	})
	return p.supersede(slices.DeleteFunc(idsOf(notes), func(id int64) bool { return id == latest.ID }), latest.ID)
}

func (p *Pane) supersede(old []int64, successor int64) tea.Cmd {
	request := api.Succession{Notes: old, Successor: successor}
	return widget.Do(p.shell, api.SupersedeNotes, request, func(_ api.Saved, err error) tea.Cmd {
		if err == nil {
			p.list.Unmark()
			p.removed = old
		}
		p.shell.Report(fmt.Sprintf("#%d supersedes %s; u undoes that", successor, describe(old)), err)
		return nil
	})
}
