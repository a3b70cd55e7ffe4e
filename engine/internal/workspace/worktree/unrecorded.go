package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A commit cannot have all that is in a worktree. This file tells which of the rest is work, and so must not be
// deleted.

// caches are what toolchains make again by themselves.
var caches = strings.Fields(`node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .venv venv .gradle
	.cache .next .turbo target coverage .coverage .DS_Store`)

func isCache(name string) bool {
	return slices.Contains(caches, path.Base(name)) || path.Ext(name) == ".pyc"
}

// Unrecordable returns what git ignores in the worktree, and each submodule's folder that has files. A folder that is
// ignored as a whole is one name, which ends in a slash.
func (w Worktree) Unrecordable(ctx context.Context) ([]string, error) {
	names, err := w.git().list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return nil, err
	}
	// Git also names a folder that merely has nothing but ignored files, just before it names those.
	var innermost []string
	for i, name := range names {
		if i+1 == len(names) || !strings.HasSuffix(name, "/") || !strings.HasPrefix(names[i+1], name) {
			innermost = append(innermost, name)
		}
	}
	if !exists(filepath.Join(w.Path, ".gitmodules")) {
		return innermost, nil
	}
	entries, err := w.git().list(ctx, "ls-files", "-z", "--stage")
	for _, entry := range entries {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") {
			if inside, _ := os.ReadDir(filepath.Join(w.Path, name)); len(inside) > 0 {
				innermost = append(innermost, name+"/")
			}
		}
	}
	return innermost, err
}

// NoteByProducts records that whatever Unrecordable has gained since an earlier call is no work.
func (w Worktree) NoteByProducts(ctx context.Context, earlier []string) error {
	now, err := w.Unrecordable(ctx)
	if err != nil {
		return err
	}
	gained := slices.DeleteFunc(now, func(name string) bool { return slices.Contains(earlier, name) })
	return w.addToList(preparedList, gained...)
}

// UnrecordedWork returns what agents have made or changed in the worktree, and a commit lacks.
func (w Worktree) UnrecordedWork(ctx context.Context, commit Commit) ([]string, error) {
	names, err := w.Unrecordable(ctx)
	if err != nil {
		return nil, err
	}
	prepared := w.readList(preparedList)
	names = slices.DeleteFunc(names, func(name string) bool { return prepared.covers(name) || isCache(name) })
	for name := range w.readList(editedList) {
		if isFileIn(w.Path, name) {
			names = append(names, name)
		}
	}
	names = append(names, w.changedIncludes()...)
	if len(names) == 0 {
		return nil, nil
	}

	recorded, err := w.git().list(ctx, "ls-tree", "-r", "-z", "--name-only", commit)
	slices.Sort(recorded)
	isRecorded := func(name string) bool {
		_, isFound := slices.BinarySearch(recorded, name)
		return isFound
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), isRecorded), err
}

// changedIncludes returns the files that .worktreeinclude brought, and that have been written since the set-up.
func (w Worktree) changedIncludes() (names []string) {
	list, err := os.Stat(filepath.Join(w.gitDir, includedList))
	if err != nil {
		return nil
	}
	for name := range w.readList(includedList) {
		if file, err := os.Lstat(filepath.Join(w.Path, name)); err == nil && file.ModTime().After(list.ModTime()) {
			names = append(names, name)
		}
	}
	return names
}

// pathSet has names of files, and of folders with a slash at their end.
type pathSet map[string]bool

// covers reports whether the set has a name, or a folder above it.
func (s pathSet) covers(name string) bool {
	for at, char := range name {
		if char == '/' && s[name[:at+1]] {
			return true
		}
	}
	return s[name]
}
