package owner

import (
	"context"
	"fmt"
	"os"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/mcp"
)

// CheckSocket refuses a socket setting that leads to the Mimir of another data folder.
// The operator is served only from the data folder, so a command would otherwise answer for the wrong Mimir.
func (f Folder) CheckSocket(ctx context.Context) error {
	socket := f.Settings.Socket
	folderIsGiven := f.Settings.Overrides[settings.DataDir] != ""
	socketIsGiven := f.Settings.Overrides[settings.Socket] != ""
	if socket == "" || (folderIsGiven && !socketIsGiven) {
		return nil
	}
	welcome, _ := mcp.Identify(ctx, socket) // where nobody listens, there is no other Mimir
	if welcome.DataDir == "" || sameFolder(welcome.DataDir, f.Settings.DataDir) {
		return nil
	}
	return fmt.Errorf("the Mimir on %s has another data folder than %s; to reach it, give --%s %s",
		socket, f.Settings.DataDir, settings.DataDir, welcome.DataDir)
}

// RequireSocket refuses a socket on which nobody listens, unless a data folder says which Mimir is meant.
func (f Folder) RequireSocket(ctx context.Context) error {
	if f.Settings.IsSet(settings.DataDir) {
		return nil
	}
	if _, err := mcp.Identify(ctx, f.Settings.Socket); err != nil {
		return fmt.Errorf("no Mimir listens on %s; name its folder with --%s, or leave --%s out",
			f.Settings.Socket, settings.DataDir, settings.Socket)
	}
	return nil
}

func sameFolder(a, b string) bool {
	first, _ := os.Stat(a) // SameFile is false for a folder that does not exist
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
