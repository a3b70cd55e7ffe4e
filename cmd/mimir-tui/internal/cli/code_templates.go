package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func templatesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "templates [name]",
		Short: "List the templates, or print one",
		Args:  cobra.MaximumNArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		listed, err := api.ListSnippets.Call(ctx, caller, op.None{})
		if err != nil || len(args) == 0 {
			return show(out, listed, err, printTemplates)
		}
		for _, template := range listed.Snippets {
			if template.Name == args[0] {
				return show(out, template, nil, printTemplate)
			}
		}
		return fmt.Errorf("there is no template %q; `mimir-tui code templates` lists them", args[0])
	})
	return command
}

func printTemplates(listed api.Snippets) {
	rows := [][]string{{"NAME", "", "WHAT"}}
	for _, template := range listed.Snippets {
		rows = append(rows, []string{template.Name, format.If(template.BuiltIn, "built in"), api.Headline(template.Source)})
	}
	printTable(rows)
}

func printTemplate(template api.Snippet) { printText(strings.TrimRight(template.Source, "\n")) }

func saveScriptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "save <name> <file>",
		Short: "Keep a script as a template",
		Args:  cobra.ExactArgs(2),
	}
	declareForce(command, "replace your template of that name")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		name := args[0]
		source, err := readScript(args[1])
		if err != nil {
			return err
		}
		listed, err := api.ListSnippets.Call(ctx, caller, op.None{})
		if err != nil {
			return err
		}
		taken := slices.ContainsFunc(listed.Snippets, func(s api.Snippet) bool { return s.Name == name && !s.BuiltIn })
		if taken && !forced(command) {
			return usageError(fmt.Errorf("you have a template %q; choose another name, or replace it with --force", name))
		}
		_, err = api.SaveSnippet.Call(ctx, caller, api.Snippet{Name: name, Source: source})
		return printIfOK(err, "Saved %s.", name)
	})
	return command
}

func deleteScriptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete <name>",
		Short: "Delete a template of your own",
		Args:  cobra.ExactArgs(1),
		RunE: withStore(func(ctx context.Context, caller op.Caller, args []string) error {
			_, err := api.SaveSnippet.Call(ctx, caller, api.Snippet{Name: args[0]}) // an empty source deletes it
			return printIfOK(err, "Deleted %s.", args[0])
		}),
	}
}
