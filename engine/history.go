package engine

import (
	"context"
	"encoding/json"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/dialect/past"
	"mimir/engine/internal/model"
	"mimir/engine/op"
)

func (e *Engine) registerHistoryOperations() {
	r := e.Registry
	op.Handle(r, api.GetHistory, func(ctx context.Context, from op.Origin, _ op.None) (api.History, error) {
		return e.history.Describe(ctx, from)
	})
	op.Handle(r, api.ImportHistory, e.history.Import)
	op.Handle(r, api.StopFollowing, withNoReply(func(ctx context.Context, _ op.None) error { return e.history.Stop(ctx) }))
	op.Handle(r, api.PruneHistory, e.history.Prune)
	op.Handle(r, api.SearchHistory, e.history.Search)
	op.Handle(r, api.GetUsage, e.reportUsage)
	past.Register(r, past.Services{Store: e.store, Memory: e.memory, History: e.history, Recover: e.recoverSession})
}

func (e *Engine) reportUsage(ctx context.Context, from op.Origin, query api.UsageQuery) (_ api.UsageReport, err error) {
	if query.CatchUp {
		if err := e.history.CatchUp(ctx); err != nil {
			return api.UsageReport{}, err
		}
	}
	if query.Project, query.Agent, err = e.history.AsStored(ctx, from, query.Project, query.Agent); err != nil {
		return api.UsageReport{}, err
	}
	return e.usage.Report(ctx, query)
}

// costOf prices some tokens by the table [prices], or else by an endpoint that names their model.
func (e *Engine) costOf(modelName string, tokens api.Tokens) (cost float64, isKnown bool) {
	price, isKnown := e.config.Prices.Of(modelName)
	for _, endpoint := range e.config.Endpoints {
		if named, isNamed := endpoint.Prices[modelName]; isNamed && !isKnown {
			price = named
			isKnown = true
		}
	}
	return price.CostOf(tokens), isKnown
}

// isFree reports whether an endpoint has no key and no prices. A server cannot bill a caller that has no key.
func (e *Engine) isFree(endpoint string) bool {
	members := model.Members(e.config.Model, e.config.Endpoints)
	return e.config.Temporal.Address == "" && slices.ContainsFunc(members, func(member model.Config) bool {
		return member.Name == endpoint && member.APIKey == "" && member.Prices == nil
	})
}

func (e *Engine) projectOfRun(ctx context.Context, run int64) (string, error) {
	stored, err := e.store.RunRequest(ctx, run)
	if err != nil {
		return "", err
	}
	var request struct{ Folder string }
	_ = json.Unmarshal([]byte(stored.Body), &request) // a request that cannot be read names no folder
	return e.memory.ProjectOfPastFolder(ctx, request.Folder)
}
