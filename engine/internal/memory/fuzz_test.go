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
		cleaned := Clean(before + "<private>" + secret + "</private>" + after)
		if strings.Contains(cleaned, secret) || !utf8.ValidString(cleaned) || strings.Count(filter.CleanFile(before), "\n") != strings.Count(before, "\n") {
			t.Errorf("%q, and as a file %q", cleaned, filter.CleanFile(before))
		}
	})
}
