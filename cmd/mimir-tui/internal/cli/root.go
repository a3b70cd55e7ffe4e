// Package cli has the commands of mimir-tui.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/safe"
)

// The exit codes other than zero.
const (
	exitFailed      = 1
	exitUsage       = 2 // nothing was started
	exitCancelled   = 3
	exitInterrupted = 130
)

// exitError gives an error its exit code.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// usageError gives an error the exit code exitUsage. It returns nil for nil.
func usageError(err error) error {
	if err == nil {
		return nil
	}
	return exitError{error: err, code: exitUsage}
}

// Execute runs the command that the arguments name, and returns its exit code.
func Execute() int {
	ctx, stop := interruptible(context.Background())
	defer stop()

	isParsed := false // whether cobra accepted the arguments and flags
	root := rootCommand()
	root.PersistentPreRun = func(*cobra.Command, []string) { isParsed = true }
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !isParsed {
		err = usageError(explainParseError(command, err))
	}
	warn(err.Error())
	if strings.HasPrefix(command.CommandPath(), root.Name()+" hook") { // a host takes exitUsage as an order to block
		return exitFailed
	}
	return exitCode(err)
}

func explainParseError(command *cobra.Command, err error) error {
	if flag := misplacedMCPFlag(os.Args[1:]); flag != "" && !command.HasParent() {
		return fmt.Errorf("%s is a flag of `mimir-tui mcp`; put `mcp` before the other arguments", flag)
	}
	return fmt.Errorf("%w\nRun `%s --help` for how to use it", err, command.CommandPath())
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	switch op.AsError(err, "").Code {
	case op.CodeInvalidParams, op.CodeTooLarge, api.CodeGraphInvalid, api.CodeGraphNotFound,
		api.CodeUnsupportedNode, api.CodeInvalidBudgets, api.CodeStepNotFound, api.CodeKeyNotSupplied,
		api.CodeScriptInvalid:
		return exitUsage
	}
	return exitFailed
}

func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// warn prints a message to stderr.
func warn(message string) { fmt.Fprintln(os.Stderr, "mimir-tui:", safe.Text(message)) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "mimir-tui",
		Short: "The console from which you run your AI agents",
		Long: "Mimir runs workflows of LLM calls, shows them live and asks you for their approvals.\n" +
			"It also keeps your agents' memory. With no command it opens the console.\n\n" +
			"Give a setting as a flag, as a variable such as MIMIR_BASE_URL, or as a line in\n" +
			settings.File() + ". The first of these wins.",
		Version:       owner.Version(),
		RunE:          openConsole,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	settings.Declare(root.PersistentFlags())
	root.AddCommand(
		runCommand(), runsCommand(), graphsCommand(), codeCommand(), serversCommand(), preamblesCommand(),
		approvalsCommand(), rulesCommand(),
		memoryCommand(), foldersCommand(), sessionsCommand(), usageCommand(),
		mcpCommand(), serveCommand(), workerCommand(),
		setupCommand(), hookCommand(), routesSocketCommand(), doctorCommand(),
		clientsCommand(), statusCommand(), tokenCommand(), stopCommand(), restartCommand(), logsCommand(),
		backupCommand(), manualCommand(), settingsTopic(), versionCommand(), instanceIDCommand(),
	)
	shortenHelp(root)
	offerCompletions(root)
	return root
}

// group returns a command that only holds subcommands. It refuses an unknown name, and prints its help for none.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(members...)
	return command
}
