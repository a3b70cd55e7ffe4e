package hostfile

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine/internal/redact/secret"
)

func targetOf(text string) Target {
	matcher := secret.NewMatcher([]byte("key"))
	matcher.Add(matcher.Digests(text)...)
	return Target{Find: matcher.Find, Longest: len(text)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// rewritten returns what a file of this name and content holds once a text has been overwritten in it.
func rewritten(t *testing.T, name, content, text string) (string, Finding) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	found, err := Search(t.Context(), path, targetOf(text))
	must(t, err)
	must(t, Rewrite(t.Context(), path, targetOf(text)))
	return read(t, path), found
}

func TestATextIsOverwrittenWhereItIsData(t *testing.T) {
	image := strings.Repeat("QUJD", 100)
	for _, c := range []struct {
		text, before, after string
		isInStructure       bool
	}{
		{text: "hunter2-staging", before: `{"text":"a HUNTER2-staging b"}`, after: `{"text":"a [REDACTED]***** b"}`},
		{text: "pass", before: `{"text":"pass"}`, after: `{"text":"****"}`},
		{text: `a"b\c é`, before: `{"x":"a\"b\\c \u00e9!"}`, after: `{"x":"[REDACTED]****!"}`},
		{text: `se"cret`, before: `{"arguments":"{\"x\":\"se\\\"cret\"}"}`, after: `{"arguments":"{\"x\":\"[REDACTED]\"}"}`},
		{text: "nabc", before: `{"x":"1\nabc"}`, after: `{"x":"1*****"}`},
		{text: "4111111111111234", before: `{"card":4111111111111234}`, after: `{"card":1111111111111111}`},
		{text: "hunter2-staging", before: `{"hunter2-staging":1}`, after: `{"[REDACTED]*****":1}`},
		{text: "AKIAEXAMPLE12345", before: `{"key_id":"AKIAEXAMPLE12345"}`, after: `{"key_id":"[REDACTED]******"}`},
		{
			text:   "secret",
			before: "{\"x\":\"cut\nnot json secret\n{\"y\":\"secret",
			after:  "{\"x\":\"cut\nnot json ******\n{\"y\":\"******",
		},
		{
			text:   "hunter2",
			before: `[{"type":"thinking","thinking":"hunter2","signature":"x"},{"type":"thinking","signature":"y"}]`,
			after:  `[{"type":"text","text":"[REDACTED]"}                     ,{"type":"thinking","signature":"y"}]`,
		},
		{
			text:   "hunter2-staging",
			before: `{"input":{"id":"hunter2-staging","list":[{"signature":"hunter2-staging"}]}}`,
			after:  `{"input":{"id":"[REDACTED]*****","list":[{"signature":"[REDACTED]*****"}]}}`,
		},
		{text: "message", before: `{"input":[{"type":"message"}]}`, isInStructure: true},
		{text: "2026", before: `{"timestamp":"2026-03-10","parentUuid":"a2026b","tokens":120260}`},
		{text: "QUJD", before: `{"data":"` + image + `"}`},
		{text: "user", before: `{"role":"user"}`, isInStructure: true},
		{text: "alice", before: `{"cwd":"/home/alice/shop"}`, isInStructure: true},
	} {
		want := c.after
		if want == "" {
			want = c.before
		}
		got, found := rewritten(t, "a.jsonl", c.before, c.text)
		wantFound := Finding{CanBeErased: c.after != "", IsInStructure: c.isInStructure}
		if got != want || found != wantFound {
			t.Errorf("%s in %s:\ngot  %s with %+v\nwant %s with %+v", c.text, c.before, got, found, want, wantFound)
		}
	}
}

func TestAnyLineStaysValidAndKeepsItsLengthAndLosesTheText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 7))
	pieces := []string{"a", "Z", "7", " ", "\n", `"`, `\`, "é", "😀", "<", "/", "u00", "{", ":", ","}
	some := func(count int) (text string) {
		for range count {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 300 {
		text := "q" + some(4+random.IntN(12)) + "w"
		inner, _ := json.Marshal(map[string]string{"command": some(5) + text + some(5)})
		line, _ := json.Marshal(map[string]any{"text": some(9) + text, "list": []any{1, text}, "arguments": string(inner)})
		got, _ := rewritten(t, "a.jsonl", string(line), text)

		var decoded struct{ Arguments string }
		isValid := json.Unmarshal([]byte(got), &decoded) == nil && json.Valid([]byte(decoded.Arguments))
		if !isValid || len(got) != len(line) || targetOf(text).Find(got) != nil {
			t.Fatalf("%q in %s: got %s, want valid JSON of the same length without it", text, line, got)
		}
	}
}

func TestATextIsFoundAcrossTheEdgeOfAWindow(t *testing.T) {
	for _, before := range []int{leastWindow - 5, leastWindow - leastOverlap - 5, 3 * leastWindow} {
		got, _ := rewritten(t, "a.log", strings.Repeat(" ", before)+"hunter2-staging.", "hunter2-staging")
		if end := got[before:]; end != "[REDACTED]*****." {
			t.Errorf("after %d bytes: got %q, want the mark", before, end)
		}
	}
}

func TestARewrittenFileKeepsItsModeItsTimeAndItsLink(t *testing.T) {
	folder := t.TempDir()
	modified := time.Date(2026, time.March, 10, 12, 0, 0, 0, time.UTC)
	must(t, os.WriteFile(folder+"/real.jsonl", []byte(`"hunter2"`), 0o400))
	must(t, os.Chtimes(folder+"/real.jsonl", modified, modified))
	must(t, os.Symlink("real.jsonl", folder+"/link.jsonl"))
	must(t, Rewrite(t.Context(), folder+"/link.jsonl", targetOf("hunter2")))

	info, err := os.Lstat(folder + "/real.jsonl")
	must(t, err)
	entries, _ := os.ReadDir(folder)
	got := fmt.Sprintln(read(t, folder+"/real.jsonl"), info.Mode(), info.ModTime().UTC(), len(entries))
	if want := fmt.Sprintln(`"*******"`, "-r--------", modified, 2); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFileThatGrowsMeanwhileIsLeftAsItIs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.jsonl")
	must(t, os.WriteFile(path, []byte(`"hunter2"`), 0o600))
	const grown = `"hunter2"` + "\n" + `"later"`
	target := targetOf("hunter2")
	find := target.Find
	target.Find = func(text string) []secret.Span {
		must(t, os.WriteFile(path, []byte(grown), 0o600))
		return find(text)
	}
	if err := Rewrite(t.Context(), path, target); !errors.Is(err, ErrBusy) || read(t, path) != grown {
		t.Errorf("got %v and %s, want ErrBusy and %s", err, read(t, path), grown)
	}
}

func TestADatabaseKeepsNoByteOfTheTextExceptAmongItsLogins(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.db")
	db, err := sql.Open("sqlite3", path+"?_journal_mode=WAL")
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `
		CREATE TABLE part (id TEXT PRIMARY KEY, data TEXT, title TEXT);
		CREATE TABLE credential (value TEXT);
		INSERT INTO part VALUES ('a', '{"text":"hunter2-staging"}', 'On hunter2-staging'), ('b', 'only-deleted-rows', '');
		INSERT INTO credential VALUES ('my-own-login-key');
		DELETE FROM part WHERE id = 'b'`)
	must(t, err)

	for _, text := range []string{"hunter2-staging", "only-deleted-rows", "my-own-login-key"} {
		must(t, Rewrite(t.Context(), path, targetOf(text)))
	}
	var got string
	must(t, db.QueryRowContext(t.Context(), `SELECT data || title || value FROM part, credential`).Scan(&got))
	if want := `{"text":"[REDACTED]*****"}On [REDACTED]*****my-own-login-key`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	bytes := read(t, path) + read(t, path+"-wal")
	if strings.Contains(bytes, "hunter2") || strings.Contains(bytes, "deleted") {
		t.Error("got old bytes in the database's files, want none")
	}
}
