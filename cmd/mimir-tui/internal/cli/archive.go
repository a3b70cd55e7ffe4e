package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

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
		Use: "import [file]", Short: "Import an Engram database, an Engram export or one of Mimir's", Args: cobra.MaximumNArgs(1),
		Long: "Import what a file has and memory lacks. The file is never changed, and one with a fault imports nothing.\n" +
			"If an import is interrupted, run it again. With no file, import Engram's own database.",
	}
	out, dryRun := outputOf(command), command.Flags().Bool("dry-run", false, "say what would be imported, and keep nothing")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		path, err := filepath.Abs(append(args, settings.EngramFolder())[0])
		if err != nil {
			return err
		}
		stop := showImport(ctx, caller)
		report, err := api.ImportMemory.Call(ctx, caller, api.Import{Path: path, DryRun: *dryRun})
		stop()
		return out.show(report, err, func() { fmt.Println(format.ImportReport(report)) })
	})
	return command
}

// showImport tells stderr how far an import has come, until stop is called.
func showImport(ctx context.Context, caller op.Caller) (stop func()) {
	format, pace, wipe := "%d of %d records\n", 2*time.Second, ""
	if term.IsTerminal(os.Stderr.Fd()) {
		format, pace, wipe = "\r%d of %d records", 100*time.Millisecond, "\r\x1b[K"
	}
	var watching sync.WaitGroup
	done := make(chan struct{})
	watching.Go(func() {
		for {
			select {
			case <-done:
				fmt.Fprint(os.Stderr, wipe)
				return
			case <-time.After(pace):
			}
			if status, err := api.GetStatus.Call(ctx, caller, op.None{}); err == nil && status.Importing != nil {
				fmt.Fprintf(os.Stderr, format, status.Importing.Done, status.Importing.Total)
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

func exportMemoryCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "export [file]", Short: "Write memory as JSON, to a file or to stdout", Args: cobra.MaximumNArgs(1),
		Long: "Write memory as JSON that Mimir and Engram can import. What was deleted is left out.",
	}
	out, flags := outputOf(command), command.Flags()
	project := flags.String("project", "", "only this project")
	declareForce(command, "replace the file if it exists")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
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
		return out.show(total, nil, func() {
			fmt.Printf("Wrote %s, %s and %s.\n", format.Count(total.Notes, "note"),
				format.Count(total.Prompts, "prompt"), format.Count(total.Sessions, "session"))
		})
	})
	return command
}

// exportMemory writes an export piece by piece, and counts what it holds.
func exportMemory(ctx context.Context, caller op.Caller, project string, file io.Writer) (total api.Exported, _ error) {
	for in := (api.Export{Project: project}); ; {
		piece, err := api.ExportMemory.Call(ctx, caller, in)
		if err != nil {
			return total, err
		}
		total.Notes += piece.Notes
		total.Prompts += piece.Prompts
		total.Sessions += piece.Sessions
		if project != "" && total.Notes+total.Prompts+total.Sessions == 0 {
			return total, usage(fmt.Errorf(
				"the project %q has nothing to export; `mimir-tui memory projects` lists the names", project))
		}
		if _, err := file.Write(piece.Document); err != nil || piece.Next == nil {
			return total, err
		}
		in.From = piece.Next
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
