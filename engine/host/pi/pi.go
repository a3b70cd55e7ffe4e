// Package pi is all that Mimir knows of Pi. Pi has no hooks of its own, so this folder also holds a TypeScript package
// that set-up installs as an extension of Pi.
package pi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"

	"mimir/engine/api"
	"mimir/engine/host"
)

const name = "pi"

// sessionFileName matches the name that Pi gives a session's file, which is a time and then Pi's own id.
// The extension uses that name as the session's id in Mimir.
var sessionFileName = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\dZ-]+_([0-9a-f][0-9a-f-]{7,})$`)

// folderVariable names another folder for all that Pi keeps.
const folderVariable = "PI_CODING_AGENT_DIR"

// Host is Pi.
type Host struct{}

var (
	_ host.Installer   = Host{}
	_ host.Interactive = Host{}
)

// Name implements host.Host.
func (Host) Name() string { return name }

// Title implements host.Host.
func (Host) Title() string { return "Pi" }

// ResumeCommand implements host.Host.
func (Host) ResumeCommand(sessionID, transcript string) []string {
	if filepath.IsAbs(transcript) {
		return []string{"pi", "--session", transcript}
	}
	if match := sessionFileName.FindStringSubmatch(sessionID); match != nil {
		return []string{"pi", "--session", match[1]}
	}
	return nil
}

// RecognisesSessionID implements host.Host.
func (Host) RecognisesSessionID(id string) bool { return sessionFileName.MatchString(id) }

// StartCommand implements host.Interactive.
func (Host) StartCommand(prompt string) []string { return host.WithPrompt([]string{name}, prompt) }

// InterruptKeys implements host.Interactive.
func (Host) InterruptKeys() []string { return []string{"Escape"} }

// PromptSigns implements host.Interactive.
func (Host) PromptSigns() string { return "" }

// Tools implements host.Interactive.
func (Host) Tools() map[string]api.Action {
	return map[string]api.Action{
		"bash": api.ActionRun, "read": api.ActionRead, "edit": api.ActionEdit, "write": api.ActionEdit,
	}
}

// SettingsNames implements host.Interactive.
func (Host) SettingsNames() []string { return []string{".pi"} }

// Hook implements host.Hooked. The extension calls Mimir over a socket, and runs the hook only when that fails.
func (Host) Hook() host.Hook {
	return host.Hook{Summary: "Save an event from Mimir's Pi extension until Mimir next runs", Answer: spoolEvent}
}

// spoolEvent fails unless the event is on disk, so that the extension keeps the event and tries again.
func spoolEvent(_ context.Context, in io.Reader, _ io.Writer, mimir host.Mimir) error {
	var event struct {
		api.AgentEvent
		Folder  string `json:"folder"`
		Project string `json:"project"`
	}
	if err := json.NewDecoder(io.LimitReader(in, host.MaxHookBytes)).Decode(&event); err != nil {
		return fmt.Errorf("stdin is not an event's JSON of at most 8 MiB: %w", err)
	}
	if event.Kind == "" {
		return errors.New("the event has no kind; run `mimir-tui setup pi` to update the extension")
	}
	event.Agent = name
	return mimir.SpoolEvent(event.Folder, event.Project, event.AgentEvent)
}
