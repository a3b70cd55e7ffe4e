package secret

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// sampleToken is in two parts so that no scanner takes this file for a leak.
const sampleToken = "glpat-" + "x7Kq2Lw9ZtB4nVc8KdY3"

func filterOf(redacted ...string) *Filter {
	matcher := NewMatcher([]byte("key"))
	for _, text := range redacted {
		matcher.Add(matcher.Digests(text)...)
	}
	var f Filter
	f.SetRedacted([]*Matcher{matcher})
	return &f
}

func TestFilterText(t *testing.T) {
	f := filterOf("open sesame")
	const text = "Open\nSesame <private>a\nb</private> c <private>d"
	for _, c := range []struct {
		name   string
		filter func(string) string
		want   string
	}{
		{name: "FilterAuthored", filter: f.FilterAuthored, want: "[REDACTED] [REDACTED] c [REDACTED]"},
		{name: "FilterRelayed", filter: f.FilterRelayed, want: "[REDACTED] [REDACTED] c <private>d"},
		{name: "the zero value", filter: new(Filter).FilterRelayed, want: "Open\nSesame [REDACTED] c <private>d"},
		{name: "WithoutRedacted", filter: f.WithoutRedacted, want: "[REDACTED] <private>a\nb</private> c <private>d"},
		{name: "in a file", filter: f.WithoutRedactedInFile, want: "[REDACTED]\n <private>a\nb</private> c <private>d"},
		{name: "CleanFile", filter: CleanFile, want: "Open\nSesame [REDACTED]\n c <private>d"},
	} {
		if got := c.filter(text); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFilterReachesEveryPieceOfAValue(t *testing.T) {
	value := map[string]any{"hunter2": []any{"a hunter2", json.Number("4839"), json.Number("7"), true}}
	want := map[string]any{Mark: []any{"a " + Mark, Mark, json.Number("7"), true}}
	if got := filterOf("hunter2", "4839").FilterAuthoredValue(value); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExplainNote(t *testing.T) {
	f := filterOf("hunter2")
	for text, want := range map[string]string{
		"<private>x":           "never closed",
		"<private>x</private>": "A private span",
		"it is hunter2":        "the operator has redacted",
		"use " + sampleToken:   "(gitlab-pat) was masked",
	} {
		if got := f.ExplainNote("a title", text); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want it to say %q", text, got, want)
		}
	}
	if got := f.ExplainNote("a title", "plain text"); got != "" {
		t.Errorf("plain text: got %q, want no explanation", got)
	}
}

func TestFilterRefusesWhatCannotHoldAMark(t *testing.T) {
	f := filterOf("4839")
	nested := map[string]any{"pins": []any{json.Number("148390")}}
	for _, c := range []struct {
		name        string
		err         error
		wantRefusal bool
	}{
		{name: "a clean name", err: f.CheckName("the id", "pin-1")},
		{name: "a redacted name", err: f.CheckName("the id", "pin-4839"), wantRefusal: true},
		{name: "digits in a string", err: f.CheckNumbers("the input", []any{"4839", json.Number("1")})},
		{name: "digits in a nested number", err: f.CheckNumbers("the input", nested), wantRefusal: true},
	} {
		if (c.err != nil) != c.wantRefusal {
			t.Errorf("%s: got the error %v, want a refusal: %v", c.name, c.err, c.wantRefusal)
		}
	}
}

func TestLikelySecretsAndExactTokens(t *testing.T) {
	const guessed = "api_key = " + "9fQ2xLr7Vb3Nw8Kd"
	for _, c := range []struct{ text, masked, withoutTokens string }{
		{text: "plain prose only", masked: "plain prose only", withoutTokens: "plain prose only"},
		{text: sampleToken + " " + sampleToken, masked: "* *", withoutTokens: Mark + " " + Mark},
		{text: guessed, masked: "api_key = *", withoutTokens: guessed},
		{text: "db://me:s3cretpw@host", masked: "db://me:*@host", withoutTokens: "db://me:s3cretpw@host"},
		{text: "db://me:$PASSWORD@host", masked: "db://me:$PASSWORD@host", withoutTokens: "db://me:$PASSWORD@host"},
	} {
		if got := Mask(c.text, "*"); got != c.masked {
			t.Errorf("Mask: got %q, want %q", got, c.masked)
		}
		if got := WithoutTokens(c.text); got != c.withoutTokens {
			t.Errorf("WithoutTokens: got %q, want %q", got, c.withoutTokens)
		}
	}
}
