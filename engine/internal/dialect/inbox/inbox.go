// Package inbox is how outside agents reach the operator: with questions, with
// their permission prompts, and through their hooks.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/run"
	"mimir/engine/op"
	"mimir/store"
)

// Services is what the tools work through.
type Services struct {
	Approvals *approval.Queue
	Memory    *memory.Memory
	Events    *Events
	Recover   func(ctx context.Context, from op.Origin, session string, maxBytes int) (api.Brief, error)
	// Temporary says that no operator can reach the store.
	Temporary bool
}

// Register adds the tools, the operations of hooks and the route of the Pi package.
func Register(r *op.Registry, s Services) {
	op.Handle(r, op.Op[question, answer](tool("ask_operator", true, "Ask your user, who may be away from this terminal, for a yes or no, "+
		"one of some choices, or free text. It returns the answer, or after 50 s the status pending and an id for ask_operator_wait.")), s.ask)
	op.Handle(r, op.Op[wait, answer](tool("ask_operator_wait", false, "Go on waiting for the answer to ask_operator.")), s.wait)
	promptTool := tool("permission_prompt", true, "For Claude Code's --permission-prompt-tool. Do not call it yourself.")
	promptTool.TextOnly = true
	promptTool.Strict = false
	promptTool.Lenient = true // its arguments are Claude Code's, which may add to them
	op.Handle(r, op.Op[prompt, behaviour](promptTool), s.prompt)

	op.Handle(r, api.RequestPermission, s.permission)
	op.Handle(r, api.RecordEvent, s.record)
	route := &op.Route{Pattern: "POST /permissions"}
	op.Handle(r, op.Op[api.Permission, api.Ruling]{Name: route.Pattern, Role: op.Agent, Route: route}, s.permission)
}

func tool(name string, changes bool, description string) op.Info {
	return op.Info{Name: name, Description: description, Toolset: api.ToolsetInbox, Role: op.Agent, Changes: changes, Strict: true}
}

// put says who asks, and from where.
func (s Services) put(ctx context.Context, from op.Origin, request store.Request, expiresAt time.Time) (string, error) {
	if s.Temporary {
		return "", op.Errorf(api.CodeStoreRequired, "the operator cannot reach a throw-away store; drop --direct, or add --data-dir")
	}
	ask := request.Ask
	ask.Run = from.Run
	place, _ := s.Memory.Place(ctx, from, "") // with no project it is still asked, and no rule covers it
	ask.Project, ask.Home, ask.Folder = place.Project, s.Memory.Home(from.Folder), from.Folder
	if ask.Session == "" {
		ask.Session = s.Memory.SessionOf(ctx, from, place.Project)
	}
	// Those of a client in another container mean nothing here.
	ask.PIDs = slices.DeleteFunc(slices.Clone(from.PIDs), approval.Gone)
	ask.Agent, ask.Session = fmt.Sprintf("%.64s", ask.Agent), fmt.Sprintf("%.256s", ask.Session)
	call := store.NewCall(store.ScopeQuestion, from.CallID, nil)
	return s.Approvals.Put(ctx, request, expiresAt, call)
}

// await tells a caller who listens for progress that it is still waiting.
func (s Services) await(ctx context.Context, from op.Origin, id string, wait time.Duration) (api.Approval, error) {
	const heartbeat = 10 * time.Second
	for beats, deadline := 1.0, time.Now().Add(wait); ; beats++ {
		a, err := s.Approvals.Await(ctx, id, min(time.Until(deadline), heartbeat))
		if err == nil && errors.Is(context.Cause(ctx), run.ErrAbandoned) && a.Ask.Run == from.Run {
			return a, s.Approvals.WithdrawUnwanted(context.WithoutCancel(ctx), id)
		}
		if err != nil || a.Status != store.ApprovalPending || ctx.Err() != nil || time.Until(deadline) <= 0 {
			return a, err
		}
		if from.Progress != nil {
			from.Progress(beats, 0, "waiting for the operator")
		}
	}
}
