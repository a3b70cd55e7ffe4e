// Package codex is all that Mimir knows of Codex.
package codex

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/host/tomledit"
)

const (
	name           = "codex"
	folderVariable = "CODEX_HOME"
)

// serverSection is Mimir's entry in Codex's config.toml.
var serverSection = tomledit.Section{Parent: "mcp_servers", Name: host.ServerName}

// httpKeys are for a server over HTTP. Codex refuses its whole file if a server with a command has any of them.
var httpKeys = []string{
	"url", "bearer_token", "bearer_token_env_var", "http_headers", "env_http_headers", "http_headers_helper",
	"auth", "oauth", "oauth_resource",
}

// Host is Codex.
type Host struct{}

var (
	_ host.Installer = Host{}
	_ host.Probed    = Host{}
	_ host.Remote    = Host{}
)

func configFolder() string { return host.ConfigFolder(folderVariable, ".codex") }

func configFile() string { return filepath.Join(configFolder(), "config.toml") }

// Name implements host.Host.
func (Host) Name() string { return name }

// Title implements host.Host.
func (Host) Title() string { return "Codex" }

// ResumeCommand implements host.Host.
func (Host) ResumeCommand(sessionID, _ string) []string {
	if !host.IsUUID(sessionID) {
		return nil
	}
	return []string{"codex", "resume", sessionID}
}

// RecognisesSessionID implements host.Host. Other hosts use UUIDs too.
func (Host) RecognisesSessionID(string) bool { return false }

// Found implements host.Installer.
func (Host) Found() bool { return host.IsInstalled(configFolder(), "codex") }

// Binary implements host.Installer.
func (Host) Binary() string {
	server, _ := serverSection.Get(edit.ReadText(configFile())) // Plan reports a file that is not TOML
	command, _ := server["command"].(string)
	return command
}

// Options implements host.Installer.
func (h Host) Options() []host.Option { return []host.Option{host.AllowMemoryOption(h.Title())} }

// Conflict implements host.Installer.
func (Host) Conflict() (*host.Conflict, error) { return nil, nil }

// NextStep implements host.Installer.
func (Host) NextStep() string {
	return "Start Codex again, and trust the new hooks under /hooks: it runs none until then."
}

// Plan implements host.Installer.
func (Host) Plan(setup host.Setup) (edit.Changes, error) {
	var plan edit.Plan
	plan.Edit(configFile(), func(text string) (string, error) { return setServer(text, setup) })
	plan.EditJSON(filepath.Join(configFolder(), "hooks.json"), func(root edit.Node) { protocol.Set(root, setup) })
	host.PlanGuidance(&plan, filepath.Join(configFolder(), "AGENTS.md"), setup)
	return plan.Result()
}

// setServer adds, updates or removes Mimir's entry in the text of config.toml.
func setServer(text string, setup host.Setup) (string, error) {
	server, err := serverSection.Get(text)
	if err != nil {
		return "", fmt.Errorf("it is not TOML (%w)", err)
	}
	if err := host.CheckServerURL(server["url"]); err != nil {
		return "", err
	}

	if setup.Remove {
		text, err = serverSection.Remove(text)
	} else {
		text, err = serverSection.Set(text, updatedServer(server, setup))
	}
	if errors.Is(err, tomledit.ErrLayout) {
		return "", errors.New("its MCP servers are written inline or with dotted keys; " +
			"give each a table such as [mcp_servers.NAME]")
	}
	return text, err
}

// updatedServer keeps the keys that the user added to the entry, which may be nil.
func updatedServer(server tomledit.Table, setup host.Setup) tomledit.Table {
	if server == nil {
		server = tomledit.Table{}
	}
	for _, key := range httpKeys {
		delete(server, key)
	}
	server["command"] = setup.Binary
	server["args"] = setup.ServerArguments(server["args"], "lean")

	// Codex gives a server only the variables that are listed.
	variables, _ := server["env_vars"].([]any)
	for _, variable := range slices.Concat(setup.KeyVariables, setup.SettingVariables) {
		if !slices.Contains(variables, any(variable)) {
			variables = append(variables, variable)
		}
	}
	server["env_vars"] = variables

	for _, tool := range setup.AllowedTools() {
		subtable(subtable(server, "tools"), tool)["approval_mode"] = "approve"
	}
	return server
}

// subtable returns the table under a key, which it adds if need be.
func subtable(parent tomledit.Table, key string) tomledit.Table {
	child, exists := parent[key].(tomledit.Table)
	if !exists {
		child = tomledit.Table{}
		parent[key] = child
	}
	return child
}
