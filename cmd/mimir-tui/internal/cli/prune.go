package cli

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func pruneCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "prune --older-than <age>", Short: "Delete the runs that ended long ago, after a preview", Args: cobra.NoArgs,
		Long:    "List what would go, by graph. With --yes, delete those runs with their steps, approvals,\nreceipts and ratings. A run that has not ended is never deleted.",
		Example: "  mimir-tui runs prune --older-than 30d\n  mimir-tui runs prune --older-than 30d --yes",
	}
	out, flags := outputOf(command), command.Flags()
	olderThan, yes := flags.String("older-than", "", "an age such as 12h, 30d or 8w"), flags.BoolP("yes", "y", false, "delete them")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		age, err := parseAge(*olderThan)
		if err != nil {
			return usage(err)
		}
		cutoff := time.Now().Add(-age)
		pruned, err := api.PruneRuns.Call(ctx, caller, api.Prune{Before: cutoff, Delete: *yes})
		return out.show(pruned, err, func() { printPruned(pruned, cutoff.Format(time.DateTime)) })
	})
	return command
}

var (
	ageFormat = regexp.MustCompile(`^(\d{1,4}) ?(s|min|h|d|w|(?:second|minute|hour|day|week)s?)$`) // a bare m could be months
	ageUnits  = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
)

func parseAge(text string) (time.Duration, error) {
	match := ageFormat.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("--older-than needs an age in min, h, d or w, such as 30d, not %q", text)
	}
	count, err := strconv.Atoi(match[1])
	return time.Duration(count) * ageUnits[match[2][:1]], err
}

func printPruned(pruned api.Pruned, cutoff string) {
	if pruned.Asked > 0 {
		defer fmt.Printf("The same goes for %s of outside agents.\n", format.Count(pruned.Asked, "settled request"))
	}
	if pruned.Scripts > 0 {
		defer fmt.Printf("The same goes for %s.\n", format.Count(pruned.Scripts, "executed script"))
	}
	if len(pruned.Graphs)+pruned.Asked+pruned.Scripts == 0 {
		fmt.Printf("No run ended before %s.\n", cutoff)
		return
	}
	rows, total := [][]string{{"GRAPH", "RUNS", "RATED", "TEXT"}}, 0
	for _, g := range pruned.Graphs {
		rows, total = append(rows, []string{g.Graph, fmt.Sprint(g.Runs), fmt.Sprint(g.Rated), fmt.Sprintf("%d KiB", (g.Bytes+1023)>>10)}), total+g.Runs
	}
	if total > 0 {
		printTable(rows)
	}
	if pruned.Deleted {
		fmt.Printf("Deleted %s that ended before %s.\n", format.Count(total, "run"), cutoff)
	} else {
		fmt.Printf("Nothing was deleted. --yes deletes %s that ended before %s.\n", format.Count(total, "run"), cutoff)
	}
}
