package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
)

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup <new folder>",
		Short: "Copy the store and its key, also while Mimir runs",
		Args:  cobra.ExactArgs(1),
		Long: "Copy the store, as it is at one moment, and the key that signs its runs.\n" +
			"The copy is a data folder: to restore it, stop Mimir, move the whole data folder away and put\n" +
			"a copy of this one in its place, or name it with --data-dir.",
		PreRunE: requireDataFolder,
		RunE:    withStore(backUp),
	}
}

// requireDataFolder refuses a data folder that does not exist, since opening the store would create an empty one.
func requireDataFolder(command *cobra.Command, _ []string) error {
	folder, err := folderOf(command, "cli")
	if err != nil {
		return err
	}
	if _, err := os.Stat(folder.Settings.DataDir); err != nil {
		return usageError(fmt.Errorf("there is nothing to back up: %w; check --%s", err, settings.DataDir))
	}
	return nil
}

func backUp(ctx context.Context, caller op.Caller, args []string) error {
	path, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	_, err = api.BackUp.Call(ctx, caller, api.FolderPath{Path: path})
	return printIfOK(err, "Backed up to %s. No later redaction reaches it.", path)
}
