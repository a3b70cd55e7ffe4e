package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func foldersCommand() *cobra.Command {
	return group("folders", "Index folders, so that agents can search their files", addFolderCommand(), listFoldersCommand(), skippedCommand(), removeFolderCommand())
}

func addFolderCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add <folder>", Short: "Index a folder and keep it so, or scan one again with other options", Args: cobra.ExactArgs(1),
		Example: "  mimir-tui folders add .\n  mimir-tui folders add ~/notes --include '*.md' --ignore archive/",
	}
	var order api.FolderOrder
	out, flags := outputOf(command), command.Flags()
	flags.StringArrayVar(&order.Include, "include", nil, "only the files that match this glob; it can be repeated")
	flags.StringArrayVar(&order.Ignore, "ignore", nil, "leave out what matches, as in .gitignore; it can be repeated")
	flags.BoolVar(&order.Shallow, "shallow", false, "leave out its subfolders")
	flags.BoolVar(&order.WordsOnly, "words-only", false, "send none of it to the embedding model")
	flags.BoolVar(&order.Reset, "reset", false, "drop the options that it was added with, which otherwise hold unless given again")
	detach := flags.Bool("detach", false, "do not wait for the first scan")
	command.RunE = driving(func(ctx context.Context, caller op.Caller, args []string) error {
		order.Path = args[0]
		order.Deep, order.Embedded = flags.Changed("shallow") && !order.Shallow, flags.Changed("words-only") && !order.WordsOnly
		folder, err := api.AddFolder.Call(ctx, caller, order)
		if err == nil && !*detach {
			folder, err = awaitScan(ctx, caller, folder)
		}
		if err == nil && folder.State == api.FolderFailed {
			err = folder.Problem
		} else if err == nil && folder.Problem != nil {
			warn(folder.Problem.Message)
		}
		return out.show(folder, err, func() {
			fmt.Println(safe.Line(folder.Path + ": " + format.FolderSummary(folder) + "."))
			if folder.Skipped > 0 {
				fmt.Println("`mimir-tui folders skipped FOLDER` says what was skipped, and why.")
			}
		})
	})
	return command
}

// awaitScan shows the progress on stderr: in place on a terminal, and otherwise at each tenth.
func awaitScan(ctx context.Context, caller op.Caller, folder api.Folder) (api.Folder, error) {
	onTerminal, tenths := term.IsTerminal(os.Stderr.Fd()), 0
	if onTerminal {
		defer fmt.Fprint(os.Stderr, "\r"+ansi.EraseEntireLine)
	}
	for seen := (api.Changes{}); folder.State == api.FolderIndexing; {
		var err error
		seen, err = api.WatchChanges.Call(ctx, caller, api.Seen{Revision: seen.Revision})
		listed, failed := api.ListFolders.Call(ctx, caller, op.None{})
		i := slices.IndexFunc(listed.Folders, func(f api.Folder) bool { return f.ID == folder.ID })
		switch {
		case ctx.Err() != nil:
			return folder, fmt.Errorf("the scan goes on in the background: %w", ctx.Err())
		case err != nil || failed != nil || i < 0:
			return folder, cmp.Or(err, failed, errors.New("it was removed meanwhile"))
		}
		folder = listed.Folders[i]
		if p := folder.Progress; onTerminal {
			fmt.Fprint(os.Stderr, "\r"+format.Bar(p.Done, p.Total, 24)+" "+format.FolderSummary(folder)+ansi.EraseLineRight)
		} else if p.Total > 0 && 10*p.Done/p.Total > tenths {
			tenths = 10 * p.Done / p.Total
			warn(format.FolderSummary(folder))
		}
	}
	return folder, nil
}

func listFoldersCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the indexed folders, with their progress", Args: cobra.NoArgs}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListFolders.Call(ctx, caller, op.None{})
		status, failed := api.GetStatus.Call(ctx, caller, op.None{})
		return out.show(listed, cmp.Or(err, failed), func() {
			if len(listed.Folders) == 0 {
				fmt.Println("No folder is indexed; `mimir-tui folders add FOLDER` indexes one.")
				return
			}
			var rows [][]string
			for _, f := range listed.Folders {
				if rows = append(rows, []string{f.Path, format.FolderSummary(f)}); f.Problem != nil {
					rows = append(rows, []string{"", f.Problem.Message})
				}
			}
			printTable(append(rows, []string{"Embedding", format.EmbeddingStatus(status.Embedding)}))
		})
	})
	return command
}

func skippedCommand() *cobra.Command {
	command := &cobra.Command{Use: "skipped <folder>", Short: "Say what in a folder is not indexed, and why", Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		skips, err := api.GetSkipped.Call(ctx, caller, api.FolderPath{Path: args[0]})
		return out.show(skips, err, func() {
			for _, skip := range skips.Skips {
				fmt.Println(safe.VisibleLine(skip.Path + ": " + skip.Reason))
			}
			if skips.More > 0 {
				fmt.Println("and", skips.More, "more")
			} else if len(skips.Skips) == 0 {
				fmt.Println("Nothing was skipped.")
			}
		})
	})
	return command
}

func removeFolderCommand() *cobra.Command {
	command := &cobra.Command{Use: "remove <folder>", Short: "Take a folder's files out of memory, and leave the disk alone", Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		gone, err := api.RemoveFolder.Call(ctx, caller, api.FolderPath{Path: args[0]})
		return out.show(gone, err, func() {
			fmt.Println(safe.Line(fmt.Sprintf("Took %s of %s out of memory.", format.Count(gone.Files, "file"), gone.Path)))
		})
	})
	return command
}
