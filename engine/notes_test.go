package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
)

// versions returns the contents that a record has had, newest first.
func (m *mimir) versions(id int64) []string {
	m.Helper()
	record := m.record(id)
	contents := []string{record.Content}
	for _, revision := range record.Revisions {
		contents = append(contents, revision.Content)
	}
	return contents
}

// wantVersions checks what versions returns for a note.
func (m *mimir) wantVersions(id int64, want ...string) {
	m.Helper()
	if got := m.versions(id); !slices.Equal(got, want) {
		m.Errorf("the versions of #%d: got %q, want %q", id, got, want)
	}
}

func TestACorrectionOfCaseOrIndentationIsARevision(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Build", "all:\nmake cc=gcc")
	m.saveNote("Build", "all:\nmake CC=gcc")
	m.saveNote("Build", "all:\n\tmake CC=gcc")
	m.saveNote("Build", "all:\n\tmake CC=gcc")
	m.wantVersions(1, "all:\n\tmake CC=gcc", "all:\nmake CC=gcc", "all:\nmake cc=gcc")

	m.wantReply("mem_capture_passive", `{"content":"## Learnings\n- List the files with ls -r first"}`)
	m.wantReply("mem_capture_passive", `{"content":"## Learnings\n- List the files with ls -R first"}`, "saved=1")
	m.wantVersions(2, "List the files with ls -R first", "List the files with ls -r first")
}

func TestDifferentTitlesGetDifferentTopicKeys(t *testing.T) {
	long := strings.Repeat("a very long title ", 10)
	titles := []string{
		"C build flags", "C++ build flags", "C# build flags", "When x < y", "When x > y", "When x = y", "When x != y",
		"The env file", "The .env file", "Offset 1", "Offset -1", "🔥", "🚀", "???", "...", long + "one", long + "two",
	}
	titleOf := map[string]string{}
	for _, title := range titles {
		key := memory.SuggestTopic("config", title, "")
		if other, taken := titleOf[key]; taken {
			t.Errorf("%q and %q both got the key %q, want two keys", other, title, key)
		}
		titleOf[key] = title
	}
	if key := memory.SuggestTopic("", "", long+"one"); key == memory.SuggestTopic("", "", long+"two") {
		t.Errorf("two contents both got the key %q, want two keys", key)
	}
}

func TestLongTopicKeysStayApart(t *testing.T) {
	m := open(t, obedient)
	save := `{"title":"t","content":"%s","topic_key":"` + strings.Repeat("k", 130) + `%[1]s"}`
	m.wantReply("mem_save", fmt.Sprintf(save, "one"), "#1, created")
	m.wantReply("mem_save", fmt.Sprintf(save, "two"), "#2, created")
}

func TestAnUpdateCannotTakeTheTopicOfAnotherNote(t *testing.T) {
	m := open(t, obedient)
	m.wantReply("mem_save", `{"title":"One","content":"1","project":"p","topic_key":"taken"}`)
	m.wantReply("mem_save", `{"title":"Two","content":"2","project":"p","topic_key":"free"}`)
	m.wantReply("mem_save", `{"title":"Three","content":"3","project":"q","topic_key":"taken"}`)
	m.wantRefused("MEMORY_TOPIC_TAKEN", "mem_update", `{"id":2,"topic_key":"Taken"}`)
	m.wantRefused("MEMORY_TOPIC_TAKEN", "mem_update", `{"id":3,"project":"P"}`)
	m.wantReply("mem_update", `{"id":1,"topic_key":"taken","content":"one"}`, "Memory updated")
}

func TestPassiveCaptureKeepsEachItemAsWritten(t *testing.T) {
	m := open(t, obedient)
	const text = "## Key Learnings\n" +
		"1. Clean with rm -rf build/*.o dist/*.map\n" +
		"2. Never run the migration on `main`\nunless the backup has finished\n" +
		"3. Build it in two steps:\n\n   ```sh\n# first\n   make  deps\n   ```\n   1. and then a nested step\n\n" +
		"A closing remark, which is no item.\n"
	m.wantReply("mem_capture_passive", fmt.Sprintf(`{"content":%q}`, text), "extracted=3 saved=3")
	m.wantVersions(1, "Clean with rm -rf build/*.o dist/*.map")
	m.wantVersions(2, "Never run the migration on `main`\nunless the backup has finished")
	m.wantVersions(3, "Build it in two steps:\n\n```sh\n# first\nmake  deps\n```\n1. and then a nested step")
}

func TestAnImportKeepsBothOfTwoEditsWithOneRevisionNumber(t *testing.T) {
	m := open(t, obedient)
	export := func(content string, revision int, day int) api.Import {
		return api.Import{
			Path: m.tempFile("export.json", fmt.Sprintf(`{"observations":[{"id":1,"sync_id":"obs-0123456789abcdef",
			"title":"Port","content":%q,"revision_count":%d,"updated_at":"2025-01-%02d 10:00:00"}]}`, content, revision, day)),
		}
	}
	files := []api.Import{export("laptop", 2, 5), export("desktop", 2, 9), export("server", 2, 7)}
	for range 2 { // the second round changes nothing
		for _, file := range files {
			call(m, api.ImportMemory, file)
		}
		m.wantVersions(1, "desktop", "server", "laptop")
	}
	call(m, api.ImportMemory, export("laptop", 9, 20))
	m.wantVersions(1, "laptop", "desktop", "server", "laptop")
}

func TestALongQueryIsSearchedByItsRarestWords(t *testing.T) {
	m := open(t, obedient)
	var unknown, common []string
	for i := range 1000 {
		unknown = append(unknown, fmt.Sprintf("absent%dx", i))
		common = append(common, fmt.Sprintf("usual%dx", i%40))
	}
	for i := range 3 {
		m.saveNote(fmt.Sprint("Filler ", i), strings.Join(common[:40], " "))
	}
	wanted := m.saveNote("Pool", "pgbouncer timeout")
	for _, words := range [][]string{unknown[:33], unknown, common} {
		got := m.searchIDs(api.Search{Query: strings.Join(words, " ") + " pgbouncer timeout"})
		if !slices.Contains(got, wanted) {
			t.Errorf("after %d words such as %s: got %v, want #%d among them", len(words), words[0], got, wanted)
		}
	}
	if got := m.searchIDs(api.Search{Query: strings.Join(common, " ") + " pgbouncer", EveryWord: true}); got != nil {
		t.Errorf("with every word required: got %v, want none", got)
	}
}

const taskNotification = "<task-notification>\n<task-id>job1</task-id>\n<status>completed</status>\n" +
	"</task-notification>"

// hookPrompt records a prompt as Claude Code's hook does.
func (m *mimir) hookPrompt(text string) {
	m.Helper()
	call(m, api.RecordEvent, api.AgentEvent{Agent: "claude-code", Session: "work", Kind: api.EventPrompt, Text: text})
}

func TestOnlyWhatTheUserTypedIsAPrompt(t *testing.T) {
	m := open(t, obedient)
	m.hookPrompt(taskNotification)
	m.hookPrompt(taskNotification + "\nRead the output file to retrieve the result: tasks/job1.output")
	m.hookPrompt("<system-reminder>A file changed.</system-reminder>\nFix the login\n" + taskNotification)
	m.hookPrompt("Why is <task-notification> saved?")
	m.hookPrompt("<div>is this valid?</div>")
	var got []string
	for _, record := range call(m, api.GetSession, api.Ref{ID: "work"}).Records {
		got = append(got, record.Content)
	}
	want := []string{"Fix the login", "Why is <task-notification> saved?", "<div>is this valid?</div>"}
	if !slices.Equal(got, want) {
		t.Errorf("got the prompts %q, want %q", got, want)
	}
}

func TestTheBriefAlwaysHasTheUsersRequest(t *testing.T) {
	m := open(t, obedient)
	m.hookPrompt("Move the login to tokens")
	for i := range 40 {
		m.hookPrompt(fmt.Sprint("Go on ", i, strings.Repeat(" and on", 100)))
	}
	m.hookPrompt("Keep the old cookies working")
	var notes []string
	for i := range 1100 {
		notes = append(notes, fmt.Sprintf(`{"session_id":"work","title":"Step %d","content":"done"}`, i))
	}
	call(m, api.ImportMemory, api.Import{
		Path: m.tempFile("notes.json", `{"observations":[`+strings.Join(notes, ",")+`]}`),
	})
	for _, summary := range []string{"", strings.Repeat("A long summary. ", 1000)} {
		call(m, api.RecordEvent, api.AgentEvent{Agent: "claude-code", Session: "work", Kind: api.EventSummary, Text: summary})
		compacted := api.AgentEvent{Agent: "claude-code", Session: "work", Kind: api.EventStart, BriefBytes: 9500}
		brief := call(m, api.RecordEvent, compacted).Text
		for _, want := range []string{"Move the login to tokens", "Keep the old cookies working"} {
			wantContains(t, fmt.Sprintf("the brief with a summary of %v bytes", len(summary)), brief, want)
		}
	}
}
