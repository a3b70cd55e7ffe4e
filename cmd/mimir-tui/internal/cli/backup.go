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
		Use: "backup <new folder>", Short: "Copy the store and its key, also while Mimir runs", Args: cobra.ExactArgs(1),
		Long: "Copy the store, as it is at one moment, and the key that signs its runs.\nThe copy is a data folder: to restore it, stop Mimir, move the whole data folder away and put a copy of this one in its place, or name it with --data-dir.",
		PreRunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "cli")
			if _, absent := os.Stat(folder.Settings.DataDir); err == nil && absent != nil { // looking would make an empty one
				err = usage(fmt.Errorf("there is nothing to back up: %w; check --%s", absent, settings.DataDir))
			}
			return err
		},
		RunE: looking(func(ctx context.Context, caller op.Caller, args []string) error {
			path, err := filepath.Abs(args[0])
			if err == nil {
				_, err = api.BackUp.Call(ctx, caller, api.FolderPath{Path: path})
			}
			return confirm(err, "Backed up to %s. No later redaction reaches it.", path)
		}),
	}
}
