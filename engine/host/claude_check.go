package host

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// claudeSettings is what decides, in a settings file of Claude Code, whether it uses what Mimir set up.
type claudeSettings struct {
	DisableAllHooks       *bool
	AllowManagedHooksOnly bool
	Permissions           struct{ Deny []string }
}

// claudeObstacles looks at the settings that hold in the working folder.
func claudeObstacles(dir, serversFile string) (obstacles []string) {
	working, _ := os.Getwd() // without one, only the user's own settings are found
	managed := "/etc/claude-code/managed-settings.json"
	if runtime.GOOS == "darwin" {
		managed = "/Library/Application Support/ClaudeCode/managed-settings.json"
	}
	hooksOff := ""
	for _, path := range slices.Compact([]string{ // a later file overrides an earlier one
		filepath.Join(dir, "settings.json"),
		filepath.Join(working, ".claude", "settings.json"),
		filepath.Join(working, ".claude", "settings.local.json"),
		managed,
	}) {
		var settings claudeSettings
		readJSON(path, &settings)
		switch {
		case path == managed && settings.AllowManagedHooksOnly:
			hooksOff = fmt.Sprintf(`runs no hooks of yours; ask whoever set "allowManagedHooksOnly" in %s`, path)
		case settings.DisableAllHooks != nil && *settings.DisableAllHooks:
			hooksOff = fmt.Sprintf(`runs no hooks; remove "disableAllHooks" from %s`, path)
		case settings.DisableAllHooks != nil:
			hooksOff = ""
		}
		for _, rule := range settings.Permissions.Deny {
			if rule == "mcp__"+serverName || rule == toolPrefix+"*" {
				obstacles = append(obstacles,
					fmt.Sprintf("may call no tool of Mimir; remove %q from deny in %s", rule, path))
			}
		}
	}
	if hooksOff != "" {
		obstacles = append(obstacles, hooksOff)
	}
	var state struct {
		Projects map[string]struct{ DisabledMcpServers []string }
	}
	readJSON(serversFile, &state)
	if slices.Contains(state.Projects[working].DisabledMcpServers, serverName) {
		obstacles = append(obstacles, fmt.Sprintf("has Mimir switched off in %s; switch it on under /mcp", working))
	}
	return obstacles
}
