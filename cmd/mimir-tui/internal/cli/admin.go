package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/engine/op"
	"mimir/ui/safe"
)

// routesSocketCommand is for Mimir's extension of Pi.
func routesSocketCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "routes-socket",
		Short:  "Print the path of the socket for Engram's routes",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "routes") // agents ask, so this is no command of the operator's
			if err != nil {
				return err
			}
			path, err := folder.RoutesSocket()
			if err == nil {
				printText(path)
			}
			return err
		},
	}
}

func tokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "token",
		Short: "Print the bearer token for the HTTP ports",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "cli")
			if err != nil {
				return err
			}
			token, err := folder.Token()
			return printIfOK(err, "%s", token)
		},
	}
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the running Mimir; its runs resume when it next starts",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := existingFolder(command)
			if err != nil {
				return err
			}
			pid, err := folder.StopOwner(command.Context(), false)
			if err != nil {
				return err
			}
			if pid == 0 {
				fmt.Println("Mimir is not running.")
			} else {
				fmt.Println("Stopped.")
			}
			return nil
		},
	}
}

func restartCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restart",
		Short: "Replace the running Mimir with this one, in the background",
		Args:  cobra.NoArgs,
		Long: "Replace the running Mimir with this one, in the background. It reads config.toml again, and\n" +
			"keeps the flags of the old one except where you give others.",
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "cli")
			if err != nil {
				return err
			}
			if _, err := folder.StopOwner(command.Context(), true); err != nil {
				return err
			}
			link, err := folder.DialOrStart(op.Operator)(command.Context())
			if err != nil {
				return err
			}
			fmt.Printf("Running in the background, as process %d.\n", link.PID)
			return link.Close()
		},
	}
}

func logsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "logs",
		Short: "Print the end of Mimir's log",
		Args:  cobra.NoArgs,
	}
	count := command.Flags().UintP("lines", "n", 100, "how many lines")
	command.RunE = func(command *cobra.Command, _ []string) error {
		folder, err := folderOf(command, "cli")
		if err != nil {
			return err
		}
		var lines []string
		for _, name := range []string{owner.LogFile, owner.StderrFile} {
			text, err := os.ReadFile(filepath.Join(folder.Settings.DataDir, name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			lines = append(lines, strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })...)
		}
		warn("the log is " + filepath.Join(folder.Settings.DataDir, owner.LogFile))
		if total := uint(len(lines)); total > *count {
			lines = lines[total-*count:]
		}
		for _, line := range lines {
			fmt.Println(safe.Text(line))
		}
		return nil
	}
	return command
}
