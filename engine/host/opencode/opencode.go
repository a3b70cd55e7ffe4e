// Package opencode is all that Mimir knows of OpenCode.
package opencode

import "mimir/engine/host"

// Host is OpenCode.
type Host struct{ host.NoSessions }

var _ host.Manual = Host{}

// Name implements host.Host.
func (Host) Name() string { return "opencode" }

// Title implements host.Host.
func (Host) Title() string { return "OpenCode" }

// Snippet implements host.Manual.
func (Host) Snippet(setup host.Setup) (text, file string) {
	entry := map[string]any{
		"type":    "local",
		"command": append([]string{setup.Binary}, setup.LeanServerArguments()...),
		"enabled": true,
	}
	return host.JSONSnippet("mcp", entry), "~/.config/opencode/opencode.json"
}
