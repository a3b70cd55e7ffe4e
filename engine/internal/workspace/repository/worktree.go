package repository

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// WorktreesSuffix ends the name of the folder beside a repository that has the worktrees which Mimir made of it.
const WorktreesSuffix = ".worktrees"

// WorktreePath is where AddWorktree puts the worktree of a branch. That is beside the repository, so that no tool
// that walks the repository finds a second copy of it.
func (c Checkout) WorktreePath(branch string) string {
	return filepath.Join(c.Path+WorktreesSuffix, strings.ReplaceAll(branch, "/", "-"))
}

// WorktreeCommand returns the command that starts a branch at the current commit, in a worktree of its own.
func (c Checkout) WorktreeCommand(branch string) []string {
	return []string{"git", "worktree", "add", "--quiet", "-b", branch, c.WorktreePath(branch), "HEAD"}
}

// CheckBranchName refuses a name that git would not take for a new branch.
func (c Checkout) CheckBranchName(ctx context.Context, branch string) error {
	_, err := c.git(ctx, c.inertEnvironment(ctx), "check-ref-format", "refs/heads/"+branch)
	if err != nil || strings.HasPrefix(branch, "-") {
		return fmt.Errorf("%.100q cannot be the name of a branch; try one such as fix-login", branch)
	}
	return nil
}

// AddWorktree runs WorktreeCommand in the user's environment, as the user would.
func (c Checkout) AddWorktree(ctx context.Context, branch string, environment []string) error {
	_, err := c.git(ctx, environment, c.WorktreeCommand(branch)[1:]...)
	return err
}
