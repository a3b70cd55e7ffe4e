package sessions

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/ui/runs"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	return slices.Concat(
		p.sessionKeys(),
		p.runKeys(),
		[]widget.Key{p.list.BackKeyWith(p.briefing || p.list.Filter != "", p.back)},
		p.list.PagerKeys(),
		[]widget.Key{p.list.ZoomKey(), p.list.FilterKey()},
		p.list.CursorKeys(),
	)
}

func (p *Pane) back() tea.Cmd {
	if p.briefing {
		p.briefing = false
		return p.read()
	}
	return p.list.SetFilter("")
}

func (p *Pane) sessionKeys() []widget.Key {
	s := p.shell
	e, _ := p.list.Selected()
	session, chosen := e.session, slices.DeleteFunc(p.list.Chosen(), entry.isRun)
	turn := func() tea.Cmd {
		p.briefing = !p.briefing
		return p.read()
	}
	key := func(keys, help string, do func() tea.Cmd) widget.Key {
		return widget.Bind(keys, help, do).Unless(session.ID == "", "no session is selected")
	}
	return []widget.Key{
		key("b", "recovery brief", turn).Unless(p.briefing, "it is on show"), key("b", "records", turn).Unless(!p.briefing, "they are on show"),
		key("Y", "copy the brief", func() tea.Cmd { return p.copyBriefs(chosen, "") }).Unless(len(chosen) == 0, "only runs are marked"),
		key("r", "reopen", func() tea.Cmd { return p.askToReopen(session) }).Mutating().Unless(len(session.Reopen) == 0, "its agent has no way to reopen it; give it the brief"),
		key("M", "show what it saved", func() tea.Cmd { return s.Go.Memories(api.Search{Session: session.ID}) }).NoHint(),
		key("a", "see what it asked", func() tea.Cmd { return s.Go.Approvals(session.ID) }).NoHint(),
	}
}

func (p *Pane) copyBriefs(left []entry, gathered string) tea.Cmd {
	if len(left) == 0 {
		p.shell.Copy(strings.TrimSuffix(gathered, "\n"))
		return nil
	}
	return widget.Do(p.shell, api.RecoverSession, api.Ref{ID: left[0].session.ID}, func(brief api.Brief, err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", err)
			return nil
		}
		return p.copyBriefs(left[1:], gathered+brief.Text+"\n")
	})
}

// askToReopen shows the folder and the file first, since an agent named them.
func (p *Pane) askToReopen(session api.Session) tea.Cmd {
	s, folder := p.shell, textual.Path(session.Directory)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		s.Report("", fmt.Errorf("its folder %q is not there; give its brief to a new session", folder))
		return nil
	}
	body := fmt.Sprintf("In %s, run\n\n%s\n\nThe console comes back when it exits.", safe.Visible(folder), safe.Visible(textual.CommandLine(session.Reopen)))
	if session.State == api.SessionLive {
		body += "\n\n" + s.Warn.Render("This session is still live in another window.")
	}
	s.Ask("Reopen this session?", body, widget.Bind("y enter", "reopen", func() tea.Cmd {
		command := exec.CommandContext(s.Context, session.Reopen[0], session.Reopen[1:]...) //nolint:gosec // the engine chose the program
		command.Dir = folder
		return tea.ExecProcess(command, func(err error) tea.Msg {
			return widget.Then(func() tea.Cmd {
				if err != nil {
					s.Report("", fmt.Errorf("%s failed: %w", session.Reopen[0], err))
				}
				return p.readList()
			})
		})
	}))
	return nil
}

func (p *Pane) runKeys() []widget.Key {
	var held, going []api.Run
	for _, e := range p.list.Chosen() {
		if e.waits() {
			held = append(held, e.run)
		}
		if e.isRun() && !e.run.Status.Ended() {
			going = append(going, e.run)
		}
	}
	e, _ := p.list.Selected()
	return []widget.Key{
		runs.ResumeKey(p.shell, held).Unless(p.list.JustChanged(), "the selection has just changed; look, then press again"), runs.CancelKey(p.shell, going),
		widget.Bind("o", "open run", func() tea.Cmd { return p.shell.Go.Run(e.run.ID) }).Unless(!e.isRun(), "no run is selected"),
	}
}
