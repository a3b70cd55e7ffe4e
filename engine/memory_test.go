package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
)

// said calls a memory tool, and checks that its text has each of the parts.
func (m *mimir) said(name, arguments string, parts ...string) string {
	m.Helper()
	text := at(m.mustTool(name, "%s", arguments), "result")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			m.Errorf("%s lacks %q in:\n%s", name, part, text)
		}
	}
	return text
}

func (m *mimir) record(id int64) api.RecordDetail {
	m.Helper()
	return call(m, api.GetRecord, api.RecordRef{ID: id})
}

func TestASaveOnATopicRevisesAndARepeatIsCounted(t *testing.T) {
	m := open(t, obedient)
	m.said("mem_save", `{"title":"Nil map in Loader!","content":"Make it first.","type":"bugfix","project":"p"}`,
		`Memory saved: "Nil map in Loader!" (bugfix) as #1, created`, "\nSuggested topic_key: bug/nil-map-in-loader")
	m.said("mem_save", `{"title":"Nil map in Loader!","observation":"Make it first.","type":"bugfix","project":"P","topic_key":" Bug/Nil Map "}`, "#1, a duplicate")
	m.said("mem_save", `{"title":"Other","content":"Use a slice.","project":"p","topic_key":"bug/nil-map"}`, "#1, updated to revision 2")
	m.said("mem_save", `{"title":"Other","content":"Use a slice.","project":"q","topic_key":"bug/nil-map"}`, "#2, created")
	m.said("mem_update", `{"id":"1","find":"slice","replace":"set"}`, "Memory updated: #1", "revision 3")
	m.said("mem_get_observation", `{"id":1}`, "#1 [manual] Other", "Use a set.", "Session: manual-save-p", "Topic: bug/nil-map", "Duplicates: 2", "Revisions: 3")
	m.said("mem_get_observation", `{"id":1,"offset":4,"limit":5}`, "\na set\n", "characters 4 to 9 of 10")
	if old := m.record(1).Revisions; len(old) != 2 || old[0].Content != "Use a slice." || old[1].Content != "Make it first." {
		t.Errorf("revisions: %+v", old)
	}
	if _, err := try(m, api.EditRecord, api.RecordEdit{ID: 1, Revision: 2, Title: new("Late")}); !op.HasCode(err, api.CodeEditConflict) {
		t.Errorf("an edit of an old revision: %v", err)
	}
	if a, b := m.said("mem_suggest_topic_key", `{"title":"连接池"}`), m.said("mem_suggest_topic_key", `{"title":"接続"}`); a == b {
		t.Errorf("two titles have one key: %s", a)
	}
}

func TestBadMemoryCallsAreRefusedAndStoreNothing(t *testing.T) {
	m := open(t, obedient)
	whole := strings.Repeat("é", api.MaxNoteBytes/2)
	m.refused(op.CodeTooLarge, "mem_save", `{"title":"t","content":"%s."}`, whole)
	m.refused(op.CodeInvalidParams, "mem_save", `{}`)
	m.refused(op.CodeInvalidParams, "mem_save", `{"title":" ","content":"c"}`)
	m.refused(op.CodeInvalidParams, "mem_session_summary", `{"content":" "}`)
	m.refused(api.CodeSessionNotFound, "mem_session_end", `{"id":"nobody"}`)
	for _, tool := range []string{"mem_get_observation", "mem_delete", "mem_pin", "mem_update", "mem_timeline"} {
		m.refused(api.CodeRecordNotFound, tool, "%s", m.onlyKnown(tool, `{"id":7,"observation_id":7,"title":"t"}`))
	}
	m.said("mem_stats", `{}`, "Sessions: 0", "Observations: 0")
	if id := m.note("t", whole); m.record(id).Content != whole {
		t.Error("a note of exactly 1 MiB was cut")
	}
	m.refused(op.CodeInvalidParams, "mem_update", `{"id":1}`)
	m.refused(op.CodeInvalidParams, "mem_update", `{"id":1,"find":"é"}`)
	m.refused(op.CodeTooLarge, "mem_update", `{"id":1,"find":"é","replace":"éé"}`)
}

func TestOnlyTheOperatorRestoresAndAnApprovedHardDeleteLeavesNoByte(t *testing.T) {
	m := open(t, obedient)
	m.note("Soft", "zanzibarite")
	m.said("mem_delete", `{"id":1}`, "Memory #1 soft-deleted")
	m.refused(api.CodeRecordNotFound, "mem_get_observation", `{"id":1}`)
	if m.found(api.Search{Query: "zanzibarite"}) != nil || m.found(api.Search{Query: "zanzibarite", Deleted: true})[0] != 1 ||
		strings.Contains(string(call(m, api.ExportMemory, api.Export{}).Document), "zanzibarite") {
		t.Error("a deleted note is found or exported, or is not among the deleted")
	}
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Restore})
	m.said("mem_search", `{"query":"zanzibarite"}`, "Found 1 memories:", "[1] #1 (manual) — Soft")
	m.note("Long", strings.Repeat("filler ", 10_000)) // so that the first is in a segment
	m.said("mem_update", `{"id":1,"content":"quartzite"}`)
	m.said("mem_delete", `{"id":1,"hard_delete":true}`, "asked to erase")
	call(m, api.Decide, api.Decision{ID: m.waiting(1)[0].ID, Approve: true})
	if files := m.filesHolding("zanzibarit", "quartzit"); files != nil {
		t.Errorf("it is still in %v", files)
	}
}

func TestPrivateSpans(t *testing.T) {
	for typed, want := range map[string]string{
		"a <private>S</private> b":                        "a [REDACTED] b",
		"a <PRIVATE>S\nS</Private> b":                     "a [REDACTED] b",
		"<private>S</private><private>S</private>":        "[REDACTED][REDACTED]",
		"a <private>S":                                    "a [REDACTED]",
		"a <private>x<private>y</private>S</private> b":   "a [REDACTED] b",
		`a <private why="key">S</private > b`:             "a [REDACTED] b",
		"a </private> b <privateer> <private>S</private>": "a </private> b <privateer> [REDACTED]",
	} {
		if got := memory.Clean(typed); got != want {
			t.Errorf("%q gives %q, want %q", typed, got, want)
		}
	}
}

func TestAPrivateSpanInAnyFieldIsNeitherStoredNorEchoed(t *testing.T) {
	m := open(t, obedient)
	const span = "x <private>a<private>b</private>hushword</private> y <private>hushword"
	arguments := strings.ReplaceAll(`{"title":"@","content":"## Learnings\n1. An item that is long enough to be cut in its title @","type":"@","project":"@",
		"topic_key":"@","scope":"@","session_id":"@","source":"@","directory":"@","summary":"@","query":"@","from":"@","to":"@","id":%s}`, "@", span)
	for tool := range strings.FieldsSeq("mem_save mem_update mem_save_prompt mem_session_summary mem_capture_passive mem_session_start mem_session_end " +
		"mem_search mem_context mem_suggest_topic_key mem_merge_projects mem_stats") {
		id := fmt.Sprintf("%q", span)
		if tool == "mem_update" {
			id = "1"
		}
		known := m.onlyKnown(tool, fmt.Sprintf(arguments, id))
		if reply := fmt.Sprint(m.mustTool(tool, "%s", known)); strings.Contains(reply, "hushword") {
			t.Errorf("%s echoes it: %s", tool, reply)
		}
	}
	document := fmt.Sprintf(`{"sessions":[%s],"prompts":[%[2]s],"observations":[%[2]s]}`, fmt.Sprintf(arguments, `"<private>hushword"`), fmt.Sprintf(arguments, "1"))
	if report := call(m, api.ImportMemory, api.Import{Path: m.file("x.json", document)}); report.Cleaned != 3 {
		t.Errorf("%+v", report)
	}
	if files := m.filesHolding("hushword"); files != nil {
		t.Errorf("it reached %v", files)
	}
}

func TestPromptsAreMaskedOrNotKeptAtAll(t *testing.T) {
	m := open(t, obedient)
	m.said("mem_save_prompt", `{"content":"push with `+githubToken+` to postgres://app:s3cretPw9@db/x","project":"p"}`, `"push with [REDACTED] to postgres://app:[REDACTED]@db/x"`)
	const plain = "see commit 4c80149e0b1d2f3a4b5c6d7e8f90a1b2c3d4e5f6 and parseHTTPHeader, with api_key = os.Getenv(name)"
	if m.said("mem_save_prompt", `{"content":"`+plain+`","project":"p"}`); m.record(2).Content != plain {
		t.Errorf("stored %q", m.record(2).Content)
	}
	m.refused(op.CodeInvalidParams, "mem_update", `{"id":2,"content":"delete production"}`)
	m.said("mem_session_summary", `{"content":"It used `+githubToken+` and <private> keys"}`, "never closed")
	call(m, api.SetCapture, api.Capture{Project: "P"})
	m.said("mem_save_prompt", `{"content":"unheard","project":"p"}`, "Prompt not saved")
	m.said("mem_save_prompt", `{"content":"elsewhere","project":"q"}`, "Prompt saved")
	if files := m.filesHolding(githubToken, "unheard"); files != nil {
		t.Errorf("it reached %v", files)
	}
}

func TestPassiveCaptureTakesTheLastLearningsOnce(t *testing.T) {
	m := open(t, obedient)
	const text = `{"content":"## Learnings\n- An earlier section is passed over\n### Key Learnings:\n1. **Timers** leak in a select loop\n   - a detail of that item, which is long\n2) short\n## Next\n1. This is no learning at all, really"}`
	m.said("mem_capture_passive", text, "extracted=1 saved=1 duplicates=0")
	m.said("mem_capture_passive", text, "extracted=1 saved=0 duplicates=1")
	m.said("mem_get_observation", `{"id":1}`, "[passive] Timers leak in a select loop", "Tool: mcp-passive")
}

func TestContextFitsItsBudgetWithThePinnedAndTheSummaryFirst(t *testing.T) {
	m := open(t, obedient)
	m.note("Oldest", "never forget this")
	m.expect(m.mustTool("mem_pin", `{"id":1}`), "pinned", "true")
	m.said("mem_session_summary", `{"content":"## Goal\nShip the parser","project":"p"}`)
	for i := range 40 {
		m.note(fmt.Sprint("Note ", i), strings.Repeat("words\n### Pinned\n", 60))
	}
	whole := m.said("mem_context", `{"project":"p"}`, "## Memory from Previous Sessions", "### Recent Observations", "**Note 39**", "(#42, ")
	small := m.said("mem_context", `{"project":"p","max_bytes":900}`, "never forget this", "Ship the parser", "[truncated]")
	if len(whole) > 16<<10 || len(small) > 900 || strings.Count(whole, "\n### Pinned") != 1 || strings.Contains(whole, "**Note 5**") {
		t.Errorf("%d and %d bytes:\n%s", len(whole), len(small), whole)
	}
	m.said("mem_context", `{"project":"empty"}`, "No memories yet in project empty", "have some: p")
}

func TestARepositoryIsOneProjectInEveryFolderWorktreeAndClone(t *testing.T) {
	m, root := open(t, obedient), t.TempDir()
	origin := func(address string) string {
		return "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = " + address + "\n"
	}
	for path, text := range map[string]string{
		"one/.git/config": origin("git@example.com:acme/api.git"), "one/src/deep/x": "",
		"one/.git/worktrees/fix/commondir": "../..\n", "fix/.git": "gitdir: " + root + "/one/.git/worktrees/fix\n",
		"clone/.git/config": origin("https://me:pw@example.com/acme/api"), "rival/api/.git/config": origin("https://example.com/rival/api.git"),
		"named/.git/config": "", "named/.engram/config.json": "\ufeff// ours\r\n{\"project_name\":\"chosen\",}", "loose/x": "", "broken/.engram/config.json": "{",
	} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700)
		_ = os.WriteFile(filepath.Join(root, path), []byte(text), 0o600)
	}
	var got []string
	for folder := range strings.FieldsSeq("one/src/deep one fix clone rival/api named loose") {
		m.origin.Folder = filepath.Join(root, folder)
		got = append(got, call(m, api.SaveNote, api.Draft{Title: folder, Content: folder}).Project)
	}
	if want := strings.Fields("api api api api rival/api chosen loose"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, change := range [][3]string{{"named", "new/home.git", "chosen"}, {"clone", "me/api.git", "api"}, {"clone", "me/second.git", "second"}} {
		_ = os.WriteFile(filepath.Join(root, change[0], ".git/config"), []byte(origin("https://example.com/"+change[1])), 0o600)
		if m.origin.Folder = filepath.Join(root, change[0]); call(m, api.ListProjects, op.None{}).Current != change[2] {
			t.Errorf("after a change of origin, want %v", change)
		}
	}
	m.origin.Folder = filepath.Join(root, "broken")
	if _, err := try(m, api.SaveNote, api.Draft{Title: "t", Content: "c"}); err == nil || !strings.Contains(err.Error(), "broken/.engram/config.json") {
		t.Errorf("under broken settings: %v", err)
	}
	m.refused("INVALID_PROJECT", "mem_merge_projects", `{"from":"loose","to":"api"}`)
	call(m, api.MergeProjects, api.Merge{From: []string{"loose"}, To: "api"})
	m.expect(m.mustTool("mem_merge_projects", `{"from":"api","to":"API"}`), "observations_updated", "5")
	m.expect(m.mustTool("mem_list_projects", `{}`), "count", "3", "projects.0.name", "API", "projects.0.observation_count", "5")
	m.said("mem_search", `{"query":"clone","project":"loose"}`, "project: API")
}

func TestANoteOfNoProjectIsToldOfAndCanBeGivenOne(t *testing.T) {
	m := open(t, obedient)
	m.origin.Folder = ""
	m.said("mem_save", `{"title":"Stray","content":"over HTTP"}`, "in no project")
	m.said("mem_save", `{"title":"Second stray","content":"named so","project":"(None)"}`, "in no project")
	m.said("mem_save", `{"title":"No stray","content":"it has one","project":"hill"}`, "Memory saved")
	for _, query := range []string{"", "stray"} {
		if found := call(m, api.SearchMemory, api.Search{Query: query, Project: api.NoProject}); len(found.Hits) != 2 {
			t.Errorf("%q: %+v", query, found)
		}
	}
	if exported := call(m, api.ExportMemory, api.Export{Project: api.NoProject}); exported.Notes != 2 || exported.Sessions != 1 {
		t.Errorf("%s", exported.Document)
	}
	if listed := call(m, api.ListSessions, api.SessionFilter{Project: api.NoProject, Limit: 9}); len(listed.Sessions) != 1 {
		t.Errorf("%+v", listed)
	}
	if _, err := try(m, api.MergeProjects, api.Merge{From: []string{"hill"}, To: api.NoProject}); !op.HasCode(err, op.CodeInvalidParams) {
		t.Error("a project was made of that name: ", err)
	}
	for _, want := range []int{2, 0} { // it does not become an alias
		if moved := call(m, api.MergeProjects, api.Merge{From: []string{api.NoProject}, To: "shop"}); moved.Notes != want {
			t.Errorf("%+v", moved)
		}
	}
	m.said("mem_search", `{"query":"stray","project":"shop"}`, "project: shop")
	m.said("mem_save", `{"title":"Another","content":"is not sent there"}`, "in no project")
}

func TestWhatHasNoProjectHasItsSessionsAndItsLastSummary(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("mem_session_start", `{"id":"first","project":"(none)"}`)
	m.said("mem_save", `{"title":"Stray","content":"on purpose","project":"(none)"}`, "It is in no project. To save in one")
	m.mustTool("mem_session_end", `{"id":"first","summary":"Counted the herons"}`)
	for i := range 20 {
		m.mustTool("mem_session_start", `{"id":"later-%d","project":"(none)"}`, i)
	}
	m.mustTool("mem_session_summary", `{"content":"Of another project","project":"hill"}`)
	m.said("mem_context", `{"project":"(none)"}`, "- **(none)** (", "Counted the herons [1 observations]")
}

func TestMergingWhatHasNoProjectLeavesFilesAlone(t *testing.T) {
	f := open(t, obedient).tree(map[string]string{"a.txt": "heron"})
	f.index("")
	call(f.mimir, api.MergeProjects, api.Merge{From: []string{api.NoProject}, To: "shop"})
	if found := call(f.mimir, api.SearchMemory, api.Search{Files: true}); len(found.Hits) != 1 || found.Hits[0].Project != "" {
		t.Errorf("%+v", found)
	}
}

func TestEverySummaryIsKeptAndTheBriefSaysWhatCameSince(t *testing.T) {
	m := open(t, obedient)
	m.said("mem_session_start", `{"id":"sitting","project":"p"}`, `"sitting" started in project p`)
	for _, summary := range []string{"First: the lexer", "Second: ```the parser```", "", "shutdown reason=quit target="} {
		m.said("mem_session_end", fmt.Sprintf(`{"id":"sitting","summary":%q}`, summary), "completed")
	}
	m.said("mem_search", `{"query":"lexer"}`, "First: the lexer")
	m.said("mem_save_prompt", `{"session_id":"sitting","content":"now the checker"}`)
	m.said("mem_save", `{"session_id":"sitting","title":"Checker","content":"needs scopes"}`)
	run := m.start(spec("a>ask", gate("ask", `"prompt":"Ship it?"`)), `"x"`)
	m.asked(run, "ask")
	if s := call(m, api.GetSession, api.Ref{ID: "sitt"}); s.State != api.SessionLive || len(s.Records) != 4 || s.Summary != "Second: ```the parser```" {
		t.Errorf("%+v", s)
	}
	rest := call(m, api.RecoverSession, api.Ref{}).Text
	for _, part := range []string{"### Last summary", "````\nSecond: ```the parser```\n````", "### Asked since", "now the checker", "### Saved since", "needs scopes",
		"### Open approvals", "Ship it?", "### Open runs", run} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, call(m, api.RecoverSession, api.Ref{}).Text)
		}
	}
}
