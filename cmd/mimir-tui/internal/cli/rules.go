package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func rulesCommand() *cobra.Command {
	return group("rules", "List and revoke standing rules", listRulesCommand(), revokeRulesCommand())
}

func listRulesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List what agents are always allowed, newest first",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListRules.Call(ctx, caller, op.None{})
		return show(out, listed, err, printRules)
	})
	return command
}

func printRules(listed api.Rules) {
	rows := [][]string{{"ID", "IN", "USES", "ALLOWS"}}
	for _, r := range listed.Rules {
		rows = append(rows, []string{fmt.Sprint(r.ID), r.Home, fmt.Sprint(r.Uses), safe.VisibleLine(api.DescribeRule(r))})
	}
	printTable(rows)
}

func revokeRulesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "revoke <id>...",
		Short: "Remove rules, so that agents ask again",
		Args:  cobra.MinimumNArgs(1),
	}
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		var revoked api.RuleIDs
		for _, arg := range args {
			id, err := strconv.ParseInt(arg, 10, 64)
			if err != nil {
				return usageError(fmt.Errorf("%q is not the id of a rule; `mimir-tui rules list` shows them", arg))
			}
			revoked.IDs = append(revoked.IDs, id)
		}
		_, err := api.RevokeRules.Call(ctx, caller, revoked)
		return printIfOK(err, "Revoked %s.", format.Count(len(args), "rule"))
	})
	return command
}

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
