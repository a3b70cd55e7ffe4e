package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

func TestPlaceholdersAreFilledInOnePass(t *testing.T) {
	m := open(t, obedient)
	run := m.run(
		spec("a>b>c",
			llm("a", "say {topic}"),
			llm("b", `{input}|{a}|{n}|{o}|\{unknown}|{"json": 1}`, `"output_key":"b_out"`),
			llm("c", "{input}"),
		),
		`{"topic":"a \"quoted\" {n}","n":1.50,"o":{"k":[1]}}`,
	)
	m.expect(run,
		"state.b_out", `re: a "quoted" {n}|a "quoted" {n}|1.50|{"k":[1]}|{unknown}|{"json": 1}`,
		"final_state", `re: a "quoted" {n}`,
	)
}

func TestProseStaysWholeAndJSONModeYieldsJSONOrAnError(t *testing.T) {
	m := open(t, obedient)
	for _, c := range []struct {
		reply      string
		jsonMode   bool
		path, want string
	}{
		{`Use {"a": 1} here.`, false, "final_state", `Use {"a": 1} here.`},
		{`{"a": 1}`, false, "final_state.a", "1"},
		{"```json\n[7]\n```", true, "final_state.0", "7"},
		{`Sure: {"a": 1}`, true, "error_code", api.CodeNotJSON},
		{`{}`, true, "error_code", api.CodeEmptyReply},
	} {
		a := fmt.Sprintf(`{"id":"a","type":"llm","prompt":"say {input}","json_mode":%v}`, c.jsonMode)
		m.expect(m.run(spec("", a), string(jsonval.Encode(c.reply))), c.path, c.want)
	}
}

func TestTransforms(t *testing.T) {
	m := open(t, obedient)
	run := m.run(spec("", transformNode("a",
		`"op":"set","path":"list","value":1`, `"op":"append","path":"list","value":[2]`,
		`"op":"increment","path":"n"`, `"op":"increment","path":"n","value":2`,
		`"op":"copy","path":"deep","from":"o.k"`, `"op":"merge","path":"o","value":{"j":2}`,
		`"op":"select","path":"some","values":["n","absent"]`,
		`"op":"copy","path":"same","from":"n"`,
		`"op":"compare","path":"same","value":3`,
		`"op":"format","path":"text","template":"{s} {list} {n}","values":["s","list"]`,
		`"op":"delete","path":"s"`,
	)), `{"o":{"k":1},"s":"hi"}`)
	m.expect(run,
		"state.list", "[1,[2]]",
		"state.n", "3.0",
		"state.deep", "1",
		"state.o", `{"j":2,"k":1}`,
		"state.some", `{"n":3.0}`,
		"state.same", "true",
		"state.text", "hi [1,[2]] 3.0",
		"state.s", "(absent)",
	)
}

func TestRouterRules(t *testing.T) {
	m := open(t, obedient)
	for rule, want := range map[string]string{
		`"path":"n","op":"eq","value":3`:                 "yes",
		`"path":"n","op":"eq","value":"3"`:               "yes",
		`"path":"o.k","op":"exists"`:                     "yes",
		`"path":"null","op":"exists"`:                    "no",
		`"path":"a.b","op":"equals","value":"literal"`:   "yes",
		`"path":"s","op":"contains","value":"ell"`:       "yes",
		`"path":"s","op":"contains","value":"ELL"`:       "no",
		`"path":"n","op":"lt","value":3`:                 "no",
		`"path":"n","op":"lte","value":3`:                "yes",
		`"path":"n","op":"gt","value":2.5`:               "yes",
		`"path":"s","op":"regex","value":"^h.*o$"`:       "yes",
		`"path":"absent","op":"contains","value":"null"`: "no",
	} {
		run := m.run(spec("yes no", node("a", "router", `"rules":[{`+rule+`,"targets":["yes"]}],"default":["no"]`)),
			`{"n":3.0,"s":"hello","o":{"k":0},"null":null,"a.b":"literal","a":{"b":"nested"}}`)
		wantEqual(t, fmt.Sprintf("the route of %v", rule), at(run, "state.__route__"), want)
	}
}

func TestJoinModes(t *testing.T) {
	m := open(t, obedient)
	const proven = `{"checks":[{"status":"passed"}],"evidence":[{"digest":"d","witness_id":"w"}],"receipt":1}`
	for _, c := range []struct {
		mode, settings, input string
		want                  []string
	}{
		{"collect_array", "", `{"x":[1],"y":null,"z":3}`, []string{"", "[[1],null,3]"}},
		{"collect_object", "", `{"x":1,"y":2,"z":3}`, []string{"", `{"x":1,"y":2,"z":3}`}},
		{"merge_objects", "", `{"x":{"k":1,"j":1},"y":{"k":2},"z":3}`, []string{"", `{"j":1,"k":2,"z":3}`}},
		{"first_non_null", "", `{"x":null,"z":false}`, []string{"", "false"}},
		{"all_success", "", `{"x":true,"y":{"success":true},"z":true}`, []string{".all_success", "true"}},
		{"all_success", "", `{"x":true,"y":{"success":true},"z":null}`, []string{".all_success", "false"}},
		{
			"quorum",
			`,"required":2`,
			`{"x":true,"y":"true","z":[true]}`,
			[]string{"", `{"approvals":1,"met":false,"required":2}`},
		},
		{
			"dedupe_by_identity",
			`,"identity_path":"m.id"`,
			`{"x":{"m":{"id":"1"},"n":1},"y":{"m":{"id":"1"}},"z":{"m":{"id":"2"}}}`,
			[]string{".value", `[{"m":{"id":"1"},"n":1},{"m":{"id":"2"}}]`, ".certification", "pass"},
		},
		{
			"contradiction_matrix",
			`,"strict":true`,
			`{"x":{"scope":"s","time":1,"claim":"up"},"y":{"scope":"s","time":2,"claim":"flat"},` +
				`"z":{"scope":"s","time":1,"claim":"down"}}`,
			[]string{
				".contradictions",
				`[{"left":"x","left_claim":"up","right":"z","right_claim":"down","scope":"s","time":1}]`,
				".certification",
				"quarantine",
			},
		},
		{
			"minority_report",
			"",
			`{"x":{"dissent":true},"y":{"dissent":false},"z":null}`,
			[]string{".minority_report", `[{"dissent":true}]`, ".value", `[{"dissent":false}]`},
		},
		{"proof_carrying_join", "", `{"x":` + proven + `,"y":{"evidence":[],"checks":[],"receipt":1},"z":{}}`,
			[]string{".value", "[" + proven + "]", ".certification", "quarantine", ".notes.1", "z: it lacks evidence"}},
	} {
		run := m.run(spec("",
			node("a", "join", fmt.Sprintf(`"inputs":["x","y","z"],"output":"out","mode":%q%s`, c.mode, c.settings))), c.input)
		for i := 0; i < len(c.want); i += 2 {
			m.expect(run, "state.out"+c.want[i], c.want[i+1])
		}
	}
	m.expect(m.run(spec("", node("a", "join", `"inputs":["x"],"output":"out"`)), `{"x":null}`), "status", "failed")
}

func TestEachBranchCountsOnceUnderAReducer(t *testing.T) {
	m := open(t, obedient)
	branch := func(id string) string {
		return transformNode(id, `"op":"increment","path":"n"`,
			`"op":"append","path":"log","value":"`+id+`"`,
			`"op":"set","path":"sum","value":5`,
			`"op":"set","path":"tree","value":{"of":{"`+id+`":1}}`,
			`"op":"set","path":"last","value":"`+id+`"`,
		)
	}
	reducers := `"reducers":{"n":"add","log":"append","sum":"add","tree":"merge","last":"last_write_wins"},`
	m.expect(m.run(specWith(reducers, "a>b>z a>c>z", branch("b"), branch("c")), `{"n":10,"log":["start"],"sum":1}`),
		"state.n", "12.0",
		"state.log", `["start","b","c"]`,
		"state.sum", "11.0",
		"state.tree", `{"of":{"b":1,"c":1}}`,
		"state.last", "c",
	)
}

func TestNestedLoopsRunEveryLapAndStartAgain(t *testing.T) {
	m := open(t, obedient)
	run := m.run(spec("body>inner after",
		node("a", "loop", `"entry":"inner","exit":"after","max_iterations":32`),
		node("inner", "loop", `"entry":"body","exit":"a","max_iterations":3`),
		transformNode("body", `"op":"increment","path":"n"`), transformNode("after", `"op":"increment","path":"left"`),
	), "")
	m.expect(run, "status", "completed", "state.n", "96.0", "state.left", "1.0")
}

func TestACycleWithNoWayOutFails(t *testing.T) {
	m := open(t, obedient)
	run := m.run(spec("a>b>a"), "")
	m.expect(run, "error_code", api.CodeIterationLimit, "budget_counters.nodes", "64")
	wantContains(t, "the error", at(run, "error"), "iterations")
}

func TestSubgraphs(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("child", spec("", llm("a", "say child saw {input}")))
	m.saveGraph("prying", spec("", llm("a", "say {secret}")))
	run := m.run(spec("", node("a", "subgraph", `"graph_name":"prying","input_key":"part"`)), `{"part":"p","secret":"s"}`)
	m.expect(run, "status", "failed", "budget_counters.llm_calls", "0")
	run = m.run(
		spec("", node("a", "subgraph", `"graph_name":"child","input_key":"part","output_key":"out"`)),
		`{"part":"p","secret":"s"}`,
	)
	m.expect(run, "state.out", "child saw p", "budget_counters.llm_calls", "1")
	run = m.run(spec("", node("a", "subgraph", `"graph_name":"chold"`)), "")
	m.expect(run, "error", `node "a": subgraph chold: there is no graph "chold"; did you mean "child"?`)

	endless := spec("", node("a", "subgraph", `"graph_name":"g"`))
	m.mustTool("graph_create", `{"spec":%s}`, endless)
	wantContains(t, "the error", at(m.run(endless, ""), "error"), "nested more than 4 deep")
}

func TestParallelBranchesMeetAtTheirJoinUnderEachFailPolicy(t *testing.T) {
	m := open(t, obedient)
	graphOf := func(settings, other string) string {
		return spec("bad>after",
			node("a", "parallel", `"branches":[{"entry":"bad"},{"id":"x","entry":"good","input":"mine"}],"join":"z",`+settings),
			llm("bad", other),
			llm("after", "say never"),
			llm("good", "say {input}"),
			node("z", "join", `"inputs":["after","good"],"output":"out"`),
		)
	}
	m.expect(m.run(graphOf(`"fail_policy":"fail_fast"`, "fail"), ""), "status", "failed", "state.out", "(absent)")
	m.expect(m.run(graphOf(`"fail_policy":"ignore"`, "fail"), ""),
		"state.out", `[null,"mine"]`,
		"state.__failures__", "(absent)",
	)
	m.expect(m.run(graphOf(`"fail_policy":"collect_partial"`, "fail"), ""),
		"state.out", `[null,"mine"]`,
		"state.__failures__.0.node", "bad",
	)
	m.expect(m.run(graphOf(`"timeout_ms":30`, "hang"), ""), "error_code", api.CodeTimeout)
	m.wantSent("never", 0)
}

func TestEveryTemplateRunsAndKeepsTheTaskInView(t *testing.T) {
	for _, template := range graph.Templates() {
		if template.ID == "plan_and_work" || len(template.Inputs) > 0 { // they have tests of their own
			continue
		}
		m := open(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
			if call.JSON {
				return modeltest.Say(`{"valid": false}`)
			}
			return modeltest.Say("Bug.")
		})
		run := m.finish(call(m, api.StartRun, api.Start{Source: api.Source{Graph: template.ID, Input: `"THE TASK"`}}).Run.ID)
		m.expect(run, "status", "completed", "final_state", "Bug.")
		calls := m.model.Calls()
		wantContains(t, fmt.Sprintf("the last prompt of %v", template.ID), calls[len(calls)-1].Prompt, "THE TASK")
		if template.ID == "classifier_router" {
			m.expect(run, "state.__route__", "bug_handler")
		}
	}
}

func TestContextFilesComeOnlyFromTheRoots(t *testing.T) {
	m := open(t, obedient)
	folder := t.TempDir()
	outside := t.TempDir()
	m.origin.Folder = folder
	m.config.DataDir = filepath.Join(folder, "data")
	m.restart()
	_ = os.WriteFile(filepath.Join(folder, "notes.md"), []byte("\ufeffa {input}\r\n"), 0o600)
	_ = os.WriteFile(filepath.Join(outside, "secret"), []byte("secret"), 0o600)
	_ = os.Symlink(outside, filepath.Join(folder, "link"))
	reading := func(path string) any {
		return m.run(spec("", llm("a", "go", fmt.Sprintf(`"context_file":%q`, path))), "")
	}
	m.expect(reading("notes.md"), "final_state", "re: Contents of notes.md:\n\na {input}\n\n---\n\ngo")

	for path, want := range map[string]string{
		filepath.Join(outside, "secret"):           "outside",
		"link/secret":                              "outside",
		"../" + filepath.Base(outside) + "/secret": "outside",
		"data/mimir.db":                            "outside",
		"absent.md":                                "there is no file",
		".env":                                     "may hold secrets",
		".":                                        "not a regular file",
	} {
		wantContains(t, fmt.Sprintf("the error for %v", path), at(reading(path), "error"), want)
	}
	m.origin.Folder = "/"
	got := at(reading(filepath.Join(outside, "secret")), "error")
	wantContains(t, "the error when started from /", got, "--roots")
}

func TestSeveralAppendsInOneStepCountTogether(t *testing.T) {
	m := open(t, obedient)
	half := `"op":"append","path":"items","value":"` + strings.Repeat("x", 1<<20) + `"`
	ended := m.run(
		spec("", transformNode("a", `"op":"copy","path":"items","from":"long"`, half, half)),
		fmt.Sprintf(`{"long":[%q]}`, strings.Repeat("x", 5<<19)),
	)
	m.expect(ended, "error_code", op.CodeTooLarge)
}
