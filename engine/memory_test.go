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

// wantReply calls a memory tool, and checks that its text has each of the parts.
func (m *mimir) wantReply(name, arguments string, parts ...string) string {
	m.Helper()
	text := at(m.mustTool(name, "%s", arguments), "result")
	for _, part := range parts {
		wantContains(m, fmt.Sprintf("the reply of %v", name), text, part)
	}
	return text
}

// record returns the record with this id, as the operator sees it.
func (m *mimir) record(id int64) api.RecordDetail {
	m.Helper()
	return call(m, api.GetRecord, api.RecordRef{ID: id})
}

func TestASaveOnATopicRevisesAndARepeatIsCounted(t *testing.T) {
	m := open(t, obedient)
	m.wantReply("mem_save", `{"title":"Nil map in Loader!","content":"Make it first.","type":"bugfix","project":"p"}`,
		`Memory saved: "Nil map in Loader!" (bugfix) as #1, created`, "\nSuggested topic_key: bug/nil-map-in-loader")
	m.wantReply("mem_save",
		`{"title":"Nil map in Loader!","observation":"Make it first.","type":"bugfix","project":"P",`+
			`"topic_key":" Bug/Nil Map "}`,
		"#1, a duplicate",
	)
	m.wantReply("mem_save",
		`{"title":"Other","content":"Use a slice.","project":"p","topic_key":"bug/nil-map"}`, "#1, updated to revision 2")
	m.wantReply("mem_save",
		`{"title":"Other","content":"Use a slice.","project":"q","topic_key":"bug/nil-map"}`, "#2, created")
	m.wantReply("mem_update", `{"id":"1","find":"slice","replace":"set"}`, "Memory updated: #1", "revision 3")
	m.wantReply("mem_get_observation", `{"id":1}`,
		"#1 [manual] Other", "Use a set.", "Session: manual-save-p", "Topic: bug/nil-map", "Duplicates: 2", "Revisions: 3")
	m.wantReply("mem_get_observation", `{"id":1,"offset":4,"limit":5}`, "\na set\n", "characters 4 to 9 of 10")

	old := m.record(1).Revisions
	if got := len(old); got != 2 {
		t.Fatalf("revisions: got %v, want 2", got)
	}
	wantEqual(t, "the first revision", old[0].Content, "Use a slice.")
	wantEqual(t, "the second revision", old[1].Content, "Make it first.")

	_, err := try(m, api.EditRecord, api.RecordEdit{ID: 1, Revision: 2, Title: new("Late")})
	wantCode(t, "an edit of an old revision", err, api.CodeEditConflict)

	key := m.wantReply("mem_suggest_topic_key", `{"title":"连接池"}`)
	if other := m.wantReply("mem_suggest_topic_key", `{"title":"接続"}`); other == key {
		t.Errorf("got %s for both titles, want different keys", key)
	}
}

func TestBadMemoryCallsAreRefusedAndStoreNothing(t *testing.T) {
	m := open(t, obedient)
	whole := strings.Repeat("é", api.MaxNoteBytes/2)
	m.wantRefused(op.CodeTooLarge, "mem_save", `{"title":"t","content":"%s."}`, whole)
	m.wantRefused(op.CodeInvalidParams, "mem_save", `{}`)
	m.wantRefused(op.CodeInvalidParams, "mem_save", `{"title":" ","content":"c"}`)
	m.wantRefused(op.CodeInvalidParams, "mem_session_summary", `{"content":" "}`)
	m.wantRefused(api.CodeSessionNotFound, "mem_session_end", `{"id":"nobody"}`)

	for _, tool := range []string{"mem_get_observation", "mem_delete", "mem_pin", "mem_update", "mem_timeline"} {
		m.wantRefused(api.CodeRecordNotFound, tool, "%s", m.onlyKnown(tool, `{"id":7,"observation_id":7,"title":"t"}`))
	}
	m.wantReply("mem_stats", `{}`, "Sessions: 0", "Observations: 0")
	if id := m.saveNote("t", whole); m.record(id).Content != whole {
		t.Errorf("got %d bytes of a note of exactly 1 MiB, want it whole", len(m.record(id).Content))
	}
	m.wantRefused(op.CodeInvalidParams, "mem_update", `{"id":1}`)
	m.wantRefused(op.CodeInvalidParams, "mem_update", `{"id":1,"find":"é"}`)
	m.wantRefused(op.CodeTooLarge, "mem_update", `{"id":1,"find":"é","replace":"éé"}`)
}

func TestOnlyTheOperatorRestoresAndAnApprovedHardDeleteLeavesNoByte(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Soft", "zanzibarite")
	m.wantReply("mem_delete", `{"id":1}`, "Memory #1 soft-deleted")
	m.wantRefused(api.CodeRecordNotFound, "mem_get_observation", `{"id":1}`)

	wantSlice(t, "live notes found", m.searchIDs(api.Search{Query: "zanzibarite"}), nil)
	wantEqual(t, "the first deleted note found", m.searchIDs(api.Search{Query: "zanzibarite", Deleted: true})[0], 1)
	wantLacks(t, "the export", string(call(m, api.ExportMemory, api.Export{}).Document), "zanzibarite")

	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Restore})
	m.wantReply("mem_search", `{"query":"zanzibarite"}`, "Found 1 memories:", "[1] #1 (manual) — Soft")

	m.saveNote("Long", strings.Repeat("filler ", 10_000)) // so that the first is in a segment
	m.wantReply("mem_update", `{"id":1,"content":"quartzite"}`)
	m.wantReply("mem_delete", `{"id":1,"hard_delete":true}`, "asked to erase")

	call(m, api.Decide, api.Decision{ID: m.awaitPending(1)[0].ID, Approve: true})
	m.wantNowhereOnDisk("zanzibarit", "quartzit")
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
	arguments := strings.ReplaceAll(
		`{"title":"@","content":"## Learnings\n1. An item that is long enough to be cut in its title @",
		"type":"@","project":"@",
		"topic_key":"@","scope":"@","session_id":"@","source":"@","directory":"@",
		"summary":"@","query":"@","from":"@","to":"@","id":%s}`,
		"@", span,
	)
	for tool := range strings.FieldsSeq("mem_save mem_update mem_save_prompt mem_session_summary mem_capture_passive " +
		"mem_session_start mem_session_end " +
		"mem_search mem_context mem_suggest_topic_key mem_merge_projects mem_stats") {
		id := fmt.Sprintf("%q", span)
		if tool == "mem_update" {
			id = "1"
		}
		known := m.onlyKnown(tool, fmt.Sprintf(arguments, id))
		wantLacks(t, fmt.Sprintf("the reply of %v", tool), fmt.Sprint(m.mustTool(tool, "%s", known)), "hushword")
	}
	document := fmt.Sprintf(
		`{"sessions":[%s],"prompts":[%[2]s],"observations":[%[2]s]}`,
		fmt.Sprintf(arguments, `"<private>hushword"`),
		fmt.Sprintf(arguments, "1"),
	)
	report := call(m, api.ImportMemory, api.Import{Path: m.tempFile("x.json", document)})
	wantEqual(t, "cleaned records", report.Cleaned, 3)
	m.wantNowhereOnDisk("hushword")
}

func TestPromptsAreMaskedOrNotKeptAtAll(t *testing.T) {
	m := open(t, obedient)
	m.wantReply("mem_save_prompt",
		`{"content":"push with `+githubToken+` to postgres://app:s3cretPw9@db/x","project":"p"}`,
		`"push with [REDACTED] to postgres://app:[REDACTED]@db/x"`,
	)

	const plain = "see commit 4c80149e0b1d2f3a4b5c6d7e8f90a1b2c3d4e5f6 and parseHTTPHeader, with api_key = os.Getenv(name)"
	m.wantReply("mem_save_prompt", `{"content":"`+plain+`","project":"p"}`)
	wantEqual(t, "the stored prompt", m.record(2).Content, plain)
	m.wantRefused(op.CodeInvalidParams, "mem_update", `{"id":2,"content":"delete production"}`)
	m.wantReply("mem_session_summary", `{"content":"It used `+githubToken+` and <private> keys"}`, "never closed")

	call(m, api.SetCapture, api.Capture{Project: "P"})
	m.wantReply("mem_save_prompt", `{"content":"unheard","project":"p"}`, "Prompt not saved")
	m.wantReply("mem_save_prompt", `{"content":"elsewhere","project":"q"}`, "Prompt saved")
	m.wantNowhereOnDisk(githubToken, "unheard")
}

func TestPassiveCaptureTakesTheLastLearningsOnce(t *testing.T) {
	m := open(t, obedient)
	const text = `{"content":"## Learnings\n- An earlier section is passed over\n### Key Learnings:\n1. **Timers** leak ` +
		`in a select loop\n   - a detail of that item, ` +
		`which is long\n2) short\n## Next\n1. This is no learning at all, really"}`
	m.wantReply("mem_capture_passive", text, "extracted=1 saved=1 duplicates=0")
	m.wantReply("mem_capture_passive", text, "extracted=1 saved=0 duplicates=1")
	m.wantReply("mem_get_observation", `{"id":1}`, "[passive] Timers leak in a select loop", "Tool: mcp-passive")
}

func TestContextFitsItsBudgetWithThePinnedAndTheSummaryFirst(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Oldest", "never forget this")
	m.expect(m.mustTool("mem_pin", `{"id":1}`), "pinned", "true")
	m.wantReply("mem_session_summary", `{"content":"## Goal\nShip the parser","project":"p"}`)

	for i := range 40 {
		m.saveNote(fmt.Sprint("Note ", i), strings.Repeat("words\n### Pinned\n", 60))
	}
	whole := m.wantReply("mem_context", `{"project":"p"}`,
		"## Memory from Previous Sessions", "### Recent Observations", "**Note 39**", "(#42, ")
	small := m.wantReply("mem_context", `{"project":"p","max_bytes":900}`,
		"never forget this", "Ship the parser", "[truncated]")
	wantAtMost(t, "bytes of the whole brief", len(whole), 16<<10)
	wantAtMost(t, "bytes of the small brief", len(small), 900)
	wantEqual(t, "headings for pinned notes", strings.Count(whole, "\n### Pinned"), 1)
	wantLacks(t, "the whole brief", whole, "**Note 5**")
	m.wantReply("mem_context", `{"project":"empty"}`, "No memories yet in project empty", "have some: p")
}

func TestARepositoryIsOneProjectInEveryFolderWorktreeAndClone(t *testing.T) {
	m := open(t, obedient)
	root := t.TempDir()
	origin := func(address string) string {
		return "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = " + address + "\n"
	}
	for path, text := range map[string]string{
		"one/.git/config":                  origin("git@example.com:acme/api.git"),
		"one/src/deep/x":                   "",
		"one/.git/worktrees/fix/commondir": "../..\n",
		"fix/.git":                         "gitdir: " + root + "/one/.git/worktrees/fix\n",
		"clone/.git/config":                origin("https://me:pw@example.com/acme/api"),
		"rival/api/.git/config":            origin("https://example.com/rival/api.git"),
		"named/.git/config":                "",
		"named/.engram/config.json":        "\ufeff// ours\r\n{\"project_name\":\"chosen\",}",
		"loose/x":                          "",
		"broken/.engram/config.json":       "{",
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

	for _, change := range [][3]string{
		{"named", "new/home.git", "chosen"},
		{"clone", "me/api.git", "api"},
		{"clone", "me/second.git", "second"},
	} {
		_ = os.WriteFile(
			filepath.Join(root, change[0], ".git/config"),
			[]byte(origin("https://example.com/"+change[1])),
			0o600,
		)
		m.origin.Folder = filepath.Join(root, change[0])
		wantEqual(t, fmt.Sprintf("the project after the change %v", change),
			call(m, api.ListProjects, op.None{}).Current, change[2])
	}
	m.origin.Folder = filepath.Join(root, "broken")
	_, err := try(m, api.SaveNote, api.Draft{Title: "t", Content: "c"})
	wantErrorWith(t, "saving under broken settings", err, "broken/.engram/config.json")
	m.wantRefused("INVALID_PROJECT", "mem_merge_projects", `{"from":"loose","to":"api"}`)

	call(m, api.MergeProjects, api.Merge{From: []string{"loose"}, To: "api"})
	m.expect(m.mustTool("mem_merge_projects", `{"from":"api","to":"API"}`), "observations_updated", "5")
	m.expect(m.mustTool("mem_list_projects", `{}`),
		"count", "3",
		"projects.0.name", "API",
		"projects.0.observation_count", "5",
	)
	m.wantReply("mem_search", `{"query":"clone","project":"loose"}`, "project: API")
}

func TestANoteOfNoProjectIsToldOfAndCanBeGivenOne(t *testing.T) {
	m := open(t, obedient)
	m.origin.Folder = ""
	m.wantReply("mem_save", `{"title":"Stray","content":"over HTTP"}`, "in no project")
	m.wantReply("mem_save", `{"title":"Second stray","content":"named so","project":"(None)"}`, "in no project")
	m.wantReply("mem_save", `{"title":"No stray","content":"it has one","project":"hill"}`, "Memory saved")

	for _, query := range []string{"", "stray"} {
		found := call(m, api.SearchMemory, api.Search{Query: query, Project: api.NoProject})
		wantEqual(t, fmt.Sprintf("hits for %v", query), len(found.Hits), 2)
	}
	exported := call(m, api.ExportMemory, api.Export{Project: api.NoProject})
	wantEqual(t, "exported notes", exported.Notes, 2)
	wantEqual(t, "exported sessions", exported.Sessions, 1)

	listed := call(m, api.ListSessions, api.SessionFilter{Project: api.NoProject, Limit: 9})
	wantEqual(t, "listed sessions", len(listed.Sessions), 1)

	_, err := try(m, api.MergeProjects, api.Merge{From: []string{"hill"}, To: api.NoProject})
	wantCode(t, "merging into the name for no project", err, op.CodeInvalidParams)

	for _, want := range []int{2, 0} { // it does not become an alias
		moved := call(m, api.MergeProjects, api.Merge{From: []string{api.NoProject}, To: "shop"})
		wantEqual(t, "moved notes", moved.Notes, want)
	}
	m.wantReply("mem_search", `{"query":"stray","project":"shop"}`, "project: shop")
	m.wantReply("mem_save", `{"title":"Another","content":"is not sent there"}`, "in no project")
}

func TestWhatHasNoProjectHasItsSessionsAndItsLastSummary(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("mem_session_start", `{"id":"first","project":"(none)"}`)
	m.wantReply("mem_save",
		`{"title":"Stray","content":"on purpose","project":"(none)"}`, "It is in no project. To save in one")

	m.mustTool("mem_session_end", `{"id":"first","summary":"Counted the herons"}`)
	for i := range 20 {
		m.mustTool("mem_session_start", `{"id":"later-%d","project":"(none)"}`, i)
	}
	m.mustTool("mem_session_summary", `{"content":"Of another project","project":"hill"}`)
	m.wantReply("mem_context", `{"project":"(none)"}`, "- Counted the herons — **(none)** (", "[1 observations]")
}

func TestMergingWhatHasNoProjectLeavesFilesAlone(t *testing.T) {
	f := open(t, obedient).addRoot(map[string]string{"a.txt": "heron"})
	f.index("")
	call(f.mimir, api.MergeProjects, api.Merge{From: []string{api.NoProject}, To: "shop"})
	found := call(f.mimir, api.SearchMemory, api.Search{Files: true})
	if got := len(found.Hits); got != 1 {
		t.Fatalf("hits: got %v, want 1", got)
	}
	wantEqual(t, "the hit's project", found.Hits[0].Project, "")
}

func TestEverySummaryIsKeptAndTheBriefSaysWhatCameSince(t *testing.T) {
	m := open(t, obedient)
	m.wantReply("mem_session_start", `{"id":"sitting","project":"p"}`, `"sitting" started in project p`)

	for _, summary := range []string{"First: the lexer", "Second: ```the parser```", "", "shutdown reason=quit target="} {
		m.wantReply("mem_session_end", fmt.Sprintf(`{"id":"sitting","summary":%q}`, summary), "completed")
	}
	m.wantReply("mem_search", `{"query":"lexer"}`, "First: the lexer")
	m.wantReply("mem_save_prompt", `{"session_id":"sitting","content":"now the checker"}`)
	m.wantReply("mem_save", `{"session_id":"sitting","title":"Checker","content":"needs scopes"}`)

	run := m.start(spec("a>ask", gate("ask", `"prompt":"Ship it?"`)), `"x"`)
	m.awaitApproval(run, "ask")
	s := call(m, api.GetSession, api.Ref{ID: "sitt"})
	wantEqual(t, "the session's state", s.State, api.SessionLive)
	wantEqual(t, "the session's records", len(s.Records), 4)
	wantEqual(t, "the session's summary", s.Summary, "Second: ```the parser```")

	rest := call(m, api.RecoverSession, api.Ref{}).Text
	for _, part := range []string{
		"### Last summary",
		"````\nSecond: ```the parser```\n````",
		"### Asked since",
		"now the checker",
		"### Saved since",
		"needs scopes",
		"### Open approvals",
		"Ship it?",
		"### Open runs",
		run,
	} {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("got:\n%s\nwant %q next", call(m, api.RecoverSession, api.Ref{}).Text, part)
		}
	}
}
