// Package textual reads text as people save and type it, and quotes it so that it stays text. It imports no
// other package of Mimir.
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

// Decode returns the UTF-8 of a file that is UTF-8, or UTF-8 or UTF-16 with a byte-order mark. Its only
// error is Undecodable.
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

// Path trims a path that was typed outside a shell, and expands a leading tilde.
func Path(typed string) string {
	path := strings.TrimSpace(typed)
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path
	}
	return home + path[1:]
}

// Backticks returns a run of backticks that is longer than any run in the text, and no shorter than minimum.
func Backticks(text string, minimum int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		minimum = max(minimum, len(run)+1)
	}
	return strings.Repeat("`", minimum)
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
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Shorten returns the first limit characters of a text. A text that is cut ends in an ellipsis, by which redaction
// recognizes the start of a secret that the cut went through.
func Shorten(text string, limit int) string {
	if start := fmt.Sprintf("%.*s", limit, text); len(start) < len(text) {
		return start + "…"
	}
	return text
}

// ShortenMiddle keeps the start and the end of a text that is over limit bytes.
func ShortenMiddle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return WithoutMiddle(text[:limit/2], len(text)-limit, text[len(text)-limit/2:])
}

// WithoutMiddle joins the start and the end of a text, and says how many bytes between them are left out.
func WithoutMiddle(start string, omitted int, end string) string {
	// The ellipses are how redaction recognizes the pieces of a secret that the cut went through.
	return strings.ToValidUTF8(fmt.Sprintf("%s…\n[%d bytes left out]\n…%s", start, omitted, end), "")
}
