// Package changes gives the steps of a run their worktrees, records what each did to its files, and lets the operator
// review, apply, undo and discard that.
//
// Work is kept as commits, which the run's log names. While a worktree's folder exists, the folder has the latest of
// its work, and the log has it otherwise. So a step that was interrupted finds its files, and a fork restores them.
package changes

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	"mimir/engine/api"
	"mimir/engine/internal/run"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/repository"
	"mimir/engine/internal/workspace/worktree"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Tracker follows the changes of all runs.
type Tracker struct {
	Store  *store.Store
	Feed   *op.Feed
	Log    *slog.Logger
	Access workspace.Access
	// Files returns what a run's log says of files, and NoteState tells the run what the store now says of its changes.
	Files     func(ctx context.Context, runID string) (run.Files, error)
	NoteState func(runID string, state api.ChangesState)

	// mu guards held, which has for each lock that is taken a channel that is closed at its release.
	//
	// The locks are taken in this order: that of a run's ledger, by the run's id; those of worktrees, by their paths, or
	// that of a checkout, by its path; and that of a run's commits.
	mu   sync.Mutex
	held map[string]chan struct{}
}

// tryLock takes a lock if it is free. Otherwise it returns a channel that is closed at the lock's release.
func (t *Tracker) tryLock(key string) (unlock func(), released <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if taken := t.held[key]; taken != nil {
		return nil, taken
	}
	if t.held == nil {
		t.held = map[string]chan struct{}{}
	}
	taken := make(chan struct{})
	t.held[key] = taken
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.held, key)
		close(taken)
	}, nil
}

func (t *Tracker) lock(key string) (unlock func()) {
	for {
		unlock, released := t.tryLock(key)
		if unlock != nil {
			return unlock
		}
		<-released
	}
}

// awaitRelease returns once a lock has been free.
func (t *Tracker) awaitRelease(key string) {
	unlock := t.lock(key)
	unlock()
}

func commitsLock(runID string) string { return "commits of " + runID }

// repositoryOf returns the working folder of a run that was started in a folder, and the repository that it is in, if
// any.
func (t *Tracker) repositoryOf(folder string) (workingFolder string, _ worktree.Repository, isFound bool) {
	open := t.Access.RootsFor(folder).Open
	if len(open) == 0 {
		return "", worktree.Repository{}, false
	}
	checkout := repository.Find(open[0])
	return open[0], worktree.Repository{Checkout: checkout, Access: t.Access}, checkout.GitDir != ""
}

// folderNames turn the path of a step into the name of one folder. No id has a plus sign.
var folderNames = strings.NewReplacer("/", "+", "[", "+", "]", "", "(", "+", ")", "")

// pathOf returns where a run's worktree is. That is beside the checkout, so that no tool finds a second copy inside it.
func pathOf(r worktree.Repository, runID, name string) string {
	folder := folderNames.Replace(name)
	if strings.HasPrefix(folder, ".") {
		folder = "+" + folder
	}
	return filepath.Join(r.Root+repository.WorktreesSuffix, runID, folder)
}

// keep saves commits from git's garbage collection for as long as their run is stored.
func (t *Tracker) keep(ctx context.Context, r worktree.Repository, runID string, commits ...worktree.Commit) error {
	defer t.lock(commitsLock(runID))()
	return r.Keep(ctx, runID, commits...)
}

// ledger is what has been done with the changes of a run since it ended. Its JSON is a stored format.
type ledger struct {
	// Worktrees are in the order in which the run's log first names them, which is fixed once the run has ended.
	Worktrees []ledgerLine `json:"worktrees,omitempty"`
	// InCheckout is the changes that the run's steps or the operator made to the checkout, oldest first.
	InCheckout []worktree.Change `json:"in_checkout,omitempty"`
}

// ledgerLine is the last commit of a worktree, and whether the operator applied or discarded that.
type ledgerLine struct {
	Commit   worktree.Commit `json:"commit"`
	State    api.WorkState   `json:"state,omitempty"`
	OnBranch bool            `json:"on_branch,omitempty"`
}

// readLedger returns nil for a run that has none yet.
func (t *Tracker) readLedger(ctx context.Context, runID string) (*ledger, error) {
	text, err := t.Store.ChangesLedger(ctx, runID)
	if err != nil || text == "" {
		return nil, err
	}
	var stored ledger
	return &stored, json.Unmarshal([]byte(text), &stored)
}

func (t *Tracker) writeState(ctx context.Context, runID string, state api.ChangesState, l *ledger) error {
	text := ""
	if l != nil {
		text = string(jsonval.Encode(l))
	}
	if err := t.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutChanges(runID, state, text) }); err != nil {
		return err
	}
	t.NoteState(runID, state)
	t.Feed.Publish(op.TopicRuns)
	return nil
}

// errWorktree gives an error of git's or of the disk's its code, unless it has one.
func errWorktree(err error) error {
	if err == nil {
		return nil
	}
	return op.AsError(err, api.CodeWorktreeFailed)
}
