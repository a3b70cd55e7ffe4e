package approvals

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/widget"
)

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	loading := p.selected().Abridged && p.wholeReader.Busy()
	copyText := func() { p.shell.Copy(format.Lines(p.list.Chosen(), p.plainText)) }
	return slices.Concat(
		widget.WaitWhile(loading, p.decisionKeys()...),
		p.jumpKeys(),
		[]widget.Key{
			widget.Set("Y", "copy the text", copyText).NoHint().Unless(len(p.list.Items) == 0, nothingSelected),
			widget.Set("v", "Markdown or as typed", func() { p.plain = !p.plain }),
			p.list.BackKey(),
		},
		p.list.PagerKeys(),
		[]widget.Key{p.list.ZoomKey(), p.list.FilterKey()},
		p.list.CursorKeys(),
	)
}

func (p *Pane) plainText(a api.Approval) string { return format.ApprovalText(p.unabridged(a)) }

const nothingSelected = "no approval is selected"

func (p *Pane) moved() tea.Cmd {
	selected, _ := p.list.Selected()
	p.browsing = !format.IsPending(selected)
	return p.readWhole()
}

func (p *Pane) decisionKeys() []widget.Key {
	chosen := p.list.ChosenActionable()
	a := p.selected()
	ask, several := askOf(a), p.list.Marks() > 0
	some := func(holds func(api.Approval) bool) bool { return slices.ContainsFunc(chosen, holds) }
	decision := func(keys, help, word string, act func() tea.Cmd) widget.Key {
		return widget.Bind(keys, help, func() tea.Cmd {
			if !several && (p.list.JustChanged() || p.shell.JustUncovered()) {
				p.list.NoteChange() // or a key that is held down would get through
				p.shell.Notify(p.shell.Warn, "This one has only just appeared. Read it, then press again.")
				return nil
			}
			return act()
		}).Irreversible().Unless(len(chosen) == 0, "nothing waits for you").
			Unless(!several && a.Abridged, "this one is still being read").
			Unless(!several && !format.IsPending(a), "this one is already "+string(a.Status)).
			Unless(some(func(a api.Approval) bool { return !format.IsPending(a) }), "all that is marked is decided already").
			Unless(some(func(a api.Approval) bool { return !slices.Contains(a.Allowed, word) }), "this gate does not allow that; cancel its run to stop it")
	}
	repeatable := a.Kind().IsAboutTool() && ask.Home != "" && !ask.Again
	const oneAtATime = "that takes one at a time; esc clears the marks"
	return []widget.Key{
		decision("a", "approve", "approve", func() tea.Cmd { return p.approve(chosen) }).Unless(some(needsReply), "a question among those marked needs an answer of its own"),
		decision("a", "answer", "approve", func() tea.Cmd { return p.answer(a) }).Unless(several, oneAtATime).Unless(!needsReply(a), "this takes a yes or a no"),
		decision("r", "allow for the run", "approve", func() tea.Cmd {
			return p.decide(chosen, api.Decision{Approve: true, ForRun: true}, "allowed for its run:")
		}).
			Unless(several, oneAtATime).Unless(a.Kind() != api.KindToolCall || !repeatable, "that is for a tool call of an agent in a run"),
		decision("s", "always allow", "approve", func() tea.Cmd { return p.always(a) }).Unless(several, oneAtATime).
			Unless(!repeatable, "a rule is made from an agent's request to use a tool"),
		decision("d", "reject", "reject", func() tea.Cmd { return p.reject(chosen) }),
		decision("t", "answer there", "reject", func() tea.Cmd { return p.decide(chosen, api.Decision{There: true}, "left to the agent:") }).
			Unless(some(func(a api.Approval) bool { return !askOf(a).OwnPrompt }), "whoever asks this has no prompt of its own"),
		decision("e", "edit and approve", "approve", func() tea.Cmd { return p.edit(a) }).Unless(several, oneAtATime).
			Unless(a.Kind() == api.KindCheckpoint, "a checkpoint is approved as it is; to change a value, fork its run").
			Unless(!a.Kind().IsAskedByGraph() && !ask.Editable, "this takes no edit; reject it, with a note that says what to change"),
	}
}

func askOf(a api.Approval) api.Ask {
	if a.Kind().IsAskedByGraph() {
		return api.Ask{}
	}
	return *a.Ask
}

func needsReply(a api.Approval) bool {
	return askOf(a).Kind == api.AskChoice || askOf(a).Kind == api.AskText
}

func (p *Pane) jumpKeys() []widget.Key {
	s := p.shell
	a, chosen := p.list.Selected()
	session, known := askOf(a).Session, !a.Kind().IsOutsideRuns() || askOf(a).Session != ""
	const unknown = "no session of this agent is known; `mimir-tui setup` installs the hooks for that"
	return []widget.Key{
		widget.Bind("o", "open run", func() tea.Cmd { return s.Go.Run(a.RunID) }).Unless(!chosen, nothingSelected).Unless(a.Kind().IsOutsideRuns(), "an agent asks this, and no run"),
		widget.Bind("O", "open session", func() tea.Cmd {
			if session == "" {
				return s.Go.SessionOfRun(a.RunID)
			}
			return s.Go.Session(session)
		}).NoHint().Unless(!chosen, nothingSelected).Unless(!known, unknown),
		widget.Bind("M", "show what it saved", func() tea.Cmd { return s.Go.Memories(api.Search{Session: session, Run: a.RunID}) }).
			NoHint().Unless(!chosen, nothingSelected).Unless(!known, unknown),
	}
}
