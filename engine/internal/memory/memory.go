// Package memory keeps what agents remember: notes, prompts and summaries, in
// sessions and projects. They are also the nodes of a graph, with the indexed
// files. It never calls a chat model.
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
	// oneImport lets one import run at a time.
	oneImport sync.Mutex
	// AfterRestore is called once records may have been restored.
	AfterRestore func(context.Context)
}

// New returns the memory of a store.
func New(s *store.Store, feed *op.Feed, embedder *embedding.Embedder, filter *secret.Filter) *Memory {
	return &Memory{store: s, feed: feed, embedder: embedder, filter: filter, AfterRestore: func(context.Context) {}}
}

// writer is one atomic change to memory, made for somebody.
type writer struct {
	filteredTx
	ctx    context.Context
	author string
	now    time.Time
	script int64 // that asks for it, if one does
}

func (m *Memory) write(ctx context.Context, from op.Origin, change func(writer) error) error {
	if from.ReadOnly {
		return op.Errorf(op.CodeReadOnly, "you may read memory here, and not change it")
	}
	defer m.feed.Publish(op.TopicMemory)
	return m.store.Write(ctx, func(tx *store.Tx) error {
		w := writer{
			filteredTx: filteredTx{Tx: tx, filter: m.filter}, ctx: ctx, author: Clean(from.Client),
			now: time.Now().UTC().Truncate(time.Millisecond), script: from.Script,
		}
		if err := change(w); err != nil {
			return err
		}
		return search.Tidy(ctx, tx, m.longJobs.Load() > 0)
	})
}

// once is write for a call that may be sent again, which then gets the first one's effect. That is stored as JSON, and so holds no text.
func once[Effect any](ctx context.Context, m *Memory, from op.Origin, change func(writer) (Effect, error)) (effect Effect, _ error) {
	call := store.NewCall(store.ScopeMemory, from.CallID, nil)
	err := m.write(ctx, from, func(w writer) error {
		first, err := w.Repeat(ctx, call)
		if err == nil {
			return json.Unmarshal([]byte(first), &effect)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if effect, err = change(w); err != nil {
			return err
		}
		_, _, err = w.Claim(call, string(jsonval.Encode(effect)))
		return err
	})
	return effect, err
}

// writeOnce is once for a change that returns a record. A repeat gets that as it is by then.
func (m *Memory) writeOnce(ctx context.Context, from op.Origin, change func(writer) (api.Saved, error)) (saved api.Saved, _ error) {
	type effect struct {
		ID      int64
		Outcome api.Outcome
		Reached int
	}
	repeat := true
	first, err := once(ctx, m, from, func(w writer) (_ effect, err error) {
		repeat = false
		saved, err = change(w)
		return effect{saved.ID, saved.Outcome, saved.Reached}, err
	})
	if err == nil && repeat {
		saved.Record, _, err = optional(m.store.Record(ctx, first.ID))
		saved.ID, saved.Outcome, saved.Reached = first.ID, first.Outcome, first.Reached
	}
	return saved, err
}

// optional makes a lookup that found nothing no error.
func optional[T any](value T, err error) (_ T, found bool, _ error) {
	if errors.Is(err, store.ErrNotFound) {
		return value, false, nil
	}
	return value, err == nil, err
}

// stored returns a record, live or deleted.
func stored(ctx context.Context, view store.View, id int64) (store.Record, error) {
	record, err := view.Record(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = op.Errorf(api.CodeRecordNotFound, "memory #%d was not found; a search gives the ids", id)
	}
	return record, err
}

// live is stored for an agent, to whom a deleted record is missing.
func live(ctx context.Context, view store.View, id int64) (store.Record, error) {
	record, err := stored(ctx, view, id)
	if err == nil && !record.Live() {
		return store.Record{}, op.Errorf(api.CodeRecordNotFound, "memory #%d was not found: it was deleted, and only the operator can restore it", id)
	}
	return record, err
}
