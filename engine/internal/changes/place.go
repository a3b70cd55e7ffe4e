package changes

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/internal/run"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/worktree"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// Place is where one attempt at a step works. A worktree has one such attempt at a time.
type Place struct {
	// Roots is where the step's tools may read and write.
	Roots workspace.Roots
	// Worktree has no path if the step works in the checkout.
	Worktree worktree.Worktree
	// Conflicts has the files in which the work that the step starts from conflicts.
	Conflicts []api.Conflict

	tracker    *Tracker
	step       *run.Step
	repository worktree.Repository
	// isTracked is false in a dry run, and outside a repository.
	isTracked bool
	files     api.StepFiles
	unlock    func()
}

// SetUp prepares a new worktree, which has only the user's own files so far.
type SetUp func(worktree.Worktree) error

// Enter returns the place of a step, with the files that it starts from. The step must then call Leave.
func (t *Tracker) Enter(ctx context.Context, s *run.Step, setUp SetUp) (*Place, error) {
	folder, r, isInRepository := t.repositoryOf(s.Request().Folder)
	p := &Place{
		Roots: t.Access.RootsFor(s.Request().Folder), tracker: t, step: s, repository: r,
		isTracked: isInRepository && !s.DryRun(), files: s.OwnFiles(), unlock: func() {},
	}
	if s.DryRun() {
		return p, nil
	}
	chosen, err := choose(ctx, s, r, isInRepository)
	if p.files.Before != "" { // an earlier attempt has chosen
		chosen.name = p.files.Worktree
	}
	switch {
	case err != nil || chosen.name == "":
		return p, errWorktree(err)
	case !isInRepository:
		return nil, ErrNoRepository(folder)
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
func (p *Place) rootsInWorktree(folder string) []string {
	root := p.repository.Root
	others := slices.DeleteFunc(p.Roots.Open[1:], func(other string) bool {
		return workspace.Within(root, other) || workspace.Within(other, root)
	})
	return append([]string{p.Worktree.Path + strings.TrimPrefix(folder, root)}, others...)
}

func (p *Place) enterWorktree(ctx context.Context, chosen choice, setUp SetUp) error {
	path := pathOf(p.repository, p.step.RunID(), chosen.name)
	if err := p.awaitWorktree(ctx, path); err != nil {
		return err
	}
	base, err := p.base(ctx)
	if err != nil {
		return err
	}
	last := base
	for _, h := range historiesOf(p.step.Files().Steps) {
		if h.Name == chosen.name {
			last = h.commit
		}
	}

	var isReady bool
	if p.Worktree, isReady = p.repository.Open(path); !isReady {
		p.step.Observe(api.StepRunning, "", "", "prepares its worktree", api.Usage{})
		if p.Worktree, err = p.repository.Add(ctx, path, worktree.Change{Before: base, After: last}, setUp); err != nil {
			return err
		}
		p.step.Observe(api.StepRunning, "", "", "", api.Usage{})
	}
	return p.begin(ctx, chosen, last)
}

// awaitWorktree takes the lock of a worktree. The step holds no slot while another works there.
func (p *Place) awaitWorktree(ctx context.Context, path string) error {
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
func (p *Place) base(ctx context.Context) (worktree.Commit, error) {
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
func (p *Place) markOpen(ctx context.Context) error {
	if p.step.Files().Run.Changes != "" {
		return nil
	}
	return p.tracker.writeState(ctx, p.step.RunID(), api.ChangesOpen, nil)
}

// start is what a step begins with. Its JSON is a stored format.
type start struct {
	Commit    worktree.Commit `json:"commit"`
	Conflicts []api.Conflict  `json:"conflicts,omitempty"`
}

// begin merges the work that the step starts from into its worktree, unless an earlier attempt has.
func (p *Place) begin(ctx context.Context, chosen choice, last worktree.Commit) error {
	snapshot, err := p.Worktree.Snapshot(ctx, last, "Before "+p.step.Path())
	if err != nil {
		return err
	}
	defer snapshot.Close()

	// The merge is logged before any file changes. Done again after a crash, it would merge its own conflict markers.
	logged, err := p.step.Do(ctx, "start", func() (any, error) {
		merged, conflicts, err := mergeAll(ctx, p.repository, snapshot.Commit, chosen.sources)
		if err == nil && merged != last {
			err = p.tracker.keep(ctx, p.repository, p.step.RunID(), merged)
		}
		value, _ := jsonval.Decode(jsonval.Encode(start{Commit: merged, Conflicts: conflicts})) // it has only strings
		return value, err
	})
	var begun start
	if err == nil {
		err = json.Unmarshal(jsonval.Encode(logged), &begun)
	}
	p.Conflicts = begun.Conflicts
	if err != nil || p.files.Before != "" {
		return err
	}
	if err := p.step.Sync(ctx); err != nil {
		return err
	}
	if err := snapshot.SwitchTo(ctx, begun.Commit); err != nil {
		return err
	}
	p.files = api.StepFiles{Worktree: chosen.name, Before: begun.Commit}
	return p.step.LogFiles(ctx, p.files)
}

// mergeAll merges the work of some worktrees into a commit, one after another.
func mergeAll(
	ctx context.Context, r worktree.Repository, commit worktree.Commit, sources []*history,
) (_ worktree.Commit, conflicts []api.Conflict, _ error) {
	for _, source := range sources {
		merged, err := r.Merge(ctx, commit, source.commit)
		if err != nil {
			return "", nil, err
		}
		commit = merged.Commit
		if len(merged.Conflicts) > 0 {
			conflicts = append(conflicts, api.Conflict{Worktree: source.Name, Files: merged.Conflicts})
		}
	}
	return commit, conflicts, nil
}

// BeforeChange is called before the step first may change a file. In the checkout it records the files as they are, so
// that the change can be shown and undone. A step can do without that.
func (p *Place) BeforeChange(ctx context.Context) error {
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
func (p *Place) NoteEdit(path string) error {
	if p.Worktree.Path == "" {
		return nil
	}
	return errWorktree(p.Worktree.NoteEdit(path))
}

// Holds reports whether a file is one of the worktree's own, and none from which git or an agent takes commands to run.
func (p *Place) Holds(path string) bool {
	name, isInside := strings.CutPrefix(path, p.Worktree.Path+"/")
	return p.Worktree.Path != "" && isInside && !givesCommands(name)
}

func givesCommands(name string) bool {
	isSettings := func(part string) bool { return part == ".git" || all.IsSettingsName(part) }
	return slices.ContainsFunc(strings.Split(strings.ToLower(name), "/"), isSettings)
}

// ChangedSettings returns the files of the worktree from which a coding agent takes commands to run, and that are not
// as the user has them. A confined command may have written those.
func (p *Place) ChangedSettings() (names []string) {
	if p.Worktree.Path == "" {
		return nil
	}
	for folder := p.Roots.Open[0]; workspace.Within(p.Worktree.Path, folder); folder = filepath.Dir(folder) {
		entries, _ := os.ReadDir(folder) // the agent cannot read it either
		for _, entry := range entries {
			if all.IsSettingsName(entry.Name()) {
				names = append(names, p.differingFrom(p.repository.Root, filepath.Join(folder, entry.Name()))...)
			}
		}
	}
	return names
}

// differingFrom returns the files at or under a path of the worktree that the checkout lacks, or has otherwise.
func (p *Place) differingFrom(checkout, top string) (names []string) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, p.Worktree.Path+"/")
		if err == nil && !entry.IsDir() && contentOf(p.Worktree.Path, name) != contentOf(checkout, name) {
			names = append(names, name)
		}
		return nil // what cannot be read gives no commands
	})
	return names
}

// contentOf returns a file's text, or a link's target.
func contentOf(root, name string) string {
	if target, err := os.Readlink(filepath.Join(root, name)); err == nil {
		return "link to " + target
	}
	text, _ := workspace.Location{Root: root, Inside: name}.Contents() // a file that is not there has none
	return string(text)
}

// These match the lines with which a merge begins and ends a conflict.
var (
	conflictMarker = regexp.MustCompile(`(?m)^<{7,} [0-9a-f]{40}`)
	conflictEnd    = regexp.MustCompile(`(?m)^>{7,} [0-9a-f]{40}`)
)

// Unresolved returns the files of Conflicts that still have conflict markers.
func (p *Place) Unresolved() (names []string) {
	for _, conflict := range p.Conflicts {
		for _, name := range conflict.Files {
			if !slices.Contains(names, name) && conflictMarker.MatchString(contentOf(p.Worktree.Path, name)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// ConflictingLines returns the start of each file's first conflict, for a person to read.
func (p *Place) ConflictingLines() string {
	var excerpts []string
	for _, name := range p.Unresolved() {
		text := contentOf(p.Worktree.Path, name)
		if start := conflictMarker.FindStringIndex(text); start != nil {
			text = text[start[0]:]
		}
		if end := conflictEnd.FindStringIndex(text); end != nil {
			text = text[:end[1]]
		}
		excerpts = append(excerpts, name+"\n```\n"+textual.ShortenMiddle(text, 2000)+"\n```")
	}
	return textual.Shorten(cmp.Or(strings.Join(excerpts, "\n\n"), "No file has conflict markers."), 32<<10)
}

// Leave logs the files that the step leaves, with the exit code of a shell step, and lets another step have the
// worktree. An attempt that was interrupted logs nothing, and its files stay as they are.
func (p *Place) Leave(ctx context.Context, exitCode *int) error {
	defer p.unlock()
	if p.files.Before == "" || ctx.Err() != nil {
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

func (p *Place) record(ctx context.Context) (_ worktree.Commit, err error) {
	var snapshot *worktree.Snapshot
	if p.Worktree.Path == "" {
		snapshot, err = p.repository.SnapshotCheckout(ctx)
	} else {
		snapshot, err = p.Worktree.Snapshot(ctx, p.files.Before, "After "+p.step.Path())
	}
	if err != nil {
		return "", err
	}
	snapshot.Close()
	if snapshot.Commit == p.files.Before {
		return snapshot.Commit, nil
	}
	return snapshot.Commit, p.tracker.keep(ctx, p.repository, p.step.RunID(), snapshot.Commit, p.files.Before)
}
