// Package table reads the rows that a graph is run for, and writes them back with their results.
package table

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

const (
	// MaxRows is as many as a map takes.
	MaxRows = 10_000
	// MaxBytes bounds the file, and the rows as JSON.
	MaxBytes = 16 << 20
)

// Table is some rows. Each is an object of texts, unless it came from JSON.
type Table struct {
	Rows []any
	Form
	// Notices say what was left out.
	Notices []string
}

// Form is how the rows were saved, so that they can be written back alike. Its JSON is a stored format.
type Form struct {
	// Columns are the names in the header, as they were typed.
	Columns []string `json:"columns,omitempty"`
	// Separator is empty unless the rows came from a CSV or TSV file.
	Separator string `json:"separator,omitempty" layout:"structure"`
	// HasMark says that the file began with a byte-order mark, by which Excel knows its encoding.
	HasMark bool `json:"has_mark,omitempty"`
	// AreFiles says that each row is a file, whose content is not written back.
	AreFiles bool `json:"are_files,omitempty"`
}

func invalid(format string, args ...any) error {
	return op.Errorf(op.CodeInvalidParams, format, args...)
}

// Needs is what the run that the rows are for says about them.
type Needs struct {
	// IsSecret says which of a glob's files to leave out.
	IsSecret func(path string) bool
	// Suffices reports whether a row with these keys has all that the graph reads. That tells a header from a title.
	Suffices func(keys []string) bool
	// ReadByScripts has the keys that the graph's scripts seem to read. They only help to tell the header.
	ReadByScripts []string
}

// Read reads the file at a path, or else the files that the path matches as a glob. A relative path is taken from
// folder.
func Read(folder, path string, needs Needs) (t Table, err error) {
	name := path
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	info, statErr := os.Stat(path)
	switch {
	case statErr != nil && strings.ContainsAny(name, "*?[{"):
		t, err = readFiles(folder, name, needs.IsSecret)
	case statErr != nil:
		return t, invalid("%v", statErr)
	case info.IsDir():
		return t, invalid("%s is a folder; for each of its files, give a glob in quotes, as in '%s'",
			name, filepath.Join(name, "*"))
	default:
		t, err = readFile(path, name, needs)
	}

	switch {
	case err != nil:
		return t, err
	case len(t.Rows) == 0:
		return t, invalid("%s has no rows", name)
	case len(t.Rows) > MaxRows:
		return t, errTooManyRows(name)
	case jsonval.Measure(t.Rows, MaxBytes).Bytes > MaxBytes:
		return t, errTooLarge(name)
	}
	return t, nil
}

func errTooManyRows(name string) error {
	return op.Errorf(op.CodeTooLarge, "%s has over 10,000 rows, which is the limit of one run; split it", name)
}

func errTooLarge(name string) error {
	return op.Errorf(op.CodeTooLarge, "%s is over the limit of 16 MiB for the rows of one run; split it", name)
}

// spreadsheetExtensions are those of files that only a spreadsheet program can read.
var spreadsheetExtensions = []string{".xlsx", ".xls", ".ods", ".numbers"}

var startsAsJSON = regexp.MustCompile(`^\s*(\[\s*[\[{"\]]|\{\s*")`)

func readFile(path, name string, needs Needs) (Table, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if slices.Contains(spreadsheetExtensions, extension) {
		return Table{}, invalid("%s is a workbook; save its sheet as CSV", name)
	}
	file, err := os.Open(path)
	if err != nil {
		return Table{}, invalid("%v", err)
	}
	defer file.Close()
	text, err := api.ReadTextUpTo(name, file, MaxBytes)
	if err != nil {
		return Table{}, err
	}

	if slices.Contains(jsonExtensions, extension) || startsAsJSON.MatchString(text) && extension != ".csv" {
		return readJSON(text, name)
	}
	t, err := readSeparated(text, extension == ".tsv", needs)
	if err != nil {
		return t, op.Errorf(op.AsError(err, op.CodeInvalidParams).Code, "%s: %v", name, err)
	}
	start := make([]byte, len(byteOrderMark))
	_, _ = file.ReadAt(start, 0) // a pipe has none
	t.HasMark = string(start) == byteOrderMark
	return t, nil
}

const byteOrderMark = "\ufeff"

var jsonExtensions = []string{".json", ".jsonl", ".ndjson"}

// readJSON takes an array or JSON Lines.
func readJSON(text, name string) (Table, error) {
	list, err := api.JSONLines(text)
	if err != nil {
		return Table{}, invalid("%s is not valid JSON: %v", name, err)
	}
	if jsonval.MemoryOfJSON([]byte(list)) > 8*MaxBytes {
		return Table{}, errTooLarge(name)
	}
	value, err := jsonval.Decode([]byte(list))
	if err != nil {
		return Table{}, invalid("%s: %v", name, err)
	}
	rows, _ := value.([]any)
	if len(rows) != 1 {
		return Table{Rows: rows}, nil
	}
	if array, isArray := rows[0].([]any); isArray {
		return Table{Rows: array}, nil
	}
	members, _ := rows[0].(map[string]any)
	for key, member := range members {
		items, _ := member.([]any)
		if len(items) > 0 && isObject(items[0]) && strings.EqualFold(filepath.Ext(name), ".json") {
			return Table{}, invalid("%s is one object, with an array of objects at %q; if that array is the rows, "+
				"save it alone, and if the object is one row, put it in [ ]", name, key)
		}
	}
	return Table{Rows: rows}, nil
}

func isObject(value any) bool {
	_, is := value.(map[string]any)
	return is
}

// notInKey matches what a placeholder's name cannot have, and a dot, which would make a path of it.
var notInKey = regexp.MustCompile(`[^\p{L}\p{M}\p{N}_-]+`)

// keyOf returns the key under which a graph finds the cell of a column. at counts the columns from 0.
func keyOf(column string, at int) string {
	key := strings.Trim(notInKey.ReplaceAllString(column, "_"), "_-")
	first, _ := utf8.DecodeRuneInString(key)
	switch {
	case key == "":
		return fmt.Sprint("column_", at+1)
	case !unicode.IsLetter(first):
		return "_" + key
	}
	return key
}
