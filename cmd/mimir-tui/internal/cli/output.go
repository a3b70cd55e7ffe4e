package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/ui/safe"
)

// output prints a command's result for people, or as JSON.
type output struct{ json *bool }

func outputOf(command *cobra.Command) output {
	return output{command.Flags().Bool("json", false, "print JSON")}
}

func (o output) show(value any, err error, forPeople func()) error {
	switch {
	case err != nil:
		return err
	case *o.json:
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	forPeople()
	return nil
}

// confirm says what was done, unless it failed.
func confirm(err error, format string, args ...any) error {
	if err == nil {
		fmt.Println(safe.Line(fmt.Sprintf(format, args...)))
	}
	return err
}

// printText gives a pipe the text whole. A terminal must not act on what a model wrote.
func printText(text string) {
	if term.IsTerminal(os.Stdout.Fd()) {
		text = safe.Text(text)
	}
	fmt.Println(text)
}

func printTable(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			indent := cell[:len(cell)-len(strings.TrimLeft(cell, " "))]
			_, _ = fmt.Fprint(table, indent, safe.Line(cell), "\t") // it writes to memory
		}
		_, _ = fmt.Fprintln(table)
	}
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Println(strings.TrimRight(line, " \n"))
	}
}

// printFacts prints the labels that have a value.
func printFacts(rows [][]string) {
	printTable(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// group is a command that only holds others, and refuses a name that it lacks.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(members...)
	return command
}

// printLine prints one line that is safe for a terminal.
func printLine(format string, args ...any) { fmt.Println(safe.Line(fmt.Sprintf(format, args...))) }
