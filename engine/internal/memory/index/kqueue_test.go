package index

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/embedding"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/op"
	"mimir/store"
)

func TestAFileBehindADanglingLinkIsFoundWithNoEvent(t *testing.T) {
	s, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	feed := &op.Feed{}
	notes := memory.New(s, feed, &embedding.Embedder{}, &secret.Filter{})
	ix := New(Options{Store: s, Feed: feed, Filter: &secret.Filter{}, Memory: notes, Log: slog.New(slog.DiscardHandler)})
	ix.kqueue = true
	ix.addWatch = func(*fsnotify.Watcher, string) error { return nil }
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	ended := make(chan error)
	go func() { ended <- ix.Run(ctx) }()
	defer func() {
		stop()
		<-ended
	}()
	await := func(want int) {
		for seen := int64(0); ; _, seen = feed.Wait(ctx, seen) {
			listed, err := ix.List(ctx)
			if err != nil {
				t.Fatalf("waiting for %d files: %v", want, err)
			}
			if f := listed.Folders[0]; f.State == api.FolderWatched && f.Indexed == want {
				return
			}
		}
	}

	root, _ := filepath.EvalSymlinks(t.TempDir())
	_ = os.Symlink("nowhere", filepath.Join(root, "a-link"))
	if _, err := ix.Add(ctx, api.FolderOrder{Path: root}); err != nil {
		t.Fatal(err)
	}
	await(0)
	_ = os.WriteFile(filepath.Join(root, "b.txt"), []byte("x"), 0o600)
	await(1)
}
