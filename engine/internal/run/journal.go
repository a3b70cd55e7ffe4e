package run

import (
	"context"
	"runtime"
	"time"

	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/op"
	"mimir/store"
)

// faultPause is the wait before a failed write of the log is tried again.
const faultPause = time.Second

// journal is how much of a run is on disk. The log is written behind the
// scheduler, so that entries made during one commit share the next.
type journal struct {
	written int
	// pending holds the entries after those.
	pending       []*entry
	pendingMemory int
	// due is how much must be written before any step starts.
	due      int
	last     store.Tag // the end of its chain
	progress store.Progress
	closure  *receipt.Closure // if this process sealed it
	flushing bool
	fault    error // of the last write
}

func (j *journal) isBehind() bool { return j.written < j.due || j.pendingMemory > maxUnwrittenMemory }

func (r *run) unwritten() bool {
	return r.journal.written < r.length || r.driven && r.journal.progress != r.progress()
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
		b := r.nextBatch(0, r.journal.last)
		r.mu.Unlock()
		err := r.manager.store(b)
		r.mu.Lock()
		if err != nil && r.journal.fault == nil {
			r.manager.Log.Error("cannot write a run's log", "run", r.record.ID, "error", err)
		}
		r.journal.fault = err
		if err == nil {
			r.noteWritten(b)
		}
		if r.stalled && !r.journal.isBehind() {
			r.stalled = false
			r.settle()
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

// store signs and writes a batch. Encoding takes several times a text's size, so only one large batch is at it.
func (m *Manager) store(b *batch) error {
	if b.memory > 2*batchMemory {
		m.largeBatch.Lock()
		defer m.largeBatch.Unlock()
	}
	b.sign()
	return m.Store.Write(context.Background(), b.write)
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

// batchMemory is about how much text goes into one write, so that other writers get their turn.
const batchMemory = 4 << 20

// batch is the part of a log that goes into one write.
type batch struct {
	notary    *receipt.Notary
	filter    *secret.Filter
	record    store.Run
	entries   []*entry // until they are signed
	subgraphs map[string]*graph.Plan
	memory    int
	length    int // of the log after it
	last      store.Tag
	signed    []store.Entry
	places    []logPlace    // of the entries, but for the run's number
	draft     receipt.Draft // if the run ends with this batch
	closure   *receipt.Closure
	shares    []Share
	spending  store.Spending
}

// nextBatch takes pending entries, from an index on. last is the end of the chain before them.
func (r *run) nextBatch(from int, last store.Tag) *batch {
	b := &batch{
		notary: r.manager.Notary, filter: r.manager.Filter, record: r.record, subgraphs: map[string]*graph.Plan{}, last: last,
		shares: r.drawsOn, spending: r.spending(),
	}
	pending := r.journal.pending[from:]
	b.entries = make([]*entry, 0, min(len(pending), batchMemory/textMemory))
	for len(b.entries) < len(pending) && b.memory < batchMemory {
		e := pending[len(b.entries)]
		if e.text.place != (logPlace{}) { // a fork's, which its parent has stored
			e = new(*e)
			e.text = new(r.cache.load(e.text))
		}
		if e.text.Version != "" {
			b.subgraphs[e.text.Version] = r.plans[e.text.Version]
		}
		b.entries = append(b.entries, e)
		b.memory += textMemory + max(e.text.memory, e.text.bytes)
	}
	b.length = r.journal.written + from + len(b.entries)
	b.record.Progress = r.journal.progress
	if b.length == r.length {
		b.record.Progress = r.progress()
	}
	return b
}

// sign needs no lock, and keeps the encoding and the hashing off the store's one writer.
func (b *batch) sign() {
	b.signed = make([]store.Entry, len(b.entries))
	b.places = make([]logPlace, len(b.entries))
	for i, e := range b.entries {
		seq := b.length - len(b.entries) + i
		b.signed[i] = e.encode(seq, b.filter)
		b.places[i] = placeOf(0, seq, b.signed[i].Payload.Body)
	}
	b.entries = nil
	b.last = b.notary.Link(b.last, b.signed)
	if b.record.Status.Ended() {
		b.draft = b.notary.Draft(b.record, b.length, b.last)
	}
}

// noteWritten moves the journal past a batch that is on disk.
func (r *run) noteWritten(b *batch) {
	j := &r.journal
	for i, place := range b.places {
		place.run = r.record.Number
		r.cache.stored(j.pending[i].text, place)
		j.pendingMemory -= j.pending[i].text.memory
	}
	clear(j.pending[:len(b.places)])
	j.pending = j.pending[len(b.places):]
	j.written = b.length
	j.last = b.last
	j.progress = b.record.Progress
	j.closure = b.closure
}

// write stores the batch. A run that ends gets its receipt in the same commit.
func (b *batch) write(tx *store.Tx) (err error) {
	for _, plan := range b.subgraphs {
		if err := tx.PinSpec(b.record.Number, specOf(plan)); err != nil {
			return err
		}
	}
	for _, share := range b.shares {
		if err := tx.PutSpending(share.RunID, b.record.ID, share.charged(b.spending)); err != nil {
			return err
		}
	}
	if err := tx.AppendEntries(b.record.Number, b.signed, b.record.Progress); err != nil || !b.record.Status.Ended() {
		return err
	}
	b.closure, err = b.notary.Seal(tx, b.record.Number, b.draft)
	return err
}

func specOf(plan *graph.Plan) store.Spec {
	return store.Spec{Version: plan.Version, Shape: plan.Shape, JSON: plan.JSON}
}

// sync returns once the log so far is on disk, however long a fault lasts.
func (r *run) sync(ctx context.Context) error {
	r.mu.Lock()
	length := r.length
	r.mu.Unlock()
	return r.await(ctx, func() bool { return r.journal.written >= length })
}

// confirm is sync for a caller who would rather hear of a fault than wait it out.
func (r *run) confirm(ctx context.Context) error {
	r.mu.Lock()
	length := r.length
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
