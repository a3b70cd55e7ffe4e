package search

import (
	"slices"
	"strings"
	"testing"

	"mimir/store"
)

func TestLine(t *testing.T) {
	for _, c := range []struct {
		text  string
		limit int
		want  string
	}{
		{" a\n\tb  c ", 10, "a b c"},
		{"abcde", 5, "abcde"},
		{"abcdef", 5, "ab…"},
		{"ab cdefg", 6, "ab…"},
		{"éééé", 6, "é…"},
	} {
		if got := Line(c.text, c.limit); got != c.want {
			t.Errorf("Line(%q, %d): got %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}

func TestASnippetStartsNearTheBestMatches(t *testing.T) {
	filler := strings.Repeat("x ", snippetBytes)
	lead := "…" + strings.Repeat("x ", leadBytes/2-1)
	for _, c := range []struct{ name, content, wantStart string }{
		{"a short text", "one\ntoken", "one token"},
		{"an early match", "one token " + filler, "one token x"},
		{"no match", "one " + filler, "one x"},
		{"a late match", filler + "token", lead + "token"},
		{"more of the query later", "token " + filler + "lock token", lead + "lock token"},
	} {
		if got := parse("token lock").excerpt(note(c.content)).Snippet; !strings.HasPrefix(got, c.wantStart) {
			t.Errorf("%s: got %q, want it to start with %q", c.name, got, c.wantStart)
		}
	}
}

func TestAHitListsEachMatchedSpellingOnce(t *testing.T) {
	got := parse("lock").excerpt(store.Record{Title: "Locks", Content: "locking a block, locking"}).Matched
	if want := []string{"Locks", "locking"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPartOfAFileKnowsItsLines(t *testing.T) {
	file := store.Record{Kind: store.KindFile, Content: "a\nb\ntoken\nc\n"}
	chunk := parse("token").excerptOfPart(file, store.Span{Start: 2, End: 10}).Chunk
	if got, want := [2]int{chunk.FirstLine, chunk.LastLine}, [2]int{2, 3}; got != want {
		t.Errorf("got the lines %v, want %v", got, want)
	}
}

func TestSplitCutsAtTheStrongestBreak(t *testing.T) {
	block := strings.Repeat("x", 600)
	rest := strings.Repeat("y", 1000)
	for _, c := range []struct{ name, first, second string }{
		{"a heading", block + "\n\n", "# h\n\n" + rest},
		{"the least indented line", block + "\n\n", "func\n\n\t" + rest},
		{"an empty line", block + "\n\n", "a\n" + rest},
		{"a line's end", block + "\n", "a " + rest},
		{"a space", block + " ", rest},
		{"between characters", "x" + strings.Repeat("é", maxPartBytes/2-1), "éé"},
	} {
		if got, want := split(c.first + c.second)[0].End, len(c.first); got != want {
			t.Errorf("%s: got a cut at %d, want %d", c.name, got, want)
		}
	}
}
