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
		Use: "redact [text]", Short: "Erase a text wherever it is stored, or records, after a preview", Args: cobra.MaximumNArgs(1),
		Long: "List every copy of a text in memory, runs and logs, whatever its case. With --yes, erase them for good,\n" +
			"and keep the text out of whatever is stored later.\n" +
			"The text - is read from stdin, which keeps it out of your shell's history.",
		Example: "  mimir-tui memory redact 'hunter2-staging'\n  pbpaste | mimir-tui memory redact - --yes\n  mimir-tui memory redact --id 12,13 --yes",
	}
	out, flags := outputOf(command), command.Flags()
	ids, yes := flags.StringSlice("id", nil, "records to remove, with their revisions and their content elsewhere"), flags.BoolP("yes", "y", false, "erase them")
	allowAgain := flags.Bool("allow-again", false, "let later writes hold the text, and keep no digest of it")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) (err error) {
		in := api.Redaction{Texts: args, Confirm: *yes, AllowAgain: *allowAgain}
		if len(args) == 1 && args[0] == "-" {
			in.Texts[0], err = readFileOrStdin("-")
		}
		if err == nil {
			in.Records, err = recordIDs(*ids)
		}
		if err != nil {
			return usage(err)
		}
		return redact(ctx, caller, in, out)
	})
	return command
}

func redact(ctx context.Context, caller op.Caller, in api.Redaction, out output) error {
	found, err := api.Redact.Call(ctx, caller, in)
	err = out.show(found, err, func() {
		var rows [][]string
		for _, c := range found.Copies {
			rows = append(rows, []string{c.Place(), c.Excerpt})
		}
		printTable(rows)
		if len(rows) > 0 {
			fmt.Println()
		}
		fmt.Println(format.RedactionLimits(found))
		if places := format.Count(len(found.Copies), "place"); found.Erased {
			fmt.Printf("\nErased from %s.\n", places)
		} else {
			fmt.Printf("\nFound in %s. Nothing was changed; --yes erases it for good.\n", places)
		}
	})
	if err == nil && found.Erased && len(found.Stuck) > 0 {
		return errors.New("it is still in " + format.Count(len(found.Stuck), "place") + " that cannot be rewritten")
	}
	return err
}

func scanCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "scan [number]...", Short: "Find likely keys and tokens in memory, runs and logs",
		Long:    "Find likely keys and tokens in memory, runs and logs. They are never printed whole.\nWith numbers from that list, or --redact for all of it, preview their redaction; --yes then erases them.",
		Example: "  mimir-tui memory scan\n  mimir-tui memory scan 1 3 --yes\n  mimir-tui memory scan --redact --yes",
	}
	out, flags := outputOf(command), command.Flags()
	all, yes := flags.Bool("redact", false, "redact all that is found"), flags.BoolP("yes", "y", false, "erase, in place of a preview")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		if *yes && !*all && len(args) == 0 {
			return usage(errors.New("say what --yes is to erase: numbers from the list, or --redact for all of it"))
		}
		scan, err := api.ScanForSecrets.Call(ctx, caller, op.None{})
		if err != nil {
			return err
		}
		in := api.Redaction{Confirm: *yes}
		if in.Texts, err = chosen(scan.Suspects, args, *all); err != nil {
			return usage(err)
		}
		if len(in.Texts) > 0 {
			return redact(ctx, caller, in, out)
		}
		for i := range scan.Suspects {
			scan.Suspects[i].Text = ""
		}
		return out.show(scan, nil, func() { printSuspects(scan.Suspects) })
	})
	return command
}

func chosen(suspects []api.Suspect, numbers []string, all bool) (texts []string, _ error) {
	byNumber := map[string]string{}
	for i, suspect := range suspects {
		if byNumber[fmt.Sprint(i+1)] = suspect.Text; all && len(numbers) == 0 {
			texts = append(texts, suspect.Text)
		}
	}
	for _, number := range numbers {
		if texts = append(texts, byNumber[number]); byNumber[number] == "" {
			return nil, fmt.Errorf("the scan's list has no number %s; run it with none to see the list", number)
		}
	}
	return texts, nil
}

func printSuspects(suspects []api.Suspect) {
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
	command := &cobra.Command{Use: "redactions", Short: "List when and where something was redacted", Args: cobra.NoArgs}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		audit, err := api.ListRedactions.Call(ctx, caller, api.Limit{Limit: 1000})
		return out.show(audit, err, func() {
			rows := [][]string{{"WHEN", "BY", "WHERE"}}
			for _, entry := range audit.Redactions {
				where := format.FirstPlaces(entry.Places)
				if !entry.Scrubbed {
					where += " (old bytes remain until Mimir next starts)"
				}
				rows = append(rows, []string{entry.At.Local().Format(time.DateTime), safe.Line(entry.Author), where})
			}
			printTable(rows)
		})
	})
	return command
}
