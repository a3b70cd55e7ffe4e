package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// permissionLifetime is how long the request of an agent that reports no events lasts.
// It is less than the half hour after which Claude Code abandons a tool that has sent nothing.
const permissionLifetime = 25 * time.Minute

func (s Services) permission(ctx context.Context, from op.Origin, in api.Permission) (api.Ruling, error) {
	return s.askPermission(ctx, from, in, api.RulingWait)
}

// askPermission asks the operator for a permission and waits for the decision.
// If in.ID is set, the permission was already asked for, and it only waits.
func (s Services) askPermission(
	ctx context.Context, from op.Origin, in api.Permission, timeout time.Duration,
) (api.Ruling, error) {
	id := in.ID
	if id == "" {
		var err error
		id, err = s.putPermission(ctx, from, in)
		if err != nil || id == "" {
			return api.Ruling{Outcome: api.AskThere}, err
		}
	}
	latest, err := s.await(ctx, from, id, timeout)
	if err != nil {
		return api.Ruling{}, err
	}
	return rulingOf(latest)
}

// rulingOf turns the state of a permission request into the reply to the agent.
// Whatever is not allowed, pending or left to the agent's own prompt is denied.
func rulingOf(a api.Approval) (api.Ruling, error) {
	ruling := api.Ruling{ID: a.ID, Outcome: api.Deny}
	switch {
	case !a.Kind().IsAboutTool():
		return ruling, op.Errorf(api.CodeApprovalNotFound, "that id belongs to a question, not to a permission request")
	case a.Status == store.ApprovalApproved:
		ruling.Outcome = api.Allow
		ruling.Edited = a.Edited
	case a.Status == store.ApprovalRejected && strings.HasPrefix(a.DecidedBy, "rule "):
		ruling.Message = "The user does not allow this. " + a.Note
	case a.Status == store.ApprovalRejected:
		ruling.Message = strings.TrimSpace("The user rejected this in Mimir. " + a.Note)
	case a.Status == store.ApprovalPending && !a.InTerminal:
		ruling.Outcome = api.Undecided
	case a.Ask.OwnPrompt:
		ruling.Outcome = api.AskThere
	default:
		ruling.Message = "Nobody decided this in Mimir, so it is not allowed."
	}
	return ruling, nil
}

// putPermission queues a permission request and returns its id.
// The id is empty if the request is not stored, and the agent has a prompt of its own to fall back on.
func (s Services) putPermission(ctx context.Context, from op.Origin, in api.Permission) (string, error) {
	if in.Session == "" || !in.OwnPrompt {
		in.PromptShown = "" // no events could tell when it is over
	}
	value, err := storableInput(&in)
	if value == nil {
		return "", err
	}

	ask := &store.Ask{
		Kind:        store.AskPermission,
		Agent:       cmp.Or(in.Agent, from.Client),
		Session:     in.Session,
		Tool:        in.Tool,
		OwnPrompt:   in.OwnPrompt,
		PromptShown: in.PromptShown,
		Subagent:    in.Subagent,
		Editable:    in.Editable,
	}
	asked := approval.OutsideRequest{AskedAt: in.At, Request: store.Request{
		Question: fmt.Sprintf("Allow %s?", in.Tool),
		Value:    value,
		Allowed:  []string{graph.Approve, graph.Reject},
		Ask:      ask,
	}}
	if in.PromptShown == "" {
		asked.ExpiresAt = time.Now().Add(permissionLifetime)
		return s.enqueue(ctx, from, asked)
	}

	working := api.AgentEvent{
		Kind: api.EventWorking, At: in.At, Agent: ask.Agent, Session: in.Session, Process: in.Process, Subagent: in.Subagent,
	}
	if err := s.Board.Record(ctx, from, working); err != nil {
		return "", err
	}
	return s.enqueue(ctx, from, asked)
}

// storableInput returns the input of a permission as it may be stored, or nothing if the request cannot be stored.
// What cannot be shown whole cannot be decided in Mimir, so it changes the permission's PromptShown.
func storableInput(in *api.Permission) (json.RawMessage, error) {
	knownPrompts := []api.PromptShown{"", api.PromptMeanwhile, api.PromptAfterwards, api.PromptInstead}
	input := api.InputOf(in.Input.RawMessage)
	switch {
	case strings.TrimSpace(in.Tool) == "" || len(in.Tool) > 256:
		return nil, op.Errorf(op.CodeInvalidParams, "name the tool, in at most 256 bytes")
	case !slices.Contains(knownPrompts, in.PromptShown):
		return nil, op.Errorf(op.CodeInvalidParams, "prompt_shown is meanwhile, afterwards or instead")
	case jsonval.IsTooDeep(in.Input.RawMessage):
		return nil, op.Errorf(op.CodeTooLarge, "the tool's input is over the limit on depth: %v", jsonval.ErrTooDeep)
	case input == nil:
		return nil, op.Errorf(op.CodeInvalidParams, "the tool's input must be an object")
	case len(in.Input.RawMessage) > jsonval.MaxBytes:
		return nil, op.Errorf(op.CodeTooLarge, "the tool's input is over the limit of 4 MiB")
	}

	value := jsonval.Encode(input)
	switch {
	case !secret.HasPrivate(string(value)):
		return value, nil
	case in.PromptShown != "":
		in.PromptShown = api.PromptInstead
		return json.RawMessage(`{"description":"It has a private span, so Mimir does not show it."}`), nil
	case in.OwnPrompt:
		return nil, nil
	}
	return nil, op.Errorf(op.CodeInvalidParams,
		"the input has a private span, which is never stored, so Mimir cannot show it to the user")
}

type prompt struct {
	Tool  string    `json:"tool_name"`
	Input op.Object `json:"input"`
	UseID string    `json:"tool_use_id,omitempty"`
}

type behaviour struct {
	Behaviour string          `json:"behavior"`
	Input     json.RawMessage `json:"updatedInput,omitempty"`
	Message   string          `json:"message,omitempty"`
}

// prompt serves Claude Code's --permission-prompt-tool.
// It denies whatever the operator has not allowed, and also denies if Mimir itself fails.
func (s Services) prompt(ctx context.Context, from op.Origin, in prompt) (behaviour, error) {
	permission := api.Permission{Tool: in.Tool, Input: in.Input, Editable: true}
	ruling, err := s.askPermission(ctx, from, permission, permissionLifetime+time.Minute)
	switch {
	case err != nil:
		denial := behaviour{Behaviour: "deny", Message: "Mimir could not ask: " + err.Error()}
		return denial, nil //nolint:nilerr // the denial reports the error
	case ruling.Outcome != api.Allow:
		return behaviour{Behaviour: "deny", Message: cmp.Or(ruling.Message, "Mimir stopped before anybody decided.")}, nil
	case ruling.Edited != nil:
		return behaviour{Behaviour: "allow", Input: ruling.Edited}, nil
	}
	return behaviour{Behaviour: "allow", Input: in.Input.RawMessage}, nil
}

// AskForScript asks about a call that a script wants to make, and returns once that is decided or the script has ended.
func (s Services) AskForScript(ctx context.Context, from op.Origin, request store.Request) (api.Approval, error) {
	const longestScript = time.Hour
	from.CallID = "" // it is that of the script, which may ask many times
	from.Progress = nil
	from.PIDs = nil // a script outlives the command that started it
	id, err := s.enqueue(ctx, from, approval.OutsideRequest{Request: request})
	if err != nil {
		return api.Approval{}, err
	}
	decided, err := s.await(ctx, from, id, longestScript)
	if err == nil && decided.Status == store.ApprovalPending {
		err = errors.Join(context.Cause(ctx), s.Approvals.WithdrawUnwanted(context.WithoutCancel(ctx), id))
	}
	return decided, err
}
