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
	"mimir/engine/internal/proc"
	"mimir/engine/internal/run"
	"mimir/engine/internal/session"
	"mimir/engine/op"
	"mimir/store"
)

// Services is what the tools work through.
type Services struct {
	Approvals *approval.Queue
	Memory    *memory.Memory
	Board     *session.Board
	Recover   func(ctx context.Context, from op.Origin, session string, maxBytes int) (api.Brief, error)
	// Temporary says that no operator can reach the store.
	Temporary bool
}

// Register adds the tools, the operations of hooks and the routes of the Pi package.
func Register(r *op.Registry, s Services) {
	askTool := tool("ask_operator", true, "Ask your user, who may be away from this terminal, for a yes or no, "+
		"one of some choices, or free text. It returns the answer, "+
		"or after 50 s the status pending and an id for ask_operator_wait.")
	op.Handle(r, op.Op[question, answer](askTool), s.ask)

	waitTool := tool("ask_operator_wait", false, "Go on waiting for the answer to ask_operator.")
	op.Handle(r, op.Op[wait, answer](waitTool), s.wait)

	promptTool := tool("permission_prompt", true, "For Claude Code's --permission-prompt-tool. Do not call it yourself.")
	promptTool.TextOnly = true
	promptTool.Strict = false
	promptTool.Lenient = true // its arguments are Claude Code's, which may add to them
	op.Handle(r, op.Op[prompt, behaviour](promptTool), s.prompt)

	op.Handle(r, api.RequestPermission, s.permission)
	op.Handle(r, api.RecordEvent, s.record)
	route := &op.Route{Pattern: "POST /permissions"}
	op.Handle(r, op.Op[api.Permission, api.Ruling]{Name: route.Pattern, Role: op.Agent, Route: route}, s.permission)
	route = &op.Route{Pattern: "POST /events"}
	op.Handle(r, op.Op[reportedEvent, api.Brief]{Name: route.Pattern, Role: op.Agent, Route: route}, s.postEvent)
}

func tool(name string, changes bool, description string) op.Info {
	return op.Info{
		Name:        name,
		Description: description,
		Toolset:     api.ToolsetInbox,
		Role:        op.Agent,
		Changes:     changes,
		Strict:      true,
	}
}

// enqueue adds a request to the approval queue, with who asked and from which project and session.
// It returns the approval's id.
func (s Services) enqueue(ctx context.Context, from op.Origin, asked approval.OutsideRequest) (string, error) {
	if s.Temporary {
		return "", op.Errorf(api.CodeStoreRequired,
			"the operator cannot reach a throw-away store; drop --direct, or add --data-dir")
	}

	ask := asked.Request.Ask
	ask.Run = from.Run
	// Without a project the operator is still asked, and no rule applies.
	resolved, _ := s.Memory.ResolveProject(ctx, from, "")
	ask.Project = resolved.Project
	ask.Home = s.Memory.RootFolder(from.Folder)
	ask.Folder = from.Folder
	if ask.Session == "" {
		ask.Session = s.Memory.SessionOf(ctx, from, resolved.Project)
	}

	// The process ids of a client in another container mean nothing here, so ids that match no process are dropped.
	ask.PIDs = slices.DeleteFunc(slices.Clone(from.PIDs), proc.HasEnded)
	ask.Agent = fmt.Sprintf("%.64s", ask.Agent)
	ask.Session = fmt.Sprintf("%.256s", ask.Session)
	asked.Call = store.NewCall(store.ScopeQuestion, from.CallID, nil)
	if asked.AskedAt.IsZero() || asked.AskedAt.After(time.Now()) {
		asked.AskedAt = time.Now()
	}
	asked.AskedAt = asked.AskedAt.Truncate(time.Millisecond) // as the times of events are
	return s.Approvals.AskFromOutside(ctx, asked)
}

// await waits until an approval is decided or the timeout passes, and returns the approval as it then stands.
// If the caller listens for progress, it is notified regularly meanwhile.
// If the run that asked has abandoned the call, the approval is withdrawn.
func (s Services) await(ctx context.Context, from op.Origin, id string, timeout time.Duration) (api.Approval, error) {
	const heartbeat = 10 * time.Second
	deadline := time.Now().Add(timeout)
	for beats := 1.0; ; beats++ {
		latest, err := s.Approvals.Await(ctx, id, min(time.Until(deadline), heartbeat))
		if err != nil {
			return latest, err
		}
		if errors.Is(context.Cause(ctx), run.ErrAbandoned) && latest.Ask.Run == from.Run {
			return latest, s.Approvals.WithdrawUnwanted(context.WithoutCancel(ctx), id)
		}
		isWaitOver := ctx.Err() != nil || time.Until(deadline) <= 0
		if latest.Status != store.ApprovalPending || latest.InTerminal || isWaitOver {
			return latest, nil
		}
		if from.Progress != nil {
			from.Progress(beats, 0, "waiting for the operator")
		}
	}
}
