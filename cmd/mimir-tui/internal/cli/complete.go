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

// completionTimeout bounds how long a shell hangs on an owner that does not answer.
const completionTimeout = 5 * time.Second

// suggesters says what a command's argument can be, by the command's path or else by the name of its group.
var suggesters = map[string]suggester{
	"run":             suggestGraphs,
	"graphs":          suggestGraphs,
	"graphs new":      nil,
	"graphs demote":   suggestPromoted,
	"runs":            suggestRuns,
	"approvals":       suggestApprovals,
	"sessions":        suggestSessions,
	"sessions start":  nil,
	"sessions search": nil,
	"memory merge":    suggestProjects,
	"code show":       suggestScripts,
	"code replay":     suggestScripts,
	"code cancel":     suggestScripts,
	"code run":        suggestScriptTemplates,
	"code templates":  suggestScriptTemplates,
	"code delete":     suggestOwnScriptTemplates,
}

// offerCompletions tells shells how to complete the arguments and flag values of every command.
func offerCompletions(root *cobra.Command) {
	// Registering fails only for a flag that the command does not have.
	_ = root.RegisterFlagCompletionFunc(settings.Theme, completeTheme)
	for _, top := range root.Commands() {
		for _, command := range append([]*cobra.Command{top}, top.Commands()...) {
			_ = command.RegisterFlagCompletionFunc("project", suggester(suggestProjects).completeFlag)
			suggest, hasOwn := suggesters[pathOf(command)]
			if !hasOwn {
				suggest = suggesters[top.Name()]
			}
			offerArguments(command, suggest)
		}
	}
}

// offerArguments chooses a command's completion by the placeholders in its usage line. The suggester may be nil.
func offerArguments(command *cobra.Command, suggest suggester) {
	placeholders := strings.TrimPrefix(command.Use, command.Name())
	switch {
	case suggest != nil && placeholders != "" && !strings.HasPrefix(placeholders, " --"):
		command.ValidArgsFunction = suggest.completeArgument
	case strings.Contains(placeholders, "folder") && !strings.Contains(placeholders, "file"):
		command.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case command.ValidArgs == nil && !strings.Contains(placeholders, "file"):
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
}

func completeTheme(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return themes.Names(settings.ThemeFolder()), cobra.ShellCompDirectiveNoFileComp
}

const inOrderWithNoFiles = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder

func (suggest suggester) completeFlag(
	command *cobra.Command, _ []string, typed string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	return suggest.matching(command, typed), inOrderWithNoFiles
}

func (suggest suggester) completeArgument(
	command *cobra.Command, args []string, typed string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 && !strings.Contains(command.Use, "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	isGivenAlready := func(completion cobra.Completion) bool { return slices.Contains(args, completion) }
	matches := slices.DeleteFunc(suggest.matching(command, typed), isGivenAlready)
	if !strings.Contains(command.Use, "file") {
		return matches, inOrderWithNoFiles
	}

	// A shell lists files itself only when it is offered nothing, and only the shell can quote their names.
	files := filesStarting(typed)
	if len(matches) == 0 || (typed != "" && slices.ContainsFunc(files, needsQuotes)) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return append(matches, slices.DeleteFunc(files, needsQuotes)...), cobra.ShellCompDirectiveDefault
}

// matching returns the suggestions that start as typed. An id may be typed without its prefix, such as run-.
func (suggest suggester) matching(command *cobra.Command, typed string) (matches []cobra.Completion) {
	folder, err := folderOf(command, "cli")
	if err != nil || !folder.HasBeenUsed() { // opening the store would create it
		return nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	conn := &owner.OnDemandConn{Folder: folder}
	suggestions, _ := suggest(ctx, conn, command.Use) // the command itself will say what is wrong
	_ = conn.Close()

	takesID := strings.Contains(command.Use, "<id")
	for _, suggestion := range suggestions {
		if takesID && !strings.HasPrefix(suggestion, typed) {
			_, suggestion, _ = strings.Cut(suggestion, "-")
		}
		if strings.HasPrefix(suggestion, typed) {
			matches = append(matches, suggestion)
		}
	}
	return matches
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

// bareWord is compiled on demand, since its classes are large and only completion needs it.
var bareWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\pL\pN_./@][\pL\pM\pN_./@+:-]*$`)
})

// needsQuotes is also true of a name that is empty, or would be taken for a flag.
func needsQuotes(name string) bool { return !bareWord().MatchString(name) }
