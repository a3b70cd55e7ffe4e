package engine_test

import (
	"os"
	"path/filepath"
	"testing"
)

const essay = `Herons wade in shallow water and stand still for many minutes.
They nest together in tall trees, often far from where they feed.
A young bird leaves the nest after about seven weeks.
`

// move renames a file or a folder, and makes the new parent folders.
func (t tree) move(from, to string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(t.path(to)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(t.path(from), t.path(to)); err != nil {
		t.Fatal(err)
	}
}

// remove deletes a file or a folder.
func (t tree) remove(name string) {
	t.Helper()
	if err := os.RemoveAll(t.path(name)); err != nil {
		t.Fatal(err)
	}
}

// saveByRename writes a file as many editors do, so that it gets a new inode.
func (t tree) saveByRename(name, text string) {
	t.Helper()
	t.write(name+".new", text)
	t.move(name+".new", name)
}

func TestAFileThatIsMovedAndEditedKeepsItsLinks(t *testing.T) {
	cases := map[string]struct {
		change func(f tree)
		// marked are the files that have the new word, and linked is the one that the link should lead to.
		marked, linked []string
	}{
		"rewritten in place": {
			change: func(f tree) {
				f.move("docs/a.md", "b.md")
				f.write("b.md", "egret")
			},
			marked: []string{"b.md"}, linked: []string{"b.md"},
		},
		"saved by rename": {
			change: func(f tree) {
				f.move("docs/a.md", "b.md")
				f.saveByRename("b.md", essay+"So does an egret.")
			},
			marked: []string{"b.md"}, linked: []string{"b.md"},
		},
		"rewritten by rename in a directory that moved": {
			change: func(f tree) {
				f.move("docs", "manual")
				f.saveByRename("manual/a.md", "egret")
			},
			marked: []string{"manual/a.md"}, linked: []string{"manual/a.md"},
		},
		"copied twice, once under its name": {
			change: func(f tree) {
				f.write("b.md", essay+"egret")
				f.write("new/a.md", essay+"egret")
				f.remove("docs/a.md")
			},
			marked: []string{"b.md", "new/a.md"}, linked: []string{"new/a.md"},
		},
		"copied twice, so that neither is the file": {
			change: func(f tree) {
				f.write("b.md", essay+"egret")
				f.write("c.md", essay+"egret")
				f.remove("docs/a.md")
			},
			marked: []string{"b.md", "c.md"},
		},
		"deleted, and another file may get its inode": {
			change: func(f tree) {
				f.remove("docs/a.md")
				f.write("docs/b.md", "egret")
			},
			marked: []string{"docs/b.md"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := open(t, obedient).addRoot(map[string]string{"docs/a.md": essay, "docs/other.md": "ibis"})
			f.index("")
			note := f.addNode("memory", `{"title":"About a"}`)
			f.link(note, f.path("docs/a.md"), "references")
			f.stop()
			c.change(f)
			f.restart()
			f.awaitFilesWith("egret", c.marked...)
			neighbours := f.mustTool("memory_edge", `{"operation":"neighbors","node_id":%q}`, note)
			f.wantColumn(neighbours, "neighbors", "properties.title", c.linked...)
		})
	}
}
