package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// longestPrompt is short of the half hour after which Claude Code gives up on a silent tool.
const longestPrompt = 25 * time.Minute

func (s Services) permission(ctx context.Context, from op.Origin, in api.Permission) (api.Ruling, error) {
	return s.rule(ctx, from, in, api.RulingWait)
}

func (s Services) rule(ctx context.Context, from op.Origin, in api.Permission, wait time.Duration) (_ api.Ruling, err error) {
	if in.ID == "" {
		if in.ID, err = s.putPermission(ctx, from, in); err != nil || in.ID == "" {
			return api.Ruling{Outcome: api.AskThere}, err
		}
	}
	a, err := s.await(ctx, from, in.ID, wait)
	if err != nil {
		return api.Ruling{}, err
	}
	ruling := api.Ruling{ID: a.ID, Outcome: api.Deny}
	switch {
	case a.Ask.Kind != store.AskPermission:
		return ruling, op.Errorf(api.CodeApprovalNotFound, "that is the id of a question, and not of a permission")
	case a.Status == store.ApprovalApproved:
		ruling.Outcome, ruling.Edited = api.Allow, a.Edited
	case a.Status == store.ApprovalRejected:
		ruling.Message = strings.TrimSpace("The user rejected this in Mimir. " + a.Note)
	case a.Status == store.ApprovalPending:
		ruling.Outcome = api.Undecided
	case a.Ask.OwnPrompt:
		ruling.Outcome = api.AskThere
	default:
		ruling.Message = "Nobody decided this in Mimir, so it is not allowed."
	}
	return ruling, nil
}

func (s Services) putPermission(ctx context.Context, from op.Origin, in api.Permission) (string, error) {
	input := api.InputOf(in.Input.RawMessage)
	switch {
	case strings.TrimSpace(in.Tool) == "" || len(in.Tool) > 256:
		return "", op.Errorf(op.CodeInvalidParams, "name the tool, in at most 256 bytes")
	case jsonval.IsTooDeep(in.Input.RawMessage):
		return "", op.Errorf(op.CodeTooLarge, "the tool's input is over the limit on depth: %v", jsonval.ErrTooDeep)
	case input == nil:
		return "", op.Errorf(op.CodeInvalidParams, "the tool's input must be an object")
	case len(in.Input.RawMessage) > jsonval.MaxBytes:
		return "", op.Errorf(op.CodeTooLarge, "the tool's input is over the limit of 4 MiB")
	}
	// It could be shown whole only by storing it.
	if secret.HasPrivate(string(jsonval.Encode(input))) {
		if in.OwnPrompt {
			return "", nil
		}
		return "", op.Errorf(op.CodeInvalidParams, "the input has a private span, which is never stored, so the user cannot be shown it")
	}
	ask := &store.Ask{Kind: store.AskPermission, Agent: cmp.Or(in.Agent, from.Client), Session: in.Session, Tool: in.Tool, OwnPrompt: in.OwnPrompt, Editable: in.Editable}
	request := store.Request{Question: fmt.Sprintf("Allow %s?", in.Tool), Value: jsonval.Encode(input), Allowed: []string{graph.Approve, graph.Reject}, Ask: ask}
	return s.put(ctx, from, request, time.Now().Add(longestPrompt))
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

// prompt denies whatever is not allowed, its own faults included.
func (s Services) prompt(ctx context.Context, from op.Origin, in prompt) (behaviour, error) {
	ruling, err := s.rule(ctx, from, api.Permission{Tool: in.Tool, Input: in.Input, Editable: true}, longestPrompt+time.Minute)
	switch {
	case err != nil:
		return behaviour{Behaviour: "deny", Message: "Mimir could not ask: " + err.Error()}, nil //nolint:nilerr // that is the reply
	case ruling.Outcome != api.Allow:
		return behaviour{Behaviour: "deny", Message: cmp.Or(ruling.Message, "Mimir stopped before anybody decided.")}, nil
	case ruling.Edited != nil:
		return behaviour{Behaviour: "allow", Input: ruling.Edited}, nil
	}
	return behaviour{Behaviour: "allow", Input: in.Input.RawMessage}, nil
}
