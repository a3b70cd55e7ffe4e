// Package folders is the part of the Memory pane that shows the indexed folders.
package folders

import (
	"fmt"
	"path/filepath"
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
	list    *widget.ListDetail[api.Folder]

	skips     api.Skips // the files that were skipped in the folder at skipsPath
	skipsPath string
	reads     int // counts the reads of skips, so that body is rendered again after each
	body      widget.Memo
}

// New returns the tab.
func New(shell *widget.Shell) *Tab {
	t := &Tab{shell: shell}
	t.list = widget.NewListDetail(shell, widget.ListOptions[api.Folder]{
		ID:         func(folder api.Folder) string { return folder.Path },
		SearchText: func(folder api.Folder) []string { return []string{folder.Path, string(folder.State)} },
		OnMove:     t.readSkips,
	})
	return t
}

// Read reads the folders again.
func (t *Tab) Read() tea.Cmd {
	return widget.Read(t.shell, &t.readers.list, api.ListFolders, op.None{}, func(listed api.Folders, err error) tea.Cmd {
		return t.list.Load(listed.Folders, err)
	})
}

func (t *Tab) readSkips() tea.Cmd {
	folder, found := t.list.Selected()
	if !found {
		return nil
	}
	show := func(skips api.Skips, _ error) tea.Cmd { // the list reports an error
		t.skips = skips
		t.skipsPath = folder.Path
		t.reads++
		return nil
	}
	return widget.Read(t.shell, &t.readers.skips, api.GetSkipped, api.FolderPath{Path: folder.Path}, show)
}

// View draws the tab, with a line of tabs at the head of the list.
func (t *Tab) View(width, height int, tabs func(width int) string) string {
	s := t.shell
	advice := "n indexes one, and agents can then search its files as they change.\n\n" +
		"Embedding: " + safe.Line(format.EmbeddingStatus(s.Status.Embedding)) + "."
	listing := widget.Listing{
		Title: "Folders",
		Width: min(max(width*2/5, 27), 64),
		Tabs:  tabs,
		Rows:  2,
		Draw:  t.row,
		Empty: "No folder is indexed.\n\n" + s.Dim.Render(advice),
	}
	return t.list.View(width, height, listing, t.detail)
}

func (t *Tab) detail(folder api.Folder, width int) widget.Detail {
	skipped := t.body.Get(t.shell, func() string { return t.skipped(folder, width) }, t.reads, folder.Path, width)
	return widget.Detail{
		Subject: folder.Path,
		Title:   t.shell.Strong.Render(safe.Line(filepath.Base(folder.Path))),
		Text:    t.facts(folder, width) + skipped,
	}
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
	if t.skipsPath != f.Path || len(t.skips.Skips) == 0 {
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

// Keys returns the tab's keys.
func (t *Tab) Keys() []widget.Key {
	const noFolder = "no folder is selected"
	chosen := t.list.Chosen()
	none := len(chosen) == 0
	var indexed, removed []api.Folder
	for _, folder := range chosen {
		if folder.State == api.FolderRemoved {
			removed = append(removed, folder)
		} else {
			indexed = append(indexed, folder)
		}
	}
	keys := []widget.Key{
		widget.Set("n", "index a folder", t.askWhich).Mutating(),
		widget.Bind("r", "scan again", func() tea.Cmd { return t.scan(indexed) }).Mutating().
			Unless(none, noFolder).
			Unless(len(indexed) == 0, "it was removed; u restores it"),
		widget.Bind("u", "restore the folder", func() tea.Cmd { return t.scan(removed) }).Mutating().
			Unless(none, noFolder).
			Unless(len(removed) == 0, "it was not removed"),
		widget.Set("d", "remove the folder", func() { t.askToRemove(chosen) }).Mutating().Unless(none, noFolder),
	}
	return append(keys, t.list.Keys()...)
}

// scan adds folders again with the options that they have, which also restores a removed folder.
func (t *Tab) scan(folders []api.Folder) tea.Cmd {
	request := func(folder api.Folder) api.FolderOrder {
		return api.FolderOrder{Path: folder.Path, FolderOptions: folder.FolderOptions}
	}
	return widget.ActOnEach(t.shell, api.AddFolder, folders, request, "scanning "+format.Count(len(folders), "folder"))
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
