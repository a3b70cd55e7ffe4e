package engine_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// wantSpecRefused checks that a run does not start, and that a check says so beforehand.
func (m *mimir) wantSpecRefused(spec, input, part string) {
	m.Helper()
	source := api.Source{Spec: spec, Input: input}
	_, err := try(m, api.StartRun, api.Start{Source: source})
	wantErrorWith(m, "the start", err, part)
	findings, err := try(m, api.CheckGraph, source)
	if got := fmt.Sprint(findings, err); !strings.Contains(got, part) {
		m.Errorf("the check: got %s, want %q", got, part)
	}
}

// wantFailure checks a run's error code, and that its error contains part.
func (m *mimir) wantFailure(run any, code, part string) {
	m.Helper()
	got := at(run, "error_code") + " " + at(run, "error") + at(run, "error_detail")
	wantPrefix(m, "the error", got, code)
	wantContains(m, "the error", got, part)
}

// wantCalls checks how many calls the model has had.
func (m *mimir) wantCalls(want int) {
	m.Helper()
	if got := len(m.model.Calls()); got != want {
		m.Errorf("got %d model calls, want %d", got, want)
	}
}

// testdata returns the text of a file in testdata.
func testdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// router returns a router that goes to "yes" if the rule matches, and otherwise to "no".
func router(rule string) string {
	return node("a", "router", `"rules":[{`+rule+`,"targets":["yes"]}],"default":["no"]`)
}

func TestNumbersAreExactAndANumericStringCounts(t *testing.T) {
	m := open(t, obedient)
	for _, c := range []struct{ value, rule, want string }{
		{`"95"`, `"op":"gte","value":80`, "yes"},
		{`" 7.5 "`, `"op":"lt","value":"80"`, "yes"},
		{`9007199254740993`, `"op":"gt","value":9007199254740992`, "yes"},
		{`9007199254740993`, `"op":"eq","value":9007199254740992.0`, "no"},
		{`"007"`, `"op":"eq","value":"7"`, "no"},
	} {
		m.expect(m.run(spec("yes no", router(`"path":"n",`+c.rule)), `{"n":`+c.value+`}`), "state.__route__", c.want)
	}
	increment := spec("", transformNode("a", `"op":"increment","path":"n"`))
	for value, want := range map[string]string{
		`"41"`:                  "42.0",
		`9007199254740992`:      "9007199254740993",
		`"1234567890123456789"`: "1234567890123456790",
	} {
		id := m.start(increment, `{"n":`+value+`}`)
		m.finish(id)
		m.restart()
		m.expect(m.finish(id), "state.n", want)
	}
	for _, value := range []string{`"high"`, `true`, `[1]`, `1e999999999`} {
		run := m.run(spec("yes no", router(`"path":"n","op":"gte","value":80`)), `{"n":`+value+`}`)
		m.wantFailure(run, api.CodeNodeFailed, "cannot be compared")
		m.wantFailure(m.run(increment, `{"n":`+value+`}`), api.CodeNodeFailed, "cannot be incremented")
	}
	m.wantSpecRefused(spec("", transformNode("a", `"op":"increment","path":"n","value":"two"`)), "", "cannot be added")
	badRegex := router(`"path":"n","op":"regex","value":"("`)
	m.wantSpecRefused(spec("yes no", badRegex), `{"n":1}`, "not a valid regular expression")
}

func TestNoModelIsSentAPlaceholderThatCouldNotBeFilled(t *testing.T) {
	m := open(t, obedient)
	m.wantSpecRefused(spec("", llm("a", "About {topic}")), `{"topik":"x"}`, `is it the input's "topik"?`)
	m.wantSpecRefused(spec("", llm("a", "About {input}")), "", "none was given")
	m.wantSpecRefused(spec("", llm("a", "About {r.reason}")), `{"r":{"why":1}}`, `"r.reason"`)
	m.wantSpecRefused(spec("", llm("a", "{input}", `"input_key":"absent"`)), `{}`, `"absent"`)
	m.wantSpecRefused(spec("", llm("a", "")), `"x"`, "is empty")
	m.wantSpecRefused(
		spec("a>z", llm("a", "say 1", `"output_key":"left"`), node("z", "join", `"inputs":["left","lefty"],"output":"o"`)),
		"", `did you mean "left"?`,
	)
	m.wantSpecRefused(spec("a>z", transformNode("a", `"op":"format","path":"list","template":"1, 2"`),
		node("z", "map", `"input_key":"list","node":{"type":"llm"}`)), "", "a map needs an array")
	run := m.run(spec("", node("a", "map", `"node":{"type":"llm","prompt":"{nme}"}`)), `[{"name":"x"}]`)
	m.wantFailure(run, api.CodeNodeFailed, `"nme"`)
	m.wantCalls(0)

	missing := m.run(spec("a>z", llm("a", `say {"why":1}`, `"output_key":"r"`), llm("z", "{r.reason}")), "")
	m.wantFailure(missing, api.CodeNodeFailed, `r is an object with no member "reason"; it has why`)
	m.wantCalls(1)

	m.expect(m.run(spec("", llm("a", `say {{input}} \{input} {input.0}`)), `["x"]`), "final_state", `["x"] {input} x`)

	firstTurn := spec("b>a", node("a", "loop", `"entry":"b","exit":"END","max_iterations":2`), llm("b", "say <{b}>"))
	m.expect(m.run(firstTurn, ""), "state.b", "<<>>")

	optional := spec("yes no",
		router(`"path":"note","op":"exists"`), llm("yes", "say {note}"), llm("no", "say none{note}"))
	m.expect(m.run(optional, "{}"), "final_state", "none")
}

func TestYAMLScalarsStayAsTheyWereTyped(t *testing.T) {
	m := open(t, obedient)
	id := m.start(`
name: typed
entry: a
nodes:
  - id: a
    type: state_transform # a comment after one word is a comment
    config:
      retry: {backoff_factor: .5, max_delay_ms: 1_000}
      operations:
        - {op: set, path: zip, value: 02134}
        - {op: set, path: version, value: 1.10}
        - {op: set, path: phone, value: +4915112345678}
        - {op: set, path: id, value: 123456789012345678901234567890}
        - {op: format, path: all, template: "{zip} {version} {phone} {id}"}
`, "")
	m.finish(id)
	m.restart()
	m.expect(m.finish(id), "state.all", "02134 1.10 +4915112345678 123456789012345678901234567890")
	m.wantSpecRefused(testdata(t, "hash-in-prompt.yaml"), "", "put the text in quotes")
}

func TestTwoWritersThatCollideInACycleFailTheRun(t *testing.T) {
	m := open(t, obedient)
	writers := func(left, right string) string {
		return spec("fan>l>meet>a fan>r>meet", node("a", "loop", `"entry":"fan","exit":"END","max_iterations":2`),
			transformNode("l", `"op":"set","path":"k","value":`+left),
			transformNode("r", `"op":"set","path":"k","value":`+right),
		)
	}
	m.wantFailure(m.run(writers("1", "2"), ""), api.CodeNodeFailed, "one value would be lost")
	m.expect(m.run(writers("1", "1"), ""), "status", "completed")

	// A reply with no output_key is also written under its node's id.
	besideReply := spec("fan>l>meet>a fan>r>meet", node("a", "loop", `"entry":"fan","exit":"END","max_iterations":2`),
		node("l", "llm", `"prompt":"hello"`), transformNode("r", `"op":"set","path":"l","value":1`))
	m.wantFailure(m.run(besideReply, ""), api.CodeNodeFailed, "one value would be lost")
}

func TestToolsThatStartRunsOrTouchApprovalsRefuseUnknownArguments(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("g", spec("", llm("a", "say hi")))
	for _, c := range []struct{ tool, arguments, advice string }{
		{"graph_execute", `{"graph_id":"g","approveBefore":"a"}`, `did you mean "approve_before"?`},
		{"graph_run_start", `{"graph_id":"g","max_llm_calls":1}`, `does it belong in "budgets"?`},
		{"graph_create", `{"template":{"id":"parallel_council","approveBefore":"judge"}}`, `did you mean "approve_before"?`},
		{"graph_approval_request", `{"checkpoint_id":"c","decision":"approve"}`, `"decision"`},
		{"execute_workflow", `{"tasks":[],"dryRun":true}`, `did you mean "dry_run"?`},
		{"ask_operator", `{"question":"Which?","options":["a","b"],"timeout_ms":0}`, `"options"`},
	} {
		_, err := m.tool(c.tool, "%s", c.arguments)
		wantCode(t, c.tool, err, op.CodeInvalidParams)
		wantErrorWith(t, c.tool, err, c.advice)
	}
	m.wantCalls(0)
}

func TestAnEditMustFitTheSchemaOfTheNodeThatWroteTheValue(t *testing.T) {
	m := open(t, modeltest.Play(say(`{"risk":1}`)))
	const schema = `"schema":{"type":"object","required":["risk"],"properties":{"risk":{"type":"integer"}}}`
	each := `"node":{"type":"llm","config":{` + schema + `}}`
	for _, c := range []struct{ spec, input, step, wrong, right string }{
		{spec("a>ask", llm("a", "x", schema), gate("ask", "")), "", "ask", `{"danger":2}`, `{"risk":2}`},
		{spec("a>ask", llm("a", "x", schema), gate("ask", `"value_key":"a.risk"`)), "", "ask", `2.5`, `2`},
		{spec("a>ask", node("a", "map", each), gate("ask", "")), `["x"]`, "ask", `[{"risk":"high"}]`, `[{"risk":2}]`},
		{
			spec("a>ask", node("a", "map", each), node("ask", "map", `"node":{"type":"human_approval"}`)),
			`["x"]`,
			"ask[0]",
			`{}`,
			`{"risk":2}`,
		},
	} {
		id := m.start(c.spec, c.input)
		asked := m.awaitApproval(id, c.step)
		if _, err := try(m, api.Decide, api.Decision{
			ID:      asked.ID,
			Approve: true,
			Edited:  &c.wrong,
		}); !op.HasCode(err, op.CodeInvalidParams) {
			t.Fatalf("%s: got %v, want a refusal", c.wrong, err)
		}
		m.decide(id, c.step, api.Decision{Approve: true, Edited: &c.right})
		m.expect(m.finish(id), "status", "completed")
	}
	id := m.start(spec("a>z", llm("a", "x", schema)), "")
	m.finish(id)
	if _, err := try(m, api.ForkRun, api.Fork{
		RunID:  id,
		Step:   "z",
		Values: []api.Edit{{Key: "a", Text: "{}"}},
	}); !op.HasCode(err, op.CodeInvalidParams) {
		t.Errorf("a fork's edit: got %v, want a refusal", err)
	}
}

func TestAValueThatIsNestedTooDeepIsRefusedAndTheLogStaysReadable(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }
	m := openWithoutTsc(t, obedient)
	var ids []string
	for _, depth := range []int{513, 10_000, 20_000} {
		ids = append(ids, m.start(spec("", llm("a", "say {input}")), fmt.Sprintf("%q", nested(depth))))
	}
	ids = append(ids,
		m.start(spec("", node("a", "code", `"code":"let v = 1; for (let i = 0; i < 600; i++) v = [v]; return v"`)), ""),
		m.start(spec("b>a",
			node("a", "loop", `"entry":"b","exit":"END","max_iterations":600`),
			transformNode("b", `"op":"select","path":"x","values":["x"]`),
		), ""))
	for _, id := range ids {
		m.await(id, "run:failed")
	}
	m.restart()
	for _, id := range ids {
		m.wantFailure(m.finish(id), op.CodeTooLarge, "512 deep")
	}
	m.expect(m.run(spec("", llm("a", "say {input}")), nested(512)), "status", "completed")

	if _, err := try(m, api.StartRun, api.Start{
		Source: api.Source{Spec: spec(""), Input: nested(9999)},
	}); !op.HasCode(err, op.CodeTooLarge) {
		t.Errorf("an input: got %v, want a refusal", err)
	}
	m.wantRefused(op.CodeTooLarge, "memory_node", `{"operation":"add","properties":{"a":%s}}`, nested(9000))
}

func TestATransformOrAPromptThatWouldExplodeFailsAtOnce(t *testing.T) {
	m := open(t, obedient)
	doubling := func(operation string) string {
		return spec("", transformNode("a", strings.Split(strings.Repeat(operation+"|", 39)+operation, "|")...))
	}
	run := m.run(doubling(`"op":"format","path":"x","template":"{x}{x}","values":["x"]`), `{"x":"ab"}`)
	m.wantFailure(run, op.CodeTooLarge, "4 MiB")
	run = m.run(doubling(`"op":"select","path":"x","values":["x","y"]},{"op":"copy","path":"y","from":"x"`), `{"x":"ab"}`)
	m.wantFailure(run, op.CodeTooLarge, "4 MiB")

	megabyte := string(jsonval.Encode(map[string]string{"x": strings.Repeat("x", 1<<20)}))
	m.wantFailure(m.run(spec("", llm("a", strings.Repeat("{x}", 3000))), megabyte), op.CodeTooLarge, "4 MiB")
	run = m.run(spec("",
		node("a", "call", `"operation":"mem_search","arguments":{"query":[`+strings.Repeat(`"{x}",`, 3000)+`1]}`)), megabyte)
	m.wantFailure(run, op.CodeTooLarge, "4 MiB")
	m.wantCalls(0)
}

func TestARuleOnAMemberThatIsMissingFailsTheRouter(t *testing.T) {
	m := open(t, obedient)
	const input = `{"r":{"Verdict":"unsafe"}}`
	for _, test := range []string{"eq", "contains", "regex"} {
		run := m.run(spec("yes no", router(`"path":"r.verdict","op":"`+test+`","value":"unsafe"`)), input)
		m.wantFailure(run, api.CodeNodeFailed, `no member "verdict"`)
	}
	m.expect(m.run(spec("yes no", router(`"path":"r.verdict","op":"exists"`)), input), "state.__route__", "no")
	m.expect(m.run(spec("yes no", router(`"path":"r.verdict","op":"eq","value":null`)), input), "state.__route__", "yes")
}

func TestNoOperationMissesOrDiscardsItsValue(t *testing.T) {
	m := open(t, obedient)
	const input = `{"r":{"n":41},"text":"keep me"}`
	for operation, want := range map[string]string{
		`"op":"increment","path":"r.n"`:              "member of another value",
		`"op":"append","path":"r.n","value":1`:       "member of another value",
		`"op":"delete","path":"r.n"`:                 "member of another value",
		`"op":"merge","path":"text","value":{"a":1}`: "nothing can be merged",
	} {
		m.wantFailure(m.run(spec("", transformNode("a", operation)), input), api.CodeNodeFailed, want)
	}
	run := m.run(spec("", transformNode("a", `"op":"compare","path":"r.n","value":41`)), input)
	if got := at(run, "state"); !strings.Contains(got, `"r.n":true`) {
		t.Errorf("got the state %s, want r.n to be true", got)
	}
}
