package words

import (
	"strings"
	"testing"
)

// describe lists a text's folded words, with a + before each extra one.
func describe(text string) string {
	var described []string
	for token := range Scan(text) {
		if token.Extra {
			described = append(described, "+"+token.Folded)
		} else {
			described = append(described, token.Folded)
		}
	}
	return strings.Join(described, " ")
}

func TestScanSplitsAndFoldsWords(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"punctuation only", " ,.! ", ""},
		{"case", "Hello, WORLD", "hello world"},
		{"accents", "Café Łódź", "cafe lodz"},
		{"camel case", "parseHTTPHeader", "parse http header +parsehttpheader"},
		{"snake case", "max_retries", "max retries +maxretries"},
		{"digits", "utf8", "utf 8 +utf8"},
		{"a plural acronym", "JWTs", "jwts"},
		{"language names", "C++ and F#", "cpp and fsharp"},
		{"clitics", "Ada's we’ve", "ada we"},
		{"an unspaced script", "東京都", "東京 京都 +都"},
		{"one unspaced letter", "猫", "猫"},
		{"an emoji", "ship 🚀", "ship 🚀"},
		{"invalid UTF-8", "a\xffb", "a b"},
		{"a very long word", strings.Repeat("a", 100), strings.Repeat("a", maxTermBytes)},
	} {
		if got := describe(c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTokensPointIntoTheText(t *testing.T) {
	const text = "é maxRetries"
	var written []string
	for token := range Scan(text) {
		written = append(written, text[token.Start:token.End])
	}
	if got, want := strings.Join(written, "|"), "é|max|Retries|maxRetries"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The terms are a stored format, so a change in any of these needs a migration.
func TestStems(t *testing.T) {
	for word, want := range map[string]string{
		"running":        "run",
		"ran":            "run",
		"children":       "child",
		"authentication": "authent",
		"jwts":           "jwt",
		"книги":          "книг",
		"2024":           "2024",
	} {
		if got := stem(word); got != want {
			t.Errorf("stem(%q): got %q, want %q", word, got, want)
		}
	}
}

func TestParticipleCompletesAHalfTypedEnding(t *testing.T) {
	for _, typed := range []string{"stag", "stagi", "stagin"} {
		if got, want := Participle(typed), "stage"; got != want {
			t.Errorf("Participle(%q): got %q, want %q", typed, got, want)
		}
	}
}
