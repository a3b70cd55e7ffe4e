package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine"
	"mimir/engine/op"
	"mimir/mcp"
)

func mcpCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "mcp", Short: "Serve MCP on stdio, for an agent", Args: cobra.NoArgs,
		Long:    "Serve MCP on stdio by way of the running Mimir, which is started in the background if there is none.",
		Version: owner.Version(),
	}
	direct := command.Flags().Bool("direct", false,
		"serve in this process; with no data-dir set, from a throw-away store")
	ephemeral := command.Flags().Bool("ephemeral", false, "serve in this process, from a throw-away store")
	command.Flags().Uint("connect-timeout-ms", 0, "") // agent-graph-mcp's; Mimir starts an owner in place of giving up
	command.Flags().Lookup("connect-timeout-ms").Hidden = true
	dryRun := command.Flags().Bool("dry-run", false, "rehearse every run with placeholder replies")
	project := command.Flags().String("project", "", "the project of the agent's memory (default: that of the working folder)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		folder, err := starterFolder(command, "")
		if err != nil {
			return err
		}
		if *ephemeral && command.Flags().Changed(settings.DataDir) {
			return usage(errors.New("--ephemeral keeps nothing and --data-dir keeps everything; give one of them"))
		}
		folder.Hello.Project = cmp.Or(*project, folder.Hello.Project)
		if folder.Hello.DryRun = *dryRun; *direct || *ephemeral {
			throwAway := *ephemeral || !folder.Settings.IsSet(settings.DataDir)
			if served, err := serveDirectly(command.Context(), folder, throwAway); served || err != nil {
				return err
			}
		}
		return mcp.Bridge(command.Context(), os.Stdin, os.Stdout, folder.DialOrStart(op.Agent))
	}
	return command
}

// serveDirectly serves stdio in this process, unless another owns the folder.
func serveDirectly(ctx context.Context, folder owner.Folder, throwAway bool) (served bool, err error) {
	mode := owner.Direct
	if throwAway {
		mode = owner.ThrowAway
		temporary, err := engine.NewThrowAwayFolder()
		if err != nil {
			return false, err
		}
		defer temporary.Close()
		folder.Settings.DataDir = temporary.Path
	}
	conn, err := folder.Connect(ctx, mode)
	if err != nil {
		return false, err
	}
	if served = conn.IsOwner(); served {
		conn.ServeAgent(ctx, os.Stdin, os.Stdout)
	}
	return served, leave(conn, conn.Needed(context.WithoutCancel(ctx)))
}

// misplacedMCPFlag returns the first argument that is a flag of agent-graph-mcp which only `mcp` has, if any is.
func misplacedMCPFlag(args []string) string {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if slices.Contains([]string{"--direct", "--ephemeral", "--connect-timeout-ms"}, name) {
			return name
		}
	}
	return ""
}
