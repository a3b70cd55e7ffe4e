package secret

import "testing"

func TestPrivateSpans(t *testing.T) {
	for _, c := range []struct{ name, text, typed, passed string }{
		{name: "the word alone", text: "a private b", typed: "a private b", passed: "a private b"},
		{name: "a span", text: "a <private>x</private> b", typed: "a [REDACTED] b", passed: "a [REDACTED] b"},
		{name: "any spelling", text: `< PRIVATE by="me">x</ Private >`, typed: "[REDACTED]", passed: "[REDACTED]"},
		{
			name: "nested spans", text: "<private>x<private>y</private>z</private>!",
			typed: "[REDACTED]!", passed: "[REDACTED]!",
		},
		{name: "never closed", text: "a <private>x", typed: "a [REDACTED]", passed: "a <private>x"},
		{name: "never opened", text: "a </private> b", typed: "a </private> b", passed: "a </private> b"},
		{
			name: "a client stopped too early", text: "a [REDACTED] z</private> b",
			typed: "a [REDACTED] b", passed: "a [REDACTED] z</private> b",
		},
		{name: "a type", text: "PKey<Private> k", typed: "PKey<Private> k", passed: "PKey<Private> k"},
		{name: "a type after ::", text: "f::<Private>()", typed: "f::<Private>()", passed: "f::<Private>()"},
		{name: "a tag after one colon", text: "f:<Private>x", typed: "f:[REDACTED]", passed: "f:<Private>x"},
		{name: "a closed type", text: "pin<Private>x</Private>", typed: "pin[REDACTED]", passed: "pin[REDACTED]"},
	} {
		if got := WithoutPrivate(c.text); got != c.typed {
			t.Errorf("%s, typed: got %q, want %q", c.name, got, c.typed)
		}
		if got := WithoutClosedSpans(c.text); got != c.passed {
			t.Errorf("%s, passed on: got %q, want %q", c.name, got, c.passed)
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
