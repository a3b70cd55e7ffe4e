// Package agent is models that use tools: the conversation, a task's worker and
// reviewer, and the planner. Each turn and each call is a part of its step, so a
// conversation that begins again skips to where it was.
package agent

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
	"mimir/store"
)

// Config is the operator's settings. No spec can change them.
type Config struct {
	WorkerModel, ReviewerModel, PlannerModel string
	// Allowed names the workspace tools that need no approval.
	Allowed []string
	// Environment is added to that of every command, and KeyVariables are taken out of it.
	Environment, KeyVariables []string
}

// Runner is what agents work with.
type Runner struct {
	Config
	ConfigDir string
	Models    *model.Pool
	Registry  *op.Registry
	Memory    *memory.Memory
	Scripts   *script.Runner
	Access    workspace.Access
	// KeyedDigest is for the digests of the files that an agent has read.
	KeyedDigest func([]byte) string
	// IsRestricted reports that a standing rule denies a call or asks about it.
	IsRestricted func(context.Context, store.Request) (bool, error)
	// Decide returns an approval once it is decided. It is nil where no operator can be reached.
	Decide func(context.Context, *run.Step, approval.Question) (api.Approval, error)
}

// RunAgent runs an agent node, whose prompt and system prompt are filled in.
func (r Runner) RunAgent(ctx context.Context, s *run.Step, config graph.Agent) (string, error) {
	name, err := r.modelFor(ctx, s, s.Amendment().Model, config.Model, r.WorkerModel)
	if err != nil {
		return "", err
	}
	request := model.Request{Model: name, System: config.System, Prompt: config.Prompt}.With(config.ModelOptions)
	talk := r.newConversation(s, "", config.ToolAccess, request)
	if config.System == "" {
		if err := talk.setPreamble(worker, ""); err != nil {
			return "", err
		}
	}
	return talk.answer(ctx)
}

// modelFor returns the first model that is named, or else the run's or the default.
func (r Runner) modelFor(ctx context.Context, s *run.Step, names ...string) (string, error) {
	if s.DryRun() {
		return model.DryRunEndpoint, nil
	}
	if name := cmp.Or(append(names, s.Request().Model)...); name != "" {
		return name, nil
	}
	return r.Models.DefaultModel(ctx)
}

// Ask makes a step's model call, in view of whoever watches. In a dry run it returns a placeholder reply.
func Ask(ctx context.Context, s *run.Step, models *model.Pool, request model.Request) (model.Reply, error) {
	observe := func(phase api.StepStatus, soFar model.Reply) {
		s.Observe(phase, soFar.Answer, soFar.Reasoning, soFar.Note, soFar.Usage)
	}
	request.Run = s.RunID()
	request.Step = s.CallID()
	if s.DryRun() {
		return model.DryRunChat(ctx, s.Node().ID, request, observe)
	}
	if !s.HasCostBudget() {
		return models.Chat(ctx, request, observe)
	}
	if err := models.RequirePrice(ctx, request.Model); err != nil {
		return model.Reply{}, err
	}
	reply, err := models.Chat(ctx, request, observe)
	if err == nil && !reply.Priced {
		return reply, model.NoPrice(reply.Where, request.Model)
	}
	return reply, err
}
