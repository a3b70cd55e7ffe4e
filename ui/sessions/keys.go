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
	selected, _ := p.list.Selected()
	session := selected.session
	chosen := slices.DeleteFunc(p.list.Chosen(), entry.isRun)
	bind := func(keys, help string, do func() tea.Cmd) widget.Key {
		return widget.Bind(keys, help, do).Unless(session.ID == "", "no session is selected")
	}
	return []widget.Key{
		bind("b", "recovery brief", p.toggleBrief).Unless(p.briefing, "the brief is already shown"),
		bind("b", "records", p.toggleBrief).Unless(!p.briefing, "the records are already shown"),
		bind("Y", "copy the brief", func() tea.Cmd { return p.copyBriefs(chosen, "") }).
			Unless(len(chosen) == 0, "only runs are marked"),
		bind("r", "reopen", func() tea.Cmd { return p.askToReopen(session) }).Mutating().
			Unless(len(session.Reopen) == 0, "its agent cannot reopen a session; Y copies the brief for a new session"),
		bind("M", "show what it saved", func() tea.Cmd { return s.Go.Memories(api.Search{Session: session.ID}) }).NoHint(),
		bind("a", "see what it asked", func() tea.Cmd { return s.Go.Approvals(session.ID) }).NoHint(),
	}
}

func (p *Pane) toggleBrief() tea.Cmd {
	p.briefing = !p.briefing
	return p.read()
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

// askToReopen shows the folder and the command first, since an agent named the folder and the session's file.
func (p *Pane) askToReopen(session api.Session) tea.Cmd {
	s := p.shell
	folder := textual.Path(session.Directory)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		s.Report("", fmt.Errorf("its folder %q is not there; give its brief to a new session", folder))
		return nil
	}
	body := fmt.Sprintf("In %s, run\n\n%s\n\nThe console comes back when it exits.",
		safe.Visible(folder), safe.Visible(textual.CommandLine(session.Reopen)))
	if session.State == api.SessionLive {
		body += "\n\n" + s.Warn.Render("This session is still live in another window.")
	}
	reopen := func() tea.Cmd { return p.reopen(session.Reopen, folder) }
	s.Ask("Reopen this session?", body, widget.Bind("y enter", "reopen", reopen))
	return nil
}

func (p *Pane) reopen(args []string, folder string) tea.Cmd {
	command := exec.CommandContext(p.shell.Context, args[0], args[1:]...) //nolint:gosec // the engine chose the program
	command.Dir = folder
	return widget.Exec(command, func(err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", fmt.Errorf("%s failed: %w", args[0], err))
		}
		return p.readList()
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
