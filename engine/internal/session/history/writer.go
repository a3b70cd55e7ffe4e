package history

import (
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// maxReaders is how many transcripts are read at once. One core is left to the writer and the hooks.
	maxReaders = 4
	// batchBytes is about how much one write stores, which bounds how long a hook waits behind it.
	batchBytes = 256 << 10
	// unindexedBytes is how much an import stores before it has that indexed.
	unindexedBytes  = 16 << 20
	publishInterval = 250 * time.Millisecond
)

// read stores what is new in some transcripts. Several readers turn them into pieces, and this goroutine writes those.
func (h *History) read(ctx context.Context, files []file, how pass) (api.HistoryImported, error) {
	if len(files) == 0 {
		return api.HistoryImported{}, nil
	}
	h.Board.Drain(ctx) // so that what hooks have spooled comes before its twins
	slices.SortFunc(files, func(a, b file) int { return a.modified.Compare(b.modified) })
	w := writer{
		History: h, how: how, total: len(files),
		projects: map[string]string{}, processes: map[string][]host.Process{}, changed: map[string]bool{},
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	pieces := make(chan piece, 2*maxReaders)
	go func() {
		defer close(pieces)
		if err := h.readEach(ctx, files, how.again, pieces); err != nil {
			stop(err)
		}
	}()
	if err := w.writeAll(ctx, pieces); err != nil {
		stop(err)
	}
	for range pieces { // until the readers have ended
		continue
	}
	w.report.Sessions = len(w.changed)
	return w.report, context.Cause(ctx)
}

func (h *History) readEach(ctx context.Context, files []file, again bool, pieces chan<- piece) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(min(max(runtime.GOMAXPROCS(0)-1, 1), maxReaders))
	send := func(p piece) error {
		select {
		case pieces <- p:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	for _, f := range files {
		readers.Go(func() error { return h.readFile(ctx, f, again, send) })
	}
	return readers.Wait()
}

// writer stores the pieces of one pass.
type writer struct {
	*History
	how   pass
	total int

	projects    map[string]string         // by folder
	processes   map[string][]host.Process // by agent
	changed     map[string]bool           // the sessions that got new events
	report      api.HistoryImported
	publishedAt time.Time
}

func (w *writer) writeAll(ctx context.Context, pieces <-chan piece) error {
	defer w.publish()
	var batch []piece
	bytes := 0
	unindexed := 0
	for p := range pieces {
		batch = append(batch, p)
		bytes += p.bytes + rowBytes
		if bytes < batchBytes {
			continue
		}
		if err := w.write(ctx, batch); err != nil {
			return err
		}
		unindexed += bytes
		batch = nil
		bytes = 0
		if unindexed >= unindexedBytes {
			unindexed = 0
			if err := w.Index.Update(ctx); err != nil {
				return err
			}
		}
	}
	if err := w.write(ctx, batch); err != nil {
		return err
	}
	return w.Index.Update(ctx)
}

// write stores some pieces in one transaction, so that no transcript counts as read before its events are stored.
func (w *writer) write(ctx context.Context, batch []piece) error {
	for _, p := range batch {
		for i := range p.stretches {
			if err := w.place(ctx, &p.stretches[i]); err != nil {
				return err
			}
		}
	}
	err := w.Store.Write(ctx, func(tx *store.Tx) error {
		for _, p := range batch {
			if err := w.writePiece(ctx, tx, p); err != nil {
				return err
			}
		}
		return nil
	})
	if time.Since(w.publishedAt) > publishInterval {
		w.publish()
	}
	return err
}

// publish has the console read the sessions and the progress again.
func (w *writer) publish() {
	w.publishedAt = time.Now()
	w.Feed.Publish(op.TopicSessions)
	if w.how.isAsked {
		w.progress.Store(&api.Progress{Done: w.report.Transcripts, Total: w.total})
		w.Feed.Publish(op.TopicStatus)
	}
}

func (w *writer) writePiece(ctx context.Context, tx *store.Tx, p piece) error {
	for _, stretch := range p.stretches {
		added, err := w.Board.AddTranscribed(ctx, tx, stretch)
		if err != nil {
			return err
		}
		if added > 0 {
			w.changed[stretch.Session] = true
			w.report.Events += added
		}
	}
	if p.last == nil {
		return nil
	}

	w.report.Transcripts++
	w.report.SkippedLines += p.last.newlySkipped
	if p.last.problem != "" {
		w.report.Unreadable = append(w.report.Unreadable, p.last.problem)
	}
	p.last.Cursor = w.Board.Filter.WithoutRedacted(p.last.Cursor)
	return tx.PutTranscript(p.last.Transcript)
}

// place gives a stretch its project, and its agent's process if the session may still be running.
func (w *writer) place(ctx context.Context, stretch *session.Transcribed) error {
	stretch.Folder = memory.Clean(stretch.Folder)
	project, isKnown := w.projects[stretch.Folder]
	if !isKnown {
		var err error
		if project, err = w.Memory.RegisterPastFolder(ctx, stretch.Folder); err != nil {
			return err
		}
		w.projects[stretch.Folder] = project
	}
	stretch.Project = project

	if time.Since(stretch.Last) > memory.IdleLimit {
		return nil
	}
	if _, hasLooked := w.processes[stretch.Agent]; !hasLooked {
		agent, _ := all.Named[host.Interactive](stretch.Agent)
		w.processes[stretch.Agent] = host.ProcessesOf(agent)
	}
	for _, process := range w.processes[stretch.Agent] {
		if process.MayHave(stretch.Folder, stretch.Last) {
			stretch.PID = process.PID
		}
	}
	return nil
}
