// Package embedding makes the vectors of records in the background, and the vector of a question on demand.
// No write waits for it, and no search waits long.
package embedding

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// batchTime is about how long a batch should take, since Ollama makes a question wait behind it.
	batchTime      = 400 * time.Millisecond
	firstBatchSize = 4
	maxBatchSize   = 64
	// deletedPerWrite keeps a change of model from holding up other writes.
	deletedPerWrite = 1000
	// callTimeout leaves room to load a model.
	callTimeout     = 2 * time.Minute
	sweepInterval   = 10 * time.Minute
	firstRetryDelay = 250 * time.Millisecond
	maxRetryDelay   = 10 * time.Second
	// probeText is embedded to learn whether the model works, and the size of its vectors.
	probeText = "ready"
)

// Embedder embeds the records of one store with one model. With no Model it does nothing.
//
// Run takes slots from the store's queues in order, notes before files. When the queues are empty it sweeps: it tries
// again the slots that it passed without getting a vector.
type Embedder struct {
	Store *store.Store
	Feed  *op.Feed
	Model string
	Embed func(ctx context.Context, model string, texts []string) ([][]float32, error)

	sketches search.Sketches
	// sketchesStale says that the sketches hold a vector that is gone.
	sketchesStale atomic.Bool
	// dimensions is the size of the last vector that the model gave.
	dimensions atomic.Int64
	// refused counts the texts that the model would not take. A sweep counts them anew, and until it ends,
	// refusedBefore keeps the earlier count.
	refused, refusedBefore atomic.Int64
	long                   longBacklog

	// Only Run's goroutine uses these.
	batchSize     int
	lastSweptSlot int // zero unless a sweep is under way
	nextSweep     time.Time

	// mu guards the fields below. It is never held during a call to the model.
	mu        sync.Mutex
	runCtx    context.Context // nil until Run
	problem   error
	failedAt  time.Time
	questions map[string]*question
}

// identity returns the model's name without ":latest", since Ollama has both names for one model.
func (e *Embedder) identity() string { return strings.TrimSuffix(e.Model, ":latest") }

// Run embeds what is queued, and whatever is queued later, until ctx is done.
func (e *Embedder) Run(ctx context.Context) {
	if e.Model == "" {
		return
	}
	e.mu.Lock()
	e.runCtx = ctx
	e.mu.Unlock()

	e.batchSize = firstBatchSize
	retryDelay := firstRetryDelay
	for ctx.Err() == nil {
		_, seen := e.Feed.Wait(ctx, 0)
		worked, err := e.step(ctx)
		switch {
		case err != nil:
			e.setProblem(err)
			select {
			case <-ctx.Done():
			case <-time.After(retryDelay):
			}
			retryDelay = min(2*retryDelay, maxRetryDelay)
			e.batchSize = 1
		case worked:
			retryDelay = firstRetryDelay
			e.Feed.Publish(op.TopicStatus)
		default:
			e.awaitWrite(ctx, seen)
		}
	}
}

// awaitWrite waits until memory changes, or the next sweep is due.
func (e *Embedder) awaitWrite(ctx context.Context, seen int64) {
	ctx, cancel := context.WithDeadline(ctx, e.nextSweep)
	defer cancel()
	var topics []op.Topic
	for ctx.Err() == nil && !slices.Contains(topics, op.TopicMemory) {
		topics, seen = e.Feed.Wait(ctx, seen)
	}
}

// step does one piece of work, such as embedding a batch, and reports whether there was any.
func (e *Embedder) step(ctx context.Context) (worked bool, _ error) {
	state, err := e.Store.Embedding(ctx)
	if err != nil {
		return false, err
	}

	// A name can come to stand for another model, which shows only in the size of its vectors.
	size := int(e.dimensions.Load())
	if state.Model != e.identity() || (size != 0 && size != state.Dimensions) {
		if size == 0 && state.Dimensions != 0 {
			// Check that the new model works first, so that a mistyped name does not delete the stored vectors.
			_, err := e.call(ctx, probeText)
			return true, err
		}
		e.sketchesStale.Store(true)
		return true, e.switchModel(ctx, size)
	}

	if err := e.sketches.Sync(ctx, e.Store.View, e.sketchesStale.Swap(false)); err != nil {
		e.sketchesStale.Store(true)
		return false, err
	}
	for _, queue := range []store.Queue{store.NotesQueue, store.FilesQueue} {
		b, err := e.readBatch(ctx, func(view store.View) ([]store.Queued, error) {
			return view.Queued(ctx, queue, state.Done[queue], e.batchSize)
		})
		if err != nil {
			return true, err
		}
		if b.lastSlot > 0 {
			state.Done[queue] = b.lastSlot
			return true, e.embedAndStore(ctx, b, state)
		}
	}
	return e.sweep(ctx, state)
}

// switchModel deletes some of the old vectors, and names the new model once none is left. Until then the store
// names no model, so that no search uses the rest, and whichever model comes after a crash starts afresh.
func (e *Embedder) switchModel(ctx context.Context, dimensions int) error {
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		more, err := tx.DeleteVectors(deletedPerWrite)
		if err != nil {
			return err
		}
		if more {
			return tx.SetEmbedding(store.Embedding{})
		}
		return tx.SetEmbedding(store.Embedding{Model: e.identity(), Dimensions: dimensions})
	})
}

// sweep retries the next few slots that were passed without a vector. A sweep through all of them runs at the start,
// and again after each sweepInterval.
func (e *Embedder) sweep(ctx context.Context, state store.Embedding) (worked bool, _ error) {
	if time.Now().Before(e.nextSweep) {
		return false, nil
	}
	if e.lastSweptSlot == 0 {
		e.refusedBefore.Store(max(e.refusedBefore.Load(), e.refused.Load()))
		e.refused.Store(0)
	}

	b, err := e.readBatch(ctx, func(view store.View) ([]store.Queued, error) {
		return view.MissedByQueue(ctx, state, e.lastSweptSlot, e.batchSize)
	})
	if err != nil {
		return true, err
	}
	if err := e.embedAndStore(ctx, b, state); err != nil {
		return true, err
	}

	e.lastSweptSlot = b.lastSlot
	if b.lastSlot == 0 {
		e.nextSweep = time.Now().Add(sweepInterval)
		e.refusedBefore.Store(0)
	}
	return b.lastSlot > 0, nil
}
