package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// defaultMaxRuns is how many runs work at once unless Options says otherwise.
	defaultMaxRuns = 256
	maxQueued      = 1000
	// maxNested is how many runs that other runs started may be unfinished at once.
	maxNested = 1000
)

// Options is what a Manager works with.
type Options struct {
	Store  *store.Store
	Feed   *op.Feed
	Log    *slog.Logger
	Notary *receipt.Notary
	Filter *secret.Filter
	Kinds  map[graph.NodeType]Kind
	// Clearance returns why a checkpoint's approvals keep its run from going on, if they do.
	Clearance func(ctx context.Context, runID, checkpoint string) error
	// Cancelled, unless it is nil, is called for each run that is cancelled.
	Cancelled func(ctx context.Context, runID string) error
	// Plan returns the stored spec that has a version.
	Plan    func(ctx context.Context, version string) (*graph.Plan, error)
	MaxRuns int
	// Endpoint is the address of the model server.
	Endpoint string
	// Passive reads and cancels runs and never sets one going.
	Passive bool
}

// Manager owns every run of a store.
type Manager struct {
	Options
	capacity   capacity
	goroutines sync.WaitGroup
	staleAfter time.Duration
	draining   atomic.Bool
	stopping   chan struct{}

	// admission is held for reading while a run is made or loaded, and for
	// writing to close, so that Close meets every run.
	admission  sync.RWMutex
	loading    sync.Mutex
	rewriting  sync.Mutex
	largeBatch sync.Mutex
	ledgers    ledgers

	mu    sync.Mutex // taken after a run's lock, never before
	live  map[string]*run
	ended []*endedRun
	// liveCount is the length of live, and memory what those runs hold.
	liveCount, memory atomic.Int64
}

// NewManager returns a manager with no run going. Recover takes up the old ones.
func NewManager(o Options) *Manager {
	m := &Manager{Options: o, live: map[string]*run{}, stopping: make(chan struct{}), staleAfter: staleAfter}
	m.ledgers.byOwner = map[string]*ledger{}
	m.capacity.free = cmp.Or(o.MaxRuns, defaultMaxRuns)
	return m
}

// Order asks for a new run.
type Order struct {
	Plan    *graph.Plan
	Request Request
	Client  string
	DryRun  bool
	// Environment is that of the commands of its agents. It may be nil.
	Environment []string
	// Checkpoint stores the run and holds it before its first node.
	Checkpoint bool
	// Call makes a repeated order return the run that the first one started.
	Call store.Call
}

// Start stores a run and sets it going.
func (m *Manager) Start(ctx context.Context, order Order) (api.Run, error) {
	if order.Request.Starter != "" {
		if err := m.inheritBudgets(ctx, &order.Request); err != nil {
			return api.Run{}, err
		}
	}
	r, err := m.newRun(order)
	if err != nil {
		return api.Run{}, err
	}
	if order.Checkpoint {
		r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldCheckpoint}})
		r.log(entry{kind: entryCheckpoint})
	}
	return m.create(ctx, r, order.Call)
}

func (m *Manager) newRun(order Order) (*run, error) {
	size := jsonval.Measure(order.Request.Input.Any, jsonval.MaxBytes)
	if size.Bytes > jsonval.MaxBytes {
		return nil, op.Errorf(op.CodeTooLarge, "the input is over the limit of 4 MiB")
	}
	if err := checkDepth("the input", size); err != nil {
		return nil, err
	}
	if order.Request.Nesting > maxNesting {
		return nil, op.Errorf(api.CodeRunCapacity, "runs are started by runs more than %d deep; does a graph call itself?", maxNesting)
	}
	if err := m.Filter.CheckName("the name of the graph or the model", order.Plan.Name+" "+order.Request.Model); err != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "%v", err)
	}
	order.Client = m.Filter.WithoutRedacted(order.Client)
	order.Request.Endpoint = m.Endpoint
	order.Request.Version = order.Plan.Version
	order.Request.Input.Any = m.Filter.TypedValue(order.Request.Input.Any)
	id := make([]byte, 6)
	_, _ = rand.Read(id) // it never fails
	record := store.Run{
		ID: store.RunPrefix + hex.EncodeToString(id), Graph: order.Plan.Name, Version: order.Plan.Version,
		Client: order.Client, DryRun: order.DryRun, CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
	}
	history := newHistory(order.Plan, order.Request.Input.Any, record.CreatedAt, m.readPayload)
	return &run{manager: m, record: record, request: order.Request, history: history, environment: order.Environment, driven: true}, nil
}

func (m *Manager) create(ctx context.Context, r *run, call store.Call) (api.Run, error) {
	first, err := m.Store.Repeat(ctx, call)
	if errors.Is(err, store.ErrNotFound) {
		first, err = m.admit(ctx, r, call)
	}
	if errors.Is(err, store.ErrCallConflict) {
		return api.Run{}, api.CallConflict()
	}
	if err != nil {
		return api.Run{}, err
	}
	if first != r.record.ID {
		return m.Summary(ctx, first)
	}
	m.Log.Info("run started", "run", r.record.ID, "graph", r.record.Graph)
	m.Feed.Publish(op.TopicRuns)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.summary(), nil
}

// admit stores r and starts it, unless the call came before. It returns the id
// of the run that the call stands for.
func (m *Manager) admit(ctx context.Context, r *run, call store.Call) (first string, err error) {
	m.admission.RLock()
	defer m.admission.RUnlock()
	if m.Passive || isClosed(m.stopping) {
		return "", errStopping()
	}
	if err := m.room(r); err != nil {
		return "", err
	}
	// It is listed before it is stored, so that nobody finds it unowned and recovers it.
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := m.list(ctx, r); err != nil {
		return "", err
	}
	r.record.Progress = r.progress()
	request := store.NewText(m.Filter.PassedJSON(string(jsonval.Encode(r.request)), RequestLayout))
	r.record.Tag = m.Notary.Begin(r.record, request)
	r.journal.last = r.record.Tag
	r.journal.progress = r.record.Progress
	batches := []*batch{r.nextBatch(0, r.record.Tag)}
	batches[0].sign()
	var number int64
	err = m.Store.Write(ctx, func(tx *store.Tx) (err error) {
		var repeat bool
		if first, repeat, err = tx.Claim(call, r.record.ID); err != nil || repeat {
			return err
		}
		if number, err = tx.CreateRun(r.record, specOf(r.root.plan), request); err != nil || r.length == 0 {
			return err
		}
		batches, err = r.writeWholeLog(tx, number, batches[0])
		return err
	})
	if err != nil || first != r.record.ID {
		m.unlist(r)
		return first, err
	}
	r.record.Number = number
	for _, b := range batches {
		r.noteWritten(b)
	}
	r.settle()
	return first, nil
}

// writeWholeLog stores all that a new run begins with, which for a fork may be long, in the write that makes the run.
func (r *run) writeWholeLog(tx *store.Tx, number int64, b *batch) ([]*batch, error) {
	var written []*batch
	for {
		b.record.Number = number
		if err := cmp.Or(r.cache.fault, b.write(tx)); err != nil {
			return nil, err
		}
		b.signed = nil
		written = append(written, b)
		if b.length == r.length {
			return written, nil
		}
		b = r.nextBatch(b.length, b.last)
		b.sign()
	}
}

func (m *Manager) room(r *run) error {
	if r.memory() > smallRunMemory && int(m.memory.Load())+r.memory() > maxTotalMemory {
		return errMemoryShared()
	}
	if !r.nested() && m.capacity.waiting() >= maxQueued {
		return op.Transientf(api.CodeRunCapacity, "%d runs are already queued; wait for some to end, or raise --max-runs", maxQueued)
	}
	if r.nested() && len(slices.DeleteFunc(m.liveRuns(), func(other *run) bool { return !other.nested() })) >= maxNested {
		return op.Transientf(api.CodeRunCapacity, "%d runs that other runs started have not ended; start fewer at once", maxNested)
	}
	return nil
}

func errStopping() error {
	return op.Transientf(op.CodeUnavailable, "Mimir is stopping; try again in a moment")
}

// list and unlist are called under the run's lock.
func (m *Manager) list(ctx context.Context, r *run) error {
	if err := r.openLedgers(ctx); err != nil {
		r.closeLedgers()
		return err
	}
	r.listed = true
	r.account()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.live[r.record.ID] = r
	m.liveCount.Store(int64(len(m.live)))
	return nil
}

func (m *Manager) unlist(r *run) {
	r.closeLedgers()
	r.listed = false
	r.account()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.live, r.record.ID)
	m.liveCount.Store(int64(len(m.live)))
}

func (m *Manager) liveRuns() []*run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.live))
}
