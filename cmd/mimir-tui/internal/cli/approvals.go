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
	"mimir/ui/safe"
)

func approvalsCommand() *cobra.Command {
	return group("approvals", "List, read and decide approvals", listApprovalsCommand(), showApprovalCommand(),
		decideCommand("approve", "Let it go on, or answer it", true), decideCommand("reject", "Refuse, with a note that says why", false))
}

func listApprovalsCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the approvals that wait, oldest first", Args: cobra.NoArgs}
	out, all := outputOf(command), command.Flags().Bool("all", false, "add the last 100 that were decided")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		var history api.Limit
		if *all {
			history.Limit = 100
		}
		listed, err := api.ListApprovals.Call(ctx, caller, history)
		return out.show(listed, err, func() {
			rows := [][]string{{"ID", "RUN", "FROM", "WHAT", "STATUS", "QUESTION"}}
			for _, a := range slices.Concat(listed.Pending, listed.Decided) {
				who, what := api.Gist(a)
				rows = append(rows, []string{
					format.ShortID(a.ID), a.RunID, who, fmt.Sprintf("%.60s", safe.VisibleLine(what)), format.ApprovalStatus(a), fmt.Sprintf("%.60s", safe.Visible(a.Question)),
				})
			}
			printTable(rows)
		})
	})
	return command
}

func showApprovalCommand() *cobra.Command {
	command := &cobra.Command{Use: "show <id>", Short: "Show what an approval asks, and what follows a yes and a no", Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		a, err := api.GetApproval.Call(ctx, caller, api.Ref{ID: args[0]})
		return out.show(a, err, func() {
			yes, no := format.ApprovalOutcomes(a)
			printFacts([][]string{
				{"Approval", format.ShortID(a.ID)}, {"From", format.Join(format.ApprovalHeading(a), a.RunID)}, {"Status", format.ApprovalStatus(a)},
				{"If approved", yes}, {"If rejected", no},
			})
			fmt.Printf("\n%s\n", format.ApprovalText(a))
		})
	})
	return command
}

func decideCommand(name, short string, approve bool) *cobra.Command {
	command := &cobra.Command{Use: name + " <id>", Short: short, Args: cobra.ExactArgs(1)}
	out, note := outputOf(command), command.Flags().String("note", "", "a note to keep with the decision")
	var (
		valueFile, reply string
		always, forRun   bool
	)
	if approve {
		command.Flags().StringVar(&reply, "answer", "", "the text that an agent asks for, or its choice by text or number")
		command.Flags().BoolVar(&always, "always", false, "make a rule that allows the same in that repository from now on")
		command.Flags().BoolVar(&forRun, "for-run", false, "allow the same command or file for the rest of its run")
		command.Flags().StringVar(&valueFile, "value-file", "", "approve this file's text in place of the value shown; - is stdin")
	}
	command.RunE = driving(func(ctx context.Context, caller op.Caller, args []string) error {
		decision := api.Decision{ID: args[0], Approve: approve, Note: *note, Reply: reply, ForRun: forRun}
		if always {
			decision.Rule = 1
		}
		if valueFile != "" {
			edited, err := readFileOrStdin(valueFile)
			if err != nil {
				return usage(err)
			}
			decision.Edited = &edited
		}
		a, err := api.Decide.Call(ctx, caller, decision)
		return out.show(a, err, func() {
			fmt.Println(safe.Line(fmt.Sprintf("%s %s: %s", format.ShortID(a.ID), a.Status, strings.TrimSuffix(format.ApprovalHeading(a)+" in "+a.RunID, " in "))))
		})
	})
	return command
}
