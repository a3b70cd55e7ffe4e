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

// output is a command's --json flag.
type output struct{ json *bool }

// outputOf gives a command the --json flag.
func outputOf(command *cobra.Command) output {
	return output{json: command.Flags().Bool("json", false, "print JSON")}
}

// show prints the result of a call: as JSON with --json, and otherwise with printForPeople.
// If the call failed, show prints nothing and returns the call's error.
func show[T any](out output, result T, callErr error, printForPeople func(T)) error {
	if callErr != nil {
		return callErr
	}
	if !*out.json {
		printForPeople(result)
		return nil
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// printIfOK prints a line that says what a call did, unless the call failed. It returns the call's error.
func printIfOK(callErr error, format string, args ...any) error {
	if callErr == nil {
		printLine(format, args...)
	}
	return callErr
}

// printText prints a text unchanged to a pipe. For a terminal it removes control characters, since a model may
// have written the text.
func printText(text string) {
	if term.IsTerminal(os.Stdout.Fd()) {
		text = safe.Text(text)
	}
	fmt.Println(text)
}

// printTable aligns rows in columns. A cell keeps its leading spaces.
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

// printFacts prints rows of a label and a value, and leaves out the rows with no value.
func printFacts(rows [][]string) {
	printTable(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// printLine prints one line that is safe for a terminal.
func printLine(format string, args ...any) { fmt.Println(safe.Line(fmt.Sprintf(format, args...))) }
