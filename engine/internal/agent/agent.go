// Package agent is the steps that work on files: an agent, a task's worker and reviewer, the planner, and a shell
// command. An agent is Mimir's own loop round a model, or a host. Each turn and each call is a part of its step, so a
// conversation that begins again skips to where it was.
package agent

import (
	"cmp"
	"context"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/host"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/changes"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script"
	"mimir/engine/internal/session"
	"mimir/engine/internal/tool/files"
	"mimir/engine/internal/tool/outside"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
	"mimir/store"
)

// Config is the operator's settings. No spec can change them.
type Config struct {
	WorkerModel, ReviewerModel, PlannerModel string
	// The hosts that do each kind of work, unless a spec names another. Hosts has the command of each [agents.NAME].
	WorkerHost, ReviewerHost, PlannerHost string
	Hosts                                 map[string]HostCommand
	// Mimir says how a host reaches this engine. Its Binary is empty if none can.
	Mimir host.Setup
	// WorktreeSetUp is the command that prepares each new worktree.
	WorktreeSetUp string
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
	Servers   *outside.Servers
	Access    workspace.Access
	Changes   *changes.Tracker
	Board     *session.Board
	// Outputs are the files that graphs and scripts wrote.
	Outputs files.Outputs
	// CostOf prices the tokens of a host that reports no cost.
	CostOf func(model string, tokens api.Tokens) (cost float64, isKnown bool)
	// KeyedDigest is for the digests of the files that an agent has read.
	KeyedDigest func([]byte) string
	// IsRestricted reports that a standing rule denies a call or asks about it.
	IsRestricted func(context.Context, store.Request) (bool, error)
	// Decide returns an approval once it is decided. It is nil where no operator can be reached.
	Decide func(context.Context, *run.Step, approval.Question) (api.Approval, error)
	// AskOutsideRuns is Decide for a script that no step runs.
	AskOutsideRuns func(context.Context, op.Origin, store.Request) (api.Approval, error)
	// Withdraw takes back what a step has asked.
	Withdraw func(ctx context.Context, runID, step string) error
}

// RunAgent runs an agent node, whose prompt and system prompt are filled in.
func (r Runner) RunAgent(ctx context.Context, s *run.Step, config graph.Agent) (answer string, _ error) {
	err := r.atSite(ctx, s, func(here site) (_ *int, err error) {
		if err := here.confirmRepeat(ctx); err != nil {
			return nil, err
		}
		config.Prompt += here.conflictInstruction()
		if note := s.RejectionNote(); !strings.Contains(config.Prompt, note) {
			config.Prompt += "\n\nThe operator rejected the work so far, and says: " + note
		}
		if hostName := r.HostOfWorker(config.Host, config.Model, config.ToolAccess); hostName != "" && !s.DryRun() {
			answer, err = here.runHostedAgent(ctx, hostName, config)
		} else {
			answer, err = here.runOwnAgent(ctx, config)
		}
		return nil, err
	})
	return answer, err
}

func (h site) runOwnAgent(ctx context.Context, config graph.Agent) (string, error) {
	name, err := h.modelFor(ctx, h.step, h.step.Amendment().Model, config.Model, h.WorkerModel)
	if err != nil {
		return "", err
	}
	request := model.Request{Model: name, System: config.System, Prompt: config.Prompt}.With(config.ModelOptions)
	talk, err := h.newConversation(ctx, "", config.ToolAccess, request)
	if err != nil {
		return "", err
	}
	if config.System == "" {
		if err := talk.setPreamble(worker, ""); err != nil {
			return "", err
		}
	}
	return talk.answer(ctx)
}

func (h site) runHostedAgent(ctx context.Context, hostName string, config graph.Agent) (string, error) {
	talk := h.newHosted(hostName, "", config.ToolAccess, config.ModelOptions)
	defer talk.close(ctx)
	talk.model = cmp.Or(h.step.Amendment().Model, config.Model)
	if earlierHost, earlier := h.step.EarlierSession(config.Session); earlierHost == CanonicalHost(hostName) {
		talk.sessionID = earlier
	}
	return talk.answer(ctx, withInstructions(config.Prompt, config.System))
}

// withInstructions stands in for a system prompt, which a host has of its own. The prompt comes first, since the board
// shows its start.
func withInstructions(prompt, instructions string) string {
	return strings.TrimSpace(prompt + "\n\n" + instructions)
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
