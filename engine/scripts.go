package engine

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/internal/dialect/code"
	"mimir/engine/internal/script"
	"mimir/engine/op"
)

func (e *Engine) registerScriptOperations() {
	r := e.Registry
	scripts := e.scripts
	op.Handle(r, api.StartScript, func(ctx context.Context, from op.Origin, in api.RunScriptRequest) (api.Script, error) {
		return scripts.Start(ctx, from, script.Request{RunScriptRequest: in})
	})
	op.Handle(r, api.WatchScript, forAnyone(scripts.Watch))
	op.Handle(r, api.CancelScript, withNoReply(func(ctx context.Context, ref api.Ref) error {
		return scripts.Cancel(ctx, ref.ID)
	}))
	op.Handle(r, api.ListScripts, withLimit(scripts.List))
	op.Handle(r, api.ListScriptTemplates, forAnyone(func(ctx context.Context, _ op.None) (api.ScriptTemplates, error) {
		all, err := scripts.Templates(ctx)
		return api.ScriptTemplates{Templates: all}, err
	}))
	op.Handle(r, api.SaveScriptTemplate, withNoReply(scripts.SaveTemplate))
	op.Handle(r, api.GetCodeMode, forAnyone(func(ctx context.Context, _ op.None) (api.CodeMode, error) {
		return scripts.Status(ctx), nil
	}))
	op.Handle(r, api.DeclareFunctions, withNoInput(scripts.DeclareAll))
	code.Register(r, scripts)
}
