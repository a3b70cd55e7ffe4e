package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func rulesCommand() *cobra.Command {
	return group("rules", "List, add, test and revoke standing rules",
		listRulesCommand(), addRuleCommand(), starterRulesCommand(), testRulesCommand(), revokeRulesCommand())
}

func listRulesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the rules, newest first, and those that your approvals suggest",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListRules.Call(ctx, caller, op.None{})
		return show(out, listed, err, printRules)
	})
	return command
}

func printRules(listed api.Rules) {
	rows := [][]string{{"ID", "HOLDS", "USES", "RULE"}}
	for _, r := range listed.Rules {
		rows = append(rows, []string{fmt.Sprint(r.ID), format.RuleScope(r), fmt.Sprint(r.Uses), format.Rule(r)})
	}
	printTable(rows)
	if len(listed.Suggested) == 0 {
		return
	}
	rows = [][]string{{}, {"SUGGESTED", "APPROVED", "RULE"}}
	for _, s := range listed.Suggested {
		rows = append(rows, []string{format.RuleScope(s.Rule), format.Count(s.Approvals, "time"), format.Rule(s.Rule)})
	}
	printTable(rows)
}

// actionFlags gives a command a flag for each action but running, and returns a function that says which was chosen.
func actionFlags(command *cobra.Command, subject string) func() api.Action {
	usages := map[api.Action]string{
		api.ActionEdit:  "a file or a folder to change",
		api.ActionRead:  "a file or a folder to read",
		api.ActionFetch: "a web host or an address",
		api.ActionCall:  "the name of another tool",
	}
	chosen := map[api.Action]*bool{}
	var names []string
	for action, usage := range usages {
		chosen[action] = command.Flags().Bool(string(action), false, "the "+subject+" is "+usage)
		names = append(names, string(action))
	}
	command.MarkFlagsMutuallyExclusive(names...)
	return func() api.Action {
		for action, isChosen := range chosen {
			if *isChosen {
				return action
			}
		}
		return api.ActionRun
	}
}

// oneQuotedArgument refuses several arguments, which the shell may have made from a * or split at a quote.
func oneQuotedArgument(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(errors.New("give one argument, in quotes so that your shell leaves it alone, as in 'go test *'"))
	}
	return nil
}

func addRuleCommand() *cobra.Command {
	const short = "Add a rule that allows a command in this project"
	command := &cobra.Command{
		Use:   "add <pattern>",
		Short: short,
		Long:  short + ".\nA pattern is a command's words. A last word of * stands for any further words, or none.",
		Args:  oneQuotedArgument,
		Example: "  mimir-tui rules add 'go test *'\n  mimir-tui rules add --deny --everywhere 'git push *'\n" +
			"  mimir-tui rules add --edit docs/",
	}
	out := outputOf(command)
	flags := command.Flags()
	deny := flags.Bool("deny", false, "deny it, whatever other rules say")
	ask := flags.Bool("ask", false, "ask about it, whatever other rules allow")
	everywhere := flags.Bool("everywhere", false, "in every project")
	session := flags.String("session", "", "only for the session with this id")
	action := actionFlags(command, "pattern")
	command.MarkFlagsMutuallyExclusive("deny", "ask")
	command.MarkFlagsMutuallyExclusive("everywhere", "session")

	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		rule := api.NewRule{Effect: api.EffectAllow, Action: action(), Pattern: args[0]}
		if *deny {
			rule.Effect = api.EffectDeny
		} else if *ask {
			rule.Effect = api.EffectAsk
		}
		if *everywhere {
			rule.Scope = api.ScopeEverywhere
		} else if flags.Changed("session") {
			rule.RuleScope = api.RuleScope{Scope: api.ScopeSession, Session: *session}
		}
		added, err := api.AddRule.Call(ctx, caller, rule)
		return show(out, added, err, printAddedRule)
	})
	return command
}

func printAddedRule(rule api.Rule) {
	printLine("Rule %d: %s, %s.", rule.ID, format.Rule(rule), format.RuleScope(rule))
	if rule.Effect != api.EffectAllow {
		printLine(format.RestrictionLimit)
	}
}

func starterRulesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "starter",
		Short: "Show the starter set of read-only commands, and allow them in every project if you agree",
		Args:  cobra.NoArgs,
	}
	yes := command.Flags().BoolP("yes", "y", false, "allow them without asking")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListRules.Call(ctx, caller, op.None{})
		if err != nil || listed.Starter == nil {
			return printIfOK(err, "The starter set is allowed already; `mimir-tui rules list` shows it.")
		}
		for _, pattern := range listed.Starter {
			fmt.Println("  " + pattern)
		}
		printLine(format.StarterSet)
		if !*yes && (!isInteractive() || !askYesOrNo("Allow them in every project?")) {
			printLine("Nothing was changed; --yes allows them.")
			return nil
		}
		added, err := api.AddStarterRules.Call(ctx, caller, api.RuleScope{Scope: api.ScopeEverywhere})
		return printIfOK(err, "Added %s.", format.Count(len(added.Rules), "rule"))
	})
	return command
}

func testRulesCommand() *cobra.Command {
	const short = "Say whether the rules would allow, ask about or deny a command in this folder, and why"
	command := &cobra.Command{
		Use:     "test <command>",
		Short:   short,
		Long:    short + ".\nNothing is run.",
		Args:    oneQuotedArgument,
		Example: "  mimir-tui rules test 'go test ./... 2>&1 | tail -5'\n  mimir-tui rules test --edit docs/intro.md",
	}
	out := outputOf(command)
	session := command.Flags().String("session", "", "as the session with this id would ask, in its folder")
	action := actionFlags(command, "argument")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		verdict, err := api.TestRules.Call(ctx, caller, api.RuleTest{Action: action(), Subject: args[0], Session: *session})
		return show(out, verdict, err, printVerdictOfRules)
	})
	return command
}

func printVerdictOfRules(verdict api.RuleVerdict) {
	fmt.Println(verdict.Effect)
	for _, reason := range verdict.Reasons {
		fmt.Println("  " + safe.VisibleLine(reason))
	}
}

func revokeRulesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "revoke <id>...",
		Short: "Remove rules, so that agents ask again",
		Args:  cobra.MinimumNArgs(1),
	}
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		var revoked api.RuleIDs
		for _, arg := range args {
			id, err := strconv.ParseInt(arg, 10, 64)
			if err != nil {
				return usageError(fmt.Errorf("%q is not the id of a rule; `mimir-tui rules list` shows them", arg))
			}
			revoked.IDs = append(revoked.IDs, id)
		}
		_, err := api.RevokeRules.Call(ctx, caller, revoked)
		return printIfOK(err, "Revoked %s.", format.Count(len(args), "rule"))
	})
	return command
}
