package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func approvalsCommand() *cobra.Command {
	return group("approvals", "List, read and decide approvals", listApprovalsCommand(), showApprovalCommand(),
		decideCommand("approve", "Approve one or more requests, or answer a question", true),
		decideCommand("reject", "Reject one or more requests, with a note that says why", false))
}

func listApprovalsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the pending approvals, oldest first",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	all := command.Flags().Bool("all", false, "add the last 100 that were decided")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		var history api.Limit
		if *all {
			history.Limit = 100
		}
		listed, err := api.ListApprovals.Call(ctx, caller, history)
		return show(out, listed, err, printApprovals)
	})
	return command
}

func printApprovals(listed api.Approvals) {
	rows := [][]string{{"ID", "RUN", "FROM", "WHAT", "STATUS", "QUESTION", ""}}
	for _, a := range slices.Concat(listed.Pending, listed.Decided) {
		if a.SessionTitle != "" {
			rows[0][len(rows[0])-1] = "SESSION"
		}
		who, what := api.SummariseApproval(a)
		rows = append(rows, []string{
			format.ShortID(a.ID), a.RunID, format.StepPath(who),
			fmt.Sprintf("%.60s", safe.VisibleLine(format.StepPath(what))),
			format.ApprovalStatus(a),
			fmt.Sprintf("%.60s", safe.Visible(a.Question)),
			fmt.Sprintf("%.40s", a.SessionTitle),
		})
	}
	printTable(rows)
}

func showApprovalCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show <id>",
		Short: "Show what an approval asks, and what approving or rejecting it does",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		approval, err := api.GetApproval.Call(ctx, caller, api.Ref{ID: args[0]})
		if err != nil {
			return err
		}
		offers, err := api.ListOffers.Call(ctx, caller, api.Ref{ID: approval.ID})
		return show(out, approval, err, func(a api.Approval) { printApproval(a, offers) })
	})
	return command
}

func printApproval(a api.Approval, offers api.Offers) {
	yes, no := format.ApprovalOutcomes(a)
	printFacts([][]string{
		{"Approval", format.ShortID(a.ID)},
		{"From", format.Join(format.ApprovalHeading(a), a.RunID)},
		{"Session", a.SessionTitle},
		{"Status", format.ApprovalStatus(a)},
		{"If approved", yes},
		{"If rejected", no},
	})
	fmt.Printf("\n%s\n", format.ApprovalText(a))
	if !format.IsPending(a) || a.InTerminal || len(offers.Scopes) == 0 {
		return
	}
	describe := func(rules []api.Rule) string {
		return strings.ReplaceAll(format.Lines(rules, format.RuleCalls), "\n", ", ")
	}
	var scopes []string
	for _, offer := range offers.Scopes {
		scopes = append(scopes, string(offer.Scope))
	}
	fmt.Println()
	printFacts([][]string{
		{"--always", describe(offers.Scopes[0].Exact)},
		{"--wider", describe(offers.Scopes[0].Wider)},
		{"--scope", strings.Join(scopes, ", ")},
	})
}

func decideCommand(name, short string, approve bool) *cobra.Command {
	command := &cobra.Command{
		Use:   name + " <id>...",
		Short: short,
		Args:  cobra.MinimumNArgs(1),
	}
	out := outputOf(command)
	note := command.Flags().String("note", "", "a note to keep with the decision")
	var (
		valueFile, reply, scope             string
		always, wider, forRun, forWorktrees bool
	)
	if approve {
		flags := command.Flags()
		flags.StringVar(&reply, "answer", "", "the text that is asked for, or a choice or a worktree by name or number")
		flags.BoolVar(&always, "always", false, "make a rule that allows the same in that repository from now on")
		flags.BoolVar(&wider, "wider", false, "make a rule for its prefix, its folder or its tool; show lists that offer")
		flags.StringVar(&scope, "scope", "", "where that rule holds: session, folder, project or everywhere")
		flags.BoolVar(&forRun, "for-run", false, "allow the same command or file for the rest of its run")
		flags.BoolVar(&forWorktrees, "for-worktrees", false,
			"allow every edit and confined command in its run's worktrees, for the rest of the run")
		flags.StringVar(&valueFile, "value-file", "", "approve this file's text instead of the value shown; - is stdin")
	}
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		decision := api.Decision{ID: args[0], Approve: approve, Note: *note, Reply: reply, ForRun: forRun}
		decision.ForWorktrees = forWorktrees
		decision.Scope = api.Scope(scope)
		if wider {
			decision.Rule = api.WiderRule
		} else if always || scope != "" {
			decision.Rule = api.ExactRule
		}
		if len(args) > 1 && valueFile != "" {
			return usageError(errors.New("--value-file is for one approval at a time"))
		}
		if len(args) > 1 {
			return decideEach(ctx, caller, out, decision, args)
		}
		if valueFile != "" {
			edited, err := readFileOrStdin(valueFile)
			if err != nil {
				return usageError(err)
			}
			decision.Edited = &edited
		}
		approval, err := api.Decide.Call(ctx, caller, decision)
		return show(out, approval, err, printDecision)
	})
	return command
}

// decideEach decides nothing if any id is unknown. After that, one that cannot be decided does not stop the others.
func decideEach(ctx context.Context, caller op.Caller, out output, decision api.Decision, typedIDs []string) error {
	var ids []string
	for _, typed := range typedIDs {
		found, err := api.GetApproval.Call(ctx, caller, api.Ref{ID: typed})
		if err != nil {
			return fmt.Errorf("nothing was decided: %w", err)
		}
		if !slices.Contains(ids, found.ID) {
			ids = append(ids, found.ID)
		}
	}

	decided := []api.Approval{}
	var failures []error
	for _, id := range ids {
		decision.ID = id
		if approval, err := api.Decide.Call(ctx, caller, decision); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", format.ShortID(id), err))
		} else {
			decided = append(decided, approval)
		}
	}
	err := show(out, decided, nil, func(decided []api.Approval) {
		for _, approval := range decided {
			printDecision(approval)
		}
	})
	return errors.Join(append(failures, err)...)
}

func printDecision(a api.Approval) {
	subject := format.ApprovalHeading(a)
	if a.RunID != "" {
		subject += " in " + a.RunID
	}
	printLine("%s %s: %s", format.ShortID(a.ID), a.Status, subject)
}
