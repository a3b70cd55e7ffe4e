package index

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/ignore"
	"mimir/engine/op"
)

const (
	usualDebounce = 500 * time.Millisecond
	// A folder that failed is tried again after retry, and one that cannot be watched is scanned after each poll.
	retry, poll = 2 * time.Second, 30 * time.Second

	codeUnwatched = "OUT_OF_WATCHES"
)

// keeper keeps one folder's index as its files are.
type keeper struct {
	filter
	index *Index
	stop  func()

	watcher *fsnotify.Watcher
	watched map[string]bool
	// polled has the directories in which the watcher would miss new files.
	polled map[string]bool
	// directory is the one that was at the path when the watching began.
	directory fs.FileInfo
	// blind is why some changes will not be heard of.
	blind *op.Error

	mu     sync.Mutex
	status api.Folder
}

func (k *keeper) report(change func(*api.Folder)) {
	k.mu.Lock()
	before := k.status
	change(&k.status)
	changed := before.State != k.status.State || before.Progress != k.status.Progress
	k.mu.Unlock()
	if changed {
		k.index.Feed.Publish(op.TopicFolders)
	}
}

// keep works until ctx is done.
func (k *keeper) keep(ctx context.Context) {
	for ctx.Err() == nil {
		problem := op.AsError(k.follow(ctx), op.CodeInternal)
		if ctx.Err() == nil {
			k.report(func(f *api.Folder) { *f = api.Folder{State: api.FolderFailed, Problem: problem} })
		}
		select {
		case <-ctx.Done():
		case <-time.After(retry):
		}
	}
}

// follow scans all once and then whatever changes, until that fails.
func (k *keeper) follow(ctx context.Context) (err error) {
	k.watched = map[string]bool{}
	k.polled = map[string]bool{}
	k.blind = nil
	k.directory, _ = os.Stat(k.Path) // the scan says what is wrong
	if k.watcher, err = fsnotify.NewWatcher(); err != nil {
		k.goBlind(err)
	} else {
		defer k.watcher.Close()
	}
	for dirs, touched := map[string]bool{".": true}, map[string]bool{}; ; dirs, touched = k.listen(ctx) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := k.scan(ctx, dirs, touched); err != nil {
			return err
		}
	}
}

// displaced reports that the path leads to another directory or to none. No event tells of that when a parent is renamed.
func (k *keeper) displaced() bool {
	now, err := os.Stat(k.Path)
	return err != nil || !os.SameFile(now, k.directory)
}

func (k *keeper) scan(ctx context.Context, dirs, touched map[string]bool) error {
	// A link in its place could lead anywhere.
	if target, err := filepath.EvalSymlinks(k.Path); err != nil || target != k.Path || k.displaced() {
		return op.Errorf(api.CodePathNotFound, "%s is not there; what was indexed stays until it is back, or the folder is removed", k.Path)
	}
	root, err := os.OpenRoot(k.Path)
	if err != nil {
		return op.Errorf(api.CodePathNotFound, "%s %s", k.Path, unreadable(err))
	}
	defer root.Close()
	s := survey{keeper: k, root: root, touched: touched, visited: map[string]bool{}}
	if err := s.cover(ctx, dirs); err != nil {
		return err
	}
	if len(s.unread)+len(s.noted)+len(s.gone) > 0 {
		k.report(func(f *api.Folder) {
			*f = api.Folder{State: api.FolderIndexing, Progress: api.Progress{Total: len(s.unread)}}
		})
		err = s.apply(ctx)
	}
	if err == nil {
		k.report(func(f *api.Folder) { *f = api.Folder{State: api.FolderWatched, Problem: k.blind} })
	}
	return err
}

// listen waits for changes, and then for quiet. It returns the directories to look at, and what was written in them.
func (k *keeper) listen(ctx context.Context) (dirs, touched map[string]bool) {
	dirs, touched = map[string]bool{}, map[string]bool{}
	var (
		events            <-chan fsnotify.Event
		faults            <-chan error
		quiet, last, tick <-chan time.Time
	)
	if k.watcher != nil {
		events, faults = k.watcher.Events, k.watcher.Errors
	}
	if k.blind != nil {
		tick = time.After(cmp.Or(k.index.poll, poll))
	}
	debounce := cmp.Or(time.Duration(k.DebounceMS)*time.Millisecond, usualDebounce)
	for check := time.Tick(retry); ; {
		select {
		case <-check:
			if k.checkUnwatched(ctx, dirs) {
				return dirs, touched
			}
			continue
		case event := <-events:
			k.hear(event, dirs, touched)
		case <-faults: // events were lost
			dirs["."] = true
		case <-tick:
			dirs["."] = true
			return dirs, touched
		case <-quiet:
			return dirs, touched
		case <-last:
			return dirs, touched
		case <-ctx.Done():
			return dirs, touched
		}
		if quiet = time.After(debounce); last == nil { // a file that is written all the time must not hold up the rest
			last = time.After(debounce + usualDebounce)
		}
	}
}

// checkUnwatched looks for the changes of which no event tells.
// It adds the directories to scan, and reports whether a scan is due.
func (k *keeper) checkUnwatched(ctx context.Context, dirs map[string]bool) bool {
	if k.ignored.Changed(ctx) {
		dirs["."] = true
		return true
	}
	for dir := range k.polled {
		if _, listed := dirs[dir]; !listed {
			dirs[dir] = false
		}
	}
	due := len(k.polled) > 0
	clear(k.polled) // the scan adds those again that still need it
	return due || k.displaced()
}

// pollIfNeeded makes up for kqueue's watcher. That stops reading a directory at the first entry which it cannot
// open, such as a dangling link, and so tells of no new file whose name comes later.
func (k *keeper) pollIfNeeded(dir string, entries []fs.DirEntry) {
	cannotOpen := func(entry fs.DirEntry) bool {
		return unix.Access(filepath.Join(k.Path, dir, entry.Name()), unix.R_OK) != nil
	}
	if k.index.kqueue && slices.ContainsFunc(entries, cannotOpen) {
		k.polled[dir] = true
	}
}

func (k *keeper) hear(event fsnotify.Event, dirs, touched map[string]bool) {
	name, err := filepath.Rel(k.Path, event.Name)
	if err != nil || !filepath.IsLocal(name) {
		return
	}
	if event.Has(fsnotify.Rename | fsnotify.Remove) {
		k.unwatch(name) // or its subfolders would be heard of under their old names
	}
	if event.Has(fsnotify.Create|fsnotify.Write) || k.watched[name] {
		touched[name] = true
	}
	dir := path.Dir(name)
	dirs[dir] = dirs[dir] || name == "." || ignore.AffectsRules(path.Base(name))
}

func (k *keeper) watch(dir string) {
	if k.watcher == nil || k.watched[dir] {
		return
	}
	switch err := k.index.addWatch(k.watcher, filepath.Join(k.Path, dir)); {
	case err == nil:
		k.watched[dir] = true
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission): // the scan meets those too
		k.goBlind(err)
	}
}

func (k *keeper) unwatch(dir string) {
	if !k.watched[dir] {
		return
	}
	for other := range k.watched {
		if other == dir || dir == "." || strings.HasPrefix(other, dir+"/") {
			_ = k.watcher.Remove(filepath.Join(k.Path, other)) // one that was deleted has lost its watch already
			delete(k.watched, other)
		}
	}
}

// addWatch leaves half of the process's descriptors for all else, since macOS takes one for each file that is watched.
func addWatch(watcher *fsnotify.Watcher, dir string) error {
	if err := watcher.Add(dir); err != nil {
		return err
	}
	lowestFree, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer lowestFree.Close()
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && uint64(lowestFree.Fd()) > limit.Cur/2 {
		return syscall.EMFILE
	}
	return nil
}

func (k *keeper) goBlind(err error) {
	if k.watcher != nil && errors.Is(err, syscall.EMFILE) {
		_ = k.watcher.Close() // which gives its descriptors back
		k.watcher, k.watched = nil, map[string]bool{}
	}
	if k.blind != nil {
		return
	}
	cause := "it cannot be watched (" + err.Error() + ")"
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		cause = "the system has run out of file watches"
	}
	k.blind = op.Errorf(codeUnwatched, "%s, so changes are seen only every %s; raise fs.inotify.max_user_watches and max_user_instances "+
		"(on macOS, kern.maxfilesperproc) or ignore more, and index it again", cause, poll)
	k.index.Log.Warn("a folder cannot be watched", "folder", k.ID, "error", err)
}
