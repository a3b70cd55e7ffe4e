package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
)

// pendingApprovals returns the approvals that wait for a decision now.
func (m *mimir) pendingApprovals() []api.Approval {
	m.Helper()
	return call(m, api.ListApprovals, api.Limit{}).Pending
}

func TestAnAgentsHardDeleteHidesTheNoteAndAsksTheOperator(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Kept", "zanzibarite")
	m.mustTool("mem_pin", `{"id":1}`)
	for range 2 { // the second call asks nothing new
		m.wantReply("mem_delete", `{"id":1,"hard_delete":true}`, "hidden", "operator")
	}
	m.wantRefused(api.CodeRecordNotFound, "mem_get_observation", `{"id":1}`)

	m.restart()
	pending := m.pendingApprovals()
	if len(pending) != 1 {
		t.Fatalf("got %d pending approvals, want 1", len(pending))
	}

	call(m, api.Decide, api.Decision{ID: pending[0].ID})
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Restore})
	note := m.record(1)
	wantEqual(t, "whether the note is live", note.Live(), true)
	wantEqual(t, "whether the note is pinned", note.Pinned, true)
}

func TestARestoreWithdrawsTheRequestToErase(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.saveNote("Kept", "zanzibarite")
	for how, deleteAndRestore := range map[string]func(){
		"by the operator": func() {
			m.mustTool("mem_delete", `{"id":1,"hard_delete":true}`)
			call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Restore})
		},
		"by a failed script": func() {
			m.runScript(`await Mimir.memDelete({id: 1, hard_delete: true}); throw new Error("no")`)
		},
	} {
		deleteAndRestore()
		if !m.record(1).Live() {
			t.Errorf("restored %s: got a deleted note, want a live one", how)
		}
		if pending := m.pendingApprovals(); len(pending) != 0 {
			t.Errorf("restored %s: got %d pending approvals, want none", how, len(pending))
		}
	}
}

func TestAnOldDeletionCanBeFoundBehindThousandsOfNewOnes(t *testing.T) {
	skipIfShort(t)
	m := open(t, obedient)
	old := m.saveNote("Old", "zanzibarite")
	m.mustTool("mem_delete", `{"id":%d}`, old)
	call(m, api.ImportMemory, api.Import{Path: m.manyNotes(2100)})
	m.confirm("memory_clear", `"type":"ALL"`)
	if got := m.searchIDs(api.Search{Query: "zanzibarite", Deleted: true}); !slices.Equal(got, []int64{old}) {
		t.Errorf("got %v, want #%d", got, old)
	}
}

func TestAnEdgeIsRestoredBehindOneThatWasMadeAgain(t *testing.T) {
	m := open(t, obedient)
	m.addNode("todoList", `{"id":"list"}`)
	m.addNode("todo", `{"id":"first"}`)
	m.addNode("todo", `{"id":"second"}`)
	for _, todo := range []string{"first", "second"} {
		m.mustTool("memory_edge", `{"operation":"delete","edge_id":%q}`, m.link("list", todo, "contains"))
	}
	m.link("list", "second", "contains")
	if got := call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Relink}).Count; got != 1 {
		t.Errorf("got %d links restored, want 1", got)
	}
}

// manyNotes returns the path of an export whose notes have the ids from 1 on.
func (m *mimir) manyNotes(count int) string {
	m.Helper()
	notes := make([]string, count)
	for i := range notes {
		notes[i] = fmt.Sprintf(`{"id":%d,"session_id":"s%d","project":"old","title":"Note %[1]d","content":"Text %[1]d"}`,
			i+1, i/100)
	}
	return m.tempFile("notes.json", `{"observations":[`+strings.Join(notes, ",")+`]}`)
}

func TestScriptsThatAllFailLeaveTheOriginalNode(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}, {0, 1, 2}, {1, 2, 0}, {2, 0, 1}, {1, 0, 2}} {
		m := openWithoutTsc(t, obedient)
		m.saveGraph("slow", spec("a", llm("a", "{input}")))
		m.addNode("concept", `{"id":"shared","title":"Original"}`)
		var scripts []string
		for i := range order {
			source := fmt.Sprintf(
				`await Mimir.memoryNode({operation: "update", id: "shared", properties: {title: "By %d", p%[1]d: 1}});
				await Mimir.graphExecute({graph_id: "slow", input: "hang"});`,
				i,
			)
			scripts = append(scripts, call(m, api.StartScript, api.RunScriptRequest{Source: source}).ID)
			m.eventually(func() bool { return m.record(1).Title == fmt.Sprint("By ", i) })
		}
		for _, i := range order {
			call(m, api.CancelScript, api.Ref{ID: scripts[i]})
			m.awaitScript(scripts[i], hasEnded)
		}
		node := m.record(1)
		wantEqual(t, fmt.Sprintf("the title after failures in the order %v", order), node.Title, "Original")
		wantEqual(t, fmt.Sprintf("the properties after failures in the order %v", order), node.Properties, "")
	}
}

// approveHardDelete asks to erase a note as an agent, and approves that as the operator.
func (m *mimir) approveHardDelete(id int64) {
	m.Helper()
	m.mustTool("mem_delete", `{"id":%d,"hard_delete":true}`, id)
	call(m, api.Decide, api.Decision{ID: m.pendingApprovals()[0].ID, Approve: true})
}

const address = "She lives at 12 Quillfeather Lane."

func TestAnApprovedHardDeleteErasesTheCopiesInRunsAndScripts(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	id := m.saveNote("Address", address)
	run := m.start(spec("", node("a", "call", `"operation":"mem_get_observation","arguments":{"id":1}`)), "")
	m.finish(run)
	m.runScript(`return await Mimir.memGetObservation({id: 1})`)
	m.approveHardDelete(id)
	if files := m.filesHolding("quillfeath"); files != nil {
		t.Errorf("got the text in %v, want it nowhere", files)
	}
	m.wantSoundAndRedacted(run)
	m.wantContent(m.saveNote("Again", address), address)
}

func TestAnApprovedHardDeleteLeavesADuplicateNoteWhole(t *testing.T) {
	m := open(t, obedient)
	original := m.saveNote("Address", address)
	m.approveHardDelete(m.saveNote("Her address", address))
	m.wantContent(original, address)
}

func TestAnApprovedHardDeleteRemovesNoDigest(t *testing.T) {
	m := open(t, obedient)
	m.redact(address)
	id := m.saveNote("Address", "To be replaced.")
	m.tamper(`UPDATE records SET content = '` + address + `'`)
	m.approveHardDelete(id)
	m.wantContent(m.saveNote("Again", address), api.RedactedMark)
}

func TestAnErasureThatIsInterruptedLeavesItsRequestPending(t *testing.T) {
	m := open(t, obedient)
	id := m.saveNote("Address", address)
	m.mustTool("mem_delete", `{"id":%d,"hard_delete":true}`, id)
	m.tamper(`CREATE TRIGGER interrupt BEFORE INSERT ON redactions BEGIN SELECT raise(ABORT, 'cut'); END;
		UPDATE embedding SET model = model`)
	if _, err := try(m, api.Decide, api.Decision{ID: m.pendingApprovals()[0].ID, Approve: true}); err == nil {
		t.Error("got no error from the approval, want the store's")
	}
	m.wantContent(id, address)
	if pending := m.pendingApprovals(); len(pending) != 1 {
		t.Errorf("got %d pending approvals, want 1", len(pending))
	}
}
