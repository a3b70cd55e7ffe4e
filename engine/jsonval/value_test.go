package jsonval

import (
	"fmt"
	"strings"
	"testing"
)

func decode(t *testing.T, text string) any {
	t.Helper()
	value, err := Decode([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestLocatePrefersTheLongestKey(t *testing.T) {
	state := decode(t, `{"a":{"b":1,"c":[5,6]},"a.b":2}`)
	get := func(key string) (any, bool) { return Member(state, key) }
	for path, want := range map[string]string{
		"a.b":    "a.b [] 2 true",
		"a.c.1":  "a [c 1] 6 true",
		"a.c.2":  "a.c.2 [] <nil> false",
		"a.c.-1": "a.c.-1 [] <nil> false",
		"z":      "z [] <nil> false",
	} {
		key, inside, value, present := Locate(path, get)
		if got := fmt.Sprintf("%s %v %v %v", key, inside, value, present); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestReplaceLeavesTheOriginalAlone(t *testing.T) {
	const text = `{"a":[1,{"b":2}]}`
	original := decode(t, text)
	const want = `{"a":[1,{"b":"x"}]}`
	if got := Text(Replace(original, []string{"a", "1", "b"}, "x")); got != want {
		t.Errorf("got the copy %s, want %s", got, want)
	}
	if got := Text(original); got != text {
		t.Errorf("got the original %s, want %s", got, text)
	}
}

func TestEqualAndMatches(t *testing.T) {
	for _, test := range []struct {
		a, b           string
		equal, matches bool
	}{
		{a: `3`, b: `3.0`, equal: true, matches: true},
		{a: `{"n":[1e2]}`, b: `{"n":[100]}`, equal: true, matches: true},
		{a: `3`, b: `"3"`, matches: true},
		{a: `"3"`, b: `"3.0"`},
		{a: `9007199254740993`, b: `9007199254740992`},
		{a: `null`, b: `false`},
	} {
		a := decode(t, test.a)
		b := decode(t, test.b)
		if got := Equal(a, b); got != test.equal {
			t.Errorf("Equal(%s, %s): got %v, want %v", test.a, test.b, got, test.equal)
		}
		if got := Matches(a, b); got != test.matches {
			t.Errorf("Matches(%s, %s): got %v, want %v", test.a, test.b, got, test.matches)
		}
	}
}

func TestAdd(t *testing.T) {
	for _, test := range []struct{ a, b, want string }{
		{a: `null`, b: `1`, want: "1.0"},
		{a: `"2"`, b: `0.5`, want: "2.5"},
		{a: `9007199254740993`, b: `2`, want: "9007199254740995"},
		{a: `9007199254740993`, b: `0.25`, want: "9007199254740993.25"},
		{a: `[]`, b: `1`, want: "an array, not a number"},
		{a: `1e5000`, b: `1`, want: "a number of more than 4096 digits"},
	} {
		sum, err := Add(decode(t, test.a), decode(t, test.b))
		got := string(sum)
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s + %s: got %s, want %s", test.a, test.b, got, test.want)
		}
	}
}

func TestEncodeToMatchesEncode(t *testing.T) {
	large := strings.Repeat("x", MaxBytes+1)
	for name, value := range map[string]any{
		"escapes":     "é\n\"",
		"empty array": []any{},
		"large":       map[string]any{"b": []any{Int(1), large}, "a": nil},
	} {
		var out strings.Builder
		EncodeTo(&out, value)
		if want := string(Encode(value)); out.String() != want {
			t.Errorf("%s: got %.60s, want %.60s", name, out.String(), want)
		}
	}
}

func TestIsTooDeep(t *testing.T) {
	for text, want := range map[string]bool{
		strings.Repeat("[", MaxDepth):                 false,
		strings.Repeat("[", MaxDepth+1):               true,
		`["\"` + strings.Repeat("[", MaxDepth) + `"]`: false,
		"prose " + strings.Repeat("[", MaxDepth+1):    false,
	} {
		if got := IsTooDeep(text); got != want {
			t.Errorf("%.10s, of %d bytes: got %v, want %v", text, len(text), got, want)
		}
	}
}

func TestRewriteChangesOnlyData(t *testing.T) {
	type record struct {
		Kind  string `json:"kind" layout:"structure"`
		Text  string `json:"text"`
		Extra any    `json:"extra"`
	}
	for document, want := range map[string]string{
		`{"kind":"a","text":"a"}`: `{"kind":"a","text":"A"}`,
		`{"extra":{"K":1,"k":2}}`: `{"extra":{"K":1,"K'":2}}`,
		`{ "text": "SAME" }`:      `{ "text": "SAME" }`,
		`not json`:                `NOT JSON`,
	} {
		if got := LayoutOf[record]().Rewrite(document, strings.ToUpper); got != want {
			t.Errorf("%s: got %s, want %s", document, got, want)
		}
	}
}
