package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/themes"
	"mimir/ui/widget"
)

// suggester lists what a command's first argument could be. It gives only ids and names, and no free text, which a shell might expand.
type suggester func(ctx context.Context, caller op.Caller, usage string) ([]cobra.Completion, error)

// offerCompletions tells the shells what they cannot know, by the placeholder in each command's usage.
func offerCompletions(root *cobra.Command) {
	_ = root.RegisterFlagCompletionFunc(settings.Theme, func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return themes.Names(settings.ThemeFolder()), cobra.ShellCompDirectiveNoFileComp
	}) // it fails only for a flag that does not exist
	byGroup := map[string]suggester{"run": suggestGraphs, "graphs": suggestGraphs, "runs": suggestRuns, "approvals": suggestApprovals}
	for _, top := range root.Commands() {
		for _, command := range append([]*cobra.Command{top}, top.Commands()...) {
			switch suggest, takes := byGroup[top.Name()], strings.TrimPrefix(command.Use, command.Name()); {
			case suggest != nil && strings.HasPrefix(takes, " <"):
				command.ValidArgsFunction = suggest.complete
			case strings.Contains(takes, "folder"):
				command.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
			case command.ValidArgs == nil && !strings.Contains(takes, "file"):
				command.ValidArgsFunction = cobra.NoFileCompletions
			}
		}
	}
}

func (suggest suggester) complete(command *cobra.Command, args []string, typed string) (fitting []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var all []cobra.Completion
	if folder, err := folderOf(command, "cli"); err == nil && folder.Used() { // looking would make a store
		visit := &owner.Visit{Folder: folder}
		all, _ = suggest(command.Context(), visit, command.Use) // the command itself will say what is wrong
		_ = visit.Leave()
	}
	for _, completion := range all {
		if _, bare, _ := strings.Cut(completion, "-"); strings.Contains(command.Use, "<id") && !strings.HasPrefix(completion, typed) {
			completion = bare
		}
		if strings.HasPrefix(completion, typed) {
			fitting = append(fitting, completion)
		}
	}
	if !strings.Contains(command.Use, "file") {
		return fitting, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
	if len(fitting) > 0 { // then the shell lists no files itself
		fitting = append(fitting, plainFiles(typed)...)
	}
	return fitting, cobra.ShellCompDirectiveDefault
}

// plainFiles lists the files of the working folder that start as typed, and whose names need no quotes.
func plainFiles(typed string) (names []cobra.Completion) {
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && name[0] != '.' && strings.HasPrefix(name, typed) && textual.CommandLine([]string{name}) == name {
			names = append(names, name)
		}
	}
	return names
}

func suggestGraphs(ctx context.Context, caller op.Caller, usage string) (names []cobra.Completion, _ error) {
	listed, err := api.ListGraphs.Call(ctx, caller, op.None{})
	for _, g := range listed.Graphs {
		if g.Template && strings.Contains(usage, "template") || g.Versions > 0 && strings.Contains(usage, "graph") {
			names = append(names, g.Name)
		}
	}
	return names, err
}

func suggestRuns(ctx context.Context, caller op.Caller, _ string) (ids []cobra.Completion, _ error) {
	listed, err := api.ListRuns.Call(ctx, caller, api.Limit{Limit: 20})
	for _, r := range listed.Runs {
		ids = append(ids, cobra.CompletionWithDesc(r.ID, widget.Join(r.Graph, describeStatus(r))))
	}
	return ids, err
}

func suggestApprovals(ctx context.Context, caller op.Caller, _ string) (ids []cobra.Completion, _ error) {
	listed, err := api.ListApprovals.Call(ctx, caller, api.Limit{})
	for _, a := range listed.Pending {
		ids = append(ids, widget.ShortID(a.ID))
	}
	return ids, err
}
