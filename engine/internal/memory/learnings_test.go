package memory

import (
	"slices"
	"strings"
	"testing"
)

func TestLearnings(t *testing.T) {
	const (
		first  = "Retry only idempotent calls"
		second = "Keep every transaction short"
	)
	for _, c := range []struct {
		name, text string
		want       []string
	}{
		{"no heading", "- " + first, nil},
		{"short items go", "## Learnings\n- ok\n- " + first, []string{first}},
		{"the next heading ends the list", "## Key Learnings:\n1. " + first + "\n## Next\n2. " + second, []string{first}},
		{"the last section wins", "## Learnings\n- " + first + "\n## Learnings\n- " + second, []string{second}},
		{"an empty last section", "## Learnings\n- " + first + "\n## Learnings\n", []string{first}},
		{"details stay", "## Learnings\n1. " + first + "\n- why\n2. " + second, []string{first + "\n- why", second}},
	} {
		if got := learnings(c.text); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestLearningTitle(t *testing.T) {
	for item, want := range map[string]string{
		"**Retries**: be careful\nmore": "Retries: be careful",
		"Ignore **/*.go and **/*.md":    "Ignore **/*.go and **/*.md",
		"x" + strings.Repeat("é", 40):   "x" + strings.Repeat("é", 29) + "...",
	} {
		if got := learningTitle(item); got != want {
			t.Errorf("learningTitle(%q): got %q, want %q", item, got, want)
		}
	}
}
