package embedding

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// batch is some slots of a queue. It has a text and a vector for each of their passages, at the same index.
// A vector's Packed is nil until it is made.
type batch struct {
	lastSlot int // zero if the batch is empty
	records  []int64
	vectors  []store.Vector
	texts    []string
}

// readBatch returns a batch from the slots that listSlots gives.
func (e *Embedder) readBatch(
	ctx context.Context, listSlots func(store.View) ([]store.Queued, error),
) (b batch, _ error) {
	err := e.Store.Snapshot(ctx, func(view store.View) error {
		slots, err := listSlots(view)
		if err != nil {
			return err
		}
		b, err = e.batchOf(ctx, view, slots)
		return err
	})
	if err != nil {
		return batch{}, err
	}
	return b, nil
}

// batchOf reads the passages of as many slots as fit in a batch, and of one slot at least. A passage that its record
// had before keeps its stored vector.
func (e *Embedder) batchOf(ctx context.Context, view store.View, slots []store.Queued) (b batch, err error) {
	var record store.Record
	for i, slot := range slots {
		if record.ID != slot.Record {
			if record, err = view.Record(ctx, slot.Record); err != nil {
				return b, err
			}
		}
		passages := search.Passages(record, slot.Span)
		if i > 0 && len(b.texts)+len(passages) > e.batchSize { // a long note must not hold back the notes before it
			break
		}
		if i == 0 || slots[i-1].Record != record.ID {
			b.records = append(b.records, record.ID)
		}
		for _, text := range passages {
			digest := sha256.Sum256([]byte(text))
			packed, _ := view.VectorOf(ctx, record.ID, digest[:16]) // if this fails, the vector is made again
			b.vectors = append(b.vectors, store.Vector{Slot: slot.Slot, Digest: digest[:16], Packed: packed})
			b.texts = append(b.texts, e.prefixes().passage+text)
		}
		b.lastSlot = slot.Slot
	}
	return b, nil
}

// embedAndStore makes a batch's missing vectors. It stores them in one transaction with the position in the queue, so
// that a crash loses none.
func (e *Embedder) embedAndStore(ctx context.Context, b batch, state store.Embedding) error {
	if b.lastSlot == 0 {
		return nil
	}
	if err := e.embedMissing(ctx, b); err != nil {
		return err
	}
	if size := int(e.dimensions.Load()); size != 0 && size != state.Dimensions {
		if state.Dimensions != 0 {
			return nil // the model has changed, and the next step starts again
		}
		state.Dimensions = size
	}

	vectors := slices.DeleteFunc(b.vectors, func(v store.Vector) bool { return len(v.Packed) == 0 })
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.SetEmbedding(state); err != nil {
			return err
		}
		return tx.PutVectors(vectors, b.records, b.lastSlot)
	})
}

func (e *Embedder) embedMissing(ctx context.Context, b batch) error {
	var missing []int
	for i, v := range b.vectors {
		if v.Packed == nil {
			missing = append(missing, i)
		}
	}
	for indexes := range slices.Chunk(missing, e.batchSize) {
		texts := make([]string, len(indexes))
		for n, i := range indexes {
			texts[n] = b.texts[i]
		}
		made, err := e.embedAll(ctx, texts)
		if err != nil {
			return err
		}
		for n, i := range indexes {
			b.vectors[i].Packed = search.Pack(made[n])
		}
	}
	return nil
}

// embedAll embeds texts in one call, and adapts the batch size to how long that took.
func (e *Embedder) embedAll(ctx context.Context, texts []string) ([][]float32, error) {
	began := time.Now()
	vectors, err := e.call(ctx, texts...)
	if err != nil {
		return e.embedOneByOne(ctx, texts, err)
	}
	textsPerBatchTime := int(batchTime * time.Duration(len(texts)) / max(time.Since(began), 1))
	e.batchSize = max(1, min(textsPerBatchTime, 2*e.batchSize, maxBatchSize))
	return vectors, nil
}

// embedOneByOne retries the texts of a call that failed with lastErr. A text that a working model will not take gets
// no vector, so that it cannot block the rest.
func (e *Embedder) embedOneByOne(ctx context.Context, texts []string, lastErr error) ([][]float32, error) {
	const tries = 3
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		for try := 0; vectors[i] == nil && try < tries; try++ {
			if !mayBeCausedByText(lastErr) {
				return nil, lastErr
			}
			if _, err := e.call(ctx, probeText); err != nil {
				return nil, err
			}
			if made, err := e.call(ctx, text); err == nil {
				vectors[i] = made[0]
			} else {
				lastErr = err
				text = strings.ToValidUTF8(text[:len(text)/2+1], "") // in case it was too long
			}
		}
		if vectors[i] == nil {
			e.refused.Add(1)
		}
	}
	return vectors, nil
}

func mayBeCausedByText(err error) bool {
	return op.HasCode(err, api.CodeProvider) ||
		op.HasCode(err, api.CodePromptTooLong) ||
		op.HasCode(err, api.CodeStreamBroken)
}

func (e *Embedder) call(ctx context.Context, texts ...string) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	vectors, err := e.Embed(ctx, e.Model, texts)
	if err == nil {
		e.dimensions.Store(int64(len(vectors[0])))
		e.setProblem(nil)
	}
	return vectors, err
}

// setProblem records what last went wrong, or with nil that a call has succeeded.
func (e *Embedder) setProblem(problem error) {
	e.mu.Lock()
	changed := (problem == nil) != (e.problem == nil)
	if !errors.Is(problem, context.Canceled) {
		e.problem = problem
		e.failedAt = time.Now()
	}
	e.mu.Unlock()
	if changed {
		e.Feed.Publish(op.TopicStatus)
	}
}

// Forget drops the cached questions and has the sketches rebuilt. It is called after some text was erased.
func (e *Embedder) Forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.questions = nil
	e.sketchesStale.Store(true)
}
