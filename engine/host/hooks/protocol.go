package hooks

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// briefBytes is within the 10,000 characters that Claude Code takes from a hook.
const briefBytes = 9500

// questionTools are left to the host's own prompt, because their answer is more than a yes or a no.
var questionTools = []string{"AskUserQuestion", "ExitPlanMode"}

// input is what a host sends, whatever the event.
type input struct {
	Event      string    `json:"hook_event_name"`
	Session    string    `json:"session_id"`
	Transcript string    `json:"transcript_path"`
	Folder     string    `json:"cwd"`
	Source     string    `json:"source"`
	Prompt     string    `json:"prompt"`
	Summary    string    `json:"compact_summary"`
	Tool       string    `json:"tool_name"`
	ToolInput  op.Object `json:"tool_input"`
}

type output struct {
	Event    string    `json:"hookEventName"`
	Decision *decision `json:"decision,omitempty"`
	Context  string    `json:"additionalContext,omitempty"`
}

type decision struct {
	Behaviour    api.RulingOutcome `json:"behavior"`
	Message      string            `json:"message,omitempty"`
	UpdatedInput json.RawMessage   `json:"updatedInput,omitempty"`
}

// Protocol is one host's variant of the format.
type Protocol struct {
	HostName string
	// AcceptsEditedInput means that a decision may replace the tool's input.
	AcceptsEditedInput bool
}

// Hook returns the hook that speaks the protocol.
func (p Protocol) Hook() host.Hook {
	return host.Hook{
		Summary:     "Answer a hook of " + p.HostName,
		MustSucceed: true, // after exit code 2 the host would drop the user's prompt
		Answer:      p.answer,
	}
}

func (p Protocol) answer(ctx context.Context, stdin io.Reader, stdout io.Writer, mimir host.Mimir) error {
	var in input
	err := json.NewDecoder(io.LimitReader(stdin, host.MaxHookBytes)).Decode(&in)
	if err != nil {
		return fmt.Errorf("stdin is not a hook's JSON of at most 8 MiB: %w", err)
	}

	out := output{Event: in.Event}
	switch in.Event {
	case PermissionRequest:
		out.Decision, err = p.askPermission(ctx, mimir, in)
	case SessionStart, UserPromptSubmit, PostCompact, SessionEnd:
		out.Context, err = mimir.RecordEvent(ctx, in.Folder, p.eventOf(in))
	}
	if err != nil || out.Decision == nil && out.Context == "" {
		return err
	}
	_, err = fmt.Fprintf(stdout, "{\"hookSpecificOutput\":%s}\n", jsonval.Encode(out))
	return err
}

// askPermission returns nil unless the operator decided. The host then shows its own prompt.
func (p Protocol) askPermission(ctx context.Context, mimir host.Mimir, in input) (*decision, error) {
	if slices.Contains(questionTools, in.Tool) {
		return nil, nil
	}
	ruling, err := mimir.AskPermission(ctx, in.Folder, api.Permission{
		Agent:     p.HostName,
		Session:   in.Session,
		Tool:      in.Tool,
		Input:     in.ToolInput,
		OwnPrompt: true,
		Editable:  p.AcceptsEditedInput,
	})
	if err != nil || ruling.Outcome == api.AskThere {
		return nil, err
	}
	return &decision{Behaviour: ruling.Outcome, Message: ruling.Message, UpdatedInput: ruling.Edited}, nil
}

func (p Protocol) eventOf(in input) api.AgentEvent {
	event := api.AgentEvent{
		ID:         rand.Text(),
		Agent:      p.HostName,
		Session:    in.Session,
		Transcript: in.Transcript,
		Prompt:     in.Prompt,
		Summary:    in.Summary,
		Ended:      in.Event == SessionEnd,
	}
	if in.Event == SessionStart && in.Source == "compact" {
		event.BriefBytes = briefBytes
	}
	return event
}
