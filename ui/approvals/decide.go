package approvals

import (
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
	line := p.lineOf(chosen[0])
	if chosen[0].Kind().IsAskedByGraph() {
		return line.Where
	}
	return fmt.Sprintf("%.50s", line.Asked)
}

func (p *Pane) decide(chosen []api.Approval, decision api.Decision, done string) tea.Cmd {
	p.list.Unmark()
	return widget.ActOnEach(p.shell, api.Decide, chosen, func(a api.Approval) api.Decision {
		decision.ID = a.ID
		return decision
	}, done+" "+p.nameOf(chosen))
}

// approve approves the selected approval at once. Marked approvals are shown first, since not all may be in view.
func (p *Pane) approve(chosen []api.Approval) tea.Cmd {
	s := p.shell
	approve := func() tea.Cmd { return p.decide(chosen, api.Decision{Approve: true}, "approved") }
	if p.list.Marks() == 0 {
		return approve()
	}
	all := format.Lines(chosen, func(a api.Approval) string {
		return s.Strong.Render(format.ApprovalHeading(a)) + "\n" + p.plainText(a) + "\n"
	})
	s.Confirm("Approve "+p.nameOf(chosen)+"?", strings.TrimSpace(all), widget.Bind("y", "approve", approve))
	return nil
}

// submit sends a decision from a form, and gives the outcome to formDone. For one approval the form stays open
// until the decision is accepted. For several it closes at once, and failures go to the status line.
func (p *Pane) submit(chosen []api.Approval, decision api.Decision, done string, formDone func(error)) tea.Cmd {
	if len(chosen) > 1 {
		formDone(nil)
		return p.decide(chosen, decision, done)
	}
	name := p.nameOf(chosen)
	decision.ID = chosen[0].ID
	return widget.Do(p.shell, api.Decide, decision, func(_ api.Approval, err error) tea.Cmd {
		formDone(err)
		if err == nil {
			p.list.Unmark()
			p.shell.Report(done+" "+name, nil)
		}
		return nil
	})
}

func (p *Pane) reject(chosen []api.Approval) tea.Cmd {
	note := &widget.Field{Label: "Note", Lines: 4}
	if len(chosen) == 1 {
		_, ifRejected := format.ApprovalOutcomes(chosen[0])
		note.Label += ". Once rejected, " + ifRejected
	}
	submit := func(done func(error)) tea.Cmd {
		return p.submit(chosen, api.Decision{Note: strings.TrimSpace(note.Text)}, "rejected", done)
	}
	p.shell.Open(&widget.Form{
		Title:  "Reject " + p.nameOf(chosen),
		Verb:   "reject",
		Fields: []*widget.Field{note},
		Submit: submit,
	})
	return nil
}

// answer asks for the text or the choice that a question or a gate wants.
func (p *Pane) answer(a api.Approval) tea.Cmd {
	if a.Pick {
		return p.pickWork(a)
	}
	chosen := []api.Approval{a}
	if a.Ask.Kind == api.AskText {
		reply := &widget.Field{Label: fmt.Sprintf("%.140s", safe.VisibleLine(a.Question)), Lines: 4}
		submit := func(done func(error)) tea.Cmd {
			return p.submit(chosen, api.Decision{Approve: true, Reply: strings.TrimSpace(reply.Text)}, "answered", done)
		}
		p.shell.Open(&widget.Form{Title: "Answer", Verb: "send", Fields: []*widget.Field{reply}, Submit: submit})
		return nil
	}

	var choices []widget.Choice
	for i, name := range format.NumberedChoices(a.Ask.Choices) {
		decision := api.Decision{Approve: true, Reply: a.Ask.Choices[i]}
		choose := func() tea.Cmd { return p.decide(chosen, decision, "answered") }
		choices = append(choices, widget.Choice{Name: name, Aside: fmt.Sprint(i + 1), Choose: choose})
	}
	p.shell.Pick(p.nameOf(chosen))(choices)
	return nil
}

// pickWork asks whose work a gate is to keep.
func (p *Pane) pickWork(listed api.Approval) tea.Cmd {
	a := p.unabridged(listed)
	var choices []widget.Choice
	for _, w := range a.Work.Worktrees {
		if len(w.Files) == 0 {
			continue
		}
		decision := api.Decision{ID: a.ID, Approve: true, Reply: w.Name}
		done := "kept the work of " + format.WorktreeName(w) + "; to apply it, press o and then v"
		choices = append(choices, widget.Choice{
			Name:   fmt.Sprintf("%d. %s", len(choices)+1, format.WorktreeName(w)),
			Aside:  format.WorktreeOutcome(w),
			Detail: format.WorktreeFacts(w),
			Choose: func() tea.Cmd { return widget.Act(p.shell, api.Decide, decision, done) },
		})
	}
	p.shell.Pick("Keep the work of")(choices)
	return nil
}

// leaveToAgent has the agents ask in their own terminals, and for a single one goes there if that is in tmux.
func (p *Pane) leaveToAgent(chosen []api.Approval) tea.Cmd {
	leave := p.decide(chosen, api.Decision{There: true}, "left to the agent:")
	session := api.Ref{ID: askOf(chosen[0]).Session}
	if len(chosen) > 1 || session.ID == "" {
		return leave
	}
	return tea.Batch(leave, widget.Do(p.shell, api.GoToSession, session, func(api.Done, error) tea.Cmd { return nil }))
}
