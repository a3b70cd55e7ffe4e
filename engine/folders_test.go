package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// tree is a folder under the roots.
type tree struct {
	*mimir
	root string
}

// addRoot makes a folder with these files, and restarts the engine with it as a root.
func (m *mimir) addRoot(files map[string]string) tree {
	root, _ := filepath.EvalSymlinks(m.TempDir())
	t := tree{mimir: m, root: root}
	for name, text := range files {
		t.write(name, text)
	}
	m.config.Roots = append(m.config.Roots, root)
	m.restart()
	return t
}

// path returns the absolute path of a name in the folder.
func (t tree) path(name string) string { return filepath.Join(t.root, name) }

// write writes a file, and makes its parent folders.
func (t tree) write(name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(t.path(name)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(t.path(name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// index indexes the folder and waits for that to end. Any more arguments must start with a comma.
func (t tree) index(more string) {
	t.Helper()
	t.mustTool("index_folder", `{"path":%q,"debounce_ms":5%s}`, t.root, more)
	t.awaitIndexed()
}

// awaitIndexed waits until no folder is being indexed.
func (t tree) awaitIndexed() {
	t.Helper()
	t.eventually(func() bool {
		return !slices.ContainsFunc(call(t.mimir, api.ListFolders, op.None{}).Folders, func(f api.Folder) bool {
			return f.State == api.FolderIndexing
		})
	})
}

// awaitFilesWith waits until just these files have a word.
func (t tree) awaitFilesWith(word string, want ...string) {
	t.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			t.Errorf("%s is in %q, want %q", word, got, want)
		}
	}()
	t.eventually(func() bool {
		reply := t.mustTool("vector_search_nodes", `{"query":%q,"types":["file"],"limit":99}`, word)
		got = slices.Sorted(slices.Values(column(reply, "results", "title")))
		return slices.Equal(got, want)
	})
}

func TestEverySkipHasItsReason(t *testing.T) {
	const word = "heron\n"
	want := map[string]string{
		".env.prod":     "secrets",
		"deploy/ID_RSA": "secrets",
		"notes.txt.log": "by default",
		"node_modules/": "by default",
		"gen/":          "line 2 of .gitignore",
		"a.tmp":         "line 3 of .gitignore",
		"web/local.txt": "line 1 of web/.gitignore",
		"docs/old.md":   "pattern docs/*.md",
		"photo.dat":     "binary",
		"latin.txt":     "line 2 is not UTF-8",
		"huge.txt":      "over the limit",
		"key.txt":       "private key",
		"loop":          "link",
		"out":           "link",
		"pipe":          "not a regular file",
		"mine.vault":    "as *.vault",
	}
	m := open(t, obedient)
	m.config.Sensitive = []string{"*.vault", "!.env.example"}
	f := m.addRoot(map[string]string{
		".gitignore":          "\ufeff# mine\r\n/gen/ \r\n*.tmp\r\n!keep.tmp\r\n!.env.prod\r\n",
		"web/.gitignore":      "/local.txt\n!b.tmp\n",
		"tokenizer.go":        word,
		"credentials/tls.go":  word,
		"keep.tmp":            word,
		"web/b.tmp":           word,
		"web/gen/x.go":        word,
		"web/sub/local.txt":   word,
		"go/build/x.go":       word,
		".env.example":        word,
		"utf16.txt":           "\xff\xfeh\x00e\x00r\x00o\x00n\x00",
		".env.prod":           word,
		"deploy/ID_RSA":       word,
		"notes.txt.log":       word,
		"node_modules/x/y.js": word,
		"gen/x.go":            word,
		"a.tmp":               word,
		"web/local.txt":       word,
		"docs/old.md":         word,
		"photo.dat":           word + "\x00",
		"latin.txt":           word + "caf\xe9",
		"huge.txt":            strings.Repeat(word, 200_000),
		"key.txt":             "-----BEGIN RSA PRIVATE KEY-----\n" + word,
		"mine.vault":          word,
	})
	_ = os.Symlink(".", f.path("loop"))
	_ = os.Symlink(m.tempFile("secret", word), f.path("out"))
	_ = syscall.Mkfifo(f.path("pipe"), 0o600)
	f.index(`,"ignore_patterns":["docs/*.md","!*.vault"]`)
	f.awaitFilesWith("heron", ".env.example",
		"credentials/tls.go",
		"go/build/x.go",
		"keep.tmp",
		"tokenizer.go",
		"utf16.txt",
		"web/b.tmp",
		"web/gen/x.go",
		"web/sub/local.txt",
	)
	skips := call(m, api.GetSkipped, api.FolderPath{Path: f.root}).Skips
	for _, skip := range skips {
		if want[skip.Path] == "" {
			t.Errorf("got %+v, want the file indexed", skip)
		}
		wantContains(t, fmt.Sprintf("the reason for skipping %v", skip.Path), skip.Reason, want[skip.Path])
	}
	m.expect(m.mustTool("list_folders", `{}`),
		"watches.0.files_skipped", fmt.Sprint(len(want)),
		"watches.0.files_indexed", "11",
		"watches.0.status", "completed",
	)

	f.index(`,"file_patterns":["*.{go,js}","web/sub","utf"]`)
	f.awaitFilesWith("heron", "credentials/tls.go",
		"go/build/x.go", "tokenizer.go", "utf16.txt", "web/gen/x.go", "web/sub/local.txt")
	f.index(`,"recursive":false,"file_patterns":["*.go"]`)
	f.awaitFilesWith("heron", "tokenizer.go")
	m.wantRefused(op.CodeInvalidParams, "index_folder", `{"path":%q,"file_patterns":["[a"]}`, f.root)
}

func TestAnIndexFollowsTheDiskAndAFileKeepsItsLinks(t *testing.T) {
	f := open(t, obedient).addRoot(map[string]string{"src/deep/a.go": "heron", "b.md": "heron"})
	f.index("")
	note := f.addNode("memory", `{"title":"About a"}`)
	f.link(note, f.path("src/deep/a.go"), "references")
	linkedTo := func(want ...string) {
		t.Helper()
		f.wantColumn(
			f.mustTool("memory_edge", `{"operation":"neighbors","node_id":%q}`, note),
			"neighbors",
			"properties.title",
			want...,
		)
	}
	f.write("b.md", "egret")
	f.write("new/er/c.txt", "heron")
	f.awaitFilesWith("heron", "new/er/c.txt", "src/deep/a.go")

	_ = os.Rename(f.path("src"), f.path("new/lib"))
	f.awaitFilesWith("heron", "new/er/c.txt", "new/lib/deep/a.go")
	linkedTo("new/lib/deep/a.go")
	f.write("new/lib/deep/a.go.new", "ibis") // as an editor saves, in a folder that has moved
	_ = os.Rename(f.path("new/lib/deep/a.go.new"), f.path("new/lib/deep/a.go"))
	f.awaitFilesWith("ibis", "new/lib/deep/a.go")

	f.write("new/.gitignore", "deep/")
	f.awaitFilesWith("ibis")
	linkedTo()
	_ = os.Remove(f.path("new/.gitignore"))
	f.awaitFilesWith("ibis", "new/lib/deep/a.go")
	linkedTo("new/lib/deep/a.go")

	f.stop()
	_ = os.RemoveAll(f.path("new/er"))
	f.write("new/er", "heron")
	f.write("b.md", "heron again")
	f.restart()
	f.awaitFilesWith("heron", "b.md", "new/er")

	_ = os.Rename(f.root, f.root+"-away")
	f.eventually(func() bool { return at(f.mustTool("list_folders", `{}`), "watches.0.error") == "path_not_found" })
	_ = os.Remove(f.root + "-away/b.md")
	_ = os.Rename(f.root+"-away", f.root)
	f.awaitFilesWith("heron", "new/er")

	f.expect(f.mustTool("remove_folder", `{"path":%q}`, f.root), "files_removed", "2", "chunks_removed", "2")

	f.awaitFilesWith("ibis")
	f.expect(f.mustTool("list_folders", `{}`), "watches", "[]")

	removed := call(f.mimir, api.ListFolders, op.None{}).Folders[0]
	call(f.mimir, api.AddFolder, api.AddFolderRequest{Path: removed.Path, FolderOptions: removed.FolderOptions})
	f.awaitFilesWith("ibis", "new/lib/deep/a.go")
	linkedTo("new/lib/deep/a.go")
}

func TestAFolderWithinAnotherKeepsItsOwnFiles(t *testing.T) {
	f := open(t, obedient).addRoot(map[string]string{
		".git/config": "",
		".gitignore":  "*.tmp",
		"a.go":        "heron",
		"lib/b.go":    "heron",
		"lib/c.tmp":   "heron",
	})
	f.index("")
	f.mustTool("index_folder", `{"path":"lib"}`)
	f.awaitFilesWith("heron", "a.go", "b.go")
	f.mustTool("remove_folder", `{"path":"lib"}`)
	f.awaitFilesWith("heron", "a.go", "lib/b.go")
}

func TestAnAgentIndexesOnlyUnderTheRoots(t *testing.T) {
	m := open(t, obedient)
	f := m.addRoot(map[string]string{"a.go": "x"})
	outside := filepath.Dir(m.tempFile("plans.txt", "heron"))
	_ = os.Symlink(outside, f.path("link"))
	for path, code := range map[string]string{
		outside:               api.CodeOutsideRoots,
		outside + "/absent":   api.CodeOutsideRoots,
		f.path("link"):        api.CodeOutsideRoots,
		f.path("link/absent"): api.CodeOutsideRoots,
		f.root + "/..":        api.CodeOutsideRoots,
		f.path("absent"):      api.CodePathNotFound,
		f.path("a.go"):        api.CodeInvalidPath,
		" ":                   api.CodeInvalidPath,
	} {
		m.wantRefused(code, "index_folder", `{"path":%q}`, path)
	}
	m.wantRefused(api.CodeFolderNotFound, "remove_folder", `{"path":%q}`, f.root)

	call(m, api.AddFolder, api.AddFolderRequest{Path: filepath.Dir(m.config.DataDir)}) // which holds all three
	f.awaitFilesWith("heron", filepath.Base(outside)+"/plans.txt")
	skips := fmt.Sprint(call(m, api.GetSkipped, api.FolderPath{Path: filepath.Dir(m.config.DataDir)}))
	wantContains(t, "the skipped files", skips, "Mimir's own folder")
}

func TestAFileIsOneHitWithItsBestLinesAndNeverCrowdsOutNotes(t *testing.T) {
	var source strings.Builder
	for i := range 60 {
		fmt.Fprintf(&source,
			"// Step%d does a part of the retry.\nfunc Step%[1]d() {\n\tprepare()\n\n\tfinish(%q)\n}\n\n",
			i,
			strings.Repeat("padding ", 20),
		)
	}
	text := "<private>\nhunter2\n</private>\n" + strings.Replace(source.String(), "Step40 does", "Step40 jitters", 1)
	f := open(t, obedient).addRoot(map[string]string{"retry.go": strings.ReplaceAll(text, "\n", "\r\n")})
	note := f.saveNote("Retries", "We retry three times.")
	f.index("")
	found := f.mustTool("vector_search_nodes", `{"query":"retry jitter","types":["file"],"limit":1}`)
	f.expect(found,
		"returned", "1",
		"results.0.type", "file",
		"results.0.properties.path", f.path("retry.go"),
		"results.0.parent_file.language", "go",
		"results.0.properties.content", "(absent)",
	)

	var first, last int
	_, _ = fmt.Sscan(at(found, "results.0.start_line")+" "+at(found, "results.0.end_line"), &first, &last)
	lines := strings.Join(strings.Split(text, "\n")[first-1:last], "\n")
	chunk := strings.TrimSpace(at(found, "results.0.chunk_text"))
	wantEqual(t, fmt.Sprintf("the chunk of lines %v to %v", first, last), chunk, lines)
	wantPrefix(t, "the chunk", chunk, "// Step")
	wantSuffix(t, "the chunk", chunk, "}")
	wantContains(t, "the chunk", chunk, "jitters")
	f.expect(f.mustTool("vector_search_nodes", `{"query":"retry","types":["file_chunk"]}`),
		"returned", "1",
		"results.0.type", "file_chunk",
	)

	got := f.searchIDs(api.Search{Query: "retry"})
	wantSlice(t, "the notes found", got, []int64{note})
	wantLacks(t, "the context", at(f.mustTool("mem_context", `{}`), "result"), "retry.go")
	f.wantNowhereOnDisk("hunter2")
	f.wantRefused(op.CodeInvalidParams, "memory_node", `{"operation":"delete","id":%q}`, at(found, "results.0.id"))

	wantContains(t, "the copies out of reach", fmt.Sprint(f.redact("jitters").OutOfReach), f.path("retry.go"))

	f.index("")
	f.wantNowhereOnDisk("jitter")
}

func TestAnAgentCannotWidenWhatIsIndexed(t *testing.T) {
	m := open(t, obedient)
	f := m.addRoot(map[string]string{
		"hr/pay.txt":      "heron",
		"a.txt":           "a <private> tag, a heron, <private>an egret</private>",
		".ssh/config":     "heron",
		"db_password.txt": "heron",
	})
	m.wantRefused(api.CodeInvalidPath, "index_folder", `{"path":%q}`, f.path(".ssh"))

	call(m, api.AddFolder, api.AddFolderRequest{Path: f.root, FolderOptions: api.FolderOptions{Ignore: []string{"hr/"}}})
	m.mustTool("remove_folder", `{"path":%q}`, f.root)
	f.index("")
	m.wantRefused(api.CodeInvalidPath, "index_folder", `{"path":%q}`, f.path("hr"))

	f.awaitFilesWith("heron", "a.txt")
	f.awaitFilesWith("egret")

	outside := m.TempDir()
	call(m, api.AddFolder, api.AddFolderRequest{Path: outside})
	m.wantRefused(api.CodeOutsideRoots, "remove_folder", `{"path":%q}`, outside)
}

func TestAFolderIsFollowedWhenItsParentIsSwapped(t *testing.T) {
	m := open(t, obedient)
	f := m.addRoot(map[string]string{"parent/kid/old.txt": "heron"})
	m.mustTool("index_folder", `{"path":%q}`, f.path("parent/kid"))
	f.awaitFilesWith("heron", "old.txt")
	_ = os.Rename(f.path("parent"), f.path("moved"))
	f.write("parent/kid/new.txt", "heron")
	f.awaitFilesWith("heron", "new.txt")
}

func TestAFolderThatIsAddedAgainKeepsItsOptionsUntilReset(t *testing.T) {
	f := open(t, obedient).addRoot(map[string]string{"a.txt": "heron", "b.txt": "heron"})
	request := api.AddFolderRequest{Path: f.root}
	request.WordsOnly = true
	request.Ignore = []string{"b.txt"}
	call(f.mimir, api.AddFolder, request)
	again := call(f.mimir, api.AddFolder, api.AddFolderRequest{Path: f.root})
	wantEqual(t, "WordsOnly after adding the folder again", again.WordsOnly, true)

	f.awaitIndexed()
	f.awaitFilesWith("heron", "a.txt")
	reset := call(f.mimir, api.AddFolder, api.AddFolderRequest{Path: f.root, Reset: true})
	wantEqual(t, "WordsOnly after a reset", reset.WordsOnly, false)

	f.awaitFilesWith("heron", "a.txt", "b.txt")
}
