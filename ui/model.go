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
	problem := c.shell.Status.Endpoint.Problem
	if c.connErr != nil || problem == nil || problem.Code != api.CodeUnreachable && !c.shell.Status.Endpoint.CanPull() {
		return again
	}
	return tea.Batch(again, widget.Read(c.shell, &c.models, api.ListModels, op.None{}, func(api.Models, error) tea.Cmd { return nil }))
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
		choices := []widget.Choice{}
		for _, m := range listed.Models {
			var size, current string
			if m.Bytes > 0 {
				size = humanize.Bytes(uint64(m.Bytes))
			}
			if m.Name == s.Status.Endpoint.Model {
				current = "the default now"
			}
			choices = append(choices, widget.Choice{Name: m.Name, Aside: size, Detail: current, Choose: func() tea.Cmd {
				return widget.Act(s, api.ChooseModel, api.ModelName{Name: m.Name}, m.Name+" is the default, and the choice is saved")
			}})
		}
		if s.Status.Endpoint.CanPull() {
			choices = append(choices, widget.Choice{Name: "pull another…", Detail: "Download a model through Ollama.", Choose: func() tea.Cmd {
				c.askWhatToPull()
				return nil
			}})
		}
		fill(choices)
		return nil
	})
}

func (c *console) askWhatToPull() {
	s, endpoint := c.shell, c.shell.Status.Endpoint
	name := &widget.Field{Label: "Name, as at https://ollama.com/library", Lines: 1, Text: api.StarterModel}
	if endpoint.Problem != nil {
		name.Text = cmp.Or(endpoint.Model, name.Text)
	}
	s.Open(&widget.Form{Title: "Pull a model", Verb: "pull", Fields: []*widget.Field{name}, Submit: func(done func(error)) tea.Cmd {
		wanted := strings.TrimSpace(name.Text)
		return widget.Do(s, api.PullModel, api.ModelName{Name: wanted}, func(_ op.None, err error) tea.Cmd {
			if done(err); err == nil { // so that its end is reported, however soon that comes
				s.Status.Endpoint.Pull = &api.Pull{Model: wanted}
			}
			return c.refresh(nil)
		})
	}})
}

func (c *console) pullLine(pull *api.Pull) string {
	label := "Pulling " + safe.Line(pull.Model) + " "
	if pull.Total <= 0 {
		return label + c.shell.Dim.Render(safe.Line(pull.Stage))
	}
	percent := int(100 * pull.Completed / pull.Total)
	return fmt.Sprintf("%s%s %d%% of %s", label, c.shell.Accent.Render(format.Bar(percent, 100, c.width/3)), percent, humanize.Bytes(uint64(pull.Total)))
}
