package session

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// recountPause is the least time between two counts of changed lines, since each runs git. After a count that was
	// slow, as in a very large repository, the pause is recountBackoff times as long as the count.
	recountPause   = 500 * time.Millisecond
	recountBackoff = 5
	// stampInterval is how often the live sessions' repositories are checked for a commit or a checkout by the user.
	stampInterval = 5 * time.Second
)

// changedFolders collects the folders in which agents may have changed files. The zero value is ready.
type changedFolders struct {
	added op.Signal

	mu      sync.Mutex
	folders map[string]bool
}

func (c *changedFolders) add(folder string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folders == nil {
		c.folders = map[string]bool{}
	}
	c.folders[folder] = true
	c.added.Notify()
}

func (c *changedFolders) take() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.folders
	c.folders = nil
	return taken
}

// CountChanges keeps the branch and the changed lines of the live sessions up to date, until ctx is done.
func (b *Board) CountChanges(ctx context.Context) {
	stamps := map[string]string{}
	for ctx.Err() == nil {
		seen := b.folders.added.Revision()
		began := time.Now()
		var err error
		if stamps, err = b.recount(ctx, b.folders.take(), stamps); err != nil && ctx.Err() == nil {
			b.Log.Warn("the changed lines of sessions could not be stored", "error", err)
		}

		select {
		case <-time.After(max(recountPause, recountBackoff*time.Since(began))):
		case <-ctx.Done():
		}
		timed, cancel := context.WithTimeout(ctx, stampInterval)
		b.folders.added.Wait(timed, seen)
		cancel()
	}
}

// recount counts again in each work tree that has a changed folder or a new stamp. It returns the stamps by work tree.
func (b *Board) recount(
	ctx context.Context, changed map[string]bool, earlierStamps map[string]string,
) (stamps map[string]string, _ error) {
	sessions, err := b.Store.WatchedSessions(ctx)
	if err != nil {
		return earlierStamps, err
	}
	byCheckout := map[repository.Checkout][]store.Session{}
	isChanged := map[repository.Checkout]bool{}
	for _, s := range sessions {
		if checkout := checkoutOf(s); checkout.GitDir != "" {
			byCheckout[checkout] = append(byCheckout[checkout], s)
			isChanged[checkout] = isChanged[checkout] || changed[s.Directory]
		}
	}

	stamps = map[string]string{}
	for checkout, sharers := range byCheckout {
		stamps[checkout.Root] = checkout.IndexStamp()
		if !isChanged[checkout] && stamps[checkout.Root] == earlierStamps[checkout.Root] {
			continue
		}
		if err := b.storeCounts(ctx, checkout, sharers); err != nil {
			return earlierStamps, err
		}
	}
	return stamps, nil
}

func checkoutOf(s store.Session) repository.Checkout {
	if !filepath.IsAbs(s.Directory) {
		return repository.Checkout{}
	}
	return repository.Find(s.Directory)
}

func (b *Board) storeCounts(ctx context.Context, checkout repository.Checkout, sessions []store.Session) error {
	branch := b.Filter.WithoutRedacted(checkout.Branch())
	added, removed, _ := checkout.CountChanges(ctx) // the diff shows why git fails
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, s := range sessions {
		if s.Branch == branch && s.LinesAdded == added && s.LinesRemoved == removed {
			continue
		}
		err := b.update(ctx, s.ID, func(stored *store.Session) {
			stored.Branch = branch
			stored.LinesAdded = added
			stored.LinesRemoved = removed
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Diff returns the uncommitted changes in a session's work tree.
func (b *Board) Diff(ctx context.Context, from op.Origin, ref api.Ref) (api.FolderDiff, error) {
	s, err := b.Find(ctx, from, ref.ID)
	checkout := checkoutOf(s.Session)
	if err != nil || checkout.GitDir == "" {
		return api.FolderDiff{Session: s.ID}, err
	}
	b.folders.add(s.Directory) // so that the counts agree with what is shown
	patch, isCut, err := checkout.Patch(ctx)
	return api.FolderDiff{Session: s.ID, Root: checkout.Root, Patch: patch, IsCut: isCut}, err
}
