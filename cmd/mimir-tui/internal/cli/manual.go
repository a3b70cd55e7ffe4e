package cli

import (
	"os"
	"path/filepath"
	"strings"

	"mimir/cmd/mimir-tui/internal/settings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// manualCommand is for packagers.
func manualCommand() *cobra.Command {
	command := &cobra.Command{
		Use:    "manual <folder>",
		Short:  "Write the man pages",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   writeManual,
	}
	declareForce(command, "replace pages that exist")
	return command
}

func writeManual(command *cobra.Command, args []string) error {
	folder := args[0]
	root := command.Root()
	if err := checkTargets(command, manualPages(root, folder)...); err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	root.DisableAutoGenTag = true
	root.Long = strings.Replace(root.Long, settings.File(), "mimir/config.toml in your configuration folder", 1)
	escapeArguments(root)
	return doc.GenManTree(root, &doc.GenManHeader{Source: "Mimir " + root.Version, Manual: "Mimir"}, folder)
}

// manualPages returns the paths of the pages of a command and of those below it.
func manualPages(command *cobra.Command, folder string) []string {
	paths := []string{filepath.Join(folder, strings.ReplaceAll(command.CommandPath(), " ", "-")+".1")}
	for _, child := range command.Commands() {
		paths = append(paths, manualPages(child, folder)...)
	}
	return paths
}

// escapeArguments keeps an <argument> from being dropped as HTML, since the pages are made from Markdown.
func escapeArguments(command *cobra.Command) {
	command.Use = strings.ReplaceAll(command.Use, "<", `\<`)
	for _, child := range command.Commands() {
		escapeArguments(child)
	}
}
