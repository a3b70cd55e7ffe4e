// Package tomledit changes one key or one table of a TOML file that a person maintains, and keeps the rest of the
// text as it is, comments included.
//
// It edits lines and not a syntax tree. So it parses the text before and after each edit, and refuses an edit that
// would have changed any other value.
package tomledit

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"mimir/engine/jsonval"
)

// Table is a parsed TOML table.
type Table = map[string]any

// ErrLayout means that the text is valid, but is written in a way that this package cannot edit safely.
var ErrLayout = errors.New("the value is written in a form that Mimir cannot edit")

// SyntaxError is an error at a line of a text.
type SyntaxError struct {
	Line int
	Err  error
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *SyntaxError) Unwrap() error { return e.Err }

// Parse returns the top-level table of a text. The error is a *SyntaxError if the line is known.
func Parse(text string) (Table, error) {
	document := Table{}
	err := toml.Unmarshal([]byte(text), &document)
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decodeErr.Position()
		return nil, &SyntaxError{Line: line, Err: err}
	}
	if err != nil {
		return nil, err
	}
	return document, nil
}

var headerLine = regexp.MustCompile(`^\s*\[\[?\s*[\w"'-][^=]*\]\s*(#.*)?\s*$`)

func isBlankOrComment(line string) bool {
	trimmed := strings.TrimSpace(line)
	return trimmed == "" || trimmed[0] == '#'
}

// SetString gives a top-level key a string value. It finds the key in any letter case.
func SetString(text, key, value string) (string, error) {
	before, err := Parse(text)
	if err != nil {
		return "", err
	}

	// The match ends with the value, so a comment after the value stays.
	const quoted = `("(\\.|[^"\\\n])*"|'[^'\n]*')`
	existing := regexp.MustCompile(`(?mi)^[ \t]*"?` + regexp.QuoteMeta(key) + `"?[ \t]*=[ \t]*` + quoted)
	assignment := key + " = " + string(jsonval.Encode(value)) // a JSON string is a valid TOML string
	top, tables := cutAtFirstTable(text)
	if existing.MatchString(top) {
		top = existing.ReplaceAllLiteralString(top, assignment)
	} else {
		top = strings.TrimLeft(strings.TrimRight(top, "\n")+"\n"+assignment+"\n", "\n")
	}

	after, err := Parse(top + tables)
	if err != nil || after[key] != value {
		return "", ErrLayout
	}
	isKey := func(name string, _ any) bool { return strings.EqualFold(name, key) }
	maps.DeleteFunc(before, isKey)
	maps.DeleteFunc(after, isKey)
	if !sameValues(before, after) {
		return "", ErrLayout
	}
	return top + tables, nil
}

// sameValues compares two tables. Their printed forms are compared too, because TOML's nan never equals itself.
func sameValues(a, b Table) bool {
	return reflect.DeepEqual(a, b) || fmt.Sprintf("%#v", a) == fmt.Sprintf("%#v", b)
}

// cutAtFirstTable splits a text before its first table, and before the blank lines and comments above that table.
func cutAtFirstTable(text string) (top, tables string) {
	lines := slices.Collect(strings.Lines(text))
	first := slices.IndexFunc(lines, headerLine.MatchString)
	if first < 0 {
		return text, ""
	}
	for first > 0 && isBlankOrComment(lines[first-1]) {
		first--
	}
	return strings.Join(lines[:first], ""), strings.Join(lines[first:], "")
}
