package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/report"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
)

// maxBundleBytes leaves room for the longest log that a run may have, and its escapes.
const maxBundleBytes = 1 << 30

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify <id|file>",
		Short: "Check a stored run or an exported bundle, and name what was altered",
		Args:  cobra.ExactArgs(1),
		Long: "Check a stored run or an exported bundle against its signatures. The exit code is 1 if\n" +
			"anything was altered, or Mimir does not have the key.",
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		var verdict api.Verdict
		var err error
		if namesBundleFile(args[0]) {
			verdict, err = verifyFile(command, caller, args[0])
		} else {
			verdict, err = api.VerifyRun.Call(ctx, caller, api.Ref{ID: args[0]})
		}
		err = show(out, verdict, err, printVerdict)
		if err == nil && !verdict.IsIntact() {
			err = errors.New("the run does not verify")
		}
		return err
	})
	return command
}

func printVerdict(verdict api.Verdict) {
	fmt.Printf("%s: %s\n", safe.Line(verdict.RunID), safe.Line(format.Verdict(verdict)))
	for _, finding := range verdict.Findings {
		fmt.Println("  " + safe.Line(finding))
	}
}

// namesBundleFile reports whether an argument is a file, and not the id of a run.
func namesBundleFile(argument string) bool {
	_, err := os.Stat(argument)
	return err == nil || argument == "-" || strings.ContainsAny(argument, "./")
}

// verifyFile checks a bundle in this process, with the key that is named here or else the owner's.
func verifyFile(command *cobra.Command, caller op.Caller, path string) (verdict api.Verdict, err error) {
	bundle, err := readBundle(path)
	if err != nil {
		return verdict, usageError(err)
	}
	folder, err := folderOf(command, "cli")
	if err != nil {
		return verdict, err
	}
	status, err := api.GetStatus.Call(command.Context(), caller, op.None{})
	if err != nil {
		return verdict, err
	}
	return engine.VerifyBundle(bundle, status.DataDir, cmp.Or(folder.Settings.IntegrityKey, status.IntegrityKey))
}

func readBundle(path string) (bundle api.Bundle, err error) {
	var from io.Reader = stdin{}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return bundle, err
		}
		defer file.Close()
		from = file
	}
	saved, err := io.ReadAll(io.LimitReader(from, maxBundleBytes+1))
	if err != nil {
		return bundle, err
	}
	if len(saved) > maxBundleBytes {
		return bundle, fmt.Errorf("%s is over the limit of 1 GiB", path)
	}
	bundle, err = decodeBundle(saved)
	if err != nil {
		return bundle, fmt.Errorf("%s is not a whole bundle (%w); `mimir-tui runs export` writes one", path, err)
	}
	return bundle, nil
}

func decodeBundle(saved []byte) (bundle api.Bundle, _ error) {
	text, err := textual.Decode(saved)
	if err != nil {
		return bundle, err
	}
	if err := json.Unmarshal(text, &bundle); err != nil {
		return bundle, err
	}
	if bundle.Schema != api.BundleSchema {
		return bundle, fmt.Errorf("its schema is %.40q and not %s", bundle.Schema, api.BundleSchema)
	}
	return bundle, nil
}

func exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export <id>",
		Short: "Write a run as a bundle that can be verified, or as a Markdown report",
		Args:  cobra.ExactArgs(1),
		Example: "  mimir-tui runs export 3fa9 -o review.json\n" +
			"  mimir-tui runs export 3fa9 -o review.md",
	}
	path := command.Flags().StringP("output", "o", "", "write to this file instead of stdout")
	declareForce(command, "replace the file if it exists")
	format := command.Flags().String("format", "",
		"bundle or markdown (default: markdown for a file named .md, otherwise bundle)")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		if *format == "" && strings.EqualFold(filepath.Ext(*path), ".md") {
			*format = "markdown"
		}
		text, err := exportRun(ctx, caller, api.Ref{ID: args[0]}, *format)
		switch {
		case err != nil:
			return err
		case *path == "" || *path == "-":
			printText(text)
			return nil
		}
		return printIfOK(writeExport(command, *path, text), "Wrote %s.", *path)
	})
	return command
}

func exportRun(ctx context.Context, caller op.Caller, ref api.Ref, format string) (string, error) {
	switch format {
	case "markdown", "md":
		return report.Markdown(ctx, caller, ref)
	case "", "bundle", "json":
		bundle, err := api.ReadBundle(ctx, caller, ref.ID)
		if err != nil {
			return "", err
		}
		text, err := json.MarshalIndent(bundle, "", "  ")
		return string(text), err
	}
	return "", usageError(fmt.Errorf("--format must be bundle or markdown, not %q", format))
}
