package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/op"
	"mimir/ui/format"
)

// This file has the commands that act on agents in their terminals.

const partOfID = "\nPart of the id is enough."

func printDone(done api.Done) { printLine("%s", done.Message) }

// sessionActionCommand returns a command that does one thing to one session.
func sessionActionCommand(name, short string, action op.Op[api.Ref, api.Done]) *cobra.Command {
	command := &cobra.Command{Use: name + " <id>", Short: short, Long: short + "." + partOfID, Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		done, err := action.Call(ctx, caller, api.Ref{ID: args[0]})
		return show(out, done, err, printDone)
	})
	return command
}

func sendCommand() *cobra.Command {
	const short = "Give a session's agent a prompt, as if you typed it there"
	command := &cobra.Command{
		Use:     "send <id> <message>",
		Short:   short,
		Long:    short + "." + partOfID + " A message of - is read from stdin.",
		Args:    cobra.MinimumNArgs(2),
		Example: `  mimir-tui sessions send 7e0b 'Use 30 days'`,
	}
	out := outputOf(command)
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		message := api.SessionText{ID: args[0], Text: strings.Join(args[1:], " ")}
		if message.Text == "-" {
			if message.Text, err = readFileOrStdin("-"); err != nil {
				return usageError(err)
			}
		}
		done, err := api.MessageSession.Call(ctx, caller, message)
		return show(out, done, err, printDone)
	})
	return command
}

func nameSessionCommand() *cobra.Command {
	const short = "Name a session on the board"
	command := &cobra.Command{
		Use:   "name <id> <name>",
		Short: short,
		Long:  short + "." + partOfID + " With '' for a name, the board shows its first prompt again.",
		Args:  cobra.MinimumNArgs(2),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		done, err := api.NameSession.Call(ctx, caller, api.SessionText{ID: args[0], Text: strings.Join(args[1:], " ")})
		return show(out, done, err, printDone)
	})
	return command
}

func startAgentCommand() *cobra.Command {
	names := all.InteractiveNames()
	const short = "Start a coding agent in a new tmux window"
	command := &cobra.Command{
		Use:       "start <agent> [prompt]",
		Short:     short,
		Long:      short + ".\nThe agents are " + strings.Join(names, ", ") + ".",
		Args:      cobra.MinimumNArgs(1),
		ValidArgs: names,
		Example:   `  mimir-tui sessions start codex --worktree cart 'Add discount codes'`,
	}
	out := outputOf(command)
	var request api.NewAgent
	command.Flags().StringVar(&request.Folder, "folder", "", "the folder to work in, in place of this one")
	command.Flags().StringVar(&request.Worktree, "worktree", "", "work on this new branch, in a git worktree of its own")
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		request.Agent = args[0]
		request.Prompt = strings.Join(args[1:], " ")
		if request.Prompt != "" {
			fmt.Fprintln(os.Stderr, format.FirstPromptWait)
		}
		done, err := api.StartAgent.Call(ctx, caller, request)
		return show(out, done, err, printDone)
	})
	return command
}

func continueCommand() *cobra.Command {
	const short = "Start another agent in a session's folder, with that session's brief"
	command := &cobra.Command{
		Use:     "continue <id> --in <agent>",
		Short:   short,
		Long:    short + "." + partOfID + " The agent gets a new tmux window, and the two sessions are linked.",
		Args:    cobra.ExactArgs(1),
		Example: `  mimir-tui sessions continue 7e0b --in codex`,
	}
	out := outputOf(command)
	names := all.InteractiveNames()
	agent := command.Flags().String("in", "", "the `agent`: "+strings.Join(names, ", "))
	// Both calls fail only for a flag that the command does not have.
	_ = command.MarkFlagRequired("in")
	_ = command.RegisterFlagCompletionFunc("in", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		done, err := api.ContinueSession.Call(ctx, caller, api.Handover{ID: args[0], Agent: *agent})
		return show(out, done, err, printDone)
	})
	return command
}

func reopenCommand() *cobra.Command {
	const short = "Reopen sessions, each in a new tmux window"
	command := &cobra.Command{Use: "reopen <id>...", Short: short, Long: short + "." + partOfID}
	cutOff := command.Flags().Bool("all", false, "all that were live before the last reboot, or else the last crash")
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, ids []string) error {
		if *cutOff == (len(ids) > 0) {
			return usageError(errors.New("give the ids of sessions, or else --all"))
		}
		if *cutOff {
			listed, err := api.ListCutOff.Call(ctx, caller, op.None{})
			if err != nil || len(listed.Sessions) == 0 {
				return printIfOK(err, "No session was cut off by a reboot or a crash.")
			}
			for _, session := range listed.Sessions {
				ids = append(ids, session.ID)
			}
		}
		return reopenEach(ctx, caller, ids)
	})
	return command
}

// reopenEach goes on after a session that cannot be reopened.
func reopenEach(ctx context.Context, caller op.Caller, ids []string) error {
	failures := 0
	for _, id := range ids {
		done, err := api.ReopenSession.Call(ctx, caller, api.Ref{ID: id})
		switch {
		case err == nil:
			printDone(done)
		case len(ids) == 1:
			return err
		default:
			warn(id + ": " + err.Error())
			failures++
		}
	}
	if failures > 0 {
		return fmt.Errorf("%s could not be reopened", format.Count(failures, "session"))
	}
	return nil
}
