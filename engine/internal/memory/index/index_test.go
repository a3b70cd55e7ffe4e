package index

import (
	"context"
	"fmt"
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

func TestAFolderThatCannotBeWatchedSaysSoAndIsPolled(t *testing.T) {
	for _, watchErr := range []syscall.Errno{syscall.ENOSPC, syscall.EMFILE} {
		t.Run(watchErr.Error(), func(t *testing.T) {
			ix := newTestIndex(t)
			ix.pollInterval = time.Millisecond
			ix.addWatch = func(*fsnotify.Watcher, string) error { return watchErr }
			ctx := runIndex(t, ix)

			root := tempFolder(t)
			if _, err := ix.Add(ctx, api.AddFolderRequest{Path: root}); err != nil {
				t.Fatal(err)
			}
			awaitFiles(ctx, t, ix, 0)
			writeFile(t, filepath.Join(root, "a.txt"))
			folder := awaitFiles(ctx, t, ix, 1)

			const want = "run out of file watches"
			if got := fmt.Sprint(folder.Problem); !strings.Contains(got, want) {
				t.Errorf("got the problem %q, want it to say %q", got, want)
			}
		})
	}
}

func newTestIndex(t *testing.T) *Index {
	t.Helper()
	s, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("closing the store: %v", err)
		}
	})
	feed := &op.Feed{}
	return New(Options{
		Store:  s,
		Feed:   feed,
		Filter: &secret.Filter{},
		Memory: memory.New(memory.Options{Store: s, Feed: feed, Embedder: &embedding.Embedder{}, Filter: &secret.Filter{}}),
		Log:    slog.New(slog.DiscardHandler),
	})
}

// runIndex runs an index until the test ends. The context that it returns has the deadline for every wait.
func runIndex(t *testing.T, ix *Index) context.Context {
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	ended := make(chan error)
	go func() { ended <- ix.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		<-ended
	})
	return ctx
}

// awaitFiles waits until a scan has ended with that many files in the only folder, and returns the folder.
func awaitFiles(ctx context.Context, t *testing.T, ix *Index, want int) api.Folder {
	t.Helper()
	var seen int64
	for {
		listed, err := ix.List(ctx)
		if err != nil {
			t.Fatalf("waiting for %d files: %v", want, err)
		}
		if f := listed.Folders[0]; f.State == api.FolderWatched && f.Indexed == want {
			return f
		}
		_, seen = ix.Feed.Wait(ctx, seen)
	}
}

func tempFolder(t *testing.T) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func writeFile(t *testing.T, path string) {
	t.Helper()
	if err := os.WriteFile(path, []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
}
