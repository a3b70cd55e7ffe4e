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
	command := &cobra.Command{Use: "deliverables <id>", Short: "Print the outputs and reports of a run's tasks, or save them", Args: cobra.ExactArgs(1)}
	out, folder := outputOf(command), command.Flags().String("to", "", "a folder to save them in")
	declareForce(command, "replace files of the same names")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		delivered, err := api.GetDeliverables.Call(ctx, caller, api.Ref{ID: args[0]})
		if err == nil && len(delivered.Files) == 0 && !*out.json {
			return fmt.Errorf("no task of %s has ended; `mimir-tui runs show %[1]s` says how it stands", args[0])
		}
		if err != nil || *folder == "" {
			return out.show(delivered, err, func() {
				for _, file := range delivered.Files {
					printText("==> " + file.Name + " <==\n" + file.Text)
				}
			})
		}
		return saveDeliverables(command, *folder, delivered.Files)
	})
	return command
}

// saveDeliverables writes no file if any of them is refused.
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
	command := &cobra.Command{Use: "preambles", Short: "List the files that override what workers, reviewers and the planner are told", Args: cobra.NoArgs}
	write := command.Flags().Bool("write", false, "copy the built-in text into each that is not there, for you to edit")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListPreambles.Call(ctx, caller, op.None{})
		var rows [][]string
		for _, p := range listed.Preambles {
			_, absent := os.Stat(p.File)
			if errors.Is(absent, fs.ErrNotExist) && *write {
				builtIn := writeText(strings.TrimSpace(p.BuiltIn))
				absent = errors.Join(os.MkdirAll(filepath.Dir(p.File), 0o700), writeFile(p.File, false, builtIn))
				err = errors.Join(err, absent)
			}
			whose := "yours"
			if absent != nil {
				whose = "built in"
			}
			rows = append(rows, []string{p.Kind, whose, p.File})
		}
		printTable(rows)
		return err
	})
	return command
}
