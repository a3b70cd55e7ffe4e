package ui

import (
	"cmp"
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/dustin/go-humanize"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// lookForModel keeps asking a local server that has no model, so that starting
// Ollama in another window is all that a new user has to do.
func (c *console) lookForModel() tea.Cmd {
	again := clockTickAfter(recheck, c.lookForModel)
	endpoint := c.shell.Status.Endpoint
	if c.connErr != nil || endpoint.Problem == nil {
		return again
	}
	if endpoint.Problem.Code != api.CodeUnreachable && !endpoint.CanPull() {
		return again
	}
	ignore := func(api.Models, error) tea.Cmd { return nil } // the status brings the outcome
	return tea.Batch(again, widget.Read(c.shell, &c.models, api.ListModels, op.None{}, ignore))
}

func (c *console) pickModel() tea.Cmd {
	s := c.shell
	fill := s.Pick("Default model")
	picker := s.Dialog
	return widget.Do(s, api.ListModels, op.None{}, func(listed api.Models, err error) tea.Cmd {
		if s.Dialog == picker && err != nil {
			s.Dialog = nil
			s.Report("", err)
		}
		fill(c.modelChoices(listed.Models))
		return nil
	})
}

func (c *console) modelChoices(models []api.Model) []widget.Choice {
	s := c.shell
	var choices []widget.Choice
	for _, model := range models {
		done := model.Name + " is the default, and the choice is saved"
		choice := widget.Choice{
			Name:   model.Name,
			Detail: format.If(model.Name == s.Status.Endpoint.Model, "the default now"),
			Choose: func() tea.Cmd { return widget.Act(s, api.ChooseModel, api.ModelName{Name: model.Name}, done) },
		}
		if model.Bytes > 0 {
			choice.Aside = humanize.Bytes(uint64(model.Bytes))
		}
		choices = append(choices, choice)
	}
	if !s.Status.Endpoint.CanPull() {
		return choices
	}
	pull := func() tea.Cmd {
		c.askWhatToPull()
		return nil
	}
	return append(choices, widget.Choice{Name: "pull another…", Detail: "Download a model through Ollama.", Choose: pull})
}

func (c *console) askWhatToPull() {
	name := &widget.Field{Label: "Name, as at https://ollama.com/library", Lines: 1, Text: api.StarterModel}
	if endpoint := c.shell.Status.Endpoint; endpoint.Problem != nil {
		name.Text = cmp.Or(endpoint.Model, name.Text)
	}
	c.shell.Open(&widget.Form{
		Title:  "Pull a model",
		Verb:   "pull",
		Fields: []*widget.Field{name},
		Submit: func(done func(error)) tea.Cmd { return c.pull(strings.TrimSpace(name.Text), done) },
	})
}

func (c *console) pull(model string, done func(error)) tea.Cmd {
	return widget.Do(c.shell, api.PullModel, api.ModelName{Name: model}, func(_ op.None, err error) tea.Cmd {
		done(err)
		if err == nil { // so that showStatus reports the end of the pull, however soon that comes
			c.shell.Status.Endpoint.Pull = &api.Pull{Model: model}
		}
		return c.refresh(nil)
	})
}

func (c *console) pullLine(pull *api.Pull) string {
	label := "Pulling " + safe.Line(pull.Model) + " "
	if pull.Total <= 0 {
		return label + c.shell.Dim.Render(safe.Line(pull.Stage))
	}
	percent := int(100 * pull.Completed / pull.Total)
	bar := c.shell.Accent.Render(format.Bar(percent, 100, c.width/3))
	return fmt.Sprintf("%s%s %d%% of %s", label, bar, percent, humanize.Bytes(uint64(pull.Total)))
}
