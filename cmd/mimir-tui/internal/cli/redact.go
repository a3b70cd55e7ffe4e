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
			"and keep the text out of whatever is stored later.\n" +
			"The text - is read from stdin, which keeps it out of your shell's history.",
		Example: "  mimir-tui memory redact 'hunter2-staging'\n  pbpaste | mimir-tui memory redact - --yes\n" +
			"  mimir-tui memory redact --id 12,13 --yes",
	}
	out := outputOf(command)
	flags := command.Flags()
	ids := flags.StringSlice("id", nil, "records to remove, with their revisions and their content elsewhere")
	yes := flags.BoolP("yes", "y", false, "erase them")
	allowAgain := flags.Bool("allow-again", false, "let later writes hold the text, and keep no digest of it")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		redaction := api.Redaction{Texts: args, Confirm: *yes, AllowAgain: *allowAgain}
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
	err = show(out, found, err, printRedaction)
	if err == nil && found.Erased && len(found.Stuck) > 0 {
		return errors.New("it is still in " + format.Count(len(found.Stuck), "place") + " that cannot be rewritten")
	}
	return err
}

func printRedaction(found api.Copies) {
	var rows [][]string
	for _, c := range found.Copies {
		rows = append(rows, []string{c.Location(), c.Excerpt})
	}
	printTable(rows)
	if len(rows) > 0 {
		fmt.Println()
	}
	fmt.Println(format.RedactionLimits(found))
	places := format.Count(len(found.Copies), "place")
	if found.Erased {
		fmt.Printf("\nErased from %s.\n", places)
	} else {
		fmt.Printf("\nFound in %s. Nothing was changed; --yes erases it for good.\n", places)
	}
}

func scanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "scan [number]...",
		Short: "Find likely keys and tokens in memory, runs and logs",
		Long: "Find likely keys and tokens in memory, runs and logs. They are never printed whole.\n" +
			"With numbers from that list, or --redact for all of it, preview their redaction;\n" +
			"--yes then erases them.",
		Example: "  mimir-tui memory scan\n" +
			"  mimir-tui memory scan 1 3 --yes\n" +
			"  mimir-tui memory scan --redact --yes",
	}
	out := outputOf(command)
	flags := command.Flags()
	all := flags.Bool("redact", false, "redact all that is found")
	yes := flags.BoolP("yes", "y", false, "erase them, instead of showing a preview")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		if *yes && !*all && len(args) == 0 {
			return usageError(errors.New("say what --yes is to erase: numbers from the list, or --redact for all of it"))
		}
		scan, err := api.ScanForSecrets.Call(ctx, caller, op.None{})
		if err != nil {
			return err
		}
		redaction := api.Redaction{Confirm: *yes}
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
