package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func codeCommand() *cobra.Command {
	return group("code", "Run TypeScript that calls Mimir's tools, and see what scripts did",
		runScriptCommand(), replayCommand(), listScriptsCommand(), showScriptCommand(), cancelScriptCommand(),
		templatesCommand(), saveScriptCommand(), deleteScriptCommand(), typesCommand())
}

func runScriptCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "run <file|template>", Short: "Run a script and print its result; - is stdin", Args: cobra.ExactArgs(1),
		Long: "Run a script: what it prints goes to stderr, and what it returns to stdout as JSON.\n\n" +
			"The exit code is 0 if it completed, 1 if it failed, 2 if it was not run and 130 after Ctrl-C,\nwhich cancels it.",
	}
	return scripting(command, func(name string) (order api.ScriptOrder, err error) {
		if _, absent := os.Stat(name); absent != nil && name != "-" && filepath.Ext(name) == "" && !strings.Contains(name, "/") {
			return api.ScriptOrder{Template: name}, nil
		}
		order.Source, err = readFileOrStdin(name)
		return order, err
	})
}

func replayCommand() *cobra.Command {
	command := &cobra.Command{Use: "replay <id>", Short: "Run an earlier script again, with an edit or another input", Args: cobra.ExactArgs(1)}
	file := command.Flags().String("file", "", "run this source in place of the recorded one")
	return scripting(command, func(id string) (order api.ScriptOrder, err error) {
		if order.Replay = id; *file != "" {
			order.Source, err = readScript(*file)
		}
		return order, err
	})
}

func readScript(name string) (string, error) {
	source, err := readFileOrStdin(name)
	if err == nil && strings.TrimSpace(source) == "" {
		err = fmt.Errorf("%s is empty", name)
	}
	return source, usage(err)
}

// scripting completes a command that starts a script and follows it.
func scripting(command *cobra.Command, orderOf func(argument string) (api.ScriptOrder, error)) *cobra.Command {
	out, in := outputOf(command), inputOf(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		order, err := orderOf(args[0])
		if err == nil && *in.typed+*in.file != "" {
			order.Input, err = in.read()
		}
		if err != nil {
			return usage(err)
		}
		folder, err := starterFolder(command, "cli")
		if err != nil {
			return err
		}
		return seated(ctx, folder, func(caller op.Caller) error {
			started, err := api.StartScript.Call(ctx, caller, order)
			if err != nil {
				return err
			}
			return followScript(ctx, caller, started.ID, out)
		})
	}
	return command
}

func followScript(ctx context.Context, caller op.Caller, id string, out output) (err error) {
	var d api.ScriptDetail
	for printed := 0; d.Status == "" || d.Status == api.ScriptRunning; printed = len(d.Logs) {
		if d.Status != "" {
			time.Sleep(progressPause / 4)
		}
		if d, err = api.WatchScript.Call(ctx, caller, api.Watch{ID: id, Seen: d.Revision}); ctx.Err() != nil {
			_, err := api.CancelScript.Call(context.WithoutCancel(ctx), caller, api.Ref{ID: id})
			return exitError{errors.Join(fmt.Errorf("%s was cancelled", id), err), exitInterrupted}
		} else if err != nil {
			return err
		}
		for _, line := range d.Logs[min(printed, len(d.Logs)):] {
			fmt.Fprintln(os.Stderr, safe.Text(line.Text))
		}
	}
	warn(strings.TrimSpace(format.Join(id, format.Took(d.TookMS), format.Count(len(d.Calls), "call")) + ". " + d.Checked.Words() + " " + d.Notice))
	err = out.show(d, nil, func() {
		if d.Status == api.ScriptCompleted {
			printText(api.Indented(d.Value))
		}
	})
	if failure := errors.New(strings.TrimSpace(d.Message + "\n" + d.Aftermath())); d.ErrorCode == api.CodeScriptInvalid {
		return usage(failure)
	} else if d.Status == api.ScriptFailed {
		return failure
	}
	return err
}

func listScriptsCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the newest executions, with the totals of all", Args: cobra.NoArgs}
	out, limit := outputOf(command), command.Flags().Int("limit", 20, "how many of the newest")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListScripts.Call(ctx, caller, api.Limit{Limit: *limit})
		return out.show(listed, err, func() {
			rows := [][]string{{"ID", "FROM", "STATUS", "CALLS", "TIME", "EST. SAVED", "AGE", "SCRIPT"}}
			for _, s := range listed.Scripts {
				rows = append(rows, []string{
					s.ID, s.Client, string(s.Status), fmt.Sprint(s.CallCount), format.Took(s.TookMS), fmt.Sprint(s.Saved()),
					format.Age(time.Since(s.CreatedAt)), fmt.Sprintf("%.50s", api.Headline(s.Source)),
				})
			}
			printTable(rows)
			t := listed.Totals
			fmt.Printf("\n%s, %d failed, %s in all, an estimated %s.\n", format.Count(t.Count, "execution"), t.Failed, format.Took(t.TookMS), format.Savings(t.Saved()))
		})
	})
	return command
}

func showScriptCommand() *cobra.Command {
	command := &cobra.Command{Use: "show <id>", Short: "Show a script with its calls, its output and its result", Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		d, err := api.WatchScript.Call(ctx, caller, api.Watch{ID: args[0]})
		return out.show(d, err, func() {
			printFacts(format.ScriptFacts(d))
			calls := format.Lines(d.Calls, func(call api.ScriptCall) string {
				return fmt.Sprintf("line %d: %s(%.200s)\n  %.200s%s", call.Line, call.Function, call.Arguments, call.Value, call.Error)
			})
			for _, part := range [][2]string{
				{"Source", d.Source}, {"Input", string(d.Input)}, {"Calls", calls}, {"Printed", format.Lines(d.Logs, func(line api.LogLine) string { return line.Text })},
				{"Result", api.Indented(d.Value)}, {"Error", d.Message + "\n" + d.Aftermath()},
			} {
				if text := strings.TrimSpace(part[1]); text != "" {
					fmt.Printf("\n%s:\n%s\n", part[0], safe.Text(text))
				}
			}
		})
	})
	return command
}

func cancelScriptCommand() *cobra.Command {
	return &cobra.Command{Use: "cancel <id>", Short: "End a script now, and undo its writes", Args: cobra.ExactArgs(1), RunE: looking(func(ctx context.Context, caller op.Caller, args []string) error {
		_, err := api.CancelScript.Call(ctx, caller, api.Ref{ID: args[0]})
		return confirm(err, "%s is not running now.", args[0])
	})}
}

func templatesCommand() *cobra.Command {
	command := &cobra.Command{Use: "templates [name]", Short: "List the templates, or print one", Args: cobra.MaximumNArgs(1)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		listed, err := api.ListSnippets.Call(ctx, caller, op.None{})
		rows := [][]string{{"NAME", "", "WHAT"}}
		for _, s := range listed.Snippets {
			if rows = append(rows, []string{s.Name, format.If(s.BuiltIn, "built in"), api.Headline(s.Source)}); len(args) > 0 && args[0] == s.Name {
				return out.show(s, nil, func() { printText(strings.TrimRight(s.Source, "\n")) })
			}
		}
		if len(args) > 0 && err == nil {
			return fmt.Errorf("there is no template %q; `mimir-tui code templates` lists them", args[0])
		}
		return out.show(listed, err, func() { printTable(rows) })
	})
	return command
}

func saveScriptCommand() *cobra.Command {
	command := &cobra.Command{Use: "save <name> <file>", Short: "Keep a script as a template", Args: cobra.ExactArgs(2)}
	declareForce(command, "replace your template of that name")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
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
			return usage(fmt.Errorf("you have a template %q; choose another name, or replace it with --force", name))
		}
		_, err = api.SaveSnippet.Call(ctx, caller, api.Snippet{Name: name, Source: source})
		return confirm(err, "Saved %s.", name)
	})
	return command
}

func deleteScriptCommand() *cobra.Command {
	return &cobra.Command{Use: "delete <name>", Short: "Delete a template of your own", Args: cobra.ExactArgs(1), RunE: looking(func(ctx context.Context, caller op.Caller, args []string) error {
		_, err := api.SaveSnippet.Call(ctx, caller, api.Snippet{Name: args[0]})
		return confirm(err, "Deleted %s.", args[0])
	})}
}

func typesCommand() *cobra.Command {
	return &cobra.Command{Use: "types", Short: "Print the .d.ts of Mimir's functions, for your editor", Args: cobra.NoArgs, RunE: looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		mode, err := api.GetCodeMode.Call(ctx, caller, op.None{})
		if err == nil {
			fmt.Println(mode.Types + "\ndeclare const input: any;")
		}
		return err
	})}
}
