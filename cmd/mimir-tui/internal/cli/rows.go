package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
)

func rowsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rows <id>",
		Short: "Print or save the rows of a run with --each, with their results so far",
		Args:  cobra.ExactArgs(1),
	}
	output := command.Flags().StringP("output", "o", "", "write them to this .csv, .tsv, .json or .jsonl `file`")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		if *output == "" {
			return printRows(ctx, caller, args[0])
		}
		written, err := api.WriteRows.Call(ctx, caller, api.RowsRequest{ID: args[0], Path: *output})
		return printIfOK(err, "Wrote %s.", written.Path)
	})
	return command
}

// printRows prints a run's rows in the format that they came in.
func printRows(ctx context.Context, caller op.Caller, id string) error {
	written, err := api.WriteRows.Call(ctx, caller, api.RowsRequest{ID: id})
	if err == nil {
		printText(strings.TrimSuffix(written.Text, "\n"))
	}
	return err
}

// deliverRows ends a run with --each that a command has followed: it prints the rows, or says where they are.
func deliverRows(ctx context.Context, caller op.Caller, ended api.RunDetail) (err error) {
	output := ended.Rows.Output
	if output == "" || ended.DryRun {
		return printRows(ctx, caller, ended.ID)
	}
	var written api.RowsWritten
	if ended.Status == api.RunCompleted {
		_, written.Path = api.InputOf(ended.Result).Text("output")
	} else {
		written, err = api.WriteRows.Call(ctx, caller, api.RowsRequest{ID: ended.ID, ToOwnOutput: true})
	}
	switch {
	case err != nil:
	case written.Path == "":
		warn("no row completed, so " + output + " was not written")
	case strings.Contains(written.Path, ended.ID):
		warn(output + " was left as it is, since it was changed meanwhile or the run was cut short; " +
			"the rows are in " + written.Path)
	default:
		warn("the rows are in " + written.Path)
	}
	return err
}
