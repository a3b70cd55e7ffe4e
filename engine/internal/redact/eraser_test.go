package redact

import (
	"strings"
	"testing"

	"mimir/store"
)

var testKey = []byte("key")

func TestEraserRewrite(t *testing.T) {
	lead := strings.Repeat("a", 40)
	for _, c := range []struct{ name, text, want, wantExcerpt string }{
		{name: "no copy", text: "nothing here", want: "nothing here"},
		{name: "any case", text: "use HUNTER2 now", want: "use [REDACTED] now", wantExcerpt: "use [REDACTED] now"},
		{name: "overlapping texts", text: "hunter2345", want: "[REDACTED]", wantExcerpt: "[REDACTED]"},
		{name: "a changed id is not a copy", text: "see old-id", want: "see new-id"},
		{
			name: "the excerpt starts shortly before the copy",
			text: lead + "hunter2", want: lead + "[REDACTED]", wantExcerpt: "…" + lead[:30] + "[REDACTED]",
		},
	} {
		e := eraser{
			finders: []finder{newTextSet(testKey, []string{"hunter2", "r2345"}).whole.Find},
			renamed: map[string]string{"old-id": "new-id"},
		}
		if got := e.rewrite(c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		if e.excerpt != c.wantExcerpt {
			t.Errorf("%s: got the excerpt %q, want %q", c.name, e.excerpt, c.wantExcerpt)
		}
	}
}

func TestTheExcerptIsOfTheFirstCopy(t *testing.T) {
	e := newTargetSet(testKey, targets{texts: []string{"hunter2"}}).plainEraser()
	for _, text := range []string{"clean", "first hunter2", "second hunter2"} {
		e.rewrite(text)
	}
	if want := "first [REDACTED]"; e.excerpt != want {
		t.Errorf("got %q, want %q", e.excerpt, want)
	}
}

func TestWhatIsErasedDependsOnTheHolder(t *testing.T) {
	s := survey{targetSet: newTargetSet(testKey, targets{
		texts:   []string{"content"},
		titles:  []string{"title"},
		phrases: []string{"phrase"},
	})}
	s.citing["run-citing"] = true
	for _, c := range []struct {
		holder store.Holder
		want   string
	}{
		{holder: store.Holder{Kind: store.HeldByInput, ID: "run-other"}, want: "[REDACTED] title phrase"},
		{holder: store.Holder{Kind: store.HeldByStep, ID: "run-other"}, want: "[REDACTED] [REDACTED] phrase"},
		{holder: store.Holder{Kind: store.HeldByInput, ID: "run-citing"}, want: "[REDACTED] [REDACTED] [REDACTED]"},
	} {
		if got := s.eraserFor(c.holder).rewrite("content title phrase"); got != c.want {
			t.Errorf("%s of %s: got %q, want %q", c.holder.Kind, c.holder.ID, got, c.want)
		}
	}
}

func TestHintShowsLittleOfASecret(t *testing.T) {
	for text, want := range map[string]string{
		"abcde":        "…",
		"abcdefghijkl": "ab…l",
		"abcdef" + strings.Repeat("-", 99) + "xyz": "abcdef…xyz",
	} {
		if got := hint(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
