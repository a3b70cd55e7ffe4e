// Package runs is the console's pane of runs: their list, and a live tree of
// the chosen one.
package runs

import (
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/widget"
)

const (
	pageOfRuns = 200
	// narrow is the width below which an opened run takes the list's room.
	narrow = 120
)

// Pane is the Runs pane.
type Pane struct {
	shell *widget.Shell

	reader widget.Reader
	limit  int
	all    api.Runs
	loaded bool
	err    error
	filter string
	list   widget.List[api.Run]
	wanted string // a run to select as soon as it is listed

	run    *watch // of the selected run
	opened bool   // the cursor keys move among its steps
	zoomed bool
	tab    tab
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	return &Pane{shell: shell, limit: pageOfRuns, list: widget.List[api.Run]{ID: func(r api.Run) string { return r.ID }}}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Runs" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	// An ended run changes only by redaction. That announces every topic, and this one is otherwise rare.
	if topic == op.TopicGraphs && p.run != nil && p.run.detail.Status.Ended() {
		return p.run.restart()
	}
	if topic != op.TopicRuns {
		return nil
	}
	asked := p.wanted
	return widget.Read(p.shell, &p.reader, api.ListRuns, api.Limit{Limit: p.limit}, func(runs api.Runs, err error) tea.Cmd {
		if p.err = err; err != nil {
			return nil
		}
		// Whoever rests on a newest run that has ended is waiting for the next.
		resting, _ := p.list.Selected()
		atRest := !p.opened && p.list.Cursor() == 0 && resting.Status.Ended()
		p.all, p.loaded = runs, true
		if p.narrow(); atRest {
			p.list.Jump(func(api.Run) bool { return true })
		}
		switch {
		case p.wanted == "" || p.list.Jump(func(r api.Run) bool { return r.ID == p.wanted }):
			p.wanted = ""
		case asked != p.wanted: // another reply follows
		case p.limit < runs.Total:
			p.limit *= 4
			return p.Refresh(op.TopicRuns)
		default:
			p.shell.Notify(p.shell.Warn, p.wanted+" is no longer stored")
			p.wanted = ""
		}
		if p.run != nil && p.run.theme != p.shell.Name {
			p.run.theme = p.shell.Name
			return tea.Batch(p.run.readText(), p.watchSelected())
		}
		return p.watchSelected()
	})
}

// Show selects a run.
func (p *Pane) Show(id string) tea.Cmd {
	p.wanted, p.filter, p.zoomed = id, "", false
	return p.Refresh(op.TopicRuns)
}

func (p *Pane) narrow() {
	p.list.Replace(slices.DeleteFunc(slices.Clone(p.all.Runs), func(r api.Run) bool {
		return !widget.Matches(p.filter, r.Graph, r.ID, api.StatusText(r), r.Client, r.ErrorCode, string(r.Rating), r.Parent)
	}))
}

func (p *Pane) setFilter(typed string) tea.Cmd {
	p.filter = typed
	if p.narrow(); typed != "" && p.limit < p.all.Total { // a filter is meant for them all
		p.limit = p.all.Total
		return tea.Batch(p.watchSelected(), p.Refresh(op.TopicRuns))
	}
	if typed == "" && p.list.Cursor() < pageOfRuns {
		p.limit = pageOfRuns
	}
	return p.watchSelected()
}

func (p *Pane) watchSelected() tea.Cmd {
	selected, ok := p.list.Selected()
	if p.run != nil && p.run.id == selected.ID {
		return nil
	}
	if p.run != nil {
		p.run.stop()
	}
	if p.run = nil; !ok {
		p.opened, p.zoomed = false, false
		return nil
	}
	p.run = newWatch(p.shell, selected, &p.tab)
	p.run.open = func() { p.opened = true }
	return p.run.restart()
}

// moved follows the cursor, and reads older runs when it reaches the last.
func (p *Pane) moved() tea.Cmd {
	if p.list.Cursor() == len(p.list.Items)-1 && p.limit < p.all.Total && p.limit <= len(p.all.Runs) {
		p.limit *= 2
		return tea.Batch(p.watchSelected(), p.Refresh(op.TopicRuns))
	}
	return p.watchSelected()
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	switch {
	case p.loaded && p.all.Total == 0 && p.err == nil:
		return p.welcome(width, height)
	case p.run == nil:
		return p.viewList(width, height)
	case p.zoomed || p.opened && width < narrow:
		return p.run.view(width, height, true, p.zoomed)
	}
	left := widget.ListWidth(width)
	return widget.SideBySide(p.viewList(left, height), p.run.view(width-left, height, p.opened, false))
}

func (p *Pane) viewList(width, height int) string {
	listing := widget.Listing{Title: "Runs", Filter: p.filter, Fault: p.err, Unfocused: p.opened, Draw: p.row, Moved: func() tea.Cmd {
		p.opened = false
		return p.moved()
	}}
	if p.loaded {
		listing.Count = fmt.Sprint(p.all.Total)
	}
	return p.list.Box(p.shell, listing, width, height)
}

func (p *Pane) row(i int, selected bool, width int) string {
	s, r := p.shell, p.list.Items[i]
	sign, style := Look(s, r)
	marker, name := s.Pointer(selected, r.Graph)
	right := s.Dim.Render(fmt.Sprintf("%3s", format.Age(time.Since(r.CreatedAt))))
	if width >= 32 {
		right = style.Render(summary(r)) + " " + right
	}
	return widget.Spread(marker+style.Render(sign)+" "+name, right, width)
}

// summary says in a word or two what matters most about a run.
func summary(r api.Run) string {
	const cells = 5
	switch {
	case r.Status == api.RunRunning:
		return format.Bar(r.NodesDone, r.NodesTotal, cells)
	case r.Status == api.RunCompleted && r.Failures > 0:
		return fmt.Sprintf("%d failed", r.Failures)
	case r.Rating != "":
		return "rated " + string(r.Rating)
	case r.Status == api.RunCompleted:
		return format.Took(r.ClockMS)
	case r.ErrorCode == api.CodeRejected:
		return "rejected"
	}
	return format.RunStatus(r)
}
