package fit

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"mimir/engine/op"
)

func TestCutLengthSplitsNoCharacterOrEscape(t *testing.T) {
	for _, test := range []struct {
		contents    string
		limit, want int
	}{
		{contents: "abc", limit: 9, want: 3},
		{contents: "aé", limit: 2, want: 1},
		{contents: `a\nb`, limit: 2, want: 1},
		{contents: `a\u0001`, limit: 6, want: 1},
		{contents: `\ud83d\ude00`, limit: 11, want: 0},
	} {
		if got := cutLength(test.contents, test.limit); got != test.want {
			t.Errorf("%s within %d: got %d, want %d", test.contents, test.limit, got, test.want)
		}
	}
}

func contentsOf(text string) op.Span { return op.Span{Start: 1, End: len(text) - 1, Kind: text[0]} }

func TestEntriesSkipWhatIsInsideStringsAndBrackets(t *testing.T) {
	for text, want := range map[string][]string{
		`[]`:                       nil,
		`[1,"a,\"]",[2,3]]`:        {`1`, `"a,\"]"`, `[2,3]`},
		`{"a\\":{"b":1},"c":null}`: {`{"b":1}`, `null`},
	} {
		var got []string
		for e := range entries(text, contentsOf(text)) {
			got = append(got, text[e.value:e.end])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestACutFitsItsRoomAndNamesWhatItLeftOut(t *testing.T) {
	const room = 2000
	long := `"` + strings.Repeat("é", room) + `"`
	for name, test := range map[string]struct {
		text      string
		wantPaths []string
	}{
		"a long member":     {text: `{"a/b":` + long + `,"n":1}`, wantPaths: []string{"/a~1b"}},
		"two long members":  {text: `{"a":` + long + `,"b":` + long + `}`, wantPaths: []string{"/a", "/b"}},
		"a long array":      {text: `{"a":[` + strings.Repeat("1,", room) + `1]}`, wantPaths: []string{"/a"}},
		"a long first item": {text: `{"a":[` + long + `,1]}`, wantPaths: []string{"/a/0", "/a"}},
	} {
		c := &cutter{json: test.text, omissionBytes: 100}
		shown := c.cut(contentsOf(test.text), "", room)
		if !json.Valid([]byte(shown)) {
			t.Errorf("%s: got %s, want valid JSON", name, shown)
		}
		if got := len(shown) + c.omissionsSize(0); got > room {
			t.Errorf("%s: got %d bytes, want at most %d", name, got, room)
		}
		if !slices.Equal(c.omittedPaths, test.wantPaths) {
			t.Errorf("%s: got omissions at %q, want %q", name, c.omittedPaths, test.wantPaths)
		}
	}
}
