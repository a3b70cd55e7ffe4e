package textual

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsACommandLineAsItsWords(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$(echo no)", "a\nb", "*", `\`}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s|' `+CommandLine(words)).Output()
	if want := strings.Join(words, "|") + "|"; string(output) != want {
		t.Errorf("got %q (%v), want %q", output, err, want)
	}
}

func TestNoTextEndsItsFence(t *testing.T) {
	const want = "`````md\na\n````\nb\n`````"
	if got := Fenced("md", "a\n````\nb"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
