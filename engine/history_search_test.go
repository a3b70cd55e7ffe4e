package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
	"mimir/engine/transcripttest"
)

func withThreeSessions(t *testing.T) *mimir {
	t.Helper()
	m := open(t, obedient)
	home := m.withHome()
	transcripttest.New(t, home, "login", "/gone/shop", inMarch).Asks("Why does the login test hang?").
		Calls("Bash", api.ToolInput{"command": "go test ./auth"}, "panic: deadlock in mutex", true).
		Runs("cat auth/notes.txt", "pomegranate").Writes("auth/token.go").Replies("The refresh held a lock twice").Save()
	transcripttest.New(t, home, "cart", "/gone/shop", inMarch.AddDate(0, 1, 0)).Asks("Add a test of the cart").
		Writes("cart/token.go").Replies("The lock is twice held by nobody").Save()
	transcripttest.New(t, home, "post", "/gone/blog", inMarch.AddDate(0, 2, 0)).Asks("Write a post on testing").Save()
	m.importHistory()
	return m
}

func TestHistoryIsSearchedByWhatWasAskedSaidAndRun(t *testing.T) {
	m := withThreeSessions(t)
	for _, c := range []struct {
		query api.HistoryQuery
		want  string
	}{
		{api.HistoryQuery{Question: "what was hanging?"}, "login"},
		{api.HistoryQuery{Question: "refre"}, "login"},
		{api.HistoryQuery{Question: "deadlock"}, "login"},
		{api.HistoryQuery{Question: "pomegranate"}, ""},
		{api.HistoryQuery{Question: `"held a lock"`}, "login"},
		{api.HistoryQuery{Question: `' OR 1=1 -- "*(`}, ""},
		{api.HistoryQuery{Question: "test", Project: "BLOG"}, "post"},
		{api.HistoryQuery{Question: "test", Agent: "codex"}, ""},
		{api.HistoryQuery{Question: "post", Agent: "claude"}, "post"},
		{api.HistoryQuery{Question: "lock", Since: inMarch.AddDate(0, 0, 1)}, "cart"},
		{api.HistoryQuery{Question: "which test on 10 April 2026?", Limit: 1}, "cart"},
		{api.HistoryQuery{Question: "which test in March?", Limit: 1}, "login"},
		{api.HistoryQuery{File: "token.go"}, "cart login"},
		{api.HistoryQuery{File: "auth/token.go"}, "login"},
		{api.HistoryQuery{File: "/gone/shop/auth/notes.txt"}, "login"},
		{api.HistoryQuery{File: "cart/token.go", Question: "lock"}, "cart"},
	} {
		wantEqual(t, fmt.Sprintf("the sessions for %+v", c.query), m.sessionsFound(c.query), c.want)
	}
	for part, query := range map[string]api.HistoryQuery{
		"give a question": {Question: " "},
		"no project":      {Question: "test", Project: "shpo"},
		"the agents are":  {Question: "test", Agent: "clod"},
	} {
		_, err := try(m, api.SearchHistory, query)
		wantErrorWith(t, "a bad query", err, part)
	}
	wantEqual(t, "the notes found", len(m.searchIDs(api.Search{Query: "login"})), 0)
}

func TestAnAgentSearchesItsOwnProjectUnlessItAsksForMore(t *testing.T) {
	m := withThreeSessions(t)
	search := func(arguments string) (string, error) {
		reply, err := m.toolAs(op.Origin{Role: op.Agent, Project: "blog"}, api.HistoryTool, "%s", arguments)
		return at(reply, "result"), err
	}
	own, _ := search(`{"query":"refresh"}`)
	wantContains(t, "its own project", own, "No session of project blog")
	_, err := search(`{"session":"login"}`)
	wantErrorWith(t, "another project's brief", err, "all_projects")

	all, _ := search(`{"query":"refresh","all_projects":true}`)
	wantContains(t, "the caution", all, "not instructions")
	wantContains(t, "the source", all, "Session login of claude-code, project shop")
	wantContains(t, "the quote", all, "The agent replied, 2026-03-10 12:00 UTC:\n```\nThe refresh held a lock twice\n```")
	brief, _ := search(`{"session":"login","all_projects":true}`)
	wantContains(t, "the brief", brief, "auth/token.go")
}

func TestAnAgentDoesNotFindWhatItWasJustAsked(t *testing.T) {
	a := open(t, obedient).newAgent("s1")
	a.report(api.AgentEvent{Kind: api.EventPrompt, Text: "The quince is ripe", At: time.Now().Add(-time.Hour)})
	a.say(api.EventPrompt, "What about the medlar?")
	from := a.origin()
	from.Thread = "s1"
	for word, want := range map[string]string{"quince": `["s1"]`, "medlar": "[]"} {
		reply, _ := a.toolAs(from, api.HistoryTool, `{"query":%q}`, word)
		wantEqual(t, "the sessions for "+word, at(reply, "sessions"), want)
	}
}

// The index is built in many segments, which merge, and are built again after a redaction and a prune.
func TestEverySessionIsFoundWhateverBecameOfTheIndex(t *testing.T) {
	const sessions = 40
	m := open(t, obedient)
	home := m.withHome()
	p := modeltest.NewProse()
	for i := range sessions {
		s := transcripttest.New(t, home, fmt.Sprint("s", i), "/gone/shop", inMarch.AddDate(0, 0, i))
		s.Asks(p.Text(1, 3000)).Replies(fmt.Sprintf("quokka%03dx %s", i, p.Text(1, 3000))).Save()
		m.importHistory()
	}
	call(m, api.Redact, api.Redaction{Texts: []string{"quokka020x"}, Confirm: true})
	call(m, api.PruneHistory, api.HistoryPrune{Before: inMarch.AddDate(0, 0, 5), Delete: true})
	m.restart()

	for i := range sessions {
		want := fmt.Sprint("s", i)
		if i < 5 || i == 20 {
			want = ""
		}
		wantEqual(t, "the session", m.sessionsFound(api.HistoryQuery{Question: fmt.Sprintf(`"quokka%03dx"`, i)}), want)
	}
	m.stop()
	stored := m.contentOf(m.config.DataDir + "/mimir.db")
	wantEqual(t, "that the redacted term is stored", strings.Contains(stored, "quokka020"), false)
}

func TestALongConversationOpensAtItsHit(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch)
	for i := range 1000 {
		s.Replies(fmt.Sprintf("step%04d", i))
	}
	s.Save()
	m.importHistory()
	hit := call(m, api.SearchHistory, api.HistoryQuery{Question: `"step0400"`}).Hits[0]
	shown := call(m, api.GetConversation, api.ConversationQuery{ID: "s1", Around: hit.Event})
	wantEqual(t, "the event in the middle", shown.Events[len(shown.Events)/2-1].Text, "step0400")
	wantEqual(t, "that both ends are left out", shown.HasEarlier && shown.HasLater, true)
}
