// Package runs is the console's pane of runs: their list, and a live tree of
// the selected run.
package runs

import (
	"fmt"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/widget"
)

const (
	pageOfRuns = 200
	// narrowScreen is the width below which an opened run takes the list's room.
	narrowScreen = 120
)

// Pane is the Runs pane.
type Pane struct {
	shell *widget.Shell

	reader widget.Reader
	limit  int // how many runs to read
	all    api.Runs
	loaded bool
	list   *widget.ListDetail[api.Run]
	wanted string // the id of a run to select as soon as it is listed

	run    *watch // of the selected run
	opened bool   // the cursor keys move among the run's steps
	tab    tab
	review *review // nil unless a run's changes are shown
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	p := &Pane{shell: shell, limit: pageOfRuns}
	p.list = widget.NewListDetail(shell, widget.ListOptions[api.Run]{
		ID:         func(r api.Run) string { return r.ID },
		SearchText: searchText,
		OnMove:     p.moved,
		OnFilter:   p.filtered,
	})
	return p
}

func searchText(r api.Run) []string {
	return []string{r.Graph, r.ID, api.StatusText(r), r.Client, r.ErrorCode, string(r.Rating), r.Parent}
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
	asked := p.wanted
	show := func(runs api.Runs, err error) tea.Cmd {
		p.list.Err = err
		if err != nil {
			return nil
		}
		return p.showList(runs, asked)
	}
	return widget.Read(p.shell, &p.reader, api.ListRuns, api.Limit{Limit: p.limit}, show)
}

// showList takes the runs from a read that began while the run with the id asked was wanted.
func (p *Pane) showList(runs api.Runs, asked string) tea.Cmd {
	// A user who stays on the newest run after it has ended is waiting for the next run.
	selected, _ := p.list.Selected()
	followNewest := !p.opened && p.list.Cursor() == 0 && selected.Status.Ended()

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
	case p.limit < runs.Total:
		p.limit *= 4
		return p.Refresh(op.TopicRuns)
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
	p.list.Zoomed = false
	return p.Refresh(op.TopicRuns)
}

// filtered reads every run while there is a filter, and goes back to one page of runs afterwards.
func (p *Pane) filtered() tea.Cmd {
	if p.list.Filter != "" && p.limit < p.all.Total {
		p.limit = p.all.Total
		return tea.Batch(p.watchSelected(), p.Refresh(op.TopicRuns))
	}
	if p.list.Filter == "" && p.list.Cursor() < pageOfRuns {
		p.limit = pageOfRuns
	}
	return p.watchSelected()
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
	if p.list.Cursor() == len(p.list.Items)-1 && p.limit < p.all.Total && p.limit <= len(p.all.Runs) {
		p.limit *= 2
		return tea.Batch(p.watchSelected(), p.Refresh(op.TopicRuns))
	}
	return p.watchSelected()
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	listing := widget.Listing{
		Title:     "Runs",
		Width:     widget.ListWidth(width),
		Draw:      p.row,
		Unfocused: p.opened,
		OnMouse:   func() { p.opened = false },
	}
	if p.loaded {
		listing.Count = fmt.Sprint(p.all.Total)
	}

	switch {
	case p.review != nil:
		return p.review.view(width, height)
	case p.loaded && p.all.Total == 0 && p.list.Err == nil:
		return p.welcome(width, height)
	case p.run == nil:
		return p.list.ListBox(width, height, listing)
	case p.list.Zoomed || (p.opened && width < narrowScreen):
		return p.run.view(width, height, true, p.list.Zoomed)
	}
	return widget.SideBySide(
		p.list.ListBox(listing.Width, height, listing),
		p.run.view(width-listing.Width, height, p.opened, false),
	)
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	r := p.list.Items[i]
	sign, style := StatusSign(s, r)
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
	case r.Changes == api.ChangesWaiting && r.Status == api.RunCompleted:
		return "to apply"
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
