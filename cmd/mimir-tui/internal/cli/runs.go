package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func runsCommand() *cobra.Command {
	return group("runs", "List, pause, cancel, fork, compare, verify and prune runs, and apply their changes",
		listRunsCommand(), showRunCommand(),
		steerCommand("cancel", api.CancelRun, withStore), steerCommand("pause", api.PauseRun, withStore),
		steerCommand("resume", api.ResumeRun, withOwner), retryCommand(), rowsCommand(), diffCommand(),
		changesCommand(), applyCommand(), undoCommand(), discardCommand(),
		deliverablesCommand(), forkCommand(), rateCommand(), verifyCommand(), exportCommand(), pruneCommand())
}

func listRunsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the newest runs and all that have not ended",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	var query api.RunQuery
	flags := command.Flags()
	flags.IntVar(&query.Limit, "limit", 20, "how many to show")
	flags.StringVar(&query.Filter, "filter", "", "only runs with these `words` in their graph, status, model or input")
	flags.StringVar((*string)(&query.Sort), "sort", "age",
		"by age, graph, status, input, model, in, out, cost, time or forks")
	flags.BoolVar(&query.Reversed, "reverse", false, "sort the other way round")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListRuns.Call(ctx, caller, query)
		return show(out, listed, err, printRuns)
	})
	return command
}

func printRuns(listed api.Runs) {
	rows := [][]string{{"ID", "GRAPH", "STATUS", "MODEL", "IN", "OUT", "COST", "TIME", "AGE", "INPUT"}}
	for _, r := range listed.Runs {
		rows = append(rows, []string{
			r.ID, r.Graph, describeStatus(r), r.Model, format.Amount(r.PromptTokens), format.Amount(r.CompletionTokens),
			format.Cost(r.Cost), format.Took(r.ClockMS), format.Age(time.Since(r.CreatedAt)), textual.Shorten(r.Input, 40),
		})
	}
	printTable(rows)
	if listed.Matching > len(listed.Runs) {
		warn(fmt.Sprintf("these are %d of %d; --limit shows more", len(listed.Runs), listed.Matching))
	}
}

func describeStatus(run api.Run) string {
	status := api.StatusText(run)
	if run.Status == api.RunPaused && run.Hold == "" {
		status += " for approval"
	}
	if run.Status == api.RunPaused && run.Hold == api.HoldCheckpoint {
		status = format.RunStatus(run)
	}
	if run.DryRun {
		status += " (dry run)"
	}
	if run.Changes == api.ChangesWaiting {
		status += " (work to apply)"
	}
	if run.Rating != "" {
		status += " (rated " + string(run.Rating) + ")"
	}
	return status
}

func showRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show <id>",
		Short: "Show a run with its steps and its result",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	all := command.Flags().Bool("all", false, "list every item of a map, turn of a cycle and call of an agent")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		detail, err := api.WatchRun.Call(ctx, caller, api.Watch{ID: args[0], AllItems: *all, AllTurns: *all})
		return show(out, detail, err, printRun)
	})
	return command
}

func printRun(run api.RunDetail) {
	facts := [][]string{
		{"Run", run.ID},
		{"Graph", run.Graph},
		{"Status", format.Join(describeStatus(run.Run), format.HoldAdvice(run.Run))},
		{"Fork of", run.Parent},
		{"Started", run.CreatedAt.Local().Format(time.DateTime) + " from " + run.Client},
		{"Time", format.Took(run.ClockMS)},
		{"Tokens", fmt.Sprintf("%d in, %d out", run.PromptTokens, run.CompletionTokens)},
		{"Cost", format.Cost(run.Spent.Cost)},
		{"Storage", run.StorageError},
	}
	if run.Error != nil {
		facts = append(facts, []string{"Error", run.Error.Message + " (" + run.Error.Code + ")"})
	}
	printFacts(facts)
	fmt.Println()
	var rows [][]string
	for _, step := range run.Steps {
		name := strings.Repeat("  ", step.Level) + format.StepSign(step.Status) + " " + cmp.Or(step.Name, step.Path)
		rows = append(rows, []string{name, step.Type, describeStep(step)})
	}
	printTable(rows)
	if run.Result != nil {
		fmt.Printf("\n%s\n", safe.Text(api.Display(run.Result)))
	}
}

func describeStep(step api.Step) string {
	var took, tokens, approval string
	if n := len(step.Attempts); n > 0 && step.Status != api.StepAsking {
		took = format.Took(step.Attempts[n-1].ToMS - step.Attempts[0].FromMS)
	}
	if step.CompletionTokens > 0 {
		tokens = format.Count(step.CompletionTokens, "token") + " out"
	}
	if step.Approval != "" {
		approval = "mimir-tui approvals show " + format.ShortID(step.Approval)
	}
	note := safe.Line(format.StepNote(step))
	return format.Join(took, tokens, format.Cost(step.Cost), format.StepEndpoint(step), note, approval)
}

func rateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rate <id> <good|bad|none>",
		Short: "Rate a run, for the record of its graph",
		Args:  cobra.ExactArgs(2),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		rate := api.Rate{ID: args[0], Rating: api.Rating(strings.ToLower(args[1]))}
		if rate.Rating == "none" {
			rate.Rating = ""
		}
		run, err := api.RateRun.Call(ctx, caller, rate)
		return show(out, run, err, printRatedRun)
	})
	return command
}

func printRatedRun(run api.Run) {
	fmt.Println(run.ID, describeStatus(run))
}

// steerCommand returns a command that applies an operation to one run.
func steerCommand(name string, steer op.Op[api.Ref, api.Run], connect func(action) runFunc) *cobra.Command {
	command := &cobra.Command{
		Use:   name + " <id>",
		Short: strings.TrimSuffix(steer.Description, "."),
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	command.RunE = connect(func(ctx context.Context, caller op.Caller, args []string) error {
		run, err := steer.Call(ctx, caller, api.Ref{ID: args[0]})
		return show(out, run, err, printRunStatus)
	})
	return command
}

func printRunStatus(run api.Run) {
	fmt.Println(run.ID, format.RunStatus(run))
}
