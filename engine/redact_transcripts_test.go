package engine_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/transcripttest"
)

func describeFiles(found api.Copies) string {
	var lines []string
	for _, file := range found.Transcripts {
		lines = append(lines, fmt.Sprint(filepath.Base(file.Path), " ", file.State, " ", file.Sessions))
	}
	return strings.Join(lines, "\n")
}

func TestARedactionRewritesOnlyTheAgentsFilesThatItIsAskedTo(t *testing.T) {
	const password = "hunter2-staging"
	m := open(t, obedient)
	home := m.withHome()
	s := transcripttest.New(t, home, "s1", "/gone/shop", inMarch).Asks("Log in with " + password).Replies("Done").Save()
	transcripttest.New(t, home, "s2", "/gone/shop", inMarch).Asks("Something else").Save()
	prompts := home + "/.claude/history.jsonl"
	transcripttest.Append(t, prompts, `{"display":"Log in with `+password+`"}`+"\n")
	redaction := api.Redaction{Texts: []string{password}}

	unasked := call(m, api.Redact, redaction)
	wantEqual(t, "the files that are read before any agreement", describeFiles(unasked), "")
	wantEqual(t, "that it says so", unasked.HasUnsearched, true)

	m.importHistory()
	redaction.Confirm = true
	const sessions = "[{s1 Log in with [REDACTED] [opus]}]"
	wantEqual(t, "with none ticked", describeFiles(call(m, api.Redact, redaction)),
		"s1.jsonl unchanged "+sessions+"\nhistory.jsonl unchanged []")
	redaction.Files = []string{prompts}
	wantEqual(t, "with one ticked", describeFiles(call(m, api.Redact, redaction)),
		"s1.jsonl unchanged "+sessions+"\nhistory.jsonl rewritten []")
	wantContains(t, "the file that was not ticked", m.contentOf(s.Path), password)

	redaction.Transcripts = true
	wantEqual(t, "with all", describeFiles(call(m, api.Redact, redaction)), "s1.jsonl rewritten "+sessions)
	wantLacks(t, "the files", m.contentOf(s.Path)+m.contentOf(prompts), "hunter")
	wantEqual(t, "events that are imported anew", call(m, api.ImportHistory, api.HistoryImport{Again: true}).Events, 0)
	wantContains(t, "the audit", fmt.Sprint(call(m, api.ListRedactions, api.Limit{Limit: 1})), s.Path)
}

func TestALiveSessionsFileIsRewrittenOnceItsAgentHasGone(t *testing.T) {
	a := open(t, obedient).newAgent("s1")
	s := transcripttest.New(t, a.withHome(), "s1", a.folder, time.Now().Add(-time.Minute))
	s.Asks("Log in with hunter2-staging or swordfish-prod").Save()
	a.say(api.EventPrompt, "Go on")
	call(a.mimir, api.Redact, api.Redaction{Texts: []string{"swordfish-prod"}, Confirm: true})

	redaction := api.Redaction{Texts: []string{"hunter2-staging"}, Confirm: true, Transcripts: true, AllowAgain: true}
	wantEqual(t, "the file's state", call(a.mimir, api.Redact, redaction).Transcripts[0].State, api.FileWaits)
	s.Replies("I used hunter2-staging").Save()
	a.loseKey()
	wantSlice(t, "the files that wait", call(a.mimir, api.GetHistory, op.None{}).Unredacted, []string{s.Path})
	wantContains(t, "the live file", a.contentOf(s.Path), "hunter2-staging")

	a.kill()
	a.eventually(func() bool { return len(call(a.mimir, api.GetHistory, op.None{}).Unredacted) == 0 })
	wantLacks(t, "the file", a.contentOf(s.Path), "hunter2")
	wantContains(t, "the text for which it was not ticked", a.contentOf(s.Path), "swordfish-prod")
}

func TestAScanFindsInTranscriptsWhatAnImportMasked(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch)
	s.Runs("cat .env", "A=1\nTOKEN="+githubToken+"\nB=2")
	s.Runs("tail log", "cache_key=0195f3a2-7c11-7e0b-9d55-3b1c2a4f6e80").Save()
	wantEqual(t, "suspects before any agreement", len(call(m, api.ScanForSecrets, api.Scan{}).Suspects), 0)

	m.importHistory()
	suspects := call(m, api.ScanForSecrets, api.Scan{}).Suspects
	wantEqual(t, "suspects", len(suspects), 1)
	wantEqual(t, "the suspect", suspects[0].Text, githubToken)
	wantSlice(t, "its places", suspects[0].Places, []string{"Claude Code's file " + s.Path})
}

func TestARedactionRewritesTheCopiesThatAgentsKeepToUndoEdits(t *testing.T) {
	m := open(t, obedient)
	home := m.withHome()
	copies := map[string]string{
		"/.claude/file-history/s1/0a1b2c3d4e5f6071@v1":        "password = hunter2-staging\n",
		"/.gemini/tmp/shop/checkpoints/noon-app-replace.json": `{"toolCall":{"args":{"old_string":"hunter2-staging"}}}`,
		"/.local/share/opencode/storage/session_diff/s1.json": `[{"file":"app","patch":"-hunter2-staging"}]`,
	}
	for path, text := range copies {
		transcripttest.Append(t, home+path, text)
	}
	call(m, api.Redact, api.Redaction{Texts: []string{"hunter2-staging"}, Confirm: true, Transcripts: true})
	for path, text := range copies {
		wantEqual(t, path, m.contentOf(home+path), strings.Replace(text, "hunter2-staging", "[REDACTED]*****", 1))
	}
}

// gitPath is looked up before any test empties PATH.
var gitPath, _ = exec.LookPath("git")

// storeInGit makes a git store with one object.
func storeInGit(t *testing.T, gitDir, text string) {
	t.Helper()
	commands := [][]string{{"init", "--bare", gitDir}, {"--git-dir", gitDir, "hash-object", "-w", "--stdin"}}
	for _, arguments := range commands {
		git := exec.CommandContext(t.Context(), gitPath, arguments...)
		git.Stdin = strings.NewReader(text)
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %q: %v: %s", arguments, err, output)
		}
	}
}

func TestARedactionNamesTheAgentsGitStoresInWhichATextSurvives(t *testing.T) {
	m := open(t, obedient)
	home := m.withHome()
	snapshots := home + "/.local/share/opencode/snapshot/"
	storeInGit(t, home+"/.gemini/history/shop/.git", "password = hunter2-staging")
	storeInGit(t, snapshots+"shop/1", strings.Repeat("padding\n", 200_000)+"password = hunter2-staging")
	storeInGit(t, snapshots+"docs/2", "nothing secret")
	// This store only borrows the objects of another, as OpenCode's do from the user's repository.
	transcripttest.Append(t, snapshots+"docs/2/objects/info/alternates", snapshots+"shop/1/objects\n")

	var named []string
	redaction := api.Redaction{Texts: []string{"hunter2-staging"}, Confirm: true, Transcripts: true}
	for _, file := range call(m, api.Redact, redaction).Transcripts {
		named = append(named, strings.TrimPrefix(file.Path, home))
		wantEqual(t, "the state of "+file.Path, file.State, api.FileHolds)
		wantContains(t, "the problem of "+file.Path, file.Problem, "cannot be rewritten")
	}
	wantSlice(t, "the stores", named, []string{"/.gemini/history/shop/.git", "/.local/share/opencode/snapshot/shop/1"})
}
