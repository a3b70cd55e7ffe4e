// Package index keeps the files of some folders in memory, as they are on disk.
package index

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path"
	"path/filepath"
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
	// mostFolders stays within the 128 watchers that Linux gives a user.
	mostFolders     = 64
	longestDebounce = 60_000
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
	// Passive says that it will not be run.
	Passive bool
}

// Index is the folders of one store.
type Index struct {
	Options
	// addWatch and poll let a test run out of watches.
	addWatch func(*fsnotify.Watcher, string) error
	poll     time.Duration
	// kqueue says that the watcher has to open each entry of a directory, as on macOS.
	kqueue bool

	// changing is held while folders come and go, and running lasts from Run on.
	changing sync.Mutex
	running  context.Context

	mu      sync.Mutex
	keepers map[int64]*keeper
}

// New returns an index that reads no file until Run.
func New(options Options) *Index {
	return &Index{Options: options, addWatch: addWatch, kqueue: runtime.GOOS != "linux", keepers: map[int64]*keeper{}}
}

// Run reconciles every folder with the disk, and keeps it so until ctx is done.
func (ix *Index) Run(ctx context.Context) error {
	ix.changing.Lock()
	ix.running = ctx
	folders, err := ix.Store.Folders(ctx)
	ix.resume(folders)
	for _, f := range folders {
		if !f.RemovedAt.IsZero() && err == nil { // a crash may have cut that short
			_, err = ix.empty(ctx, f)
		}
	}
	ix.changing.Unlock()
	<-ctx.Done()
	ix.changing.Lock()
	defer ix.changing.Unlock()
	ix.pause("/")
	return err
}

// resume starts a keeper for each folder that has none. One within another keeps its own files.
func (ix *Index) resume(folders []store.Folder) {
	if ix.running == nil || ix.running.Err() != nil {
		return
	}
	folders, elsewhere := slices.DeleteFunc(slices.Clone(folders), removed), map[string]string{}
	for _, f := range folders {
		elsewhere[f.Path] = "indexed as a folder of its own"
	}
	for _, private := range ix.Private {
		elsewhere[private] = "Mimir's own folder"
	}
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, f := range folders {
		if ix.keepers[f.ID] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(ix.running)
		k, done := &keeper{filter: newFilter(f, ix.Secrets, elsewhere), index: ix, status: api.Folder{State: api.FolderIndexing}}, make(chan struct{})
		k.stop = func() {
			cancel()
			<-done
		}
		ix.keepers[f.ID] = k
		go func() {
			defer close(done)
			k.keep(ctx)
		}()
	}
}

func removed(f store.Folder) bool { return !f.RemovedAt.IsZero() }

func holds(outer, inner string) bool { return strings.HasPrefix(asBase(inner), asBase(outer)) }

// pause stops the keepers of the folders that hold a path, or that it holds.
func (ix *Index) pause(at string) {
	var stopping []*keeper
	ix.mu.Lock()
	for id, k := range ix.keepers {
		if holds(k.Path, at) || holds(at, k.Path) {
			stopping = append(stopping, k)
			delete(ix.keepers, id)
		}
	}
	ix.mu.Unlock()
	for _, k := range stopping {
		k.stop()
	}
}

// alter changes the folders at a path while no keeper near it works.
func (ix *Index) alter(ctx context.Context, at string, change func(context.Context, []store.Folder) error) error {
	ix.changing.Lock()
	defer ix.changing.Unlock()
	defer ix.Feed.Publish(op.TopicFolders)
	ctx = context.WithoutCancel(ctx) // half of it would be worse than all
	folders, err := ix.Store.Folders(ctx)
	if err != nil {
		return err
	}
	ix.pause(at)
	failed := change(ctx, folders)
	after, err := ix.Store.Folders(ctx)
	if err == nil {
		folders = after
	}
	ix.resume(folders)
	return cmp.Or(failed, err)
}

// Add indexes a folder in the background, or scans it again with these options. The path has no link in it.
func (ix *Index) Add(ctx context.Context, order api.FolderOrder) (api.Folder, error) {
	if err := CheckPatterns(slices.Concat(order.Include, order.Ignore)); err != nil {
		return api.Folder{}, err
	}
	if order.DebounceMS < 0 || order.DebounceMS > longestDebounce {
		return api.Folder{}, op.Errorf(op.CodeInvalidParams, "debounce_ms must be from 0 to %d", longestDebounce)
	}
	if why := ix.Secrets.ByPath(order.Path, true); why != "" {
		return api.Folder{}, op.Errorf(api.CodeInvalidPath, "%s %s; only the setting sensitive-files lifts that", order.Path, why)
	}
	names := strings.Join(slices.Concat([]string{order.Path}, order.Include, order.Ignore), " ")
	if err := ix.Filter.CheckName("the folder's path or a pattern", names); err != nil {
		return api.Folder{}, op.Errorf(api.CodeInvalidPath, "%v", err)
	}
	folder := store.Folder{Path: order.Path, FolderOptions: order.FolderOptions}
	err := ix.alter(ctx, order.Path, func(ctx context.Context, folders []store.Folder) error {
		if err := heedOperator(&folder, folders); err != nil {
			return err
		}
		if !order.Reset {
			keepOptions(&folder, order, folders)
		}
		folders = slices.DeleteFunc(slices.Clone(folders), removed)
		if !slices.ContainsFunc(folders, func(f store.Folder) bool { return f.Path == order.Path }) && len(folders) >= mostFolders {
			return op.Errorf(op.CodeTooLarge, "%d folders are indexed, which is the limit; remove one, or index one that holds several", mostFolders)
		}
		if err := ix.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutFolder(&folder) }); err != nil {
			return err
		}
		return ix.takeOver(ctx, folder, folders)
	})
	added := ix.statusOf(folder)
	if err == nil {
		added.Indexed, added.Skipped, err = ix.Store.CountFiles(ctx, folder.ID)
	}
	return added, err
}

// heedOperator keeps an agent from undoing what the operator left out of a folder, or kept from the model.
func heedOperator(asked *store.Folder, folders []store.Folder) error {
	if asked.Fixed {
		return nil
	}
	for _, f := range slices.Backward(folders) { // the innermost first
		switch {
		case !f.Fixed || !holds(f.Path, asked.Path):
		case f.Path == asked.Path:
			asked.FolderOptions = f.FolderOptions
			return nil
		default:
			return op.Errorf(api.CodeInvalidPath, "it is within %s, which the user has indexed as they chose; search that, or ask them to run `mimir-tui folders add`", f.Path)
		}
	}
	return nil
}

// keepOptions fills in what the operator chose before, so that a rescan sends nothing new to a model.
func keepOptions(asked *store.Folder, order api.FolderOrder, folders []store.Folder) {
	for _, was := range folders {
		if was.Path != asked.Path || !was.Fixed {
			continue
		}
		asked.Shallow = asked.Shallow || was.Shallow && !order.Deep
		asked.WordsOnly = asked.WordsOnly || was.WordsOnly && !order.Embedded
		if len(asked.Include) == 0 {
			asked.Include = was.Include
		}
		if len(asked.Ignore) == 0 {
			asked.Ignore = was.Ignore
		}
	}
}

// takeOver has the folders around a new one give up its files, before it reads them.
func (ix *Index) takeOver(ctx context.Context, inner store.Folder, folders []store.Folder) error {
	for _, outer := range folders {
		if within, _ := filepath.Rel(outer.Path, inner.Path); holds(outer.Path, inner.Path) && within != "." {
			entries, err := ix.Store.FilesUnder(ctx, outer.ID, within)
			if err == nil {
				_, err = ix.drop(ctx, entries)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Remove takes a folder's files out of memory, and leaves the disk alone. Unless it is for good, the folder stays listed, to be added again.
func (ix *Index) Remove(ctx context.Context, at string, forGood bool) (gone api.Removed, _ error) {
	err := ix.alter(ctx, at, func(ctx context.Context, folders []store.Folder) error {
		i := slices.IndexFunc(folders, func(f store.Folder) bool { return f.Path == at && (forGood || !removed(f)) })
		if i < 0 {
			return notIndexed(at)
		}
		folder := folders[i]
		folder.RemovedAt = time.Now()
		err := ix.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutFolder(&folder) })
		if err == nil {
			gone, err = ix.empty(ctx, folder)
		}
		if gone.Path = at; err != nil || !forGood {
			return err
		}
		return ix.Store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteFolder(folder.ID) })
	})
	return gone, err
}

func notIndexed(at string) error {
	return op.Errorf(api.CodeFolderNotFound, "%s is not an indexed folder; the list of folders has those that are", at)
}

func (ix *Index) empty(ctx context.Context, folder store.Folder) (api.Removed, error) {
	entries, err := ix.Store.FilesUnder(ctx, folder.ID, ".")
	if err != nil {
		return api.Removed{}, err
	}
	return ix.drop(ctx, entries)
}

func (ix *Index) statusOf(f store.Folder) (status api.Folder) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if k := ix.keepers[f.ID]; k != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		status = k.status
	}
	switch status.Folder = f; {
	case removed(f):
		status.State = api.FolderRemoved
	case status.State == "" && ix.Passive:
		status.State = api.FolderIdle
	case status.State == "":
		status.State = api.FolderIndexing
	}
	return status
}

// List says how each folder stands.
func (ix *Index) List(ctx context.Context) (api.Folders, error) {
	folders, err := ix.Store.Folders(ctx)
	listed := api.Folders{Folders: make([]api.Folder, len(folders))}
	for i := 0; i < len(folders) && err == nil; i++ {
		f := &listed.Folders[i]
		*f = ix.statusOf(folders[i])
		f.Indexed, f.Skipped, err = ix.Store.CountFiles(ctx, f.ID)
	}
	return listed, err
}

// Skips returns the first entries of a folder that are not indexed.
func (ix *Index) Skips(ctx context.Context, at string, limit int) (skips api.Skips, _ error) {
	folders, err := ix.Store.Folders(ctx)
	i := slices.IndexFunc(folders, func(f store.Folder) bool { return f.Path == at })
	if i < 0 {
		return skips, cmp.Or(err, notIndexed(at))
	}
	entries, err := ix.Store.Skipped(ctx, folders[i].ID, limit)
	_, count, uncounted := ix.Store.CountFiles(ctx, folders[i].ID)
	skips = api.Skips{Skips: make([]api.Skip, len(entries)), More: max(count-len(entries), 0)}
	for i, entry := range entries {
		skips.Skips[i] = api.Skip{Path: path.Join(entry.Directory, entry.Name), Reason: cmp.Or(entry.Skipped, "redacted, until it next changes")}
		if entry.IsDir {
			skips.Skips[i].Path += "/"
		}
	}
	return skips, errors.Join(err, uncounted)
}
