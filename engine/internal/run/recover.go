package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// A run that was cut off waits for the operator, in place of spending tokens
// unasked, when it is this old or has been cut off this often without progress.
const (
	staleAfter    = time.Hour
	maxRecoveries = 3
)

var errDamaged = errors.New("its log is damaged")

// Recover continues every run that an earlier owner left unfinished, oldest first.
func (m *Manager) Recover(ctx context.Context) error {
	records, err := m.Store.UnfinishedRuns(ctx)
	for _, record := range slices.Backward(records) {
		_, failed := m.load(ctx, record, maxRunMemory+maxStateBytes)
		err = errors.Join(err, failed)
	}
	return err
}

// find returns the run whose id starts as given, and loads it if it is not in memory.
func (m *Manager) find(ctx context.Context, id string) (*run, error) {
	if r := m.inMemory(id); r != nil {
		return r, nil
	}
	record, err := m.findRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	return m.load(ctx, record, math.MaxInt)
}

func (m *Manager) findRecord(ctx context.Context, id string) (store.Run, error) {
	record, err := m.Store.Run(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = op.Errorf(api.CodeRunNotFound, "there is no run %q", id)
	case errors.Is(err, store.ErrAmbiguous):
		err = op.Errorf(api.CodeRunNotFound, "several runs start with %q; give more of the id", id)
	}
	return record, err
}

// load brings a run into memory, and drives it if it has not ended. It gives up on a run that needs more than
// memoryLimit, which only a version of Mimir with no such limit can have left.
func (m *Manager) load(ctx context.Context, record store.Run, memoryLimit int) (*run, error) {
	m.lifecycle.RLock()
	defer m.lifecycle.RUnlock()
	m.loading.Lock()
	defer m.loading.Unlock()
	if r := m.inMemory(record.ID); r != nil {
		return r, nil
	}

	m.forgetLarge(0)
	r, err := m.replay(ctx, record, memoryLimit)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; `mimir-tui runs verify %[1]s` says whether it was altered",
			record.ID, err)
	}
	if r.outcome != "" {
		m.retire(r)
		return r, nil
	}

	if isClosed(m.stopping) {
		return nil, errStopping()
	}
	verdict, err := m.Verify(ctx, record.ID)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := m.register(ctx, r); err != nil {
		return nil, err
	}
	if !m.Passive {
		r.takeOver(verdict.IsIntact())
	}
	return r, nil
}

// replay builds a run from what is stored. The run is neither registered nor driven.
func (m *Manager) replay(ctx context.Context, record store.Run, memoryLimit int) (*run, error) {
	plan, err := m.Plan(ctx, record.Version)
	if op.HasCode(err, api.CodeReceiptAltered) {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err != nil {
		return nil, err
	}

	r := &run{manager: m, record: record}
	request, err := m.Store.RunRequest(ctx, record.Number)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(request.Body), &r.request); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	r.history = newHistory(r.request.planFor(plan), r.request.Input.Any, record.CreatedAt, m.readPayload)
	r.redacted = request.Was != ""
	r.journal = journal{last: record.Tag, progress: record.Progress}

	for stored, err := range m.storedLog(ctx, record.Number) {
		if err == nil {
			err = r.replayEntry(ctx, stored)
		}
		if err != nil {
			return nil, err
		}
		if r.memory() > memoryLimit {
			return nil, errors.New("it needs more memory than a run may use, so it is loaded only on request")
		}
	}
	r.clock.before = time.Duration(r.spent.WallClockMS) * time.Millisecond
	return r, r.cache.fault
}

// replayEntry applies a stored entry, after loading any subgraph that it names.
func (r *run) replayEntry(ctx context.Context, stored store.Entry) error {
	e, err := decodeEntry(stored)
	if version := e.text.Version; err == nil && version != "" && r.plans[version] == nil {
		r.plans[version], err = r.manager.Plan(ctx, version)
		if err != nil && !op.HasCode(err, api.CodeReceiptAltered) {
			return err
		}
	}
	if err == nil {
		err = r.apply(e)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}

	r.cache.stored(e.text, locationOf(r.record.Number, stored.Seq, stored.Payload.Body))
	r.redacted = r.redacted || stored.Payload.Was != ""
	r.journal.written = r.length
	r.journal.last = stored.Tag
	return nil
}

// storedLog yields a run's log, which it reads a page at a time.
func (m *Manager) storedLog(ctx context.Context, number int64) iter.Seq2[store.Entry, error] {
	const pageBytes = 2 << 20
	return func(yield func(store.Entry, error) bool) {
		next := 0
		for {
			page, err := m.Store.EntriesFrom(ctx, number, next, pageBytes)
			if err != nil {
				yield(store.Entry{}, err)
			}
			if len(page) == 0 {
				return
			}
			for _, stored := range page {
				if !yield(stored, nil) {
					return
				}
				next = stored.Seq + 1
			}
		}
	}
}

func (m *Manager) readPayload(location logLocation) (string, error) {
	page, err := m.Store.EntriesFrom(context.Background(), location.run, location.seq, 0)
	if err != nil {
		return "", err
	}
	if len(page) == 0 {
		return "", errors.New("the run has been pruned")
	}
	return page[0].Payload.Body, nil
}

// takeOver starts to drive a run that an earlier owner left unfinished. intact says whether the run verifies.
func (r *run) takeOver(intact bool) {
	r.driven = true
	if !intact && r.hold == "" {
		r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldUntrusted}})
	}
	if r.record.Status != store.RunPaused {
		r.logRecovery()
	}
	r.holdIfEndpointChanged()
	r.reconcile()
}

// logRecovery logs that an interrupted run was recovered, and holds the run if it is stale or keeps crashing.
func (r *run) logRecovery() {
	idle := time.Since(r.timeline.now).Abs() // a clock that was set back hides how long it has been
	r.log(entry{kind: entryRecover})
	switch {
	case r.hold != "":
	case idle > r.manager.staleAfter:
		r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldStale}})
	case r.recoveries >= maxRecoveries:
		r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldCrashing}})
	}

	// Should a step end the process at once, the next owner must still count this recovery.
	r.journal.due = r.length
	r.manager.Log.Info("run recovered", "run", r.record.ID, "hold", r.hold)
}

// holdIfEndpointChanged keeps a run's text from a model server that nobody chose for it.
func (r *run) holdIfEndpointChanged() {
	accepted := cmp.Or(r.endpoint, r.request.Endpoint)
	if r.hold == "" && !r.record.DryRun && !api.AmongServers(r.manager.Endpoint, accepted) {
		r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldMoved}})
	}
}
