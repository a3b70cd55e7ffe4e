package worktree

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Head returns the commit that the user has checked out. It is empty before the first commit.
func (r Repository) Head(ctx context.Context) (Commit, error) {
	head, err := r.git().line(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if exitedWith(err, 1) {
		return "", nil
	}
	return head, err
}

// HeadOf returns the commit that the user had checked out when a snapshot of the checkout was taken.
func (r Repository) HeadOf(ctx context.Context, snapshot Commit) (Commit, error) {
	line, err := r.git().line(ctx, "rev-list", "--max-count=1", "--no-commit-header", "--format=%ae %P", snapshot)
	if parent, isOwn := strings.CutPrefix(line, ownAddress); isOwn {
		return strings.TrimSpace(parent), err
	}
	return snapshot, err
}

// commit returns a commit of a tree, or of another commit's files. It leaves out a parent that is empty.
func (r Repository) commit(ctx context.Context, tree, message string, parents ...Commit) (Commit, error) {
	return r.git().with(fixedIdentity...).commit(ctx, tree, message, parents...)
}

func (g git) commit(ctx context.Context, tree, message string, parents ...Commit) (Commit, error) {
	arguments := []string{"commit-tree", "--no-gpg-sign", tree + "^{tree}"}
	for _, parent := range parents {
		if parent != "" {
			arguments = append(arguments, "-p", parent)
		}
	}
	g.input = message + "\n"
	return g.line(ctx, arguments...)
}

// commitIfChanged returns parent itself if it has the files of the tree.
func (r Repository) commitIfChanged(ctx context.Context, tree, message string, parent Commit) (Commit, error) {
	if parent != "" {
		if isSame, err := r.HaveSameFiles(ctx, tree, parent); isSame || err != nil {
			return parent, err
		}
	}
	return r.commit(ctx, tree, message, parent)
}

// HaveSameFiles compares two commits or trees.
func (r Repository) HaveSameFiles(ctx context.Context, a, b string) (bool, error) {
	if a == b {
		return true, nil
	}
	output, err := r.git().run(ctx, "rev-parse", a+"^{tree}", b+"^{tree}")
	return len(slices.Compact(strings.Fields(output))) == 1, err
}

// Contains reports whether a commit is another, or was built on it.
func (r Repository) Contains(ctx context.Context, commit, earlier Commit) (bool, error) {
	if commit == earlier {
		return true, nil
	}
	_, err := r.git().run(ctx, "merge-base", "--is-ancestor", earlier, commit)
	if exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Independent leaves out each of some commits that another was built on.
func (r Repository) Independent(ctx context.Context, commits []Commit) ([]Commit, error) {
	output, err := r.git().run(ctx, append([]string{"merge-base", "--independent"}, commits...)...)
	return strings.Fields(output), err
}

// Merged is the files that a merge gave. Those in Conflicts have conflict markers, if they are text that both sides
// have.
type Merged struct {
	Commit    Commit
	Conflicts []string
}

// Merge merges two commits that have a common ancestor.
func (r Repository) Merge(ctx context.Context, ours, theirs Commit) (merged Merged, _ error) {
	for _, pair := range [][2]Commit{{ours, theirs}, {theirs, ours}} {
		if contains, err := r.Contains(ctx, pair[0], pair[1]); contains || err != nil {
			return Merged{Commit: pair[0]}, err
		}
	}
	const usageCode = 129
	items, err := r.confined(ctx, r.git(), r.Root).
		list(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
	switch {
	case exitedWith(err, usageCode):
		return merged, errors.New("merging needs git 2.38 or later; install that")
	case len(items) == 0 || err != nil && !exitedWith(err, 1):
		return merged, err
	case err != nil && len(items) == 1: // as when a folder was moved to two places
		items = append(items, "(the names of folders)")
	}
	merged.Conflicts = items[1:]
	merged.Commit, err = r.commit(ctx, items[0], "Merge", ours, theirs)
	return merged, err
}

// ConflictStart matches the line with which a merge begins a conflict.
var ConflictStart = regexp.MustCompile(`(?m)^<{7,} [0-9a-f]{40}`)

// Unmarked returns those of some conflicting files in which a commit has no conflict markers, and so has the version of
// only one side. Such a file is binary, or one side deleted or moved it.
func (r Repository) Unmarked(ctx context.Context, commit Commit, conflicting []string) (names []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(conflicting))) {
		text, _ := r.git().run(ctx, "cat-file", "blob", commit+":"+name) // a file that is not there has no markers
		if !ConflictStart.MatchString(text) {
			names = append(names, name)
		}
	}
	return names
}

// WithFilesOf returns a child of a commit, in which some files are as another commit has them.
func (r Repository) WithFilesOf(ctx context.Context, commit, other Commit, names []string) (Commit, error) {
	s, err := r.beginSnapshot(ctx, r.git().with("GIT_LITERAL_PATHSPECS=1"))
	if err != nil {
		return "", err
	}
	defer s.Close()
	if _, err := s.git.run(ctx, "read-tree", commit); err != nil {
		return "", err
	}
	_, err = s.git.fedPaths(names).run(ctx, "reset", "--quiet", other, "--pathspec-from-file=-", "--pathspec-file-nul")
	if err != nil {
		return "", err
	}
	tree, err := s.git.line(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return r.commit(ctx, tree, "Some files", commit)
}

// Change is the difference between two commits, whatever their history.
type Change struct {
	Before Commit `json:"before"`
	After  Commit `json:"after"`
}

// Reversed returns the change that takes this one back.
func (c Change) Reversed() Change { return Change{Before: c.After, After: c.Before} }

// Replay makes a change to the files of another commit, as a cherry-pick would. The result is a child of that commit.
func (r Repository) Replay(ctx context.Context, change Change, onto Commit) (Merged, error) {
	base, err := r.commit(ctx, change.Before, "Before")
	if err != nil {
		return Merged{}, err
	}
	ours, err := r.commit(ctx, onto, "Ours", base)
	if err != nil {
		return Merged{}, err
	}
	theirs, err := r.commit(ctx, change.After, "Theirs", base)
	if err != nil {
		return Merged{}, err
	}
	merged, err := r.Merge(ctx, ours, theirs)
	if err != nil {
		return merged, err
	}
	merged.Commit, err = r.commitIfChanged(ctx, merged.Commit, "Apply", onto)
	return merged, err
}

func refOf(owner string) string { return "refs/mimir/" + owner }

// Keep saves some commits from git's garbage collection, until Release. Calls for one owner must not overlap.
func (r Repository) Keep(ctx context.Context, owner string, commits ...Commit) error {
	kept, _ := r.git().line(ctx, "rev-parse", "--quiet", "--verify", refOf(owner)) // at first there is none
	holder, err := r.commit(ctx, commits[0], "Files of "+owner, append([]Commit{kept}, commits...)...)
	if err != nil {
		return err
	}
	_, err = r.git().run(ctx, "update-ref", refOf(owner), holder)
	return err
}

// Release lets git collect the commits that an owner kept.
func (r Repository) Release(ctx context.Context, owner string) error {
	_, err := r.git().run(ctx, "update-ref", "-d", refOf(owner))
	return err
}

// AddBranch starts a branch with one new commit, which is the user's own and has the files of another.
func (r Repository) AddBranch(ctx context.Context, name, message string, files, parent Commit) error {
	if err := r.CheckBranchName(ctx, name); err != nil {
		return err
	}
	if _, err := r.git().run(ctx, "rev-parse", "--quiet", "--verify", "refs/heads/"+name); err == nil {
		return fmt.Errorf("there is already a branch %s; choose another name", name)
	}
	commit, err := r.git().commit(ctx, files, message, parent)
	if err != nil {
		return err
	}
	_, err = r.git().run(ctx, "update-ref", "refs/heads/"+name, commit, "")
	return err
}
