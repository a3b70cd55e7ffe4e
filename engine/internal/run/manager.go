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
	"mimir/engine/internal/table"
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
	// RequireApproved returns why a checkpoint's approvals keep its run from going on, if they do.
	RequireApproved func(ctx context.Context, runID, checkpoint string) error
	// Cancelled, unless it is nil, is called for each run that is cancelled.
	Cancelled func(ctx context.Context, runID string) error
	// FilesLeft, unless it is nil, is called in a goroutine once a run that logged files has ended.
	FilesLeft func(runID string)
	// DigestOfRead returns what SeenFile.Digest would now be for a call of read_file, if its file still has that key.
	DigestOfRead func(folder, arguments, key string) (digest string, isFound bool)
	// Plan returns the stored spec that has a version.
	Plan    func(ctx context.Context, version string) (*graph.Plan, error)
	MaxRuns int
	// Endpoint is the address of the model server.
	Endpoint string
	// Passive makes a manager that reads and cancels runs, and never starts a step.
	Passive bool
}

// Manager owns every run of a store.
//
// A goroutine that needs several locks takes them in this order:
//
//  1. rewriting
//  2. lifecycle
//  3. loading
//  4. The lock of one run. Only Retry and Fork hold a run's lock while they work on another run, and that one is
//     new and not yet shared.
//  5. One of mu, permits.mu and ledgers.mu. No other lock of this package is taken while one of these is held.
//
// largeBatch is taken with none of the others. The store's write transaction comes after a run's lock, so code
// inside a transaction may take mu but never the lock of a run.
//
// A run is in live from just before it is stored, or from when it is loaded, until its end is on disk. It then moves
// to ended, which is only a cache. Any other run is in the store alone, and find loads it.
//
// The manager stops in two stages. Drain sets draining, after which no Limited step starts. Close closes stopping,
// after which no run is created or driven, and suspends the live runs.
type Manager struct {
	Options
	permits    permitPool
	ledgers    ledgers
	goroutines sync.WaitGroup // the attempts, the writers, and the handovers of permits
	staleAfter time.Duration
	draining   atomic.Bool
	stopping   chan struct{}

	// rewriting is held through a Rewrite, and while a run is copied, so that a copy cannot bring back redacted text.
	rewriting sync.Mutex
	// lifecycle is held for reading while a run is created or loaded. Close and Rewrite hold it for writing, so
	// that they miss no run.
	lifecycle sync.RWMutex
	// loading is held while a run is read from the store, so that no run is in memory twice.
	loading sync.Mutex
	// largeBatch is held while a large batch is encoded and written, which bounds the memory that this takes.
	largeBatch sync.Mutex
	// loggingEffect is held while a retry or a fork looks for a call among its relatives, and then logs that call.
	// It is taken before any other lock.
	loggingEffect sync.Mutex

	mu    sync.Mutex // guards live and ended
	live  map[string]*run
	ended []*endedRun // oldest first

	liveCount atomic.Int64 // the length of live, for readers without mu
	memory    atomic.Int64 // what the live runs hold
}

// NewManager returns a manager with no run going. Call Recover to continue the unfinished runs in the store.
func NewManager(o Options) *Manager {
	m := &Manager{Options: o, live: map[string]*run{}, stopping: make(chan struct{}), staleAfter: staleAfter}
	m.ledgers.byOwner = map[string]*ledger{}
	m.permits.free = cmp.Or(o.MaxRuns, defaultMaxRuns)
	return m
}

// StartRequest asks for a new run.
type StartRequest struct {
	Plan    *graph.Plan
	Request Request
	Client  string
	DryRun  bool
	// Environment is the environment for the commands that the run's agents start. It may be nil.
	Environment []string
	// Checkpoint stores the run and holds it before its first node.
	Checkpoint bool
	// Call makes a repeated request return the run that the first one started.
	Call store.Call
}

// Start stores a run and sets it going.
func (m *Manager) Start(ctx context.Context, in StartRequest) (api.Run, error) {
	if in.Request.Starter != "" {
		if err := m.inheritBudgets(ctx, &in.Request); err != nil {
			return api.Run{}, err
		}
	}
	r, err := m.newRun(in)
	if err != nil {
		return api.Run{}, err
	}
	if in.Checkpoint {
		r.log(entry{kind: entryHold, facts: facts{Hold: store.HoldCheckpoint}})
		r.log(entry{kind: entryCheckpoint})
	}
	return m.create(ctx, r, in.Call)
}

// newRun checks a request and returns its run, which is not yet stored or registered.
func (m *Manager) newRun(in StartRequest) (*run, error) {
	if err := m.checkStart(in); err != nil {
		return nil, err
	}
	request := in.Request
	request.Endpoint = m.Endpoint
	request.Version = in.Plan.Version
	request.Input.Any = m.Filter.FilterAuthoredValue(request.Input.Any)

	id := make([]byte, 6)
	_, _ = rand.Read(id) // it never fails
	record := store.Run{
		ID:        store.RunPrefix + hex.EncodeToString(id),
		Graph:     in.Plan.Name,
		Version:   in.Plan.Version,
		Client:    m.Filter.WithoutRedacted(in.Client),
		DryRun:    in.DryRun,
		CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
	}
	return &run{
		manager:     m,
		record:      record,
		request:     request,
		history:     newHistory(request.planFor(in.Plan), request.Input.Any, record.CreatedAt, m.readPayload),
		environment: in.Environment,
		driven:      true,
	}, nil
}

func (m *Manager) checkStart(in StartRequest) error {
	size := jsonval.Measure(in.Request.Input.Any, table.MaxBytes)
	if size.Bytes > jsonval.MaxBytes && in.Request.Rows == nil { // rows were measured when they were read
		return op.Errorf(op.CodeTooLarge, "the input is over the limit of 4 MiB")
	}
	if err := checkDepth("the input", size); err != nil {
		return err
	}
	if in.Request.Nesting > maxNesting {
		return op.Errorf(api.CodeRunCapacity,
			"runs that start other runs are nested more than %d deep; does a graph call itself?", maxNesting)
	}
	names := in.Plan.Name + " " + in.Request.Model
	if err := m.Filter.CheckName("the name of the graph or the model", names); err != nil {
		return op.Errorf(op.CodeInvalidParams, "%v", err)
	}
	return nil
}

// create stores and starts a new run. If the call repeats an earlier one, it returns that call's run instead.
func (m *Manager) create(ctx context.Context, r *run, call store.Call) (api.Run, error) {
	id, err := m.Store.Repeat(ctx, call)
	if errors.Is(err, store.ErrNotFound) {
		id, err = m.storeAndStart(ctx, r, call)
	}
	if errors.Is(err, store.ErrCallConflict) {
		return api.Run{}, api.CallConflict()
	}
	if err != nil {
		return api.Run{}, err
	}
	if id != r.record.ID {
		return m.Summary(ctx, id)
	}

	m.Log.Info("run started", "run", r.record.ID, "graph", r.record.Graph)
	m.Feed.Publish(op.TopicRuns)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.summary(), nil
}

// storeAndStart stores r and starts it, unless the call repeats an earlier one. It returns the id of the run that
// the call stands for.
func (m *Manager) storeAndStart(ctx context.Context, r *run, call store.Call) (id string, err error) {
	m.lifecycle.RLock()
	defer m.lifecycle.RUnlock()
	if m.Passive || isClosed(m.stopping) {
		return "", errStopping()
	}
	if err := m.checkCapacity(r); err != nil {
		return "", err
	}

	// The run is registered before it is stored, so that nobody finds it unowned and recovers it.
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := m.register(ctx, r); err != nil {
		return "", err
	}

	r.record.Progress = r.progress()
	request := store.NewText(m.Filter.FilterRelayedJSON(string(jsonval.Encode(r.request)), RequestLayout))
	r.record.Tag = m.Notary.Begin(r.record, request)
	r.journal.last = r.record.Tag
	r.journal.progress = r.record.Progress
	batches := []*batch{r.nextBatch(0, r.record.Tag)}
	batches[0].sign()

	var number int64
	err = m.Store.Write(ctx, func(tx *store.Tx) (err error) {
		var repeat bool
		id, repeat, err = tx.Claim(call, r.record.ID)
		if err != nil || repeat {
			return err
		}
		number, err = tx.CreateRun(r.record, specOf(r.root.plan), request)
		if err != nil || r.length == 0 {
			return err
		}
		batches, err = r.writeWholeLog(tx, number, batches[0])
		return err
	})
	if err != nil || id != r.record.ID {
		m.unregister(r)
		return id, err
	}

	r.record.Number = number
	for _, b := range batches {
		r.noteWritten(b)
	}
	r.reconcile()
	return id, nil
}

// writeWholeLog stores the log that a new run begins with, in the transaction that creates the run. A fork's log may
// take many batches. b is the first, already signed.
func (r *run) writeWholeLog(tx *store.Tx, number int64, b *batch) ([]*batch, error) {
	var written []*batch
	for {
		b.record.Number = number
		if r.cache.fault != nil {
			return nil, r.cache.fault
		}
		if err := b.write(tx); err != nil {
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

// checkCapacity refuses a new run that there is no memory for, or that would make too many runs wait.
func (m *Manager) checkCapacity(r *run) error {
	if r.memory() > smallRunMemory && int(m.memory.Load())+r.memory() > maxTotalMemory {
		return errMemoryShared()
	}
	if !r.nested() && m.permits.waiting() >= maxQueued {
		return op.Transientf(api.CodeRunCapacity,
			"%d runs are already queued; wait for some to end, or raise --max-runs", maxQueued)
	}
	if r.nested() && m.countNested() >= maxNested {
		return op.Transientf(api.CodeRunCapacity,
			"%d nested runs are already unfinished; start fewer at once", maxNested)
	}
	return nil
}

func (m *Manager) countNested() (count int) {
	for _, r := range m.liveRuns() {
		if r.nested() {
			count++
		}
	}
	return count
}

func errStopping() error {
	return op.Transientf(op.CodeUnavailable, "Mimir is stopping; try again in a moment")
}

// register adds a run to the live runs. The caller holds the run's lock.
func (m *Manager) register(ctx context.Context, r *run) error {
	if err := r.openLedgers(ctx); err != nil {
		r.closeLedgers()
		return err
	}
	r.registered = true
	r.reportMemory()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.live[r.record.ID] = r
	m.liveCount.Store(int64(len(m.live)))
	return nil
}

// unregister undoes register. The caller holds the run's lock.
func (m *Manager) unregister(r *run) {
	r.closeLedgers()
	r.registered = false
	r.reportMemory()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.live, r.record.ID)
	m.liveCount.Store(int64(len(m.live)))
}

// liveRuns returns a copy of the list, so that the caller can lock each run without holding mu.
func (m *Manager) liveRuns() []*run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.live))
}
