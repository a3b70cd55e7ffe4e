package search

import (
	"slices"
	"strings"
	"testing"
)

// describeWords lists a query's terms, each with a * if longer terms match too.
func describeWords(q query) string {
	var described []string
	for _, w := range q.words {
		if w.prefix == "" {
			described = append(described, w.term)
		} else {
			described = append(described, w.term+"*")
		}
	}
	return strings.Join(described, " ")
}

func TestParseChoosesWords(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"stop words go", "where is the token?", "token*"},
		{"stop words alone stay", "to be.", "to be"},
		{"a short word is exact", "db token", "db token*"},
		{"a short last word is being typed", "token db", "token* db*"},
		{"a quoted word is exact", `"token" lock`, "token lock*"},
		{"a repeat counts once", "tokens token", "token*"},
		{"a compound also counts whole", "dbLock.", "db lock* dblock*"},
		{"operators are not syntax", "token* -(lock)", "token* lock*"},
	} {
		if got := describeWords(parse(c.text)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestParseFindsPhrases(t *testing.T) {
	for _, c := range []struct {
		text        string
		phrases     []string
		onlyPhrases bool
	}{
		{text: `"rate limits"`, phrases: []string{"rate limit"}, onlyPhrases: true},
		{text: `“rate limit” redis`, phrases: []string{"rate limit"}},
		{text: `"rate limit`},
		{text: `"..."`},
		{text: `a 5" disk and a 3" disk`},
	} {
		q := parse(c.text)
		if !slices.Equal(q.phrases, c.phrases) {
			t.Errorf("%s: got the phrases %q, want %q", c.text, q.phrases, c.phrases)
		}
		if q.onlyPhrases != c.onlyPhrases {
			t.Errorf("%s: got onlyPhrases %v, want %v", c.text, q.onlyPhrases, c.onlyPhrases)
		}
	}
}

func TestParseReadsOnlyTheEndsOfAHugeQuery(t *testing.T) {
	padding := strings.Repeat(" ", MaxQueryBytes)
	if got, want := describeWords(parse("first"+padding+"middle"+padding+"last")), "first* last*"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
