// Package memory keeps what agents remember: notes, prompts and summaries, in sessions and projects. These records,
// with the indexed files, are also the nodes of a graph. The package never calls a chat model.
//
// A record is live until it is deleted. Deleting only hides a record, and the operator can restore it.
package memory

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/embedding"
	"mimir/engine/internal/memory/review"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Memory is the records of one store.
type Memory struct {
	store     *store.Store
	feed      *op.Feed
	embedder  *embedding.Embedder
	filter    *secret.Filter
	importing atomic.Pointer[api.Progress]
	// longJobs counts the jobs that are being written in several transactions.
	longJobs atomic.Int32
	// importMu lets one import run at a time.
	importMu sync.Mutex
	// afterRestore is called once records may have been restored.
	afterRestore func(context.Context)
	reads        readLog
	reviewer     *review.Reviewer
}

// Options is what a Memory works with.
type Options struct {
	Store    *store.Store
	Feed     *op.Feed
	Embedder *embedding.Embedder
	Filter   *secret.Filter
	// AfterRestore is called once records may have been restored.
	AfterRestore func(context.Context)
}

// New returns the memory of a store.
func New(o Options) *Memory {
	return &Memory{
		store: o.Store, feed: o.Feed, embedder: o.Embedder, filter: o.Filter, afterRestore: o.AfterRestore,
		reads:    readLog{arrived: make(chan struct{}, 1)},
		reviewer: &review.Reviewer{Store: o.Store, Feed: o.Feed},
	}
}

// Close ends the work that calls have left behind. The store must still be open.
func (m *Memory) Close() error {
	m.reviewer.Close()
	return m.StoreReads(context.Background())
}

// writer makes one atomic change to memory on behalf of a caller. Its writes pass through two layers on their way to
// the store's Tx: its own methods record how to undo a script's changes, and filteredTx removes redacted text.
type writer struct {
	filteredTx
	ctx    context.Context
	author string
	now    time.Time
	script int64 // the id of the script that asks for the change, or zero
}

// write runs change in one transaction, brings the search index up to date and announces the change on the feed.
func (m *Memory) write(ctx context.Context, from op.Origin, change func(writer) error) error {
	if from.ReadOnly {
		return op.Errorf(op.CodeReadOnly, "you may read memory here, but not change it")
	}
	defer m.feed.Publish(op.TopicMemory)
	return m.store.Write(ctx, func(tx *store.Tx) error {
		w := writer{
			filteredTx: filteredTx{Tx: tx, filter: m.filter},
			ctx:        ctx,
			author:     Clean(from.Client),
			now:        time.Now().UTC().Truncate(time.Millisecond),
			script:     from.Script,
		}
		if err := change(w); err != nil {
			return err
		}
		return search.Tidy(ctx, tx, m.longJobs.Load() > 0)
	})
}

// writeIdempotent is write for a call that may be repeated. A repeat changes nothing and gets the first call's effect.
// The effect is stored as JSON, so it must hold no text that could need redacting.
func writeIdempotent[Effect any](
	ctx context.Context, m *Memory, from op.Origin, change func(writer) (Effect, error),
) (effect Effect, _ error) {
	call := store.NewCall(store.ScopeMemory, from.CallID, nil)
	err := m.write(ctx, from, func(w writer) error {
		first, isRepeat, err := optional(w.Repeat(ctx, call))
		if err != nil {
			return err
		}
		if isRepeat {
			return json.Unmarshal([]byte(first), &effect)
		}
		if effect, err = change(w); err != nil {
			return err
		}
		_, _, err = w.Claim(call, string(jsonval.Encode(effect)))
		return err
	})
	return effect, err
}

// writeRecordIdempotent is writeIdempotent for a change that returns a record. A repeat gets the record as it is now.
func (m *Memory) writeRecordIdempotent(
	ctx context.Context, from op.Origin, change func(writer) (api.Saved, error),
) (saved api.Saved, _ error) {
	// effect is stored as JSON.
	type effect struct {
		ID         int64
		Outcome    api.Outcome
		Reached    int
		Superseded []int64 `json:",omitempty"`
	}
	isRepeat := true
	first, err := writeIdempotent(ctx, m, from, func(w writer) (_ effect, err error) {
		isRepeat = false
		saved, err = change(w)
		return effect{ID: saved.ID, Outcome: saved.Outcome, Reached: saved.Reached, Superseded: saved.Superseded}, err
	})
	if err != nil || !isRepeat {
		return saved, err
	}

	saved.Record, _, err = optional(m.store.Record(ctx, first.ID))
	saved.ID = first.ID
	saved.Outcome = first.Outcome
	saved.Reached = first.Reached
	saved.Superseded = first.Superseded
	return saved, err
}

// optional wraps a lookup, and turns store.ErrNotFound into found == false with no error.
func optional[T any](value T, err error) (_ T, found bool, _ error) {
	if errors.Is(err, store.ErrNotFound) {
		return value, false, nil
	}
	return value, err == nil, err
}

// findRecord returns a record, live or deleted.
func findRecord(ctx context.Context, view store.View, id int64) (store.Record, error) {
	record, err := view.Record(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = op.Errorf(api.CodeRecordNotFound, "memory #%d was not found; search to find ids", id)
	}
	return record, err
}

// findLiveRecord is findRecord for an agent, to which a deleted record is missing.
func findLiveRecord(ctx context.Context, view store.View, id int64) (store.Record, error) {
	record, err := findRecord(ctx, view, id)
	if err == nil && !record.Live() {
		return store.Record{}, op.Errorf(api.CodeRecordNotFound,
			"memory #%d was not found: it was deleted, and only the operator can restore it", id)
	}
	return record, err
}
