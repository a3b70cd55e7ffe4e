package changes

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/worktree"
	"mimir/engine/op"
)

// Workplace is where one attempt at a step works. A worktree has one such attempt at a time.
type Workplace struct {
	// Roots is where the step's tools may read and write.
	Roots workspace.Roots
	// Worktree has no path if the step works in the checkout.
	Worktree worktree.Worktree
	// Conflicts has the files in which the work that the step starts from conflicts.
	Conflicts []api.Conflict
	// OneSided has those of the files that cannot have conflict markers, and so have the version of one side.
	OneSided []string

	tracker    *Tracker
	step       *run.Step
	repository worktree.Repository
	// isTracked is false in a dry run, and outside a repository.
	isTracked bool
	files     api.StepFiles
	// unrecordable is what git ignored in the worktree when a shell step began.
	unrecordable []string
	unlock       func()
}

// restoredWorktree stands in for the checkout in a fork that restores files. No node has that id.
const restoredWorktree = "(restored)"

// SetUp prepares a new worktree, which has only the user's own files so far.
type SetUp func(worktree.Worktree) error

// Enter returns the place of a step, with the files that it starts from. The step must then call Leave.
func (t *Tracker) Enter(ctx context.Context, s *run.Step, setUp SetUp) (*Workplace, error) {
	folder, r, isInRepository := t.repositoryOf(s.Request().Folder)
	p := &Workplace{
		Roots: t.Access.RootsFor(s.Request().Folder), tracker: t, step: s, repository: r,
		isTracked: isInRepository && !s.DryRun(), files: s.OwnFiles(), unlock: func() {},
	}
	if s.DryRun() {
		return p, nil
	}
	chosen, err := choose(ctx, s, r, isInRepository)
	if chosen.name == "" && s.Files().IsRestored {
		chosen.name = restoredWorktree
	}
	if p.files.Before != "" { // an earlier attempt has chosen
		chosen.name = p.files.Worktree
	}
	switch {
	case err != nil || chosen.name == "":
		return p, errWorktree(err)
	case !isInRepository:
		return nil, ErrNoRepository(folder)
	}

	if p.isCheck() && !hasWorkToCheck(ctx, r, s.EarlierFiles(), chosen.name) {
		return nil, op.Errorf(api.CodeNodeFailed, "%s failed and left no work, so the command was not run", chosen.name)
	}
	if err := p.enterWorktree(ctx, chosen, setUp); err != nil {
		p.unlock()
		return nil, errWorktree(err)
	}
	p.Roots.Open = p.rootsInWorktree(folder)
	_ = os.MkdirAll(p.Roots.Open[0], 0o750) // git has no empty folders; the tools report one that cannot be made
	return p, nil
}

// ErrNoRepository says that a worktree is wanted for a run that was started in a plain folder.
func ErrNoRepository(folder string) error {
	return op.Errorf(api.CodeWorktreeFailed, "a worktree needs a git repository, and %s is in none; "+
		"start the run in one, or run `git init` there", cmp.Or(folder, "the run's folder"))
}

// rootsInWorktree puts the worktree's copy of the working folder first, and leaves out the roots that lead to the
// checkout.
func (p *Workplace) rootsInWorktree(folder string) []string {
	root := p.repository.Root
	others := slices.DeleteFunc(p.Roots.Open[1:], func(other string) bool {
		return workspace.Within(root, other) || workspace.Within(other, root)
	})
	return append([]string{p.Worktree.Path + strings.TrimPrefix(folder, root)}, others...)
}

func (p *Workplace) enterWorktree(ctx context.Context, chosen choice, setUp SetUp) error {
	path := pathOf(p.repository, p.step.RunID(), chosen.name)
	if err := p.awaitWorktree(ctx, path); err != nil {
		return err
	}
	base, err := p.base(ctx)
	if err != nil {
		return err
	}
	last, err := p.lastCommitOf(ctx, chosen.name, base)
	if err != nil {
		return err
	}

	var isReady bool
	p.Worktree, isReady = p.repository.Open(path)
	if !isReady {
		p.step.Observe(api.StepRunning, "", "", "prepares its worktree", api.Usage{})
		if p.Worktree, err = p.repository.Add(ctx, path, worktree.Change{Before: base, After: last}, setUp); err != nil {
			return err
		}
		p.step.Observe(api.StepRunning, "", "", "", api.Usage{})
	}
	if err := p.begin(ctx, chosen, last); err != nil || !p.isShell() {
		return err
	}
	p.unrecordable, err = p.Worktree.Unrecordable(ctx)
	return err
}

func (p *Workplace) isShell() bool { return p.step.Node().Type == graph.TypeShell }

// isCheck reports whether the step's changes are taken back, if it has a worktree.
func (p *Workplace) isCheck() bool {
	shell, isShell := p.step.Node().Config.(*graph.Shell)
	return isShell && shell.CheckOnly
}

// hasWorkToCheck is false for a worktree whose step failed before it changed anything, as when its host never started.
// A check there would only test the user's own files.
func hasWorkToCheck(ctx context.Context, r worktree.Repository, files run.Files, name string) bool {
	for _, h := range inState(trailsOf(files.Steps), api.WorkFailed) {
		if h.Name == name {
			isUnchanged, _ := r.HaveSameFiles(ctx, files.Base, h.commit) // in doubt, the check runs
			return !isUnchanged
		}
	}
	return true
}

// lastCommitOf returns the files that a worktree last had. A new one has those of the base, and in a fork that restores
// files, also what the reused steps did in the checkout.
func (p *Workplace) lastCommitOf(ctx context.Context, name string, base worktree.Commit) (worktree.Commit, error) {
	files := p.step.Files()
	for _, h := range trailsOf(files.Steps) {
		if h.Name == name {
			return h.commit, nil
		}
	}
	if !files.IsRestored {
		return base, nil
	}
	restored := base
	for _, change := range spansInCheckout(files.Steps) {
		if change.After == "" {
			continue
		}
		merged, err := p.repository.Replay(ctx, change, restored)
		if err == nil && len(merged.Conflicts) > 0 {
			merged.Commit, err = p.repository.WithFilesOf(ctx, merged.Commit, change.After, merged.Conflicts)
		}
		if err != nil {
			return "", err
		}
		restored = merged.Commit
	}
	return restored, p.tracker.keep(ctx, p.repository, p.step.RunID(), restored)
}

// awaitWorktree takes the lock of a worktree. The step holds no slot while another works there.
func (p *Workplace) awaitWorktree(ctx context.Context, path string) error {
	for {
		unlock, released := p.tracker.tryLock(path)
		if unlock != nil {
			p.unlock = unlock
			return nil
		}
		p.step.Observe(api.StepQueued, "", "", "waits for another step to leave its worktree", api.Usage{})
		if err := p.step.Await(ctx, "", released); err != nil {
			return err
		}
		p.step.Observe(api.StepRunning, "", "", "", api.Usage{})
	}
}

// base returns what the run's worktrees start from. That is the checkout as the first step to need it found it.
func (p *Workplace) base(ctx context.Context) (worktree.Commit, error) {
	if err := p.markOpen(ctx); err != nil {
		return "", err
	}
	defer p.tracker.lock(commitsLock(p.step.RunID()))()
	if base := p.step.Files().Base; base != "" {
		return base, nil
	}
	snapshot, err := p.repository.SnapshotCheckout(ctx)
	if err != nil {
		return "", err
	}
	defer snapshot.Close()
	if err := p.repository.Keep(ctx, p.step.RunID(), snapshot.Commit); err != nil {
		return "", err
	}
	return snapshot.Commit, p.step.LogBase(ctx, snapshot.Commit)
}

// markOpen stores that the run has files to look after, before it leaves any.
func (p *Workplace) markOpen(ctx context.Context) error {
	if p.step.Files().Run.Changes != "" {
		return nil
	}
	return p.tracker.writeState(ctx, p.step.RunID(), api.ChangesOpen, nil)
}

// BeforeChange is called before the step first may change a file. In the checkout it records the files as they are, so
// that the change can be shown and undone. A step can do without that. In a worktree it records them for a check, so
// that what the operator changed there while the step waited stays.
func (p *Workplace) BeforeChange(ctx context.Context) error {
	if p.Worktree.Path != "" && p.isCheck() {
		return errWorktree(p.Worktree.BeginCheck(ctx, p.files.Before))
	}
	if !p.isTracked || p.files.Before != "" {
		return nil
	}
	snapshot, err := p.repository.SnapshotCheckout(ctx)
	if err != nil {
		p.tracker.Log.Warn("a step's changes cannot be recorded", "run", p.step.RunID(), "error", err)
		p.isTracked = false
		return nil
	}
	snapshot.Close()
	if err := p.markOpen(ctx); err != nil {
		return err
	}
	p.files.Before = snapshot.Commit
	return p.step.LogFiles(ctx, p.files)
}

// NoteEdit records that the step's agent has written a file with a tool for editing.
func (p *Workplace) NoteEdit(path string) error {
	if p.Worktree.Path == "" {
		return nil
	}
	return errWorktree(p.Worktree.NoteEdit(path))
}

// Leave logs the files that the step leaves, with the exit code of a shell step, and lets another step have the
// worktree. An attempt that was interrupted logs nothing, and its files stay as they are, unless it is a check.
func (p *Workplace) Leave(ctx context.Context, exitCode *int) error {
	defer p.unlock()
	if p.files.Before == "" {
		return nil
	}
	if p.Worktree.Path != "" {
		// This cannot wait for a later attempt, by when the user may have worked in the folder.
		if err := p.Worktree.EndCheck(context.WithoutCancel(ctx)); err != nil {
			return errWorktree(err)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	after, err := p.record(ctx)
	if err != nil && p.Worktree.Path == "" {
		p.tracker.Log.Warn("a step's changes cannot be recorded", "run", p.step.RunID(), "error", err)
		return nil
	}
	if err != nil {
		return errWorktree(err)
	}
	p.files.After = after
	p.files.ExitCode = exitCode
	return p.step.LogFiles(ctx, p.files)
}

func (p *Workplace) record(ctx context.Context) (after worktree.Commit, err error) {
	if p.Worktree.Path == "" {
		after, err = p.repository.CheckoutSince(ctx, p.files.Before)
	} else {
		after, err = p.recordWorktree(ctx)
	}
	if err != nil || after == p.files.Before {
		return after, err
	}
	return after, p.tracker.keep(ctx, p.repository, p.step.RunID(), after, p.files.Before)
}

func (p *Workplace) recordWorktree(ctx context.Context) (worktree.Commit, error) {
	snapshot, err := p.Worktree.Snapshot(ctx, p.files.Before, "After "+p.step.Path())
	if err != nil {
		return "", err
	}
	snapshot.Close()
	if p.isShell() {
		err = p.Worktree.NoteByProducts(ctx, p.unrecordable)
	}
	return snapshot.Commit, err
}
