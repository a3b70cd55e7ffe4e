package approvals

import (
	"cmp"
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

func (p *Pane) nameOf(chosen []api.Approval) string {
	if len(chosen) > 1 {
		return format.Count(len(chosen), "approval")
	}
	_, what := p.gist(chosen[0])
	return fmt.Sprintf("%.50s", what)
}

func (p *Pane) decide(chosen []api.Approval, decision api.Decision, done string) tea.Cmd {
	p.list.Unmark()
	return widget.ActOnEach(p.shell, api.Decide, chosen, func(a api.Approval) api.Decision {
		decision.ID = a.ID
		return decision
	}, done+" "+p.nameOf(chosen))
}

// approve shows all of those that are marked first, since not all are in view.
func (p *Pane) approve(chosen []api.Approval) tea.Cmd {
	s, yes := p.shell, func() tea.Cmd { return p.decide(chosen, api.Decision{Approve: true}, "approved") }
	if p.list.Marks() == 0 {
		return yes()
	}
	all := format.Lines(chosen, func(a api.Approval) string {
		return s.Strong.Render(format.ApprovalHeading(a)) + "\n" + p.plainText(a) + "\n"
	})
	s.Confirm("Approve "+p.nameOf(chosen)+"?", strings.TrimSpace(all), widget.Bind("y", "approve", yes))
	return nil
}

// form opens a field whose text goes into a decision on each approval.
func (p *Pane) form(title, verb, done string, field *widget.Field, chosen []api.Approval, decision func(text string) api.Decision) tea.Cmd {
	name := p.nameOf(chosen)
	p.shell.Open(&widget.Form{Title: title, Verb: verb, Fields: []*widget.Field{field}, Submit: func(end func(error)) tea.Cmd {
		first := decision(strings.TrimSpace(field.Text))
		if len(chosen) > 1 {
			end(nil)
			return p.decide(chosen, first, done)
		}
		first.ID = chosen[0].ID
		return widget.Do(p.shell, api.Decide, first, func(_ api.Approval, err error) tea.Cmd {
			if end(err); err == nil {
				p.list.Unmark()
				p.shell.Report(done+" "+name, nil)
			}
			return nil
		})
	}})
	return nil
}

func (p *Pane) reject(chosen []api.Approval) tea.Cmd {
	note := &widget.Field{Label: "Note", Lines: 4}
	if _, no := format.ApprovalOutcomes(chosen[0]); len(chosen) == 1 {
		note.Label += " (if rejected: " + no + ")"
	}
	return p.form("Reject "+p.nameOf(chosen), "reject", "rejected", note, chosen, func(text string) api.Decision { return api.Decision{Note: text} })
}

func (p *Pane) answer(a api.Approval) tea.Cmd {
	one := []api.Approval{a}
	if a.Ask.Kind == api.AskText {
		field := &widget.Field{Label: fmt.Sprintf("%.140s", safe.VisibleLine(a.Question)), Lines: 4}
		return p.form("Answer", "send", "answered", field, one, func(text string) api.Decision { return api.Decision{Approve: true, Reply: text} })
	}
	var choices []widget.Choice
	for i, name := range format.NumberedChoices(a.Ask.Choices) {
		choices = append(choices, widget.Choice{Name: name, Aside: fmt.Sprint(i + 1), Choose: func() tea.Cmd {
			return p.decide(one, api.Decision{Approve: true, Reply: a.Ask.Choices[i]}, "answered")
		}})
	}
	p.shell.Pick(p.nameOf(one))(choices)
	return nil
}

func (p *Pane) always(a api.Approval) tea.Cmd {
	s := p.shell
	var (
		lines   []string
		answers []widget.Key
	)
	for i, offer := range api.Offers(a.Request) {
		key := []string{"y", "w"}[i]
		lines = append(lines, s.Accent.Render(key)+" "+safe.VisibleLine(api.Covers(offer)), s.Dim.Render("  in "+safe.VisibleLine(offer.Home)))
		answers = append(answers, widget.Bind(key, []string{"allow", "allow more widely"}[i], func() tea.Cmd {
			return p.decide([]api.Approval{a}, api.Decision{Approve: true, Rule: i + 1}, "R lists the new rule; approved")
		}))
	}
	s.Confirm("Always allow this?", strings.Join(lines, "\n")+"\n\n"+s.Dim.Render("For any agent, also while no console is open."), answers...)
	return nil
}

// edit opens the value in the user's editor. Leaving the editor approves
// nothing: the result is shown and confirmed first.
func (p *Pane) edit(a api.Approval) tea.Cmd {
	pattern := "mimir-*.json"
	if strings.HasPrefix(string(a.Value), `"`) {
		pattern = "mimir-*.md"
	}
	return p.shell.Edit(pattern, cmp.Or(p.drafts[a.ID], api.Display(a.Value)), func(edited string) tea.Cmd {
		p.confirmEdit(a, edited)
		return nil
	})
}

func (p *Pane) confirmEdit(a api.Approval, edited string) {
	s := p.shell
	p.drafts[a.ID] = edited
	again := widget.Bind("e", "edit again", func() tea.Cmd { return p.edit(a) })
	name := p.nameOf([]api.Approval{a})
	title := "Approve " + name + " with this value?"
	if strings.TrimSpace(edited) == strings.TrimSpace(api.Display(a.Value)) {
		title = "Nothing was changed. Approve " + name + " as it is?"
	}
	s.Ask(title, safe.Visible(strings.TrimRight(edited, "\n")), widget.Bind("a y", "approve", func() tea.Cmd {
		return widget.Do(s, api.Decide, api.Decision{ID: a.ID, Approve: true, Edited: &edited}, func(_ api.Approval, err error) tea.Cmd {
			if err != nil {
				s.Ask("Not approved", safe.Text(err.Error()), again)
				return nil
			}
			delete(p.drafts, a.ID)
			s.Report("approved "+name, nil)
			return nil
		})
	}), again)
}
