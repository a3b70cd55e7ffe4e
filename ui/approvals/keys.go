package approvals

import (
	"fmt"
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
			widget.Set("V", "Markdown or as typed", func() { p.plain = !p.plain }).NoHint(),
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

// decisionKeys returns the keys that decide. Where two share a letter, at most one of the two is not refused.
func (p *Pane) decisionKeys() []widget.Key {
	const oneAtATime = "this key acts on one approval at a time; esc clears the marks"
	chosen := p.list.ChosenActionable()
	a := p.selected()
	ask := askOf(a)
	marked := p.list.Marks() > 0
	repeatable := a.Kind().IsAboutTool() && ask.Home != "" && !ask.Again
	lacksPrompt := func(a api.Approval) bool { return !askOf(a).OwnPrompt }

	// Each of these declares a key for one kind of decision, which every chosen approval has to allow.
	approving := func(keys, help string, act func() tea.Cmd) widget.Key {
		return p.guard(widget.Bind(keys, help, act), chosen, "approve")
	}
	rejecting := func(keys, help string, act func() tea.Cmd) widget.Key {
		return p.guard(widget.Bind(keys, help, act), chosen, "reject")
	}
	editing := func(keys, help string, edit func(api.Approval) tea.Cmd) widget.Key {
		return approving(keys, help, func() tea.Cmd { return edit(a) }).
			Unless(marked, oneAtATime).
			Unless(a.Pick, "this gate only asks which work to keep").
			Unless(a.Kind() == api.KindCheckpoint, "a checkpoint is approved as it is; to change a value, fork its run").
			Unless(!a.Kind().IsAskedByGraph() && !ask.Editable,
				"this request takes no edit; reject it with a note that says what to change")
	}
	allowForRun := func() tea.Cmd {
		return p.decide(chosen, api.Decision{Approve: true, ForRun: true}, "allowed for its run:")
	}
	allowInWorktrees := func() tea.Cmd {
		const done = "allowed every edit and confined command in this run's worktrees, from"
		return p.decide(chosen, api.Decision{Approve: true, ForWorktrees: true}, done)
	}

	return []widget.Key{
		widget.Bind("t", "go to its terminal", func() tea.Cmd { return p.shell.Go.Terminal(ask.Session) }).Mutating().
			Unless(!a.InTerminal, "this request does not wait in an agent's terminal"),
		approving("a", "approve", func() tea.Cmd { return p.approve(chosen) }).
			Unless(slices.ContainsFunc(chosen, needsReply), "one of the marked questions needs its own answer"),
		approving("a", "answer", func() tea.Cmd { return p.answer(a) }).
			Unless(marked, oneAtATime).
			Unless(!needsReply(a), "this request can only be approved or rejected"),
		approving("w", "allow in its worktrees", allowInWorktrees).
			Unless(marked, oneAtATime).
			Unless(!ask.CanBeAllowedForWorktrees(), "only an edit or a confined command in a run's worktree can do that"),
		approving("*", "allow for the run", allowForRun).
			Unless(marked, oneAtATime).
			Unless(a.Kind() != api.KindToolCall || !repeatable,
				"only a tool call by an agent in a run can be allowed for the run"),
		approving("s", "always allow", func() tea.Cmd { return p.askToAlwaysAllow(a) }).
			Unless(marked, oneAtATime).
			Unless(!repeatable, "only an agent's request to use a tool can become a rule").
			Unless(ask.AskingRule != 0, fmt.Sprintf("rule %d always asks about this; R lists it", ask.AskingRule)),
		rejecting("d", "reject", func() tea.Cmd { return p.reject(chosen) }),
		rejecting("t", "answer there", func() tea.Cmd { return p.leaveToAgent(chosen) }).
			Unless(slices.ContainsFunc(chosen, lacksPrompt), "this agent cannot ask you in its own window"),
		editing("e", "edit and approve", p.edit),
		editing("E", "edit in your editor", p.editInEditor).NoHint(),
	}
}

// guard adds the checks that every deciding key needs. The chosen approvals must be pending and allow the decision.
// Unless approvals are marked, the selected approval must also be read in full and have been visible long enough.
func (p *Pane) guard(key widget.Key, chosen []api.Approval, decision string) widget.Key {
	selected := p.selected()
	marked := p.list.Marks() > 0

	act := key.Do
	key.Do = func() tea.Cmd {
		if !marked && (p.list.JustChanged() || p.shell.JustUncovered()) {
			p.list.NoteChange() // or a key that is held down would get through
			p.shell.Notify(p.shell.Warn, "This approval has only just appeared. Read it, then press again.")
			return nil
		}
		return act()
	}

	isDecided := func(a api.Approval) bool { return !format.IsPending(a) }
	isInTerminal := func(a api.Approval) bool { return a.InTerminal }
	forbids := func(a api.Approval) bool { return !slices.Contains(a.Allowed, decision) }
	return key.Irreversible().
		Unless(len(chosen) == 0, "nothing waits for you").
		Unless(!marked && selected.Abridged, "this approval is still loading").
		Unless(!marked && isDecided(selected), "this approval is already "+string(selected.Status)).
		Unless(slices.ContainsFunc(chosen, isDecided), "every marked approval is already decided").
		Unless(slices.ContainsFunc(chosen, isInTerminal), "its agent now asks in its own terminal; t goes there").
		Unless(slices.ContainsFunc(chosen, forbids), "this gate does not allow that; cancel its run to stop it")
}

func askOf(a api.Approval) api.Ask {
	if a.Kind().IsAskedByGraph() {
		return api.Ask{}
	}
	return *a.Ask
}

func needsReply(a api.Approval) bool {
	return a.Pick || askOf(a).Kind == api.AskChoice || askOf(a).Kind == api.AskText
}

func (p *Pane) jumpKeys() []widget.Key {
	const noSession = "no session of this agent is known; `mimir-tui setup` installs the hooks for that"
	s := p.shell
	a, found := p.list.Selected()
	session := askOf(a).Session
	sessionUnknown := a.Kind().IsOutsideRuns() && session == ""

	openSession := func() tea.Cmd {
		if session == "" {
			return s.Go.SessionOfRun(a.RunID)
		}
		return s.Go.Session(session)
	}
	showSaved := func() tea.Cmd { return s.Go.Memories(api.Search{Session: session, Run: a.RunID}) }

	return []widget.Key{
		widget.Bind("o", "open run", func() tea.Cmd { return s.Go.Run(a.RunID) }).
			Unless(!found, nothingSelected).
			Unless(a.Kind().IsOutsideRuns(), "this request comes from an agent outside any run"),
		widget.Bind("O", "open session", openSession).NoHint().
			Unless(!found, nothingSelected).
			Unless(sessionUnknown, noSession),
		widget.Bind("M", "show what it saved", showSaved).NoHint().
			Unless(!found, nothingSelected).
			Unless(sessionUnknown, noSession),
	}
}
