package cli

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/themes"
	"mimir/ui/format"
)

// longestTab bounds how long a shell hangs on an owner that does not answer.
const longestTab = 5 * time.Second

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
			case suggest != nil && takes != "" && !strings.HasPrefix(takes, " --"):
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
	// A shell lists files itself only when it is offered nothing, and only it can quote them.
	files := filesStarting(typed)
	if len(fitting) == 0 || typed != "" && slices.ContainsFunc(files, needsQuotes) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return append(fitting, slices.DeleteFunc(files, needsQuotes)...), cobra.ShellCompDirectiveDefault
}

// fitting returns the suggestions that start as typed. An id may be typed without its kind.
func (suggest suggester) fitting(command *cobra.Command, typed string) (fitting []cobra.Completion) {
	folder, err := folderOf(command, "cli")
	if err != nil || !folder.HasBeenUsed() { // looking would make a store
		return nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), longestTab)
	defer cancel()
	conn := &owner.OnDemandConn{Folder: folder}
	all, _ := suggest(ctx, conn, command.Use) // the command itself will say what is wrong
	_ = conn.Close()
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

// filesStarting lists the files and folders of the working folder that start as typed.
func filesStarting(typed string) (names []cobra.Completion) {
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && strings.HasPrefix(name, typed) {
			names = append(names, name+format.If(entry.IsDir(), "/"))
		}
	}
	return names
}

// bareWord is compiled on demand, since its classes are large and only a Tab needs it.
var bareWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_./@][\pL\pM\pN_./@+:-]*$`) })

// needsQuotes is also true of a name that is empty, or would be taken for a flag.
func needsQuotes(name string) bool { return !bareWord().MatchString(name) }
