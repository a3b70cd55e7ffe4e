package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func foldersCommand() *cobra.Command {
	return group("folders", "Index folders, so that agents can search their files",
		addFolderCommand(), listFoldersCommand(), skippedCommand(), removeFolderCommand())
}

func addFolderCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "add <folder>",
		Short: "Index a folder and watch it for changes, or rescan it with new options",
		Args:  cobra.ExactArgs(1),
		Example: "  mimir-tui folders add .\n" +
			"  mimir-tui folders add ~/notes --include '*.md' --ignore archive/",
	}
	var request api.AddFolderRequest
	out := outputOf(command)
	flags := command.Flags()
	flags.StringArrayVar(&request.Include, "include", nil, "only the files that match this glob; it can be repeated")
	flags.StringArrayVar(&request.Ignore, "ignore", nil, "leave out what matches, as in .gitignore; it can be repeated")
	flags.BoolVar(&request.Shallow, "shallow", false, "leave out its subfolders")
	flags.BoolVar(&request.WordsOnly, "words-only", false, "send none of it to the embedding model")
	flags.BoolVar(&request.Reset, "reset", false,
		"forget the options that the folder was added with")
	detach := flags.Bool("detach", false, "do not wait for the first scan")
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		request.Path = args[0]
		// A flag that is set to false undoes the option that the folder was added with.
		request.Deep = flags.Changed("shallow") && !request.Shallow
		request.Embedded = flags.Changed("words-only") && !request.WordsOnly
		folder, err := api.AddFolder.Call(ctx, caller, request)
		if err == nil && !*detach {
			folder, err = awaitScan(ctx, caller, folder)
		}
		if err != nil {
			return err
		}
		if folder.State == api.FolderFailed {
			return folder.Problem
		}
		if folder.Problem != nil {
			warn(folder.Problem.Message)
		}
		return show(out, folder, nil, printAddedFolder)
	})
	return command
}

func printAddedFolder(folder api.Folder) {
	printLine("%s: %s.", folder.Path, format.FolderSummary(folder))
	if folder.Skipped > 0 {
		fmt.Println("`mimir-tui folders skipped FOLDER` says what was skipped, and why.")
	}
}

// awaitScan returns a folder once its scan has ended.
// It shows the progress on stderr: in place on a terminal, and otherwise with a line for each tenth.
func awaitScan(ctx context.Context, caller op.Caller, folder api.Folder) (api.Folder, error) {
	onTerminal := term.IsTerminal(os.Stderr.Fd())
	if onTerminal {
		defer fmt.Fprint(os.Stderr, "\r"+ansi.EraseEntireLine)
	}
	var seen api.FeedPosition
	reportedTenths := 0
	for folder.State == api.FolderIndexing {
		changes, watchErr := api.WatchChanges.Call(ctx, caller, seen)
		seen.Revision = changes.Revision
		latest, findErr := findFolder(ctx, caller, folder)
		if ctx.Err() != nil {
			return folder, fmt.Errorf("the scan continues in the background: %w", ctx.Err())
		}
		if err := cmp.Or(watchErr, findErr); err != nil {
			return folder, err
		}

		folder = latest
		done := folder.Progress.Done
		total := folder.Progress.Total
		if onTerminal {
			fmt.Fprint(os.Stderr, "\r"+format.Bar(done, total, 24)+" "+format.FolderSummary(folder)+ansi.EraseLineRight)
		} else if total > 0 && 10*done/total > reportedTenths {
			reportedTenths = 10 * done / total
			warn(format.FolderSummary(folder))
		}
	}
	return folder, nil
}

// findFolder returns a folder as it is now.
func findFolder(ctx context.Context, caller op.Caller, wanted api.Folder) (api.Folder, error) {
	listed, err := api.ListFolders.Call(ctx, caller, op.None{})
	if err != nil {
		return wanted, err
	}
	for _, folder := range listed.Folders {
		if folder.ID == wanted.ID {
			return folder, nil
		}
	}
	return wanted, errors.New("the folder was removed during its scan")
}

func listFoldersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the indexed folders, with their progress",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListFolders.Call(ctx, caller, op.None{})
		if err != nil {
			return err
		}
		status, err := api.GetStatus.Call(ctx, caller, op.None{})
		return show(out, listed, err, func(listed api.Folders) { printFolders(listed.Folders, status.Embedding) })
	})
	return command
}

func printFolders(folders []api.Folder, embedding api.Embedding) {
	if len(folders) == 0 {
		fmt.Println("No folder is indexed; `mimir-tui folders add FOLDER` indexes one.")
		return
	}
	var rows [][]string
	for _, folder := range folders {
		rows = append(rows, []string{folder.Path, format.FolderSummary(folder)})
		if folder.Problem != nil {
			rows = append(rows, []string{"", folder.Problem.Message})
		}
	}
	printTable(append(rows, []string{"Embedding", format.EmbeddingStatus(embedding)}))
}

func skippedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "skipped <folder>",
		Short: "List the files of a folder that are not indexed, and why",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		skips, err := api.GetSkipped.Call(ctx, caller, api.FolderPath{Path: args[0]})
		return show(out, skips, err, printSkipped)
	})
	return command
}

func printSkipped(skips api.Skips) {
	for _, skip := range skips.Skips {
		fmt.Println(safe.VisibleLine(skip.Path + ": " + skip.Reason))
	}
	if skips.More > 0 {
		fmt.Println("and", skips.More, "more")
	} else if len(skips.Skips) == 0 {
		fmt.Println("Nothing was skipped.")
	}
}

func removeFolderCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove <folder>",
		Short: "Remove a folder's files from the index; the files on disk stay",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		gone, err := api.RemoveFolder.Call(ctx, caller, api.FolderPath{Path: args[0]})
		return show(out, gone, err, printRemovedFolder)
	})
	return command
}

func printRemovedFolder(gone api.Removed) {
	printLine("Took %s of %s out of memory.", format.Count(gone.Files, "file"), gone.Path)
}
