package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func sessionsCommand() *cobra.Command {
	return group("sessions", "List, read and recover agents' sessions",
		listSessionsCommand(), showSessionCommand(), recoverCommand())
}

func listSessionsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the sessions, the last active first, and the runs that were interrupted",
		Args:  cobra.NoArgs,
	}
	var filter api.SessionFilter
	out := outputOf(command)
	command.Flags().StringVar(&filter.Project, "project", "", "only this project")
	command.Flags().IntVar(&filter.Limit, "limit", 20, "how many sessions to show")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListSessions.Call(ctx, caller, filter)
		return show(out, listed, err, printSessions)
	})
	return command
}

func printSessions(listed api.Sessions) {
	rows := [][]string{{"ID", "STATE", "PROJECT", "AGENT", "ACTIVE", "PROMPTS", "NOTES", "SUMMARY"}}
	for _, s := range listed.Sessions {
		rows = append(rows, []string{
			s.ID, string(s.State), s.Project, s.Agent, format.Age(time.Since(s.SeenAt)) + " ago",
			fmt.Sprint(s.Prompts), fmt.Sprint(s.Notes), fmt.Sprintf("%.50s", s.Summary),
		})
	}
	printTable(rows)
	if len(listed.Interrupted) == 0 {
		return
	}
	rows = [][]string{{}, {"INTERRUPTED", "GRAPH", "NOW"}}
	for _, r := range listed.Interrupted {
		rows = append(rows, []string{r.ID, r.Graph, format.InterruptedRunFate(r)})
	}
	printTable(rows)
}

const whichSession = "\nPart of the id is enough. The default is the latest session of this folder's project."

func showSessionCommand() *cobra.Command {
	const short = "Print a session's prompts, saves and summaries, in order"
	command := &cobra.Command{
		Use:   "show [id]",
		Short: short,
		Long:  short + "." + whichSession,
		Args:  cobra.MaximumNArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		session, err := api.GetSession.Call(ctx, caller, api.Ref{ID: firstOr(args, "")})
		return show(out, session, err, printSession)
	})
	return command
}

func printSession(session api.SessionDetail) {
	printFacts(format.SessionFacts(session.Session))
	for _, r := range session.Records {
		printText(fmt.Sprintf("\n── %s\n%s", safe.Line(format.SessionRecordLabel(r)), r.Content))
	}
}

func recoverCommand() *cobra.Command {
	const short = "Print a brief from which an agent can continue a session"
	command := &cobra.Command{
		Use:     "recover [id]",
		Short:   short,
		Long:    short + "." + whichSession,
		Args:    cobra.MaximumNArgs(1),
		Example: `  pi "$(mimir-tui sessions recover)"`,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		brief, err := api.RecoverSession.Call(ctx, caller, api.Ref{ID: firstOr(args, "")})
		return show(out, brief, err, printBrief)
	})
	return command
}

func printBrief(brief api.Brief) {
	printText(brief.Text)
}
