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

// survey compares some directories with what was last seen of them.
type survey struct {
	*keeper
	root *os.Root
	// touched is what an event named. It is read whatever its stamp says, which may be too coarse.
	touched map[string]bool
	// visited has the directories that have been looked at, or that are gone.
	visited map[string]bool

	unread, noted, gone []store.File
}

// cover surveys directories, each with all within it if it is marked so.
func (s *survey) cover(ctx context.Context, dirs map[string]bool) error {
	if slices.Contains(slices.Collect(maps.Values(dirs)), true) { // the rules may have changed
		s.ignored.Forget()
	}
	top := s.ignored.Root(ctx)
	for _, dir := range slices.SortedFunc(maps.Keys(dirs), func(a, b string) int { return depth(a) - depth(b) }) {
		entry, err := s.index.Store.File(ctx, s.ID, path.Dir(dir), path.Base(dir))
		if dir != "." && (s.visited[dir] || errors.Is(err, store.ErrNotFound) || !entry.IsDir || entry.Skipped != "") {
			continue
		}
		switch why, err := s.visit(ctx, dir, s.scopeOf(ctx, dir, top), dirs[dir]); {
		case err != nil:
			return err
		case why != "" && dir == ".":
			return errors.New("it " + why)
		}
	}
	return nil
}

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return 1 + strings.Count(dir, "/")
}

// scopeOf returns the ignore rules for the entries of a directory.
func (s *survey) scopeOf(ctx context.Context, dir string, top ignore.Scope) ignore.Scope {
	if dir == "." {
		return top
	}
	return s.scopeOf(ctx, path.Dir(dir), top).Enter(ctx, filepath.Join(s.Path, dir))
}

// visit returns why a directory could not be listed, if it could not.
func (s *survey) visit(ctx context.Context, dir string, scope ignore.Scope, deep bool) (why string, _ error) {
	s.watch(dir) // first, so that nothing can change unseen
	entries, err := fs.ReadDir(s.root.FS(), dir)
	if err != nil {
		return unreadable(err), nil
	}
	s.pollIfNeeded(dir, entries)
	seen, err := s.index.Store.FilesIn(ctx, s.ID, dir)
	known := make(map[string]store.File, len(seen))
	for _, entry := range seen {
		known[entry.Name] = entry
	}
	s.visited[dir] = true
	entries, hasRedacted := s.withoutRedactedPaths(dir, entries)
	if hasRedacted {
		s.noteRedactedPaths(dir, known)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = s.compare(ctx, dir, entries[i], known[entries[i].Name()], scope, deep)
		delete(known, entries[i].Name())
	}
	for _, old := range known {
		if err == nil {
			s.gone = append(s.gone, old)
			err = s.dropWithin(ctx, old)
		}
	}
	return "", err
}

// withoutRedactedPaths leaves out the entries whose paths would bring a redacted text back into the store.
func (s *survey) withoutRedactedPaths(dir string, entries []fs.DirEntry) (kept []fs.DirEntry, hasRedacted bool) {
	count := len(entries)
	kept = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		name := path.Join(dir, entry.Name())
		return s.index.Filter.WithoutRedacted(name) != name
	})
	return kept, len(kept) < count
}

// noteRedactedPaths lists one skipped file, under the mark, for all such entries of a directory.
func (s *survey) noteRedactedPaths(dir string, known map[string]store.File) {
	standIn := store.File{Folder: s.ID, Directory: dir, Name: secret.Mark, Skipped: "its path holds a redacted text"}
	if known[standIn.Name] != standIn {
		s.noted = append(s.noted, standIn)
	}
	delete(known, standIn.Name)
}

func (s *survey) compare(ctx context.Context, dir string, entry fs.DirEntry, old store.File, scope ignore.Scope, deep bool) (err error) {
	name := path.Join(dir, entry.Name())
	now := store.File{Folder: s.ID, Directory: dir, Name: entry.Name(), IsDir: entry.IsDir(), Record: old.Record, Skipped: s.reason(scope, name, entry.Type())}
	switch wasOpen := old.IsDir && old.Skipped == ""; {
	case now.Skipped != "":
	case !utf8.ValidString(name):
		now.Skipped = "its name is not UTF-8"
	case now.IsDir && (deep || !wasOpen || s.touched[name]):
		now.Skipped, err = s.visit(ctx, name, scope.Enter(ctx, filepath.Join(s.Path, name)), true)
	case !now.IsDir:
		info, failed := entry.Info()
		if failed != nil {
			now.Skipped = unreadable(failed)
			break
		}
		if now.Stamp = stampOf(info); now.Stamp != old.Stamp || s.touched[name] {
			s.unread = append(s.unread, now)
		}
		return s.dropWithin(ctx, old)
	}
	if now != old {
		s.noted = append(s.noted, now)
	}
	if err == nil && now.Skipped != "" {
		err = s.dropWithin(ctx, old)
	}
	return err
}

// dropWithin notes that all is gone that an entry held, if it was a directory.
func (s *survey) dropWithin(ctx context.Context, old store.File) error {
	if !old.IsDir || old.Skipped != "" {
		return nil
	}
	dir := path.Join(old.Directory, old.Name)
	within, err := s.index.Store.FilesUnder(ctx, s.ID, dir)
	s.gone, s.visited[dir] = append(s.gone, within...), true
	for _, entry := range within {
		if entry.IsDir {
			s.visited[path.Join(entry.Directory, entry.Name)] = true
		}
	}
	s.unwatch(dir)
	return err
}
