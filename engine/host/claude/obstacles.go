package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"mimir/engine/host"
	"mimir/engine/host/edit"
)

// settings is the part of a settings file that decides whether Claude Code uses what Mimir set up.
type settings struct {
	DisableAllHooks       *bool
	AllowManagedHooksOnly bool
	Permissions           struct{ Deny []string }
}

// managedSettingsFile is where an administrator's settings are.
func managedSettingsFile() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/ClaudeCode/managed-settings.json"
	}
	return "/etc/claude-code/managed-settings.json"
}

// Obstacles implements host.Installer. It reads the settings that apply in the working folder.
func (h Host) Obstacles() []string {
	if h.Binary() == "" {
		return nil
	}
	workingFolder, _ := os.Getwd() // without a working folder, only the user's own settings are found
	obstacles := obstaclesInSettings(workingFolder)

	var state struct {
		Projects map[string]struct{ DisabledMcpServers []string }
	}
	edit.ReadJSON(stateFile(), &state)
	if slices.Contains(state.Projects[workingFolder].DisabledMcpServers, host.ServerName) {
		obstacles = append(obstacles, fmt.Sprintf("has Mimir switched off in %s; switch it on under /mcp", workingFolder))
	}
	return obstacles
}

func obstaclesInSettings(workingFolder string) (obstacles []string) {
	paths := slices.Compact([]string{ // a later file overrides an earlier file
		filepath.Join(configFolder(), "settings.json"),
		filepath.Join(workingFolder, ".claude", "settings.json"),
		filepath.Join(workingFolder, ".claude", "settings.local.json"),
		managedSettingsFile(),
	})
	hooksOff := ""
	for _, path := range paths {
		var file settings
		edit.ReadJSON(path, &file)
		switch {
		case path == managedSettingsFile() && file.AllowManagedHooksOnly:
			hooksOff = fmt.Sprintf(`runs no hooks of yours; ask whoever set "allowManagedHooksOnly" in %s`, path)
		case file.DisableAllHooks != nil && *file.DisableAllHooks:
			hooksOff = fmt.Sprintf(`runs no hooks; remove "disableAllHooks" from %s`, path)
		case file.DisableAllHooks != nil:
			hooksOff = ""
		}
		for _, rule := range file.Permissions.Deny {
			if rule == "mcp__"+host.ServerName || rule == toolPrefix+"*" {
				denied := fmt.Sprintf("cannot call any of Mimir's tools; remove %q from deny in %s", rule, path)
				obstacles = append(obstacles, denied)
			}
		}
	}
	if hooksOff != "" {
		obstacles = append(obstacles, hooksOff)
	}
	return obstacles
}
