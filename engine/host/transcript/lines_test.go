package transcript

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
)

func parseText(line []byte, state *State) ([]Entry, error) {
	var l struct{ Text string }
	err := json.Unmarshal(line, &l)
	state.Session = "s1"
	state.NoteTime(time.Unix(1, 0))
	return []Entry{Said(api.EventReply, "", l.Text)}, err
}

func fileOf(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func textsIn(t *testing.T, path string) (texts []string, cursor Cursor) {
	t.Helper()
	err := ReadLines(t.Context(), path, &cursor, parseText, func(entry Entry) error {
		texts = append(texts, entry.Text)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts, cursor
}

func TestLinesAreReadHoweverTheyEnd(t *testing.T) {
	for content, want := range map[string]string{
		`{"text":"a"}` + "\n" + `{"text":"b"}`:                      "a b",
		"\uFEFF" + `{"text":"a"}` + "\r\n\r\n" + `{"text":"b"}\r\n`: "a",
		`{"text":"a"}` + "\n" + `{"text":"b`:                        "a",
		"\x00\x00\n" + `{"text":"a"}` + "\n":                        "a",
	} {
		if texts, _ := textsIn(t, fileOf(t, content)); strings.Join(texts, " ") != want {
			t.Errorf("%q: got %q, want %q", content, texts, want)
		}
	}
}

func TestAVeryLongLineKeepsItsEndsAndTakesLittleMemory(t *testing.T) {
	const middle = `é\"\u00e9\\ ` // which a cut must not go through
	long := `{"text":"start` + strings.Repeat(middle, 40<<20/len(middle)) + `end"}`
	path := fileOf(t, long+"\n"+strings.Repeat("[", 20<<20)+"\n"+`{"text":"next"}`+"\n")

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	texts, cursor := textsIn(t, path)
	runtime.ReadMemStats(&after)
	if len(texts) != 2 || texts[1] != "next" || cursor.Skipped != 1 {
		t.Fatalf("got %d texts and %d skipped lines, want 2 and 1", len(texts), cursor.Skipped)
	}
	if !strings.HasPrefix(texts[0], "start") || !strings.HasSuffix(texts[0], "end") || len(texts[0]) > 1<<20 {
		t.Errorf("got %d bytes, from %.10q on, want both ends in under 1 MiB", len(texts[0]), texts[0])
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 80<<20 {
		t.Errorf("got %d bytes allocated in all, want at most 80 MiB", allocated)
	}
}
