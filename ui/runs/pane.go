// Package runs is the console's pane of runs: their table, and a live tree of
// the selected run.
package runs

import (
	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/widget"
)

const pageOfRuns = 200

// Pane is the Runs pane.
type Pane struct {
	shell *widget.Shell

	reader widget.Reader
	// query says which runs are wanted, and listed which runs the table has. The engine filters and sorts them.
	query, listed api.RunQuery
	all           api.Runs
	loaded        bool
	list          *widget.ListDetail[api.Run]
	wanted        string // the id of a run to select as soon as it is listed

	run    *watch // of the selected run
	opened bool   // the cursor keys move among the run's steps
	tab    tab
	review *review           // nil unless a run's changes are shown
	drafts map[string]string // edited specs that were not run, by run id
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	p := &Pane{shell: shell, query: api.RunQuery{Limit: pageOfRuns, Sort: api.ByAge}, drafts: map[string]string{}}
	p.listed = p.query
	p.list = widget.NewListDetail(shell, widget.ListOptions[api.Run]{
		ID:       func(r api.Run) string { return r.ID },
		OnMove:   p.moved,
		OnFilter: p.filtered,
	})
	return p
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Runs" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	// An ended run changes only by redaction. A redaction announces every topic, and TopicGraphs is otherwise rare.
	if topic == op.TopicGraphs && p.run != nil && p.run.detail.Status.Ended() {
		return p.run.restart()
	}
	if topic != op.TopicRuns {
		return nil
	}
	return p.readList()
}

func (p *Pane) readList() tea.Cmd {
	asked := p.wanted
	query := p.query
	show := func(runs api.Runs, err error) tea.Cmd {
		p.list.Err = err
		isOutdated := !isSameList(query, p.query) // so another reply follows
		if err != nil || isOutdated {
			return nil
		}
		if !isSameList(query, p.listed) {
			p.list.Restart(runs.Runs)
		}
		p.listed = query
		return p.showList(runs, asked)
	}
	return widget.Read(p.shell, &p.reader, api.ListRuns, query, show)
}

// isSameList reports whether two queries differ at most in how many runs they ask for.
func isSameList(a, b api.RunQuery) bool {
	a.Limit = b.Limit
	return a == b
}

// isLoading reports that a key would act on another run than the user has asked for.
func (p *Pane) isLoading() bool {
	return p.reader.Busy() && (p.wanted != "" || !p.loaded || !isSameList(p.query, p.listed))
}

// showList takes the runs from a read that began while the run with the id asked was wanted.
func (p *Pane) showList(runs api.Runs, asked string) tea.Cmd {
	// A user who stays on the newest run after it has ended is waiting for the next run.
	selected, _ := p.list.Selected()
	followNewest := !p.opened && p.list.Cursor() == 0 && selected.Status.Ended() && p.list.Marks() == 0

	p.all = runs
	p.loaded = true
	p.list.SetItems(runs.Runs)
	if followNewest {
		p.list.Jump(func(api.Run) bool { return true })
	}

	switch {
	case p.wanted == "" || p.list.Jump(func(r api.Run) bool { return r.ID == p.wanted }):
		p.wanted = ""
	case asked != p.wanted: // another reply follows
	case p.query.Limit < runs.Total:
		p.query.Limit *= 4
		return p.readList()
	default:
		p.shell.Notify(p.shell.Warn, p.wanted+" is no longer stored")
		p.wanted = ""
	}

	if listed, _ := p.list.Selected(); p.run != nil && p.run.id == listed.ID {
		p.run.changes = listed.Changes
	}
	if p.review != nil && p.review.isStale(runs.Runs) {
		return tea.Batch(p.review.read(), p.watchSelected())
	}
	if p.run != nil && p.run.theme != p.shell.Name {
		p.run.theme = p.shell.Name
		return tea.Batch(p.run.readText(), p.watchSelected())
	}
	return p.watchSelected()
}

// Show selects a run.
func (p *Pane) Show(id string) tea.Cmd {
	p.wanted = id
	p.review = nil
	p.list.Filter = ""
	p.query.Filter = ""
	p.list.Zoomed = false
	return p.readList()
}

func (p *Pane) filtered() tea.Cmd {
	if p.list.Filter == p.query.Filter {
		return nil
	}
	if p.list.Filter == "" { // the user has found a run, and goes on from there
		selected, _ := p.list.Selected()
		p.wanted = selected.ID
	}
	p.query.Filter = p.list.Filter
	p.query.Limit = pageOfRuns
	return p.readList()
}

func (p *Pane) watchSelected() tea.Cmd {
	selected, found := p.list.Selected()
	if p.run != nil && p.run.id == selected.ID {
		return nil
	}
	if p.run != nil {
		p.run.stop()
		p.run = nil
	}
	if !found {
		p.opened = false
		p.list.Zoomed = false
		return nil
	}
	p.run = newWatch(p.shell, selected, &p.tab)
	p.run.open = func() { p.opened = true }
	return p.run.restart()
}

// moved follows the cursor, and reads older runs when it reaches the last.
func (p *Pane) moved() tea.Cmd {
	isAtEnd := p.list.Cursor() == len(p.list.Items)-1
	if isAtEnd && p.query.Limit < p.all.Matching && p.query.Limit <= len(p.all.Runs) {
		p.query.Limit *= 2
		return tea.Batch(p.watchSelected(), p.readList())
	}
	if p.list.Cursor() == 0 && p.list.Marks() == 0 {
		p.query.Limit = pageOfRuns
	}
	return p.watchSelected()
}
