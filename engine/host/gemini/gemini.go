// Package gemini is all that Mimir knows of Gemini CLI.
package gemini

import "mimir/engine/host"

// Host is Gemini CLI.
type Host struct{ host.NoSessions }

var _ host.Manual = Host{}

// Name implements host.Host.
func (Host) Name() string { return "gemini" }

// Title implements host.Host.
func (Host) Title() string { return "Gemini CLI" }

// Snippet implements host.Manual.
func (Host) Snippet(setup host.Setup) (text, file string) {
	// Gemini CLI withholds from a server any variable that looks like a key, unless the entry names it.
	environment := map[string]string{}
	for _, name := range setup.KeyVariables {
		environment[name] = "$" + name
	}
	entry := host.ServerEntry(setup)
	entry["env"] = environment
	return host.JSONSnippet("mcpServers", entry), "~/.gemini/settings.json"
}
