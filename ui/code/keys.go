package code

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

const starterScript = "// Mimir.* has every tool; `mimir-tui code types` declares them.\n" +
	"return await Mimir.memStats({});\n"

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	back := p.list.BackKey()
	if p.call > 0 {
		back = widget.Set("esc", "back", func() { p.call = 0 })
	}
	return slices.Concat(
		widget.WaitWhile(p.loading, p.scriptKeys()...),
		[]widget.Key{back, p.list.FilterKey(), p.list.ZoomKey()},
		p.list.PagerKeys(),
		p.list.MoveKeys(),
	)
}

func (p *Pane) scriptKeys() []widget.Key {
	const noScript = "no script is selected"
	s := p.shell
	shown := p.shown
	selected, _ := p.list.Selected()
	template := selected.template
	source := cmp.Or(shown.Source, template.Source)
	none := source == ""
	rerun := api.RunScriptRequest{Replay: selected.ID, Template: template.Name}

	return []widget.Key{
		widget.Set("]", "next call", func() { p.call = min(p.call+1, len(shown.Calls)) }).
			Unless(len(shown.Calls) == 0, "this script has made no calls"),
		widget.Set("[", "previous call", func() { p.call-- }).
			Unless(p.call == 0, "no call is shown; ] shows the first call"),
		widget.Set("r", "run", func() { p.askForInput(rerun, string(shown.Input)) }).Mutating().Unless(none, noScript),
		widget.Bind("e", "edit and run", func() tea.Cmd { return p.edit(rerun, source) }).Mutating().Unless(none, noScript),
		widget.Bind("n", "new", func() tea.Cmd { return p.edit(api.RunScriptRequest{}, starterScript) }).Mutating(),
		widget.Set("s", "save", func() { p.askForName(source, template.Name) }).Mutating().Unless(none, noScript),
		widget.Set("c", "cancel", func() { p.askToCancel(selected.ID) }).Mutating().
			Unless(selected.Status != api.ScriptRunning, "this script is not running"),
		widget.Set("d", "delete", func() { p.askToDelete(template.Name) }).Mutating().
			Unless(template.Name == "" || template.BuiltIn, "only a template of your own can be deleted"),
		widget.Bind("o", "open run", func() tea.Cmd { return s.Go.Run(selected.RunID) }).
			Unless(selected.RunID == "", "this script was not started by a run"),
		widget.Set("Y", "copy the source", func() { s.Copy(source) }).NoHint().Unless(none, noScript),
		widget.Set("y", "copy the id", func() { s.Copy(selected.name()) }).NoHint().Unless(none, noScript),
	}
}

func (p *Pane) askToCancel(id string) {
	cancel := func() tea.Cmd { return widget.Act(p.shell, api.CancelScript, api.Ref{ID: id}, "cancelled "+id) }
	p.shell.Ask("Cancel "+id+"?", "Its changes to memory are undone.", widget.Bind("y", "cancel it", cancel))
}

// askToDelete deletes a template by saving it with no source.
func (p *Pane) askToDelete(name string) {
	remove := func() tea.Cmd {
		return widget.Act(p.shell, api.SaveScriptTemplate, api.ScriptTemplate{Name: name}, "deleted "+name)
	}
	p.shell.Ask("Delete the template "+name+"?", "Its past executions are kept.", widget.Bind("y", "delete", remove))
}

func (p *Pane) start(request api.RunScriptRequest, done func(error)) tea.Cmd {
	return widget.Do(p.shell, api.StartScript, request, func(started api.Script, err error) tea.Cmd {
		done(err)
		if err != nil {
			return nil
		}
		p.wanted = started.ID
		p.moved = false
		return p.list.SetFilter("")
	})
}

func (p *Pane) askForInput(request api.RunScriptRequest, lastInput string) {
	input := &widget.Field{Label: "Input: JSON, any text, or nothing", Lines: 5, Text: lastInput}
	submit := func(done func(error)) tea.Cmd {
		var err error
		if input.Changed {
			request.Input, err = api.ParseInput(input.Text)
		}
		if err != nil {
			done(err)
			return nil
		}
		return p.start(request, done)
	}
	p.shell.Open(&widget.Form{
		Title:  "Run " + request.Replay + request.Template,
		Verb:   "run",
		Fields: []*widget.Field{input},
		Submit: submit,
	})
}

// edit opens a draft in the editor. Nothing runs until the user confirms the result.
func (p *Pane) edit(request api.RunScriptRequest, draft string) tea.Cmd {
	return p.shell.Edit("mimir-*.ts", draft, func(edited string) tea.Cmd {
		if strings.TrimSpace(edited) == "" {
			p.shell.Notify(p.shell.Dim, "The script is empty, so nothing was run.")
			return nil
		}
		request.Source = edited
		request.Template = ""
		p.askToRun(request)
		return nil
	})
}

func (p *Pane) askToRun(request api.RunScriptRequest) {
	editAgain := widget.Bind("e", "edit again", func() tea.Cmd { return p.edit(request, request.Source) })
	reportFailure := func(err error) {
		if err != nil {
			p.shell.Ask("Not run", safe.Text(err.Error()), editAgain)
		}
	}
	p.shell.Ask("Run this?", p.numbered(request.Source, 0),
		widget.Bind("y", "run", func() tea.Cmd { return p.start(request, reportFailure) }),
		widget.Set("i", "with an input", func() { p.askForInput(request, string(p.shown.Input)) }),
		widget.Set("s", "save", func() { p.askForName(request.Source, "") }),
		editAgain,
	)
}

func (p *Pane) askForName(source, name string) {
	field := &widget.Field{Label: "Name", Lines: 1, Text: name}
	submit := func(done func(error)) tea.Cmd {
		return p.saveOrAskToReplace(api.ScriptTemplate{Name: strings.TrimSpace(field.Text), Source: source}, done)
	}
	p.shell.Open(&widget.Form{Title: "Save as a template", Verb: "save", Fields: []*widget.Field{field}, Submit: submit})
}

func (p *Pane) saveOrAskToReplace(template api.ScriptTemplate, done func(error)) tea.Cmd {
	i := slices.IndexFunc(p.templates, func(t api.ScriptTemplate) bool { return t.Name == template.Name && !t.BuiltIn })
	if i < 0 {
		return p.save(template, done)
	}
	p.shell.Confirm("Replace the template "+template.Name+"?", p.numbered(p.templates[i].Source, 0),
		widget.Bind("y", "replace", func() tea.Cmd { return p.save(template, done) }),
		widget.Set("r", "choose another name", func() { p.askForName(template.Source, template.Name) }),
	)
	return nil
}

func (p *Pane) save(template api.ScriptTemplate, done func(error)) tea.Cmd {
	return widget.Do(p.shell, api.SaveScriptTemplate, template, func(_ op.None, err error) tea.Cmd {
		done(err)
		if err == nil {
			p.shell.Report("saved "+template.Name, nil)
		}
		return nil
	})
}
