package cli

import (
	"context"
	"errors"
	"os"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui"
)

func openConsole(command *cobra.Command, _ []string) error {
	if !term.IsTerminal(os.Stdin.Fd()) || !term.IsTerminal(os.Stdout.Fd()) {
		return usage(errors.New("the console needs a terminal; " +
			"an MCP client should run `mimir-tui mcp`, with any flags after it. " +
			"A service runs `mimir-tui serve`, and a script `mimir-tui run`"))
	}
	folder, err := folderOf(command, "console")
	if err != nil {
		return err
	}
	insistOnEndpoint(&folder)
	options := ui.Options{
		Theme: folder.Settings.Theme, ThemeFolder: settings.ThemeFolder(), SaveTheme: func(name string) error { return settings.Save(settings.Theme, name) },
		ReadOnly: folder.Settings.ReadOnly, Mouse: !folder.Settings.NoMouse, Agents: func() []ui.Agent { return installedAgents(folder.Settings) },
	}
	folder.Notify = func(notice string) { options.Notice = notice }
	conn, err := folder.Connect(command.Context(), owner.Console)
	if err != nil {
		return err
	}
	if options.Seat = conn; conn.IsOwner() {
		if status, err := api.GetStatus.Call(command.Context(), conn, op.None{}); err == nil {
			options.Notice = status.HTTP.Problem
		}
	} else if folder.Settings.Overrides[settings.Model] != "" {
		options.Notice = "Mimir was already running, so it keeps its default model; m chooses another"
	}
	stop, err := ui.Run(command.Context(), options)
	background := !stop && conn.Needed(context.WithoutCancel(command.Context()))
	if err = errors.Join(err, leave(conn, background)); err == nil && background {
		warn("carrying on in the background; `mimir-tui stop` ends that")
	}
	return err
}
