// Package claude is all that Mimir knows of Claude Code.
package claude

import (
	"os"
	"path/filepath"
	"slices"

	"mimir/engine/host"
	"mimir/engine/host/edit"
)

const (
	name           = "claude-code"
	folderVariable = "CLAUDE_CONFIG_DIR"
	// toolPrefix is what Claude Code puts before the names of Mimir's tools.
	toolPrefix = "mcp__" + host.ServerName + "__"
)

// Host is Claude Code.
type Host struct{}

var (
	_ host.Installer = Host{}
	_ host.Probed    = Host{}
)

func configFolder() string { return host.ConfigFolder(folderVariable, ".claude") }

// stateFile lists the MCP servers. It is beside the default folder, but inside a folder that the variable names.
func stateFile() string {
	if os.Getenv(folderVariable) != "" {
		return filepath.Join(configFolder(), ".claude.json")
	}
	return filepath.Join(filepath.Dir(configFolder()), ".claude.json")
}

// Name implements host.Host.
func (Host) Name() string { return name }

// Title implements host.Host.
func (Host) Title() string { return "Claude Code" }

// ResumeCommand implements host.Host.
func (Host) ResumeCommand(sessionID, _ string) []string {
	if !host.IsUUID(sessionID) {
		return nil
	}
	return []string{program, "--resume", sessionID}
}

// RecognisesSessionID implements host.Host. Other hosts use UUIDs too.
func (Host) RecognisesSessionID(string) bool { return false }

// Found implements host.Installer.
func (Host) Found() bool { return host.IsInstalled(configFolder(), program) }

// Binary implements host.Installer.
func (Host) Binary() string { return host.ServerCommand(stateFile()) }

// Options implements host.Installer.
func (h Host) Options() []host.Option { return []host.Option{host.AllowMemoryOption(h.Title())} }

// Conflict implements host.Installer.
func (Host) Conflict() (*host.Conflict, error) { return nil, nil }

// NextStep implements host.Installer.
func (Host) NextStep() string { return "Start Claude Code again." }

// Plan implements host.Installer.
func (Host) Plan(setup host.Setup) (edit.Changes, error) {
	var plan edit.Plan
	plan.EditJSON(stateFile(), func(root edit.Node) { host.SetServer(root, setup, "lean") })
	plan.EditJSON(filepath.Join(configFolder(), "settings.json"), func(root edit.Node) {
		protocol.Set(root, setup)
		if setup.Remove {
			disallowTools(root, setup.AllowedTools())
		} else {
			allowTools(root, setup.AllowedTools())
		}
	})
	host.PlanGuidance(&plan, filepath.Join(configFolder(), "rules", "mimir.md"), setup)
	return plan.Result()
}

func allowTools(root edit.Node, tools []string) {
	for _, tool := range tools {
		list := root.Object("permissions").Array("allow")
		allowed, _ := list.Value().([]any)
		if !slices.Contains(allowed, any(toolPrefix+tool)) {
			list.Append(toolPrefix + tool)
		}
	}
}

func disallowTools(root edit.Node, tools []string) {
	for _, tool := range tools {
		root.DropIn([]string{"permissions", "allow"}, func(rule edit.Entry) bool { return rule.Equals(toolPrefix + tool) })
	}
}
