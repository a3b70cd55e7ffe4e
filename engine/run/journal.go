package run

import (
	"context"
	"runtime"
	"time"

	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/engine/receipt"
	"mimir/engine/secret"
	"mimir/store"
)

// faultPause is the wait before a failed write of the log is tried again.
const faultPause = time.Second

// journal is how much of a run is on disk. The log is written behind the
// scheduler, so that entries made during one commit share the next.
type journal struct {
	written  int
	last     store.Tag // the end of its chain
	progress store.Progress
	closure  *receipt.Closure // if this process sealed it
	flushing bool
	fault    error // of the last write
}

func (r *run) unwritten() bool {
	return r.journal.written < len(r.entries) || r.driven && r.journal.progress != r.progress()
}

func (r *run) flush() {
	if !r.journal.flushing && r.unwritten() {
		r.journal.flushing = true
		r.manager.goroutines.Go(r.writeBehind)
	}
}

func (r *run) writeBehind() {
	runtime.Gosched() // so that the steps which can end at once share this write
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.unwritten() {
		b := r.nextBatch()
		r.mu.Unlock()
		b.sign()
		err := r.manager.Store.Write(context.Background(), b.write)
		r.mu.Lock()
		if err != nil && r.journal.fault == nil {
			r.manager.Log.Error("cannot write a run's log", "run", r.record.ID, "error", err)
		}
		if r.journal.fault = err; err == nil {
			r.journal.written, r.journal.last, r.journal.progress, r.journal.closure = b.length, b.last, b.record.Progress, b.closure
		}
		r.notify()
		r.manager.Feed.Publish(op.TopicRuns)
		if err != nil && !r.pauseAfterFault() {
			break
		}
	}
	if r.journal.flushing = false; r.journal.progress.Status.Ended() {
		r.manager.retire(r)
	}
}

// pauseAfterFault reports whether to try again, which a stopping owner does not.
func (r *run) pauseAfterFault() bool {
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-time.After(faultPause):
		return true
	case <-r.manager.stopping:
		return false
	}
}

// batch is the part of a log that goes into one write.
type batch struct {
	notary    *receipt.Notary
	filter    *secret.Filter
	record    store.Run
	entries   []entry
	subgraphs map[string]*graph.Plan
	length    int // of the log after it
	last      store.Tag
	signed    []store.Entry
	closure   *receipt.Closure
}

func (r *run) nextBatch() *batch {
	b := &batch{
		notary: r.manager.Notary, filter: r.manager.Filter, record: r.record, entries: r.entries[r.journal.written:], subgraphs: map[string]*graph.Plan{},
		length: len(r.entries), last: r.journal.last,
	}
	b.record.Progress = r.progress()
	for _, e := range b.entries {
		if e.text.Version != "" {
			b.subgraphs[e.text.Version] = r.plans[e.text.Version]
		}
	}
	return b
}

// sign needs no lock, and keeps the encoding and the hashing off the store's one writer.
func (b *batch) sign() {
	b.signed = make([]store.Entry, len(b.entries))
	for i, e := range b.entries {
		b.signed[i] = e.encode(b.length-len(b.entries)+i, b.filter)
	}
	b.last = b.notary.Link(b.last, b.signed)
}

// write stores the batch. A run that ends gets its receipt in the same commit.
func (b *batch) write(tx *store.Tx) (err error) {
	for _, plan := range b.subgraphs {
		if err := tx.PinSpec(b.record.Number, specOf(plan)); err != nil {
			return err
		}
	}
	if err := tx.AppendEntries(b.record.Number, b.signed, b.record.Progress); err != nil || !b.record.Status.Ended() {
		return err
	}
	b.closure, err = b.notary.Seal(tx, b.record, b.length, b.last)
	return err
}

func specOf(plan *graph.Plan) store.Spec {
	return store.Spec{Version: plan.Version, Shape: plan.Shape, JSON: plan.JSON}
}

// sync returns once the log so far is on disk, however long a fault lasts.
func (r *run) sync(ctx context.Context) error {
	r.mu.Lock()
	length := len(r.entries)
	r.mu.Unlock()
	return r.await(ctx, func() bool { return r.journal.written >= length })
}

// confirm is sync for a caller who would rather hear of a fault than wait it out.
func (r *run) confirm(ctx context.Context) error {
	r.mu.Lock()
	length := len(r.entries)
	r.mu.Unlock()
	var fault error
	err := r.await(ctx, func() bool {
		if r.journal.written >= length {
			return true
		}
		fault = r.journal.fault
		return fault != nil
	})
	if fault != nil {
		return op.Transientf(op.CodeInternal, "the run's log cannot be written, and Mimir keeps trying: %v", fault)
	}
	return err
}

// await returns once reached, which is called under the lock, is true.
func (r *run) await(ctx context.Context, reached func() bool) error {
	for {
		r.mu.Lock()
		seen, done := r.changed.Revision(), reached()
		r.mu.Unlock()
		if done {
			return nil
		}
		if r.changed.Wait(ctx, seen); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}
