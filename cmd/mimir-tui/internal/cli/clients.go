package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func clientsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "clients",
		Short: "List the agents that are connected, or were recently",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListClients.Call(ctx, caller, op.None{})
		return show(out, listed, err, printClients)
	})
	return command
}

func printClients(listed api.Clients) {
	rows := [][]string{{"NAME", "VIA", "CONNECTED", "CALLS", "FOLDER"}}
	for _, client := range listed.Clients {
		rows = append(rows, []string{
			client.Name, client.Via, format.If(client.Connected, "yes"), fmt.Sprint(client.Total), client.Folder,
		})
	}
	printTable(rows)
}
