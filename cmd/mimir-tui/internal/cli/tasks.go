package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/safe"
)

func deliverablesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "deliverables <id>",
		Short: "Print the outputs and reports of a run's tasks, or save them",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	folder := command.Flags().String("to", "", "a folder to save them in")
	declareForce(command, "replace files of the same names")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		delivered, err := api.GetDeliverables.Call(ctx, caller, api.Ref{ID: args[0]})
		if err != nil {
			return err
		}
		if len(delivered.Files) == 0 && !*out.json {
			return fmt.Errorf("no task of %s has ended; `mimir-tui runs show %[1]s` shows its status", args[0])
		}
		if *folder == "" {
			return show(out, delivered, nil, printDeliverables)
		}
		return saveDeliverables(command, *folder, delivered.Files)
	})
	return command
}

func printDeliverables(delivered api.Deliverables) {
	for _, file := range delivered.Files {
		printText("==> " + file.Name + " <==\n" + file.Text)
	}
}

// saveDeliverables writes the files into a folder. It checks every path first, so that a refusal leaves no file behind.
func saveDeliverables(command *cobra.Command, folder string, files []api.Deliverable) error {
	var paths []string
	for _, file := range files {
		paths = append(paths, filepath.Join(folder, file.Name))
	}
	if err := checkTargets(command, paths...); err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	for i, file := range files {
		if err := writeExport(command, paths[i], strings.TrimSuffix(file.Text, "\n")); err != nil {
			return err
		}
		fmt.Println(safe.Line(paths[i]))
	}
	return nil
}

func preamblesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "preambles",
		Short: "List the files that override what workers, reviewers and the planner are told",
		Args:  cobra.NoArgs,
	}
	write := command.Flags().Bool("write", false, "create each missing file with the built-in text, for you to edit")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListPreambles.Call(ctx, caller, op.None{})
		var rows [][]string
		for _, preamble := range listed.Preambles {
			_, fileErr := os.Stat(preamble.File)
			if errors.Is(fileErr, fs.ErrNotExist) && *write {
				fileErr = writeBuiltInPreamble(preamble.File, preamble.BuiltIn)
				err = errors.Join(err, fileErr)
			}
			origin := "yours"
			if fileErr != nil {
				origin = "built in"
			}
			rows = append(rows, []string{preamble.Kind, origin, preamble.File})
		}
		printTable(rows)
		return err
	})
	return command
}

func writeBuiltInPreamble(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return writeFile(path, false, writeText(strings.TrimSpace(text)))
}
