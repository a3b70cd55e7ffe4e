package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import [file or folder]",
		Short: "Import Markdown notes, an Engram database, or an export of Engram or Mimir",
		Args:  cobra.MaximumNArgs(1),
		Long: "Import the records that memory does not have yet. " +
			"The file is never changed, and any error imports nothing.\n" +
			"In a folder, each Markdown file is a note, and a file that was edited becomes a new revision.\n" +
			"If an import is interrupted, run it again. With no file, import Engram's own database.",
	}
	out := outputOf(command)
	dryRun := command.Flags().Bool("dry-run", false, "show what would be imported, and change nothing")
	project := command.Flags().String("project", "",
		"the project of Markdown notes that name none (default: the working folder's)")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		path, err := filepath.Abs(firstOr(args, settings.EngramFolder()))
		if err != nil {
			return err
		}
		stop := showImportProgress(ctx, caller, "records", func(status api.Status) *api.Progress { return status.Importing })
		report, err := api.ImportMemory.Call(ctx, caller, api.Import{Path: path, DryRun: *dryRun, Project: *project})
		stop()
		return show(out, report, err, printImportReport)
	})
	return command
}

func printImportReport(report api.Imported) {
	fmt.Println(format.ImportReport(report))
}

func exportMemoryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export [file or folder]",
		Short: "Write memory as JSON, or its notes as a folder of Markdown files",
		Args:  cobra.MaximumNArgs(1),
		Long: "Write memory as JSON that Mimir and Engram can import, to a file or to stdout. " +
			"What was deleted is left out.\n" +
			"With --markdown, write a file for each note into a folder, or bring such a folder up to date.",
	}
	out := outputOf(command)
	flags := command.Flags()
	project := flags.String("project", "", "only this project")
	asMarkdown := flags.Bool("markdown", false, "write a folder of Markdown files, one for each note")
	declareForce(command, "replace the JSON file if it exists")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		if *asMarkdown {
			report, err := exportMarkdown(ctx, caller, *project, firstOr(args, ""))
			return show(out, report, err, printMarkdownExported)
		}
		var total api.Exported
		write := func(file io.Writer) (err error) {
			total, err = exportMemory(ctx, caller, *project, file)
			return err
		}
		if len(args) == 0 || args[0] == "-" {
			return write(safeStdout{})
		}
		if err := streamExport(command, args[0], write); err != nil {
			return err
		}
		return show(out, total, nil, printExported)
	})
	return command
}

func exportMarkdown(ctx context.Context, caller op.Caller, project, folder string) (api.MarkdownExported, error) {
	if folder == "" || folder == "-" {
		return api.MarkdownExported{}, usageError(
			errors.New("--markdown needs a folder, as in `mimir-tui memory export notes --markdown`"))
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return api.MarkdownExported{}, err
	}
	return api.ExportMarkdown.Call(ctx, caller, api.MarkdownExport{Folder: folder, Project: project})
}

func printMarkdownExported(report api.MarkdownExported) {
	fmt.Printf("Wrote %s, removed %d and left %d unchanged.\n",
		format.Count(report.Written, "file"), report.Removed, report.Unchanged)
}

func printExported(total api.Exported) {
	fmt.Printf("Wrote %s, %s and %s.\n", format.Count(total.Notes, "note"),
		format.Count(total.Prompts, "prompt"), format.Count(total.Sessions, "session"))
}

// exportMemory writes an export piece by piece, and counts what it holds.
func exportMemory(ctx context.Context, caller op.Caller, project string, file io.Writer) (api.Exported, error) {
	var total api.Exported
	request := api.Export{Project: project}
	for {
		piece, err := api.ExportMemory.Call(ctx, caller, request)
		if err != nil {
			return total, err
		}
		total.Notes += piece.Notes
		total.Prompts += piece.Prompts
		total.Sessions += piece.Sessions
		if project != "" && total.Notes+total.Prompts+total.Sessions == 0 {
			return total, usageError(fmt.Errorf(
				"the project %q has nothing to export; `mimir-tui memory projects` lists the names", project))
		}
		if _, err := file.Write(piece.Document); err != nil || piece.Next == nil {
			return total, err
		}
		request.From = piece.Next
	}
}

// safeStdout is stdout, with control characters left out if that is a terminal.
type safeStdout struct{}

func (safeStdout) Write(text []byte) (int, error) {
	if !term.IsTerminal(os.Stdout.Fd()) {
		return os.Stdout.Write(text)
	}
	_, err := fmt.Print(safe.Text(string(text)))
	return len(text), err
}
