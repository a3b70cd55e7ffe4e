package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// A check is a command, such as a test, whose changes to a worktree are no work, and are taken back.

const (
	// checkFile names the commit that a check began with. It exists until the check is ended or abandoned.
	checkFile = "mimir-check"
	// abandonedFile is what checkFile becomes if its check is abandoned.
	abandonedFile = "mimir-check-abandoned"
)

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
// Only the attempt that began the check may call it.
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

// AbandonCheck gives up on a check that a crash cut off, and takes nothing back. The user may have worked in the folder
// since, and nothing tells those changes from the check's.
func (w Worktree) AbandonCheck() error {
	err := os.Rename(filepath.Join(w.gitDir, checkFile), filepath.Join(w.gitDir, abandonedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// HasAbandonedCheck reports that the worktree may have changes that a check made.
func (w Worktree) HasAbandonedCheck() bool { return exists(filepath.Join(w.gitDir, abandonedFile)) }
