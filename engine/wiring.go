package engine

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/changes"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/embedding"
	"mimir/engine/internal/memory/index"
	"mimir/engine/internal/redact"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/internal/run/node"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/internal/script"
	"mimir/engine/internal/session"
	"mimir/engine/internal/session/history"
	"mimir/engine/internal/session/recall"
	"mimir/engine/internal/session/spool"
	"mimir/engine/internal/session/usage"
	"mimir/engine/internal/tool/outside"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Each part is built once, with all that it needs. Where two parts need each other, the earlier one is given a method
// of Engine that calls the later one. No such method runs before Open has built them all.

func (e *Engine) buildMemory() {
	e.embedder = &embedding.Embedder{
		Store: e.store, Feed: &e.feed, Model: e.config.EmbedModel, Embed: e.localModels.Embed,
	}
	e.memory = memory.New(memory.Options{
		Store: e.store, Feed: &e.feed, Embedder: e.embedder, Filter: &e.filter, AfterRestore: e.withdrawStaleErasures,
	})
	e.folders = index.New(index.Options{
		Store: e.store, Feed: &e.feed, Log: e.config.Log, Filter: &e.filter, Memory: e.memory,
		Private: e.access.Private, Secrets: e.access.Secrets, Passive: e.config.Passive,
	})
}

func (e *Engine) buildApprovals(keys *receipt.Keys) {
	config := e.config
	e.notary = receipt.New(e.store, keys)
	e.approvals = approval.New(approval.Options{
		Store: e.store, Feed: &e.feed, Notary: e.notary, Filter: &e.filter, Access: e.access,
		Patience: config.Patience, CheckSession: e.checkSession,
		Announce: config.Host.Announce, CheckEdit: e.checkEdit, FailRun: e.failRun, EraseRecord: e.eraseRecord,
	})
}

func (e *Engine) buildRuns(keys *receipt.Keys) {
	config := e.config
	e.graphs = catalog.New(e.store, &e.feed, &e.filter)
	e.servers = outside.New(config.Servers, config.Agents.MinimalEnvironment())
	e.scripts = script.New(script.Options{
		Config: config.Code, Store: e.store, Feed: &e.feed, Log: config.Log, Filter: &e.filter,
		Memory: e.memory, Registry: e.Registry, CancelRun: e.cancelRun, Servers: e.servers, ToolsOf: e.toolsOutsideRuns,
	})
	e.changes = &changes.Tracker{
		Store: e.store, Feed: &e.feed, Log: config.Log, Access: e.access, Files: e.filesOfRun, NoteState: e.noteChanges,
	}
	e.agents = agent.Runner{
		Config: config.Agents, ConfigDir: config.ConfigDir, Access: e.access, KeyedDigest: keys.Digest,
		Models: e.models, Registry: e.Registry, Memory: e.memory, Scripts: e.scripts, IsRestricted: e.approvals.IsRestricted,
		Changes: e.changes, Board: e.board, CostOf: e.costOf, Servers: e.servers,
		Outputs:        agent.StoredOutputs{Store: e.store},
		AskOutsideRuns: e.askOutsideRuns, Withdraw: e.approvals.WithdrawOfStep,
	}
	kinds := node.Kinds(node.Services{
		Agents: e.agents, Unattended: config.Temporary, Models: e.models, Approvals: e.approvals,
		Graph: e.subgraph, ReadFile: e.access.ReadFile, Operation: e.operation, Witness: e.notary.Witness,
	})
	e.nodeTypes = slices.Sorted(maps.Keys(kinds))
	e.runs = run.NewManager(run.Options{
		Store: e.store, Feed: &e.feed, Log: config.Log, Notary: e.notary, Filter: &e.filter, Kinds: kinds,
		Plan: e.graphs.Plan, RequireApproved: e.approvals.RequireApproved, Cancelled: e.approvals.WithdrawAskedBy,
		MaxRuns: config.MaxRuns, Passive: config.Passive, Endpoint: e.models.Status().URL, FilesLeft: e.changes.Tidy,
		DigestOfRead: e.agents.DigestOfRead,
	})
}

func (e *Engine) buildBoard() {
	e.board = &session.Board{
		Store: e.store, Feed: &e.feed, Log: e.config.Log, Filter: &e.filter, Secrets: e.access.Secrets,
		Memory: e.memory, Approvals: e.approvals, Spool: spool.In(e.config.DataDir),
		IsBusy: e.isBusy, Announce: e.config.Host.AnnounceTurn,
	}
	e.history = history.New(history.Options{
		Store: e.store, Feed: &e.feed, Log: e.config.Log, Memory: e.memory, Board: e.board,
		Index: &recall.Index{Store: e.store},
	})
	e.usage = &usage.Ledger{Store: e.store, Price: e.costOf, IsFree: e.isFree, ProjectOfRun: e.projectOfRun}
}

func (e *Engine) buildRedactor() {
	e.redactor = &redact.Redactor{
		Store: e.store, Feed: &e.feed, Notary: e.notary, Filter: &e.filter, Memory: e.memory, Runs: e.runs,
		History: e.history, DrainSpool: e.board.Drain, Forget: e.forget, RewriteLogs: e.config.Host.RewriteLogs,
	}
}

func (e *Engine) checkSession(ctx context.Context, id string) error { return e.board.Check(ctx, id) }

func (e *Engine) toolsOutsideRuns(from op.Origin) script.Tools {
	return e.agents.ToolsOutsideRuns(from)
}

func (e *Engine) askOutsideRuns(ctx context.Context, from op.Origin, request store.Request) (api.Approval, error) {
	return e.inbox().AskForScript(ctx, from, request)
}

func (e *Engine) filesOfRun(ctx context.Context, id string) (run.Files, error) {
	return e.runs.Files(ctx, id)
}

func (e *Engine) noteChanges(id string, state api.ChangesState) { e.runs.NoteChanges(id, state) }

func (e *Engine) cancelRun(ctx context.Context, id string) error {
	_, err := e.runs.Cancel(ctx, id)
	return err
}

func (e *Engine) failRun(ctx context.Context, id string, cause *op.Error) {
	e.runs.Fail(ctx, id, cause)
}

func (e *Engine) eraseRecord(ctx context.Context, id int64, by string, approve func(*store.Tx) error) error {
	return e.redactor.EraseRecord(ctx, id, by, approve)
}

func (e *Engine) withdrawStaleErasures(ctx context.Context) {
	if err := e.approvals.WithdrawStaleErasures(ctx); err != nil {
		e.config.Log.Error("requests to erase restored records could not be withdrawn", "error", err)
	}
}

// isBusy reports that long work may hold up the store's writes.
func (e *Engine) isBusy() bool {
	return e.memory.Importing() != nil || e.redactor.IsErasing() || e.store.IsScrubbing()
}

// checkEdit refuses an edit of an approval's value that its run could not go on with.
func (e *Engine) checkEdit(ctx context.Context, asked api.Approval, edited json.RawMessage) error {
	if err := e.agents.ValidateEdit(asked, edited); err != nil {
		return err
	}
	if called, isOutside := e.outsideToolOf(ctx, asked); isOutside {
		_, err := called.Prepare(edited)
		return err
	}
	if !asked.Kind().IsAskedByGraph() {
		return nil
	}
	value, err := jsonval.Decode(edited)
	if err != nil {
		return err
	}
	return e.runs.CheckEdit(ctx, asked.RunID, asked.Step, value)
}

// forget erases a redacted text from what the engine holds in memory, apart from runs.
func (e *Engine) forget(erase func(text string) string) {
	e.scripts.Forget()
	e.Registry.Pages.Forget()
	e.approvals.Forget(erase)
}
