package engine

import (
	"cmp"
	"context"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/internal/model/remote"
	"mimir/engine/internal/run"
	"mimir/engine/op"
)

// openModels leaves embeddings with this machine's endpoints, even where calls go to workers.
func (e *Engine) openModels() (err error) {
	config := e.config
	e.localModels, err = model.NewPool(model.Members(config.Model, config.Endpoints), e.StatusChanged)
	if err != nil || config.Temporal.Address == "" {
		e.models = e.localModels
		return err
	}
	sender, err := remote.NewSender(config.Temporal, config.Model.Model, run.ErrAbandoned, config.Log, e.StatusChanged)
	workers := model.Config{Name: "temporal", Concurrency: cmp.Or(config.Model.Concurrency, remote.DefaultConcurrency)}
	e.models = model.PoolOf(sender, workers, e.StatusChanged)
	return err
}

func (e *Engine) closeModels() {
	e.localModels.Close()
	if e.models != e.localModels {
		e.models.Close()
	}
}

func (e *Engine) registerModelOperations() {
	r := e.Registry
	op.Handle(r, api.ListModels, forAnyone(func(ctx context.Context, _ op.None) (api.Models, error) {
		models, err := e.models.Models(ctx)
		return api.Models{Models: models}, err
	}))
	op.Handle(r, api.ListServers, forAnyone(func(context.Context, op.None) (api.Servers, error) {
		return api.Servers{Servers: e.models.Servers()}, nil
	}))
	op.Handle(r, api.ProbeModel, forAnyone(func(ctx context.Context, in api.ModelName) (api.Probe, error) {
		return api.Probe{Model: in.Name, Results: e.models.Probe(ctx, in.Name)}, nil
	}))
	op.Handle(r, api.ChooseModel, withNoReply(e.chooseModel))
	op.Handle(r, api.PullModel, withNoReply(func(ctx context.Context, in api.ModelName) error {
		return e.models.Pull(ctx, in.Name)
	}))
}

func (e *Engine) chooseModel(_ context.Context, in api.ModelName) error {
	if in.Name == "" {
		return op.Errorf(op.CodeInvalidParams, "name a model")
	}
	e.models.Choose(in.Name)
	if err := e.config.Host.SaveModel(in.Name); err != nil {
		return fmt.Errorf("%s is the default for now, but the choice was not saved: %w", in.Name, err)
	}
	return nil
}
