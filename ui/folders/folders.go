// Package folders is the part of the Memory pane that shows the indexed folders.
package folders

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Tab is the list of folders, with the selected one beside it.
type Tab struct {
	shell   *widget.Shell
	readers struct{ list, skips widget.Reader }
	all     []api.Folder
	err     error
	filter  string
	list    widget.List[api.Folder]
	skips   api.Skips
	skipsOf string
	reads   int
	body    widget.Memo
	zoomed  bool
	pager   widget.Pager
}

// New returns the tab.
func New(shell *widget.Shell) *Tab {
	return &Tab{shell: shell, list: widget.List[api.Folder]{ID: func(f api.Folder) string { return f.Path }}}
}

// Read reads the folders again.
func (t *Tab) Read() tea.Cmd {
	return widget.Read(t.shell, &t.readers.list, api.ListFolders, op.None{}, func(listed api.Folders, err error) tea.Cmd {
		if t.err = err; err == nil {
			t.all = listed.Folders
		}
		return t.setFilter(t.filter)
	})
}

func (t *Tab) setFilter(typed string) tea.Cmd {
	t.filter = typed
	t.list.Replace(slices.DeleteFunc(slices.Clone(t.all), func(f api.Folder) bool { return !widget.Matches(typed, f.Path, string(f.State)) }))
	return t.readSkips()
}

func (t *Tab) readSkips() tea.Cmd {
	f, chosen := t.list.Selected()
	if !chosen {
		return nil
	}
	return widget.Read(t.shell, &t.readers.skips, api.GetSkipped, api.FolderPath{Path: f.Path}, func(skips api.Skips, _ error) tea.Cmd {
		t.skips, t.skipsOf, t.reads = skips, f.Path, t.reads+1 // the list reports a fault
		return nil
	})
}

// View draws it, with a line of tabs at the head of the list.
func (t *Tab) View(width, height int, tabs func(width int) string) string {
	s := t.shell
	listing := widget.Listing{
		Title: "Folders", Filter: t.filter, Fault: t.err, Tabs: tabs, Rows: 2, Draw: t.row, Moved: t.readSkips,
		Empty: "No folder is indexed.\n\n" + s.Dim.Render("n indexes one, and agents can then search its files as they change.\n\nEmbedding: "+safe.Line(format.EmbeddingStatus(s.Status.Embedding))+"."),
	}
	return t.list.Beside(t.zoomed, min(max(width*2/5, 27), 64), width, func(width int) string { return t.list.Box(s, listing, width, height) }, func(width int) string {
		f, _ := t.list.Selected()
		inside := widget.Inside(width)
		text := t.facts(f, inside) + t.body.Get(s, func() string { return t.skipped(f, inside) }, t.reads, f.Path, inside)
		section := t.pager.Section(s, f.Path, text, false, inside, height-2)
		section.Title = s.Strong.Render(safe.Line(filepath.Base(f.Path)))
		return s.Box(width, section)
	})
}

func (t *Tab) row(i int, selected bool, width int) string {
	s, f := t.shell, t.list.Items[i]
	marker, name := s.Pointer(selected, safe.Line(filepath.Base(f.Path)))
	sign, below := s.Good.Render("✓"), s.Dim.Render(format.FolderSummary(f))
	switch {
	case f.State == api.FolderIndexing:
		count := fmt.Sprintf(" %d/%d", f.Progress.Done, f.Progress.Total)
		sign, below = s.Accent.Render("●"), s.Accent.Render(format.Bar(f.Progress.Done, f.Progress.Total, width-3-len(count)))+s.Dim.Render(count)
	case f.State == api.FolderFailed:
		sign = s.Bad.Render("✗")
	case f.State == api.FolderRemoved:
		sign = s.Dim.Render("⊘")
	case f.Problem != nil:
		sign = s.Warn.Render("!")
	}
	return marker + sign + " " + name + "\n   " + below
}

func (t *Tab) facts(f api.Folder, width int) (text string) {
	s, changed, embedding := t.shell, "", format.EmbeddingStatus(t.shell.Status.Embedding)
	if !f.ChangedAt.IsZero() {
		changed = format.Age(time.Since(f.ChangedAt)) + " ago"
	}
	if f.WordsOnly {
		embedding = "off for this folder"
	}
	if f.Problem != nil {
		text = s.Warn.Render(safe.Line(f.Problem.Message)+".") + "\n\n"
	}
	return text + s.Facts([][]string{
		{"Path", f.Path}, {"State", format.FolderSummary(f)}, {"Reading", f.Current}, {"Changed", changed},
		{"Only", strings.Join(f.Include, "  ")}, {"Ignores", strings.Join(f.Ignore, "  ")}, {"Vectors", embedding},
	}, width)
}

func (t *Tab) skipped(f api.Folder, width int) string {
	s := t.shell
	if t.skipsOf != f.Path || len(t.skips.Skips) == 0 {
		return ""
	}
	lines := []string{"", "", s.Rule("Skipped", width)}
	for _, skip := range t.skips.Skips {
		lines = append(lines, safe.VisibleLine(skip.Path)+"  "+s.Dim.Render(safe.Line(skip.Reason)))
	}
	if t.skips.More > 0 {
		lines = append(lines, s.Dim.Render(fmt.Sprint("and ", t.skips.More, " more")))
	}
	return strings.Join(lines, "\n")
}

// Keys returns its keys.
func (t *Tab) Keys() []widget.Key {
	s, chosen := t.shell, t.list.Chosen()
	const none = "no folder is selected"
	isRemoved := func(f api.Folder) bool { return f.State == api.FolderRemoved }
	indexed := slices.DeleteFunc(slices.Clone(chosen), isRemoved)
	removed := slices.DeleteFunc(slices.Clone(chosen), func(f api.Folder) bool { return !isRemoved(f) })
	again := func(keys, help string, folders []api.Folder) widget.Key {
		return widget.Bind(keys, help, func() tea.Cmd {
			order := func(f api.Folder) api.FolderOrder {
				return api.FolderOrder{Path: f.Path, FolderOptions: f.FolderOptions}
			}
			return widget.ActOnEach(s, api.AddFolder, folders, order, "scanning "+format.Count(len(folders), "folder"))
		}).Mutating().Unless(len(chosen) == 0, none)
	}
	return slices.Concat([]widget.Key{
		widget.Set("n", "index a folder", t.askWhich).Mutating(),
		again("r", "scan again", indexed).Unless(len(indexed) == 0, "it was removed; u restores it"),
		again("u", "restore the folder", removed).Unless(len(removed) == 0, "it was not removed"),
		widget.Set("d", "remove the folder", func() { t.askToRemove(chosen) }).Mutating().Unless(len(chosen) == 0, none),
		t.list.Back(&t.zoomed, t.filter != "", func() tea.Cmd { return t.setFilter("") }), s.FilterKey(t.filter, t.setFilter), t.list.Zoom(&t.zoomed).NoHint(),
	}, t.pager.Keys(s), t.list.MarkKeys(s, t.readSkips), t.list.Keys(t.readSkips))
}

func (t *Tab) askWhich() {
	s := t.shell
	path := &widget.Field{Label: "Folder. Every agent can then search its files.", Lines: 1}
	only := &widget.Field{Label: "Only these files, such as *.go *.md (blank for all)", Lines: 1}
	s.Open(&widget.Form{Title: "Index a folder", Verb: "index", Fields: []*widget.Field{path, only}, Submit: func(done func(error)) tea.Cmd {
		order := api.FolderOrder{Path: textual.Path(path.Text), FolderOptions: api.FolderOptions{Include: strings.Fields(only.Text)}}
		return widget.Do(s, api.AddFolder, order, func(_ api.Folder, err error) tea.Cmd {
			done(err)
			return nil
		})
	}})
}

func (t *Tab) askToRemove(chosen []api.Folder) {
	s, count := t.shell, format.Count(len(chosen), "folder")
	paths := format.Lines(chosen, func(f api.Folder) string { return safe.Line(f.Path) })
	s.Ask("Remove "+count+"?", paths+"\n\nAgents will no longer find its files. The disk is not touched.", widget.Bind("y", "remove", func() tea.Cmd {
		return widget.ActOnEach(s, api.RemoveFolder, chosen, func(f api.Folder) api.FolderPath { return api.FolderPath{Path: f.Path} }, "removed "+count)
	}))
}
