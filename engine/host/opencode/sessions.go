package opencode

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"mimir/engine/api"
	"mimir/engine/host"
)

var sessionIDForm = regexp.MustCompile(`^ses_[0-9A-Za-z]{20,}$`)

// ResumeCommand implements host.Host.
func (Host) ResumeCommand(sessionID, _ string) []string {
	if !sessionIDForm.MatchString(sessionID) {
		return nil
	}
	return []string{name, "--session", sessionID}
}

// RecognisesSessionID implements host.Host.
func (Host) RecognisesSessionID(id string) bool { return sessionIDForm.MatchString(id) }

// StartCommand implements host.Interactive.
func (Host) StartCommand(prompt string) []string {
	if prompt == "" {
		return []string{name}
	}
	return host.WithPrompt([]string{name, "--prompt"}, prompt)
}

// InterruptKeys implements host.Interactive.
func (Host) InterruptKeys() []string { return []string{"Escape", "Escape"} }

// PromptSigns implements host.Interactive.
func (Host) PromptSigns() string { return "┃" }

// Tools implements host.Interactive.
func (Host) Tools() map[string]api.Action {
	return map[string]api.Action{
		"bash": api.ActionRun, "read": api.ActionRead, "webfetch": api.ActionFetch,
		"edit": api.ActionEdit, "write": api.ActionEdit, "apply_patch": api.ActionEdit,
	}
}

// SettingsNames implements host.Interactive.
func (Host) SettingsNames() []string { return []string{".opencode", "opencode.json", "opencode.jsonc"} }

// Hook implements host.Hooked. The plugin runs the hook for each event and each permission.
func (Host) Hook() host.Hook {
	return host.Hook{Summary: "Take an event or a request from Mimir's OpenCode plugin", MustSucceed: true, Answer: answer}
}

// message is what the plugin sends: an event, or else a permission.
type message struct {
	Folder     string          `json:"folder"`
	Event      api.AgentEvent  `json:"event"`
	Permission *api.Permission `json:"permission"`
}

func answer(ctx context.Context, in io.Reader, out io.Writer, mimir host.Mimir) error {
	var sent message
	if err := json.NewDecoder(io.LimitReader(in, host.MaxHookBytes)).Decode(&sent); err != nil {
		return fmt.Errorf("stdin is not the plugin's JSON of at most 8 MiB: %w", err)
	}
	if sent.Permission == nil {
		sent.Event.Agent = name
		brief, err := mimir.RecordEvent(ctx, sent.Folder, sent.Event)
		if err != nil {
			return err
		}
		_, err = io.WriteString(out, brief)
		return err
	}

	sent.Permission.Agent = name
	sent.Permission.OwnPrompt = true
	ruling, err := mimir.AskPermission(ctx, sent.Folder, *sent.Permission)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(ruling)
}
