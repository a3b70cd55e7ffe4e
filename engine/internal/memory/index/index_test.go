package index

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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

func TestAFolderThatCannotBeWatchedSaysSoAndIsScannedInTurn(t *testing.T) {
	for _, lack := range []syscall.Errno{syscall.ENOSPC, syscall.EMFILE} {
		t.Run(lack.Error(), func(t *testing.T) { scannedInTurn(t, lack) })
	}
}

func scannedInTurn(t *testing.T, lack error) {
	s, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	feed := &op.Feed{}
	ix := New(Options{Store: s, Feed: feed, Filter: &secret.Filter{}, Memory: memory.New(s, feed, &embedding.Embedder{}, &secret.Filter{}), Log: slog.New(slog.DiscardHandler)})
	ix.poll, ix.addWatch = time.Millisecond, func(*fsnotify.Watcher, string) error { return lack }
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	ended := make(chan error)
	go func() { ended <- ix.Run(ctx) }()
	defer func() { stop(); <-ended }()

	root, _ := filepath.EvalSymlinks(t.TempDir())
	if _, err := ix.Add(ctx, api.FolderOrder{Path: root}); err != nil {
		t.Fatal(err)
	}
	for files, seen := 0, int64(0); files < 2; _, seen = feed.Wait(ctx, seen) {
		listed, err := ix.List(ctx)
		if err != nil {
			t.Fatal(err)
		}
		if f := listed.Folders[0]; f.Indexed == files && f.Problem != nil && strings.Contains(f.Problem.Message, "run out of file watches") {
			files++
			_ = os.WriteFile(filepath.Join(root, "a.txt"), []byte("x"), 0o600)
			feed.Publish(op.TopicFolders)
		}
	}
}
