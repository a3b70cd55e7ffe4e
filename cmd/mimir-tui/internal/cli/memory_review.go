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
	"mimir/ui/format"
)

func supersedeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "supersede <id>... <successor>",
		Short: "Have a note replace others, which then leave contexts and briefs",
		Args:  cobra.MinimumNArgs(2),
		Example: "  mimir-tui memory supersede 12 40    # 40 replaces 12\n" +
			"  mimir-tui memory restore 12         # undoes that",
		RunE: withStore(func(ctx context.Context, caller op.Caller, args []string) error {
			ids, err := recordIDs(args)
			if err != nil {
				return err
			}
			last := len(ids) - 1
			saved, err := api.SupersedeNotes.Call(ctx, caller, api.Succession{Notes: ids[:last], Successor: ids[last]})
			if err == nil {
				printSuperseded(saved)
			}
			return err
		}),
	}
}

func printSuperseded(saved api.Saved) {
	if saved.SupersededBy != 0 {
		printLine("It stays superseded by #%d; `mimir-tui memory restore %d` changes that.", saved.SupersededBy, saved.ID)
	}
	for _, id := range saved.Superseded {
		printLine("#%d supersedes #%d.", saved.ID, id)
	}
	for _, note := range saved.MayReplace {
		printLine("It may replace #%d, %s (%s). If so: mimir-tui memory supersede %[1]d %[4]d",
			note.ID, note.Title, note.UpdatedAt.Local().Format(time.DateOnly), saved.ID)
	}
}

func reviewMemoryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "review",
		Short: "List likely conflicts, near duplicates, and notes that name gone files or go unread",
		Args:  cobra.NoArgs,
	}
	var query api.ReviewQuery
	out := outputOf(command)
	command.Flags().StringVar(&query.Project, "project", "", "only this project (default: all)")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		review, err := api.ReviewMemory.Call(ctx, caller, query)
		for err == nil && review.Comparing { // each call waits a while
			review, err = api.ReviewMemory.Call(ctx, caller, query)
		}
		return show(out, review, err, printReview)
	})
	return command
}

func printReview(review api.Review) {
	if len(review.Items) == 0 {
		printLine("Nothing is up for review.")
		return
	}
	rows := [][]string{{"REASON", "NOTE", "NEWER", "PROJECT", "ABOUT"}}
	for _, item := range review.Items {
		newer := ""
		if item.Newer != nil {
			newer = fmt.Sprintf("#%d", item.Newer.ID)
		}
		about := format.Join(format.ReviewSubject(item), strings.Join(item.Files, ", "))
		rows = append(rows, []string{
			format.ReviewReason(item.Reason), fmt.Sprintf("#%d", item.Note.ID), newer, item.Note.Project, about,
		})
	}
	printTable(rows)
	if review.Cut {
		warn("there are more, which are listed as you resolve these in the console's Review tab")
	}
}

const whatRecallDoes = "Mimir can give each new session its project's pinned notes, and where the last\n" +
	"session left off, in at most 500 tokens."

func recallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:       "recall [on|off]",
		Short:     "Set whether new sessions are given their project's memory unasked, or show what they get",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"on", "off"},
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		var change api.OpeningRecallChange
		if len(args) > 0 {
			change.On = new(args[0] == "on")
		}
		recall, err := api.SetOpeningRecall.Call(ctx, caller, change)
		return show(out, recall, err, printRecall)
	})
	return command
}

func printRecall(recall api.OpeningRecall) {
	verb := "is"
	if recall.On {
		printLine("Recall is on.")
	} else {
		printLine("Recall is off; `mimir-tui memory recall on` turns it on.")
		verb = "would be"
	}
	if recall.Text == "" {
		printLine("A new session here %s given nothing yet: the project has no pinned note and no earlier session.", verb)
		return
	}
	printLine("A new session here %s given:", verb)
	printText("\n" + recall.Text)
}

// offerRecall offers the recall at a session's start, unless the operator has answered before.
func offerRecall(command *cobra.Command, mayAsk bool) error {
	if !mayAsk {
		warn("`mimir-tui memory recall on` gives new sessions their project's memory unasked.")
		return nil
	}
	var recall api.OpeningRecall
	call := func(change api.OpeningRecallChange) error {
		return withStore(func(ctx context.Context, caller op.Caller, _ []string) (err error) {
			recall, err = api.SetOpeningRecall.Call(ctx, caller, change)
			return err
		})(command, nil)
	}
	if err := call(api.OpeningRecallChange{}); err != nil || recall.WasAnswered {
		return err
	}

	isAccepted := askYesOrNo("\n" + whatRecallDoes + "\nTurn that on?")
	err := call(api.OpeningRecallChange{On: &isAccepted})
	return printIfOK(err, "`mimir-tui memory recall %s` changes that.", cmp.Or(format.If(isAccepted, "off"), "on"))
}
