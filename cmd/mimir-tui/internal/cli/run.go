package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/mcp"
)

type runOptions struct {
	*followOptions
	start     api.Start
	input     input
	wallClock time.Duration
}

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run <file|template|graph>",
		Short: "Run a graph or a task list, and print its result",
		Args:  oneGraph,
		Long: "Run a graph: progress goes to stderr and the result to stdout.\n\n" +
			"The exit code is 0 if it completed, 1 if it failed, 2 if it could not start, 3 if it\n" +
			"was cancelled from elsewhere and 130 after Ctrl-C, which cancels it.",
		Example: "  mimir-tui run parallel_council --input 'Rewrite the parser in Go'\n" +
			"  mimir-tui run review.json --input-file change.diff --approve-before publish\n" +
			"  mimir-tui run triage.yaml --each tickets.csv --output triaged.csv",
	}
	o := &runOptions{followOptions: followOptionsOf(command), input: inputOf(command)}
	flags := command.Flags()
	flags.StringVar(&o.start.ApproveBefore, "approve-before", "", "wait for an approval before this node")
	flags.StringVar(&o.start.Each, "each", "",
		"run it for each row of this CSV, TSV, JSON or JSON Lines `file`, or for each file of a glob in quotes")
	flags.StringVarP(&o.start.Output, "output", "o", "", "with --each, write the rows and their results to this `file`")
	flags.BoolVar(&o.start.DryRun, "dry-run", false, "rehearse with placeholder replies, calling no model")
	flags.IntVar(&o.start.Budgets.Nodes, "max-nodes", 0, "fail after this many attempts of nodes")
	flags.IntVar(&o.start.Budgets.LLMCalls, "max-llm-calls", 0, "fail after this many model calls")
	flags.IntVar(&o.start.Budgets.Tokens, "max-tokens", 0, "fail after this many tokens, in and out")
	flags.Float64Var(&o.start.Budgets.Cost, "max-cost", 0, "fail after costing this much, by the prices in config.toml")
	flags.DurationVar(&o.wallClock, "max-time", 0, "fail after working this long, such as 90s; pauses do not count")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := o.read(args[0]); err != nil {
			return err
		}
		return o.follow(command, o.launch)
	}
	return command
}

func oneGraph(command *cobra.Command, args []string) error {
	if len(args) > 1 && command.Flags().Changed("each") {
		return errors.New("give one graph, and put the glob of --each in quotes so that your shell leaves it alone")
	}
	return cobra.ExactArgs(1)(command, args)
}

// read fills in the request from the argument and the flags.
func (o *runOptions) read(name string) (err error) {
	o.start.Budgets.WallClockMS = o.wallClock.Milliseconds()
	if o.start.Budgets.WallClockMS == 0 && o.wallClock != 0 {
		return usageError(errors.New("--max-time must be at least 1ms"))
	}
	if cost := o.start.Budgets.Cost; math.IsNaN(cost) || math.IsInf(cost, 0) {
		return usageError(errors.New("--max-cost must be a number"))
	}
	o.start.Source, err = sourceOf(name)
	if err != nil {
		return err
	}
	o.start.Input, err = o.input.read()
	return err
}

func (o *runOptions) launch(ctx context.Context, caller op.Caller) (api.Run, error) {
	started, err := api.StartRun.Call(ctx, caller, o.start)
	for _, warning := range started.Warnings {
		warn("warning: " + warning)
	}
	if op.HasCode(err, api.CodeGraphNotFound) {
		graphs, _ := api.ListGraphs.Call(ctx, caller, op.None{}) // the error stands without them
		var names []string
		for _, g := range graphs.Graphs {
			names = append(names, g.Name)
		}
		err = fmt.Errorf("%w\nGive a spec file, or one of: %s", err, strings.Join(names, ", "))
	}
	return started.Run, err
}

// followOptions holds the flags that say how a command follows the run that it starts.
type followOptions struct {
	detach, quiet bool
	out           output
}

func followOptionsOf(command *cobra.Command) *followOptions {
	o := &followOptions{out: outputOf(command)}
	command.Flags().BoolVar(&o.detach, "detach", false, "print the run's id and leave it going in the background")
	command.Flags().BoolVarP(&o.quiet, "quiet", "q", false, "print no progress")
	return o
}

// launchFunc starts a run.
type launchFunc func(context.Context, op.Caller) (api.Run, error)

// follow starts a run and follows it to its end, or with --detach only prints its id.
func (o *followOptions) follow(command *cobra.Command, launch launchFunc) error {
	ctx := command.Context()
	// The run must survive if the program that reads its progress exits.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	folder, err := folderForRuns(command, "cli")
	if err != nil {
		return err
	}
	if o.detach {
		client := mcp.NewClient(folder.DialOrStart(op.Operator))
		defer client.Close()
		started, err := launch(ctx, client)
		return show(o.out, started, err, func(started api.Run) { fmt.Println(started.ID) })
	}
	return inForeground(ctx, folder, func(caller op.Caller) error {
		started, err := launch(ctx, caller)
		if err != nil {
			return err
		}
		return o.await(ctx, caller, started)
	})
}

// await follows a run to its end, prints its result and returns its outcome.
func (o *followOptions) await(ctx context.Context, caller op.Caller, started api.Run) error {
	detail, err := followRun(ctx, caller, started, o.quiet)
	if ctx.Err() != nil {
		_, err := api.CancelRun.Call(context.WithoutCancel(ctx), caller, api.Ref{ID: started.ID})
		if err == nil {
			err = fmt.Errorf("%s was cancelled; `mimir-tui runs retry %[1]s` reuses its finished steps", started.ID)
		}
		return exitError{error: err, code: exitInterrupted}
	}
	if err != nil {
		return fmt.Errorf("%w; %s is saved, and resumes when Mimir next starts", err, started.ID)
	}
	if detail.Rows != nil && !*o.out.json {
		err = deliverRows(ctx, caller, detail)
	} else {
		err = show(o.out, detail, nil, printRunResult)
	}
	mentionChanges(ctx, caller, detail.Run)
	if detail.Status == api.RunCompleted && detail.Failures > 0 {
		warn(fmt.Sprintf("%s %s; `mimir-tui runs retry %[1]s` does only what failed",
			started.ID, api.StatusText(detail.Run)))
	}
	switch detail.Status {
	case api.RunFailed:
		err := fmt.Errorf("%s failed (%s): %w", started.ID, detail.Error.Code, detail.Error)
		return exitError{error: err, code: exitFailed}
	case api.RunCancelled:
		return exitError{error: fmt.Errorf("%s was cancelled", started.ID), code: exitCancelled}
	default:
		return err
	}
}

func printRunResult(detail api.RunDetail) {
	if detail.Result != nil {
		printText(api.Display(detail.Result))
	}
}
