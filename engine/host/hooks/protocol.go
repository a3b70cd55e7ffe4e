package hooks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// briefBytes is within the 10,000 characters that Claude Code takes from a hook.
const briefBytes = 9500

// KindPermission is the kind of a hook that asks for a permission, and is no event.
const KindPermission api.EventKind = "permission"

// startedAt is as near as this process knows to the moment at which its host ran it.
var startedAt = time.Now()

// Input is what a host sends, whatever the event.
type Input struct {
	Event      string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Transcript string `json:"transcript_path"`
	Folder     string `json:"cwd"`
	Subagent   string `json:"agent_id"`
	// Each host gives one of these, by which an event that is sent twice can be told from two events.
	PromptID  string `json:"prompt_id"`
	TurnID    string `json:"turn_id"`
	Timestamp string `json:"timestamp"`

	Source       string    `json:"source"`
	Reason       string    `json:"reason"`
	Prompt       string    `json:"prompt"`
	Summary      string    `json:"compact_summary"`
	LastMessage  string    `json:"last_assistant_message"`
	Response     string    `json:"prompt_response"`
	Error        string    `json:"error"`
	Notification string    `json:"notification_type"`
	Details      op.Object `json:"details"`
	// BackgroundTasks are what goes on after the end of a turn.
	BackgroundTasks []BackgroundTask `json:"background_tasks"`

	Tool       string          `json:"tool_name"`
	ToolInput  op.Object       `json:"tool_input"`
	ToolResult json.RawMessage `json:"tool_response"`
	Call       string          `json:"tool_use_id"`

	// Kind and PromptShown start as the protocol declares them, and its Refine may change them.
	Kind        api.EventKind   `json:"-"`
	PromptShown api.PromptShown `json:"-"`
}

// BackgroundTask is something that a session has started and does not wait for, such as a subagent or a command.
type BackgroundTask struct {
	Type   string `json:"type"`
	Status string `json:"status"`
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
	Events   []Event
	Tools    map[string]api.Action
	// PromptShown says when the host shows its own prompt for a permission.
	PromptShown api.PromptShown
	// AcceptsEditedInput means that a decision may replace the tool's input.
	AcceptsEditedInput bool
	// Refine, unless it is nil, corrects an input whose meaning depends on more than the name of its event.
	Refine func(*Input)
	// FindProcess returns the process whose end is the end of the input's session, if that can be told.
	FindProcess func(Input) api.Process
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
	in, err := p.read(stdin)
	if err != nil || in.Kind == "" {
		return err
	}

	out := output{Event: in.Event}
	if in.Kind == KindPermission {
		out.Decision, err = p.askPermission(ctx, mimir, in)
	} else {
		out.Context, err = mimir.RecordEvent(ctx, in.Folder, p.eventOf(in))
	}
	if err != nil || out.Decision == nil && out.Context == "" {
		return err
	}
	_, err = fmt.Fprintf(stdout, "{\"hookSpecificOutput\":%s}\n", jsonval.Encode(out))
	return err
}

// read decodes an input. It has no kind if its event is unknown. A member whose type a host has changed is left empty.
func (p Protocol) read(stdin io.Reader) (in Input, _ error) {
	err := json.NewDecoder(io.LimitReader(stdin, host.MaxHookBytes)).Decode(&in)
	_, _ = io.Copy(io.Discard, stdin) // so that the host's write does not fail
	if _, isOfOneMember := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !isOfOneMember {
		return in, fmt.Errorf("stdin is not a hook's JSON of at most 8 MiB: %w", err)
	}
	if i := slices.IndexFunc(p.Events, func(event Event) bool { return event.Name == in.Event }); i >= 0 {
		in.Kind = p.Events[i].Kind
	}
	in.PromptShown = p.PromptShown
	if p.Refine != nil {
		p.Refine(&in)
	}
	return in, nil
}

// askPermission returns nil unless the operator or a rule decided. The host's own prompt then decides.
func (p Protocol) askPermission(ctx context.Context, mimir host.Mimir, in Input) (*decision, error) {
	ruling, err := mimir.AskPermission(ctx, in.Folder, api.Permission{
		Agent:       p.HostName,
		Session:     in.Session,
		Tool:        in.Tool,
		Input:       in.ToolInput,
		OwnPrompt:   true,
		Editable:    p.AcceptsEditedInput,
		PromptShown: in.PromptShown,
		At:          in.at(),
		Process:     p.FindProcess(in),
		Subagent:    in.Subagent != "",
	})
	if err != nil || ruling.Outcome == api.AskThere {
		return nil, err
	}
	return &decision{Behaviour: ruling.Outcome, Message: ruling.Message, UpdatedInput: ruling.Edited}, nil
}

func (p Protocol) eventOf(in Input) api.AgentEvent {
	event := api.AgentEvent{
		ID:       in.id(),
		Kind:     in.Kind,
		At:       in.at(),
		Agent:    p.HostName,
		Session:  in.Session,
		Subagent: in.Subagent != "",
		Text:     cmp.Or(in.LastMessage, in.Response, in.Error),
	}
	if !event.Subagent {
		event.Transcript = in.Transcript
	}
	switch in.Kind {
	case api.EventPrompt:
		event.Text = in.Prompt
		event.TakesContext = true
	case api.EventSummary:
		event.Text = in.Summary
	case api.EventStart:
		event.TakesContext = true
		if in.Source == "compact" {
			event.BriefBytes = briefBytes
		}
	case api.EventCall, api.EventResult:
		event.Tool = in.Tool
		event.Input = in.ToolInput
		event.Call = in.Call
		event.Text, event.Failed = resultOf(in, p.Tools[in.Tool])
		return event // its process is known from the prompt, and a tool's hook must be quick
	}
	event.Process = p.FindProcess(in)
	return event
}

func (in Input) at() time.Time {
	if stated, err := time.Parse(time.RFC3339, in.Timestamp); err == nil {
		return stated
	}
	return startedAt
}

// id is the same for an event that is sent twice. It is empty if nothing in the input tells two events apart.
func (in Input) id() string {
	// A digest of a text is safe to store only beside a random id that is not stored.
	text := in.Prompt + in.LastMessage + in.Summary
	var identity string
	switch {
	case in.Call != "":
		identity = in.Call
	case in.Timestamp != "":
		identity = fmt.Sprint(in.Timestamp, in.Tool, len(in.ToolInput.RawMessage), len(in.ToolResult))
	case in.PromptID+in.TurnID != "" && text != "":
		identity = in.PromptID + in.TurnID + text
	default:
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(in.Session+" "+in.Event+" "+identity)))
}
