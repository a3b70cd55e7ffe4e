// Package opencode is all that Mimir knows of OpenCode. OpenCode has no hooks of its own, so this folder also holds a
// plugin in TypeScript that set-up installs.
package opencode

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/jsonval"
)

const name = "opencode"

//go:embed plugin.ts
var plugin string

// defaultCommand is the text in the plugin that set-up replaces with the real command.
const defaultCommand = `["mimir-tui", "hook", "opencode"]`

// Host is OpenCode.
type Host struct{}

var (
	_ host.Installer   = Host{}
	_ host.Interactive = Host{}
)

func configFolder() string {
	return filepath.Join(host.ConfigFolder("XDG_CONFIG_HOME", ".config"), name)
}

// configFile returns the file that the user already has, of the two that OpenCode reads.
func configFile() string {
	withComments := filepath.Join(configFolder(), "opencode.jsonc")
	if _, err := os.Stat(withComments); err == nil {
		return withComments
	}
	return filepath.Join(configFolder(), "opencode.json")
}

// Name implements host.Host.
func (Host) Name() string { return name }

// Title implements host.Host.
func (Host) Title() string { return "OpenCode" }

// Found implements host.Installer.
func (Host) Found() bool { return host.IsInstalled(configFolder(), name) }

// Binary implements host.Installer.
func (Host) Binary() string {
	var config struct {
		MCP map[string]struct{ Command []string }
	}
	edit.ReadJSON(configFile(), &config)
	if command := config.MCP[host.ServerName].Command; len(command) > 0 {
		return command[0]
	}
	return ""
}

// Options implements host.Installer.
func (Host) Options() []host.Option { return nil }

// Conflict implements host.Installer.
func (Host) Conflict() (*host.Conflict, error) { return nil, nil }

// Obstacles implements host.Installer.
func (Host) Obstacles() []string { return nil }

// NextStep implements host.Installer.
func (Host) NextStep() string { return "Start OpenCode again." }

// Plan implements host.Installer.
func (Host) Plan(setup host.Setup) (edit.Changes, error) {
	// The guidance has a file of its own. A new AGENTS.md would hide the CLAUDE.md that OpenCode falls back on.
	guidance := filepath.Join(configFolder(), "mimir.md")
	var plan edit.Plan
	plan.EditJSON(configFile(), func(root edit.Node) {
		setServer(root, setup)
		setInstructions(root, setup, guidance)
	})
	host.PlanGuidance(&plan, guidance, setup)
	plan.Bundle(filepath.Join(configFolder(), "plugins"), map[string]string{"mimir.ts": pluginText(setup)})
	return plan.Result()
}

func setServer(root edit.Node, setup host.Setup) {
	if err := host.CheckServerURL(root.Find("mcp").Find(host.ServerName).Find("url").Value()); err != nil {
		root.Fail(err)
		return
	}
	if setup.Remove {
		root.DropIn([]string{"mcp"}, func(entry edit.Entry) bool { return entry.HasName(host.ServerName) })
		return
	}
	server := root.Object("mcp").Object(host.ServerName)
	server.Drop(func(member edit.Entry) bool { return member.HasName("url") || member.HasName("headers") })
	existing, _ := server.Find("command").Value().([]any)
	arguments := setup.ServerArguments(existing[min(len(existing), 1):], "lean")
	server.Set("type", "local")
	server.Set("command", append([]string{setup.Binary}, arguments...))
}

func setInstructions(root edit.Node, setup host.Setup, guidance string) {
	isGuidance := func(entry edit.Entry) bool { return entry.Equals(guidance) }
	if setup.Remove {
		root.DropIn([]string{"instructions"}, isGuidance)
		return
	}
	if list := root.Array("instructions"); !slices.ContainsFunc(list.Entries(), isGuidance) {
		list.Append(guidance)
	}
}

// pluginText is empty if the plugin is to be removed.
func pluginText(setup host.Setup) string {
	if setup.Remove {
		return ""
	}
	command := jsonval.Encode(setup.Arguments(setup.Binary, "hook", name))
	return strings.Replace(plugin, defaultCommand, string(command), 1)
}
