package runs

import (
	"errors"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// sample fans out and then asks for an approval, and needs no model.
var sample = api.Start{
	Source:        api.Source{Graph: "council_deliberation", Input: `"Should we move our job queue from Redis to Postgres?"`},
	ApproveBefore: "synthesize", DryRun: true,
}

func (p *Pane) startSample() tea.Cmd {
	return p.start(sample, func(err error) {
		p.shell.Report("rehearsing a sample", err)
	})
}

func (p *Pane) start(request api.Start, done func(error)) tea.Cmd {
	s := p.shell
	return widget.Do(s, api.StartRun, request, func(started api.Started, err error) tea.Cmd {
		if done(err); err != nil {
			return nil
		}
		if len(started.Warnings) > 0 {
			s.Ask("The run has started, with warnings", safe.Text(strings.Join(started.Warnings, "\n")), widget.Set("enter", "", func() {}).NoHint())
		}
		return s.Go.Run(started.Run.ID)
	})
}

func (p *Pane) pickGraph() tea.Cmd {
	fill := p.shell.Pick("New run")
	choice := func(name, detail string, graph api.GraphChoice) widget.Choice {
		return widget.Choice{Name: name, Detail: detail, Choose: func() tea.Cmd { return p.AskForInput(graph) }}
	}
	return widget.Do(p.shell, api.ListGraphs, op.None{}, func(graphs api.Graphs, err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", err)
		}
		var choices []widget.Choice
		for _, g := range graphs.Graphs {
			choices = append(choices, choice(g.Name, g.Description, g))
		}
		fill(append(choices, choice("a file…", "A JSON or YAML file that holds a graph's spec.", api.GraphChoice{})))
		return nil
	})
}

// AskForInput opens the form for a run of the graph, or with none, of a file.
func (p *Pane) AskForInput(choice api.GraphChoice) tea.Cmd {
	graph := choice.Name
	file := &widget.Field{Label: "Path of the spec", Lines: 1}
	input := &widget.Field{Label: "Input, as text or JSON", Lines: 4}
	gate := &widget.Field{Label: "Ask for my approval before this node (optional)", Lines: 1}
	if len(choice.Nodes) > 0 {
		gate.Label += ": " + ansi.Truncate(strings.Join(choice.Nodes, ", "), 90, "…")
	}
	dryRun := &widget.Field{Label: "Dry run: placeholder replies, no model", On: p.shell.Status.Endpoint.Problem != nil}
	form := &widget.Form{Title: "Run " + graph, Verb: "start", Fields: []*widget.Field{input, gate, dryRun}}
	if graph == "" {
		form.Title, form.Fields = "Run a file", []*widget.Field{file, input, gate, dryRun}
	}
	form.Submit = func(done func(error)) tea.Cmd {
		request := api.Start{Source: api.Source{Graph: graph, File: strings.TrimSpace(file.Text)}, ApproveBefore: strings.TrimSpace(gate.Text), DryRun: dryRun.On}
		typed := input.Text
		return func() tea.Msg {
			err := complete(&request, typed)
			return widget.Then(func() tea.Cmd {
				if err != nil {
					done(err)
					return nil
				}
				return p.start(request, done)
			})
		}
	}
	p.shell.Open(form)
	return nil
}

// complete reads the request's input and its file.
func complete(request *api.Start, typed string) (err error) {
	if request.Input, err = api.ParseInput(typed); err != nil || request.Graph != "" {
		return err
	}
	path := request.File
	if path == "" {
		return errors.New("give the path of a spec")
	}
	request.Spec, err = api.ReadFile(textual.Path(path))
	return err
}
