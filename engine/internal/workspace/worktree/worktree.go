package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mimir/engine/internal/workspace"
)

// Mimir keeps some lists of paths beside git's own files for a worktree, where no confined command can write.
const (
	// preparedList has the untracked files and folders that are no work: those that were there before any step, and the
	// by-products of shell steps. A worktree without it is not ready.
	preparedList = "mimir-prepared"
	// includedList has the files that .worktreeinclude brought. They may hold secrets, and so are never recorded.
	includedList = "mimir-included"
	// editedList has the files that agents wrote with a tool for editing.
	editedList = "mimir-edited"
)

// registering is held while git's list of worktrees changes. A git that finds an entry half made fails.
var registering sync.Mutex

// Worktree is a second checkout of a repository. Its HEAD stays where it began, so `git diff` there shows the work.
type Worktree struct {
	Path string

	repository Repository
	gitDir     string
}

func (w Worktree) git() git { return git{folder: w.Path, gitDir: w.gitDir} }

// registered returns the worktree that git has at a path, whatever state it is in.
func (r Repository) registered(path string) (_ Worktree, isFound bool) {
	entries, _ := os.ReadDir(filepath.Join(r.GitDir, "worktrees")) // there may be none
	for _, entry := range entries {
		gitDir := filepath.Join(r.GitDir, "worktrees", entry.Name())
		link, _ := os.ReadFile(filepath.Join(gitDir, "gitdir"))
		target := strings.TrimSpace(string(link))
		if !filepath.IsAbs(target) {
			target = filepath.Join(gitDir, target)
		}
		if workspace.FollowLinks(filepath.Dir(target)) == workspace.FollowLinks(path) {
			return Worktree{Path: workspace.FollowLinks(path), repository: r, gitDir: gitDir}, true
		}
	}
	return Worktree{}, false
}

// Open returns the worktree at a path, if one is there and was prepared.
func (r Repository) Open(path string) (_ Worktree, isReady bool) {
	w, isFound := r.registered(path)
	return w, isFound && exists(path) && exists(filepath.Join(w.gitDir, preparedList))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Add makes a worktree with the files from before some work, and those that .worktreeinclude names. It calls setUp on
// that, which so runs nothing that an agent wrote, and then adds the work. It replaces a worktree that was never made
// ready.
func (r Repository) Add(ctx context.Context, path string, work Change, setUp func(Worktree) error) (Worktree, error) {
	if err := r.Remove(path); err != nil {
		return Worktree{}, err
	}
	registering.Lock()
	_, err := r.git().run(ctx, "worktree", "add", "--quiet", "--detach", "--no-checkout", path, work.Before)
	w, _ := r.registered(path)
	registering.Unlock()
	if err == nil {
		err = w.prepare(ctx, work, setUp)
	}
	if err != nil {
		return Worktree{}, errors.Join(err, r.Remove(path))
	}
	return w, nil
}

func (w Worktree) prepare(ctx context.Context, work Change, setUp func(Worktree) error) error {
	if _, err := w.git().run(ctx, "read-tree", "--reset", "-u", "HEAD"); err != nil {
		return err
	}
	included, err := w.copyIncluded(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", includeFile, err)
	}
	if err := setUp(w); err != nil {
		return err
	}
	prepared, err := w.git().untracked(ctx)
	if err != nil {
		return err
	}
	ignored, err := w.Unrecordable(ctx)
	if err != nil {
		return err
	}
	if err := w.restore(ctx, work.After); err != nil {
		return err
	}
	if err := w.addToList(includedList, included...); err != nil {
		return err
	}
	return w.addToList(preparedList, slices.Concat(prepared, ignored)...)
}

// restore gives a new worktree exactly the files of a commit, over whatever its set-up made of them.
func (w Worktree) restore(ctx context.Context, commit Commit) error {
	s, err := w.repository.beginSnapshot(ctx, w.git())
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = s.writing(ctx).run(ctx, "read-tree", "--reset", "-u", commit)
	return err
}

// Remove deletes the worktree at a path, if git has one there, and the folders above it that are then empty.
func (r Repository) Remove(path string) error {
	w, isFound := r.registered(path)
	if !isFound {
		return nil
	}
	if err := removeTree(w.Path); err != nil {
		return err
	}
	registering.Lock()
	defer registering.Unlock()
	if os.Remove(filepath.Dir(path)) == nil {
		_ = os.Remove(filepath.Dir(filepath.Dir(path))) // it may have other worktrees
	}
	return os.RemoveAll(w.gitDir)
}

// removeTree also removes the read-only folders that some toolchains make.
func removeTree(top string) error {
	if os.RemoveAll(top) == nil {
		return nil
	}
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) //nolint:gosec // it is a folder; the removal reports what stays closed
		}
		return nil
	})
	return os.RemoveAll(top)
}

// Snapshot records the worktree's files as a child of the commit that it last had, or returns that commit if none
// changed.
func (w Worktree) Snapshot(ctx context.Context, last Commit, message string) (*Snapshot, error) {
	s, err := w.repository.beginSnapshot(ctx, w.git())
	if err != nil {
		return nil, err
	}
	newFiles, err := w.newFiles(ctx, s, last)
	if err != nil {
		s.Close()
		return nil, err
	}
	return s.finish(ctx, newFiles, message, last)
}

func (w Worktree) newFiles(ctx context.Context, s *Snapshot, last Commit) ([]string, error) {
	if _, err := s.git.run(ctx, "read-tree", "--reset", "-i", last); err != nil {
		return nil, err
	}
	untracked, err := s.git.untracked(ctx)
	if err != nil {
		return nil, err
	}
	prepared := w.readList(preparedList)
	edited := w.readList(editedList)
	included := w.readList(includedList)
	untracked = slices.DeleteFunc(untracked, func(name string) bool {
		return included[name] || prepared.covers(name) && !edited[name]
	})
	return w.withNestedFiles(ctx, s, untracked)
}

// withNestedFiles puts the files of each repository that an agent started in place of its folder, which git would skip.
func (w Worktree) withNestedFiles(ctx context.Context, s *Snapshot, untracked []string) (files []string, _ error) {
	for len(untracked) > 0 {
		name := untracked[0]
		untracked = untracked[1:]
		if !strings.HasSuffix(name, "/") {
			files = append(files, name)
			continue
		}
		nested := git{folder: filepath.Join(w.Path, name), gitDir: w.gitDir}
		inside, err := nested.with("GIT_INDEX_FILE=" + filepath.Join(s.temporary.Path, "empty")).untracked(ctx)
		if err != nil {
			return nil, err
		}
		for _, inner := range inside {
			untracked = append(untracked, name+inner)
		}
	}
	return files, nil
}

// NoteEdit records that an agent has written a file with a tool for editing. Such a file is work, even if git ignores
// it.
func (w Worktree) NoteEdit(path string) error {
	name, isInside := strings.CutPrefix(path, w.Path+"/")
	if !isInside {
		return nil
	}
	return w.addToList(editedList, name)
}

func (w Worktree) addToList(list string, names ...string) error {
	file, err := os.OpenFile(filepath.Join(w.gitDir, list), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(names, "\x00") + "\x00")
	return errors.Join(err, file.Close())
}

func (w Worktree) readList(list string) pathSet {
	text, _ := os.ReadFile(filepath.Join(w.gitDir, list)) // a list that is not there is empty
	names := pathSet{}
	for name := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == 0 }) {
		names[name] = true
	}
	return names
}
