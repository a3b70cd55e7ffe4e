package worktree

import (
	"context"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// A check is a command, such as a test, whose changes to a worktree are no work, and are taken back.

// checkFile names the commit that a check began with. It exists until the check's changes have been taken back, so
// that is still done after a crash.
const checkFile = "mimir-check"

// BeforeCheck returns the files that a check began with, or nothing if no check's changes are in the worktree.
func (w Worktree) BeforeCheck() Commit {
	commit, _ := os.ReadFile(filepath.Join(w.gitDir, checkFile)) // usually it is not there
	return string(commit)
}

// BeginCheck records the worktree's files for EndCheck. last is the commit that the worktree last had.
func (w Worktree) BeginCheck(ctx context.Context, last Commit) error {
	s, err := w.Snapshot(ctx, last, "Before a check")
	if err != nil {
		return err
	}
	s.Close()
	return renameio.WriteFile(filepath.Join(w.gitDir, checkFile), []byte(s.Commit), 0o600, renameio.WithTempDir(w.gitDir))
}

// EndCheck takes back what has changed since BeginCheck, if a check has begun. What git ignores stays.
func (w Worktree) EndCheck(ctx context.Context) error {
	before := w.BeforeCheck()
	if before == "" {
		return nil
	}
	s, err := w.Snapshot(ctx, before, "After a check")
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.SwitchTo(ctx, before); err != nil {
		return err
	}
	return os.Remove(filepath.Join(w.gitDir, checkFile))
}
