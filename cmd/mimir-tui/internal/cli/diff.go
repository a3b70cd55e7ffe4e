package cli

import (
	"context"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "diff <id>...",
		Short: "Compare two runs step by step: inputs, prompts, models, outputs, time, tokens and cost",
		Args:  cobra.ExactArgs(2),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		comparison, err := api.CompareRuns.Call(ctx, caller, api.RunPair{A: args[0], B: args[1]})
		return show(out, comparison, err, func(c api.Comparison) { printText(format.ComparisonParts(c).Text()) })
	})
	return command
}
