package graphs

import (
	"errors"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/graph"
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
	spec := func() string { return p.preview.Source }

	actions := []widget.Key{
		widget.Bind("r", "run it", func() tea.Cmd { return s.Go.NewRun(selected) }).Mutating().
			Unless(len(chosen) == 0, noGraph),
		widget.Bind("e", "edit and store", func() tea.Cmd { return p.edit(spec(), spec()) }).Mutating().
			Unless(unread, noGraph),
		widget.Set("n", "new graph", p.askForName).Mutating(),
		widget.Set("d", "delete", func() { p.askToDelete(chosen) }).Mutating().
			Unless(len(chosen) == 0, noGraph).
			Unless(anyTemplate, "a template cannot be deleted"),
		widget.Set("I", "check and import a file", p.askForFile),
		widget.Set("Y", "copy the spec", func() { s.Copy(spec()) }).NoHint().Unless(unread, noGraph),
	}

	listLoading := p.readers.list.Busy() && len(p.list.All()) == 0
	graphLoading := listLoading || (p.readers.graph.Busy() && p.previewName != selected.Name)
	return slices.Concat(
		widget.WaitWhile(graphLoading, actions...),
		p.list.ViewKeys(),
		widget.WaitWhile(listLoading, p.list.CursorKeys()...),
	)
}

// edit opens a draft of a spec in the editor, and stores the result unless it equals the stored spec.
func (p *Pane) edit(stored, draft string) tea.Cmd {
	return p.shell.EditSpec(draft, func(edited string) tea.Cmd {
		if edited == stored {
			p.shell.Notify(p.shell.Dim, "Nothing was changed.")
			return nil
		}
		return p.saveEdit(stored, edited)
	})
}

func (p *Pane) saveEdit(stored, edited string) tea.Cmd {
	s := p.shell
	editAgain := widget.Bind("e", "edit again", func() tea.Cmd { return p.edit(stored, edited) })
	source := api.Source{Spec: edited, File: "spec"}
	return widget.Do(s, api.SaveGraph, source, func(saved api.GraphDetail, err error) tea.Cmd {
		if err != nil {
			s.Ask("Not stored", safe.Text(err.Error()), editAgain)
			return nil
		}
		s.Report("stored "+saved.Name, nil)
		return nil
	})
}

// askForName starts a new graph from the starter.
func (p *Pane) askForName() {
	name := &widget.Field{Label: "Name", Lines: 1}
	submit := func(done func(error)) tea.Cmd {
		typed := strings.TrimSpace(name.Text)
		starter := graph.Starter(typed)
		if slices.ContainsFunc(p.list.All(), func(g api.GraphChoice) bool { return g.Name == typed }) {
			done(errors.New("there is a graph of that name; choose another"))
			return nil
		}
		if _, err := graph.Compile([]byte(starter)); err != nil {
			done(errors.New("a name has 1 to 64 letters, digits, - and _"))
			return nil
		}
		done(nil)
		return p.edit("", starter)
	}
	p.shell.Open(&widget.Form{Title: "New graph", Verb: "edit it", Fields: []*widget.Field{name}, Submit: submit})
}

func (p *Pane) askToDelete(graphs []api.GraphChoice) {
	count := format.Count(len(graphs), "graph")
	request := func(g api.GraphChoice) api.Removal { return api.Removal{Name: g.Name} }
	remove := func() tea.Cmd { return widget.ActOnEach(p.shell, api.DeleteGraph, graphs, request, "deleted "+count) }
	body := format.Lines(graphs, p.list.ID) + "\n\nEvery version is deleted. Past runs are kept."
	p.shell.Ask("Delete "+count+"?", body, widget.Bind("y", "delete", remove))
}

func (p *Pane) askForFile() {
	file := &widget.Field{Label: "Path of a spec, in JSON or YAML", Lines: 1}
	submit := func(done func(error)) tea.Cmd { return p.checkFile(file.Text, done) }
	p.shell.Open(&widget.Form{Title: "Check a file", Verb: "check", Fields: []*widget.Field{file}, Submit: submit})
}

func (p *Pane) checkFile(path string, done func(error)) tea.Cmd {
	spec, err := api.ReadFile(textual.Path(path))
	if err != nil {
		done(err)
		return nil
	}
	source := api.Source{Spec: spec, File: path, Input: anyInput}
	return widget.Do(p.shell, api.PreviewGraph, source, func(preview api.Preview, err error) tea.Cmd {
		done(err)
		if err == nil {
			p.offerToStore(source, preview)
		}
		return nil
	})
}

func (p *Pane) offerToStore(source api.Source, preview api.Preview) {
	const outlineWidth = 52
	store := func() tea.Cmd { return widget.Act(p.shell, api.SaveGraph, source, "stored "+preview.Name) }
	p.shell.Ask("Store "+preview.Name+"?", p.outline(preview, outlineWidth), widget.Bind("y", "store it", store))
}
