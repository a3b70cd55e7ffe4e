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

// Tab is the list of folders, with the selected folder beside it.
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
	s := t.shell
	folder := t.list.Items[i]
	sign := s.Good.Render("✓")
	summary := s.Dim.Render(format.FolderSummary(folder))
	switch {
	case folder.State == api.FolderIndexing:
		progress := folder.Progress
		count := fmt.Sprintf(" %d/%d", progress.Done, progress.Total)
		sign = s.Accent.Render("●")
		summary = s.Accent.Render(format.Bar(progress.Done, progress.Total, width-3-len(count))) + s.Dim.Render(count)
	case folder.State == api.FolderFailed:
		sign = s.Bad.Render("✗")
	case folder.State == api.FolderRemoved:
		sign = s.Dim.Render("⊘")
	case folder.Problem != nil:
		sign = s.Warn.Render("!")
	}
	marker, name := s.Pointer(selected, safe.Line(filepath.Base(folder.Path)))
	return marker + sign + " " + name + "\n   " + summary
}

func (t *Tab) facts(folder api.Folder, width int) string {
	s := t.shell
	var problem, changed string
	if folder.Problem != nil {
		problem = s.Warn.Render(safe.Line(folder.Problem.Message)+".") + "\n\n"
	}
	if !folder.ChangedAt.IsZero() {
		changed = format.Age(time.Since(folder.ChangedAt)) + " ago"
	}
	embedding := format.EmbeddingStatus(s.Status.Embedding)
	if folder.WordsOnly {
		embedding = "off for this folder"
	}
	return problem + s.Facts([][]string{
		{"Path", folder.Path},
		{"State", format.FolderSummary(folder)},
		{"Reading", folder.Current},
		{"Changed", changed},
		{"Only", strings.Join(folder.Include, "  ")},
		{"Ignores", strings.Join(folder.Ignore, "  ")},
		{"Vectors", embedding},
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
		widget.Set("n", "index a folder", t.askWhatToIndex).Mutating(),
		widget.Bind("r", "scan again", func() tea.Cmd { return t.scan(indexed) }).Mutating().
			Unless(none, noFolder).
			Unless(len(indexed) == 0, "this folder was removed; u restores it"),
		widget.Bind("u", "restore the folder", func() tea.Cmd { return t.scan(removed) }).Mutating().
			Unless(none, noFolder).
			Unless(len(removed) == 0, "this folder has not been removed"),
		widget.Set("d", "remove the folder", func() { t.askToRemove(chosen) }).Mutating().Unless(none, noFolder),
	}
	return append(keys, t.list.Keys()...)
}

// scan adds folders again with the options that they have, which also restores a removed folder.
func (t *Tab) scan(folders []api.Folder) tea.Cmd {
	request := func(folder api.Folder) api.AddFolderRequest {
		return api.AddFolderRequest{Path: folder.Path, FolderOptions: folder.FolderOptions}
	}
	return widget.ActOnEach(t.shell, api.AddFolder, folders, request, "scanning "+format.Count(len(folders), "folder"))
}

func (t *Tab) askWhatToIndex() {
	path := &widget.Field{Label: "Folder. Every agent can then search its files.", Lines: 1}
	only := &widget.Field{Label: "Only these files, such as *.go *.md (blank for all)", Lines: 1}
	submit := func(done func(error)) tea.Cmd { return t.add(textual.Path(path.Text), strings.Fields(only.Text), done) }
	t.shell.Open(&widget.Form{Title: "Index a folder", Verb: "index", Fields: []*widget.Field{path, only}, Submit: submit})
}

func (t *Tab) add(path string, include []string, done func(error)) tea.Cmd {
	request := api.AddFolderRequest{Path: path, FolderOptions: api.FolderOptions{Include: include}}
	return widget.Do(t.shell, api.AddFolder, request, func(_ api.Folder, err error) tea.Cmd {
		done(err)
		return nil
	})
}

func (t *Tab) askToRemove(chosen []api.Folder) {
	count := format.Count(len(chosen), "folder")
	paths := format.Lines(chosen, func(folder api.Folder) string { return safe.Line(folder.Path) })
	request := func(folder api.Folder) api.FolderPath { return api.FolderPath{Path: folder.Path} }
	remove := func() tea.Cmd { return widget.ActOnEach(t.shell, api.RemoveFolder, chosen, request, "removed "+count) }
	body := paths + "\n\nAgents will no longer find its files. The disk is not touched."
	t.shell.Ask("Remove "+count+"?", body, widget.Bind("y", "remove", remove))
}
