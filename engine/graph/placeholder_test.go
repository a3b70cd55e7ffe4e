package graph

import (
	"strings"
	"testing"
)

// marked writes each placeholder as <name>.
func marked(template string) string {
	var text strings.Builder
	for piece := range Pieces(template) {
		if piece.IsPlaceholder {
			piece.Text = "<" + piece.Name + ">"
		}
		text.WriteString(piece.Text)
	}
	return text.String()
}

func TestPlaceholdersAreToldFromOtherBraces(t *testing.T) {
	for template, want := range map[string]string{
		"{a} {{a}} {{ r.why }} {thème}":  "<a> <a> <r.why> <thème>",
		`{"b":{a}} {"c":{{a}}}`:          `{"b":<a>} {"c":<a>}`,
		`\{a} \{{a}}`:                    "{a} {{a}}",
		`x{1,3} \d{2} \{1,3} {...} {} {`: `x{1,3} \d{2} \{1,3} {...} {} {`,
		"if (a) { b } {a: 1}":            "if (a) { b } {a: 1}",
	} {
		if got := marked(template); got != want {
			t.Errorf("%s: got %s, want %s", template, got, want)
		}
	}
}

func FuzzPlaceholders(f *testing.F) {
	f.Add(`{a} {"b": {a}} {{a}} {b`)
	f.Fuzz(func(t *testing.T, template string) {
		var joined strings.Builder
		for piece := range Pieces(template) {
			joined.WriteString(piece.Text)
		}
		if !strings.Contains(template, `\{`) && joined.String() != template {
			t.Errorf("got the pieces %q, want %q", joined.String(), template)
		}
	})
}
