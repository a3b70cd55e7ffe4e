package all_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/host/transcript"
	"mimir/engine/transcripttest"
)

// theStory is what each home in testdata/homes has, in its host's own format. A host need have no subagents.
var theStory = regexp.MustCompile(`^prompt Add discount codes
call run go test
failed result (?s:.*)FAIL(?s:.*)
reply Expiry is left
summary .*So far.*
(subagent reply Found it
)?$`)

// transcriptsOf copies a host's home, makes a database of each script of SQL in it, and lists the transcripts.
func transcriptsOf(t *testing.T, agent host.Recording) (paths []string) {
	t.Helper()
	home := t.TempDir()
	if err := os.CopyFS(home, os.DirFS(filepath.Join("testdata", "homes", agent.Name()))); err != nil {
		t.Fatal(err)
	}
	for _, folder := range agent.HistoryFolders([]string{"HOME=" + home}) {
		for _, script := range host.FilesIn(folder, []string{"*.sql"}) {
			statements, _ := os.ReadFile(script)
			db, _ := sql.Open("sqlite3", strings.TrimSuffix(script, ".sql"))
			if _, err := db.ExecContext(t.Context(), string(statements)); err != nil || db.Close() != nil {
				t.Fatal(err)
			}
		}
		paths = append(paths, host.FilesIn(folder, agent.TranscriptPatterns())...)
	}
	return paths
}

// distinctEntries reads each transcript twice, and keeps one entry for each id, as the store does.
func distinctEntries(t *testing.T, agent host.Recording) (entries []transcript.Entry) {
	t.Helper()
	paths := transcriptsOf(t, agent)
	for _, path := range slices.Concat(paths, paths) {
		var cursor transcript.Cursor
		err := agent.ReadTranscript(t.Context(), path, &cursor, func(entry transcript.Entry) error {
			if !slices.ContainsFunc(entries, func(earlier transcript.Entry) bool { return earlier.ID == entry.ID }) {
				entries = append(entries, entry)
			}
			return nil
		})
		if err != nil || cursor.Skipped > 0 {
			t.Errorf("%s: got %v and %d skipped lines, want neither", path, err, cursor.Skipped)
		}
	}
	slices.SortStableFunc(entries, func(a, b transcript.Entry) int { return a.At.Compare(b.At) })
	return entries
}

func describeEntry(entry transcript.Entry) string {
	switch {
	case entry.Kind == api.EventCall:
		return fmt.Sprintln("call", all.ActionOfTool(entry.Tool), entry.Input.Summary(""))
	case entry.Text == "":
		return ""
	case entry.Failed:
		return fmt.Sprintln("failed", entry.Kind, entry.Text)
	case entry.Subagent:
		return fmt.Sprintln("subagent", entry.Kind, entry.Text)
	}
	return fmt.Sprintln(entry.Kind, entry.Text)
}

func TestEachHostsTranscriptTellsTheSameStory(t *testing.T) {
	for _, agent := range all.Hosts[host.Recording]() {
		var story strings.Builder
		var tokens api.Tokens
		for _, entry := range distinctEntries(t, agent) {
			if place := fmt.Sprintln(entry.Session, entry.Folder, entry.At.UTC().Year()); place != "s1 /work/shop 2026\n" {
				t.Errorf("%s: got an entry of %s, want one of s1 in /work/shop in 2026", agent.Name(), place)
			}
			if entry.Usage != nil && entry.Usage.Model == "m" {
				tokens.Add(entry.Usage.Tokens)
			}
			story.WriteString(describeEntry(entry))
		}
		if !theStory.MatchString(story.String()) {
			t.Errorf("%s: got\n%s\nwant\n%s", agent.Name(), story.String(), theStory)
		}
		if want := (api.Tokens{Input: 100, CacheRead: 50, Output: 10}); tokens != want {
			t.Errorf("%s: got %+v, want %+v", agent.Name(), tokens, want)
		}
	}
}

// storyIn returns a line for each event in some lines of a host's transcript.
func storyIn(t *testing.T, name string, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chats", "s1.jsonl")
	transcripttest.Append(t, path, strings.Join(lines, "\n")+"\n")
	agent, _ := all.Named[host.Recording](name)
	var story strings.Builder
	isRead := map[string]bool{}
	err := agent.ReadTranscript(t.Context(), path, &transcript.Cursor{}, func(entry transcript.Entry) error {
		if entry.Kind != "" && !isRead[entry.ID] {
			story.WriteString(cmp.Or(describeEntry(entry), fmt.Sprintln(entry.Kind)))
		}
		isRead[entry.ID] = true
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return story.String()
}

func TestASlowCommandOfCodexEndsAsItsProcessDid(t *testing.T) {
	got := storyIn(t, "codex",
		`{"timestamp":"2026-03-10T12:00:00Z","type":"session_meta","payload":{"id":"s1"}}`,
		`{"type":"response_item","payload":{"type":"function_call","name":"exec_command","call_id":"c1",`+
			`"arguments":"{\"cmd\":\"go test\"}"}}`,
		`{"type":"response_item","payload":{"type":"function_call_output","call_id":"c1",`+
			`"output":"Chunk ID: e7\nWall time: 10.0 seconds\nProcess running with session ID 17\nOutput:\n"}}`,
		`{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"c1",`+
			`"command":["bash","-lc","go test"],"aggregated_output":"FAIL","exit_code":3}}}`,
	)
	if want := "call run go test\nfailed result Exit code 3\nFAIL\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACancelledRequestOfGeminiIsAnInterrupt(t *testing.T) {
	got := storyIn(t, "gemini",
		`{"sessionId":"s1"}`,
		`{"id":"g1","timestamp":"2026-03-10T12:00:00Z","type":"info","content":"Request cancelled."}`,
	)
	if want := "interrupt\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
