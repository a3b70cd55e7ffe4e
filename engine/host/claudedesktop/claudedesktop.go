// Package claudedesktop is all that Mimir knows of Claude Desktop.
package claudedesktop

import (
	"runtime"

	"mimir/engine/host"
)

// Host is Claude Desktop.
type Host struct{ host.NoSessions }

var _ host.Manual = Host{}

// Name implements host.Host.
func (Host) Name() string { return "claude-desktop" }

// Title implements host.Host.
func (Host) Title() string { return "Claude Desktop" }

// Snippet implements host.Manual.
func (Host) Snippet(setup host.Setup) (text, file string) {
	file = "~/.config/Claude/claude_desktop_config.json"
	if runtime.GOOS == "darwin" {
		file = "~/Library/Application Support/Claude/claude_desktop_config.json"
	}
	return host.JSONSnippet("mcpServers", host.ServerEntry(setup)), file
}
