package table

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// Format is a kind of file to write rows to.
type Format string

// The formats, by their usual extensions.
const (
	CSV       Format = ".csv"
	TSV       Format = ".tsv"
	JSON      Format = ".json"
	JSONLines Format = ".jsonl"
)

// FormatOf tells a format from the name of a file.
func FormatOf(path string) (Format, error) {
	format := Format(strings.ToLower(filepath.Ext(path)))
	if format == ".ndjson" {
		return JSONLines, nil
	}
	if !slices.Contains([]Format{CSV, TSV, JSON, JSONLines}, format) {
		return "", invalid("the name of the output must end in .csv, .tsv, .json or .jsonl, and %s does not",
			filepath.Base(path))
	}
	return format, nil
}

// OwnFormat returns the format that is most like the one the rows came in.
func (f Form) OwnFormat() Format {
	switch f.Separator {
	case "":
		return JSONLines
	case "\t":
		return TSV
	}
	return CSV
}

// Outcome is what became of one row.
type Outcome struct {
	Result any
	// Error is empty if the row completed.
	Error string
}

// Outcomes returns the outcome of the row at an index. It may be called for a row more than once, so that the results
// need not all be in memory.
type Outcomes func(at int) Outcome

// Write writes the rows with their results and errors.
func (t Table) Write(to io.Writer, format Format, outcomes Outcomes) error {
	buffered := bufio.NewWriter(to)
	if format == CSV || format == TSV {
		t.writeSeparated(buffered, format, outcomes)
	} else {
		t.writeJSON(buffered, format, outcomes)
	}
	return buffered.Flush() // which reports any write that failed
}

// valueColumn holds a row that is not an object.
const valueColumn = "input"

// columns returns the header, and the key of each of its columns.
func (t Table) columns() (names, keys []string) {
	for at, column := range t.Columns {
		keys = append(keys, keyOf(column, at))
	}
	if t.Columns != nil {
		return t.Columns, keys
	}
	found := map[string]bool{}
	for _, row := range t.Rows {
		for key := range membersOf(row) {
			found[key] = true
		}
	}
	keys = slices.Sorted(maps.Keys(found))
	return keys, keys
}

func membersOf(row any) map[string]any {
	if members, isObject := row.(map[string]any); isObject {
		return members
	}
	return map[string]any{valueColumn: row}
}

// unusedName keeps a new column from taking the name of one of the rows' own, as when an output is read again.
func unusedName(wanted string, columns []string) string {
	name := wanted
	isTaken := func(column string) bool {
		return strings.EqualFold(column, name) || strings.HasPrefix(column, name+".")
	}
	for number := 2; slices.ContainsFunc(columns, isTaken); number++ {
		name = fmt.Sprint(wanted, "_", number)
	}
	return name
}

func (t Table) writeJSON(to *bufio.Writer, format Format, outcomes Outcomes) {
	names, keys := t.columns()
	resultName := unusedName("result", names)
	errorName := unusedName("error", names)
	for at, row := range t.Rows {
		var members []string
		add := func(name string, value any) {
			members = append(members, string(jsonval.Encode(name))+":"+string(jsonval.Encode(value)))
		}
		for i, key := range keys {
			if value, isGiven := membersOf(row)[key]; isGiven {
				add(cmp.Or(names[i], key), value)
			}
		}
		outcome := outcomes(at)
		add(resultName, outcome.Result)
		if outcome.Error == "" {
			add(errorName, nil)
		} else {
			add(errorName, outcome.Error)
		}

		line := "{" + strings.Join(members, ",") + "}"
		switch {
		case format == JSONLines:
			line += "\n"
		case at == 0:
			line = "[\n" + line
		default:
			line = ",\n" + line
		}
		_, _ = to.WriteString(line)
	}
	if format == JSON {
		_, _ = to.WriteString("\n]\n")
	}
}

// resultMembers returns the names of the results' members, if every result is an object and they have few enough.
func (t Table) resultMembers(outcomes Outcomes) []string {
	const maxColumns = 100
	found := map[string]bool{}
	for at := range t.Rows {
		outcome := outcomes(at)
		members, isObject := outcome.Result.(map[string]any)
		if !isObject && outcome.Error == "" || len(found) > maxColumns {
			return nil
		}
		for name := range members {
			found[name] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (t Table) writeSeparated(to *bufio.Writer, format Format, outcomes Outcomes) {
	if t.HasMark {
		_, _ = to.WriteString(byteOrderMark)
	}
	writer := csv.NewWriter(to)
	defer writer.Flush()
	if format == TSV {
		writer.Comma = '\t'
	} else if t.OwnFormat() == CSV {
		writer.Comma = []rune(t.Separator)[0]
	}

	names, keys := t.columns()
	members := t.resultMembers(outcomes)
	resultName := unusedName("result", names)
	var header []string
	for _, name := range names {
		header = append(header, t.ownCell(name))
	}
	for _, member := range members {
		header = append(header, resultName+"."+member)
	}
	if members == nil {
		header = append(header, resultName)
	}
	_ = writer.Write(append(header, unusedName("error", names)))

	for at, row := range t.Rows {
		var cells []string
		for _, key := range keys {
			cells = append(cells, t.ownCell(membersOf(row)[key]))
		}
		outcome := outcomes(at)
		for _, name := range members {
			member, _ := jsonval.Member(outcome.Result, name)
			cells = append(cells, textCell(member))
		}
		if members == nil {
			cells = append(cells, textCell(outcome.Result))
		}
		_ = writer.Write(append(cells, textCell(outcome.Error)))
	}
}

// ownCell returns a cell of the rows as it was typed, if they came from a spreadsheet.
func (t Table) ownCell(value any) string {
	if text, isText := value.(string); isText && t.Separator != "" {
		return text
	}
	return textCell(value)
}

var (
	formulaStart = regexp.MustCompile(`^[\s\p{Z}]*[=+\-@＝＋－＠]|^[\t\r]`)
	plainNumber  = regexp.MustCompile(`^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$`)
)

// textCell returns a value as a cell that a spreadsheet shows, and does not compute.
func textCell(value any) string {
	if value == nil {
		return ""
	}
	text := jsonval.Text(value)
	if formulaStart.MatchString(text) && !plainNumber.MatchString(text) {
		return "'" + text
	}
	return text
}
