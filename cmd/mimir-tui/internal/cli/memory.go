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
		changeCommand(api.Pin, "Keep notes at the top of what agents recall"), changeCommand(api.Unpin, "Undo pin"),
		changeCommand(api.Delete, "Hide records from agents, until they are restored"), restoreCommand(),
		changeCommand(api.Unlock, "Release the locks that agents hold on records"),
		redactCommand(), scanCommand(), auditCommand(), importCommand(), exportMemoryCommand(), projectsCommand(), mergeCommand(), captureCommand())
}

func checkScope(scope string) error {
	if scope != "" && !slices.Contains(api.Scopes(), strings.ToLower(scope)) {
		return usage(fmt.Errorf("--scope must be one of %s, not %q", strings.Join(api.Scopes(), ", "), scope))
	}
	return nil
}

func searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "search [question]", Short: "Find notes, best first, or with no question list the latest",
		Example: "  mimir-tui memory search why did we choose JWT\n  mimir-tui memory search '\"connection pool\"' --project harbor-api",
	}
	var in api.Search
	out, flags := outputOf(command), command.Flags()
	flags.StringVar(&in.Project, "project", "", "only this project (default: all)")
	flags.StringVar(&in.Type, "type", "", "only this type")
	flags.StringVar(&in.Scope, "scope", "", "only this scope: "+strings.Join(api.Scopes(), ", "))
	flags.BoolVar(&in.Prompts, "prompts", false, "search the captured prompts")
	flags.BoolVar(&in.Files, "files", false, "search the files of the indexed folders")
	flags.BoolVar(&in.Deleted, "deleted", false, "search what was deleted")
	command.MarkFlagsMutuallyExclusive("files", "deleted")
	flags.IntVar(&in.Limit, "limit", 10, "how many")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		if err := checkScope(in.Scope); err != nil {
			return err
		}
		in.Query = strings.Join(args, " ")
		found, err := api.SearchMemory.Call(ctx, caller, in)
		return out.show(found, err, func() {
			for _, hit := range found.Hits {
				printHit(hit)
			}
			if found.Caveat != "" {
				warn(found.Caveat)
			}
			if len(found.Hits) == 0 {
				fmt.Println(safe.Line("Nothing was found." + format.HitsElsewhere(found)))
			}
		})
	})
	return command
}

func printHit(hit api.Hit) {
	origin := format.Join(format.RecordKind(hit.Record), hit.Project, hit.Scope, hit.UpdatedAt.Local().Format(time.DateTime))
	if hit.Chunk != nil {
		origin = fmt.Sprintf("%s:%d-%d", hit.Name, hit.Chunk.FirstLine, hit.Chunk.LastLine)
	}
	fmt.Printf("%s\n    %s\n    %s\n", safe.Line(fmt.Sprintf("#%d %s", hit.ID, hit.Title)), safe.Line(hit.Snippet), safe.Line(origin))
}

func recordIDs(args []string) (ids []int64, _ error) {
	for _, arg := range args {
		id, err := strconv.ParseInt(strings.TrimPrefix(arg, "#"), 10, 64)
		if err != nil {
			return nil, usage(fmt.Errorf("%q is not the id of a record, which is a number; `mimir-tui memory search` shows them", arg))
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func showRecordCommand() *cobra.Command {
	command := &cobra.Command{Use: "show <id>", Short: "Print a record with its origin and its revisions", Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		ids, err := recordIDs(args)
		if err != nil {
			return err
		}
		r, err := api.GetRecord.Call(ctx, caller, api.RecordRef{ID: ids[0]})
		return out.show(r, err, func() {
			printFacts(append([][]string{{fmt.Sprintf("#%d", r.ID), cmp.Or(r.Title, string(r.Kind))}}, format.RecordFacts(r.Record)...))
			printFacts([][]string{{"Lock", format.LockLabel(r.Lock)}})
			printText("\n" + r.Content)
			if r.Kind != api.KindFile {
				printFacts(format.Properties(r.Properties))
			}
			for _, link := range r.Links {
				fmt.Println(format.LinkLabel(r.ID, link))
			}
			for _, old := range r.Revisions {
				printText(fmt.Sprintf("\n── %s: %s\n%s", safe.Line(format.RevisionLabel(old)), safe.Line(old.Title), old.Content))
			}
		})
	})
	return command
}

func saveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "save <title> [content]", Short: "Save a note", Args: cobra.RangeArgs(1, 2),
		Example: "  mimir-tui memory save 'Staging is in eu-west' 'It moved in March.' --type config\n  mimir-tui memory save 'Release steps' --file RELEASING.md",
	}
	var draft api.Draft
	out, flags := outputOf(command), command.Flags()
	file := flags.String("file", "", "read the content from a file; - is stdin")
	flags.StringVar(&draft.Type, "type", "", "such as decision, bugfix or config (default manual)")
	flags.StringVar(&draft.Project, "project", "", "its project (default: that of the working folder)")
	flags.StringVar(&draft.Scope, "scope", "", strings.Join(api.Scopes(), ", ")+" (default project)")
	flags.StringVar(&draft.Topic, "topic", "", "a key under which a later save revises it")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		switch draft.Title = args[0]; {
		case (len(args) == 2) == (*file != ""):
			err = errors.New("give the content once: after the title, or with --file")
		case len(args) == 2 && args[1] != "-":
			draft.Content = args[1]
		default:
			draft.Content, err = readNote(cmp.Or(*file, "-"))
		}
		if err := cmp.Or(usage(err), checkScope(draft.Scope)); err != nil {
			return err
		}
		saved, err := api.SaveNote.Call(ctx, caller, draft)
		if err == nil && saved.Warning != "" {
			warn(saved.Warning)
		}
		return out.show(saved, err, func() {
			fmt.Println(safe.Line(fmt.Sprintf("Saved #%d (%s).", saved.ID, format.Join(string(saved.Outcome), saved.Project))))
		})
	})
	return command
}

func readNote(file string) (string, error) {
	text, err := readFileOrStdin(file)
	if op.HasCode(err, op.CodeTooLarge) {
		return "", errors.New("the content is over the limit of 1 MiB; split it into several notes")
	}
	return text, err
}

func changeCommand(action api.Action, short string) *cobra.Command {
	return &cobra.Command{
		Use: string(action) + " <id>...", Short: short, Args: cobra.MinimumNArgs(1),
		RunE: looking(func(ctx context.Context, caller op.Caller, args []string) error {
			return change(ctx, caller, args, action, "record")
		}),
	}
}

func change(ctx context.Context, caller op.Caller, args []string, action api.Action, thing string) error {
	ids, err := recordIDs(args)
	if err != nil {
		return err
	}
	changed, err := api.ChangeRecords.Call(ctx, caller, api.RecordChange{IDs: ids, Action: action})
	return confirm(err, "%s %s.", format.Count(changed.Count, thing), action.Done())
}

func restoreCommand() *cobra.Command {
	command := changeCommand(api.Restore, "Undo delete")
	all := command.Flags().Bool("all", false, "also restore all that the same call deleted, such as a memory_clear")
	links := command.Flags().Bool("links", false, "restore its links that were deleted last, with any that the same call deleted")
	command.MarkFlagsMutuallyExclusive("all", "links")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		switch {
		case *all:
			return change(ctx, caller, args, api.RestoreAll, "record")
		case *links:
			return change(ctx, caller, args, api.Relink, "link")
		}
		return change(ctx, caller, args, api.Restore, "record")
	})
	return command
}
