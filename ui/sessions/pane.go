// Package sessions is the console's pane of agents' sessions, and of the runs that a crash interrupted.
package sessions

import (
	"cmp"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/widget"
)

const (
	maxListed = 300
	// recheck is how often the list is read while it is shown, since nothing reports that an agent has died.
	recheck = 3 * time.Second
)

// entry is a row of the list: a session, or else an interrupted run.
type entry struct {
	session api.Session
	run     api.Run
}

func (e entry) isRun() bool    { return e.run.ID != "" }
func (e entry) isOnHold() bool { return e.run.Hold != "" }

func (e entry) searchText() []string {
	if e.isRun() {
		return []string{e.run.ID, e.run.Graph, "interrupted run"}
	}
	s := e.session
	return []string{s.ID, s.Project, s.Agent, string(s.State), s.Summary, s.Directory}
}

func (e entry) at() time.Time { return cmp.Or(e.session.SeenAt, e.run.EndedAt, e.run.CreatedAt) }

// Pane is the Sessions pane.
type Pane struct {
	shell *widget.Shell

	readers struct{ list, session, brief widget.Reader }
	readAt  time.Time
	all     api.Sessions
	list    *widget.ListDetail[entry]

	session  api.SessionDetail
	brief    api.Brief
	briefing bool // the brief is shown in place of the records
	reads    int  // counts the reads of session and brief, so that body is rendered again after each
	body     widget.Memo
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	p := &Pane{shell: shell}
	p.list = widget.NewListDetail(shell, widget.ListOptions[entry]{
		ID:         func(e entry) string { return e.session.ID + e.run.ID },
		SearchText: entry.searchText,
		OnMove:     p.read,
	})
	return p
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Sessions" }

// Waiting counts the interrupted runs that wait for the operator.
func (p *Pane) Waiting() int {
	return len(slices.DeleteFunc(slices.Clone(p.all.Interrupted), func(r api.Run) bool { return r.Hold == "" }))
}

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	unfinished := slices.ContainsFunc(p.all.Interrupted, func(r api.Run) bool { return !r.Status.Ended() })
	if topic == op.TopicMemory || topic == op.TopicRuns && (unfinished || time.Since(p.readAt) > recheck) {
		return p.readList()
	}
	return nil
}

// Tick is called now and then while the pane is shown.
func (p *Pane) Tick() tea.Cmd {
	if time.Since(p.readAt) < recheck {
		return nil
	}
	return p.readList()
}

// Show selects a session.
func (p *Pane) Show(id string) tea.Cmd {
	p.list.ApplyFilter("")
	if !p.list.Jump(func(e entry) bool { return e.session.ID == id }) {
		p.shell.Notify(p.shell.Warn, "That session is too old for this list; `mimir-tui sessions show` prints any.")
	}
	return p.read()
}

func (p *Pane) readList() tea.Cmd {
	p.readAt = time.Now()
	return widget.Read(p.shell, &p.readers.list, api.ListSessions, api.SessionFilter{Limit: maxListed}, p.showList)
}

func (p *Pane) showList(all api.Sessions, err error) tea.Cmd {
	p.list.Err = err
	if err != nil {
		return nil
	}
	p.all = all
	p.list.SetItems(entriesOf(all))
	return p.read()
}

// entriesOf lists the runs that are on hold first, and otherwise the most recent entry first.
func entriesOf(all api.Sessions) []entry {
	var entries []entry
	for _, session := range all.Sessions {
		entries = append(entries, entry{session: session})
	}
	for _, run := range all.Interrupted {
		entries = append(entries, entry{run: run})
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		switch {
		case a.isOnHold() == b.isOnHold():
			return b.at().Compare(a.at())
		case a.isOnHold():
			return -1
		}
		return 1
	})
	return entries
}

// read reads the records or the brief of the selected session.
func (p *Pane) read() tea.Cmd {
	e, chosen := p.list.Selected()
	if !chosen || e.isRun() {
		return nil
	}
	ref := api.Ref{ID: e.session.ID}
	if p.briefing {
		return widget.Read(p.shell, &p.readers.brief, api.RecoverSession, ref, func(brief api.Brief, _ error) tea.Cmd {
			p.brief = brief // the list reports an error
			p.reads++
			return nil
		})
	}
	return widget.Read(p.shell, &p.readers.session, api.GetSession, ref, func(session api.SessionDetail, _ error) tea.Cmd {
		p.session = session
		p.reads++
		return nil
	})
}
