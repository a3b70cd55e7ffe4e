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
	defaultDebounce = 500 * time.Millisecond
	// retryInterval is how soon a folder that failed is tried again, and how often to look for changes that send no event.
	retryInterval = 2 * time.Second
	// pollInterval is how often a folder that cannot be watched is scanned.
	pollInterval = 30 * time.Second

	codeUnwatched = "OUT_OF_WATCHES"
)

// folderWatcher keeps the index of one folder up to date with its files. Its paths are relative to the folder.
//
// Only the watcher's own goroutine uses the fields from notifier to watchProblem. Other goroutines read status,
// under mu.
type folderWatcher struct {
	filter
	index *Index
	// stop ends the watcher's goroutine and waits for it.
	stop func()

	notifier *fsnotify.Watcher // nil if the system has no watches to give
	watched  map[string]bool
	// polled has the directories in which the notifier would miss new files.
	polled map[string]bool
	// rootInfo identifies the directory that was at the folder's path when the watching began.
	rootInfo fs.FileInfo
	// watchProblem says why some changes send no event. While it is set, the whole folder is polled.
	watchProblem *op.Error

	mu     sync.Mutex
	status api.Folder
}

// pending is what the next scan has to look at.
type pending struct {
	// dirs has the directories to scan. The value is true if the scan must cover their subdirectories too.
	dirs map[string]bool
	// touched has the paths that an event named. They are read even if their stamps, which may be too coarse, look
	// unchanged.
	touched map[string]bool
}

func newPending() pending { return pending{dirs: map[string]bool{}, touched: map[string]bool{}} }

func (p pending) addWholeFolder() { p.dirs["."] = true }

// updateStatus changes the folder's status, and announces a new state or new progress on the feed.
func (fw *folderWatcher) updateStatus(change func(*api.Folder)) {
	fw.mu.Lock()
	before := fw.status
	change(&fw.status)
	changed := before.State != fw.status.State || before.Progress != fw.status.Progress
	fw.mu.Unlock()
	if changed {
		fw.index.Feed.Publish(op.TopicFolders)
	}
}

func (fw *folderWatcher) setStatus(status api.Folder) {
	fw.updateStatus(func(f *api.Folder) { *f = status })
}

// run watches the folder until ctx is done, and starts again after each failure.
func (fw *folderWatcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		problem := op.AsError(fw.scanAndWatch(ctx), op.CodeInternal)
		if ctx.Err() == nil {
			fw.setStatus(api.Folder{State: api.FolderFailed, Problem: problem})
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}

// scanAndWatch scans the whole folder once, and then whatever changes, until a scan fails or ctx is done.
func (fw *folderWatcher) scanAndWatch(ctx context.Context) (err error) {
	fw.watched = map[string]bool{}
	fw.polled = map[string]bool{}
	fw.watchProblem = nil
	fw.rootInfo, _ = os.Stat(fw.Path) // if this fails, the scan reports it
	if fw.notifier, err = fsnotify.NewWatcher(); err != nil {
		fw.fallBackToPolling(err)
	} else {
		defer fw.notifier.Close()
	}

	changes := newPending()
	changes.addWholeFolder()
	for ctx.Err() == nil {
		if err := fw.scan(ctx, changes); err != nil {
			return err
		}
		changes = fw.awaitChanges(ctx)
	}
	return ctx.Err()
}

// rootReplaced reports whether the folder's path now leads to another directory, or to none. No event says so when a
// parent directory is renamed.
func (fw *folderWatcher) rootReplaced() bool {
	current, err := os.Stat(fw.Path)
	return err != nil || !os.SameFile(current, fw.rootInfo)
}

// scan compares the pending directories with the index, and stores the differences.
func (fw *folderWatcher) scan(ctx context.Context, changes pending) error {
	// A symbolic link in the folder's place could lead anywhere.
	if target, err := filepath.EvalSymlinks(fw.Path); err != nil || target != fw.Path || fw.rootReplaced() {
		return op.Errorf(api.CodePathNotFound,
			"%s is not there; its indexed files are kept until it returns or you remove the folder from the index", fw.Path)
	}
	root, err := os.OpenRoot(fw.Path)
	if err != nil {
		return op.Errorf(api.CodePathNotFound, "%s %s", fw.Path, unreadableReason(err))
	}
	defer root.Close()

	s := scanner{folderWatcher: fw, root: root, touched: changes.touched, visited: map[string]bool{}}
	if err := s.scanDirs(ctx, changes.dirs); err != nil {
		return err
	}
	if len(s.toRead)+len(s.toRecord)+len(s.gone) > 0 {
		fw.setStatus(api.Folder{State: api.FolderIndexing, Progress: api.Progress{Total: len(s.toRead)}})
		if err := s.apply(ctx); err != nil {
			return err
		}
	}
	fw.setStatus(api.Folder{State: api.FolderWatched, Problem: fw.watchProblem})
	return nil
}

// awaitChanges waits for events, and then for them to pause. It returns what the next scan has to look at.
func (fw *folderWatcher) awaitChanges(ctx context.Context) pending {
	// A channel that stays nil never fires.
	var (
		events     <-chan fsnotify.Event
		lostEvents <-chan error
		pollDue    <-chan time.Time
		quiet      <-chan time.Time // fires when no event has come for the debounce time
		deadline   <-chan time.Time // fires even if a file is written all the time, which must not hold up the rest
	)
	if fw.notifier != nil {
		events = fw.notifier.Events
		lostEvents = fw.notifier.Errors
	}
	if fw.watchProblem != nil {
		pollDue = time.After(cmp.Or(fw.index.pollInterval, pollInterval))
	}
	debounce := cmp.Or(time.Duration(fw.DebounceMS)*time.Millisecond, defaultDebounce)
	checkDue := time.Tick(retryInterval)

	changes := newPending()
	for {
		select {
		case <-checkDue:
			if fw.checkUnwatched(ctx, changes) {
				return changes
			}
			continue
		case event := <-events:
			fw.handleEvent(event, changes)
		case <-lostEvents:
			changes.addWholeFolder()
		case <-pollDue:
			changes.addWholeFolder()
			return changes
		case <-quiet:
			return changes
		case <-deadline:
			return changes
		case <-ctx.Done():
			return changes
		}
		quiet = time.After(debounce)
		if deadline == nil {
			deadline = time.After(debounce + defaultDebounce)
		}
	}
}

// checkUnwatched looks for the changes that send no event. It adds the directories to scan, and reports whether a
// scan is due.
func (fw *folderWatcher) checkUnwatched(ctx context.Context, changes pending) bool {
	if fw.ignored.Changed(ctx) {
		changes.addWholeFolder()
		return true
	}
	for dir := range fw.polled {
		if _, listed := changes.dirs[dir]; !listed {
			changes.dirs[dir] = false
		}
	}
	due := len(fw.polled) > 0
	clear(fw.polled) // the scan adds back the directories that still need polling
	return due || fw.rootReplaced()
}

// pollIfNeeded works around fsnotify on kqueue, which stops reading a directory at the first entry that it cannot
// open, such as a dangling link, and so reports no new file whose name sorts later.
func (fw *folderWatcher) pollIfNeeded(dir string, entries []fs.DirEntry) {
	cannotOpen := func(entry fs.DirEntry) bool {
		return unix.Access(filepath.Join(fw.Path, dir, entry.Name()), unix.R_OK) != nil
	}
	if fw.index.kqueue && slices.ContainsFunc(entries, cannotOpen) {
		fw.polled[dir] = true
	}
}

// handleEvent adds an event's path and its directory to the pending changes.
func (fw *folderWatcher) handleEvent(event fsnotify.Event, changes pending) {
	name, err := filepath.Rel(fw.Path, event.Name)
	if err != nil || !filepath.IsLocal(name) {
		return
	}
	if event.Has(fsnotify.Rename | fsnotify.Remove) {
		fw.unwatch(name) // otherwise events in its subdirectories would come under their old names
	}
	if event.Has(fsnotify.Create|fsnotify.Write) || fw.watched[name] {
		changes.touched[name] = true
	}
	dir := path.Dir(name)
	changes.dirs[dir] = changes.dirs[dir] || name == "." || ignore.AffectsRules(path.Base(name))
}

func (fw *folderWatcher) watch(dir string) {
	if fw.notifier == nil || fw.watched[dir] {
		return
	}
	err := fw.index.addWatch(fw.notifier, filepath.Join(fw.Path, dir))
	switch {
	case err == nil:
		fw.watched[dir] = true
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		// The scan gets the same error, and reports it.
	default:
		fw.fallBackToPolling(err)
	}
}

// unwatch stops watching a directory and its subdirectories.
func (fw *folderWatcher) unwatch(dir string) {
	if !fw.watched[dir] {
		return
	}
	for other := range fw.watched {
		if other == dir || dir == "." || strings.HasPrefix(other, dir+"/") {
			_ = fw.notifier.Remove(filepath.Join(fw.Path, other)) // a deleted directory has lost its watch already
			delete(fw.watched, other)
		}
	}
}

// addWatch watches a directory, but fails once half of the process's file descriptors are in use, since macOS takes
// a descriptor for each watched file.
func addWatch(notifier *fsnotify.Watcher, dir string) error {
	if err := notifier.Add(dir); err != nil {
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

// fallBackToPolling records that a watch could not be added, so that the folder is scanned after each pollInterval.
func (fw *folderWatcher) fallBackToPolling(err error) {
	if fw.notifier != nil && errors.Is(err, syscall.EMFILE) {
		_ = fw.notifier.Close() // to give its descriptors back
		fw.notifier = nil
		fw.watched = map[string]bool{}
	}
	if fw.watchProblem != nil {
		return
	}
	cause := "the folder cannot be watched (" + err.Error() + ")"
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		cause = "the system has run out of file watches"
	}
	fw.watchProblem = op.Errorf(codeUnwatched,
		"%s, so changes are seen only every %s; raise fs.inotify.max_user_watches and max_user_instances "+
			"(on macOS, kern.maxfilesperproc) or ignore more files, then index the folder again", cause, pollInterval)
	fw.index.Log.Warn("a folder cannot be watched", "folder", fw.ID, "error", err)
}
