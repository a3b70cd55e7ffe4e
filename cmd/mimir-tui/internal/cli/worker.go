package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine"
)

func workerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "worker",
		Short: "Answer another Mimir's model calls with this machine's server, through Temporal",
		Args:  cobra.NoArgs,
		Long: "Answer another Mimir's model calls with this machine's model server. Both need the same\n" +
			"--temporal and MIMIR_TEMPORAL_KEY. It takes --concurrency calls at once, 1 by default, and\n" +
			"stores nothing.",
		Example: "  MIMIR_TEMPORAL_KEY=… mimir-tui worker --temporal hub:7233 --concurrency 4",
	}
	name := command.Flags().String("name", "",
		"how it is shown in the console (default: this machine's name and the process)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		s, err := settings.Load(command.Flags())
		if err != nil {
			return usageError(err)
		}
		if s.Temporal.Address == "" {
			return usageError(errors.New("a worker needs --temporal, the address of a Temporal server"))
		}
		return engine.ServeWorker(command.Context(), workerConfig(s, *name))
	}
	return command
}

func workerConfig(s settings.Settings, name string) engine.WorkerConfig {
	if name == "" {
		machine, _ := os.Hostname() // without it, the process id will do
		name = fmt.Sprint(machine, ":", os.Getpid())
	}
	config := engine.WorkerConfig{
		Name:      fmt.Sprintf("%.48s", name),
		Temporal:  s.Temporal,
		Endpoint:  s.Endpoint,
		Endpoints: s.Endpoints,
		Log:       slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: s.LogLevel})),
		Detail:    slog.New(slog.DiscardHandler),
	}
	// A worker that took more calls than its server can answer at once would keep them from idle workers.
	config.Endpoint.Concurrency = cmp.Or(config.Endpoint.Concurrency, 1)
	if s.LogLevel <= slog.LevelDebug {
		config.Detail = config.Log
	}
	return config
}
