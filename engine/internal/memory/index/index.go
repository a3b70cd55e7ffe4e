// Package index stores the files of some folders as records, and keeps them up to date. Each folder has a
// folderWatcher, which runs a scanner over the directories in which something has changed.
package index

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// maxFolders stays within the 128 watchers that Linux gives a user.
	maxFolders    = 64
	maxDebounceMS = 60_000
)

// Options is what an Index works with.
type Options struct {
	Store  *store.Store
	Memory *memory.Memory
	Feed   *op.Feed
	Log    *slog.Logger
	// Private names Mimir's own folders.
	Private []string
	Secrets workspace.Secrets
	// Filter knows the texts that were redacted.
	Filter *secret.Filter
	// Passive says that Run will never be called, so the folders are listed as idle.
	Passive bool
}

// Index manages the indexed folders of one store.
//
// Locks are taken in the order changeMu, mu, folderWatcher.mu. A watcher takes neither changeMu nor mu, so it is safe
// to wait for a watcher to stop while holding changeMu.
type Index struct {
	Options
	// addWatch and pollInterval let a test simulate running out of watches.
	addWatch     func(*fsnotify.Watcher, string) error
	pollInterval time.Duration
	// kqueue says that fsnotify has to open each entry of a directory, as on macOS.
	kqueue bool

	// changeMu is held for the whole of adding or removing a folder. It guards runCtx, which is nil until Run.
	changeMu sync.Mutex
	runCtx   context.Context

	// mu guards watchers, which has the running watcher of each folder, by the folder's id.
	mu       sync.Mutex
	watchers map[int64]*folderWatcher
}

// New returns an index that reads no file until Run.
func New(options Options) *Index {
	return &Index{
		Options:  options,
		addWatch: addWatch,
		kqueue:   runtime.GOOS != "linux",
		watchers: map[int64]*folderWatcher{},
	}
}

// Run reconciles every folder with the disk, and keeps it up to date until ctx is done.
func (ix *Index) Run(ctx context.Context) error {
	err := ix.start(ctx)
	<-ctx.Done()

	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	ix.stopWatchers("/")
	return err
}

// start starts the watchers, and finishes any removal of a folder that a crash cut short.
func (ix *Index) start(ctx context.Context) error {
	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	ix.runCtx = ctx
	folders, err := ix.Store.Folders(ctx)
	if err != nil {
		return err
	}
	ix.startWatchers(folders)
	for _, f := range folders {
		if !isRemoved(f) {
			continue
		}
		if _, err := ix.dropAllFiles(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// startWatchers starts a watcher for each folder that has none. If one folder is inside another, the inner folder's
// watcher indexes its files. The caller holds changeMu.
func (ix *Index) startWatchers(folders []store.Folder) {
	if ix.runCtx == nil || ix.runCtx.Err() != nil {
		return
	}
	folders = withoutRemoved(folders)
	excludedDirs := map[string]string{}
	for _, f := range folders {
		excludedDirs[f.Path] = "indexed as a folder of its own"
	}
	for _, private := range ix.Private {
		excludedDirs[private] = "Mimir's own folder"
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, f := range folders {
		if ix.watchers[f.ID] == nil {
			ix.watchers[f.ID] = ix.startWatcher(newFilter(f, ix.Secrets, excludedDirs))
		}
	}
}

func (ix *Index) startWatcher(folderFilter filter) *folderWatcher {
	ctx, cancel := context.WithCancel(ix.runCtx)
	done := make(chan struct{})
	fw := &folderWatcher{filter: folderFilter, index: ix, status: api.Folder{State: api.FolderIndexing}}
	fw.stop = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		fw.run(ctx)
	}()
	return fw
}

func isRemoved(f store.Folder) bool { return !f.RemovedAt.IsZero() }

func withoutRemoved(folders []store.Folder) []store.Folder {
	return slices.DeleteFunc(slices.Clone(folders), isRemoved)
}

// containsPath reports whether inner is outer, or is inside it.
func containsPath(outer, inner string) bool {
	return strings.HasPrefix(withSlash(inner), withSlash(outer))
}

// stopWatchers stops the watchers of the folders that contain dir or are inside it, and waits for them to end.
// The caller holds changeMu.
func (ix *Index) stopWatchers(dir string) {
	var stopping []*folderWatcher
	ix.mu.Lock()
	for id, fw := range ix.watchers {
		if containsPath(fw.Path, dir) || containsPath(dir, fw.Path) {
			stopping = append(stopping, fw)
			delete(ix.watchers, id)
		}
	}
	ix.mu.Unlock()
	for _, fw := range stopping {
		fw.stop()
	}
}
