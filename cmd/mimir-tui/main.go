// Command mimir-tui is Mimir: the console, the engine and the MCP server.
package main

import (
	"os"
	"runtime/debug"

	"mimir/cmd/mimir-tui/internal/cli"
	"mimir/cmd/mimir-tui/internal/quiet"
	"mimir/engine"
)

// softMemoryLimit makes Go collect garbage sooner as the heap nears it, instead of letting the heap double. It is a
// little over what runs may hold together, so that the process stays within 1 GB.
const softMemoryLimit = 600 << 20

func main() {
	engine.ServeIfSandbox()
	quiet.Undo()
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	os.Exit(cli.Execute())
}
