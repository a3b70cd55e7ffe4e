package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func redactCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "redact [text]",
		Short: "Erase a text wherever it is stored, or records, after a preview",
		Args:  cobra.MaximumNArgs(1),
		Long: "List every copy of a text in memory, runs and logs, whatever its case. With --yes, erase them for good,\n" +
			"and keep the text out of whatever is stored later. With --transcripts, also in your agents' own files.\n" +
			"The text - is read from stdin, which keeps it out of your shell's history.",
		Example: "  mimir-tui memory redact 'hunter2-staging'\n  pbpaste | mimir-tui memory redact - --transcripts --yes\n" +
			"  mimir-tui memory redact --id 12,13 --yes",
	}
	out := outputOf(command)
	flags := command.Flags()
	ids := flags.StringSlice("id", nil, "records to remove, with their revisions and their content elsewhere")
	yes := flags.BoolP("yes", "y", false, "erase them")
	allowAgain := flags.Bool("allow-again", false, "let later writes hold the text, and keep no digest of it")
	transcripts := flags.Bool("transcripts", false, "also your coding agents' transcripts and histories of prompts")
	command.RunE = withRedaction(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		redaction := api.Redaction{Texts: args, Confirm: *yes, AllowAgain: *allowAgain, Transcripts: *transcripts}
		if len(args) == 1 && args[0] == "-" {
			redaction.Texts[0], err = readFileOrStdin("-")
			if err != nil {
				return usageError(err)
			}
		}
		redaction.Records, err = recordIDs(*ids)
		if err != nil {
			return err
		}
		return redact(ctx, caller, redaction, out)
	})
	return command
}

func redact(ctx context.Context, caller op.Caller, redaction api.Redaction, out output) error {
	found, err := api.Redact.Call(ctx, caller, redaction)
	err = show(out, found, err, func(found api.Copies) { printRedaction(found, redaction.Transcripts) })
	stuck := len(found.Stuck)
	for _, file := range found.Transcripts {
		if redaction.Transcripts && file.Problem != "" {
			stuck++
		}
	}
	if err == nil && found.Erased && stuck > 0 {
		return errors.New("it is still in " + format.Count(stuck, "place") + " that cannot be rewritten")
	}
	return err
}

func printRedaction(found api.Copies, withTranscripts bool) {
	var rows [][]string
	for _, c := range found.Copies {
		rows = append(rows, []string{c.Location(), c.Excerpt})
	}
	printTable(rows)
	if len(rows) > 0 {
		fmt.Println()
	}
	printAgentCopies(found)
	fmt.Println(format.RedactionLimits(found))

	places := format.Count(len(found.Copies), "place")
	files := func(state api.FileState) string {
		return fmt.Sprintf("%d of your agents' files", format.CountFiles(found, state))
	}
	hasFiles := withTranscripts && len(found.Transcripts) > 0
	if found.Erased {
		fmt.Printf("\nErased from %s%s.\n", places, format.If(hasFiles, ", and from "+files(api.FileRewritten)))
	} else {
		fmt.Printf("\nFound in %s%s. Nothing was changed; --yes erases it for good.\n",
			places, format.If(hasFiles, ", and in "+files(api.FileHolds)))
	}
	switch {
	case format.CountFiles(found, api.FileWaits) > 0:
		printLine("It is still in %s, until their agents quit.", files(api.FileWaits))
	case found.HasUnsearched:
		printLine("Your agents' own transcripts were not searched; --transcripts includes them.")
	case !withTranscripts && len(found.Transcripts) > 0:
		printLine("It stays in %s, unless you add --transcripts.", files(api.FileHolds))
	}
}

func printAgentCopies(found api.Copies) {
	if len(found.Transcripts) == 0 {
		return
	}
	fmt.Println("In your agents' own files:")
	for _, file := range found.Transcripts {
		fmt.Println("  " + safe.Line(file.Path) + format.If(found.Erased, " ("+string(file.State)+")"))
		for _, note := range format.AgentCopyNotes(file) {
			fmt.Println("    " + note)
		}
	}
	fmt.Println()
}

// withRedaction is withStore for a command that may leave some of the agents' files waiting. It then makes sure that an
// owner runs, which rewrites them.
func withRedaction(act action) runFunc {
	return func(command *cobra.Command, args []string) error {
		err := withStore(act)(command, args)
		if !command.Flags().Changed("transcripts") || !command.Flags().Changed("yes") {
			return err
		}
		if history, _ := findTranscripts(command); len(history.Unredacted) == 0 { // an error has just been reported
			return err
		}
		return errors.Join(err, withOwner(awaitOwner)(command, nil))
	}
}

func awaitOwner(ctx context.Context, caller op.Caller, _ []string) error {
	_, err := api.GetStatus.Call(ctx, caller, op.None{})
	return err
}

func scanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "scan [number]...",
		Short: "Find likely keys and tokens in memory, runs, logs and transcripts",
		Long: "Find likely keys and tokens in memory, runs, logs and the transcripts that Mimir follows.\n" +
			"They are never printed whole. With numbers from that list, or --redact for all of it,\n" +
			"preview their redaction; --yes then erases them.",
		Example: "  mimir-tui memory scan\n" +
			"  mimir-tui memory scan 1 3 --yes\n" +
			"  mimir-tui memory scan --redact --yes",
	}
	out := outputOf(command)
	flags := command.Flags()
	all := flags.Bool("redact", false, "redact all that is found")
	yes := flags.BoolP("yes", "y", false, "erase them, instead of showing a preview")
	transcripts := flags.Bool("transcripts", false, "also your coding agents' own files, whether followed or not")
	command.RunE = withRedaction(func(ctx context.Context, caller op.Caller, args []string) error {
		if *yes && !*all && len(args) == 0 {
			return usageError(errors.New("say what --yes is to erase: numbers from the list, or --redact for all of it"))
		}
		scan, err := api.ScanForSecrets.Call(ctx, caller, api.Scan{Transcripts: *transcripts})
		if err != nil {
			return err
		}
		redaction := api.Redaction{Confirm: *yes, Transcripts: *transcripts}
		if redaction.Texts, err = chosenSecrets(scan.Suspects, args, *all); err != nil {
			return usageError(err)
		}
		if len(redaction.Texts) > 0 {
			return redact(ctx, caller, redaction, out)
		}
		for i := range scan.Suspects {
			scan.Suspects[i].Text = "" // not even --json prints a secret whole
		}
		return show(out, scan, nil, printSuspects)
	})
	return command
}

// chosenSecrets returns the texts that have the given numbers in the list. With all and no numbers, it returns each.
func chosenSecrets(suspects []api.Suspect, numbers []string, all bool) (texts []string, _ error) {
	byNumber := map[string]string{}
	for i, suspect := range suspects {
		byNumber[fmt.Sprint(i+1)] = suspect.Text
		if all && len(numbers) == 0 {
			texts = append(texts, suspect.Text)
		}
	}
	for _, number := range numbers {
		if byNumber[number] == "" {
			return nil, fmt.Errorf("the scan's list has no number %s; run it with none to see the list", number)
		}
		texts = append(texts, byNumber[number])
	}
	return texts, nil
}

func printSuspects(scan api.Suspects) {
	suspects := scan.Suspects
	for _, problem := range scan.Unreadable {
		warn("not scanned: " + problem)
	}
	if scan.HasUnsearched {
		warn("your agents' own transcripts were not scanned; --transcripts includes them")
	}
	if len(suspects) == 0 {
		fmt.Println("Nothing looks like a key or a token.")
		return
	}
	rows := [][]string{{"", "LOOKS LIKE", "TEXT", "WHERE"}}
	for i, suspect := range suspects {
		rows = append(rows, []string{fmt.Sprint(i + 1), suspect.Rule, suspect.Hint, format.FirstPlaces(suspect.Places)})
	}
	printTable(rows)
	fmt.Println("\n`mimir-tui memory scan --redact` previews the redaction of all, and `memory scan 1` that of one.")
}

func auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "redactions",
		Short: "List when and where something was redacted",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		audit, err := api.ListRedactions.Call(ctx, caller, api.Limit{Limit: 1000})
		return show(out, audit, err, printRedactions)
	})
	return command
}

func printRedactions(audit api.Audit) {
	rows := [][]string{{"WHEN", "BY", "WHERE"}}
	for _, entry := range audit.Redactions {
		where := format.FirstPlaces(entry.Places)
		if !entry.Scrubbed {
			where += " (old bytes remain until Mimir next starts)"
		}
		rows = append(rows, []string{entry.At.Local().Format(time.DateTime), safe.Line(entry.Author), where})
	}
	printTable(rows)
}
