package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
		Use:   "run <file|template>",
		Short: "Run a script and print its result; - is stdin",
		Args:  cobra.ExactArgs(1),
		Long: "Run a script: what it prints goes to stderr, and what it returns to stdout as JSON.\n\n" +
			"The exit code is 0 if it completed, 1 if it failed, 2 if it was not run and 130 after Ctrl-C,\n" +
			"which cancels it.",
	}
	return makeScriptRunner(command, scriptNamed)
}

// scriptNamed reads an argument as a file if it could be one, and otherwise as a template's name.
func scriptNamed(name string) (api.RunScriptRequest, error) {
	looksLikeFile := name == "-" || filepath.Ext(name) != "" || strings.Contains(name, "/")
	if _, err := os.Stat(name); err != nil && !looksLikeFile {
		return api.RunScriptRequest{Template: name}, nil
	}
	source, err := readFileOrStdin(name)
	return api.RunScriptRequest{Source: source}, err
}

func replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay <id>",
		Short: "Run an earlier script again, with an edit or another input",
		Args:  cobra.ExactArgs(1),
	}
	file := command.Flags().String("file", "", "run this file instead of the recorded script")
	return makeScriptRunner(command, func(id string) (request api.RunScriptRequest, err error) {
		request.Replay = id
		if *file != "" {
			request.Source, err = readScript(*file)
		}
		return request, err
	})
}

func readScript(name string) (string, error) {
	source, err := readFileOrStdin(name)
	if err == nil && strings.TrimSpace(source) == "" {
		err = fmt.Errorf("%s is empty", name)
	}
	return source, usageError(err)
}

// scriptChooser turns a command's argument into the request to run a script.
type scriptChooser func(argument string) (api.RunScriptRequest, error)

// makeScriptRunner makes a command start the script that choose returns for its argument, and follow it to its end.
func makeScriptRunner(command *cobra.Command, choose scriptChooser) *cobra.Command {
	out := outputOf(command)
	input := inputOf(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		request, err := choose(args[0])
		if err != nil {
			return usageError(err)
		}
		if input.isGiven() {
			request.Input, err = input.read()
			if err != nil {
				return err
			}
		}
		return runScript(command, request, out)
	}
	return command
}

func runScript(command *cobra.Command, request api.RunScriptRequest, out output) error {
	folder, err := folderForRuns(command, "cli")
	if err != nil {
		return err
	}
	ctx := command.Context()
	return inForeground(ctx, folder, func(caller op.Caller) error {
		started, err := api.StartScript.Call(ctx, caller, request)
		if err != nil {
			return err
		}
		script, err := followScript(ctx, caller, started.ID)
		if err != nil {
			return err
		}
		return reportScript(script, out)
	})
}

// followScript copies what a script prints to stderr, and returns the script once it has ended. Ctrl-C cancels it.
func followScript(ctx context.Context, caller op.Caller, id string) (api.ScriptDetail, error) {
	watch := api.Watch{ID: id}
	printedLines := 0
	for {
		script, err := api.WatchScript.Call(ctx, caller, watch)
		if ctx.Err() != nil {
			_, err := api.CancelScript.Call(context.WithoutCancel(ctx), caller, api.Ref{ID: id})
			err = errors.Join(fmt.Errorf("%s was cancelled", id), err)
			return script, exitError{error: err, code: exitInterrupted}
		}
		if err != nil {
			return script, err
		}

		for _, line := range script.Logs[min(printedLines, len(script.Logs)):] {
			fmt.Fprintln(os.Stderr, safe.Text(line.Text))
		}
		if script.Status != api.ScriptRunning {
			return script, nil
		}
		printedLines = len(script.Logs)
		watch.Seen = script.Revision
		time.Sleep(progressPause / 4)
	}
}

// reportScript prints the result of a script that has ended, and returns its failure.
func reportScript(script api.ScriptDetail, out output) error {
	summary := format.Join(script.ID, format.Took(script.TookMS), format.Count(len(script.Calls), "call"))
	warn(strings.TrimSpace(summary + ". " + script.Checked.Sentence() + " " + script.Notice))
	err := show(out, script, nil, printScriptResult)

	failure := errors.New(strings.TrimSpace(script.Message + "\n" + script.DescribeRollback()))
	switch {
	case script.ErrorCode == api.CodeScriptInvalid:
		return usageError(failure)
	case script.Status == api.ScriptFailed:
		return failure
	}
	return err
}

func printScriptResult(script api.ScriptDetail) {
	if script.Status == api.ScriptCompleted {
		printText(api.Indented(script.Value))
	}
}

func listScriptsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the newest executions, with the totals of all",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	limit := command.Flags().Int("limit", 20, "how many to show, newest first")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListScripts.Call(ctx, caller, api.Limit{Limit: *limit})
		return show(out, listed, err, printScripts)
	})
	return command
}

func printScripts(listed api.Scripts) {
	rows := [][]string{{"ID", "FROM", "STATUS", "CALLS", "TIME", "EST. SAVED", "AGE", "SCRIPT"}}
	for _, s := range listed.Scripts {
		rows = append(rows, []string{
			s.ID, s.Client, string(s.Status), fmt.Sprint(s.CallCount), format.Took(s.TookMS), fmt.Sprint(s.Saved()),
			format.Age(time.Since(s.CreatedAt)), fmt.Sprintf("%.50s", api.Headline(s.Source)),
		})
	}
	printTable(rows)

	totals := listed.Totals
	fmt.Printf("\n%s, %d failed, %s in all, an estimated %s.\n",
		format.Count(totals.Count, "execution"), totals.Failed, format.Took(totals.TookMS), format.Savings(totals.Saved()))
}

func showScriptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show <id>",
		Short: "Show a script with its calls, its output and its result",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		script, err := api.WatchScript.Call(ctx, caller, api.Watch{ID: args[0]})
		return show(out, script, err, printScript)
	})
	return command
}

func printScript(script api.ScriptDetail) {
	printFacts(format.ScriptFacts(script))
	printSection("Source", script.Source)
	printSection("Input", string(script.Input))
	printSection("Calls", format.Lines(script.Calls, describeScriptCall))
	printSection("Printed", format.Lines(script.Logs, func(line api.LogLine) string { return line.Text }))
	printSection("Result", api.Indented(script.Value))
	printSection("Error", script.Message+"\n"+script.DescribeRollback())
}

func describeScriptCall(call api.ScriptCall) string {
	return fmt.Sprintf("line %d: %s(%.200s)\n  %.200s%s", call.Line, call.Function, call.Arguments, call.Value, call.Error)
}

// printSection prints a text under a heading, unless the text is blank.
func printSection(heading, text string) {
	text = strings.TrimSpace(text)
	if text != "" {
		fmt.Printf("\n%s:\n%s\n", heading, safe.Text(text))
	}
}

func cancelScriptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel <id>",
		Short: "End a script now, and undo its writes",
		Args:  cobra.ExactArgs(1),
		RunE: withStore(func(ctx context.Context, caller op.Caller, args []string) error {
			_, err := api.CancelScript.Call(ctx, caller, api.Ref{ID: args[0]})
			return printIfOK(err, "%s is not running now.", args[0])
		}),
	}
}

func typesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "types",
		Short: "Print the .d.ts of Mimir's functions and your servers', for your editor",
		Args:  cobra.NoArgs,
		RunE: withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
			declared, err := api.DeclareFunctions.Call(ctx, caller, op.None{})
			for _, problem := range declared.Problems {
				warn(problem)
			}
			if err == nil {
				printText(declared.Types + "\ndeclare const input: any;")
			}
			return err
		}),
	}
}
