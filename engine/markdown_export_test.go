package engine_test

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
)

func (f notesFolder) export() api.MarkdownExported {
	f.Helper()
	return call(f.mimir, api.ExportMarkdown, api.MarkdownExport{Folder: f.path})
}

func (f notesFolder) wantExportRefused(part string) {
	f.Helper()
	before := f.files()
	_, err := try(f.mimir, api.ExportMarkdown, api.MarkdownExport{Folder: f.path})
	wantErrorWith(f, "the export", err, part)
	wantDeepEqual(f, "the files after a refusal", f.files(), before)
}

// files returns the text of each file, by its path.
func (f notesFolder) files() map[string]string {
	f.Helper()
	files := map[string]string{}
	f.must(fs.WalkDir(os.DirFS(f.path), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path] = f.text(path)
		}
		return err
	}))
	return files
}

func (f notesFolder) wantNames(want ...string) {
	f.Helper()
	wantSlice(f, "the files", slices.Sorted(maps.Keys(f.files())), want)
}

// usedBy returns the same folder, for another Mimir.
func (f notesFolder) usedBy(other *mimir) notesFolder { return notesFolder{mimir: other, path: f.path} }

func TestAMarkdownExportImportsToTheSameNotesAndLinks(t *testing.T) {
	m := open(t, obedient)
	call(m, api.SaveNote, api.Draft{
		Title: "true: #1\n---", Content: "  ---\nuid: x\n---\n# Not a title", Type: "null",
		Project: "Acme/API", Scope: "personal", Topic: "a/b",
	})
	m.applyAction(1, api.Pin)
	m.saveNote("Large", strings.Repeat("x", api.MaxNoteBytes))
	ann := m.addNode("person", `{"id":"ann","type":"x","links":[1.50,1e400,"7",null,{}],"tags":"a, b",`+
		`"properties":{"<<":" two\nlines\u0085"},"up":"[[Home]]","day":"2024-01-02","":"~"}`)
	m.mustTool("memory_edge",
		`{"operation":"add","source":%q,"target":"#1","type":"supersedes","properties":{"type":"full"}}`, ann)
	f := m.notesFolder(nil)
	wantEqual(t, "the export", f.export(), api.MarkdownExported{Written: 3})
	f.wantNames("acme-api/true-1.md", "none/ann.md", "p/large.md")
	f.wantNothingToImport(3)

	other := open(t, obedient)
	wantEqual(t, "imported links", f.usedBy(other).importAll().Links, 1)
	for ours, theirs := range map[int64]int64{1: 1, 3: 2, 2: 3} { // an import goes by path
		want := m.record(ours).Record
		got := other.record(theirs).Record
		got.ID = want.ID
		got.Session = want.Session
		got.Position = want.Position
		wantEqual(t, "the note", got, want)
	}
	f.usedBy(other).wantNothingToImport(3)
	wantEqual(t, "the other store's export", f.usedBy(other).export(), api.MarkdownExported{Unchanged: 3})
	wantContains(t, "the link", f.text("none/ann.md"), "links:\n  - type: supersedes\n    target: "+m.record(1).UID)
}

func TestMarkdownFilesHaveSafeNamesThatStay(t *testing.T) {
	m := open(t, obedient)
	for _, title := range []string{"../../etc/passwd", "CON", "CLAUDE", "…", strings.Repeat("é", 300)} {
		call(m, api.SaveNote, api.Draft{Title: title, Content: title, Project: "../.git"})
	}
	f := m.notesFolder(nil)
	f.export()
	f.wantNames("git/claude-note.md", "git/con-note.md", "git/etc-passwd.md", "git/note.md",
		"git/"+strings.Repeat("é", 40)+".md")
	for name, want := range map[string]fs.FileMode{"git": 0o700, "git/note.md": 0o600} {
		info, err := os.Stat(f.pathOf(name))
		f.must(err)
		wantEqual(t, "the permissions of "+name, info.Mode().Perm(), want)
	}

	first := m.saveNote("Same", "one")
	f.export()
	m.saveNote("same!", "two")
	f.export()
	m.applyAction(first, api.Delete)
	wantEqual(t, "the export", f.export(), api.MarkdownExported{Unchanged: 6, Removed: 1})
	wantEqual(t, "the next export", f.export(), api.MarkdownExported{Unchanged: 6})
}

func TestAMarkdownExportFollowsTheNotesAndLeavesOtherFilesAlone(t *testing.T) {
	m := open(t, obedient)
	for _, title := range []string{"Deleted", "Purged", "Renamed", "Secret sesame", "Mine"} {
		m.saveNote(title, "About "+title)
	}
	f := m.notesFolder(map[string]string{"p/mine.md": "By hand.", "broken.md": "---\na: [\n---\n"})
	f.export()
	stranger := open(t, obedient)
	stranger.saveNote("Theirs", "From another store.")
	f.usedBy(stranger).export()

	m.applyAction(1, api.Delete)
	call(m, api.Redact, api.Redaction{Records: []int64{2}, Texts: []string{"sesame"}, Confirm: true})
	call(m, api.EditRecord, api.RecordEdit{ID: 3, Title: new("New name")})
	wantEqual(t, "the export", f.export(), api.MarkdownExported{Written: 2, Unchanged: 1, Removed: 4})
	f.wantNames("broken.md", "p/mine-"+m.record(5).UID[4:12]+".md", "p/mine.md",
		"p/new-name.md", "p/secret-redacted.md", "p/theirs.md")
	wantEqual(t, "the file written by hand", f.text("p/mine.md"), "By hand.")
	wantLacks(t, "the redacted note", f.text("p/secret-redacted.md"), "sesame")
}

func TestAMarkdownExportOfOneProjectLeavesTheOthers(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("A", "one")
	call(m, api.SaveNote, api.Draft{Title: "B", Content: "two", Project: "q"})
	f := m.notesFolder(nil)
	f.export()
	m.applyAction(2, api.Delete)
	report := call(m, api.ExportMarkdown, api.MarkdownExport{Folder: f.path, Project: "P"})
	wantEqual(t, "the export", report, api.MarkdownExported{Unchanged: 1})
	f.wantNames("p/a.md", "q/b.md")
}

func TestAMarkdownExportLosesNoEditThatWasNeverImported(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("A", "The key is <private>x</private>")
	m.saveNote("B", "two")
	f := m.notesFolder(nil)
	f.export()
	link := "links:\n  - {type: cites, target: " + m.record(2).UID + "}\nscope:"
	for _, edit := range []struct{ old, replacement string }{
		{old: "[REDACTED]", replacement: "in the vault"},
		{old: "scope:", replacement: "pinned: true\nscope:"},
		{old: "scope:", replacement: link},
	} {
		f.replace("p/a.md", edit.old, edit.replacement)
		f.wantExportRefused("p/a.md: it has an edit that was never imported")
		f.importAll()
		wantEqual(t, "the export after the import", f.export(), api.MarkdownExported{Written: 1, Unchanged: 1})
	}

	f.replace("p/b.md", "two", "three")
	m.applyAction(2, api.Delete)
	f.wantExportRefused("p/b.md: it has an edit that was never imported")
	call(m, api.Redact, api.Redaction{Records: []int64{2}, Confirm: true})
	f.wantExportRefused("p/b.md: it was edited, and its note was redacted")
}

func TestAMarkdownExportWritesThroughNoSymbolicLink(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("A", "one")
	f := m.notesFolder(nil)
	outside := m.notesFolder(nil)
	f.must(os.Symlink(outside.path, f.pathOf("p")))
	f.wantExportRefused("p is a file or a symbolic link")
	outside.wantNames()
}

func TestTwoStoresShareNotesThroughOneMarkdownFolder(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("A", "one")
	ours := m.notesFolder(nil)
	ours.export()
	oldClone := ours.clone()
	m.editContent(1, "two")
	ours.wantNothingToImport(1)
	ours.export()

	theirs := ours.usedBy(open(t, obedient))
	theirs.importAll()
	oldClone.usedBy(theirs.mimir).importAll()
	theirs.wantVersions(1, "two", "one")

	theirs.editContent(1, "three")
	theirs.applyAction(1, api.Pin)
	theirs.export()
	ours.wantExportRefused("never imported")
	ours.importAll()
	m.wantVersions(1, "three", "two", "one")
	wantEqual(t, "the export", ours.export(), api.MarkdownExported{Unchanged: 1})
}
