package memory

import (
	"strings"
	"testing"
	"unicode/utf8"

	filter "mimir/engine/internal/redact/secret"
)

func FuzzPrivateSpans(f *testing.F) {
	f.Add("a <PRIVATE>b</private> c", "<private x>d</ private> e")
	f.Add("</private>\xff", "<priv<private></private>ate>")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "swordfish"
		if strings.Contains(before+after, secret) {
			return
		}
		text := Clean(before + "<private>" + secret + "</private>" + after)
		if strings.Contains(text, secret) {
			t.Errorf("got %q, want it without %q", text, secret)
		}
		if !utf8.ValidString(text) {
			t.Errorf("got %q, want valid UTF-8", text)
		}
		if got, want := strings.Count(filter.CleanFile(before), "\n"), strings.Count(before, "\n"); got != want {
			t.Errorf("CleanFile(%q) has %d line breaks, want %d", before, got, want)
		}
	})
}
