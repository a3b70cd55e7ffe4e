package memory

import (
	"strings"
	"testing"
)

func TestSuggestTopic(t *testing.T) {
	for _, c := range []struct{ name, noteType, title, content, want string }{
		{"by type", "ADR", "Auth model", "a crash", "architecture/auth-model"},
		{"by a hint", "manual", "Login", "a crash", "bug/login"},
		{"an unknown type", "Run Book", "Deploys", "", "run-book/deploys"},
		{"no family", "manual", "Deploys", "", "topic/deploys"},
		{"the family is not repeated", "bug", "Bug in login", "", "bug/in-login"},
		{"no title", "decision", "", "Use SQLite.", "decision/use-sqlite"},
		{"nothing", "", "", "", "topic/general"},
		{"symbols", "config", "C++ and .env", "", "config/c++-and-.env"},
	} {
		if got := SuggestTopic(c.noteType, c.title, c.content); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTextsThatASlugCannotHoldStillDiffer(t *testing.T) {
	long := strings.Repeat("a", maxSlugBytes)
	for _, texts := range [][2]string{{long + "x", long + "y"}, {"a b c d", "a b c e"}, {"?", "??"}} {
		first := slug(texts[0], 3)
		if second := slug(texts[1], 3); first == second {
			t.Errorf("%q: got %q for both, want two slugs", texts, first)
		}
		if len(first) > maxSlugBytes {
			t.Errorf("%q: got %d bytes, want at most %d", texts[0], len(first), maxSlugBytes)
		}
	}
}
