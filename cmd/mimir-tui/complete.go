package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/textual"
	"mimir/themes"
)

// suggesters says what an argument can be, by the command's path or else by its group.
var suggesters = map[string]suggester{
	"run": suggestGraphs, "graphs": suggestGraphs, "graphs demote": suggestPromoted, "runs": suggestRuns, "approvals": suggestApprovals,
	"sessions": suggestSessions, "memory merge": suggestProjects, "code show": suggestScripts, "code replay": suggestScripts, "code cancel": suggestScripts,
	"code run": suggestSnippets, "code templates": suggestSnippets, "code delete": suggestOwnSnippets,
}

// offerCompletions tells the shells what they cannot know, by the placeholder in each command's usage.
func offerCompletions(root *cobra.Command) {
	// Registering fails only for a flag that the command does not have.
	_ = root.RegisterFlagCompletionFunc(settings.Theme, func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return themes.Names(settings.ThemeFolder()), cobra.ShellCompDirectiveNoFileComp
	})
	for _, top := range root.Commands() {
		for _, command := range append([]*cobra.Command{top}, top.Commands()...) {
			_ = command.RegisterFlagCompletionFunc("project", suggester(suggestProjects).completeFlag)
			suggest, named := suggesters[top.Name()+" "+command.Name()]
			if !named {
				suggest = suggesters[top.Name()]
			}
			switch takes := strings.TrimPrefix(command.Use, command.Name()); {
			case suggest != nil && takes != "":
				command.ValidArgsFunction = suggest.completeArgument
			case strings.Contains(takes, "folder"):
				command.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
			case command.ValidArgs == nil && !strings.Contains(takes, "file"):
				command.ValidArgsFunction = cobra.NoFileCompletions
			}
		}
	}
}

const inOrderWithNoFiles = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder

func (suggest suggester) completeFlag(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return suggest.fitting(command, typed), inOrderWithNoFiles
}

func (suggest suggester) completeArgument(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 && !strings.Contains(command.Use, "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	fitting := slices.DeleteFunc(suggest.fitting(command, typed), func(given cobra.Completion) bool { return slices.Contains(args, given) })
	if !strings.Contains(command.Use, "file") {
		return fitting, inOrderWithNoFiles
	}
	if len(fitting) > 0 { // then the shell lists no files itself
		fitting = append(fitting, plainFiles(typed)...)
	}
	return fitting, cobra.ShellCompDirectiveDefault
}

// fitting returns the suggestions that start as typed. An id may be typed without its kind.
func (suggest suggester) fitting(command *cobra.Command, typed string) (fitting []cobra.Completion) {
	folder, err := folderOf(command, "cli")
	if err != nil || !folder.Used() { // looking would make a store
		return nil
	}
	visit := &owner.Visit{Folder: folder}
	all, _ := suggest(command.Context(), visit, command.Use) // the command itself will say what is wrong
	_ = visit.Leave()
	for _, completion := range all {
		if _, bare, _ := strings.Cut(completion, "-"); strings.Contains(command.Use, "<id") && !strings.HasPrefix(completion, typed) {
			completion = bare
		}
		if strings.HasPrefix(completion, typed) {
			fitting = append(fitting, completion)
		}
	}
	return fitting
}

// plainFiles lists the files of the working folder that start as typed.
func plainFiles(typed string) (names []cobra.Completion) {
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && name[0] != '.' && strings.HasPrefix(name, typed) && plain(name) {
			names = append(names, name)
		}
	}
	return names
}

// plain reports whether a name needs no quotes, and would not be taken for a flag.
func plain(name string) bool {
	return textual.CommandLine([]string{name}) == name && !strings.HasPrefix(name, "-")
}
