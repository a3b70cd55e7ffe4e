package history

import (
	"context"
	"maps"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

const (
	// followInterval is how often the latest maxRecent transcripts are looked at, if they changed within recentTime.
	followInterval = 2 * time.Second
	maxRecent      = 100
	recentTime     = time.Hour
	// leastScanPause is the least time between two looks at all transcripts. After a look that was slow, as with very many
	// files, the pause is scanBackoff times as long as the look, which keeps an idle Mimir under 1% of a core.
	leastScanPause = 4 * time.Second
	scanBackoff    = 1000
	longestPause   = 2 * time.Minute
)

// pass says how the transcripts are read.
type pass struct {
	// isAsked says that the operator waits for it, and so is shown its progress.
	isAsked bool
	again   bool
}

// scan reads what is new in all followed transcripts, and returns those too. The caller holds h.reading.
func (h *History) scan(ctx context.Context, how pass) (api.HistoryImported, []file, error) {
	folders, err := h.Store.HistoryFolders(ctx)
	if err != nil || len(folders) == 0 {
		return api.HistoryImported{}, nil, err
	}
	stamps, err := h.Store.TranscriptStamps(ctx)
	if err != nil {
		return api.HistoryImported{}, nil, err
	}

	files := filesIn(folders)
	var changed []file
	for _, f := range files {
		if stamps[f.key()] != f.stamp() || how.again {
			changed = append(changed, f)
		}
		delete(stamps, f.key())
	}
	if gone := slices.Collect(maps.Keys(stamps)); len(gone) > 0 {
		if err := h.Store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteTranscripts(gone) }); err != nil {
			return api.HistoryImported{}, nil, err
		}
	}
	report, err := h.read(ctx, changed, how)
	return report, files, err
}

// CatchUp reads what is new in the followed transcripts, unless an import is under way.
func (h *History) CatchUp(ctx context.Context) error {
	const patience = 200 * time.Millisecond // which is enough for a round of Follow to end
	timed, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if h.reading.Acquire(timed, 1) != nil {
		return nil // the caller makes do with what has been read
	}
	defer h.reading.Release(1)
	_, _, err := h.scan(ctx, pass{})
	return err
}

// follower has the state of Follow, which only its goroutine touches.
type follower struct {
	*History
	recent []file
	scanAt time.Time
}

// Follow reads the followed transcripts as they grow, and keeps the index up to date, until ctx is done.
func (h *History) Follow(ctx context.Context) {
	f := follower{History: h}
	tick := time.Tick(followInterval)
	for {
		if err := f.round(ctx); err != nil && ctx.Err() == nil {
			h.Log.Warn("the agents' transcripts could not be followed", "error", err)
			f.scanAt = time.Now().Add(longestPause)
			f.recent = nil
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

func (f *follower) round(ctx context.Context) error {
	if f.Board.IsBusy() || !f.reading.TryAcquire(1) {
		return nil
	}
	defer f.reading.Release(1)
	look := f.readRecent
	if time.Now().After(f.scanAt) {
		look = f.readAll
	}
	if err := look(ctx); err != nil {
		return err
	}
	return f.Index.Update(ctx)
}

func (f *follower) readAll(ctx context.Context) error {
	began := time.Now()
	report, files, err := f.scan(ctx, pass{})
	pause := leastScanPause
	if report.Transcripts == 0 { // otherwise the time went into reading
		pause = max(pause, scanBackoff*time.Since(began))
	}
	f.scanAt = time.Now().Add(min(pause, longestPause))
	files = slices.DeleteFunc(files, func(old file) bool { return time.Since(old.modified) > recentTime })
	slices.SortFunc(files, func(a, b file) int { return b.modified.Compare(a.modified) })
	f.recent = slices.Clone(files[:min(len(files), maxRecent)])
	return err
}

func (f *follower) readRecent(ctx context.Context) error {
	var changed []file
	for i, before := range f.recent {
		if now, exists := before.asItIsNow(); exists && now.stamp() != before.stamp() {
			f.recent[i] = now
			changed = append(changed, now)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if folders, err := f.Store.HistoryFolders(ctx); err != nil || len(folders) == 0 { // the operator has stopped it
		return err
	}
	_, err := f.read(ctx, changed, pass{})
	return err
}
