// Package hermes is all that Mimir knows of Hermes.
package hermes

import (
	"fmt"

	"mimir/engine/host"
	"mimir/engine/jsonval"
)

// Host is Hermes.
type Host struct{ host.NoSessions }

var _ host.Manual = Host{}

// Name implements host.Host.
func (Host) Name() string { return "hermes" }

// Title implements host.Host.
func (Host) Title() string { return "Hermes" }

// Snippet implements host.Manual.
func (Host) Snippet(setup host.Setup) (text, file string) {
	// The file is YAML, in which any JSON value is valid.
	text = fmt.Sprintf("mcp_servers:\n  %s:\n    command: %s\n    args: %s",
		host.ServerName, jsonval.Encode(setup.Binary), jsonval.Encode(setup.LeanServerArguments()))
	return text, "~/.hermes/config.yaml"
}
