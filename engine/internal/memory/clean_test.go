package memory

import (
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"  a b\n":                     "a b",
		"a <private>b</private> c":    "a [REDACTED] c",
		"a <PRIVATE>b\nc</Private> d": "a [REDACTED] d",
		"a\xff\xfeb":                  "a\uFFFD\uFFFDb",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q): got %q, want %q", text, got, want)
		}
	}
}

func TestOnlyContentOfSeveralLinesKeepsItsIndentation(t *testing.T) {
	for text, want := range map[string]string{
		"  one line \n":  "one line",
		"\n  a\n  b\n\n": "  a\n  b",
		" \n\t":          "",
	} {
		if got := trimContent(text); got != want {
			t.Errorf("trimContent(%q): got %q, want %q", text, got, want)
		}
	}
}

func TestCleanRecordNormalisesFields(t *testing.T) {
	got, err := cleanRecord(store.Record{Kind: store.KindNote, Title: " a ", Scope: "Team", Topic: "Auth  Model"})
	if err != nil {
		t.Fatal(err)
	}
	want := store.Record{
		Kind: store.KindNote, Title: "a", Scope: store.ScopeProject, Topic: "auth-model", Class: api.ClassMemory,
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCleanRecordRefusesBadFields(t *testing.T) {
	for _, c := range []struct {
		name     string
		record   store.Record
		wantCode string
	}{
		{"long content", store.Record{Content: strings.Repeat(".", api.MaxNoteBytes+1)}, op.CodeTooLarge},
		{"a long name", store.Record{Project: strings.Repeat("p", maxNameBytes+1)}, op.CodeTooLarge},
		{"properties that are a list", store.Record{Properties: "[1]"}, op.CodeInvalidParams},
	} {
		if _, err := cleanRecord(c.record); !op.HasCode(err, c.wantCode) {
			t.Errorf("%s: got the error %v, want the code %s", c.name, err, c.wantCode)
		}
	}
}

func TestSameName(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"My_App", " my  app", true},
		{"caf\u00e9", "cafe\u0301", true},
		{"my-app", "myapp", false},
	} {
		if got := SameName(c.a, c.b); got != c.want {
			t.Errorf("SameName(%q, %q): got %v, want %v", c.a, c.b, got, c.want)
		}
	}
}

func TestTypedText(t *testing.T) {
	const notice = "<system-reminder>done</system-reminder>"
	for _, c := range []struct{ name, prompt, want string }{
		{"only a message", notice, ""},
		{"messages around the text", notice + "\nfix it\n" + notice, "fix it"},
		{"a pasted message", "see\n" + notice + "\nwhy?", "see\n" + notice + "\nwhy?"},
		{"an unclosed tag", "<system-reminder> means what?", "<system-reminder> means what?"},
	} {
		if got := TypedText(c.prompt); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
