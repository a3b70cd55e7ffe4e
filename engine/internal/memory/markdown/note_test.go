package markdown

import (
	"testing"
	"time"

	"mimir/engine/internal/memory"
	"mimir/store"
)

func TestDatesAreReadAsPeopleTypeThem(t *testing.T) {
	day := time.Date(2024, 3, 25, 0, 0, 0, 0, time.Local)
	minute := time.Date(2024, 3, 25, 14, 30, 0, 0, time.Local)
	inUTC := time.Date(2024, 3, 25, 14, 30, 0, 0, time.UTC)
	for typed, want := range map[string]time.Time{
		"2024-03-25": day, "2024/3/25": day, "25.03.2024": day, "25/03/2024": day, "3/25/2024": day,
		"March 25, 2024": day, "25 mar 2024": day, "20240325": day, "[[2024-03-25]]": day,
		"2024-03-25T14:30": minute, "2024-03-25 14:30:00": minute, "202403251430": minute,
		"Monday, March 25th 2024, 2:30:00 pm": minute,
		"2024-03-25T15:30+01:00":              inUTC, "2024-03-25 14:30 UTC": inUTC, "1711377000000": inUTC,
	} {
		if got, err := parseDate(typed); !got.Equal(want) {
			t.Errorf("%s: got %v (%v), want %v", typed, got, err, want)
		}
	}
}

func TestLooseFrontMatterIsReadAsItWasMeant(t *testing.T) {
	for _, test := range []struct{ text, title, properties, content string }{
		{text: "---\nA rule.\n---\nx", title: "file", content: "---\nA rule.\n---\nx"},
		{text: "---\n---\n# C# #\nx", title: "C#", content: "x"},
		{text: "#tag\nx", title: "file", content: "#tag\nx"},
		{text: "# Only a heading", title: "Only a heading", content: "# Only a heading"},
		{text: "--- \ntitle: Fix #12\n...\n# Kept", title: "Fix #12", content: "# Kept"},
		{text: "---\ntitle: 1984 # a comment\nzip: 007\n---\n", title: "1984", properties: `{"zip":"007"}`},
		{text: "---\nname: N\ntype: user\n---\n", title: "N", properties: `{"name":"N"}`},
		{
			text: "---\ncreated: {{date}}\nproject: [[Home]]\n---\n", title: "file",
			properties: `{"created":"{{date}}","project":"[[Home]]"}`,
		},
	} {
		n, err := parseNote("a/file.md", test.text)
		got := [...]string{n.Title, string(n.Properties), n.Content}
		want := [...]string{test.title, test.properties, test.content}
		if got != want || err != nil {
			t.Errorf("%q: got %q (%v), want %q", test.text, got, err, want)
		}
	}
}

func FuzzAnyTextSurvivesFrontMatter(f *testing.F) {
	for _, seed := range []string{"", "a: b", "a #b", "[[x]]", "{{x}}", "---", " x\n", "1e3", "No", "<<", "\u2028", "`x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = string([]rune(text)) // the store holds only UTF-8
		_, _ = parseNote("a.md", "---\na: 1\n"+text+"\n---\n")

		want := store.Record{Title: text, Properties: encodeProperties(map[string]any{text: []any{text}, "a": text})}
		file, err := render(want, nil, "a.md")
		if err != nil {
			t.Fatal(err)
		}
		got, err := parseNote("a.md", file)
		if err != nil || got.Title != want.Title || got.Properties != want.Properties || got.writer != memory.ByExport {
			t.Errorf("got %q and %s (%v) from %q, want %q and %s",
				got.Title, got.Properties, err, file, want.Title, want.Properties)
		}
	})
}
