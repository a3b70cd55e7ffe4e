package index

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/workspace/ignore"
	"mimir/store"
)

// scanner compares some directories with their entries in the index, and collects the differences.
type scanner struct {
	*folderWatcher
	root *os.Root
	// touched has the paths that an event named, as in pending.
	touched map[string]bool
	// visited has the directories that have been scanned, or that are gone.
	visited map[string]bool

	// toRead has the files that are new or may have changed.
	toRead []store.File
	// toRecord has the new or changed entries that have no text to read: directories and skipped files.
	toRecord []store.File
	// gone has the entries that are no longer on disk, or that are inside a directory which is now skipped.
	gone []store.File
}

// scanDirs scans directories, the outermost first. A directory whose value is true is scanned with its subdirectories.
func (s *scanner) scanDirs(ctx context.Context, dirs map[string]bool) error {
	if slices.Contains(slices.Collect(maps.Values(dirs)), true) { // the ignore rules may have changed
		s.ignored.Forget()
	}
	top := s.ignored.Root(ctx)
	for _, dir := range slices.SortedFunc(maps.Keys(dirs), func(a, b string) int { return depth(a) - depth(b) }) {
		if dir != "." && !s.needsVisit(ctx, dir) {
			continue
		}
		reason, err := s.visit(ctx, dir, s.scopeOf(ctx, dir, top), dirs[dir])
		if err != nil {
			return err
		}
		if reason != "" && dir == "." {
			return errors.New("the folder " + reason)
		}
	}
	return nil
}

// needsVisit reports whether a subdirectory is in the index, is not skipped, and has not been scanned yet.
func (s *scanner) needsVisit(ctx context.Context, dir string) bool {
	if s.visited[dir] {
		return false
	}
	entry, err := s.index.Store.File(ctx, s.ID, path.Dir(dir), path.Base(dir))
	return err == nil && isIndexedDir(entry)
}

func isIndexedDir(entry store.File) bool { return entry.IsDir && entry.Skipped == "" }

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return 1 + strings.Count(dir, "/")
}

// scopeOf returns the ignore rules for the entries of a directory.
func (s *scanner) scopeOf(ctx context.Context, dir string, top ignore.Scope) ignore.Scope {
	if dir == "." {
		return top
	}
	return s.scopeOf(ctx, path.Dir(dir), top).Enter(ctx, filepath.Join(s.Path, dir))
}

// visit scans one directory, and with deep its subdirectories too. If the directory cannot be listed, it returns
// the reason.
func (s *scanner) visit(ctx context.Context, dir string, scope ignore.Scope, deep bool) (reason string, _ error) {
	s.watch(dir) // before the listing, so that nothing can change unseen
	entries, err := fs.ReadDir(s.root.FS(), dir)
	if err != nil {
		return unreadableReason(err), nil
	}
	s.pollIfNeeded(dir, entries)
	s.visited[dir] = true

	indexed, err := s.index.Store.FilesIn(ctx, s.ID, dir)
	if err != nil {
		return "", err
	}
	// Each entry that is found on disk is deleted from known, which leaves the entries that are gone.
	known := make(map[string]store.File, len(indexed))
	for _, entry := range indexed {
		known[entry.Name] = entry
	}

	entries, hasRedacted := s.withoutRedactedPaths(dir, entries)
	if hasRedacted {
		s.noteRedactedPaths(dir, known)
	}
	for _, entry := range entries {
		if err := s.compare(ctx, dir, entry, known[entry.Name()], scope, deep); err != nil {
			return "", err
		}
		delete(known, entry.Name())
	}

	for _, old := range known {
		s.gone = append(s.gone, old)
		if err := s.markContentsGone(ctx, old); err != nil {
			return "", err
		}
	}
	return "", nil
}

// withoutRedactedPaths leaves out the entries whose paths would bring a redacted text back into the store.
func (s *scanner) withoutRedactedPaths(dir string, entries []fs.DirEntry) (kept []fs.DirEntry, hasRedacted bool) {
	count := len(entries)
	kept = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		name := path.Join(dir, entry.Name())
		return s.index.Filter.WithoutRedacted(name) != name
	})
	return kept, len(kept) < count
}

// noteRedactedPaths lists one skipped file, named with the redaction mark, for all such entries of a directory.
func (s *scanner) noteRedactedPaths(dir string, known map[string]store.File) {
	placeholder := store.File{Folder: s.ID, Directory: dir, Name: secret.Mark, Skipped: "its path contains redacted text"}
	if known[placeholder.Name] != placeholder {
		s.toRecord = append(s.toRecord, placeholder)
	}
	delete(known, placeholder.Name)
}

// compare compares an entry on disk with its old entry in the index, which is the zero value if the entry is new.
func (s *scanner) compare(
	ctx context.Context, dir string, entry fs.DirEntry, old store.File, scope ignore.Scope, deep bool,
) (err error) {
	name := path.Join(dir, entry.Name())
	current := store.File{
		Folder: s.ID, Directory: dir, Name: entry.Name(), IsDir: entry.IsDir(), Record: old.Record,
		Skipped: s.skipReason(scope, name, entry.Type()),
	}
	switch {
	case current.Skipped != "":
		// A skipped entry is only recorded.
	case !utf8.ValidString(name):
		current.Skipped = "its name is not UTF-8"
	case current.IsDir:
		if deep || !isIndexedDir(old) || s.touched[name] {
			current.Skipped, err = s.visit(ctx, name, scope.Enter(ctx, filepath.Join(s.Path, name)), true)
		}
		if err != nil {
			return err
		}
	default:
		info, err := entry.Info()
		if err != nil {
			current.Skipped = unreadableReason(err)
			break
		}
		current.Stamp = stampOf(info)
		if current.Stamp != old.Stamp || s.touched[name] {
			s.toRead = append(s.toRead, current)
		}
		return s.markContentsGone(ctx, old) // the file may have replaced a directory
	}

	if current != old {
		s.toRecord = append(s.toRecord, current)
	}
	if current.Skipped != "" {
		return s.markContentsGone(ctx, old)
	}
	return nil
}

// markContentsGone marks everything inside an old entry as gone, if the entry was an indexed directory.
func (s *scanner) markContentsGone(ctx context.Context, old store.File) error {
	if !isIndexedDir(old) {
		return nil
	}
	dir := pathOf(old)
	within, err := s.index.Store.FilesUnder(ctx, s.ID, dir)
	s.gone = append(s.gone, within...)
	s.visited[dir] = true
	for _, entry := range within {
		if entry.IsDir {
			s.visited[pathOf(entry)] = true
		}
	}
	s.unwatch(dir)
	return err
}
