// Package cursor is all that Mimir knows of Cursor.
package cursor

import "mimir/engine/host"

// Host is Cursor.
type Host struct{ host.NoSessions }

var _ host.Manual = Host{}

// Name implements host.Host.
func (Host) Name() string { return "cursor" }

// Title implements host.Host.
func (Host) Title() string { return "Cursor" }

// Snippet implements host.Manual.
func (Host) Snippet(setup host.Setup) (text, file string) {
	return host.JSONSnippet("mcpServers", host.ServerEntry(setup)), "~/.cursor/mcp.json"
}
