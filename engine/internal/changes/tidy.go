package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/worktree"
)

// save stores the ledger, and keeps the commits that it names and some more.
func (s *survey) save(ctx context.Context, more ...worktree.Commit) error {
	for _, line := range s.ledger.Worktrees {
		more = append(more, line.Commit)
	}
	for _, change := range s.ledger.InCheckout {
		more = append(more, change.Before, change.After)
	}
	if len(more) > 0 {
		commits := slices.Compact(slices.Sorted(slices.Values(more)))
		if err := s.tracker.keep(ctx, s.repository, s.files.Run.ID, commits...); err != nil {
			return err
		}
	}
	return s.tracker.writeState(ctx, s.files.Run.ID, s.state(), &s.ledger)
}

// tidy saves the ledger, and then removes each worktree that holds nothing that is still wanted.
func (s *survey) tidy(ctx context.Context) error {
	err := s.save(ctx)
	if err != nil {
		return err
	}
	for _, h := range s.worktrees {
		isDone := len(h.Files) == 0 || h.State == api.WorkApplied || h.State == api.WorkDiscarded
		if isDone && len(h.Ignored) == 0 {
			err = errors.Join(err, s.repository.Remove(s.pathOf(h)))
		}
	}
	return err
}

// Tidy deals with the changes of a run that has ended: it records what its steps left, and removes the worktrees with
// no work.
func (t *Tracker) Tidy(runID string) {
	ctx := context.Background()
	if err := t.withEnded(ctx, runID, func(s *survey) error { return s.tidy(ctx) }); err != nil {
		t.Log.Warn("a run's worktrees could not be tidied", "run", runID, "error", err)
	}
}

// TidyAll tidies the runs whose owner stopped before it could.
func (t *Tracker) TidyAll(ctx context.Context) error {
	runs, err := t.Store.EndedRunsWithChanges(ctx)
	for _, run := range runs {
		if run.Changes == api.ChangesOpen && ctx.Err() == nil {
			t.Tidy(run.ID)
		}
	}
	return err
}

// Release lets git collect the commits of the runs that ended before a cutoff, which are about to be pruned. It returns
// the runs that stay because their work waits. That of a repository which has gone waits no longer.
func (t *Tracker) Release(ctx context.Context, cutoff time.Time, isForReal bool) (kept []string, _ error) {
	runs, err := t.Store.EndedRunsWithChanges(ctx)
	for _, run := range runs {
		if !run.EndedAt.Before(cutoff) {
			continue
		}
		files, _ := t.Files(ctx, run.ID) // a run that cannot be read names no repository
		_, r, isThere := t.repositoryOf(files.Folder)
		holdsWork := run.Changes == api.ChangesOpen || run.Changes == api.ChangesWaiting
		switch {
		case isThere && holdsWork:
			kept = append(kept, run.ID)
		case isThere && isForReal:
			err = errors.Join(err, r.Release(ctx, run.ID))
		case isForReal:
			err = errors.Join(err, t.writeState(ctx, run.ID, api.ChangesNone, nil))
		}
	}
	return kept, err
}

// Outlook says what the agents of a run that starts in a folder will see, if that may surprise the user.
func (t *Tracker) Outlook(ctx context.Context, folder string) (notice string, isInRepository bool) {
	_, r, isInRepository := t.repositoryOf(folder)
	if !isInRepository {
		return "", false
	}
	uncommitted, leftOut, err := r.Uncommitted(ctx)
	if err != nil {
		return fmt.Sprintf("its worktrees will fail: %v", err), true
	}
	if len(uncommitted) > 0 {
		notice = "its worktrees start from your checkout, with your uncommitted changes to " + list(uncommitted)
	}
	if len(leftOut) > 0 {
		notice = cmp.Or(notice, "its worktrees start from your checkout") + ". They lack " + list(leftOut) +
			", since untracked files that are large or may hold secrets are left out unless .worktreeinclude names them"
	}
	return notice, true
}

// IsInRepository reports whether a run that starts in a folder can have worktrees.
func (t *Tracker) IsInRepository(folder string) bool {
	_, _, isInRepository := t.repositoryOf(folder)
	return isInRepository
}
