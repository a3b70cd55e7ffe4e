package runs

import (
	"errors"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// sample fans out and then asks for an approval, and needs no model.
var sample = api.Start{
	Source: api.Source{
		Graph: "council_deliberation",
		Input: `"Should we move our job queue from Redis to Postgres?"`,
	},
	ApproveBefore: "synthesize",
	DryRun:        true,
}

func (p *Pane) startSample() tea.Cmd {
	return p.start(sample, func(err error) {
		p.shell.Report("started a dry run of a sample", err)
	})
}

func (p *Pane) start(request api.Start, done func(error)) tea.Cmd {
	s := p.shell
	dismiss := widget.Set("enter", "", func() {}).NoHint()
	return widget.Do(s, api.StartRun, request, func(started api.Started, err error) tea.Cmd {
		done(err)
		if err != nil {
			return nil
		}
		if len(started.Warnings) > 0 {
			s.Ask("The run has started, with warnings", safe.Text(strings.Join(started.Warnings, "\n")), dismiss)
		}
		return s.Go.Run(started.Run.ID)
	})
}

func (p *Pane) pickGraph() tea.Cmd {
	fill := p.shell.Pick("New run")
	return widget.Do(p.shell, api.ListGraphs, op.None{}, func(graphs api.Graphs, err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", err)
		}
		var choices []widget.Choice
		for _, g := range graphs.Graphs {
			choices = append(choices, p.graphChoice(g.Name, g.Description, g))
		}
		file := p.graphChoice("a file…", "A JSON or YAML file that holds a graph's spec.", api.GraphChoice{})
		sample := widget.Choice{
			Name: "a sample", Detail: "A dry run with a fan-out and an approval. It needs no model.", Choose: p.startSample,
		}
		fill(append(choices, file, sample))
		return nil
	})
}

func (p *Pane) graphChoice(name, detail string, graph api.GraphChoice) widget.Choice {
	return widget.Choice{Name: name, Detail: detail, Choose: func() tea.Cmd { return p.AskForInput(graph) }}
}

// AskForInput opens the form that starts a run of a graph. If the graph has no name, the form asks for a file.
func (p *Pane) AskForInput(graph api.GraphChoice) tea.Cmd {
	if len(graph.Inputs) > 0 {
		return p.askForMembers(graph)
	}
	file := &widget.Field{Label: "Path of the spec", Lines: 1}
	input := &widget.Field{Label: "Input, as text or JSON", Lines: 4}
	gate := &widget.Field{Label: "Ask for my approval before this node (optional)", Lines: 1}
	if len(graph.Nodes) > 0 {
		gate.Label += ": " + ansi.Truncate(strings.Join(graph.Nodes, ", "), 90, "…")
	}
	dryRun := &widget.Field{Label: "Dry run: placeholder replies, no model"}
	dryRun.On = p.shell.Status.Endpoint.Problem != nil && !graph.NeedsNoModel

	each := &widget.Field{Label: "Run it for each row of this file, or each file of this glob (optional)", Lines: 1}
	output := &widget.Field{Label: "Write those rows and their results to (optional)", Lines: 1}

	form := &widget.Form{Title: "Run " + graph.Name, Verb: "start"}
	form.Fields = []*widget.Field{input, each, output, gate, dryRun}
	if graph.Name == "" {
		form.Title = "Run a file"
		form.Fields = slices.Insert(form.Fields, 0, file)
	}
	form.Submit = func(done func(error)) tea.Cmd {
		request := api.Start{
			Source:        api.Source{Graph: graph.Name, File: strings.TrimSpace(file.Text)},
			ApproveBefore: strings.TrimSpace(gate.Text),
			DryRun:        dryRun.On,
			Each:          strings.TrimSpace(each.Text),
			Output:        strings.TrimSpace(output.Text),
		}
		return p.loadAndStart(request, input.Text, done)
	}
	p.shell.Open(form)
	return nil
}

// askForMembers opens a form with a field for each member of a graph's input.
func (p *Pane) askForMembers(graph api.GraphChoice) tea.Cmd {
	form := &widget.Form{Title: "Run " + graph.Name, Verb: "start"}
	for _, input := range graph.Inputs {
		field := &widget.Field{Label: safe.Line(input.Label), Text: input.Suggested, Lines: 1}
		if input.IsLong {
			field.Lines = 4
		}
		form.Fields = append(form.Fields, field)
	}
	form.Submit = func(done func(error)) tea.Cmd {
		members := map[string]any{}
		for i, input := range graph.Inputs {
			text := strings.TrimSpace(form.Fields[i].Text)
			if text == "" {
				done(errors.New("fill in the " + input.Name))
				return nil
			}
			members[input.Name] = text
			if input.IsList {
				members[input.Name] = strings.Fields(strings.ReplaceAll(text, ",", " "))
			}
		}
		return p.start(api.Start{Source: api.Source{Graph: graph.Name, Input: string(jsonval.Encode(members))}}, done)
	}
	p.shell.Open(form)
	return nil
}

// loadAndStart completes a request off the update loop, since that may read a file, and then starts the run.
func (p *Pane) loadAndStart(request api.Start, typedInput string, done func(error)) tea.Cmd {
	load := func() error { return loadSource(&request.Source, typedInput) }
	return widget.Background(load, func(err error) tea.Cmd {
		if err != nil {
			done(err)
			return nil
		}
		return p.start(request, done)
	})
}

// loadSource parses the typed input into source. Unless source names a graph, it also reads the spec from its file.
func loadSource(source *api.Source, typedInput string) (err error) {
	source.Input, err = api.ParseInput(typedInput)
	if err != nil {
		return err
	}
	if source.Graph != "" {
		return nil
	}
	if source.File == "" {
		return errors.New("give the path of a spec")
	}
	source.Spec, err = api.ReadFile(textual.Path(source.File))
	return err
}
