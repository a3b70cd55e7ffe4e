// Package memory is the console's pane of memory: search, reading, editing and redaction.
package memory

import (
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/folders"
	"mimir/ui/format"
	"mimir/ui/review"
	"mimir/ui/widget"
)

// maxFound is the most records that are listed for a query.
const maxFound = 50

// Pane is the Memory pane.
type Pane struct {
	shell *widget.Shell

	tab     tab
	folders *folders.Tab
	review  *review.Tab
	// entries has what the tabs of todos and locks know of each record, and cut says that there are more records.
	entries map[int64]api.Entry
	cut     bool

	readers struct{ hits, record, projects widget.Reader }
	// search is what was last asked, and shown is the search whose hits are in the list.
	search, shown api.Search
	found         api.Found
	projects      api.Projects
	// list does no filtering of its own. Its Filter only displays the query of shown.
	list *widget.ListDetail[api.Hit]
	// window is the part of the list that was last asked for, and shownOffset is where the part in list starts.
	window      window
	shownOffset int
	// jumpBy, unless it is zero, is how far the cursor moves once the window has been read.
	jumpBy int
	// removed has the ids that were last deleted or superseded, for an undo.
	removed []int64

	// trail has the records that links and neighbours have led to. The last is shown in place of the selected record.
	trail  []int64
	record api.RecordDetail
	reads  int // counts the reads of record, so that body is rendered again after each
	body   widget.Memo
	plain  bool // show text as it was typed, and not as Markdown
	// busy says what long task is under way.
	busy string
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	p := &Pane{shell: shell, folders: folders.New(shell), window: window{size: windowSize}}
	p.review = review.New(shell, func(note api.Record) tea.Cmd { return p.edit([]api.Record{note}) })
	p.list = widget.NewListDetail(shell, widget.ListOptions[api.Hit]{
		ID:     func(hit api.Hit) string { return fmt.Sprint(hit.ID) },
		OnMove: p.moved,
	})
	return p
}

// Show lists what a search finds.
func (p *Pane) Show(search api.Search) tea.Cmd {
	p.tab = notesTab
	p.search = search
	p.list.Zoomed = false
	return p.find()
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Memory" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	switch {
	case topic == op.TopicFolders && p.tab == foldersTab:
		return p.folders.Read()
	case topic == op.TopicMemory:
		return tea.Batch(p.find(), widget.Read(p.shell, &p.readers.projects, api.ListProjects, op.None{}, p.showProjects))
	}
	return nil
}

func (p *Pane) showProjects(projects api.Projects, err error) tea.Cmd {
	if err == nil {
		p.projects = projects
	}
	return nil
}

// find reads the list of the current tab.
func (p *Pane) find() tea.Cmd {
	switch p.tab {
	case todosTab:
		return p.listEntries(api.ListTodos)
	case locksTab:
		return p.listEntries(api.ListLocks)
	case foldersTab:
		return p.folders.Read()
	case reviewTab:
		return p.review.Read()
	}

	if p.search != p.shown {
		p.window = window{size: windowSize}
		p.jumpBy = 0
	}
	asked := p.search
	askedOn := p.tab
	request := asked
	request.Brief = true
	request.Offset = p.window.offset
	request.Limit = p.window.size
	if request.Query != "" {
		request.Limit = maxFound
	}
	return widget.Read(p.shell, &p.readers.hits, api.SearchMemory, request, func(found api.Found, err error) tea.Cmd {
		p.list.Err = err
		if err != nil || askedOn != p.tab {
			return nil
		}
		if len(found.Hits) == 0 && request.Offset > 0 { // the list has shrunk from under the window
			p.window.offset = 0
			return p.find()
		}
		return p.show(asked, found, request.Offset)
	})
}

func (p *Pane) show(asked api.Search, found api.Found, offset int) tea.Cmd {
	p.found = found
	if asked == p.shown {
		p.showWindow(found.Hits, offset)
	} else {
		p.restartList(asked, found.Hits)
	}
	p.shownOffset = offset
	return p.read()
}

// restartList shows the hits of another search, from the top.
func (p *Pane) restartList(search api.Search, hits []api.Hit) {
	p.shown = search
	p.trail = nil
	p.list.Filter = search.Query
	p.list.Restart(hits)
}

// wanted returns the id of the record to show, or zero.
func (p *Pane) wanted() int64 {
	if len(p.trail) > 0 {
		return p.trail[len(p.trail)-1]
	}
	selected, _ := p.list.Selected()
	return selected.ID
}

// read reads the wanted record. If a link led to a record that cannot be read, it goes back along that link.
func (p *Pane) read() tea.Cmd {
	id := p.wanted()
	if id == 0 {
		if p.record.ID != 0 {
			p.record = api.RecordDetail{}
			p.body = widget.Memo{}
		}
		return nil
	}
	show := func(record api.RecordDetail, err error) tea.Cmd {
		p.record = record
		p.reads++
		if err != nil && len(p.trail) > 0 && id == p.wanted() {
			return p.goBackAlongLinks()
		}
		return nil
	}
	return widget.Read(p.shell, &p.readers.record, api.GetRecord, api.RecordRef{ID: id}, show)
}

// moved shows the selected record again.
func (p *Pane) moved() tea.Cmd {
	p.trail = nil
	return tea.Batch(p.read(), p.followCursor())
}

// visit shows a neighbouring record in place of the shown record.
func (p *Pane) visit(id int64) tea.Cmd {
	if selected, _ := p.list.Selected(); id == selected.ID {
		return p.moved()
	}
	p.trail = slices.DeleteFunc(p.trail, func(passed int64) bool { return passed == id || passed == p.record.ID })
	p.trail = append(p.trail, id)
	return p.read()
}

// chosen returns the records that a key acts on: the marked records, or else the shown record.
func (p *Pane) chosen() []api.Record {
	if p.list.Marks() == 0 && len(p.trail) > 0 {
		if p.record.ID != p.wanted() {
			return nil // it has not been read yet
		}
		return []api.Record{p.record.Record}
	}
	var records []api.Record
	for _, hit := range p.list.Chosen() {
		records = append(records, hit.Record)
	}
	return records
}

func idsOf(records []api.Record) []int64 {
	ids := make([]int64, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	return ids
}

func describe(ids []int64) string {
	if len(ids) == 1 {
		return fmt.Sprintf("#%d", ids[0])
	}
	return format.Count(len(ids), "record")
}
