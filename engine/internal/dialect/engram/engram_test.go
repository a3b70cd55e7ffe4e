package engram

import (
	"fmt"
	"strings"
	"testing"
)

func TestPartOfANote(t *testing.T) {
	tests := []struct {
		in          getArguments
		text, label string
	}{
		{in: getArguments{}, text: "héllo wörld"},
		{in: getArguments{Offset: 1, Limit: 2}, text: "él", label: "characters 1 to 3 of 11"},
		{in: getArguments{Offset: 99}, label: "characters 11 to 11 of 11"},
		{in: getArguments{Find: "wö", Context: 1}, text: " wör", label: "characters 5 to 9 of 11"},
	}
	for _, test := range tests {
		text, label, err := test.in.part("héllo wörld")
		if err != nil {
			t.Fatalf("%+v: %v", test.in, err)
		}
		if text != test.text {
			t.Errorf("%+v: got text %q, want %q", test.in, text, test.text)
		}
		if label != test.label {
			t.Errorf("%+v: got label %q, want %q", test.in, label, test.label)
		}
	}
}

func TestTimestampsAreReadAsUTC(t *testing.T) {
	for given, want := range map[string]string{
		"2026-01-31 23:59:00":       "2026-01-31 23:59:00",
		"2026-01-31T23:59:00+01:00": "2026-01-31 22:59:00",
		"2026-01-31":                "2026-01-31 00:00:00",
		" ":                         "0001-01-01 00:00:00",
	} {
		var got timestamp
		if err := got.UnmarshalText([]byte(given)); err != nil {
			t.Fatalf("%q: %v", given, err)
		}
		if got.String() != want {
			t.Errorf("%q: got %s, want %s", given, got, want)
		}
	}
}

func TestBadExportsAreExplained(t *testing.T) {
	for export, want := range map[string]string{
		`hello`:                         "neither an Engram database nor an export",
		`{"sessions": [`:                "cut short",
		"{\n?}":                         "broken at line 2",
		`{"sessions": 1}`:               "sessions cannot be a JSON number",
		`{}`:                            "no sessions, observations or prompts",
		`{"sessions": [], "mimir": 99}`: "newer Mimir",
		`{"observations": [{}]}`:        "observation 1 has no session",
		`{"exported_at": "yesterday"}`:  "is not a time",
	} {
		_, err := readExport([]byte(export))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got error %v, want one containing %q", export, err, want)
		}
	}
}
