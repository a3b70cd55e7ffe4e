package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/memory"
	"mimir/ui/widget"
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
		return out.show(report, err, func() { fmt.Println(memory.Report(report)) })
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
		exported, err := api.ExportMemory.Call(ctx, caller, api.Export{Project: *project})
		if err != nil {
			return err
		}
		if *project != "" && exported.Notes+exported.Prompts+exported.Sessions == 0 {
			return usage(fmt.Errorf("the project %q has nothing to export; `mimir-tui memory projects` lists the names", *project))
		}
		var text bytes.Buffer
		if err := json.Indent(&text, exported.Document, "", "  "); err != nil {
			return err
		}
		if len(args) == 0 || args[0] == "-" {
			printText(text.String())
			return nil
		}
		exported.Document = nil
		return out.show(exported, writeExport(command, args[0], text.String()), func() {
			fmt.Printf("Wrote %s, %s and %s.\n", widget.Count(exported.Notes, "note"), widget.Count(exported.Prompts, "prompt"), widget.Count(exported.Sessions, "session"))
		})
	})
	return command
}
