package index

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fsnotify/fsnotify"

	"mimir/engine/api"
)

func TestAFileBehindADanglingLinkIsFoundWithNoEvent(t *testing.T) {
	ix := newTestIndex(t)
	ix.kqueue = true
	ix.addWatch = func(*fsnotify.Watcher, string) error { return nil }
	ctx := runIndex(t, ix)

	root := tempFolder(t)
	if err := os.Symlink("nowhere", filepath.Join(root, "a-link")); err != nil {
		t.Fatal(err)
	}
	if _, err := ix.Add(ctx, api.AddFolderRequest{Path: root}); err != nil {
		t.Fatal(err)
	}
	awaitFiles(ctx, t, ix, 0)
	writeFile(t, filepath.Join(root, "b.txt"))
	awaitFiles(ctx, t, ix, 1)
}
