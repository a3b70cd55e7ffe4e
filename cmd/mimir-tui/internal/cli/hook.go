package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/mcp"
)

const (
	maxHookBytes = 8 << 20
	// callTimeout bounds how long an agent waits for a Mimir that says nothing.
	callTimeout = 5 * time.Second
	// briefBytes is within the 10,000 characters that Claude Code takes from a hook.
	briefBytes = 9500
)

// hookInput is what Claude Code and Codex send, whatever the event.
type hookInput struct {
	Event      string    `json:"hook_event_name"`
	Session    string    `json:"session_id"`
	Transcript string    `json:"transcript_path"`
	Folder     string    `json:"cwd"`
	Source     string    `json:"source"`
	Prompt     string    `json:"prompt"`
	Summary    string    `json:"compact_summary"`
	Tool       string    `json:"tool_name"`
	Input      op.Object `json:"tool_input"`
}

type hookOutput struct {
	Event    string        `json:"hookEventName"`
	Decision *hookDecision `json:"decision,omitempty"`
	Context  string        `json:"additionalContext,omitempty"`
}

type hookDecision struct {
	Behaviour api.RulingOutcome `json:"behavior"`
	Message   string            `json:"message,omitempty"`
	Input     json.RawMessage   `json:"updatedInput,omitempty"`
}

func hookCommand() *cobra.Command {
	command := group("hook", "Answer an agent's hook, whose JSON is on stdin; setup installs these")
	for _, agent := range []string{"claude-code", "codex"} {
		command.AddCommand(&cobra.Command{
			Use: agent, Short: "Answer a hook of " + agent,
			// A fault is never the exit code: with 2 an agent would drop the user's prompt.
			FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
			Run: func(command *cobra.Command, _ []string) {
				output, err := answerHook(command, agent)
				if err != nil {
					warn(err.Error())
				} else if output.Decision != nil || output.Context != "" {
					fmt.Printf("{\"hookSpecificOutput\":%s}\n", jsonval.Encode(output))
				}
			},
		})
	}
	command.AddCommand(&cobra.Command{
		Use: "pi", Short: "Keep an event of the Pi package until Mimir runs", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return spoolPiEvent(command) },
	})
	return command
}

// spoolPiEvent fails unless the event is on disk, so that the package keeps it and tries again.
func spoolPiEvent(command *cobra.Command) error {
	var event engine.SpooledEvent
	if err := json.NewDecoder(io.LimitReader(os.Stdin, maxHookBytes)).Decode(&event); err != nil {
		return fmt.Errorf("stdin is not an event's JSON of at most 8 MiB: %w", err)
	}
	event.Agent = "pi"
	folder, err := folderOf(command, event.Agent)
	if err != nil {
		return err
	}
	return engine.SpoolEvent(folder.Settings.DataDir, event)
}

func answerHook(command *cobra.Command, agent string) (output hookOutput, _ error) {
	var in hookInput
	if err := json.NewDecoder(io.LimitReader(os.Stdin, maxHookBytes)).Decode(&in); err != nil {
		return output, fmt.Errorf("stdin is not a hook's JSON of at most 8 MiB: %w", err)
	}
	folder, err := folderOf(command, agent)
	if err != nil {
		return output, err
	}
	folder.Notify, folder.Hello.Folder = func(string) {}, cmp.Or(in.Folder, folder.Hello.Folder)
	folder.Hello.Toolsets, folder.Hello.PIDs, folder.Hello.Brief = []string{api.ToolsetHooks}, []int{os.Getpid(), os.Getppid()}, true
	switch output.Event = in.Event; in.Event {
	case "PermissionRequest":
		output.Decision, err = askPermission(command.Context(), folder, agent, in)
	case "SessionStart", "UserPromptSubmit", "PostCompact", "SessionEnd":
		output.Context, err = recordEvent(command.Context(), folder, agent, in)
	}
	return output, err
}

// askPermission returns no decision unless the operator made one, and the agent then asks by itself.
func askPermission(ctx context.Context, folder owner.Folder, agent string, in hookInput) (*hookDecision, error) {
	if slices.Contains([]string{"AskUserQuestion", "ExitPlanMode"}, in.Tool) { // their answer is more than a yes
		return nil, nil
	}
	client := mcp.NewClient(folder.Find(op.Agent))
	defer client.Close()
	// Codex refuses a reply that has another input.
	request := api.Permission{Agent: agent, Session: in.Session, Tool: in.Tool, Input: in.Input, OwnPrompt: true, Editable: agent != "codex"}
	for {
		timed, cancel := context.WithTimeout(ctx, callTimeout)
		ruling, err := api.RequestPermission.Call(timed, client, request)
		switch cancel(); {
		case op.HasCode(err, op.CodeUnavailable):
			return nil, nil
		case err != nil || ruling.Outcome == api.AskThere:
			return nil, err
		case ruling.Outcome == api.Undecided:
			request = api.Permission{ID: ruling.ID}
		default:
			return &hookDecision{ruling.Outcome, ruling.Message, ruling.Edited}, nil
		}
	}
}

func recordEvent(ctx context.Context, folder owner.Folder, agent string, in hookInput) (brief string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	event := api.AgentEvent{
		ID: rand.Text(), Agent: agent, Session: in.Session, Transcript: in.Transcript,
		Prompt: in.Prompt, Summary: in.Summary, Ended: in.Event == "SessionEnd",
	}
	spoolIt := func() error {
		return engine.SpoolEvent(folder.Settings.DataDir, engine.SpooledEvent{AgentEvent: event, Folder: folder.Hello.Folder, Project: folder.Hello.Project})
	}
	if folder.IsBeingLookedAt() && in.Source != "compact" {
		return "", spoolIt()
	}
	if in.Event == "SessionStart" && in.Source == "compact" {
		event.BriefBytes = briefBytes
	}
	dial := folder.Summon(op.Agent)
	if event.Ended { // not worth starting a Mimir that the user has stopped
		dial = folder.Find(op.Agent)
	}
	client := mcp.NewClient(dial)
	defer client.Close()
	reply, err := api.RecordEvent.Call(ctx, client, event)
	refusal, isRefusal := errors.AsType[*op.Error](err)
	isUnheard := err != nil && (!isRefusal || refusal.Transient || refusal.Code == op.CodeUnavailable || refusal.Code == op.CodeInternal)
	if isUnheard && (event.Prompt != "" || event.Summary != "") {
		return "", spoolIt()
	}
	return reply.Text, err
}
