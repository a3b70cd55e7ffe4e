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

	"mimir/engine/internal/proc/scratch"
	"mimir/engine/internal/workspace"
)

// These bound the files of the user's checkout that git does not track, and that a snapshot copies into the repository.
const (
	maxUntrackedFiles = 20_000
	maxUntrackedBytes = 10 << 20
)

// Snapshot is the files of a folder at one moment, less those that git ignores. Close it when done.
type Snapshot struct {
	Commit Commit

	repository Repository
	// git has an index of its own, in temporary.
	git       git
	temporary *scratch.Folder
}

// Close removes the snapshot's index. Its commit stays.
func (s *Snapshot) Close() { _ = s.temporary.Close() } // the next one sweeps up what is left

// beginSnapshot copies the folder's index, whose sizes and times spare git from reading the files that have not
// changed.
func (r Repository) beginSnapshot(ctx context.Context, g git) (*Snapshot, error) {
	temporary, err := scratch.New(os.TempDir(), "mimir-index-")
	if err != nil {
		return nil, err
	}
	index := filepath.Join(temporary.Path, "index")
	s := &Snapshot{repository: r, temporary: temporary}
	s.git = r.confined(ctx, g.with("GIT_INDEX_FILE="+index), workspace.FollowLinks(temporary.Path))
	if err := copyFile(filepath.Join(g.gitDir, "index"), index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Close()
		return nil, err
	}
	return s, nil
}

// finish records some new files, and all that have changed. It closes a snapshot that fails.
func (s *Snapshot) finish(
	ctx context.Context, newFiles []string, message string, parent Commit,
) (_ *Snapshot, err error) {
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	changed, err := s.git.list(ctx, "ls-files", "-z", "--modified")
	if err != nil {
		return nil, err
	}
	if paths := slices.Concat(changed, newFiles); len(paths) > 0 {
		_, err := s.git.fedPaths(paths).run(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
		if err != nil {
			return nil, err
		}
	}
	tree, err := s.git.line(ctx, "write-tree")
	if err != nil {
		return nil, err
	}
	s.Commit, err = s.repository.commitIfChanged(ctx, tree, message, parent)
	return s, err
}

func (g git) untracked(ctx context.Context) ([]string, error) {
	return g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
}

// SnapshotCheckout records the user's checkout, with its uncommitted changes. The commit is HEAD itself if there are
// none. The files named in always are recorded even if they would be left out, are ignored, or are marked as unchanged.
func (r Repository) SnapshotCheckout(ctx context.Context, always ...string) (*Snapshot, error) {
	head, err := r.Head(ctx)
	if err != nil {
		return nil, err
	}
	newFiles, _, err := r.newFiles(ctx)
	if err != nil {
		return nil, err
	}
	s, err := r.beginSnapshot(ctx, r.git())
	if err != nil {
		return nil, err
	}
	always = slices.DeleteFunc(slices.Clone(always), func(name string) bool { return !isFileIn(r.Root, name) })
	if err := s.unmark(ctx, always); err != nil {
		s.Close()
		return nil, err
	}
	return s.finish(ctx, slices.Concat(newFiles, always), "Uncommitted changes", head)
}

// unmark takes the marks skip-worktree and assume-unchanged off some files, in the snapshot's own index. Git neither
// reads nor writes a file that has such a mark.
func (s *Snapshot) unmark(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	entries, err := s.git.list(ctx, "ls-files", "-z", "-v")
	if err != nil {
		return err
	}
	const plainTag = "H"
	isMarked := map[string]bool{}
	for _, entry := range entries {
		if tag, name, _ := strings.Cut(entry, " "); tag != plainTag {
			isMarked[name] = true
		}
	}
	marked := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isMarked[name] })
	if len(marked) == 0 {
		return nil
	}
	for _, option := range []string{"--no-skip-worktree", "--no-assume-unchanged"} { // git takes one at a time
		if _, err := s.git.fedPaths(marked).run(ctx, "update-index", option, "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// newFiles returns the checkout's untracked files. It leaves out those that are large or may hold secrets, and each
// folder that is a repository of its own.
func (r Repository) newFiles(ctx context.Context) (kept, leftOut []string, _ error) {
	untracked, err := r.git().untracked(ctx)
	if len(untracked) > maxUntrackedFiles {
		return nil, nil, fmt.Errorf("%s has over 20,000 files that git neither tracks nor ignores; add them to .gitignore",
			r.Root)
	}
	for _, name := range untracked {
		if r.isLeftOut(name) {
			leftOut = append(leftOut, name)
		} else {
			kept = append(kept, name)
		}
	}
	return kept, leftOut, err
}

// Uncommitted names the files in which a snapshot of the checkout would differ from HEAD, and those that it would leave
// out.
func (r Repository) Uncommitted(ctx context.Context) (changed, leftOut []string, _ error) {
	newFiles, leftOut, err := r.newFiles(ctx)
	if err != nil {
		return nil, nil, err
	}
	lines, err := r.confined(ctx, r.git().with("GIT_OPTIONAL_LOCKS=0")).
		list(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty")
	for _, line := range lines {
		changed = append(changed, line[len("XY "):])
	}
	return append(changed, newFiles...), leftOut, err
}

func (r Repository) isLeftOut(name string) bool {
	path := filepath.Join(r.Root, name)
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() || info.Size() > maxUntrackedBytes {
		return true
	}
	return workspace.WithinAny(r.Access.Private, path) || r.Access.Secrets.ByPath(path, false) != ""
}

// isFileIn reports whether a folder has a file or a link of that name, with no link on the way to it.
func isFileIn(folder, name string) bool {
	path := filepath.Join(folder, name)
	info, err := os.Lstat(path)
	return err == nil && !info.IsDir() && workspace.FollowLinks(filepath.Dir(path)) == filepath.Dir(path)
}

// SwitchTo gives the snapshot's folder the files of a commit, and touches only those that differ. It changes nothing if
// one of those has changed since the snapshot, or if a file that the snapshot lacks is in the way.
func (s *Snapshot) SwitchTo(ctx context.Context, target Commit) error {
	if target == s.Commit {
		return nil
	}
	if err := s.checkNothingInTheWay(ctx, target); err != nil {
		return err
	}
	g := s.writing(ctx)
	if _, err := g.run(ctx, "update-index", "-q", "--refresh"); err != nil {
		return err
	}
	differing, err := s.repository.Paths(ctx, Change{Before: s.Commit, After: target})
	if err != nil {
		return err
	}
	if err := s.unmark(ctx, differing); err != nil {
		return err
	}
	_, err = g.evenOutsideSparse().run(ctx, "read-tree", "-m", "-u", s.Commit, target)
	return err
}

// writing returns the snapshot's git, able to change the folder's files.
func (s *Snapshot) writing(ctx context.Context) git {
	return s.repository.confined(ctx, s.git, workspace.FollowLinks(s.temporary.Path), s.git.folder)
}

// checkNothingInTheWay looks for the ignored files that a switch would overwrite, as git does without a word.
func (s *Snapshot) checkNothingInTheWay(ctx context.Context, target Commit) error {
	change := Change{Before: s.Commit, After: target}
	added, err := s.repository.paths(ctx, change, "--diff-filter=A")
	if err != nil {
		return err
	}
	deleted, err := s.repository.paths(ctx, change, "--diff-filter=D")
	if err != nil {
		return err
	}
	for _, name := range added {
		for _, found := range filesAt(s.git.folder, name) {
			if !slices.Contains(deleted, found) {
				return fmt.Errorf("%s is in the way of %s, and git does not track it; move it, and try again", found, name)
			}
		}
	}
	return nil
}

// filesAt returns the files that are at a path in a folder, under that path, or where one of its folders would be.
func filesAt(folder, name string) (found []string) {
	for above := name; above != "."; above = filepath.Dir(above) {
		if isFileIn(folder, above) {
			return []string{above}
		}
	}
	_ = filepath.WalkDir(filepath.Join(folder, name), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found = append(found, strings.TrimPrefix(path, folder+"/"))
		}
		return nil // usually nothing is there
	})
	return found
}
