package secret

import "testing"

func TestPrivateSpans(t *testing.T) {
	for _, c := range []struct{ name, text, authored, relayed string }{
		{name: "the word alone", text: "a private b", authored: "a private b", relayed: "a private b"},
		{name: "a span", text: "a <private>x</private> b", authored: "a [REDACTED] b", relayed: "a [REDACTED] b"},
		{name: "any spelling", text: `< PRIVATE by="me">x</ Private >`, authored: "[REDACTED]", relayed: "[REDACTED]"},
		{
			name: "nested spans", text: "<private>x<private>y</private>z</private>!",
			authored: "[REDACTED]!", relayed: "[REDACTED]!",
		},
		{name: "never closed", text: "a <private>x", authored: "a [REDACTED]", relayed: "a <private>x"},
		{name: "never opened", text: "a </private> b", authored: "a </private> b", relayed: "a </private> b"},
		{
			name: "a client stopped too early", text: "a [REDACTED] z</private> b",
			authored: "a [REDACTED] b", relayed: "a [REDACTED] z</private> b",
		},
		{name: "a type", text: "PKey<Private> k", authored: "PKey<Private> k", relayed: "PKey<Private> k"},
		{name: "a type after ::", text: "f::<Private>()", authored: "f::<Private>()", relayed: "f::<Private>()"},
		{name: "a tag after one colon", text: "f:<Private>x", authored: "f:[REDACTED]", relayed: "f:<Private>x"},
		{name: "a closed type", text: "pin<Private>x</Private>", authored: "pin[REDACTED]", relayed: "pin[REDACTED]"},
	} {
		if got := WithoutPrivate(c.text); got != c.authored {
			t.Errorf("%s, authored: got %q, want %q", c.name, got, c.authored)
		}
		if got := WithoutClosedSpans(c.text); got != c.relayed {
			t.Errorf("%s, relayed: got %q, want %q", c.name, got, c.relayed)
		}
	}
}

func TestErase(t *testing.T) {
	for _, c := range []struct {
		name  string
		spans []Span
		want  string
	}{
		{name: "out of order", spans: []Span{{Start: 4, End: 5}, {Start: 0, End: 1}}, want: "[REDACTED]123[REDACTED]5"},
		{name: "overlapping", spans: []Span{{Start: 1, End: 3}, {Start: 2, End: 5}}, want: "0[REDACTED]5"},
		{name: "one inside another", spans: []Span{{Start: 1, End: 5}, {Start: 2, End: 3}}, want: "0[REDACTED]5"},
	} {
		if got := Erase("012345", c.spans); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
