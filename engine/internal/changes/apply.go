package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/worktree"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// Apply brings the work in a run's worktrees to the user's checkout, or to a new branch.
func (t *Tracker) Apply(ctx context.Context, in api.Apply) (done api.Done, _ error) {
	err := t.withEnded(ctx, in.ID, func(s *survey) error {
		chosen, err := s.chosen(in.From)
		if err != nil {
			return err
		}
		work, err := s.work(ctx, chosen, 0)
		if err == nil {
			err = s.checkApplicable(ctx, work, in)
		}
		if err != nil {
			return err
		}
		if in.Branch != "" {
			done.Message, err = s.applyToBranch(ctx, work, in.Branch)
		} else {
			done.Message, err = s.applyToCheckout(ctx, work, in.Markers)
		}
		if err != nil {
			return err
		}
		err = s.markApplied(ctx, work.Commit, in.Branch != "")
		for _, h := range inState(s.worktrees, api.WorkApplied) {
			if len(h.Ignored) > 0 {
				done.Message += fmt.Sprintf(" %s stays until you discard it, since git does not record %s.",
					h.Folder, list(h.Ignored))
			}
		}
		return err
	})
	return done, err
}

// withEnded is withSurvey for an action that needs the run to have ended.
func (t *Tracker) withEnded(ctx context.Context, id string, act func(*survey) error) error {
	return t.withSurvey(context.WithoutCancel(ctx), id, func(s *survey) error {
		if run := s.files.Run; !run.Status.Ended() {
			return op.Errorf(api.CodeWrongRunStatus,
				"%s is %s, and may still change its files; let it end, or cancel it", run.ID, run.Status)
		}
		return act(s)
	})
}

func (s *survey) checkApplicable(ctx context.Context, work api.Work, in api.Apply) error {
	oneSided := s.repository.Unmarked(ctx, work.Commit, conflictingFiles(work.Conflicts))
	switch {
	case len(oneSided) > 0:
		return op.Errorf(api.CodeMergeConflict, "nothing was applied, since the worktrees conflict in %s, which cannot be "+
			"merged line by line. Apply one worktree with --from", list(oneSided))
	case len(work.Files) == 0:
		return op.Errorf(api.CodeNoChanges, "%s has no work that is ready to apply; "+
			"`mimir-tui runs changes %[1]s` lists its worktrees, and --from takes one", s.files.Run.ID)
	case work.Commit != in.Seen:
		return op.Errorf(api.CodeNoChanges, "the work has changed since it was shown, so nothing was applied; look again")
	case len(work.Conflicts) > 0 && !in.Markers:
		return op.Errorf(api.CodeMergeConflict, "nothing was applied, since %s. Apply one worktree with --from, "+
			"or all with --markers and resolve those", api.DescribeConflicts(work.Conflicts))
	}
	return nil
}

func (s *survey) applyToCheckout(ctx context.Context, work api.Work, withMarkers bool) (message string, _ error) {
	defer s.tracker.lock(s.repository.Root)()
	snapshot, merged, err := s.replayInCheckout(ctx, s.workOf(work.Commit))
	if err != nil {
		return "", err
	}
	defer snapshot.Close()
	if oneSided := s.repository.Unmarked(ctx, merged.Commit, merged.Conflicts); len(oneSided) > 0 {
		return "", op.Errorf(api.CodeMergeConflict, "nothing was applied, since your checkout has also changed %s, which "+
			"cannot be merged line by line. Put the work on a branch with --branch", list(oneSided))
	}
	if len(merged.Conflicts) > 0 && !withMarkers {
		return "", op.Errorf(api.CodeMergeConflict, "nothing was applied, since your checkout has changed the same lines of "+
			"%s. Put the work on a branch with --branch, or apply it with --markers and resolve those", list(merged.Conflicts))
	}
	if merged.Commit == snapshot.Commit {
		return "Your checkout has those changes already.", nil
	}

	// The ledger comes first. To undo a change that a crash kept from being made does no harm.
	earlier := s.ledger.InCheckout
	s.ledger.InCheckout = append(slices.Clip(earlier), worktree.Change{Before: snapshot.Commit, After: merged.Commit})
	if err := s.save(ctx); err != nil {
		return "", err
	}
	if err := snapshot.SwitchTo(ctx, merged.Commit); err != nil {
		s.ledger.InCheckout = earlier
		return "", errors.Join(fmt.Errorf("nothing was applied: %w", err), s.save(ctx))
	}

	message = fmt.Sprintf("Applied %s to %s, as uncommitted changes.", countFiles(work.Files), s.repository.Root)
	merged.Conflicts = append(merged.Conflicts, conflictingFiles(work.Conflicts)...)
	if len(merged.Conflicts) > 0 {
		message += " Resolve the conflicts in " + list(merged.Conflicts) + "."
	}
	return message, nil
}

// replayInCheckout works out what the checkout would be after some changes. It stops at the first that conflicts.
func (s *survey) replayInCheckout(
	ctx context.Context, changes ...worktree.Change,
) (_ *worktree.Snapshot, merged worktree.Merged, _ error) {
	var touched []string
	for _, change := range changes {
		paths, err := s.repository.Paths(ctx, change)
		if err != nil {
			return nil, merged, err
		}
		touched = append(touched, paths...)
	}
	snapshot, err := s.repository.SnapshotCheckout(ctx, touched...)
	if err != nil {
		return nil, merged, err
	}
	merged.Commit = snapshot.Commit
	for _, change := range changes {
		if merged, err = s.repository.Replay(ctx, change, merged.Commit); err != nil {
			snapshot.Close()
			return nil, merged, err
		}
		if len(merged.Conflicts) > 0 {
			break
		}
	}
	return snapshot, merged, nil
}

// applyToBranch commits the work on top of the commit that the run began at. The changes that were uncommitted then are
// left out, unless the work needs them.
func (s *survey) applyToBranch(ctx context.Context, work api.Work, branch string) (message string, _ error) {
	head, err := s.repository.HeadOf(ctx, s.files.Base)
	if err != nil {
		return "", err
	}
	message = fmt.Sprintf("Committed %s to the new branch %s.", countFiles(work.Files), branch)
	files := work.Commit
	if head != "" && head != s.files.Base {
		alone, err := s.repository.Replay(ctx, s.workOf(work.Commit), head)
		if err != nil {
			return "", err
		}
		files = alone.Commit
		if len(alone.Conflicts) > 0 {
			if files, err = s.repository.WithFilesOf(ctx, files, work.Commit, alone.Conflicts); err != nil {
				return "", err
			}
			message += " It also has your uncommitted changes to " + list(alone.Conflicts) + ", since the work builds on them."
		}
	}
	subject := fmt.Sprintf("Apply the work of %s (%s)", s.files.Run.Graph, s.files.Run.ID)
	return message, s.repository.AddBranch(ctx, branch, subject, files, head)
}

// markApplied marks the work that a commit has as applied, and the work that was passed over as discarded.
func (s *survey) markApplied(ctx context.Context, applied worktree.Commit, onBranch bool) error {
	for i, h := range s.worktrees {
		isApplied, err := s.repository.Contains(ctx, applied, h.commit)
		switch {
		case err != nil:
			return err
		case len(h.Files) == 0:
		case isApplied:
			s.mark(i, api.WorkApplied)
			s.ledger.Worktrees[i].OnBranch = onBranch
		case h.State == api.WorkPassedOver:
			h.Ignored = nil
			s.mark(i, api.WorkDiscarded)
		}
	}
	return s.tidy(ctx)
}

func (s *survey) mark(i int, state api.WorkState) {
	s.worktrees[i].State = state
	s.ledger.Worktrees[i].State = state
}

// Undo takes back all that a run's steps, and the applying of its work, changed in the checkout.
func (t *Tracker) Undo(ctx context.Context, id string) (done api.Done, _ error) {
	err := t.withEnded(ctx, id, func(s *survey) error {
		if len(s.ledger.InCheckout) == 0 {
			return op.Errorf(api.CodeNoChanges, "%s has changed nothing in your checkout, so there is nothing to undo",
				s.files.Run.ID)
		}
		undone, err := s.undo(ctx)
		if err != nil {
			return err
		}
		done.Message = fmt.Sprintf("Took back the changes to %s. `git diff %.12s %.12s` still shows them.",
			s.repository.Root, undone.After, undone.Before)
		s.ledger.InCheckout = nil
		for i, line := range s.ledger.Worktrees {
			if line.State == api.WorkApplied && !line.OnBranch {
				s.mark(i, "")
			}
		}
		return s.save(ctx, undone.Before, undone.After)
	})
	return done, err
}

// undo returns the change that it made to the checkout.
func (s *survey) undo(ctx context.Context) (worktree.Change, error) {
	defer s.tracker.lock(s.repository.Root)()
	var reversals []worktree.Change
	for _, change := range slices.Backward(s.ledger.InCheckout) {
		reversals = append(reversals, change.Reversed())
	}
	snapshot, merged, err := s.replayInCheckout(ctx, reversals...)
	if err != nil {
		return worktree.Change{}, err
	}
	defer snapshot.Close()
	if len(merged.Conflicts) > 0 {
		return worktree.Change{}, op.Errorf(api.CodeMergeConflict, "nothing was undone, since the run's lines in %s have "+
			"been changed again; take those changes back first", list(merged.Conflicts))
	}
	return worktree.Change{Before: snapshot.Commit, After: merged.Commit}, snapshot.SwitchTo(ctx, merged.Commit)
}

// Discard deletes a run's worktrees. Their commits stay until the run is pruned.
func (t *Tracker) Discard(ctx context.Context, id string) (done api.Done, _ error) {
	err := t.withEnded(ctx, id, func(s *survey) error {
		if s.state() != api.ChangesWaiting {
			return op.Errorf(api.CodeNoChanges, "%s has no work that waits, so there is nothing to discard", s.files.Run.ID)
		}
		for i, h := range s.worktrees {
			h.Ignored = nil
			if h.State != api.WorkApplied {
				s.mark(i, api.WorkDiscarded)
			}
		}
		done.Message = "Discarded the work of " + s.files.Run.ID + "."
		return s.tidy(ctx)
	})
	return done, err
}

func countFiles(files []api.FileDiff) string {
	if len(files) == 1 {
		return "1 file"
	}
	return fmt.Sprint(len(files), " files")
}

func list(names []string) string {
	return textual.Shorten(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "), 500)
}
