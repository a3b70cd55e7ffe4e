package runs

import (
	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// maxEditedBytes is the most that a form's field holds without becoming slow.
const maxEditedBytes = 32 << 10

func (p *Pane) fork(step api.Step) tea.Cmd {
	s := p.shell
	ref := api.StepRef{RunID: p.run.id, Path: step.Path, Editable: true}
	// This dialog takes the keys meanwhile, so that no key meant for the form reaches the pane.
	s.Ask("Fork from "+step.Path, "Loading…")
	loading := s.Dialog
	return widget.Do(s, api.GetStep, ref, func(detail api.StepDetail, err error) tea.Cmd {
		if s.Dialog != loading { // the user has closed it
			return nil
		}
		s.Dialog = nil
		if err != nil {
			s.Report("", err)
		} else if detail.Editable != nil {
			p.askForEdits(ref, *detail.Editable)
		}
		return nil
	})
}

// askForEdits opens a form with what the step worked with. Only the fields that
// the user changes go into the fork.
func (p *Pane) askForEdits(ref api.StepRef, original api.Editable) {
	value := editField(format.ValueLabel(safe.Line(original.Key)), api.Display(original.Value), 5)
	prompt := editField("Prompt, with its {placeholders}", original.Prompt, 5)
	model := editField("Model, for this step", original.Model, 1)
	form := &widget.Form{Title: "Fork from " + ref.Path, Verb: "fork", Fields: []*widget.Field{value}}
	if original.CallsModel {
		form.Fields = append(form.Fields, prompt, model)
	}

	form.Submit = func(done func(error)) tea.Cmd {
		fork := api.Fork{RunID: ref.RunID, Step: ref.Path}
		if prompt.Changed {
			fork.Prompt = prompt.Text
		}
		if model.Changed {
			fork.Model = model.Text
		}
		if value.Changed {
			fork.Values = []api.Edit{{Key: original.Key, Text: value.Text}}
		}
		return p.startFork(fork, done)
	}
	p.shell.Open(form)
}

func (p *Pane) startFork(fork api.Fork, done func(error)) tea.Cmd {
	return widget.Do(p.shell, api.ForkRun, fork, func(started api.Run, err error) tea.Cmd {
		done(err)
		if err != nil {
			return nil
		}
		p.shell.Report("forked; the steps that do not depend on "+fork.Step+" are reused", nil)
		return p.Show(started.ID)
	})
}

func editField(label, text string, lines int) *widget.Field {
	if len(text) > maxEditedBytes {
		return &widget.Field{Label: label + " (too long to show; text here replaces it)", Lines: lines}
	}
	return &widget.Field{Label: label, Text: safe.Text(text), Lines: lines}
}
