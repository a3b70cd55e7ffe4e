package sessions

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/runs"
	"mimir/ui/widget"
)

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	return slices.Concat(
		p.agentKeys(),
		p.runKeys(),
		p.detailKeys(),
		[]widget.Key{p.list.BackKeyWith(p.tab != conversationTab || p.list.Filter != "" || p.isSearching(), p.back)},
		p.list.PagerKeys(),
		[]widget.Key{p.list.ZoomKey(), p.list.FilterKey()},
		p.list.CursorKeys(),
	)
}

func (p *Pane) back() tea.Cmd {
	switch {
	case p.tab != conversationTab:
		return p.showTab(conversationTab)
	case p.list.Filter == "":
		return p.setQuestion("")
	}
	return p.list.SetFilter("")
}

// sessionKey declares a key that needs a session to be selected.
func (p *Pane) sessionKey(keys, help string, act func(api.Session) tea.Cmd) widget.Key {
	selected, _ := p.list.Selected()
	return widget.Bind(keys, help, func() tea.Cmd { return act(selected.session) }).
		Unless(selected.session.ID == "", "no session is selected")
}

// agentKeys returns the keys that act on agents.
func (p *Pane) agentKeys() []widget.Key {
	const hasEnded = "that session has ended; r reopens it"
	s := p.shell
	selected, _ := p.list.Selected()
	session := selected.session
	isEnded := session.Activity == api.ActivityEnded
	isInTurn := session.Activity == api.ActivityWorking || session.Activity == api.ActivityBlocked
	answer := func(session api.Session) tea.Cmd { return s.Go.Approval(session.Approval) }
	showAsked := func(session api.Session) tea.Cmd { return s.Go.Approvals(session.ID) }
	goThere := func(session api.Session) tea.Cmd { return GoTo(s, session.ID) }
	handOver := p.sessionKey("N", "hand over", p.pickSuccessor).Mutating()
	handOver.HideHint = isInTurn

	return []widget.Key{
		p.sessionKey("a", "answer", answer).Unless(session.Approval == "", "it asks nothing in Mimir"),
		p.sessionKey("a", "see what it asked", showAsked).NoHint(),
		p.sessionKey("t", "go there", goThere).Mutating().Unless(isEnded, hasEnded),
		p.sessionKey("@", "send", p.askForMessage).Mutating().Unless(isEnded, hasEnded),
		p.sessionKey("c", "interrupt", p.askToInterrupt).Mutating().Unless(!isInTurn, "its agent is not working"),
		p.sessionKey("r", "reopen", p.askToReopen).Mutating().
			Unless(len(session.Reopen) == 0, "its agent cannot reopen a session; Y copies the brief for a new session").
			Unless(!isEnded && !session.Unwatched, "that session is still running; t goes to it"),
		handOver,
		widget.Bind("n", "new agent", p.pickAgent).Mutating(),
		s.ImportKey(),
		widget.Bind("U", "reopen all that were cut off", p.askToReopenCutOff).Mutating().NoHint(),
		p.sessionKey("e", "name it", p.askForName).Mutating().NoHint(),
	}
}

// detailKeys returns the keys that choose what is shown of a session.
func (p *Pane) detailKeys() []widget.Key {
	s := p.shell
	chosen := slices.DeleteFunc(p.list.Chosen(), entry.isRun)
	toggle := func(shown tab) func(api.Session) tea.Cmd {
		if p.tab == shown {
			shown = conversationTab
		}
		return func(api.Session) tea.Cmd { return p.showTab(shown) }
	}
	showWhole := func(api.Session) tea.Cmd {
		p.viewer.Whole = !p.viewer.Whole
		return nil
	}
	showSaved := func(session api.Session) tea.Cmd { return s.Go.Memories(api.Search{Session: session.ID}) }

	return []widget.Key{
		p.sessionKey("v", "changed files", toggle(changesTab)),
		p.sessionKey("b", "recovery brief", toggle(briefTab)),
		p.sessionKey("]", "next tab", toggle((p.tab+1)%tabs)).NoHint(),
		p.sessionKey("[", "previous tab", toggle((p.tab+tabs-1)%tabs)).NoHint(),
		p.sessionKey("V", "whole or short results", showWhole).NoHint(),
		p.sessionKey("Y", "copy the brief", func(api.Session) tea.Cmd { return p.copyBriefs(chosen, "") }).
			Unless(len(chosen) == 0, "only runs are marked"),
		p.sessionKey("M", "show what it saved", showSaved).NoHint(),
	}
}

// copyBriefs reads the brief of each remaining session in turn, and then copies them all.
func (p *Pane) copyBriefs(remaining []entry, gathered string) tea.Cmd {
	if len(remaining) == 0 {
		p.shell.Copy(strings.TrimSuffix(gathered, "\n"))
		return nil
	}
	ref := api.Ref{ID: remaining[0].session.ID}
	return widget.Do(p.shell, api.RecoverSession, ref, func(brief api.Brief, err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", err)
			return nil
		}
		return p.copyBriefs(remaining[1:], gathered+brief.Text+"\n")
	})
}

func (p *Pane) runKeys() []widget.Key {
	var held, unfinished []api.Run
	for _, e := range p.list.Chosen() {
		if e.isOnHold() {
			held = append(held, e.run)
		}
		if e.isRun() && !e.run.Status.Ended() {
			unfinished = append(unfinished, e.run)
		}
	}
	selected, _ := p.list.Selected()
	return []widget.Key{
		runs.ResumeKey(p.shell, held).Unless(p.list.JustChanged(), widget.JustChangedRefusal),
		runs.CancelKey(p.shell, unfinished),
		widget.Bind("o", "open run", func() tea.Cmd { return p.shell.Go.Run(selected.run.ID) }).
			Unless(!selected.isRun(), "no run is selected"),
	}
}
