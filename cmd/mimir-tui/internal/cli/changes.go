package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

const fromUsage = "only the work of this `worktree` or host; the default is all that is ready"

func changesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "changes <id>",
		Short: "Print what a run changed in files",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	from := command.Flags().StringSlice("from", nil, fromUsage)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		changes, err := api.GetChanges.Call(ctx, caller, api.ChangesQuery{ID: args[0], From: *from})
		return show(out, changes, err, printChanges)
	})
	return command
}

func printChanges(changes api.RunChanges) {
	var rows [][]string
	for _, w := range changes.Worktrees {
		rows = append(rows, []string{format.WorktreeName(w), format.WorktreeFacts(w), w.Folder})
	}
	if len(rows) > 0 {
		printTable(rows)
	}
	for _, warning := range format.WorkWarnings(changes.Work) {
		printLine("%s", warning)
	}
	printPatches("Not applied yet", changes.Files)
	printPatches("In your checkout", changes.Applied)

	switch {
	case len(changes.Files)+len(changes.Applied) > 0:
	case len(rows) == 0:
		printLine("%s changed no file in a repository.", changes.RunID)
	default:
		printLine("No work is ready to apply. --from shows that of one worktree.")
	}
}

func printPatches(heading string, files []api.FileDiff) {
	if len(files) == 0 {
		return
	}
	fmt.Printf("\n%s: %s\n\n", heading, format.ChangeSize(files))
	for _, file := range files {
		switch {
		case file.Patch == "":
			printLine("%s %s: %s", format.FileName(file), format.FileSize(file), format.FilePatch(file))
		case term.IsTerminal(os.Stdout.Fd()):
			fmt.Print(safe.Visible(file.Patch))
		default:
			fmt.Print(file.Patch)
		}
	}
}

func applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply <id>",
		Short: "Bring a run's work to your checkout or to a new branch, after showing it",
		Long: "Show the work in a run's worktrees, and bring it to your checkout as uncommitted changes. Your own\n" +
			"uncommitted changes stay. If the work conflicts with them, or with itself, nothing is changed.",
		Args: cobra.ExactArgs(1),
	}
	out := outputOf(command)
	var apply api.Apply
	flags := command.Flags()
	yes := flags.BoolP("yes", "y", false, "apply it without showing it or asking")
	flags.StringVar(&apply.Branch, "branch", "", "commit it to a new branch of this `name`, and leave the checkout alone")
	flags.StringSliceVar(&apply.From, "from", nil, fromUsage)
	flags.BoolVar(&apply.Markers, "markers", false, "apply work that conflicts, with conflict markers in its files")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		apply.ID = args[0]
		changes, err := api.GetChanges.Call(ctx, caller, apply.ChangesQuery)
		if err != nil {
			return err
		}
		if !*yes && len(changes.Files) > 0 && changes.Status.Ended() {
			printChanges(changes)
			if err := confirm("Apply " + format.ChangeSize(changes.Files) + "?"); err != nil {
				return err
			}
		}
		apply.Seen = changes.Commit
		done, err := api.ApplyChanges.Call(ctx, caller, apply)
		return show(out, done, err, printDone)
	})
	return command
}

// confirm returns an error unless the user says yes.
func confirm(question string) error {
	if !isInteractive() {
		return errors.New("nothing was changed, since there is no terminal to ask on; --yes goes ahead")
	}
	if !askYesOrNo(question) {
		return errors.New("nothing was changed")
	}
	return nil
}

func undoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "undo <id>",
		Short: "Take a run's changes back out of your checkout",
		Long: "Take back what a run changed in your checkout, and what you applied from it. Your other changes stay.\n" +
			"If you have changed the same lines since, nothing is changed. Work from worktrees can be applied again.",
		Args: cobra.ExactArgs(1),
	}
	out := outputOf(command)
	yes := command.Flags().BoolP("yes", "y", false, "do not ask first at a terminal")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		changes, err := api.GetChanges.Call(ctx, caller, api.ChangesQuery{ID: args[0]})
		if err == nil && !*yes && isInteractive() && len(changes.Applied) > 0 {
			err = confirm("Take back " + format.ChangeSize(changes.Applied) + "?")
		}
		if err != nil {
			return err
		}
		done, err := api.UndoChanges.Call(ctx, caller, api.Ref{ID: args[0]})
		return show(out, done, err, printDone)
	})
	return command
}

func discardCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "discard <id>",
		Short: "Delete a run's worktrees, with the work that was not applied",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	yes := command.Flags().BoolP("yes", "y", false, "do not ask first")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		changes, err := api.GetChanges.Call(ctx, caller, api.ChangesQuery{ID: args[0]})
		if err == nil && !*yes && changes.State == api.ChangesWaiting {
			err = confirm("Discard the work in " + format.Count(len(changes.Worktrees), "worktree") + "?")
		}
		if err != nil {
			return err
		}
		done, err := api.DiscardWork.Call(ctx, caller, api.Ref{ID: args[0]})
		return show(out, done, err, printDone)
	})
	return command
}

// mentionChanges tells whoever followed a run to its end that it has left work in worktrees.
func mentionChanges(ctx context.Context, caller op.Caller, ended api.Run) {
	if ended.Changes == "" {
		return
	}
	changes, err := api.GetChanges.Call(ctx, caller, api.ChangesQuery{ID: ended.ID})
	if err == nil && changes.State == api.ChangesWaiting {
		warn(fmt.Sprintf("its work waits in worktrees; `mimir-tui runs apply %s` shows it and asks", ended.ID))
	}
}
