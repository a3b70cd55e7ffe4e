package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiktoken-go/tokenizer/codec"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
	"mimir/store"
)

// agentIn is an agent of the project p that makes its calls in a session.
func agentIn(session string) op.Origin {
	return op.Origin{Role: op.Agent, Client: "claude-code", Project: "p", Thread: session}
}

// tell sends an event of a session as a hook would, and returns what the session's model is told.
func (m *mimir) tell(session string, kind api.EventKind, text string) string {
	m.Helper()
	event := api.AgentEvent{Kind: kind, Agent: "claude-code", Session: session, Text: text, TakesContext: true}
	reply, err := api.RecordEvent.Call(m.Context(), m.engine.Registry.As(agentIn(session)), event)
	if err != nil {
		m.Fatal(err)
	}
	return reply.Text
}

func (m *mimir) prompt(session string) string { return m.tell(session, api.EventPrompt, "go on") }

func (m *mimir) toolIn(session, name, arguments string) {
	m.Helper()
	if _, err := m.toolAs(agentIn(session), name, "%s", arguments); err != nil {
		m.Fatal(err)
	}
}

func TestEveryWayToReadANoteIsRecorded(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Staging", "It is in us-east-1.")
	for tool, arguments := range map[string]string{
		"mem_search": `{"query":"staging"}`, "mem_context": `{}`, "mem_get_observation": `{"id":1}`,
		"mem_timeline": `{"observation_id":1}`, "vector_search_nodes": `{"query":"staging"}`,
		"memory_node": `{"operation":"query"}`,
	} {
		m.prompt(tool)
		m.toolIn(tool, tool, arguments)
		latest := m.record(1).Readers[0]
		wantEqual(t, "the latest reader", latest.Session, tool)
		wantEqual(t, "it is live", latest.Live, true)
	}
	m.restart()
	wantEqual(t, "readers after a restart", len(m.record(1).Readers), 6)
}

func TestAReaderIsToldOfEachChangeOnceAtItsNextPrompt(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Staging", "It is in us-east-1.")
	m.prompt("reader")
	m.prompt("bystander")
	m.toolIn("reader", "mem_search", `{"query":"staging"}`)
	change := func(action api.RecordAction) {
		call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: action})
	}
	wantTold := func(after, want string) {
		t.Helper()
		wantContains(t, "the news after "+after, m.prompt("reader"), want)
		wantEqual(t, "the news at the prompt after that", m.prompt("reader"), "")
	}

	call(m, api.EditRecord, api.RecordEdit{ID: 1, Type: new("config")})
	change(api.Delete)
	change(api.Restore)
	wantEqual(t, "the news after changes that left the note as it was", m.prompt("reader"), "")

	call(m, api.EditRecord, api.RecordEdit{ID: 1, Content: new("It is in eu-west-1.")})
	wantEqual(t, "the reader is behind", m.record(1).Readers[0].IsBehind, true)
	m.restart()
	wantTold("an edit", "#1 was corrected. It now says: [config] **Staging**: It is in eu-west-1.")
	change(api.Delete)
	wantTold("a delete", "#1 was retracted")
	change(api.Restore)
	wantTold("a restore", "#1 holds again")
	successor := call(m, api.SaveNote,
		api.Draft{Title: "Staging", Content: "It is gone.", Project: "p", Supersedes: []int64{1}})
	wantTold("a succession", "#1 is superseded by: [manual] **Staging**: It is gone.")
	call(m, api.Redact, api.Redaction{Records: []int64{successor.ID}, Confirm: true})
	wantTold("an erasure of the successor", fmt.Sprintf("#%d was retracted", successor.ID))
	wantEqual(t, "the news of a session that never read it", m.prompt("bystander"), "")
}

func TestAWriterIsToldOfOthersCorrectionsAndNotOfItsOwn(t *testing.T) {
	m := open(t, obedient)
	m.prompt("writer")
	m.toolIn("writer", "mem_save", `{"title":"Port","content":"8080"}`)
	id := m.searchIDs(api.Search{})[0]
	m.toolIn("writer", "mem_update", fmt.Sprintf(`{"id":%d,"content":"8081"}`, id))
	wantEqual(t, "the news after its own edit", m.prompt("writer"), "")
	wantEqual(t, "writing counts as a read", m.record(id).LastRead.IsZero(), true)

	long := strings.Repeat("The gateway listens on loopback. ", 40)
	call(m, api.EditRecord, api.RecordEdit{ID: id, Content: new(long + "Its port is 9090.")})
	m.prompt("writer")
	call(m, api.EditRecord, api.RecordEdit{ID: id, Content: new(long + "Its port is 9091.")})
	wantContains(t, "the news of a change far into a note", m.prompt("writer"), "Its port is 9091.")
}

func TestOnlyTheLatestReadersAreKeptAndRedactionReachesThem(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Staging", "It is in us-east-1.")
	last := store.MaxReadersOfNote + 5
	for i := range last + 1 {
		session := fmt.Sprint("quartzite-", i)
		m.tell(session, api.EventStart, "")
		m.toolIn(session, "mem_get_observation", `{"id":1}`)
	}
	readers := m.record(1).Readers
	wantEqual(t, "readers", len(readers), store.MaxReadersOfNote)
	wantEqual(t, "the latest", readers[0].Session, fmt.Sprint("quartzite-", last))

	m.toolIn("quartzite-0", "mem_get_observation", `{"id":1}`) // this read is not stored yet
	call(m, api.Redact, api.Redaction{Texts: []string{"quartzite"}, Confirm: true})
	m.record(1)
	m.wantNowhereOnDisk("quartzite")
}

func TestANewSessionIsGivenMemoryOnlyOnceThatIsAccepted(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Deploys", "Never on Fridays.")
	m.saveNote("Lunch", "At noon.")
	m.mustTool("mem_pin", `{"id":1}`)
	wantEqual(t, "what the first session is told", m.tell("first", api.EventStart, ""), "")
	m.tell("first", api.EventPrompt, "Write the parser")
	m.tell("first", api.EventTurnEnd, "The lexer is done, and the grammar is next.")

	call(m, api.SetOpeningRecall, api.OpeningRecallChange{On: new(true)})
	opening := m.tell("second", api.EventStart, "")
	for _, part := range []string{"#1 Deploys: Never on Fridays.", "Last asked: Write the parser", "the grammar is next"} {
		wantContains(t, "the opening", opening, part)
	}
	wantLacks(t, "the opening", opening, "Lunch")
	wantEqual(t, "the reader of the pinned note", m.record(1).Readers[0].Session, "second")
	wantEqual(t, "the news at its first prompt", m.prompt("second"), "")
	wantEqual(t, "the news of a resumed session", m.tell("first", api.EventStart, ""), "")
	wantContains(t, "the first prompt of a session with no start", m.prompt("third"), "Never on Fridays.")

	call(m, api.SetOpeningRecall, api.OpeningRecallChange{On: new(false)})
	wantEqual(t, "what a session is told once it is off", m.tell("fourth", api.EventStart, ""), "")
}

func TestTheOpeningTakesAtMost500TokensInAnyScript(t *testing.T) {
	for _, text := range []string{
		"数据库连接池已满", "the pool is full ", "0f9a-77c1 ", "Veritabanı yedeği ", "qzxv jkwp ", "🦦🪿", "தரவுத்தளம் ",
	} {
		m := open(t, obedient)
		for i := range 30 {
			m.mustTool("mem_pin", `{"id":%d}`, m.saveNote(fmt.Sprint("Note ", i), strings.Repeat(text, 100)))
		}
		m.tell("first", api.EventSummary, "Left off: "+strings.Repeat(text, 500))
		call(m, api.SetOpeningRecall, api.OpeningRecallChange{On: new(true)})
		opening := m.tell("second", api.EventStart, "")
		tokens, _ := codec.NewO200kBase().Count(opening)
		wantAtMost(t, "tokens of the opening with "+text, tokens, 500)
		wantContains(t, "the opening", opening, "Left off")
		wantContains(t, "the opening", opening, "Note 29")
	}
}

func TestARunsAgentIsToldOfACorrectionAfterItsNextCall(t *testing.T) {
	script := modeltest.Play(
		use("vector_search_nodes", `{"query":"staging"}`), use("write", `{"file_path":"a.txt","contents":"x"}`), say("Done."))
	f := openForAgents(t, script, nil)
	f.saveNote("Staging", "It is in us-east-1.")
	id := f.start(agentSpec(`"tools":["memory","write"]`), `"Go."`)
	f.awaitApproval(id, "a#4")
	wantEqual(t, "the note's reader", f.record(1).Readers[0].Run, id)

	call(f.mimir, api.EditRecord, api.RecordEdit{ID: 1, Content: new("It is in eu-west-1.")})
	f.decide(id, "a#4", api.Decision{Approve: true})
	f.finish(id)
	f.wantToolResults("us-east-1", "#1 was corrected. It now says: [manual] **Staging**: It is in eu-west-1.")
}
