package run

import (
	"context"

	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/store"
)

// batchMemory is about how much text goes into one write, so that other writers do not wait long.
const batchMemory = 4 << 20

// batch is the stretch of a log that goes into one write. nextBatch fills it under the run's lock. sign and write
// then need no lock.
type batch struct {
	notary        *receipt.Notary
	filter        *secret.Filter
	record        store.Run
	entries       []*entry               // nil once they are signed
	subgraphs     map[string]*graph.Plan // the plans that the entries name, by version
	memory        int
	length        int       // of the log after this batch
	last          store.Tag // the end of the chain: before the batch until it is signed, and then after it
	signed        []store.Entry
	locations     []logLocation // of the entries, without the run's number
	draft         receipt.Draft // set if the run ends with this batch
	seal          *receipt.SealResult
	sharedBudgets []SharedBudget
	spending      store.Spending
}

// nextBatch takes pending entries, from an index on. last is the end of the chain before them.
func (r *run) nextBatch(from int, last store.Tag) *batch {
	b := &batch{
		notary:        r.manager.Notary,
		filter:        r.manager.Filter,
		record:        r.record,
		subgraphs:     map[string]*graph.Plan{},
		last:          last,
		sharedBudgets: r.openBudgets,
		spending:      r.spending(),
	}

	pending := r.journal.pending[from:]
	b.entries = make([]*entry, 0, min(len(pending), batchMemory/textMemory))
	for len(b.entries) < len(pending) && b.memory < batchMemory {
		e := pending[len(b.entries)]
		if e.text.location != (logLocation{}) { // a fork's text, which is stored in its parent and may be dropped
			e = new(*e)
			e.text = new(r.cache.load(e.text))
		}
		if e.text.Version != "" {
			b.subgraphs[e.text.Version] = r.plans[e.text.Version]
		}
		b.entries = append(b.entries, e)
		b.memory += textMemory + max(e.text.memory, e.text.bytes)
	}

	// The stored progress must not be ahead of the stored log, so it changes only with the last batch.
	b.length = r.journal.written + from + len(b.entries)
	b.record.Progress = r.journal.progress
	if b.length == r.length {
		b.record.Progress = r.progress()
	}
	return b
}

// writeBatch signs and commits a batch. Encoding takes several times a text's size in memory, so large batches are
// written one at a time. The caller does not hold the run's lock.
func (m *Manager) writeBatch(b *batch) error {
	if b.memory > 2*batchMemory {
		m.largeBatch.Lock()
		defer m.largeBatch.Unlock()
	}
	b.sign()
	return m.Store.Write(context.Background(), b.write)
}

// sign encodes and signs the entries. Doing so before the write keeps that work off the store's one writer.
func (b *batch) sign() {
	b.signed = make([]store.Entry, len(b.entries))
	b.locations = make([]logLocation, len(b.entries))
	for i, e := range b.entries {
		seq := b.length - len(b.entries) + i
		b.signed[i] = e.encode(seq, b.filter)
		b.locations[i] = locationOf(0, seq, b.signed[i].Payload.Body)
	}
	b.entries = nil

	b.last = b.notary.Link(b.last, b.signed)
	if b.record.Status.Ended() {
		b.draft = b.notary.Draft(b.record, b.length, b.last)
	}
}

// write stores the batch. A run that ends gets its receipt in the same commit.
func (b *batch) write(tx *store.Tx) (err error) {
	for _, plan := range b.subgraphs {
		if err := tx.PinSpec(b.record.Number, specOf(plan)); err != nil {
			return err
		}
	}
	for _, budget := range b.sharedBudgets {
		if err := tx.PutSpending(budget.RunID, b.record.ID, budget.charged(b.spending)); err != nil {
			return err
		}
	}
	if err := tx.AppendEntries(b.record.Number, b.signed, b.record.Progress); err != nil {
		return err
	}

	if b.record.Status.Ended() {
		b.seal, err = b.notary.Seal(tx, b.record.Number, b.draft)
	}
	return err
}

func specOf(plan *graph.Plan) store.Spec {
	return store.Spec{Version: plan.Version, Shape: plan.Shape, JSON: plan.JSON, Source: plan.Source}
}
