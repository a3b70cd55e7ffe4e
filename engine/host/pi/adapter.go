package pi

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
)

// The adapter takes no arguments for Pi, so it starts Pi by way of this script. That adds src/step.ts, which makes Pi
// ask.
const wrapperScript = `#!/bin/sh
exec "$MIMIR_STEP_PI" -e "$MIMIR_STEP_FOLDER/src/step.ts" ${MIMIR_STEP_MEMORY:+-e "$MIMIR_STEP_FOLDER/index.ts"} "$@"
`

// requestTitle is the title of the dialog in which src/step.ts asks. Its message is the call, as JSON.
const requestTitle = "mimir-step"

// Adapter implements host.Driven.
func (Host) Adapter() host.Adapter {
	return host.Adapter{
		Command: []string{"pi-acp"}, Package: "pi-acp", SignIn: "pi /login", ReportsCost: true, PreparesTools: true,
		Prepare: prepareStep, Describe: describeCall, IsNotice: isNotice, ReadStatus: readStatus, ProtocolID: ownID,
	}
}

func prepareStep(launch host.Launch) ([]string, error) {
	wrapper := filepath.Join(launch.Scratch, name)
	variables := []string{
		"PI_ACP_PI_COMMAND=" + wrapper, "MIMIR_STEP_PI=" + launch.Program, "MIMIR_STEP_FOLDER=" + launch.Scratch,
		"MIMIR_GATE=0",
	}
	installed := filepath.Join(host.FolderIn(launch.Environment, folderVariable, ".pi", "agent"), "extensions", "mimir")
	if _, err := os.Stat(installed); err != nil && launch.Mimir.Binary != "" {
		variables = append(variables,
			"MIMIR_STEP_MEMORY=1", "MIMIR_BIN="+launch.Mimir.Binary, "MIMIR_DATA_DIR="+launch.Mimir.DataDir)
	}
	if err := os.CopyFS(launch.Scratch, extension); err != nil {
		return nil, err
	}
	return variables, os.WriteFile(wrapper, []byte(wrapperScript), 0o700) //nolint:gosec // it is a program
}

func describeCall(call host.ToolCall) (tool string, input api.ToolInput) {
	_, message := call.Input.Text("message")
	var asked struct {
		Tool  string
		Input json.RawMessage
	}
	switch {
	case call.Title == requestTitle && json.Unmarshal([]byte(message), &asked) == nil:
		call.Input = api.InputOf(asked.Input)
		return asked.Tool, call.Arguments()
	case strings.HasPrefix(call.ID, "pi-ui-"): // the dialog of another extension
		return "dialog", call.Arguments()
	case call.Kind == "execute":
		return "bash", api.ToolInput{"command": call.Title}
	}
	return call.FirstTitle, call.Arguments()
}

func isNotice(text string, textMeta, sessionMeta json.RawMessage) bool {
	var meta struct {
		Adapter struct {
			Notify      *struct{} `json:"notify"`
			StartupInfo string    `json:"startupInfo"`
		} `json:"piAcp"`
	}
	_ = json.Unmarshal(sessionMeta, &meta) // either may be missing
	_ = json.Unmarshal(textMeta, &meta)
	return meta.Adapter.Notify != nil || text == meta.Adapter.StartupInfo
}

func readStatus(_ context.Context, launch host.Launch, _ string) (status host.Status, _ error) {
	text, err := api.ReadFile(filepath.Join(launch.Scratch, "status.json"))
	if err != nil {
		return status, errors.New("it did not load the extension that makes it ask; update Pi and pi-acp")
	}
	return status, json.Unmarshal([]byte(text), &status)
}

// ownID returns Pi's own id, which ends the name of a session's file.
func ownID(session string) string {
	if match := sessionFileName.FindStringSubmatch(session); match != nil {
		return match[1]
	}
	return session
}
