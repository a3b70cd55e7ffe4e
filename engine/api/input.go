package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// ReadText reads a spec or an input as people save it, whatever its byte-order
// mark or line ends. It reads no further than the limit.
func ReadText(name string, from io.Reader) (string, error) {
	return ReadTextUpTo(name, from, jsonval.MaxBytes)
}

// ReadTextUpTo is ReadText with another limit, of whole mebibytes.
func ReadTextUpTo(name string, from io.Reader, limit int) (string, error) {
	file, err := io.ReadAll(io.LimitReader(from, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(file) > limit {
		return "", op.Errorf(op.CodeTooLarge, "%s is over the limit of %d MiB", name, limit>>20)
	}
	text, err := textual.Decode(file)
	if err != nil {
		return "", op.Errorf(op.CodeInvalidParams, "%s: %v", name, err)
	}
	if strings.ContainsRune(string(text), 0) {
		return "", op.Errorf(op.CodeInvalidParams,
			"%s contains NUL bytes, so it is binary, or UTF-16 with no byte-order mark; save it as UTF-8", name)
	}
	return textual.PlainLines(string(text)), nil
}

// ReadFile is ReadText for a file.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadText(path, file)
}

var startsAsJSON = regexp.MustCompile(`^\s*(\{\s*(["']|\w+\s*:)|\[\s*[{"])`)

// ParseInput returns the JSON of an input as a person types it. An object, an array or a quoted string is taken as
// JSON, JSON Lines as an array, and anything else as text. An input that starts like JSON and is broken is refused,
// since it could be meant either way.
func ParseInput(typed string) (string, error) {
	trimmed := strings.TrimSpace(typed)
	if trimmed == "" {
		return "", nil
	}
	_, err := jsonval.Decode([]byte(trimmed))
	switch {
	case err == nil && strings.ContainsAny(trimmed[:1], `{["`):
		return trimmed, nil
	case !startsAsJSON.MatchString(trimmed):
		return TextInput(typed), nil
	}

	list, linesErr := JSONLines(typed)
	if linesErr != nil {
		return "", op.Errorf(op.CodeInvalidParams,
			"the input starts like JSON but is not valid (%v); fix it, or pass it as a JSON string or a .txt file",
			linesErr)
	}
	if json.Valid([]byte(trimmed)) { // the syntax is right, so Decode refused it for passing a limit
		return "", op.Errorf(op.CodeInvalidParams, "the input cannot be used: %v", err)
	}
	return list, nil
}

// TextInput returns the JSON of an input that is text.
func TextInput(text string) string { return string(jsonval.Encode(strings.TrimRight(text, "\n"))) }

// JSONLines returns, as one JSON array, values that each start on a new line. An error names the line.
func JSONLines(text string) (string, error) {
	var values []string
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		rest := text[decoder.InputOffset():]
		start := len(text) - len(strings.TrimLeft(rest, " \t\r\n"))
		if start == len(text) {
			return "[" + strings.Join(values, ",") + "]", nil
		}
		if len(values) > 0 && !strings.Contains(text[decoder.InputOffset():start], "\n") {
			return "", fmt.Errorf("line %d: unexpected text after a complete value", lineAt(text, start))
		}
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return "", syntaxErrorFrom(text, start)
		}
		values = append(values, string(value))
	}
}

// syntaxErrorFrom says what is wrong with the value that starts at an offset. It parses the value again, because a
// Decoder's own offsets leave out white space.
func syntaxErrorFrom(text string, start int) error {
	err := json.Unmarshal([]byte(strings.TrimRight(text[start:], " \t\r\n")), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		start += max(int(syntax.Offset)-1, 0)
	}
	return fmt.Errorf("line %d: %w", lineAt(text, start), err)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// Display returns JSON for reading: a string bare, anything else indented.
func Display(raw json.RawMessage) string {
	value, err := jsonval.Decode(raw)
	if err != nil {
		return string(raw)
	}
	return jsonval.Pretty(value)
}

// ParseEdit reads the operator's edit of what Display showed. If the value before was a string, the edit is plain
// text. Otherwise it must be JSON, except that null may become plain text.
func ParseEdit(before any, edited string) (any, error) {
	if len(edited) > jsonval.MaxBytes {
		return nil, op.Errorf(op.CodeTooLarge, "the edited value is over the limit of 4 MiB")
	}
	if text, isText := before.(string); isText {
		// Editors add a final line break, which does not count as an edit.
		finalBreaks := text[len(strings.TrimRight(text, "\n")):]
		return strings.TrimRight(edited, "\n") + finalBreaks, nil
	}
	after, err := jsonval.Decode([]byte(edited))
	switch {
	case err == nil:
		return after, nil
	case before == nil && !startsAsJSON.MatchString(edited):
		return strings.TrimRight(edited, "\n"), nil
	}
	return nil, op.Errorf(op.CodeInvalidParams,
		"the value was %s, so the edit must be JSON too: %v", jsonval.Describe(before), err)
}
