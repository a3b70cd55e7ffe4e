package themes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeTheme(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAThemeFileChangesOnlyTheRolesThatItNames(t *testing.T) {
	got, _, err := readPalette(writeTheme(t, "\ufeffBase = \"Dark\"\naccent = 33\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := palettes["dark"]
	want.Accent = "33"
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABadThemeFileIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		`base = "sepia"`:  "base must be one of terminal, dark, light",
		`title = "#fff"`:  `there is no role "title"`,
		`accent = 256`:    "a number from 0 to 255",
		"\naccent = #fff": "line 2 should read like",
	} {
		_, err := Load("mine", filepath.Dir(writeTheme(t, text)))
		if got := fmt.Sprint(err); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q in it", text, got, want)
		}
	}
}
