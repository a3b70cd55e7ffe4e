// Package history imports the transcripts that coding agents keep of their sessions, follows them as they grow, and
// prunes what was imported. Nothing is read until the operator has agreed, and no transcript is ever changed here.
package history

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session"
	"mimir/engine/internal/session/recall"
	"mimir/engine/op"
	"mimir/store"
)

// Options is what a History works with.
type Options struct {
	Store  *store.Store
	Feed   *op.Feed
	Log    *slog.Logger
	Memory *memory.Memory
	Board  *session.Board
	Index  *recall.Index
}

// History is the transcripts of one store.
type History struct {
	Options
	// reading lets one pass over the transcripts run at a time.
	reading  *semaphore.Weighted
	progress atomic.Pointer[api.Progress]
}

// New returns the history of a store.
func New(options Options) *History {
	return &History{Options: options, reading: semaphore.NewWeighted(1)}
}

// Progress counts the transcripts of an import that the operator asked for. It is nil while there is none.
func (h *History) Progress() *api.Progress { return h.progress.Load() }

// Pause keeps the transcripts from being read until resume is called. It waits for an import to end.
func (h *History) Pause(ctx context.Context) (resume func(), _ error) {
	if err := h.reading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() { h.reading.Release(1) }, nil
}

// Folders returns the agents' folders that are followed, and those that a caller's environment names.
func (h *History) Folders(ctx context.Context, from op.Origin) (followed, named []store.AgentFolder, _ error) {
	for _, agent := range all.Hosts[host.Recording]() {
		for _, folder := range agent.HistoryFolders(from.Environment) {
			if filepath.IsAbs(folder) {
				named = append(named, store.AgentFolder{Agent: agent.Name(), Path: folder})
			}
		}
	}
	followed, err := h.Store.HistoryFolders(ctx)
	return followed, named, err
}

// Import has the caller's agents followed from now on, and reads what is new in their transcripts.
func (h *History) Import(ctx context.Context, from op.Origin, in api.HistoryImport) (api.HistoryImported, error) {
	resume, err := h.Pause(ctx)
	if err != nil {
		return api.HistoryImported{}, err
	}
	defer resume()

	followed, named, err := h.Folders(ctx, from)
	if err != nil {
		return api.HistoryImported{}, err
	}
	if err := h.leaveOut(ctx, from, in.LeaveOut, slices.Concat(followed, named)); err != nil {
		return api.HistoryImported{}, err
	}
	err = h.Store.Write(ctx, func(tx *store.Tx) error {
		for _, folder := range named {
			if err := tx.FollowFolder(folder); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return api.HistoryImported{}, err
	}

	defer h.Feed.Publish(op.TopicStatus)
	defer h.progress.Store(nil)
	report, _, err := h.scan(ctx, pass{isAsked: true, again: in.Again})
	return report, err
}

// Stop has no transcripts followed any more. What was imported stays.
func (h *History) Stop(ctx context.Context) error {
	defer h.Feed.Publish(op.TopicStatus)
	return h.Store.Write(ctx, (*store.Tx).StopFollowing)
}

// Prune counts or deletes the history of the sessions that were last active before a time.
func (h *History) Prune(ctx context.Context, from op.Origin, in api.HistoryPrune) (api.HistoryPruned, error) {
	const sessionsAtOnce = 20 // so that other writes get their turn
	if in.Project != "" {
		var err error
		if in.Project, err = h.Memory.KnownProject(ctx, from, in.Project); err != nil {
			return api.HistoryPruned{}, err
		}
	}
	resume, err := h.Pause(ctx)
	if err != nil {
		return api.HistoryPruned{}, err
	}
	defer resume()
	old, err := h.Store.OldSessions(ctx, in.Project, in.Before)
	if err != nil || !in.Delete {
		return api.HistoryPruned{Sessions: len(old)}, err
	}

	defer h.Feed.Publish(op.TopicSessions)
	err = h.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutHistoryCutoff(in.Project, in.Before) })
	if err != nil {
		return api.HistoryPruned{}, err
	}
	for sessions := range slices.Chunk(old, sessionsAtOnce) {
		if err := h.Store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteHistory(sessions) }); err != nil {
			return api.HistoryPruned{}, err
		}
	}
	return api.HistoryPruned{Sessions: len(old), Deleted: true}, h.Index.Update(ctx)
}
