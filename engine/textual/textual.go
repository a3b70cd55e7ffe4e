// Package textual reads text as people save and type it, and quotes it so that it stays text. It imports nothing of ours.
package textual

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Undecodable is the number of the first line of a file that is not UTF-8.
type Undecodable int

func (line Undecodable) Error() string {
	return fmt.Sprintf("line %d is not UTF-8; save it as UTF-8", int(line))
}

// Decode returns the UTF-8 of a file that is UTF-8, or UTF-8 or UTF-16 with a byte-order mark. Its only error is Undecodable.
func Decode(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), file)
	if err != nil {
		return nil, Undecodable(1 + bytes.Count(text, []byte("\n")))
	}
	return text, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// PlainLines ends every line with a line feed alone.
func PlainLines(text string) string { return lineEnds.Replace(text) }

// Path reads a path as it is typed where no shell expands its tilde.
func Path(typed string) string {
	path := strings.TrimSpace(typed)
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// Backticks returns more of them than the text has in a row, and at least so many.
func Backticks(text string, least int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// Fenced returns a block of Markdown that nothing in the text can end.
func Fenced(language, text string) string {
	fence := Backticks(text, 3)
	return fence + language + "\n" + text + "\n" + fence
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// CommandLine returns what a shell reads as exactly these words.
func CommandLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Shorten returns at most so many characters of a text. A text that it cuts ends in an ellipsis, by which a
// redaction knows the start of a secret.
func Shorten(text string, most int) string {
	if start := fmt.Sprintf("%.*s", most, text); len(start) < len(text) {
		return start + "…"
	}
	return text
}

// ShortenMiddle keeps the start and the end of a long text.
func ShortenMiddle(text string, most int) string {
	if len(text) <= most {
		return text
	}
	// The ellipses are how a redaction knows the pieces of a secret that the cut went through.
	shortened := fmt.Sprintf("%s…\n[%d bytes left out]\n…%s", text[:most/2], len(text)-most, text[len(text)-most/2:])
	return strings.ToValidUTF8(shortened, "")
}
