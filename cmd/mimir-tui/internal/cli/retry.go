package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func retryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retry <id>",
		Short: "Start a run that reuses the finished steps of another, also with a corrected spec",
		Long: "Start a run that does again only what failed or was cancelled. With --spec, it takes a\n" +
			"corrected spec, also for a run that completed, and reuses every step whose node and inputs are\n" +
			"unchanged. It first says what will run again, and at a terminal it asks.",
		Args: cobra.ExactArgs(1),
	}
	out := outputOf(command)
	flags := command.Flags()
	spec := flags.String("spec", "", "run this `file` or stored graph in place of the run's own spec")
	dryRun := flags.Bool("dry-run", false, "with --spec, only say what would run again")
	yes := flags.BoolP("yes", "y", false, "with --spec, do not ask first")
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		if *spec == "" && *dryRun {
			return usageError(errors.New("--dry-run needs --spec"))
		}
		if *spec == "" {
			run, err := api.RetryRun.Call(ctx, caller, api.Ref{ID: args[0]})
			return show(out, run, err, printRunStatus)
		}
		source, err := sourceOf(*spec)
		if err != nil {
			return err
		}
		respec := api.Respec{ID: args[0], Source: source}
		preview, err := api.PreviewRetry.Call(ctx, caller, respec)
		if err != nil || *dryRun {
			return show(out, preview, err, func(preview api.RetryPreview) { printText(format.RetryPreview(preview)) })
		}

		fmt.Fprintln(os.Stderr, format.RetryPreview(preview))
		if !*yes && isInteractive() && !askYesOrNo("Run it?") {
			return errors.New("nothing was started")
		}
		started, err := api.RetryWithSpec.Call(ctx, caller, respec)
		for _, warning := range started.Warnings {
			warn("warning: " + warning)
		}
		return show(out, started.Run, err, printRunStatus)
	})
	return command
}
