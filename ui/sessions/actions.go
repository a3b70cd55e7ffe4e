package sessions

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// report shows what an action did. What the user has to run by hand stays on the screen until it is dismissed.
func report(s *widget.Shell, done api.Done, err error) {
	if !op.HasCode(err, api.CodeNoTmux) {
		s.Report(safe.Line(done.Message), err)
		return
	}
	advice, command, hasCommand := strings.Cut(err.Error(), "run: ")
	if !hasCommand {
		s.Ask("Not in tmux", safe.Visible(advice))
		return
	}
	body := safe.Visible(advice) + "run:\n\n" + s.Code(safe.Visible(command))
	s.Ask("Not in tmux", body, widget.Set("y", "copy the command", func() { s.Copy(command) }))
}

func act[In any](s *widget.Shell, action op.Op[In, api.Done], in In) tea.Cmd {
	return widget.Do(s, action, in, func(done api.Done, err error) tea.Cmd {
		report(s, done, err)
		return nil
	})
}

// submit is act for a form, which stays open after an error.
func submit[In any](s *widget.Shell, action op.Op[In, api.Done], in In, formDone func(error)) tea.Cmd {
	return widget.Do(s, action, in, func(done api.Done, err error) tea.Cmd {
		formDone(err)
		if err == nil {
			report(s, done, nil)
		}
		return nil
	})
}

// GoTo shows the tmux pane of a session's agent.
func GoTo(s *widget.Shell, session string) tea.Cmd {
	return act(s, api.GoToSession, api.Ref{ID: session})
}

// nameOf tells a session from the others in a dialog, since the rows may have moved under the cursor.
func nameOf(session api.Session) string {
	return safe.Line(session.Agent + " · " + textual.Shorten(format.SessionTitle(session), 40))
}

func (p *Pane) askForMessage(session api.Session) tea.Cmd {
	message := &widget.Field{Label: "Message", Lines: 4}
	send := func(done func(error)) tea.Cmd {
		return submit(p.shell, api.MessageSession, api.SessionText{ID: session.ID, Text: message.Text}, done)
	}
	fields := []*widget.Field{message}
	p.shell.Open(&widget.Form{Title: "To " + nameOf(session), Verb: "send", Fields: fields, Submit: send})
	return nil
}

func (p *Pane) askForName(session api.Session) tea.Cmd {
	name := &widget.Field{Label: "Name, or nothing for its first prompt", Lines: 1, Text: safe.Line(session.Name)}
	save := func(done func(error)) tea.Cmd {
		return submit(p.shell, api.NameSession, api.SessionText{ID: session.ID, Text: name.Text}, done)
	}
	p.shell.Open(&widget.Form{Title: "Name " + nameOf(session), Verb: "save", Fields: []*widget.Field{name}, Submit: save})
	return nil
}

func (p *Pane) askToInterrupt(session api.Session) tea.Cmd {
	interrupt := func() tea.Cmd { return act(p.shell, api.InterruptSession, api.Ref{ID: session.ID}) }
	body := nameOf(session) + "\n\n" + p.shell.Dim.Render("Its turn stops, and it waits for your next prompt.")
	p.shell.Ask("Interrupt this agent?", body, widget.Bind("y", "interrupt", interrupt))
	return nil
}

// pickAgent offers the agents that are installed, and then asks where to start the chosen one.
func (p *Pane) pickAgent() tea.Cmd {
	selected, _ := p.list.Selected()
	return p.pickStartable("Start an agent", func(agent, ownFolder string) widget.Choice {
		folder := cmp.Or(selected.session.Directory, ownFolder)
		return widget.Choice{Name: agent, Choose: func() tea.Cmd { return p.askWhereToStart(agent, folder) }}
	})
}

// pickSuccessor offers the agents to which a session can be handed over.
func (p *Pane) pickSuccessor(session api.Session) tea.Cmd {
	detail := "It starts in " + session.Directory + ", and gets the recovery brief with its first prompt."
	if session.Activity == api.ActivityWorking {
		detail = "This session is still working. " + detail
	}
	return p.pickStartable("Continue "+nameOf(session)+" in", func(agent, _ string) widget.Choice {
		handover := api.Handover{ID: session.ID, Agent: agent}
		handOver := func() tea.Cmd { return act(p.shell, api.ContinueSession, handover) }
		return widget.Choice{Name: agent, Detail: detail, Choose: handOver}
	})
}

// pickStartable opens a list with a choice for each agent that is installed.
func (p *Pane) pickStartable(title string, choiceOf func(agent, ownFolder string) widget.Choice) tea.Cmd {
	s := p.shell
	fill := s.Pick(title)
	picker := s.Dialog
	return widget.Do(s, api.ListStartable, op.None{}, func(startable api.Startable, err error) tea.Cmd {
		if err == nil && len(startable.Agents) == 0 {
			err = op.Errorf(op.CodeInvalidParams, "no coding agent is on the PATH")
		}
		if err != nil && s.Dialog == picker {
			s.Dialog = nil
			s.Report("", err)
		}
		var choices []widget.Choice
		for _, agent := range startable.Agents {
			choices = append(choices, choiceOf(agent, startable.Folder))
		}
		fill(choices)
		return nil
	})
}

func (p *Pane) askWhereToStart(agent, defaultFolder string) tea.Cmd {
	prompt := &widget.Field{Label: "First prompt, if any", Lines: 3}
	folder := &widget.Field{Label: "Folder", Lines: 1, Text: safe.Line(defaultFolder)}
	worktree := &widget.Field{Label: "New branch, to work in a worktree of its own", Lines: 1}
	start := func(done func(error)) tea.Cmd {
		return submit(p.shell, api.StartAgent, api.NewAgent{
			Agent:    agent,
			Prompt:   prompt.Text,
			Folder:   strings.TrimSpace(folder.Text),
			Worktree: strings.TrimSpace(worktree.Text),
		}, done)
	}
	fields := []*widget.Field{prompt, folder, worktree}
	p.shell.Open(&widget.Form{
		Title: "Start " + agent, About: format.FirstPromptWait, Verb: "start", Fields: fields, Submit: start,
	})
	return nil
}

// askToReopen shows the folder and the command first, since an agent named the folder and the session's file.
func (p *Pane) askToReopen(session api.Session) tea.Cmd {
	s := p.shell
	body := fmt.Sprintf("In %s, run\n\n%s\n\n%s",
		safe.Visible(session.Directory), safe.Visible(textual.CommandLine(session.Reopen)),
		s.Dim.Render("It gets a new tmux window. With no tmux, it has this terminal until it exits."))
	if session.State == api.SessionLive {
		body += "\n\n" + s.Warn.Render("This session is still live in another window.")
	}
	s.Ask("Reopen this session?", body, widget.Bind("y", "reopen", func() tea.Cmd { return p.reopen(session) }))
	return nil
}

func (p *Pane) reopen(session api.Session) tea.Cmd {
	return widget.Do(p.shell, api.ReopenSession, api.Ref{ID: session.ID}, func(done api.Done, err error) tea.Cmd {
		if op.HasCode(err, api.CodeNoTmux) {
			return p.reopenHere(session)
		}
		report(p.shell, done, err)
		return nil
	})
}

func (p *Pane) reopenHere(session api.Session) tea.Cmd {
	program := session.Reopen[0]
	command := exec.CommandContext(p.shell.Context, program, session.Reopen[1:]...) //nolint:gosec // the engine chose it
	command.Dir = textual.Path(session.Directory)
	return widget.Exec(command, func(err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", fmt.Errorf("%s failed: %w", program, err))
		}
		return p.readList()
	})
}

func (p *Pane) askToReopenCutOff() tea.Cmd {
	s := p.shell
	return widget.Do(s, api.ListCutOff, op.None{}, func(listed api.Sessions, err error) tea.Cmd {
		if err != nil || len(listed.Sessions) == 0 {
			s.Report("no session was cut off by a reboot or a crash", err)
			return nil
		}
		body := format.Lines(listed.Sessions, func(session api.Session) string {
			return nameOf(session) + "\n" + s.Dim.Render("  in "+safe.VisibleLine(session.Directory))
		})
		reopen := widget.Bind("y", "reopen them", func() tea.Cmd { return p.reopenEach(listed.Sessions, nil) })
		s.Confirm("Reopen "+format.Count(len(listed.Sessions), "session")+", each in a tmux window?", body, reopen)
		return nil
	})
}

// reopenEach reopens the remaining sessions in turn, and then lists those that failed.
func (p *Pane) reopenEach(remaining []api.Session, failures []string) tea.Cmd {
	s := p.shell
	if len(remaining) == 0 {
		if len(failures) > 0 {
			s.Ask("Not reopened", strings.Join(failures, "\n\n"))
		} else {
			s.Report("reopened them all", nil)
		}
		return nil
	}
	return widget.Do(s, api.ReopenSession, api.Ref{ID: remaining[0].ID}, func(_ api.Done, err error) tea.Cmd {
		if err != nil {
			failures = append(failures, s.Strong.Render(nameOf(remaining[0]))+"\n"+safe.Visible(err.Error()))
		}
		return p.reopenEach(remaining[1:], failures)
	})
}
