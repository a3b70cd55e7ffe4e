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
)

const sinceUsage = "only from this `time` on: a date such as 2026-03-01, today, or an age such as 7d"

func searchSessionsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "search [question]",
		Short: "Find the sessions in which something was asked, said or run",
		Long: "Find the sessions, of any agent and project, that best answer a question. Double quotes make a phrase.\n" +
			"With only --file, list the sessions that used that file, the latest first.",
		Example: "  mimir-tui sessions search why did the login test hang\n" +
			"  mimir-tui sessions search --file cart/discount.go --since 30d",
	}
	out := outputOf(command)
	query := api.HistoryQuery{CatchUp: true}
	flags := command.Flags()
	flags.StringVar(&query.Project, "project", "", "only this project")
	flags.StringVar(&query.Agent, "agent", "", "only this agent")
	since := flags.String("since", "", sinceUsage)
	flags.StringVar(&query.File, "file", "", "only the sessions that used a file; the end of its `path` is enough")
	flags.IntVar(&query.Limit, "limit", 10, "how many sessions to show")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		query.Question = strings.Join(args, " ")
		if query.Since, err = parseSince(*since); err != nil {
			return usageError(err)
		}
		found, err := api.SearchHistory.Call(ctx, caller, query)
		return show(out, found, err, printHistoryHits)
	})
	return command
}

// parseSince returns the zero time for an empty text.
func parseSince(text string) (time.Time, error) {
	now := time.Now()
	text = strings.TrimSpace(text)
	switch text {
	case "":
		return time.Time{}, nil
	case "today":
		text = now.Format(time.DateOnly)
	case "yesterday":
		text = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	age, err := parseAge("since", text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--since needs a date such as 2026-03-01, or an age in h, d or w, not %.60q", text)
	}
	return now.Add(-age), nil
}

func printHistoryHits(found api.HistoryFound) {
	for i, hit := range found.Hits {
		fmt.Print(format.If(i > 0, "\n"))
		printLine("%s", format.Join(hit.Session, hit.Agent, hit.Project, format.Moment(hit.At)))
		printTable([][]string{
			{"  " + textual.Shorten(cmp.Or(hit.Title, "no prompt"), 100)},
			{"  " + format.HitLabel(hit) + ": " + hit.Snippet},
		})
	}
	if len(found.Hits) == 0 {
		printLine("No session has that.")
	}
	if !found.Followed {
		warn("only what hooks reported was searched; `mimir-tui sessions import` adds your agents' transcripts")
	}
}

func usageCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "usage",
		Short: "Sum the tokens and the cost of sessions and runs",
		Long: "Sum the tokens of your coding agents' sessions and of Mimir's own runs. The cost is what an agent\n" +
			"reported, or else what [prices] in config.toml gives. Mimir's own runs count as the agent mimir.",
		Args:    cobra.NoArgs,
		Example: "  mimir-tui usage --since 7d\n  mimir-tui usage --by model --project shop",
	}
	out := outputOf(command)
	query := api.UsageQuery{CatchUp: true}
	flags := command.Flags()
	by := flags.String("by", string(api.ByDay), "what to sum by: day, project, agent, model or session")
	since := flags.String("since", "", sinceUsage)
	flags.StringVar(&query.Project, "project", "", "only this project")
	flags.StringVar(&query.Agent, "agent", "", "only this agent")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) (err error) {
		query.By = api.UsageGrouping(*by)
		if query.Since, err = parseSince(*since); err != nil {
			return usageError(err)
		}
		report, err := api.GetUsage.Call(ctx, caller, query)
		return show(out, report, err, printUsage)
	})
	return command
}

func printUsage(report api.UsageReport) {
	if len(report.Rows) == 0 {
		printLine("No usage is known. That of coding agents comes from their transcripts: see `mimir-tui sessions import`.")
		return
	}
	rows := [][]string{format.UsageHeadings(report.By)}
	for _, row := range report.Rows {
		rows = append(rows, format.UsageCells(row.Name, row.Used))
	}
	printTable(append(rows, format.UsageCells("total", report.Total)))
	if advice := format.UnpricedAdvice(report.Total); advice != "" {
		printText("\n" + advice)
		printLine("Mimir reads the prices when it starts, so run `mimir-tui stop` after you change them.")
	}
}
