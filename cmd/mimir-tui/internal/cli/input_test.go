package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnInputFileIsReadAsItsNameSays(t *testing.T) {
	const events = "{\"level\":\"error\"}\n{\"id\":1234567890123456789}\n"
	const list = `[{"level":"error"},{"id":1234567890123456789}]`
	for _, c := range []struct{ name, content, want string }{
		{"events.jsonl", events, list},
		{"windows.NDJSON", "\ufeff" + strings.ReplaceAll(events, "\n", "\r\n\r\n"), list},
		{"exported.json", events, list},
		{"events", events, list},
		{"pretty", "{\n\"a\": 1\n}\n{\n\"a\": 2\n}", "[{\n\"a\": 1\n},{\n\"a\": 2\n}]"},
		{"one.jsonl", `{"a":1}`, `[{"a":1}]`},
		{"array.jsonl", list, list},
		{"scalars.jsonl", "1\n\"two\"\nnull", `[1,"two",null]`},
		{"app.log", "{\"a\":1}\npanic: no", `"{\"a\":1}\npanic: no"`},
		{"object.txt", `{"a":1}`, `{"a":1}`},
	} {
		got, err := readInputFile(writeTemporary(t, c.name, c.content))
		if err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.want)
		}
	}
	for _, c := range []struct{ name, content, want string }{
		{"cut.jsonl", events + `{"level":`, "line 3"},
		{"comma.jsonl", "{\"a\":1}\n\n{\"a\":2,}\n", "line 3"},
		{"glued.jsonl", `{"a":1} 5`, "line 1"},
		{"cut", events + `{"level":`, "starts like JSON"},
	} {
		got, err := readInputFile(writeTemporary(t, c.name, c.content))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v; want an error with %q", c.name, got, err, c.want)
		}
	}
}

func writeTemporary(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
