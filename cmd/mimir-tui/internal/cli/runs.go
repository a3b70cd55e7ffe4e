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
	"mimir/ui/format"
	"mimir/ui/safe"
)

func runsCommand() *cobra.Command {
	return group("runs", "List, steer, fork, verify and prune runs", listRunsCommand(), showRunCommand(),
		steerCommand("cancel", api.CancelRun, looking), steerCommand("pause", api.PauseRun, looking),
		steerCommand("resume", api.ResumeRun, driving), steerCommand("retry", api.RetryRun, driving),
		deliverablesCommand(), forkCommand(), rateCommand(), verifyCommand(), exportCommand(), pruneCommand())
}

func listRunsCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the newest runs and all that have not ended", Args: cobra.NoArgs}
	out, limit := outputOf(command), command.Flags().Int("limit", 20, "how many of the newest")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListRuns.Call(ctx, caller, api.Limit{Limit: *limit})
		return out.show(listed, err, func() {
			rows := [][]string{{"ID", "GRAPH", "STATUS", "NODES", "TOKENS", "TIME", "AGE"}}
			for _, r := range listed.Runs {
				rows = append(rows, []string{
					r.ID, r.Graph, describeStatus(r), fmt.Sprintf("%d/%d", r.NodesDone, r.NodesTotal),
					format.Amount(r.PromptTokens + r.CompletionTokens), format.Took(r.ClockMS), format.Age(time.Since(r.CreatedAt)),
				})
			}
			printTable(rows)
			if listed.Total > len(listed.Runs) {
				warn(fmt.Sprintf("these are %d of %d; --limit shows more", len(listed.Runs), listed.Total))
			}
		})
	})
	return command
}

func describeStatus(r api.Run) string {
	status := api.StatusText(r)
	if r.Status == api.RunPaused && r.Hold == "" {
		status += " for approval"
	}
	if r.Status == api.RunPaused && r.Hold == api.HoldCheckpoint {
		status = format.RunStatus(r)
	}
	if r.DryRun {
		status += " (dry run)"
	}
	if r.Rating != "" {
		status += " (rated " + string(r.Rating) + ")"
	}
	return status
}

func showRunCommand() *cobra.Command {
	command := &cobra.Command{Use: "show <id>", Short: "Show a run with its steps and its result", Args: cobra.ExactArgs(1)}
	out, all := outputOf(command), command.Flags().Bool("all", false, "list every item of a map, turn of a cycle and call of an agent")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		detail, err := api.WatchRun.Call(ctx, caller, api.Watch{ID: args[0], AllItems: *all, AllTurns: *all})
		return out.show(detail, err, func() { printRun(detail) })
	})
	return command
}

func printRun(d api.RunDetail) {
	facts := [][]string{
		{"Run", d.ID}, {"Graph", d.Graph}, {"Status", format.Join(describeStatus(d.Run), format.HoldAdvice(d.Run))}, {"Fork of", d.Parent},
		{"Started", d.CreatedAt.Local().Format(time.DateTime) + " from " + d.Client}, {"Time", format.Took(d.ClockMS)},
		{"Tokens", fmt.Sprintf("%d in, %d out", d.PromptTokens, d.CompletionTokens)}, {"Cost", format.Cost(d.Spent.Cost)}, {"Storage", d.StorageError},
	}
	if d.Error != nil {
		facts = append(facts, []string{"Error", d.Error.Message + " (" + d.Error.Code + ")"})
	}
	printFacts(facts)
	fmt.Println()
	var rows [][]string
	for _, step := range d.Steps {
		rows = append(rows, []string{strings.Repeat("  ", step.Level) + format.StepSign(step.Status) + " " + cmp.Or(step.Name, step.Path), step.Type, describeStep(step)})
	}
	printTable(rows)
	if d.Result != nil {
		fmt.Printf("\n%s\n", safe.Text(api.Display(d.Result)))
	}
}

func describeStep(step api.Step) string {
	var took, tokens, approval string
	if n := len(step.Attempts); n > 0 && step.Status != api.StepAsking {
		took = format.Took(step.Attempts[n-1].ToMS - step.Attempts[0].FromMS)
	}
	if step.CompletionTokens > 0 {
		tokens = format.Count(step.CompletionTokens, "token")
	}
	if step.Approval != "" {
		approval = "mimir-tui approvals show " + format.ShortID(step.Approval)
	}
	return format.Join(took, tokens, format.Cost(step.Cost), format.StepEndpoint(step), safe.Line(format.StepNote(step)), approval)
}

func rateCommand() *cobra.Command {
	command := &cobra.Command{Use: "rate <id> <good|bad|none>", Short: "Rate a run, for the record of its graph", Args: cobra.ExactArgs(2)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		rate := api.Rate{ID: args[0], Rating: api.Rating(strings.ToLower(args[1]))}
		if rate.Rating == "none" {
			rate.Rating = ""
		}
		r, err := api.RateRun.Call(ctx, caller, rate)
		return out.show(r, err, func() { fmt.Println(r.ID, describeStatus(r)) })
	})
	return command
}

func steerCommand(name string, steer op.Op[api.Ref, api.Run], through func(action) func(*cobra.Command, []string) error) *cobra.Command {
	command := &cobra.Command{Use: name + " <id>", Short: strings.TrimSuffix(steer.Description, "."), Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = through(func(ctx context.Context, caller op.Caller, args []string) error {
		r, err := steer.Call(ctx, caller, api.Ref{ID: args[0]})
		return out.show(r, err, func() { fmt.Println(r.ID, format.RunStatus(r)) })
	})
	return command
}
