package memory

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/widget"
)

// tab is what the pane lists.
type tab int

const (
	notesTab tab = iota
	todosTab
	locksTab
	filesTab
	foldersTab
)

var tabNames = []string{"Notes", "Todos", "Locks", "Files", "Folders"}

func (p *Pane) switchTab(t tab) tea.Cmd {
	if t == p.tab {
		return nil
	}
	p.tab = t
	p.list.Zoomed = false
	p.found = api.Found{}
	p.search = api.Search{Files: t == filesTab}
	p.restartList(p.search, nil)
	return p.find()
}

func (p *Pane) tabKeys() []widget.Key {
	step := func(by int) tab { return tab((int(p.tab) + by + len(tabNames)) % len(tabNames)) }
	return []widget.Key{
		widget.Bind("]", "next tab", func() tea.Cmd { return p.switchTab(step(1)) }),
		widget.Bind("[", "previous tab", func() tea.Cmd { return p.switchTab(step(-1)) }).NoHint(),
	}
}

// tabs names those that fit, from the first, or else from the one before this one.
func (p *Pane) tabs(width int) string {
	s, labels, first := p.shell, []string{}, 0
	for len(strings.Join(tabNames[first:p.tab+1], " "))+2 > width && first < int(p.tab) {
		first++
	}
	for i, name := range tabNames {
		label := s.Dim.Render(name)
		if tab(i) == p.tab {
			label = s.Accent.Bolded().Render("[" + name + "]")
		}
		labels = append(labels, s.Zone(len(name), func(int) tea.Cmd { return p.switchTab(tab(i)) })+label)
	}
	return strings.Join(labels[first:], " ")
}

// listEntries reads the todo lists or the locks, which the question only narrows.
func (p *Pane) listEntries(which op.Op[op.None, api.Listed]) tea.Cmd {
	asked, on := p.search, p.tab
	return widget.Read(p.shell, &p.readers.hits, which, op.None{}, func(listed api.Listed, err error) tea.Cmd {
		if p.list.Err = err; err != nil || on != p.tab {
			return nil
		}
		var found api.Found
		p.entries, p.cut = map[int64]api.Entry{}, listed.Cut
		for _, e := range slices.DeleteFunc(listed.Entries, func(e api.Entry) bool { return !widget.Matches(asked.Query, e.Title, e.Project, e.Lock.Holder) }) {
			p.entries[e.ID], found.Hits = e, append(found.Hits, api.Hit{Record: e.Record})
		}
		return p.show(asked, found)
	})
}
