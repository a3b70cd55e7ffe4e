package redact

import (
	"testing"

	"mimir/engine/internal/redact/secret"
	"mimir/store"
)

func TestPiecesAreErasedOnlyWhereMimirMadeTheCut(t *testing.T) {
	const (
		whole      = "the spare key is under the third flower pot"
		lead       = "a preview that was long enough to cut: "
		shortStart = lead + "the spare…"
		longStart  = lead + "the spare key is under the…"
		shortEnd   = "…flower pot, he said"
	)
	input := store.Holder{Kind: store.HeldByInput}
	step := store.Holder{Kind: store.HeldByStep}
	reply := store.Holder{Kind: store.HeldByStep, IsReply: true}

	for _, c := range []struct {
		name       string
		holders    []store.Holder // of the payloads that have the text, oldest first
		text, want string
	}{
		{name: "a start that Mimir cut", holders: []store.Holder{step}, text: shortStart, want: lead + "[REDACTED]…"},
		{name: "an end that Mimir cut", holders: []store.Holder{step}, text: shortEnd, want: "…[REDACTED], he said"},
		{name: "a start that a person wrote", holders: []store.Holder{input, step}, text: shortStart, want: shortStart},
		{name: "an end that a person wrote", holders: []store.Holder{input, step}, text: shortEnd, want: shortEnd},
		{name: "a start that a model wrote", holders: []store.Holder{reply}, text: shortStart, want: shortStart},
		{name: "a model copies a cut", holders: []store.Holder{step, reply}, text: shortStart, want: lead + "[REDACTED]…"},
		{name: "a long piece, by a person", holders: []store.Holder{input}, text: longStart, want: lead + "[REDACTED]…"},
	} {
		known := ellipses{}
		for _, holder := range c.holders {
			known.note(heldPayload{Payload: store.Payload{Text: store.Text{Body: `"` + c.text + `"`}}, holder: holder})
		}
		find := known.onlyAtCuts(newTextSet(testKey, []string{whole}).pieces.Find)
		if got := secret.Erase(c.text, find(c.text)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFirstAndLastWord(t *testing.T) {
	for _, c := range []struct{ text, first, last string }{
		{text: " ,. "},
		{text: "one", first: "one", last: "one"},
		{text: "(één, two 3é!) ", first: "één", last: "3é"},
	} {
		if got := firstWord(c.text); got != c.first {
			t.Errorf("firstWord(%q): got %q, want %q", c.text, got, c.first)
		}
		if got := lastWord(c.text); got != c.last {
			t.Errorf("lastWord(%q): got %q, want %q", c.text, got, c.last)
		}
	}
}
