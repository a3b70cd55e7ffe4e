package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
)

func serversCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "servers [SERVER.tool]",
		Short: "List the tools of your outside MCP servers, or show one tool's arguments",
		Args:  cobra.MaximumNArgs(1),
	}
	out := outputOf(command)
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		listed, err := api.ListOutsideServers.Call(ctx, caller, op.None{})
		if err != nil || len(args) == 0 {
			return show(out, listed, err, printOutsideServers)
		}
		found, err := findOutsideTool(listed, args[0])
		return show(out, found, err, printOutsideTool)
	})
	return command
}

func printOutsideServers(listed api.OutsideServers) {
	if len(listed.Servers) == 0 {
		fmt.Println("There are no servers. Add one to config.toml as [servers.NAME], with a command or a url.")
		return
	}
	rows := [][]string{{"TOOL", "DESCRIPTION"}}
	for _, server := range listed.Servers {
		if server.Problem != "" {
			warn(server.Problem)
		}
		for _, tool := range server.Tools {
			rows = append(rows, []string{tool.Name, textual.Shorten(strings.Join(strings.Fields(tool.Description), " "), 80)})
		}
	}
	printTable(rows)
}

func findOutsideTool(listed api.OutsideServers, name string) (api.OutsideTool, error) {
	for _, server := range listed.Servers {
		if server.Problem != "" && strings.HasPrefix(name, server.Name+".") {
			return api.OutsideTool{}, op.Errorf(api.CodeServerFailed, "%s", server.Problem)
		}
		for _, tool := range server.Tools {
			if tool.Name == name {
				return tool, nil
			}
		}
	}
	return api.OutsideTool{}, op.Errorf(op.CodeInvalidParams, "there is no tool %q; `mimir-tui servers` lists them", name)
}

func printOutsideTool(tool api.OutsideTool) {
	printText(tool.Description + "\n\n" + api.Display(tool.Schema))
}

// checkOutsideServers starts each server that config.toml names.
func (c *checkup) checkOutsideServers(ctx context.Context, caller op.Caller) {
	const check = "MCP server"
	listed, err := api.ListOutsideServers.Call(ctx, caller, op.None{})
	if err != nil {
		c.note(check, fault, "%v", err)
	}
	for _, server := range listed.Servers {
		if server.Problem != "" {
			c.note(check, fault, "%s", strings.TrimPrefix(server.Problem, "the MCP server "))
		} else {
			c.note(check, passed, "%s has %s", server.Name, format.Count(len(server.Tools), "tool"))
		}
	}
}
