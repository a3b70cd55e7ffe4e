package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

func projectsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "projects",
		Short: "List the projects, largest first",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListProjects.Call(ctx, caller, op.None{})
		return show(out, listed, err, printProjects)
	})
	return command
}

func printProjects(listed api.Projects) {
	rows := [][]string{{"PROJECT", "NOTES", "SESSIONS", "PROMPTS", "FOLDERS"}}
	for _, p := range listed.Projects {
		prompts := fmt.Sprint(p.Prompts)
		if p.Uncaptured {
			prompts += " (capture is off)"
		}
		rows = append(rows, []string{
			cmp.Or(p.Name, api.NoProject), fmt.Sprint(p.Notes), fmt.Sprint(p.Sessions), prompts,
			fmt.Sprintf("%.70s", strings.Join(p.Directories, ", ")),
		})
	}
	printTable(rows)
}

func mergeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "merge <project>... <into>",
		Short: "Move projects into another, or rename one; the old names stay as aliases",
		Args:  cobra.MinimumNArgs(2),
		RunE: withStore(func(ctx context.Context, caller op.Caller, args []string) error {
			merge := api.Merge{From: args[:len(args)-1], To: args[len(args)-1]}
			moved, err := api.MergeProjects.Call(ctx, caller, merge)
			return printIfOK(err, "Moved %s, %s and %s into %s.",
				format.Count(moved.Notes, "note"), format.Count(moved.Prompts, "prompt"),
				format.Count(moved.Sessions, "session"), merge.To)
		}),
	}
}

func captureCommand() *cobra.Command {
	command := &cobra.Command{
		Use:       "capture on|off",
		Short:     "Turn the saving of a project's prompts on or off",
		ValidArgs: []string{"on", "off"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
	}
	project := command.Flags().String("project", "", "the project (default: that of the working folder)")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		set, err := api.SetCapture.Call(ctx, caller, api.Capture{Project: *project, On: args[0] == "on"})
		if err == nil && set.Prompts == 0 && *project != "" {
			warn("that project has no prompts so far; `mimir-tui memory projects` lists the names")
		}
		return printIfOK(err, "Prompt capture is %s for %s, which has %s.",
			args[0], cmp.Or(set.Project, "prompts with no project"), format.Count(set.Prompts, "prompt"))
	})
	return command
}
