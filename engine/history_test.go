package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/transcripttest"
)

var inMarch = time.Date(2026, time.March, 10, 12, 0, 0, 0, time.UTC)

func TestNoTranscriptIsReadUntilTheOperatorAgrees(t *testing.T) {
	m := open(t, obedient)
	transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch).Asks("Add discount codes").Save()
	query := api.HistoryQuery{Question: "discount", CatchUp: true}
	wantEqual(t, "the sessions found before", m.sessionsFound(query), "")
	found := call(m, api.GetHistory, op.None{}).Agents
	wantEqual(t, "what is on offer", fmt.Sprint(len(found), found[0].Transcripts, found[0].Followed), "1 1 false")

	m.importHistory()
	wantEqual(t, "the sessions found after", m.sessionsFound(query), "s1")
}

func TestAnImportedSessionKeepsItsIDItsDatesAndItsSubagents(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch).Asks("Add discount codes")
	s.Subagent().Asks("Look for carts").Runs("rg cart", "cart.go").Save()
	before := m.contentOf(s.Runs("true", "").Runs("true", "").Replies("Added").Save().Path)

	wantEqual(t, "imported sessions", m.importHistory().Sessions, 1)
	row := call(m, api.ListSessions, api.SessionFilter{}).Sessions[0]
	wantEqual(t, "the row", fmt.Sprintln(row.ID, row.Agent, row.Project, row.Branch, row.Activity, row.Title, row.Prompts),
		"s1 claude-code shop main ended Add discount codes 1\n")
	wantEqual(t, "its start", row.StartedAt.UTC(), inMarch.Add(time.Second))
	wantEqual(t, "its end", row.SeenAt.UTC(), inMarch.Add(6*time.Second))
	wantContains(t, "its conversation", m.conversationOf("s1"), "call rg cart")
	wantEqual(t, "the transcript afterwards", m.contentOf(s.Path), before)
}

func TestAFileThatGrowsIsRewrittenMovedOrDeletedDuplicatesAndLosesNothing(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch).Asks("One").Replies("Two").Save()
	want := "prompt One\nreply Two"
	check := func(after string) {
		t.Helper()
		m.importHistory()
		wantEqual(t, "the conversation after "+after, m.conversationOf("s1"), want)
	}
	check("the import")

	line := s.Asks("Three").Unsaved()
	transcripttest.Append(t, s.Path, line[:len(line)/2])
	check("half a line")
	transcripttest.Append(t, s.Path, line[len(line)/2:]+"{broken\n"+`{"type":"of-the-future"}`+"\n")
	s.Replies("Four").Save()
	wantEqual(t, "skipped lines", m.importHistory().SkippedLines, 2)
	want += "\nprompt Three\nreply Four"
	check("the rest of it")

	_, withoutFirst, _ := strings.Cut(m.contentOf(s.Path), "\n")
	m.must(os.WriteFile(s.Path, []byte(withoutFirst+s.Asks("Five").Unsaved()), 0o600))
	want += "\nprompt Five"
	check("a rewrite")
	moved := filepath.Join(filepath.Dir(s.Path), "moved.jsonl")
	m.must(os.Rename(s.Path, moved))
	check("a move")
	m.must(os.Remove(moved))
	check("its deletion")
	wantEqual(t, "its tokens", call(m, api.GetSession, api.Ref{ID: "s1"}).Usage.Sum(), 2200)
}

func TestTranscriptsAreFollowedAcrossRestartsUntilThatIsStopped(t *testing.T) {
	m := open(t, obedient)
	home := m.withHome()
	m.importHistory()
	m.restart()
	s := transcripttest.New(t, home, "s1", "/gone/shop", inMarch).Asks("Add discount codes").Save()
	m.eventually(func() bool { return m.sessionsFound(api.HistoryQuery{Question: "discount"}) == "s1" })

	call(m, api.StopFollowing, op.None{})
	s.Replies("Vouchers").Save()
	wantEqual(t, "the hits after the stop", m.sessionsFound(api.HistoryQuery{Question: "vouchers", CatchUp: true}), "")
}

func TestWhatHooksAndATranscriptBothGiveIsStoredOnce(t *testing.T) {
	for _, order := range []string{"hooks first", "transcript first"} {
		m := open(t, obedient)
		began := time.Now().Add(-time.Minute)
		s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", began)
		s.Asks("Go on").Replies("Looking").Runs("make test", "ok").Replies("Done").Asks("Go on").Replies("Done").Save()
		if order == "transcript first" {
			m.importHistory()
		}
		command := commandInput("make test")
		for i, event := range []api.AgentEvent{
			{Kind: api.EventPrompt, Text: "Go on"},
			{Kind: api.EventCall, Call: "call-2", Tool: "Bash", Input: command},
			{Kind: api.EventResult, Call: "call-2", Tool: "Bash", Input: command, Text: "ok"},
			{Kind: api.EventTurnEnd, Text: "Done"},
			{Kind: api.EventPrompt, Text: "Go on"},
			{Kind: api.EventTurnEnd, Text: "Done"},
		} {
			event.Agent = "claude-code"
			event.Session = "s1"
			event.At = began.Add(time.Duration([]int{1, 3, 4, 5, 6, 7}[i]) * time.Second)
			_, err := api.RecordEvent.Call(t.Context(), m.engine.Registry.As(op.Origin{Role: op.Agent}), event)
			m.must(err)
		}
		m.importHistory()
		call(m, api.ImportHistory, api.HistoryImport{Again: true})
		wantEqual(t, "the conversation with "+order, m.conversationOf("s1"),
			"prompt Go on\nreply Looking\ncall make test\nresult ok\nturn_end Done\nprompt Go on\nturn_end Done")
		wantEqual(t, "the activity with "+order, call(m, api.GetSession, api.Ref{ID: "s1"}).Activity, api.ActivityYourTurn)
	}
}

func TestHistoryKeepsNoSecret(t *testing.T) {
	m := open(t, obedient)
	call(m, api.Redact, api.Redaction{Texts: []string{"hunter2-staging"}, Confirm: true})
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch)
	s.Asks("Use " + githubToken + " <private>tangerine</private>").Replies("It is hunter2-staging")
	s.Runs("curl -H 'X: "+githubToken+"'", strings.Repeat("x ", 1020)+githubToken+strings.Repeat(" y", 9000))
	s.Runs("cat .env", "WORD=marmalade").Save()
	m.importHistory()
	m.stop()

	stored, _ := filepath.Glob(m.config.DataDir + "/mimir.db*")
	for _, path := range stored {
		for _, secret := range []string{githubToken[:12], "tangerine", "hunter2", "marmalade"} {
			wantEqual(t, "that the store has "+secret, strings.Contains(m.contentOf(path), secret), false)
		}
	}
}

func TestASecretFileIsWithheldHoweverManyCallsHaveNoResult(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "busy", "/gone/shop", inMarch)
	for i := range 500 {
		s.Answers(fmt.Sprintf(`{"type":"tool_use","id":"unanswered-%d","name":"Bash","input":{"command":"true"}}`, i))
	}
	s.Runs("cat .env", "WORD=marmalade").Save()
	m.importHistory()
	wantEqual(t, "that the result was kept", strings.Contains(m.conversationOf("busy"), "marmalade"), false)
}

func TestAProjectCanBeLeftOutWithItsDeletedWorktrees(t *testing.T) {
	m := open(t, obedient)
	home := m.withHome()
	shop := m.newAgent("unused").folder
	for id, folder := range map[string]string{
		"top": shop, "under": shop + "/gone", "beside": shop + ".worktrees/cart", "other": "/gone/blog",
	} {
		transcripttest.New(t, home, id, folder, inMarch).Asks("Add discount codes").Save()
	}
	_, err := try(m, api.ImportHistory, api.HistoryImport{LeaveOut: []string{"shpo"}})
	wantErrorWith(t, "a mistyped project", err, "the transcripts are of blog, shop")
	wantEqual(t, "what it imported", m.sessionsFound(api.HistoryQuery{Question: "discount", CatchUp: true}), "")

	call(m, api.ImportHistory, api.HistoryImport{LeaveOut: []string{"Shop"}})
	wantEqual(t, "the sessions found", m.sessionsFound(api.HistoryQuery{Question: "discount"}), "other")
}

func TestWhatIsPrunedIsNotImportedAgain(t *testing.T) {
	m := open(t, obedient)
	home := m.withHome()
	transcripttest.New(t, home, "old", "/gone/shop", inMarch).Asks("Add discount codes").Replies("Done").Save()
	transcripttest.New(t, home, "new", "/gone/shop", inMarch.AddDate(0, 2, 0)).Asks("Fix a discount").Save()
	m.importHistory()

	prune := api.HistoryPrune{Before: inMarch.AddDate(0, 1, 0)}
	wantEqual(t, "the preview", call(m, api.PruneHistory, prune), api.HistoryPruned{Sessions: 1})
	wantEqual(t, "the sessions after the preview", len(call(m, api.ListSessions, api.SessionFilter{}).Sessions), 2)
	prune.Delete = true
	call(m, api.PruneHistory, prune)
	call(m, api.ImportHistory, api.HistoryImport{Again: true})
	wantEqual(t, "the sessions found", m.sessionsFound(api.HistoryQuery{Question: "discount"}), "new")
	wantEqual(t, "the tokens", call(m, api.GetUsage, api.UsageQuery{}).Total.Sum(), 0)
}

func TestAFormatThatHasMovedOnIsNoticed(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch).Asks("One").Save()
	hasChanged := func() bool {
		m.importHistory()
		return call(m, api.GetHistory, op.None{}).Agents[0].FormatHasChanged
	}
	wantEqual(t, "a known format", hasChanged(), false)
	transcripttest.Append(t, s.Path, strings.Repeat(`{"type":"turn","text":"Two"}`+"\n", 5))
	wantEqual(t, "an unknown one", hasChanged(), true)
}

func TestTheBriefIsEnoughToGoOnWithNoNote(t *testing.T) {
	m := open(t, obedient)
	shop := m.newAgent("unused")
	shop.git("commit", "--allow-empty", "--message", "Open")
	shop.write("cart.go", "package cart\n")
	todos := api.ToolInput{"todos": []map[string]string{
		{"content": "Write the cart", "status": "completed"}, {"content": "Handle expiry", "status": "pending"},
	}}
	s := transcripttest.New(t, m.withHome(), "s1", shop.folder, inMarch).Asks("Add discount codes")
	s.Calls("TodoWrite", todos, "", false).Writes("cart.go").Writes("cart_test.go").Asks("Use 30 days")
	s.Calls("Write", api.ToolInput{"file_path": "refused.go"}, "no", true).Runs("go vet", "")
	s.Calls("Bash", api.ToolInput{"command": "go test"}, "Exit code 1\nFAIL TestExpiry", true)
	s.Replies("Expiry is left to do").Save()
	m.importHistory()

	brief := call(m, api.RecoverSession, api.Ref{ID: "s1"}).Text
	for _, part := range []string{
		"Add discount codes", "Use 30 days", "Files changed\n- cart.go\n- cart_test.go\n\n", "`go vet` succeeded",
		"`go test` failed: Exit code 1 FAIL TestExpiry", "Expiry is left to do", "On the branch main", "cart.go (new)",
		"Still open\n- To do: Handle expiry",
	} {
		wantContains(t, "the brief", brief, part)
	}
}

func TestABriefThatIsCutPointsToHistory(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch).Asks("Test each package")
	for i := range 200 {
		s.Runs(fmt.Sprint("go test ./p", i), strings.Repeat("ok ", 50))
	}
	s.Save()
	m.importHistory()
	wantContains(t, "the brief", call(m, api.RecoverSession, api.Ref{ID: "s1"}).Text, "[truncated] Search history")
}
