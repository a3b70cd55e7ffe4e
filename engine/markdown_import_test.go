package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
)

// notesFolder is a folder of Markdown files, and the Mimir that uses it.
type notesFolder struct {
	*mimir
	path string
}

func (m *mimir) notesFolder(files map[string]string) notesFolder {
	f := notesFolder{mimir: m, path: m.TempDir()}
	for name, text := range files {
		f.put(name, text)
	}
	return f
}

func (f notesFolder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f notesFolder) pathOf(name string) string { return filepath.Join(f.path, name) }

func (f notesFolder) put(name, text string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.pathOf(name)), 0o700))
	f.must(os.WriteFile(f.pathOf(name), []byte(text), 0o600))
}

func (f notesFolder) text(name string) string {
	f.Helper()
	text, err := os.ReadFile(f.pathOf(name))
	f.must(err)
	return string(text)
}

func (f notesFolder) replace(name, old, replacement string) {
	f.Helper()
	wantContains(f, name, f.text(name), old)
	f.put(name, strings.Replace(f.text(name), old, replacement, 1))
}

// clone copies the folder as git would, with new times.
func (f notesFolder) clone() notesFolder {
	f.Helper()
	clone := f.notesFolder(nil)
	f.must(os.CopyFS(clone.path, os.DirFS(f.path)))
	return clone
}

func (f notesFolder) importAll() api.Imported {
	f.Helper()
	return call(f.mimir, api.ImportMemory, api.Import{Path: f.path, Project: "p"})
}

func (f notesFolder) wantNothingToImport(files int) {
	f.Helper()
	wantEqual(f, "the report of an import", f.importAll(), api.Imported{Known: files})
}

func (m *mimir) editContent(id int64, content string) {
	m.Helper()
	call(m, api.EditRecord, api.RecordEdit{ID: id, Content: &content})
}

func (m *mimir) applyAction(id int64, action api.RecordAction) {
	m.Helper()
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{id}, Action: action})
}

func TestMarkdownImportsAlikeWithAnyLineEndOrByteOrderMark(t *testing.T) {
	for name, clean := range map[string]string{
		"with front matter": "---\ntitle: Deploys\n---\n\nUse the\nvault.\n",
		"with a heading":    "# Deploys\n\nUse the\nvault.\n",
		"with neither":      "Use the\nvault.",
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, obedient)
			crlf := strings.ReplaceAll(clean, "\n", "\r\n")
			utf16 := "\xff\xfe" + strings.Join(strings.Split(crlf, ""), "\x00") + "\x00"
			forms := []string{clean, crlf, strings.ReplaceAll(clean, "\n", "\r"), "\ufeff" + crlf, utf16}
			for i, form := range forms {
				f := m.notesFolder(map[string]string{filepath.Join(string(rune('a'+i)), "Deploys.md"): form})
				wantEqual(t, "imported notes", f.importAll().Notes, 1)
				note := m.record(int64(i + 1))
				wantEqual(t, "the title", note.Title, "Deploys")
				wantEqual(t, "the content", note.Content, "Use the\nvault.")
				f.wantNothingToImport(1)

				f.put(filepath.Join(string(rune('a'+i)), "Deploys.md"), clean)
				f.wantNothingToImport(1)
			}
		})
	}
}

func TestMarkdownFromClaudeCodeAndObsidianKeepsItsFrontMatter(t *testing.T) {
	m := open(t, obedient)
	f := m.notesFolder(map[string]string{
		"MEMORY.md": "# Memory\n\n- [No mocks](a.md) — use a real database\n",
		"a.md": "---\nname: no-mocks\ndescription: Rule: no mocks, see #12\nmetadata: \n  type: feedback\n" +
			"  modified: 2024-08-04T00:50:47.314Z\n---\n\nUse a real database.\n",
		"b/Trip.md": "---\ntags: travel, #japan\naliases:\n  - Tokyo\nauthor: [Ann, Bo]\nuid: 202401\n" +
			"created: 2024-03-25 14:30 +01:00\ndue: 2024-05-01\n---\nGo in <private>May</private>.\n",
		"empty.md": "\n", ".obsidian/x.md": "x", ".trash/y.md": "y", "picture.png": "z",
	})
	f.must(os.Symlink(m.tempFile("outside.md", "outside"), f.pathOf("link.md")))
	f.must(os.Symlink(filepath.Dir(m.tempFile("outside.md", "outside")), f.pathOf("linked")))

	dryRun := call(m, api.ImportMemory, api.Import{Path: f.path, DryRun: true})
	wantEqual(t, "notes in a dry run", dryRun.Notes, 2)
	wantEqual(t, "the report", f.importAll(), api.Imported{Notes: 2, Sessions: 1, Cleaned: 1, Skipped: 3})
	wantEqual(t, "the title", m.record(1).Title, "no-mocks")
	wantEqual(t, "the type", m.record(1).Type, "feedback")
	wantEqual(t, "the year of the last change", m.record(1).UpdatedAt.Year(), 2024)
	wantEqual(t, "the creation", m.record(2).CreatedAt.UTC(), time.Date(2024, 3, 25, 13, 30, 0, 0, time.UTC))
	wantEqual(t, "the content", m.record(2).Content, "Go in [REDACTED].")
	wantSlice(t, "the notes with a tag", m.searchIDs(api.Search{Query: "japan"}), []int64{2})

	out := m.notesFolder(nil)
	out.export()
	wantContains(t, "the export", out.text("p/no-mocks.md"), "description: 'Rule: no mocks, see #12'\nmetadata:\n")
	wantContains(t, "the export", out.text("p/trip.md"), "aliases:\n  - Tokyo\ndue: 2024-05-01\n"+
		"tags:\n  - travel\n  - japan\nproperties:\n  author:\n    - Ann\n    - Bo\n  uid: 202401\n")
	out.wantNothingToImport(2)
}

func TestAFaultInMarkdownNamesTheFileAndTheLineAndImportsNothing(t *testing.T) {
	m := open(t, obedient)
	for text, want := range map[string]string{
		"---\ntitle: x\nbody":                       "line 1: the front matter never ends",
		"---\na: 1\nb: 'open\n---\n":                "line 3: the front matter is not valid YAML",
		"\n---\na: 1\na: 2\n---\n":                  `line 4: the key "a" is there twice`,
		"---\na: 1\ncreated: 01/02/2024\n---\n":     `line 3: "01/02/2024" could have the day or the month first`,
		"---\nupdated: soon\n---\n":                 `line 2: "soon" is not a date; write it as`,
		"---\nscope: all\nmimir_checksum: x\n---\n": "line 2: the value of scope is not a scope",
		"---\na: &a [*a]\n---\n":                    "line 2: the front matter is too large or too deep",
		"one\ncaf\xe9":                              "line 2 is not UTF-8",
		strings.Repeat("x", api.MaxNoteBytes+1):     "it has 1048577 bytes, and the limit is 1 MiB",
	} {
		f := m.notesFolder(map[string]string{"a.md": "Sound.", "sub/bad.md": text})
		_, err := try(m, api.ImportMemory, api.Import{Path: f.path})
		wantErrorWith(t, "the import", err, "sub/bad.md: "+want)
	}
	wantEqual(t, "stored notes", len(m.searchIDs(api.Search{})), 0)
}

func TestAnEditedMarkdownFileIsARevisionAndAnUnchangedOneIsNot(t *testing.T) {
	m := open(t, obedient)
	f := m.notesFolder(map[string]string{"a.md": "one"})
	f.importAll()
	m.editContent(1, "two, from Mimir")
	m.applyAction(1, api.Pin)
	f.wantNothingToImport(1)
	f.clone().wantNothingToImport(1)

	f.put("a.md", "three")
	longAgo := time.Unix(1, 0)
	f.must(os.Chtimes(f.pathOf("a.md"), longAgo, longAgo))
	wantEqual(t, "the report", f.importAll(), api.Imported{Updated: 1})
	wantEqual(t, "whether the note is pinned", m.record(1).Pinned, true)

	f.put("a.md", "one")
	wantEqual(t, "the report after a revert", f.importAll(), api.Imported{Updated: 1})
	f.wantNothingToImport(1)
	m.wantVersions(1, "one", "three", "two, from Mimir", "one")
}

func TestASettingIsTakenFromMarkdownOnlyWhenItChangedThere(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("A", "one")
	f := m.notesFolder(nil)
	f.export()
	f.replace("p/a.md", "scope: project", "scope: global\npinned: yes")
	wantEqual(t, "the report", f.importAll(), api.Imported{Updated: 1})
	wantEqual(t, "the scope", m.record(1).Scope, "global")
	wantEqual(t, "whether the note is pinned", m.record(1).Pinned, true)

	m.applyAction(1, api.Unpin)
	f.wantNothingToImport(1)
	f.clone().wantNothingToImport(1)
}

func TestAMarkdownFileKeepsItsNoteWhenItsProjectIsRenamed(t *testing.T) {
	m := open(t, obedient)
	f := m.notesFolder(map[string]string{"a.md": "one"})
	f.importAll()
	call(m, api.MergeProjects, api.Merge{From: []string{"p"}, To: "q"})
	f.wantNothingToImport(1)
	report := call(m, api.ImportMemory, api.Import{Path: f.pathOf("a.md"), Project: "other"})
	wantEqual(t, "notes imported into another project", report.Notes, 1)
}

func TestACopiedMarkdownFileBecomesANoteOfItsOwn(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Plan", "the original")
	f := m.notesFolder(nil)
	f.export()
	f.put("p/a copy.md", strings.Replace(f.text("p/plan.md"), "the original", "the copy", 1))
	wantEqual(t, "the export beside a copy", f.export(), api.MarkdownExported{Unchanged: 1})
	wantEqual(t, "imported notes", f.importAll().Notes, 1)
	f.wantNothingToImport(2)

	f.must(os.Remove(f.pathOf("p/plan.md")))
	f.wantNothingToImport(1)
	wantEqual(t, "the export", f.export(), api.MarkdownExported{Written: 2})
	f.wantNothingToImport(3)
	m.wantVersions(1, "the original")
	m.wantVersions(2, "the copy")
}

func TestMarkdownBringsBackNothingThatWasRedactedOrDeleted(t *testing.T) {
	m := open(t, obedient)
	f := m.notesFolder(map[string]string{
		"a.md": "The key is hunter2-staging", "b.md": "A note about zanzibarite.", "c.md": "Gone.", "d.md": "It is sesame",
	})
	f.importAll()
	call(m, api.Redact, api.Redaction{Records: []int64{2}, Texts: []string{"hunter2-staging"}, Confirm: true})
	call(m, api.Redact, api.Redaction{Texts: []string{"sesame"}, Confirm: true, AllowAgain: true})
	m.applyAction(3, api.Delete)
	wantEqual(t, "the report", f.importAll(), api.Imported{Known: 3, Purged: 1})

	f.put("a.md", "The key is hunter2-staging\nRotate it.")
	f.importAll()
	m.wantVersions(1, "The key is [REDACTED]\nRotate it.", "The key is [REDACTED]")
	m.wantNowhereOnDisk("hunter2-staging", "zanzibarite", "sesame")
}
