package host

import (
	"encoding/json"
	"fmt"
	"runtime"

	"mimir/engine/jsonval"
)

// Snippet is how to add Mimir by hand to an agent that it does not set up.
type Snippet struct {
	Name, Title string
	// File is where the text goes, beside what is there.
	File string
	Text func(Setup) string
}

// Snippets lists those agents.
func Snippets() []Snippet {
	desktop := "~/.config/Claude/claude_desktop_config.json"
	if runtime.GOOS == "darwin" {
		desktop = "~/Library/Application Support/Claude/claude_desktop_config.json"
	}
	return []Snippet{
		{"opencode", "OpenCode", "~/.config/opencode/opencode.json", func(s Setup) string {
			return indented(table{"mcp": table{serverName: table{"type": "local", "command": append([]string{s.Binary}, s.lean()...), "enabled": true}}})
		}},
		{"gemini", "Gemini CLI", "~/.gemini/settings.json", geminiSnippet},
		{"cursor", "Cursor", "~/.cursor/mcp.json", usualSnippet},
		{"claude-desktop", "Claude Desktop", desktop, usualSnippet},
		{"hermes", "Hermes", "~/.hermes/config.yaml", func(s Setup) string {
			return fmt.Sprintf("mcp_servers:\n  %s:\n    command: %s\n    args: %s", serverName, jsonval.Encode(s.Binary), jsonval.Encode(s.lean()))
		}},
	}
}

func (s Setup) lean() []string { return s.arguments("mcp", "--tools", "lean") }

func usualSnippet(s Setup) string {
	return indented(table{"mcpServers": table{serverName: table{"command": s.Binary, "args": s.lean()}}})
}

// geminiSnippet names the keys, since Gemini CLI withholds from a server any variable that looks like one.
func geminiSnippet(s Setup) string {
	keys := table{}
	for _, name := range s.KeyVariables {
		keys[name] = "$" + name
	}
	return indented(table{"mcpServers": table{serverName: table{"command": s.Binary, "args": s.lean(), "env": keys}}})
}

func indented(value table) string {
	text, _ := json.MarshalIndent(value, "", "  ") // it has only strings and a switch
	return string(text)
}
