package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// wantNowhereOnDisk checks that no file in the data folder holds any of the texts.
func (m *mimir) wantNowhereOnDisk(texts ...string) {
	m.Helper()
	if files := m.filesHolding(texts...); files != nil {
		m.Errorf("got one of %q in %v, want it nowhere", texts, files)
	}
}

// wantContent checks the content of a record.
func (m *mimir) wantContent(id int64, want string) {
	m.Helper()
	if got := m.record(id).Content; got != want {
		m.Errorf("#%d: got %q, want %q", id, got, want)
	}
}

func TestAResultThatARetryKeptIsRedactedUnderAnyName(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	tasks, err := os.ReadFile("testdata/retry-keeps-a-name.json")
	if err != nil {
		t.Fatal(err)
	}
	first := m.start(string(tasks), "")
	m.finish(first)
	retry := call(m, api.RetryRun, api.Ref{ID: first}).ID
	m.finish(retry)
	if stuck := m.redact("quillfeather77").Stuck; len(stuck) > 0 {
		t.Errorf("got the survivors %q, want none", stuck)
	}
	m.wantNowhereOnDisk("quillfeather77")
	m.wantSoundAndRedacted(retry)
}

// structuralNames are names that Mimir's own structure uses somewhere.
var structuralNames = strings.Fields(`
	id type from to entry name op mode target targets default exit join alias on_reject
	on_approve graph_name fail_policy operation reducers spec_version version witnesses allowed_decisions authority_class
	media_type retrieved_at checked kept writes key budgets checkpoint_digest value config nodes`)

// planted returns JSON that holds a secret as a string, a name or a part of either, under random names.
func planted(random *rand.Rand, secret string) string {
	forms := []any{secret, "see " + secret + ".", map[string]any{secret: true}, []any{"__" + secret + "__"}}
	value := forms[random.IntN(len(forms))]
	for range 1 + random.IntN(3) {
		value = map[string]any{structuralNames[random.IntN(len(structuralNames))]: value}
	}
	return string(jsonval.Encode(value))
}

func TestNoByteOfASecretOutlivesItsRedactionInAnyPayload(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 13))
		const secret = "zanzibarquokka"
		hidden := func() string { return planted(random, secret) }
		quoted := func() string { return string(jsonval.Encode(hidden())) }
		m := openWithoutTsc(t,
			modeltest.Play(use("memory_node", `{"operation":"add","properties":`+hidden()+`}`), say(hidden())))

		m.mustTool("graph_source_witness_capture", `{"locator":%q,"content":%s,"media_type":"application/json",
			"authority_class":"caller_supplied_unverified"}`, "https://example.com/"+secret, quoted())
		m.mustTool(api.RunCodeTool, `{"code":%s,"input":%s}`,
			jsonval.Encode("console.log(input); await Mimir.memoryNode({operation:'add',properties:input}); return "+hidden()),
			hidden(),
		)
		call(m, api.SaveScriptTemplate, api.ScriptTemplate{Name: "kept", Source: "return " + hidden()})
		ruled := m.requestPermission(t.Context(), op.Origin{}, api.Permission{Tool: "Bash", Editable: true}, hidden())
		call(m, api.Decide, api.Decision{ID: m.awaitPending(1)[0].ID, Approve: true, Edited: new(hidden()), Note: secret})
		receive(t, ruled)

		stored := spec("a>set>ask>z",
			node("a", "agent", `"prompt":"Look at {input}","stray":`+hidden()),
			transformNode("set",
				`"op":"set","path":"big","value":`+fmt.Sprintf(`[%s,%q]`, hidden(), strings.Repeat(secret+" and more ", 2000))),
			gate("ask", `"value_key":"a"`),
			node("z", "code", `"code":`+string(jsonval.Encode("throw new Error(JSON.stringify("+hidden()+"))"))))
		m.saveGraph("stored", stored)
		call(m, api.PromoteGraph, api.Promotion{Name: "stored", Description: hidden(), Force: true})
		first := m.start(stored, hidden())
		m.decide(first, "ask", api.Decision{Approve: true, Edited: new(hidden())})
		m.finish(first)
		retry := call(m, api.RetryRun, api.Ref{ID: first}).ID
		m.finish(retry)
		fork := call(m, api.ForkRun, api.Fork{RunID: retry, Step: "z", Values: []api.Edit{{Key: "a", Text: hidden()}}}).ID
		m.finish(fork)

		tasks := m.start(fmt.Sprintf(`{"tasks":[
			{"id":"bad","taskType":"transformer","parallelGroup":1,"lambdaScript":"function transform(){throw 1}"},
			{"id":"good","taskType":"transformer","parallelGroup":2,"lambdaScript":%s}]}`,
			jsonval.Encode("function transform(){return "+hidden()+"}")), "")
		m.finish(tasks)
		keptTasks := call(m, api.RetryRun, api.Ref{ID: tasks}).ID
		m.finish(keptTasks)

		if m.filesHolding(secret) == nil {
			t.Fatalf("seed %d: got the secret in no file, want it stored before the redaction", seed)
		}
		if stuck := m.redact(secret).Stuck; len(stuck) > 0 {
			t.Errorf("seed %d: got the survivors %q, want none", seed, stuck)
		}
		m.wantNowhereOnDisk(secret[:7], secret[7:])
		m.restart()
		for _, id := range []string{first, retry, fork, tasks, keptTasks} {
			m.wantSoundAndRedacted(id)
			m.expect(m.finish(id), "status", "failed")
		}
	}
}

func TestWhatCannotBeErasedIsReported(t *testing.T) {
	m := open(t, obedient)
	m.run(spec("a>quillfeather", transformNode("quillfeather", `"op":"set","path":"x","value":1`)), "")
	stuck := m.redact("quillfeather").Stuck
	if !slices.ContainsFunc(stuck, func(place string) bool { return strings.Contains(place, "the name of a step") }) {
		t.Errorf("got the survivors %q, want the name of a step among them", stuck)
	}
}

func TestWhatWasRedactedStaysGone(t *testing.T) {
	const secret = "Marrowgate 88"
	m := openWithoutTsc(t, modeltest.Play(say("It is at marrowgate%2088.")))
	f := m.addRoot(map[string]string{"a.md": "heron lives at " + secret + "\nsecond line\n"})
	f.index("")
	m.redact(secret)
	m.restart()

	f.write("a.md", "egret lives at MARROWGATE\n88\nthird line\n")
	f.awaitFilesWith("egret", "a.md")
	m.wantReply("mem_session_summary", `{"content":"We went to `+secret+`."}`, "has redacted")

	m.mustTool("memory_node", `{"operation":"add","properties":{%q:[%[1]q]}}`, secret)
	m.runScript(`console.log("Marrowgate " + 88)`)
	run := m.run(spec("", llm("a", "Is {input} at "+secret+"?")), fmt.Sprintf("%q", secret))
	m.expect(run, "final_state", "It is at [REDACTED].")
	m.wantNowhereOnDisk("marrowgate 88", "marrowgate%2088", "marrowgate\\n88")
	m.wantContent(1, "egret lives at [REDACTED]\n\nthird line\n")
}

func TestAProvidersTokenIsMaskedAndOtherValuesAreKept(t *testing.T) {
	m := open(t, obedient)
	const harmless = "sourcegraph commit = 3f786850e387550fdab836ed7e6dc881de23001b, api_key = 9fQ2xLr7Vb3Nw8Kd, " +
		"sk-learn-pipeline-for-classification"
	m.wantReply("mem_save", `{"title":"Deploy","content":"Use `+githubToken+`. `+harmless+`"}`, "github-pat", "masked")
	m.wantContent(1, "Use [REDACTED]. "+harmless)
	m.wantReply("mem_update", `{"id":1,"content":"GH=`+githubToken+`"}`, "github-pat")

	node := m.mustTool("memory_node", `{"operation":"add","properties":{"auth":{"token":%q}}}`, githubToken)
	if warning := at(node, "warning"); !strings.Contains(warning, "github-pat") {
		t.Errorf("got the warning %q, want it to name the rule", warning)
	}

	f := m.addRoot(map[string]string{
		"ci.yml": "heron: \"" + githubToken + "\"\npassword: postgres://app:w8Kd9fQ2xL@db/app\n",
	})
	f.index("")
	f.awaitFilesWith("heron", "ci.yml")
	m.wantNowhereOnDisk(githubToken)

	suspects := call(m, api.ScanForSecrets, api.Scan{}).Suspects
	if !slices.ContainsFunc(suspects, func(s api.Suspect) bool { return strings.HasPrefix(s.Places[0], "file #") }) {
		t.Errorf("got %+v, want the password in the file", suspects)
	}
}

func TestATokenInARequestIsShownWhileItWaitsAndNeverStored(t *testing.T) {
	m := open(t, obedient)
	input := `{"command":"gh auth login --with-token ` + githubToken + `"}`
	edited := strings.Replace(input, "login", "refresh", 1)
	ruled := m.requestPermission(
		t.Context(),
		op.Origin{Folder: t.TempDir()},
		api.Permission{Tool: "Bash", Editable: true},
		input,
	)
	pending := m.awaitPending(1)[0]
	if string(pending.Value) != input {
		t.Errorf("while it waits: got %s, want %s", pending.Value, input)
	}

	if _, err := try(m, api.Decide, api.Decision{
		ID:      pending.ID,
		Approve: true,
		Rule:    1,
	}); !op.HasCode(err, op.CodeInvalidParams) {
		t.Fatalf("a rule that holds the token: got %v, want a refusal", err)
	}
	call(m, api.Decide, api.Decision{ID: pending.ID, Approve: true, Edited: &edited})
	if got := receive(t, ruled).Edited; string(got) != edited {
		t.Errorf("the agent got %s, want %s", got, edited)
	}

	history := string(jsonval.Encode(call(m, api.ListApprovals, api.Limit{Limit: 9})))
	wantLacks(t, "the history", history, githubToken)
	m.wantNowhereOnDisk(githubToken)
}

func TestAPrivateSpanIsNeverOnDisk(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.runScript(`const text = "key <private>swordfish</private>"; console.log(text); ` +
		`await Mimir.memSave({title: "t", content: text}); return text`)
	m.mustTool(api.RunCodeTool, `{"code":"return input","input":{"a":"\u003cprivate\u003eswordfish\u003c/private\u003e"}}`)
	m.saveGraph("g2", spec("", llm("a", "say <private>swordfish</private> {input}")))
	reply := m.mustTool("graph_execute", `{"graph_id":"g2","input":{"pin":"<PRIVATE>swordfish</PRIVATE>"}}`)
	m.expect(reply, "data.final_state", `[REDACTED] {"pin":"[REDACTED]"}`)
	if warning := at(reply, "warning"); !strings.Contains(warning, "private span") {
		t.Errorf("got the warning %q, want it to speak of the span", warning)
	}
	m.wantReply("mem_save",
		`{"title":"Nested","content":"a [REDACTED]sword[REDACTED]swordfish</private> b"}`, "private span")
	m.wantContent(2, "a [REDACTED] b")
	m.wantNowhereOnDisk("sword")
}

func TestAnAgentWritesAFileWithAPrivateSpanAsItWasApproved(t *testing.T) {
	const text = "<private>swordfish</private>\n"
	f := openForAgents(t,
		modeltest.Play(use("write", `{"file_path":"a.xml","contents":`+string(jsonval.Encode(text))+`}`), say("Done.")), nil)
	id := f.start(agentSpec(), `"Go."`)
	var shown struct{ Contents string }
	_ = json.Unmarshal(f.awaitApproval(id, "a#2").Value, &shown)
	wantEqual(t, "the contents shown", shown.Contents, text)

	f.decide(id, "a#2", api.Decision{Approve: true})
	f.finish(id)
	f.wantFile("a.xml", text)
	f.wantNowhereOnDisk("swordfish")
}

func TestATypeNamedPrivateIsText(t *testing.T) {
	m := open(t, obedient)
	for i, c := range []struct{ typed, stored, said string }{
		{"Use PKey<Private> for signing. Rotate it monthly.", "Use PKey<Private> for signing. Rotate it monthly.", "created"},
		{"PKey<Private> is <private>k1</private>, rotate it.", "PKey<Private> is [REDACTED], rotate it.", "taken out"},
		{"key<PRIVATE>k2</PRIVATE> stays out", "key[REDACTED] stays out", "taken out"},
		{"<private>PKey<Private> k3</private> rest", "[REDACTED] rest", "taken out"},
		{"key<private>k4 and on", "key[REDACTED]", "never closed"},
	} {
		m.wantReply("mem_save", fmt.Sprintf(`{"title":"%d","content":%q}`, i, c.typed), c.said)
		m.wantContent(int64(i+1), c.stored)
	}
}

func TestTheTitleOfARedactedNoteGoesFromTheScriptsThatReadIt(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	long := strings.Repeat("Some words to skip over. ", 30) + "The wolverine has the spare key under a mat. " +
		strings.Repeat("And so on. ", 60)
	m.saveNote("Quillfeather", long)
	m.runScript(`const note = await Mimir.memGetObservation({id: 1}); console.log(note.result.split("\n")[0])`)
	m.runScript(`return (await Mimir.memSearch({query: "spare key", project: "p"})).results[0]`)
	unrelated := m.start(spec("", llm("a", "say an address")), "")
	m.finish(unrelated)
	m.saveNote("Address", "Another short title, which others use as a word.")
	call(m, api.Redact, api.Redaction{Records: []int64{1, 2}, Confirm: true})
	m.expect(m.finish(unrelated), "final_state", "an address")

	m.tamper(`DELETE FROM sessions`) // which the test named after the titles
	m.redact("nothing more")
	m.wantNowhereOnDisk("quillfeather", "wolverine")
}

func TestOnlyMimirsOwnCutsAreTakenForCopies(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Key", "Deploy key for staging is in the blue drawer")
	others := []string{"deploy... then tell Anna", "First build it, and when all of that is done, deploy key for…"}
	for i, text := range others {
		m.saveNote(fmt.Sprint(i), text)
	}
	run := m.start(spec("", llm("a", "say {input}")), `"When the build is green at last, deploy… then tell Anna"`)
	m.finish(run)
	call(m, api.Redact, api.Redaction{Records: []int64{1}, Confirm: true})
	for i, text := range others {
		m.wantContent(int64(i+2), text)
	}
	m.expect(m.finish(run), "final_state", "When the build is green at last, deploy… then tell Anna")
}

func TestADocumentThatManyCallsShareIsStoredAboutOnce(t *testing.T) {
	skipIfShort(t)
	random := rand.New(rand.NewPCG(1, 2))
	var varied strings.Builder
	for varied.Len() < 500_000 {
		fmt.Fprintf(&varied, "word%d é ", random.IntN(100_000))
	}
	for name, document := range map[string]string{
		"varied":    varied.String(),
		"repeating": strings.Repeat("the same line\n", 36_000),
	} {
		m := open(t, modeltest.Play(say("ok")))
		items := make([]int, 100)
		for i := range items {
			items[i] = i
		}
		id := m.start(
			spec("", node("a", "map", `"input_key":"items","node":{"type":"llm","prompt":"{item}: {doc} {item}?"}`)),
			string(jsonval.Encode(map[string]any{"items": items, "doc": document})),
		)
		m.expect(m.finish(id), "status", "completed")
		m.restart()
		if step := call(m, api.GetStep, api.StepRef{RunID: id, Path: "a[7]"}); step.Prompt != "7: "+document+" 7?" {
			t.Errorf("%s: got a prompt of %d bytes back, want the one that was sent", name, len(step.Prompt))
		}
		wantEqual(t, fmt.Sprintf("whether the run of %v verifies", name),
			call(m, api.VerifyRun, api.Ref{ID: id}).IsIntact(), true)
		if info, _ := os.Stat(m.config.DataDir + "/mimir.db"); info.Size() > 4<<20 {
			t.Errorf("%s: got a store of %d bytes, want under 4 MiB", name, info.Size())
		}
	}
}
