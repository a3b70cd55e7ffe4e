// Package embedding gives records their vectors in the background, and questions
// theirs at once. No write waits for it, and no search waits long.
package embedding

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// A batch is sized to take about this long, since Ollama makes a question wait behind it.
	batchTime = 400 * time.Millisecond
	mostBatch = 64
	// deletedPerWrite keeps a change of model from holding up other writes.
	deletedPerWrite = 1000
	// callTimeout leaves room to load a model.
	callTimeout           = 2 * time.Minute
	resweep               = 10 * time.Minute
	firstRetry, lastRetry = 250 * time.Millisecond, 10 * time.Second
)

// Embedder is the embedding of one store by one model. With none named it does nothing.
type Embedder struct {
	Store *store.Store
	Feed  *op.Feed
	Model string
	Embed func(ctx context.Context, model string, texts []string) ([][]float32, error)

	sketches search.Sketches
	// stale says that the sketches hold something that is gone.
	stale atomic.Bool
	// dimensions is the size of the last vector that the model gave.
	dimensions atomic.Int64
	// refusedBefore stands while a sweep counts anew.
	refused, refusedBefore atomic.Int64
	batch                  int
	swept                  int // the last slot of the sweep that is under way
	sweepAt                time.Time
	long                   longBacklog

	mu        sync.Mutex
	life      context.Context // of Run
	problem   error
	failedAt  time.Time
	questions map[string]*question
}

// identity takes Ollama's two names of one model for the same.
func (e *Embedder) identity() string { return strings.TrimSuffix(e.Model, ":latest") }

// Run works through the queues, and through whatever joins them, until ctx is done.
func (e *Embedder) Run(ctx context.Context) {
	if e.Model == "" {
		return
	}
	e.mu.Lock()
	e.life, e.batch = ctx, 4
	e.mu.Unlock()
	for retry := firstRetry; ctx.Err() == nil; {
		_, seen := e.Feed.Wait(ctx, 0)
		switch worked, err := e.step(ctx); {
		case err != nil:
			e.note(err)
			select {
			case <-ctx.Done():
			case <-time.After(retry):
			}
			retry, e.batch = min(2*retry, lastRetry), 1
		case worked:
			retry = firstRetry
			e.Feed.Publish(op.TopicStatus)
		default:
			e.awaitWrite(ctx, seen)
		}
	}
}

func (e *Embedder) awaitWrite(ctx context.Context, seen int64) {
	ctx, cancel := context.WithDeadline(ctx, e.sweepAt)
	defer cancel()
	for topics := []op.Topic{}; ctx.Err() == nil && !slices.Contains(topics, op.TopicMemory); {
		topics, seen = e.Feed.Wait(ctx, seen)
	}
}

// step embeds one batch, and reports whether there was any.
func (e *Embedder) step(ctx context.Context) (worked bool, _ error) {
	state, err := e.Store.Embedding(ctx)
	if err != nil {
		return false, err
	}
	// A name can come to stand for another model, which shows only in its size.
	if size := int(e.dimensions.Load()); state.Model != e.identity() || size != 0 && size != state.Dimensions {
		if size == 0 && state.Dimensions != 0 { // a mistyped name must not cost the vectors that there are
			_, err := e.call(ctx, "ready")
			return true, err
		}
		e.stale.Store(true)
		return true, e.switchModel(ctx, size)
	}
	if err := e.sketches.Sync(ctx, e.Store.View, e.stale.Swap(false)); err != nil {
		e.stale.Store(true)
		return false, err
	}
	for _, queue := range []store.Queue{store.NotesQueue, store.FilesQueue} {
		next, err := e.next(ctx, func(view store.View) ([]store.Queued, error) {
			return view.Queued(ctx, queue, state.Done[queue], e.batch)
		})
		if err != nil {
			return true, err
		} else if next.last > 0 {
			state.Done[queue] = next.last
			return true, e.finish(ctx, next, state)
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

// sweep tries again the next few slots that were passed with no vector. It goes through them at the start, and then now and again.
func (e *Embedder) sweep(ctx context.Context, state store.Embedding) (worked bool, _ error) {
	if time.Now().Before(e.sweepAt) {
		return false, nil
	}
	if e.swept == 0 {
		e.refusedBefore.Store(max(e.refusedBefore.Load(), e.refused.Load()))
		e.refused.Store(0)
	}
	next, err := e.next(ctx, func(view store.View) ([]store.Queued, error) { return view.Passed(ctx, state, e.swept, e.batch) })
	if err == nil {
		err = e.finish(ctx, next, state)
	}
	if err != nil {
		return true, err
	}
	if e.swept = next.last; next.last == 0 {
		e.sweepAt = time.Now().Add(resweep)
		e.refusedBefore.Store(0)
	}
	return next.last > 0, nil
}

// work is some slots of a queue, with a vector to be for each of their passages.
type work struct {
	last    int
	records []int64
	vectors []store.Vector
	texts   []string
}

// next takes from the store the vector of each passage that a record had before.
func (e *Embedder) next(ctx context.Context, due func(store.View) ([]store.Queued, error)) (w work, _ error) {
	err := e.Store.Snapshot(ctx, func(view store.View) error {
		slots, err := due(view)
		var record store.Record
		for i := 0; i < len(slots) && err == nil; i++ {
			if record.ID != slots[i].Record {
				if record, err = view.Record(ctx, slots[i].Record); err != nil {
					break
				}
			}
			passages := search.Passages(record, slots[i].Span)
			if i > 0 && len(w.texts)+len(passages) > e.batch { // a long note must not hold back those before it
				break
			}
			if i == 0 || slots[i-1].Record != record.ID {
				w.records = append(w.records, record.ID)
			}
			for _, text := range passages {
				digest := sha256.Sum256([]byte(text))
				had, _ := view.VectorOf(ctx, record.ID, digest[:16]) // or else it is made again
				w.vectors, w.texts = append(w.vectors, store.Vector{Slot: slots[i].Slot, Digest: digest[:16], Packed: had}), append(w.texts, e.cues().passage+text)
			}
			w.last = slots[i].Slot
		}
		return err
	})
	if err != nil {
		return work{}, err
	}
	return w, nil
}

// finish stores the vectors together with the place in the queue, so that a crash loses none.
func (e *Embedder) finish(ctx context.Context, w work, state store.Embedding) error {
	if w.last == 0 {
		return nil
	}
	var lacking []int
	for i, v := range w.vectors {
		if v.Packed == nil {
			lacking = append(lacking, i)
		}
	}
	for some := range slices.Chunk(lacking, e.batch) {
		texts := make([]string, len(some))
		for n, i := range some {
			texts[n] = w.texts[i]
		}
		made, err := e.embedAll(ctx, texts)
		if err != nil {
			return err
		}
		for n, i := range some {
			w.vectors[i].Packed = search.Pack(made[n])
		}
	}
	if size := int(e.dimensions.Load()); size != 0 && size != state.Dimensions {
		if state.Dimensions != 0 {
			return nil // the next step starts again
		}
		state.Dimensions = size
	}
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.SetEmbedding(state); err != nil {
			return err
		}
		return tx.PutVectors(slices.DeleteFunc(w.vectors, func(v store.Vector) bool { return len(v.Packed) == 0 }), w.records, w.last)
	})
}

// embedAll gives no vector for a text that a working model will not take, so that one cannot block the rest.
func (e *Embedder) embedAll(ctx context.Context, texts []string) ([][]float32, error) {
	began := time.Now()
	vectors, err := e.call(ctx, texts...)
	if err == nil {
		e.batch = max(1, min(int(batchTime*time.Duration(len(texts))/max(time.Since(began), 1)), 2*e.batch, mostBatch))
		return vectors, nil
	}
	vectors = make([][]float32, len(texts))
	for i, text := range texts {
		const tries = 3 // each with half of the text, in case it was too long
		for try := 0; vectors[i] == nil && try < tries; try, text = try+1, strings.ToValidUTF8(text[:len(text)/2+1], "") {
			if !mayBeTheText(err) {
				return nil, err
			}
			if _, down := e.call(ctx, "ready"); down != nil {
				return nil, down
			}
			if one, failed := e.call(ctx, text); failed == nil {
				vectors[i] = one[0]
			} else {
				err = failed
			}
		}
		if vectors[i] == nil {
			e.refused.Add(1)
		}
	}
	return vectors, nil
}

func mayBeTheText(err error) bool {
	return op.HasCode(err, api.CodeProvider) || op.HasCode(err, api.CodePromptTooLong) || op.HasCode(err, api.CodeStreamBroken)
}

func (e *Embedder) call(ctx context.Context, texts ...string) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	vectors, err := e.Embed(ctx, e.Model, texts)
	if err == nil {
		e.dimensions.Store(int64(len(vectors[0])))
		e.note(nil)
	}
	return vectors, err
}

// note keeps what last went wrong, until a call succeeds.
func (e *Embedder) note(problem error) {
	e.mu.Lock()
	changed := (problem == nil) != (e.problem == nil)
	if !errors.Is(problem, context.Canceled) {
		e.problem, e.failedAt = problem, time.Now()
	}
	e.mu.Unlock()
	if changed {
		e.Feed.Publish(op.TopicStatus)
	}
}

// Forget drops what it holds in memory, after some text was erased.
func (e *Embedder) Forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.questions = nil
	e.stale.Store(true)
}
