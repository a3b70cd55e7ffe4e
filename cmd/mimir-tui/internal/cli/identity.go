package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/engine"
)

// This file has the commands that Engram's clients run before they trust the server on its port.

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "version",
		Short:  "Print the version",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run:    func(*cobra.Command, []string) { fmt.Println("mimir-tui", owner.Version()) },
	}
}

func instanceIDCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "instance-id",
		Short:  "Print the id that GET /health gives for this data folder",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "routes") // agents ask, so this is no command of the operator's
			if err == nil {
				fmt.Println(engine.InstanceID(folder.Settings.DataDir))
			}
			return err
		},
	}
}
