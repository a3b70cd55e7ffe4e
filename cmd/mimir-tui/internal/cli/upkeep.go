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

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Say whether Mimir is running, and what it has to do", Args: cobra.NoArgs}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		_, _ = api.ListModels.Call(ctx, caller, op.None{}) // its outcome shows in the status
		status, err := api.GetStatus.Call(ctx, caller, op.None{})
		servers, _ := api.ListServers.Call(ctx, caller, op.None{}) // it fails only where the status has
		return out.show(struct {
			api.Status
			api.Servers
		}{status, servers}, err, func() { printStatus(status, servers.Servers) })
	})
	return command
}

func printStatus(status api.Status, servers []api.Server) {
	process, work := "not running", "interrupted"
	if status.PID != 0 {
		process, work = fmt.Sprintf("running (%s, process %d)", status.Command, status.PID), "working"
	}
	endpoint := status.Endpoint
	model := endpoint.Model
	if endpoint.Problem != nil {
		model = "none: " + endpoint.Problem.Message
	}
	rows := [][]string{
		{"Mimir", status.Version + ", " + process}, {"Data", status.DataDir}, {"Last write", status.WriteFault},
		{"Socket", status.Socket}, {"HTTP", describeListener(status.HTTP)},
		{"Memory", describeEngram(status.Engram)}, {"Endpoint", format.Join(endpoint.URL, endpoint.Provider)},
	}
	for _, server := range servers {
		if server.Name != "" {
			rows = append(rows, []string{"  " + server.Name, format.Join(format.ServerHealth(server), format.Traffic(server.Traffic))})
		}
		for _, w := range server.Workers {
			rows = append(rows, []string{"    " + w.Name, format.Traffic(w.Traffic)})
		}
	}
	rows = append(rows, [][]string{
		{"Model", model}, {"Embedding", format.EmbeddingStatus(status.Embedding)},
		{"Runs", fmt.Sprintf("%d %s, %d paused", status.Working, work, status.Paused)},
		{"Approvals", fmt.Sprintf("%d pending", status.Approvals)}, {"Clients", fmt.Sprint(status.Clients)},
	}...)
	if endpoint.InTurn {
		rows = append(rows, []string{"Advice", api.InTurnAdvice})
	}
	printFacts(rows)
}

func describeListener(l api.Listener) string {
	switch {
	case l.URL == "":
		return l.Problem
	case l.Open:
		return l.URL + ", open to your own programs without the token"
	}
	return l.URL + ", with the token that `mimir-tui token` prints"
}

func describeEngram(l api.Listener) string {
	if l.URL == "" {
		return l.Problem
	}
	return l.URL + ", Engram's routes"
}

// routesSocketCommand is for the package for Pi.
func routesSocketCommand() *cobra.Command {
	return &cobra.Command{
		Use: "routes-socket", Short: "Print the path of the socket for Engram's routes",
		Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "cli")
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
		Use: "token", Short: "Print the bearer token for the HTTP ports", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "cli")
			if err != nil {
				return err
			}
			token, err := folder.Token()
			return confirm(err, "%s", token)
		},
	}
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop", Short: "End the running Mimir; its runs go on when it next starts", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := existingFolder(command)
			if err != nil {
				return err
			}
			pid, err := folder.StopOwner(command.Context(), false)
			if err == nil && pid == 0 {
				fmt.Println("Mimir is not running.")
			} else if err == nil {
				fmt.Println("Stopped.")
			}
			return err
		},
	}
}

func restartCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restart", Short: "Replace the running Mimir with this one, in the background", Args: cobra.NoArgs,
		Long: "Replace the running Mimir with this one, in the background. It reads config.toml again, and\nkeeps the flags of the old one except where you give others.",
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
	command := &cobra.Command{Use: "logs", Short: "Print the end of Mimir's log", Args: cobra.NoArgs}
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
		for _, line := range lines[uint(len(lines))-min(uint(len(lines)), *count):] {
			fmt.Println(safe.Text(line))
		}
		return nil
	}
	return command
}
