// Package cli has the commands of mimir-tui.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/safe"
)

// The exit codes, beside zero.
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

func usage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, exitUsage}
}

// Execute runs the command that the arguments name, and returns its exit code.
func Execute() int {
	ctx, stop := interruptible(context.Background())
	defer stop()
	started := false
	root := rootCommand()
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if flag := misplacedMCPFlag(os.Args[1:]); !started && command == root && flag != "" {
		err = usage(fmt.Errorf("%s is a flag of `mimir-tui mcp`; put `mcp` before the other arguments", flag))
	} else if !started {
		err = usage(fmt.Errorf("%w\nRun `%s --help` for how to use it", err, command.CommandPath()))
	}
	warn(err.Error())
	return exitCode(err)
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	switch op.AsError(err, "").Code {
	case op.CodeInvalidParams, op.CodeTooLarge, api.CodeGraphInvalid, api.CodeGraphNotFound, api.CodeUnsupportedNode, api.CodeInvalidBudgets, api.CodeStepNotFound:
		return exitUsage
	}
	return exitFailed
}

func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

func warn(message string) { fmt.Fprintln(os.Stderr, "mimir-tui:", safe.Text(message)) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "mimir-tui",
		Short: "The console from which you run your AI agents",
		Long: "Mimir runs workflows of LLM calls, shows them live and asks you for their approvals.\n" +
			"It also keeps your agents' memory. With no command it opens the console.\n\n" +
			"A setting is a flag, or a variable such as MIMIR_BASE_URL, or a line in\n" + settings.File() + ", in that order.",
		Version: owner.Version(), RunE: openConsole, SilenceUsage: true, SilenceErrors: true,
	}
	settings.Declare(root.PersistentFlags())
	root.AddCommand(
		runCommand(), runsCommand(), graphsCommand(), codeCommand(), preamblesCommand(), approvalsCommand(), rulesCommand(), memoryCommand(), foldersCommand(), sessionsCommand(), mcpCommand(), serveCommand(), workerCommand(),
		setupCommand(), hookCommand(), doctorCommand(), clientsCommand(), statusCommand(), tokenCommand(), stopCommand(), restartCommand(), logsCommand(),
		routesSocketCommand(),
		backupCommand(), manualCommand(), settingsTopic(),
	)
	shortenHelp(root)
	offerCompletions(root)
	return root
}
