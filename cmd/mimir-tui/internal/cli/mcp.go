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
		Use:     "mcp",
		Short:   "Serve MCP on stdio, for an agent",
		Args:    cobra.NoArgs,
		Long:    "Serve MCP on stdio through the running Mimir. If none is running, one is started in the background.",
		Version: owner.Version(),
	}
	direct := command.Flags().Bool("direct", false,
		"serve in this process; with no data-dir set, from a throw-away store")
	ephemeral := command.Flags().Bool("ephemeral", false, "serve in this process, from a throw-away store")
	// This flag of agent-graph-mcp is accepted and ignored: Mimir starts an owner instead of giving up.
	command.Flags().Uint("connect-timeout-ms", 0, "")
	command.Flags().Lookup("connect-timeout-ms").Hidden = true
	dryRun := command.Flags().Bool("dry-run", false, "rehearse every run with placeholder replies")
	project := command.Flags().String("project", "",
		"the project of the agent's memory (default: that of the working folder)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		folder, err := folderForRuns(command, "")
		if err != nil {
			return err
		}
		if *ephemeral && command.Flags().Changed(settings.DataDir) {
			return usageError(errors.New("--ephemeral keeps nothing and --data-dir keeps everything; give one of them"))
		}
		folder.Hello.Project = cmp.Or(*project, folder.Hello.Project)
		folder.Hello.DryRun = *dryRun
		if *direct || *ephemeral {
			throwAway := *ephemeral || !folder.Settings.IsSet(settings.DataDir)
			if served, err := serveDirectly(command.Context(), folder, throwAway); served || err != nil {
				return err
			}
		}
		return mcp.Bridge(command.Context(), os.Stdin, os.Stdout, folder.DialOrStart(op.Agent))
	}
	return command
}

// serveDirectly serves stdio in this process, unless another process owns the folder.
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
	served = conn.IsOwner()
	if served {
		conn.ServeAgent(ctx, os.Stdin, os.Stdout)
	}
	return served, disconnect(conn, conn.IsNeeded(context.WithoutCancel(ctx)))
}

// misplacedMCPFlag returns the first argument that is one of agent-graph-mcp's flags, which only `mcp` accepts.
func misplacedMCPFlag(args []string) string {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if slices.Contains([]string{"--direct", "--ephemeral", "--connect-timeout-ms"}, name) {
			return name
		}
	}
	return ""
}
