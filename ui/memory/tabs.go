package memory

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/widget"
)

// tab is what the pane lists.
type tab int

const (
	notesTab tab = iota
	reviewTab
	todosTab
	locksTab
	filesTab
	foldersTab
)

var tabNames = []string{"Notes", "Review", "Todos", "Locks", "Files", "Folders"}

func (p *Pane) switchTab(t tab) tea.Cmd {
	if t == p.tab {
		return nil
	}
	p.tab = t
	p.list.Zoomed = false
	p.found = api.Found{}
	p.window = window{size: windowSize}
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

// tabs draws the names of as many tabs as fit, with the current tab among them. An arrow stands for the others.
func (p *Pane) tabs(width int) string {
	s := p.shell
	const marks = len("< [] >")
	fits := func(first, end int) bool { return len(strings.Join(tabNames[first:end], " "))+marks <= width }
	first := 0
	end := len(tabNames)
	for end > int(p.tab)+1 && !fits(first, end) {
		end--
	}
	for first < int(p.tab) && !fits(first, end) {
		first++
	}

	var labels []string
	for i := tab(first); i < tab(end); i++ {
		label := s.Dim.Render(tabNames[i])
		if i == p.tab {
			label = s.Accent.Bolded().Render("[" + tabNames[i] + "]")
		}
		labels = append(labels, s.Zone(len(tabNames[i]), func(int) tea.Cmd { return p.switchTab(i) })+label)
	}
	return s.Dim.Render(format.If(first > 0, "‹ ")) + strings.Join(labels, " ") +
		s.Dim.Render(format.If(end < len(tabNames), " ›"))
}

// listEntries reads the todo lists or the locks. There, the query is only a filter.
func (p *Pane) listEntries(which op.Op[op.None, api.Listed]) tea.Cmd {
	asked := p.search
	askedOn := p.tab
	return widget.Read(p.shell, &p.readers.hits, which, op.None{}, func(listed api.Listed, err error) tea.Cmd {
		p.list.Err = err
		if err != nil || askedOn != p.tab {
			return nil
		}
		p.entries = map[int64]api.Entry{}
		p.cut = listed.Cut

		var found api.Found
		for _, entry := range listed.Entries {
			if widget.Matches(asked.Query, entry.Title, entry.Project, entry.Lock.Holder) {
				p.entries[entry.ID] = entry
				found.Hits = append(found.Hits, api.Hit{Record: entry.Record})
			}
		}
		return p.show(asked, found, 0)
	})
}
