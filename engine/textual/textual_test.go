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

func TestSuggest(t *testing.T) {
	known := []string{"prompt", "model", "id"}
	for typed, want := range map[string]string{
		"promt":  `; did you mean "prompt"?`,
		"MODEL":  `; did you mean "model"?`,
		"prompt": "",
		"banana": "",
	} {
		if got := Suggest(typed, known); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestDecode(t *testing.T) {
	for file, want := range map[string]string{
		"\ufeffé":            "é",
		"\xff\xfeh\x00i\x00": "hi",
		"a\nb\xe9c":          "line 2 is not UTF-8; save it as UTF-8",
	} {
		text, err := Decode([]byte(file))
		got := string(text)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func TestShortenCountsCharacters(t *testing.T) {
	for text, want := range map[string]string{"ééé": "ééé", "éééé": "ééé…", "": ""} {
		if got := Shorten(text, 3); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestPathExpandsOnlyTheUsersOwnTilde(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for _, c := range []struct{ typed, want string }{
		{typed: " ~/a ", want: "/home/me/a"},
		{typed: "~", want: "/home/me"},
		{typed: "~you/a", want: "~you/a"},
	} {
		if got := Path(c.typed); got != c.want {
			t.Errorf("%q: got %q, want %q", c.typed, got, c.want)
		}
	}
}
