package repository

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/internal/proc"
)

// gitTimeout allows for a history of a million commits.
const gitTimeout = 30 * time.Second

// RootCommits returns the commits that the local branches start from, sorted. Every full clone has the same roots,
// whatever its address. Only first parents count, since a merge can bring in the history of another repository.
// There are none before the first commit, and none where git cannot be run.
func (c Checkout) RootCommits(ctx context.Context) []string {
	return rootsOf(ctx, c.GitDir, "--branches", "HEAD")
}

// RootsBeyondShallow returns the root commits that a shallow clone lacks. boundary holds the commits at which its
// history stops. It asks the clone's origin, if that is on this machine, and then the repositories at otherPaths.
func (c Checkout) RootsBeyondShallow(ctx context.Context, boundary, otherPaths []string) []string {
	if len(boundary) == 0 || !isShallow(c.GitDir) {
		return nil
	}
	var roots []string
	origin := c.Remote()
	for _, path := range append([]string{origin, origin + ".git"}, otherPaths...) {
		gitDir := gitDirAt(path)
		found := rootsOf(ctx, gitDir, boundary...)
		if len(found) > 0 && !isShallow(gitDir) {
			return found
		}
		roots = append(roots, found...)
	}
	return roots
}

func isShallow(gitDir string) bool { return gitDir != "" && readTrimmed(gitDir, "shallow") != "" }

// gitDirAt is gitDirOf for a path that may be a bare repository, or a remote address, which gives "".
func gitDirAt(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	gitDir := gitDirOf(path)
	if gitDir == "" && readTrimmed(path, "HEAD") != "" {
		return path
	}
	return gitDir
}

// rootsOf returns the root commits of those revisions that a repository has.
func rootsOf(ctx context.Context, gitDir string, revisions ...string) []string {
	if gitDir == "" {
		return nil
	}
	// The answer is stored, so a caller who gives up must not turn it into "none".
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gitTimeout)
	defer cancel()
	command := []string{
		"git", "--git-dir", gitDir, "--no-replace-objects",
		"rev-list", "--max-parents=0", "--first-parent", "--ignore-missing",
	}
	output, err := proc.Output(ctx, proc.Spec{
		Command: slices.Concat(command, revisions, []string{"--"}),
		Dir:     "/",
		// With no protocol allowed, a partial clone cannot fetch, and so runs no command from its settings.
		Env: []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=none"},
	})
	if err != nil {
		return nil
	}
	return slices.Sorted(strings.FieldsSeq(output))
}

// FileID tells this copy of a repository, or this plain folder, from any other that is put at its path, and stays
// the same when it is renamed. It is empty where the file system keeps no time of creation, since inodes are reused.
func (c Checkout) FileID() string {
	inode, createdAt := inodeAndBirthTime(cmp.Or(c.GitDir, c.Root))
	if createdAt <= 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d", inode, createdAt)
}

// Identity returns FileID or, if that is empty, the inode and the root commits. It is never empty.
func (c Checkout) Identity(ctx context.Context) string {
	claimsToBeLinked := c.Root != c.Path
	if claimsToBeLinked && !c.isListedWorktree() {
		c.GitDir = "" // any folder can have a .git file that names a repository
	}
	if id := c.FileID(); id != "" {
		return id
	}
	inode, _ := inodeAndBirthTime(cmp.Or(c.GitDir, c.Root))
	return fmt.Sprint(inode, c.RootCommits(ctx))
}

// isListedWorktree reports whether the repository knows this folder as one of its linked work trees.
func (c Checkout) isListedWorktree() bool {
	worktreeDir := absoluteFrom(c.Root, strings.TrimPrefix(readTrimmed(c.Root, ".git"), "gitdir: "))
	if filepath.Dir(worktreeDir) != filepath.Join(c.GitDir, "worktrees") {
		return false
	}
	listedGitFile := absoluteFrom(worktreeDir, readTrimmed(worktreeDir, "gitdir"))
	return followLinks(filepath.Dir(listedGitFile)) == c.Root
}
