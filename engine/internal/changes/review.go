package changes

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/run"
	"mimir/engine/internal/workspace/worktree"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// These bound the patches of a review, and those that a gate's approval keeps.
const (
	maxReviewBytes = 4 << 20
	maxGateBytes   = 512 << 10
)

// survey is the changes of one run at one moment.
type survey struct {
	tracker    *Tracker
	files      run.Files
	repository worktree.Repository
	worktrees  []*trail
	ledger     ledger
}

// survey reads a run's log and its ledger, and takes a snapshot of each worktree that still has a folder.
func (t *Tracker) survey(ctx context.Context, files run.Files) (*survey, error) {
	folder, r, isInRepository := t.repositoryOf(files.Folder)
	s := &survey{tracker: t, files: files, repository: r, worktrees: trailsOf(files.Steps)}
	if !isInRepository && len(files.Steps) > 0 {
		return nil, op.Errorf(api.CodeWorktreeFailed,
			"%s is no longer in a git repository, which had the changes of %s; put it back", folder, files.Run.ID)
	}
	stored, err := t.readLedger(ctx, files.Run.ID)
	switch {
	case err != nil:
		return nil, err
	case stored != nil:
		s.ledger = *stored
	default:
		s.ledger.Worktrees = make([]ledgerLine, len(s.worktrees))
		if s.ledger.InCheckout, err = s.madeInCheckout(ctx); err != nil {
			return nil, err
		}
	}

	for i, h := range s.worktrees {
		if err := s.look(ctx, h, &s.ledger.Worktrees[i]); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// spansInCheckout returns a change for each stretch of time in which steps worked in the checkout. Its After is empty
// if one of its steps has not left.
func spansInCheckout(steps []run.FileStep) (spans []worktree.Change) {
	endsAt := 0
	for _, step := range steps {
		if step.Pick != nil || step.Worktree != "" {
			continue
		}
		if step.BeganAt > endsAt {
			spans = append(spans, worktree.Change{Before: step.Before})
		}
		if leftAt := cmp.Or(step.LeftAt, math.MaxInt); leftAt > endsAt {
			endsAt = leftAt
			spans[len(spans)-1].After = step.After
		}
	}
	return spans
}

// madeInCheckout returns what the steps that worked in the checkout changed. One that has not left has the files of
// now.
func (s *survey) madeInCheckout(ctx context.Context) (changes []worktree.Change, err error) {
	if s.files.IsRestored { // its worktree has that work
		return nil, nil
	}
	for _, span := range spansInCheckout(s.files.Steps) {
		if span.After == "" {
			if span.After, err = s.repository.CheckoutSince(ctx, span.Before); err != nil {
				return nil, err
			}
		}
		isSame, err := s.repository.HaveSameFiles(ctx, span.Before, span.After)
		if err != nil {
			return nil, err
		}
		if !isSame {
			changes = append(changes, span)
		}
	}
	return changes, nil
}

// look brings a worktree's trail, and its line of the ledger, up to date with its folder.
func (s *survey) look(ctx context.Context, h *trail, line *ledgerLine) (err error) {
	h.commit = cmp.Or(line.Commit, h.commit)
	if w, isThere := s.repository.Open(s.pathOf(h)); isThere {
		if h.commit, err = s.workIn(ctx, w, h); err != nil {
			return err
		}
		h.Folder = w.Path
		h.HasCutOffCheck = w.HasAbandonedCheck()
		if h.Ignored, err = w.UnrecordedWork(ctx, h.commit); err != nil {
			return err
		}
	}
	if line.Commit != h.commit { // the folder has changed since it was applied or discarded, so its work waits again
		*line = ledgerLine{Commit: h.commit}
	}
	h.State = cmp.Or(line.State, h.State)
	return s.count(ctx, h)
}

// workIn returns the files of a worktree's folder, without the changes of a check that may still be running.
func (s *survey) workIn(ctx context.Context, w worktree.Worktree, h *trail) (worktree.Commit, error) {
	if s.files.Run.Status.Ended() {
		if err := w.AbandonCheck(); err != nil {
			return "", err
		}
	}
	if before := w.BeforeCheck(); before != "" {
		return before, nil
	}
	snapshot, err := w.Snapshot(ctx, h.commit, "Work in "+h.Name)
	if err != nil {
		return "", err
	}
	snapshot.Close()
	return snapshot.Commit, nil
}

func (s *survey) count(ctx context.Context, h *trail) (err error) {
	h.Files, err = s.repository.Count(ctx, s.workOf(h.commit))
	if len(h.Files) == 0 && h.State == api.WorkReady {
		h.State = api.WorkUnchanged
	}
	return err
}

func (s *survey) pathOf(h *trail) string { return pathOf(s.repository, s.files.Run.ID, h.Name) }

func (s *survey) workOf(commit worktree.Commit) worktree.Change {
	return worktree.Change{Before: s.files.Base, After: commit}
}

// chosen returns the worktrees of some names. With no names, it returns those that are ready, or else the only other
// one that has work.
func (s *survey) chosen(names []string) (chosen []*trail, _ error) {
	var known []string
	for _, h := range s.worktrees {
		known = append(known, h.Name)
		if slices.Contains(names, h.Name) || h.Host != "" && slices.Contains(names, h.Host) {
			chosen = append(chosen, h)
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(chosen, func(h *trail) bool { return h.Name == name || h.Host == name }) {
			hint := cmp.Or(textual.Suggest(name, known), "; it has "+cmp.Or(strings.Join(known, ", "), "none"))
			return nil, op.Errorf(api.CodeNoChanges, "%s has no worktree %.100q%s", s.files.Run.ID, name, hint)
		}
	}
	if len(names) > 0 {
		return chosen, nil
	}

	withWork := slices.DeleteFunc(slices.Clone(s.worktrees), func(h *trail) bool { return len(h.Files) == 0 })
	if len(withWork) == 1 {
		return inState(withWork, api.WorkReady, api.WorkUnderWay, api.WorkFailed), nil
	}
	if s.files.LacksPick { // they are rivals
		return nil, nil
	}
	return inState(withWork, api.WorkReady, api.WorkUnderWay), nil
}

// work merges the work of some worktrees, and describes it.
func (s *survey) work(ctx context.Context, chosen []*trail, maxBytes int) (api.Work, error) {
	work := api.Work{Worktrees: []api.Worktree{}, Files: []api.FileDiff{}}
	for _, h := range s.worktrees {
		h.Chosen = slices.Contains(chosen, h)
		work.Worktrees = append(work.Worktrees, h.Worktree)
	}
	slices.SortFunc(work.Worktrees, func(a, b api.Worktree) int { return cmp.Compare(sortKey(a.Name), sortKey(b.Name)) })
	latest, err := latestOf(ctx, s.repository, chosen)
	if err != nil || len(latest) == 0 {
		return work, err
	}
	if work.Commit, work.Conflicts, err = mergeAll(ctx, s.repository, s.files.Base, latest); err != nil {
		return work, err
	}
	work.Files, err = s.repository.Diff(ctx, s.workOf(work.Commit), maxBytes)
	return work, err
}

var digits = regexp.MustCompile(`\d+`)

// sortKey puts work[2] before work[10].
func sortKey(name string) string {
	return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
}

// inCheckout returns the changes that are in the checkout as one, without what the user did between them.
func (s *survey) inCheckout(ctx context.Context) (whole worktree.Change, _ error) {
	whole = s.ledger.InCheckout[0]
	for _, change := range s.ledger.InCheckout[1:] {
		if change.Before == whole.After {
			whole.After = change.After
			continue
		}
		merged, err := s.repository.Replay(ctx, change, whole.After)
		if err != nil {
			return whole, err
		}
		whole.After = merged.Commit
		if len(merged.Conflicts) > 0 { // the user's work in between cannot be told from the run's
			whole.After = change.After
		}
	}
	return whole, nil
}

// state returns what has become of the changes of a run that has ended.
func (s *survey) state() api.ChangesState {
	waits := func(h *trail) bool {
		isDecided := h.State == api.WorkApplied || h.State == api.WorkDiscarded
		return len(h.Files) > 0 && !isDecided || len(h.Ignored) > 0
	}
	switch {
	case !s.files.Run.Status.Ended():
		return s.files.Run.Changes
	case slices.ContainsFunc(s.worktrees, waits):
		return api.ChangesWaiting
	case len(s.ledger.InCheckout) > 0 || len(inState(s.worktrees, api.WorkApplied)) > 0:
		return api.ChangesApplied
	case len(inState(s.worktrees, api.WorkDiscarded)) > 0:
		return api.ChangesDiscarded
	}
	return api.ChangesNone
}

// Review returns a run's changes.
func (t *Tracker) Review(ctx context.Context, query api.ChangesQuery) (review api.RunChanges, _ error) {
	err := t.withSurvey(ctx, query.ID, func(s *survey) error {
		review = api.RunChanges{
			RunID: s.files.Run.ID, Status: s.files.Run.Status, State: s.state(), Root: s.repository.Root,
			Applied: []api.FileDiff{},
		}
		chosen, err := s.chosen(query.From)
		if err != nil {
			return err
		}
		if review.Work, err = s.work(ctx, chosen, maxReviewBytes); err != nil || len(s.ledger.InCheckout) == 0 {
			return err
		}
		applied, err := s.inCheckout(ctx)
		if err == nil {
			review.Applied, err = s.repository.Diff(ctx, applied, maxReviewBytes)
		}
		return err
	})
	return review, err
}

// withSurvey calls use under the lock of a run's ledger. If the run has ended, its steps have left their worktrees by
// then.
func (t *Tracker) withSurvey(ctx context.Context, id string, use func(*survey) error) error {
	files, err := t.Files(ctx, id)
	if err != nil {
		return err
	}
	defer t.lock(files.Run.ID)()
	if _, r, _ := t.repositoryOf(files.Folder); files.Run.Status.Ended() {
		for _, h := range trailsOf(files.Steps) {
			t.awaitRelease(pathOf(r, files.Run.ID, h.Name))
		}
	}
	s, err := t.survey(ctx, files)
	if err == nil {
		err = use(s)
	}
	return errWorktree(err)
}

// Before returns the work of the steps before a gate, as they left it. It is nil if none had a worktree. For a gate at
// which one is to be picked, each worktree has its own patches, and nothing is merged.
func (t *Tracker) Before(ctx context.Context, gate *run.Step, isPick bool) (*api.Work, error) {
	files := gate.EarlierFiles()
	worktrees := inState(trailsOf(files.Steps), api.WorkReady, api.WorkFailed)
	if len(worktrees) == 0 {
		return nil, nil
	}
	_, r, _ := t.repositoryOf(files.Folder)
	s := &survey{tracker: t, files: files, repository: r, worktrees: worktrees}
	for _, h := range worktrees {
		h.Folder = s.pathOf(h)
		err := s.count(ctx, h)
		if err == nil && isPick {
			h.Files, err = r.Diff(ctx, s.workOf(h.commit), maxGateBytes/len(worktrees))
		}
		if err != nil {
			return nil, errWorktree(err)
		}
	}

	var chosen []*trail
	if !isPick {
		chosen, _ = s.chosen(nil) // only a name can be wrong
	}
	work, err := s.work(ctx, chosen, maxGateBytes)
	return &work, errWorktree(err)
}
