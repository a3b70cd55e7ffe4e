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
	list := &cobra.Command{Use: "list", Short: "List what agents are always allowed, newest first", Args: cobra.NoArgs}
	out := outputOf(list)
	list.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListRules.Call(ctx, caller, op.None{})
		return out.show(listed, err, func() {
			rows := [][]string{{"ID", "IN", "USES", "ALLOWS"}}
			for _, r := range listed.Rules {
				rows = append(rows, []string{fmt.Sprint(r.ID), r.Home, fmt.Sprint(r.Uses), safe.VisibleLine(api.Covers(r))})
			}
			printTable(rows)
		})
	})
	revoke := &cobra.Command{Use: "revoke <id>...", Short: "Remove rules, so that agents ask again", Args: cobra.MinimumNArgs(1)}
	revoke.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		var in api.RuleIDs
		for _, arg := range args {
			id, err := strconv.ParseInt(arg, 10, 64)
			if in.IDs = append(in.IDs, id); err != nil {
				return usage(fmt.Errorf("%q is not the id of a rule; `mimir-tui rules list` shows them", arg))
			}
		}
		_, err := api.RevokeRules.Call(ctx, caller, in)
		return confirm(err, "Revoked %s.", format.Count(len(args), "rule"))
	})
	return group("rules", "List and revoke standing rules", list, revoke)
}

func clientsCommand() *cobra.Command {
	command := &cobra.Command{Use: "clients", Short: "List the agents that are connected or lately were", Args: cobra.NoArgs}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListClients.Call(ctx, caller, op.None{})
		return out.show(listed, err, func() {
			rows := [][]string{{"NAME", "VIA", "CONNECTED", "CALLS", "FOLDER"}}
			for _, v := range listed.Clients {
				rows = append(rows, []string{v.Name, v.Via, format.If(v.Connected, "yes"), fmt.Sprint(v.Total), v.Folder})
			}
			printTable(rows)
		})
	})
	return command
}
