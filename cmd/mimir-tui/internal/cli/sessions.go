package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func sessionsCommand() *cobra.Command {
	return group("sessions", "See and search what your coding agents do, and act on them",
		listSessionsCommand(), showSessionCommand(), diffSessionCommand(), recoverCommand(), nameSessionCommand(),
		searchSessionsCommand(), importSessionsCommand(), pruneSessionsCommand(),
		startAgentCommand(), continueCommand(), sendCommand(), reopenCommand(),
		sessionActionCommand("go", "Go to the tmux pane of a session's agent", api.GoToSession),
		sessionActionCommand("interrupt", "Stop the turn of a session's agent", api.InterruptSession))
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
	command.Flags().IntVar(&filter.Limit, "limit", 20, "how many sessions to show; without it, all live ones are shown")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		filter.AllLive = !command.Flags().Changed("limit")
		listed, err := api.ListSessions.Call(ctx, caller, filter)
		return show(out, listed, err, printSessions)
	})
	return command
}

func printSessions(listed api.Sessions) {
	rows := [][]string{{"ID", "STATE", "ACTIVITY", "PROJECT", "AGENT", "ACTIVE", "PROMPTS", "NOTES", "TITLE", "LAST"}}
	for _, s := range listed.Sessions {
		rows = append(rows, []string{
			s.ID, string(s.State), string(s.Activity), s.Project, s.Agent, format.Age(time.Since(s.SeenAt)) + " ago",
			fmt.Sprint(s.Prompts), fmt.Sprint(s.Notes),
			textual.Shorten(format.SessionTitle(s), 40), textual.Shorten(cmp.Or(format.SessionNews(s), s.Summary), 50),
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
	const short = "Print a session's prompts, replies, tool calls, saves and summaries, in order"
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

// printSession prints each record whole, among the events that have no record.
func printSession(session api.SessionDetail) {
	type entry struct {
		at          time.Time
		label, text string
	}
	var entries []entry
	happenedAt := map[int64]time.Time{}
	for _, e := range session.Events {
		if e.Record != 0 {
			happenedAt[e.Record] = e.At
			continue
		}
		entries = append(entries, entry{at: e.At, label: e.At.Local().Format("15:04 ") + format.EventLabel(e), text: e.Text})
	}
	for _, r := range session.Records {
		at := cmp.Or(happenedAt[r.ID], r.CreatedAt)
		entries = append(entries, entry{at: at, label: format.SessionRecordLabel(r), text: r.Content})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })

	printFacts(append(format.SessionFacts(session.Session), []string{"Usage", format.Usage(session.Usage)}))
	for _, e := range entries {
		printText("\n── " + safe.Line(e.label) + format.If(e.text != "", "\n"+e.text))
	}
}

func diffSessionCommand() *cobra.Command {
	const short = "Print the uncommitted changes in a session's work tree, new files included"
	command := &cobra.Command{
		Use:   "diff [id]",
		Short: short,
		Long:  short + "." + whichSession,
		Args:  cobra.MaximumNArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		diff, err := api.GetFolderDiff.Call(ctx, caller, api.Ref{ID: firstOr(args, "")})
		return show(out, diff, err, printFolderDiff)
	})
	return command
}

func printFolderDiff(diff api.FolderDiff) {
	if diff.Root == "" {
		warn("the session's folder is in no git repository, so its changes are not known")
	}
	if diff.Patch != "" {
		printText(strings.TrimSuffix(diff.Patch, "\n"))
	}
	if diff.IsCut {
		warn("the rest is too long to show; git diff has it")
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
