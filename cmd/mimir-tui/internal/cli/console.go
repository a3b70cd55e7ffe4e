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
		return usageError(errors.New("the console needs a terminal; " +
			"an MCP client should run `mimir-tui mcp`, with any flags after it. " +
			"A service runs `mimir-tui serve`, and a script `mimir-tui run`"))
	}
	folder, err := folderOf(command, "console")
	if err != nil {
		return err
	}
	sendOverrides(&folder)
	options := consoleOptions(folder.Settings)
	folder.Notify = func(notice string) { options.Notice = notice }

	ctx := command.Context()
	conn, err := folder.Connect(ctx, owner.Console)
	if err != nil {
		return err
	}
	options.Conn = conn
	if conn.IsOwner() {
		if status, err := api.GetStatus.Call(ctx, conn, op.None{}); err == nil {
			options.Notice = status.HTTP.Problem
		}
	} else if folder.Settings.Overrides[settings.Model] != "" {
		options.Notice = "Mimir was already running, so it keeps its default model; m chooses another"
	}

	userChoseStop, runErr := ui.Run(ctx, options)
	handOver := !userChoseStop && conn.IsNeeded(context.WithoutCancel(ctx))
	if err := errors.Join(runErr, disconnect(conn, handOver)); err != nil {
		return err
	}
	if handOver {
		warn("carrying on in the background; `mimir-tui stop` stops it")
	}
	return nil
}

func consoleOptions(s settings.Settings) ui.Options {
	return ui.Options{
		Theme:       s.Theme,
		ThemeFolder: settings.ThemeFolder(),
		SaveTheme:   func(name string) error { return settings.Save(settings.Theme, name) },
		ReadOnly:    s.ReadOnly,
		Mouse:       !s.NoMouse,
		Agents:      func() []ui.Agent { return installedAgents(s) },
	}
}
