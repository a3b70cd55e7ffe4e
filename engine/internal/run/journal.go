package run

import (
	"context"
	"runtime"
	"time"

	"mimir/engine/internal/run/receipt"
	"mimir/engine/op"
	"mimir/store"
)

// faultPause is the wait before a failed write of the log is tried again.
const faultPause = time.Second

// journal tracks how much of a run's log is on disk. The log is written behind the scheduler, so that the entries
// made during one commit share the next.
//
// The run's lock guards the journal. Each entry of the history is either written or pending, so written plus
// len(pending) is the length of the log. The journal is in one of three states:
//
//   - Idle: flushing is false. The next call of flush starts a writer if there is anything to write.
//   - Writing: flushing is true, and exactly one goroutine is in writeBehind. It releases the lock while it signs and
//     commits a batch, so entries may be appended meanwhile. The entries of the batch stay pending until the commit
//     has succeeded.
//   - Failing: as writing, and fault is set. The writer tries again after each faultPause, until it succeeds or the
//     owner stops.
//
// Whoever must not act before an entry is on disk calls sync or syncOrFail.
type journal struct {
	written       int      // how many entries are on disk
	pending       []*entry // the entries after those
	pendingMemory int
	due           int                 // how many entries must be on disk before any step starts
	last          store.Tag           // the signature of the last entry on disk, onto which the next is chained
	progress      store.Progress      // as the store has it
	seal          *receipt.SealResult // set if this process wrote the run's receipt
	flushing      bool
	fault         error // why the last write failed
}

// isBehind reports whether new steps must wait for the disk.
func (j *journal) isBehind() bool { return j.written < j.due || j.pendingMemory > maxUnwrittenMemory }

// hasUnwritten reports whether the store lacks an entry, or has out-of-date progress.
func (r *run) hasUnwritten() bool {
	return r.journal.written < r.length || (r.driven && r.journal.progress != r.progress())
}

// flush starts a writer, unless there is one already or nothing to write. It does not wait.
func (r *run) flush() {
	if !r.journal.flushing && r.hasUnwritten() {
		r.journal.flushing = true
		r.manager.goroutines.Go(r.writeBehind)
	}
}

// writeBehind writes batches until the store is up to date. It runs in its own goroutine, and takes the run's lock.
func (r *run) writeBehind() {
	runtime.Gosched() // so that the steps which can end at once share this write
	r.mu.Lock()
	defer r.mu.Unlock()

	for r.hasUnwritten() {
		b := r.nextBatch(0, r.journal.last)
		r.mu.Unlock()
		err := r.manager.writeBatch(b)
		r.mu.Lock()

		if err != nil && r.journal.fault == nil {
			r.manager.Log.Error("cannot write a run's log", "run", r.record.ID, "error", err)
		}
		r.journal.fault = err
		if err == nil {
			r.noteWritten(b)
		}
		if r.waitsForDisk && !r.journal.isBehind() {
			r.waitsForDisk = false
			r.reconcile()
		}
		r.notify()
		r.manager.Feed.Publish(op.TopicRuns)
		if err != nil && !r.pauseAfterFault() {
			break
		}
	}

	r.journal.flushing = false
	if r.journal.progress.Status.Ended() {
		r.manager.retire(r)
	}
}

// pauseAfterFault waits, with the run's lock released meanwhile. It reports whether to try again, which an owner
// that is stopping does not.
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

// noteWritten moves the journal past a batch that is on disk.
func (r *run) noteWritten(b *batch) {
	j := &r.journal
	for i, location := range b.locations {
		location.run = r.record.Number
		r.cache.stored(j.pending[i].text, location)
		j.pendingMemory -= j.pending[i].text.memory
	}
	clear(j.pending[:len(b.locations)])
	j.pending = j.pending[len(b.locations):]
	j.written = b.length
	j.last = b.last
	j.progress = b.record.Progress
	j.seal = b.seal
}

// sync returns once the log so far is on disk, however long a fault lasts. The caller does not hold the run's lock.
func (r *run) sync(ctx context.Context) error {
	r.mu.Lock()
	length := r.length
	r.mu.Unlock()
	return r.await(ctx, func() bool { return r.journal.written >= length })
}

// syncOrFail is like sync, but returns an error as soon as a write has failed.
func (r *run) syncOrFail(ctx context.Context) error {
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

// await returns once reached is true. The caller does not hold the run's lock: await takes it for each call of
// reached. It reads the revision under the same lock, so it cannot miss a change.
func (r *run) await(ctx context.Context, reached func() bool) error {
	for {
		r.mu.Lock()
		seen := r.changed.Revision()
		done := reached()
		r.mu.Unlock()
		if done {
			return nil
		}

		r.changed.Wait(ctx, seen)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}
