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
		Use: "worker", Short: "Answer another Mimir's model calls with this machine's server, through Temporal", Args: cobra.NoArgs,
		Long: "Answer another Mimir's model calls with this machine's model server. Both need the same\n--temporal and MIMIR_TEMPORAL_KEY. " +
			"It takes --concurrency calls at once, 1 by default, and stores nothing.",
		Example: "  MIMIR_TEMPORAL_KEY=… mimir-tui worker --temporal hub:7233 --concurrency 4",
	}
	name := command.Flags().String("name", "", "how it is shown in the console (default: this machine's name and the process)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		s, err := settings.Load(command.Flags())
		if err == nil && s.Temporal.Address == "" {
			err = errors.New("a worker needs --temporal, the address of a Temporal server")
		}
		if err != nil {
			return usage(err)
		}
		s.Endpoint.Concurrency = cmp.Or(s.Endpoint.Concurrency, 1) // more than its server can do would keep calls from idle workers
		host, _ := os.Hostname()                                   // without one, the process says enough
		w := engine.WorkerConfig{
			Temporal: s.Temporal, Endpoint: s.Endpoint, Endpoints: s.Endpoints, Name: fmt.Sprintf("%.48s", cmp.Or(*name, fmt.Sprint(host, ":", os.Getpid()))),
			Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: s.LogLevel})), Detail: slog.New(slog.DiscardHandler),
		}
		if s.LogLevel <= slog.LevelDebug {
			w.Detail = w.Log
		}
		return engine.ServeWorker(command.Context(), w)
	}
	return command
}
