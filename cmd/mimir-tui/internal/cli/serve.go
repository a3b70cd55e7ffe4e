package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
)

func serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve [engram-port]",
		Short: "Run the engine and its listeners without a screen",
		Args:  cobra.MaximumNArgs(1),
	}
	background := command.Flags().Bool(owner.BackgroundFlag, false, "")
	command.Flags().Lookup(owner.BackgroundFlag).Hidden = true
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		if len(args) > 0 {
			_ = command.Flags().Set(settings.EngramPort, args[0]) // it is checked with the other settings
		}
		mode := owner.Serve
		if *background {
			mode = owner.Background
		}
		folder, err := folderOf(command, "cli")
		if err != nil {
			return err
		}
		conn, err := folder.Connect(ctx, mode)
		if err != nil {
			return err
		}
		status, _ := api.GetStatus.Call(ctx, conn, op.None{}) // it only adds detail to the messages
		if conn.Stopped() == nil {                            // another process is the owner
			err := fmt.Errorf("it is already running on %s, as process %d; `mimir-tui stop` ends that",
				status.DataDir, status.PID)
			return errors.Join(err, disconnect(conn, false))
		}
		if !*background {
			printListeners(status)
		}
		select {
		case <-conn.Stopped():
		case <-ctx.Done():
		}
		return disconnect(conn, false)
	}
	return command
}

func printListeners(status api.Status) {
	warn("serving " + status.DataDir + "; agents connect with `mimir-tui mcp`")
	for _, port := range []string{describeListener(status.HTTP), describeEngram(status.Engram)} {
		if port != "" {
			warn(port)
		}
	}
}
