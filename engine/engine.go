// Package engine opens the parts of Mimir over one data folder and registers
// their operations. The caller must hold that folder's lock.
package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/dialect/agentgraph"
	"mimir/engine/internal/dialect/inbox"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/embedding"
	"mimir/engine/internal/memory/index"
	"mimir/engine/internal/model"
	"mimir/engine/internal/model/remote"
	"mimir/engine/internal/redact"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/internal/run/node"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/internal/script"
	"mimir/engine/internal/session/spool"
	"mimir/engine/internal/workspace"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// Config is what an engine is opened with.
type Config struct {
	DataDir   string
	ConfigDir string   // out of bounds to graphs, as DataDir is
	Roots     []string // the folders in which agents may work
	// Sensitive adds to the patterns of the files that are never indexed.
	Sensitive []string
	// EmbedModel is empty where search is by words alone.
	EmbedModel string
	// EngramDir is where to look for a database to offer for import.
	EngramDir string
	Model     model.Config
	// Endpoints, if there are any, form a pool. With an address for Temporal, calls go there instead.
	Endpoints []model.Config
	Temporal  remote.Config
	Code      script.Config
	Agents    agent.Config
	MaxRuns   int
	MaxGraphs int
	// IntegrityKey names the file of the key that signs. With none, the data folder has its own.
	IntegrityKey string
	// Patience is how long an agent that has its own prompt waits for a key in the console.
	Patience time.Duration
	// Temporary says that no operator can reach the store, so gates and changes to memory are refused.
	Temporary bool
	// Passive is for looking: no run is started or resumed.
	Passive bool
	Log     *slog.Logger
	Host    Host
}

// Host is the process around an engine.
type Host interface {
	Owner() api.Owner
	// Clients counts the connected agents.
	Clients() int
	Visitors() []op.Visitor
	// Announce tells the user of an approval, and returns at once.
	Announce(api.Approval)
	// SaveModel makes the default model outlast the process.
	SaveModel(name string) error
	// RewriteLogs gives each log file what rewrite returns for it.
	RewriteLogs(rewrite func(name, text string) string) error
	// Stop asks the process to close the engine, and returns at once.
	Stop(restart bool) error
}

// Engine is an open data folder.
type Engine struct {
	// Registry holds every operation.
	Registry *op.Registry

	config Config
	feed   op.Feed
	store  *store.Store
	filter secret.Filter
	access workspace.Access
	// models takes the calls of runs, and local those for embeddings. They differ only with Temporal.
	models, local *model.Pool
	notary        *receipt.Notary
	graphs        *catalog.Catalog
	approvals     *approval.Queue
	runs          *run.Manager
	memory        *memory.Memory
	embedder      *embedding.Embedder
	folders       *index.Index
	scripts       *script.Runner
	events        *inbox.Events
	redactor      *redact.Redactor
	crew          agent.Crew

	closed     atomic.Bool
	chores     sync.WaitGroup
	stopChores context.CancelFunc
}

// Open opens the store and returns an engine that answers calls. It settles the
// requests and scripts that a crash cut off, and leaves all else to Start.
func Open(ctx context.Context, config Config) (*Engine, error) {
	e := &Engine{Registry: op.NewRegistry(config.Log), config: config, stopChores: func() {}}
	if err := e.openModels(); err != nil {
		return nil, err
	}
	keys, err := receipt.OpenKeys(config.DataDir, config.IntegrityKey)
	if err != nil {
		return nil, err
	}
	if e.store, err = store.Open(ctx, config.DataDir); err != nil {
		return nil, err
	}
	e.removeUnfinishedBackups()
	e.embedder = &embedding.Embedder{Store: e.store, Feed: &e.feed, Model: config.EmbedModel, Embed: e.local.Embed}
	e.notary = receipt.New(e.store, keys)
	e.graphs = catalog.New(e.store, &e.feed, &e.filter)
	e.memory = memory.New(e.store, &e.feed, e.embedder, &e.filter)
	e.access = workspace.NewAccess(config.Roots, []string{config.DataDir, config.ConfigDir}, config.Sensitive)
	e.folders = index.New(index.Options{
		Store: e.store, Memory: e.memory, Feed: &e.feed, Log: config.Log, Private: e.access.Private, Secrets: e.access.Secrets, Passive: config.Passive,
		Filter: &e.filter,
	})
	e.scripts = script.New(script.Options{
		Config: config.Code, Store: e.store, Feed: &e.feed, Log: config.Log, Memory: e.memory, Registry: e.Registry, Filter: &e.filter,
		CancelRun: func(ctx context.Context, id string) error { _, err := e.runs.Cancel(ctx, id); return err },
	})
	e.approvals = approval.New(e.store, &e.feed, e.notary, &e.filter, func(ctx context.Context, id string, why *op.Error) { e.runs.Fail(ctx, id, why) })
	e.crew = agent.Crew{
		Config: config.Agents, ConfigDir: config.ConfigDir, Models: e.models, Registry: e.Registry, Memory: e.memory, Scripts: e.scripts,
		Access: e.access, KeyedDigest: keys.Digest,
	}
	kinds := node.Kinds(node.Services{
		Crew: e.crew, Unattended: config.Temporary,
		Models: e.models, Approvals: e.approvals, Graph: e.subgraph, ReadFile: e.access.ReadFile, Operation: e.operation, Witness: e.notary.Witness,
	})
	e.runs = run.NewManager(run.Options{
		Store: e.store, Feed: &e.feed, Log: config.Log, Notary: e.notary, Filter: &e.filter, Kinds: kinds, Plan: e.graphs.Plan, Clearance: e.approvals.Clearance,
		MaxRuns: config.MaxRuns, Passive: config.Passive, Endpoint: e.models.Status().URL,
		Cancelled: e.approvals.WithdrawAskedBy,
	})
	if config.Temporary {
		e.Registry.Admit = refuseToRemember
	}
	e.redactor = &redact.Redactor{
		Store: e.store, Feed: &e.feed, Notary: e.notary, Filter: &e.filter, Memory: e.memory, Runs: e.runs,
		DrainSpool: func(ctx context.Context) { e.events.Drain(ctx) }, Forget: e.forget, RewriteLogs: config.Host.RewriteLogs,
	}
	if err := e.redactor.LoadFilter(ctx); err != nil {
		return nil, errors.Join(err, e.store.Close())
	}
	e.registerOperations()
	e.registerModelOperations()
	e.registerGraphOperations()
	agentgraph.Register(e.Registry, agentgraph.Services{
		Store: e.store, Notary: e.notary, Filter: &e.filter, Graphs: e.graphs, Runs: e.runs, Approvals: e.approvals,
		Start: e.start, CheckCaller: e.checkCaller, Admit: e.admit, Check: e.check, Status: e.status, MaxGraphs: e.maxGraphs,
		Temporary: config.Temporary, HasAPIKey: config.Model.APIKey != "", NodeTypes: slices.Sorted(maps.Keys(kinds)),
	})
	e.registerMemoryOperations()
	e.registerKnowledgeOperations()
	e.registerAgentOperations()
	e.registerScriptOperations()
	e.events = &inbox.Events{Memory: e.memory, Filter: &e.filter, Spool: spool.In(config.DataDir), Log: config.Log, IsBusy: e.isBusy}
	inbox.Register(e.Registry, inbox.Services{
		Approvals: e.approvals, Memory: e.memory, Events: e.events, Recover: e.recoverSession, Temporary: config.Temporary,
	})
	e.approvals.Announce = config.Host.Announce
	e.approvals.Vet = e.checkEdit
	if config.Passive {
		e.events.Drain(ctx)
		return e, nil
	}
	if err := cmp.Or(e.approvals.TakeUp(ctx), e.approvals.BindEarlierRules(ctx), e.scripts.Recover(ctx)); err != nil {
		return nil, errors.Join(err, e.store.Close())
	}
	return e, nil
}

// Start resumes the unfinished runs and redactions, expires approvals, indexes, embeds and looks for a model, in the background.
func (e *Engine) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	e.stopChores = cancel
	e.chores.Go(func() {
		if err := e.runs.Recover(ctx); err != nil && ctx.Err() == nil {
			e.config.Log.Error("some runs could not be recovered", "error", err)
		}
	})
	e.chores.Go(func() {
		defer e.feed.Publish(op.TopicMemory)
		if err := e.store.Scrub(ctx); err != nil && ctx.Err() == nil {
			e.config.Log.Error("a redaction could not be finished", "error", err)
		}
	})
	e.chores.Go(func() {
		e.approvals.Expire(ctx, func(err error) { e.config.Log.Error("an approval could not be expired", "error", err) })
	})
	e.chores.Go(func() {
		e.approvals.Watch(ctx, cmp.Or(e.config.Patience, approval.DefaultPatience), func(err error) { e.config.Log.Error("a request could not be withdrawn", "error", err) })
	})
	e.chores.Go(func() { e.events.Watch(ctx) })
	e.chores.Go(func() { e.local.Watch(ctx) })
	e.chores.Go(func() { e.embedder.Run(ctx) })
	e.chores.Go(func() {
		if err := e.folders.Run(ctx); err != nil && !errors.Is(err, context.Canceled) {
			e.config.Log.Error("the folders could not be read", "error", err)
		}
	})
	e.chores.Go(func() {
		if _, err := e.models.Models(ctx); err != nil && ctx.Err() == nil {
			e.config.Log.Warn("no model can be called", "error", err)
		}
	})
}

// isBusy reports that long work may hold up the store's writes.
func (e *Engine) isBusy() bool {
	return e.memory.Importing() != nil || e.redactor.IsErasing() || e.store.IsScrubbing()
}

// checkEdit refuses an edit of an approval's value that its run could not go on with.
func (e *Engine) checkEdit(ctx context.Context, a api.Approval, edited json.RawMessage) error {
	if err := e.crew.Vet(a, edited); err != nil || a.RunID == "" || a.Ask != nil {
		return err
	}
	value, err := jsonval.Decode(edited)
	if err != nil {
		return err
	}
	return e.runs.CheckEdit(ctx, a.RunID, a.Step, value)
}

// forget erases from the text that is held in memory, beside that of runs.
func (e *Engine) forget(erase func(text string) string) {
	e.scripts.Forget()
	e.Registry.Pages.Forget()
	e.approvals.Forget(erase)
}

// StatusChanged tells watchers to read the status again.
func (e *Engine) StatusChanged() { e.feed.Publish(op.TopicStatus) }

// Drain sends no more model calls, and lets those in flight finish until ctx is
// done. The engine answers calls all the while.
func (e *Engine) Drain(ctx context.Context) { e.runs.Drain(ctx) }

// Close leaves every run on disk for the next owner, and closes the store.
func (e *Engine) Close() error {
	if e.closed.Swap(true) {
		return nil
	}
	e.stopChores()
	e.chores.Wait()
	e.runs.Close()
	e.scripts.Close()
	e.events.Drain(context.Background())
	e.closeModels()
	return e.store.Close()
}

// admit refuses a plan that could never finish here.
func (e *Engine) admit(plan *graph.Plan) error {
	for v := range plan.Everywhere() {
		if e.config.Temporary && v.Type == graph.TypeGate {
			return op.Errorf(api.CodeStoreRequired, "node %q waits for the operator, who cannot reach a throw-away store; drop --direct, or add --data-dir", v.ID)
		}
		if call, ok := v.Config.(*graph.Call); ok {
			if _, err := e.operation(call.Operation); err != nil {
				return op.Errorf(api.CodeGraphInvalid, "node %q: config.operation: %v", v.ID, err)
			}
		}
	}
	return nil
}

// operation returns one that a call node may invoke.
func (e *Engine) operation(name string) (*op.Entry, error) {
	var names []string
	for _, entry := range e.Registry.For(op.Agent) {
		if names = append(names, entry.Name); entry.Name == name && !entry.Unlisted {
			return entry, nil
		}
	}
	return nil, op.Errorf(api.CodeNoOperation, "no operation %q is open to agents%s", name, cmp.Or(textual.Suggest(name, names), "; name one of the MCP tools"))
}

func (e *Engine) maxGraphs(from op.Origin) int {
	return cmp.Or(from.MaxGraphs, e.config.MaxGraphs, catalog.DefaultMaxGraphs)
}

func (e *Engine) subgraph(ctx context.Context, name string) (*graph.Plan, error) {
	_, plan, err := e.graphs.Get(ctx, name, "")
	if err != nil {
		return nil, err
	}
	return plan, e.admit(plan)
}

// start starts a run with the preferences that its caller connected with.
func (e *Engine) start(ctx context.Context, from op.Origin, order run.Order) (api.Run, error) {
	if err := e.admit(order.Plan); err != nil {
		return api.Run{}, err
	}
	if refusals := order.Plan.Refusals(order.Request.Input.Any); len(refusals) > 0 {
		return api.Run{}, refusalOf(refusals, "")
	}
	if err := e.checkScripts(ctx, order.Plan, map[string]bool{}); err != nil {
		return api.Run{}, err
	}
	order.Client = from.Client
	order.DryRun = order.DryRun || from.DryRun
	order.Request.Starter = from.Run
	order.Environment = from.Environment
	order.Request.Model = from.Model
	order.Request.Folder = from.Folder
	order.Request.Nesting = from.Nesting
	order.Request.Barred = slices.Compact(slices.Sorted(slices.Values(from.Barred)))
	if err := e.checkCaller(ctx, from, order); err != nil {
		return api.Run{}, err
	}
	started, err := e.runs.Start(ctx, order)
	if err == nil && from.Script != 0 {
		e.scripts.Started(from.Script, started.ID)
	}
	return started, err
}

func (e *Engine) status(ctx context.Context) (status api.Status, err error) {
	status = api.Status{
		Owner: e.config.Host.Owner(), Clients: e.config.Host.Clients(), Consoles: e.approvals.Consoles(), Endpoint: e.models.Status(), Importing: e.memory.Importing(),
		Goroutines: runtime.NumGoroutine(),
	}
	if fault := e.store.WriteFault(); fault != nil {
		status.WriteFault = fault.Error()
	}
	if status.Working, status.Paused, err = e.runs.Unfinished(ctx); err != nil {
		return status, err
	}
	if status.Embedding, err = e.embedder.Status(ctx); err != nil {
		return status, err
	}
	status.Approvals, err = e.store.CountPendingApprovals(ctx)
	return status, err
}
