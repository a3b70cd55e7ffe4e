package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show whether Mimir is running, with its endpoints and its workload",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		_, _ = api.ListModels.Call(ctx, caller, op.None{}) // its outcome shows in the status
		status, err := api.GetStatus.Call(ctx, caller, op.None{})
		servers, _ := api.ListServers.Call(ctx, caller, op.None{}) // it fails only if reading the status did
		return show(out, statusReport{Status: status, Servers: servers}, err, printStatus)
	})
	return command
}

// statusReport is what `status` prints.
type statusReport struct {
	api.Status
	api.Servers
}

func printStatus(report statusReport) {
	status := report.Status
	process := "not running"
	unfinished := "interrupted"
	if status.PID != 0 {
		process = fmt.Sprintf("running (%s, process %d)", status.Command, status.PID)
		unfinished = "working"
	}
	endpoint := status.Endpoint
	model := endpoint.Model
	if endpoint.Problem != nil {
		model = "none: " + endpoint.Problem.Message
	}

	rows := [][]string{
		{"Mimir", status.Version + ", " + process},
		{"Data", status.DataDir},
		{"Last write", status.WriteFault},
		{"Socket", status.Socket},
		{"HTTP", describeListener(status.HTTP)},
		{"Memory", describeEngram(status.Engram)},
		{"Endpoint", format.Join(endpoint.URL, endpoint.Provider)},
	}
	for _, server := range report.Servers.Servers {
		if server.Name != "" {
			health := format.Join(format.ServerHealth(server), format.Traffic(server.Traffic))
			rows = append(rows, []string{"  " + server.Name, health})
		}
		for _, w := range server.Workers {
			rows = append(rows, []string{"    " + w.Name, format.Traffic(w.Traffic)})
		}
	}
	rows = append(rows, [][]string{
		{"Model", model},
		{"Embedding", format.EmbeddingStatus(status.Embedding)},
		{"Runs", fmt.Sprintf("%d %s, %d paused", status.Working, unfinished, status.Paused)},
		{"Approvals", fmt.Sprintf("%d pending", status.Approvals)},
		{"Clients", fmt.Sprint(status.Clients)},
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
