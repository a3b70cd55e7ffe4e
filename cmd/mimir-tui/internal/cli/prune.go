package cli

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func pruneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "prune --older-than <age>",
		Short: "Delete the runs that ended long ago, after a preview",
		Args:  cobra.NoArgs,
		Long: "List the runs that would be deleted, by graph. With --yes, delete those runs with their steps, approvals,\n" +
			"receipts and ratings. A run that has not ended, or whose work waits in a worktree, is never deleted.",
		Example: "  mimir-tui runs prune --older-than 30d\n" +
			"  mimir-tui runs prune --older-than 30d --yes",
	}
	out := outputOf(command)
	flags := command.Flags()
	olderThan := flags.String("older-than", "", "an `age` such as 12h, 30d or 8w")
	yes := flags.BoolP("yes", "y", false, "delete them")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		age, err := parseAge("older-than", *olderThan)
		if err != nil {
			return usageError(err)
		}
		cutoff := time.Now().Add(-age)
		pruned, err := api.PruneRuns.Call(ctx, caller, api.Prune{Before: cutoff, Delete: *yes})
		return show(out, pruned, err, func(pruned api.Pruned) { printPruned(pruned, cutoff.Format(time.DateTime)) })
	})
	return command
}

// ageFormat refuses a bare m, which could mean minutes or months.
var ageFormat = regexp.MustCompile(`^(\d{1,4}) ?(s|min|h|d|w|mo|y|(?:second|minute|hour|day|week|month|year)s?)$`)

// ageUnits holds each unit by its first letter, and months by their first two.
var ageUnits = map[string]time.Duration{
	"s":  time.Second,
	"m":  time.Minute,
	"h":  time.Hour,
	"d":  24 * time.Hour,
	"w":  7 * 24 * time.Hour,
	"mo": 30 * 24 * time.Hour,
	"y":  365 * 24 * time.Hour,
}

func parseAge(flag, text string) (time.Duration, error) {
	match := ageFormat.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("--%s needs an age in min, h, d, w, mo or y, such as 30d, not %q", flag, text)
	}
	count, err := strconv.Atoi(match[1])
	unit := ageUnits[match[2][:1]]
	if strings.HasPrefix(match[2], "mo") {
		unit = ageUnits["mo"]
	}
	const longest = 200 * 365 * 24 * time.Hour // a longer age would overflow, and nothing is that old
	return min(time.Duration(count), longest/unit) * unit, err
}

func printPruned(pruned api.Pruned, cutoff string) {
	if len(pruned.Kept) > 0 {
		printLine("Runs whose work is neither applied nor discarded stay: %s.", strings.Join(pruned.Kept, ", "))
	}
	if len(pruned.Graphs)+pruned.Asked+pruned.Scripts == 0 {
		fmt.Printf("No%s run ended before %s.\n", format.If(len(pruned.Kept) > 0, " other"), cutoff)
		return
	}

	rows := [][]string{{"GRAPH", "RUNS", "RATED", "TEXT"}}
	total := 0
	for _, g := range pruned.Graphs {
		size := fmt.Sprintf("%d KiB", (g.Bytes+1023)/1024)
		rows = append(rows, []string{g.Graph, fmt.Sprint(g.Runs), fmt.Sprint(g.Rated), size})
		total += g.Runs
	}
	if total > 0 {
		printTable(rows)
	}
	if pruned.Deleted {
		fmt.Printf("Deleted %s that ended before %s.\n", format.Count(total, "run"), cutoff)
	} else {
		fmt.Printf("Nothing was deleted. --yes deletes %s that ended before %s.\n", format.Count(total, "run"), cutoff)
	}
	if pruned.Scripts > 0 {
		fmt.Printf("The same goes for %s.\n", format.Count(pruned.Scripts, "executed script"))
	}
	if pruned.Asked > 0 {
		fmt.Printf("The same goes for %s of outside agents.\n", format.Count(pruned.Asked, "answered request"))
	}
}
