package graphs

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	const noGraph = "no graph is selected"
	s := p.shell
	chosen := p.list.ChosenActionable()
	selected, _ := p.list.Selected()
	unread := p.preview == nil || p.previewName != selected.Name || p.previewErr != nil
	anyTemplate := slices.ContainsFunc(chosen, func(g api.GraphChoice) bool { return g.Template })
	spec := func() string { return api.Display([]byte(p.preview.Spec)) + "\n" }

	actions := []widget.Key{
		widget.Bind("n", "run it", func() tea.Cmd { return s.Go.NewRun(selected) }).Mutating().
			Unless(len(chosen) == 0, noGraph),
		widget.Bind("e", "edit and store", func() tea.Cmd { return p.edit(spec(), spec()) }).Mutating().
			Unless(unread, noGraph),
		widget.Set("d", "delete", func() { p.askToDelete(chosen) }).Mutating().
			Unless(len(chosen) == 0, noGraph).
			Unless(anyTemplate, "a template cannot be deleted"),
		widget.Set("f", "check a file", p.askForFile),
		widget.Set("Y", "copy the spec", func() { s.Copy(spec()) }).NoHint().Unless(unread, noGraph),
	}

	listLoading := p.readers.list.Busy() && len(p.list.All()) == 0
	graphLoading := listLoading || p.readers.graph.Busy() && p.previewName != selected.Name
	return slices.Concat(
		widget.WaitWhile(graphLoading, actions...),
		p.list.ViewKeys(),
		widget.WaitWhile(listLoading, p.list.CursorKeys()...),
	)
}

func (p *Pane) edit(stored, draft string) tea.Cmd {
	s := p.shell
	return s.Edit("mimir-*.json", draft, func(edited string) tea.Cmd {
		if edited == stored {
			s.Notify(s.Dim, "Nothing was changed.")
			return nil
		}
		return widget.Do(s, api.SaveGraph, api.Source{Spec: edited, File: "spec"}, func(saved api.GraphDetail, err error) tea.Cmd {
			if err != nil {
				s.Ask("Not stored", safe.Text(err.Error()), widget.Bind("e", "edit again", func() tea.Cmd { return p.edit(stored, edited) }))
			} else {
				s.Report("stored "+saved.Name, nil)
			}
			return nil
		})
	})
}

func (p *Pane) askToDelete(graphs []api.GraphChoice) {
	s, count := p.shell, format.Count(len(graphs), "graph")
	s.Ask("Delete "+count+"?", format.Lines(graphs, p.list.ID)+"\n\nEvery version goes. The runs stay.", widget.Bind("y", "delete", func() tea.Cmd {
		return widget.ActOnEach(s, api.DeleteGraph, graphs, func(g api.GraphChoice) api.Removal { return api.Removal{Name: g.Name} }, "deleted "+count)
	}))
}

func (p *Pane) askForFile() {
	s, file := p.shell, &widget.Field{Label: "Path of a spec, in JSON or YAML", Lines: 1}
	s.Open(&widget.Form{Title: "Check a file", Verb: "check", Fields: []*widget.Field{file}, Submit: func(done func(error)) tea.Cmd {
		spec, err := api.ReadFile(textual.Path(file.Text))
		if err != nil {
			done(err)
			return nil
		}
		source := api.Source{Spec: spec, File: file.Text, Input: anyInput}
		return widget.Do(s, api.PreviewGraph, source, func(preview api.Preview, err error) tea.Cmd {
			if done(err); err == nil {
				s.Ask(preview.Name, p.drawn(preview, 52), widget.Bind("s", "store it", func() tea.Cmd { return widget.Act(s, api.SaveGraph, source, "stored "+preview.Name) }))
			}
			return nil
		})
	}})
}
