package memory

import (
	"context"
	"hash/fnv"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// readsDelay is how long reads are gathered before they are stored. A crash forgets at most those.
	readsDelay = time.Second
	// maxPendingReads bounds the reads that wait for a store which takes no writes.
	maxPendingReads = 20_000
	// readsPerCommit keeps other writes from waiting long.
	readsPerCommit = 500
)

// readLog has the reads that are not stored yet, so that no search waits for the disk.
type readLog struct {
	mu      sync.Mutex
	pending []store.Reader
	// arrived holds a value while there is something to store.
	arrived chan struct{}
	// storing is held while reads are stored, which keeps them in order.
	storing sync.Mutex
}

func (l *readLog) add(reads []store.Reader) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) < maxPendingReads {
		l.pending = append(l.pending, reads...)
	}
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

func (l *readLog) take() []store.Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := min(len(l.pending), readsPerCommit)
	taken := l.pending[:count:count]
	l.pending = l.pending[count:]
	return taken
}

// readerOf names the session or the step that makes a call, as far as that can be told.
func (m *Memory) readerOf(ctx context.Context, from op.Origin, project string) store.ReaderName {
	if from.Run == "" {
		return store.ReaderName{Session: m.SessionOf(ctx, from, project)}
	}
	digest := fnv.New32a()
	_, _ = digest.Write([]byte(from.Step)) // it never fails
	return store.ReaderName{Run: from.Run, Step: int64(digest.Sum32())}
}

func readOf(name store.ReaderName, r store.Record) store.Reader {
	return store.Reader{ReaderName: name, Record: r.ID, At: time.Now(), Revision: r.Revision, Standing: r.Standing()}
}

// RecordReads records that an agent was given some records. It passes over all but notes, and over the operator.
func (m *Memory) RecordReads(ctx context.Context, from op.Origin, records ...store.Record) {
	m.reads.add(m.readsOf(ctx, from, records))
}

func (m *Memory) readsOf(ctx context.Context, from op.Origin, records []store.Record) (reads []store.Reader) {
	if from.Role != op.Agent {
		return nil
	}
	var name store.ReaderName
	for _, r := range records {
		if !r.IsFact() {
			continue
		}
		if reads == nil {
			name = m.readerOf(ctx, from, r.Project)
		}
		reads = append(reads, readOf(name, r))
	}
	return reads
}

// recordWrites records that an agent knows some notes as it has just left them. It is then told of later corrections,
// and not of its own.
func (m *Memory) recordWrites(ctx context.Context, from op.Origin, ids ...int64) {
	if from.Role != op.Agent {
		return
	}
	records, _ := m.store.RecordsByID(ctx, ids) // the write has succeeded, whatever becomes of this
	reads := m.readsOf(ctx, from, records)
	for i := range reads {
		reads[i].Wrote = true
	}
	m.reads.add(reads)
}

// KeepStoringReads stores reads shortly after they are made, until ctx is done.
func (m *Memory) KeepStoringReads(ctx context.Context, report func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.reads.arrived:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(readsDelay):
		}
		report(m.StoreReads(ctx))
	}
}

// StoreReads stores the reads that have been recorded.
func (m *Memory) StoreReads(ctx context.Context) error {
	m.reads.storing.Lock()
	defer m.reads.storing.Unlock()
	for reads := m.reads.take(); len(reads) > 0; reads = m.reads.take() {
		err := m.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return m.putReads(tx, reads) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Memory) putReads(tx *store.Tx, reads []store.Reader) error {
	for _, read := range reads {
		read.Session = m.filter.WithoutRedacted(read.Session)
		if read.Session != "" || read.Run != "" {
			if err := tx.PutReader(read); err != nil {
				return err
			}
		}
		if !read.Wrote {
			if err := tx.PutLastRead(read.Record, read.At); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddReaders adds to a note's detail who knows the note, and when an agent last read it.
func (m *Memory) AddReaders(ctx context.Context, note *api.RecordDetail) error {
	if m.longJobs.Load() == 0 { // the detail must not wait for an import
		_ = m.StoreReads(ctx) // a store that takes no writes can still be read
	}
	readers, err := m.store.ReadersOf(ctx, note.ID)
	if err != nil {
		return err
	}
	for _, known := range readers {
		session, isKnown, err := optional(m.store.Session(ctx, known.Session))
		if err != nil {
			return err
		}
		isBehind := known.Standing != note.Standing() || textKnownAt(known.Revision, note.Record, note.Revisions) != nil
		note.Readers = append(note.Readers, api.Reader{
			Reader: known, Agent: session.Agent, Name: session.Name, IsBehind: isBehind,
			Live: isKnown && stateOf(session) == api.SessionLive,
		})
	}
	note.LastRead, err = m.store.LastRead(ctx, note.ID)
	return err
}
