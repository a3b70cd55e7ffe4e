package engine

import (
	"context"
	"runtime"

	"mimir/engine/api"
	"mimir/engine/op"
)

// registerOwnerOperations adds the operations on the owning process and its store.
func (e *Engine) registerOwnerOperations() {
	r := e.Registry
	op.Handle(r, api.ListClients, withNoInput(func(context.Context) (api.Clients, error) {
		return api.Clients{Clients: e.config.Host.ClientRecords()}, nil
	}))
	op.Handle(r, api.CheckStore, withNoInput(e.checkStore))
	op.Handle(r, api.BackUp, withNoReply(e.backUp))
	op.Handle(r, api.GetStatus, withNoInput(e.status))
	op.Handle(r, api.WatchChanges, forAnyone(e.watchChanges))
	op.Handle(r, api.Stop, withNoReply(func(_ context.Context, in api.StopRequest) error {
		return e.config.Host.Stop(in.Restart)
	}))
}

func (e *Engine) status(ctx context.Context) (status api.Status, err error) {
	status = api.Status{
		Owner: e.config.Host.Owner(), Clients: e.config.Host.Clients(), Consoles: e.approvals.CountConsoles(),
		Endpoint: e.models.Status(), Importing: e.memory.Importing(), ImportingHistory: e.history.Progress(),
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

func (e *Engine) checkStore(ctx context.Context) (api.StoreHealth, error) {
	if err := e.store.Check(ctx); err != nil {
		return api.StoreHealth{}, err
	}
	if err := e.notary.CheckOwnKey(e.config.DataDir); err != nil {
		return api.StoreHealth{}, err
	}
	lost, err := e.notary.LostKeys(ctx)
	if err != nil {
		return api.StoreHealth{}, err
	}
	missing, err := e.redactor.MissingKeys(ctx)
	return api.StoreHealth{LostKeys: lost, LostFilterKeys: missing}, err
}

// watchChanges is a long poll for the topics that have changed since a revision.
func (e *Engine) watchChanges(ctx context.Context, seen api.FeedPosition) (api.Changes, error) {
	ctx, cancel := context.WithTimeout(ctx, api.LongPoll)
	defer cancel()
	topics, revision := e.feed.Wait(ctx, seen.Revision)
	return api.Changes{Topics: topics, Revision: revision}, nil
}
