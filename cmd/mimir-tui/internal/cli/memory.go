package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func memoryCommand() *cobra.Command {
	return group("memory", "Search, save, import and redact what agents remember",
		searchCommand(), showRecordCommand(), saveCommand(),
		changeCommand(api.Pin, "Keep notes at the top of what agents recall"),
		changeCommand(api.Unpin, "Undo pin"),
		changeCommand(api.Delete, "Hide records from agents, until they are restored"), restoreCommand(),
		supersedeCommand(), reviewMemoryCommand(), recallCommand(),
		changeCommand(api.Unlock, "Release the locks that agents hold on records"),
		redactCommand(), scanCommand(), auditCommand(), importCommand(), exportMemoryCommand(),
		projectsCommand(), mergeCommand(), captureCommand())
}

func checkScope(scope string) error {
	if scope != "" && !slices.Contains(api.Scopes(), strings.ToLower(scope)) {
		return usageError(fmt.Errorf("--scope must be one of %s, not %q", strings.Join(api.Scopes(), ", "), scope))
	}
	return nil
}

func searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "search [question]",
		Short: "Find notes, best first, or with no question list the latest",
		Example: "  mimir-tui memory search why did we choose JWT\n" +
			"  mimir-tui memory search '\"connection pool\"' --project harbor-api",
	}
	var search api.Search
	out := outputOf(command)
	flags := command.Flags()
	flags.StringVar(&search.Project, "project", "", "only this project (default: all)")
	flags.StringVar(&search.Type, "type", "", "only this type")
	flags.StringVar(&search.Scope, "scope", "", "only this scope: "+strings.Join(api.Scopes(), ", "))
	flags.BoolVar(&search.Prompts, "prompts", false, "search the captured prompts")
	flags.BoolVar(&search.Files, "files", false, "search the files of the indexed folders")
	flags.BoolVar(&search.Deleted, "deleted", false, "search what was deleted")
	flags.BoolVar(&search.Superseded, "superseded", false, "search the notes that others have replaced")
	command.MarkFlagsMutuallyExclusive("files", "deleted", "superseded")
	flags.StringVar(&search.Author, "author", "", "only what this author wrote last, such as claude-code")
	olderThan := flags.String("older-than", "", "only what last changed before this `age`, such as 90d")
	newerThan := flags.String("newer-than", "", "only what changed within this `age`, such as 2w")
	flags.StringVar((*string)(&search.Order), "sort", "", "with no question: newest, oldest, unread, title or author")
	flags.IntVar(&search.Offset, "offset", 0, "with no question, how many records to skip")
	flags.IntVar(&search.Limit, "limit", 10, "how many results to show")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		if err := checkScope(search.Scope); err != nil {
			return err
		}
		if search.OlderThan, err = optionalAge("older-than", *olderThan); err != nil {
			return err
		}
		if search.NewerThan, err = optionalAge("newer-than", *newerThan); err != nil {
			return err
		}
		search.Query = strings.Join(args, " ")
		if search.Query != "" && (search.Order != "" || search.Offset != 0) {
			return usageError(errors.New("the hits for a question come best first; leave out --sort and --offset"))
		}
		found, err := api.SearchMemory.Call(ctx, caller, search)
		return show(out, found, err, printHits)
	})
	return command
}

// optionalAge reads a flag's age, which is zero if the flag was not given.
func optionalAge(flag, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	age, err := parseAge(flag, text)
	return age, usageError(err)
}

func printHits(found api.Found) {
	for _, hit := range found.Hits {
		printHit(hit)
	}
	if found.Caveat != "" {
		warn(found.Caveat)
	}
	if len(found.Hits) == 0 {
		fmt.Println(safe.Line("Nothing was found." + format.HitsElsewhere(found)))
	}
}

func printHit(hit api.Hit) {
	updated := hit.UpdatedAt.Local().Format(time.DateTime)
	scope := format.If(hit.Scope != "", "scope "+hit.Scope)
	origin := format.Join(format.RecordKind(hit.Record), hit.Project, scope, updated)
	if hit.Chunk != nil {
		origin = fmt.Sprintf("%s:%d-%d", hit.Name, hit.Chunk.FirstLine, hit.Chunk.LastLine)
	}
	printLine("#%d %s", hit.ID, hit.Title)
	fmt.Printf("    %s\n    %s\n", safe.Line(hit.Snippet), safe.Line(origin))
	if staleness := hit.Staleness(time.Local); staleness != "" {
		fmt.Printf("    This note is %s.\n", staleness)
	}
}

func recordIDs(args []string) (ids []int64, _ error) {
	for _, arg := range args {
		id, err := strconv.ParseInt(strings.TrimPrefix(arg, "#"), 10, 64)
		if err != nil {
			return nil, usageError(fmt.Errorf(
				"%q is not the id of a record, which is a number; `mimir-tui memory search` shows them", arg))
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func showRecordCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show <id>",
		Short: "Print a record with its origin and its revisions",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		ids, err := recordIDs(args)
		if err != nil {
			return err
		}
		record, err := api.GetRecord.Call(ctx, caller, api.RecordRef{ID: ids[0]})
		return show(out, record, err, printRecord)
	})
	return command
}

func printRecord(record api.RecordDetail) {
	heading := []string{fmt.Sprintf("#%d", record.ID), cmp.Or(record.Title, string(record.Kind))}
	printFacts(append([][]string{heading}, format.RecordFacts(record.Record)...))
	printFacts([][]string{{"Lock", format.LockLabel(record.Lock)}})
	printText("\n" + record.Content)
	if record.Kind != api.KindFile {
		printFacts(format.Properties(record.Properties))
	}
	for _, link := range record.Links {
		fmt.Println(format.LinkLabel(record.ID, link))
	}
	if len(record.Readers) > 0 {
		printText("\n── Who was told\n" + format.Lines(record.Readers, format.ReaderLabel))
	}
	for _, old := range record.Revisions {
		label := safe.Line(format.RevisionLabel(old))
		printText(fmt.Sprintf("\n── %s: %s\n%s", label, safe.Line(old.Title), old.Content))
	}
}

func saveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "save <title> [content]",
		Short: "Save a note",
		Args:  cobra.RangeArgs(1, 2),
		Example: "  mimir-tui memory save 'Staging is in eu-west' 'It moved in March.' --type config\n" +
			"  mimir-tui memory save 'Release steps' --file RELEASING.md",
	}
	var draft api.Draft
	out := outputOf(command)
	flags := command.Flags()
	file := flags.String("file", "", "read the content from a file; - is stdin")
	flags.StringVar(&draft.Type, "type", "", "such as decision, bugfix or config (default manual)")
	flags.StringVar(&draft.Project, "project", "", "its project (default: that of the working folder)")
	flags.StringVar(&draft.Scope, "scope", "", strings.Join(api.Scopes(), ", ")+" (default project)")
	flags.StringVar(&draft.Topic, "topic", "", "a topic key; a later save with the same key revises this note")
	flags.Int64SliceVar(&draft.Supersedes, "supersedes", nil, "the `ids` of the notes that this one replaces")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		draft.Title = args[0]
		draft.Content, err = noteContent(args[1:], *file)
		if err != nil {
			return usageError(err)
		}
		if err := checkScope(draft.Scope); err != nil {
			return err
		}

		saved, err := api.SaveNote.Call(ctx, caller, draft)
		if err == nil && saved.Warning != "" {
			warn(saved.Warning)
		}
		return show(out, saved, err, printSavedNote)
	})
	return command
}

func printSavedNote(saved api.Saved) {
	printLine("Saved #%d (%s).", saved.ID, format.Join(string(saved.Outcome), saved.Project))
	printSuperseded(saved)
}

// noteContent returns a note's content, from the argument after its title or else from a file.
func noteContent(afterTitle []string, file string) (string, error) {
	hasArgument := len(afterTitle) > 0
	hasFile := file != ""
	if hasArgument == hasFile {
		return "", errors.New("give the content once: after the title, or with --file")
	}
	if hasArgument && afterTitle[0] != "-" {
		return afterTitle[0], nil
	}

	text, err := readFileOrStdin(cmp.Or(file, "-"))
	if op.HasCode(err, op.CodeTooLarge) {
		return "", errors.New("the content is over the limit of 1 MiB; split it into several notes")
	}
	return text, err
}

func changeCommand(action api.RecordAction, short string) *cobra.Command {
	return &cobra.Command{
		Use:   string(action) + " <id>...",
		Short: short,
		Args:  cobra.MinimumNArgs(1),
		RunE: withStore(func(ctx context.Context, caller op.Caller, args []string) error {
			return changeRecords(ctx, caller, args, action, "record")
		}),
	}
}

// changeRecords applies an action to the records in args. The noun names what the action counts.
func changeRecords(ctx context.Context, caller op.Caller, args []string, action api.RecordAction, noun string) error {
	ids, err := recordIDs(args)
	if err != nil {
		return err
	}
	changed, err := api.ChangeRecords.Call(ctx, caller, api.RecordChange{IDs: ids, Action: action})
	return printIfOK(err, "%s %s.", format.Count(changed.Count, noun), action.Done())
}

func restoreCommand() *cobra.Command {
	command := changeCommand(api.Restore, "Undo delete or supersede")
	all := command.Flags().Bool("all", false, "also restore all that the same call deleted, such as a memory_clear")
	links := command.Flags().Bool("links", false,
		"restore its links that were deleted last, with any that the same call deleted")
	command.MarkFlagsMutuallyExclusive("all", "links")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		switch {
		case *all:
			return changeRecords(ctx, caller, args, api.RestoreAll, "record")
		case *links:
			return changeRecords(ctx, caller, args, api.Relink, "link")
		}
		return changeRecords(ctx, caller, args, api.Restore, "record")
	})
	return command
}
