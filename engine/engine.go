// Package engine opens the parts of Mimir over one data folder, and registers their operations.
// The caller must hold that folder's lock.
package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/changes"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/embedding"
	"mimir/engine/internal/memory/index"
	"mimir/engine/internal/model"
	"mimir/engine/internal/redact"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/internal/script"
	"mimir/engine/internal/session"
	"mimir/engine/internal/session/history"
	"mimir/engine/internal/session/usage"
	"mimir/engine/internal/tool/outside"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
	"mimir/store"
)

// Engine is an open data folder.
type Engine struct {
	// Registry holds every operation.
	Registry *op.Registry

	config Config
	feed   op.Feed
	store  *store.Store
	filter secret.Filter
	access workspace.Access
	// models takes the calls of runs, and localModels those for embeddings. They differ only with Temporal.
	models, localModels *model.Pool

	notary    *receipt.Notary
	graphs    *catalog.Catalog
	approvals *approval.Queue
	runs      *run.Manager
	changes   *changes.Tracker
	memory    *memory.Memory
	embedder  *embedding.Embedder
	folders   *index.Index
	scripts   *script.Runner
	servers   *outside.Servers
	board     *session.Board
	history   *history.History
	usage     *usage.Ledger
	redactor  *redact.Redactor
	agents    agent.Runner
	nodeTypes []graph.NodeType

	isClosed       atomic.Bool
	background     sync.WaitGroup
	stopBackground context.CancelFunc
}

// Open opens the store and returns an engine that answers calls. It deals with the requests and scripts that a crash
// cut off, and leaves all other work to Start.
func Open(ctx context.Context, config Config) (*Engine, error) {
	e := &Engine{
		Registry: op.NewRegistry(config.Log, admissionRules(config)...),
		config:   config,
		access:   workspace.NewAccess(config.Roots, config.privatePaths(), config.Sensitive),

		stopBackground: func() {},
	}
	if err := e.openModels(); err != nil {
		return nil, err
	}
	keys, err := receipt.OpenKeys(config.DataDir, config.IntegrityKey)
	if err != nil {
		return nil, err
	}
	e.store, err = store.Open(ctx, config.DataDir)
	if err != nil {
		return nil, err
	}
	e.removeUnfinishedBackups()

	e.buildMemory()
	e.buildApprovals(keys)
	e.buildBoard()
	e.buildRuns(keys)
	e.buildRedactor()
	e.registerOperations()
	if err := e.recover(ctx); err != nil {
		return nil, errors.Join(err, e.store.Close())
	}
	return e, nil
}

// recover does what must be done before the first call is served.
func (e *Engine) recover(ctx context.Context) error {
	if err := e.redactor.LoadFilter(ctx, e.config.LostIntegrityKeys); err != nil {
		return err
	}
	if err := e.approvals.Recover(ctx); err != nil {
		return err
	}
	if e.config.Passive {
		e.board.Drain(ctx)
		return nil
	}
	if err := e.approvals.BindEarlierRules(ctx); err != nil {
		return err
	}
	return e.scripts.Recover(ctx)
}

// Start begins the background work: it resumes unfinished runs and redactions, expires approvals, watches sessions,
// follows transcripts, indexes folders, embeds notes and looks for a model.
func (e *Engine) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	e.stopBackground = cancel

	e.runInBackground(ctx, e.runs.Recover, "some runs could not be recovered")
	e.runInBackground(ctx, e.changes.TidyAll, "the worktrees of ended runs could not be tidied")
	e.background.Go(func() { e.finishRedaction(ctx) })
	e.background.Go(func() { e.redactor.FinishFiles(ctx, e.errorLogger(ctx, "an agent's file could not be redacted")) })
	e.background.Go(func() { e.approvals.Expire(ctx, e.errorLogger(ctx, "an approval could not be expired")) })
	e.background.Go(func() { e.approvals.Watch(ctx, e.errorLogger(ctx, "a request could not be withdrawn")) })
	e.background.Go(func() { e.board.Watch(ctx) })
	e.background.Go(func() { e.board.CountChanges(ctx) })
	e.background.Go(func() { e.history.Follow(ctx) })
	e.background.Go(func() { e.localModels.Watch(ctx) })
	e.background.Go(func() { e.embedder.Run(ctx) })
	e.background.Go(func() { e.memory.KeepStoringReads(ctx, e.errorLogger(ctx, "who read a note could not be stored")) })
	e.runInBackground(ctx, e.memory.Reindex, "the notes could not be indexed again")
	e.runInBackground(ctx, e.folders.Run, "the folders could not be read")
	e.background.Go(func() { e.lookForModel(ctx) })
}

// runInBackground does some work in a goroutine, and logs the message if it fails.
func (e *Engine) runInBackground(ctx context.Context, work func(context.Context) error, message string) {
	logError := e.errorLogger(ctx, message)
	e.background.Go(func() { logError(work(ctx)) })
}

// errorLogger returns a function that logs an error, unless there is none or the engine is closing.
func (e *Engine) errorLogger(ctx context.Context, message string) func(error) {
	return func(err error) {
		if err != nil && ctx.Err() == nil {
			e.config.Log.Error(message, "error", err)
		}
	}
}

// finishRedaction rebuilds the store's files if a crash cut a redaction short.
func (e *Engine) finishRedaction(ctx context.Context) {
	if err := e.store.Scrub(ctx); err != nil && ctx.Err() == nil {
		e.config.Log.Error("a redaction could not be finished", "error", err)
	}
	e.feed.Publish(op.TopicMemory)
}

func (e *Engine) lookForModel(ctx context.Context) {
	if _, err := e.models.Models(ctx); err != nil && ctx.Err() == nil {
		e.config.Log.Warn("no model can be called", "error", err)
	}
}

// StatusChanged tells watchers to read the status again.
func (e *Engine) StatusChanged() { e.feed.Publish(op.TopicStatus) }

// Drain sends no more model calls, and lets those in flight finish until ctx is done. The engine answers calls all
// the while.
func (e *Engine) Drain(ctx context.Context) { e.runs.Drain(ctx) }

// Close leaves every run on disk for the next owner, and closes the store.
func (e *Engine) Close() error {
	if e.isClosed.Swap(true) {
		return nil
	}
	e.stopBackground()
	e.background.Wait()
	e.runs.Close()
	e.scripts.Close()
	e.servers.Close()
	e.board.Drain(context.Background())
	e.closeModels()
	if err := e.memory.Close(); err != nil {
		e.config.Log.Warn("who read a note could not be stored", "error", err)
	}
	return e.store.Close()
}
