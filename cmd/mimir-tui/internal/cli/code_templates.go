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
		listed, err := api.ListScriptTemplates.Call(ctx, caller, op.None{})
		if err != nil || len(args) == 0 {
			return show(out, listed, err, printTemplates)
		}
		for _, template := range listed.Templates {
			if template.Name == args[0] {
				return show(out, template, nil, printTemplate)
			}
		}
		return fmt.Errorf("there is no template %q; `mimir-tui code templates` lists them", args[0])
	})
	return command
}

func printTemplates(listed api.ScriptTemplates) {
	rows := [][]string{{"NAME", "", "WHAT"}}
	for _, template := range listed.Templates {
		rows = append(rows, []string{template.Name, format.If(template.BuiltIn, "built in"), api.Headline(template.Source)})
	}
	printTable(rows)
}

func printTemplate(template api.ScriptTemplate) { printText(strings.TrimRight(template.Source, "\n")) }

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
		listed, err := api.ListScriptTemplates.Call(ctx, caller, op.None{})
		if err != nil {
			return err
		}
		hasName := func(t api.ScriptTemplate) bool { return t.Name == name && !t.BuiltIn }
		taken := slices.ContainsFunc(listed.Templates, hasName)
		if taken && !forced(command) {
			return usageError(fmt.Errorf("you have a template %q; choose another name, or replace it with --force", name))
		}
		_, err = api.SaveScriptTemplate.Call(ctx, caller, api.ScriptTemplate{Name: name, Source: source})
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
			_, err := api.SaveScriptTemplate.Call(ctx, caller, api.ScriptTemplate{Name: args[0]}) // an empty source deletes it
			return printIfOK(err, "Deleted %s.", args[0])
		}),
	}
}
