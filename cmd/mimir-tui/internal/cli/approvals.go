package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func approvalsCommand() *cobra.Command {
	return group("approvals", "List, read and decide approvals", listApprovalsCommand(), showApprovalCommand(),
		decideCommand("approve", "Approve a request, or answer a question", true),
		decideCommand("reject", "Reject a request, with a note that says why", false))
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
	rows := [][]string{{"ID", "RUN", "FROM", "WHAT", "STATUS", "QUESTION"}}
	for _, a := range slices.Concat(listed.Pending, listed.Decided) {
		who, what := api.SummariseApproval(a)
		rows = append(rows, []string{
			format.ShortID(a.ID), a.RunID, who,
			fmt.Sprintf("%.60s", safe.VisibleLine(what)),
			format.ApprovalStatus(a),
			fmt.Sprintf("%.60s", safe.Visible(a.Question)),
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
		return show(out, approval, err, printApproval)
	})
	return command
}

func printApproval(a api.Approval) {
	yes, no := format.ApprovalOutcomes(a)
	printFacts([][]string{
		{"Approval", format.ShortID(a.ID)},
		{"From", format.Join(format.ApprovalHeading(a), a.RunID)},
		{"Status", format.ApprovalStatus(a)},
		{"If approved", yes},
		{"If rejected", no},
	})
	fmt.Printf("\n%s\n", format.ApprovalText(a))
}

func decideCommand(name, short string, approve bool) *cobra.Command {
	command := &cobra.Command{
		Use:   name + " <id>",
		Short: short,
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	note := command.Flags().String("note", "", "a note to keep with the decision")
	var (
		valueFile, reply string
		always, forRun   bool
	)
	if approve {
		flags := command.Flags()
		flags.StringVar(&reply, "answer", "", "the text that an agent asks for, or its choice by text or number")
		flags.BoolVar(&always, "always", false, "make a rule that allows the same in that repository from now on")
		flags.BoolVar(&forRun, "for-run", false, "allow the same command or file for the rest of its run")
		flags.StringVar(&valueFile, "value-file", "", "approve this file's text instead of the value shown; - is stdin")
	}
	command.RunE = withOwner(func(ctx context.Context, caller op.Caller, args []string) error {
		decision := api.Decision{ID: args[0], Approve: approve, Note: *note, Reply: reply, ForRun: forRun}
		if always {
			decision.Rule = 1 // the first rule that the approval offers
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

func printDecision(a api.Approval) {
	subject := format.ApprovalHeading(a)
	if a.RunID != "" {
		subject += " in " + a.RunID
	}
	printLine("%s %s: %s", format.ShortID(a.ID), a.Status, subject)
}
