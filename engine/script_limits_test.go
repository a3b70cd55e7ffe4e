package engine_test

import (
	"fmt"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// codeNode returns a node that runs a script.
func codeNode(id, source string) string {
	return node(id, "code", `"code":`+string(jsonval.Encode(source)))
}

func TestMoreScriptsThanSlotsWaitTheirTurn(t *testing.T) {
	skipIfShort(t)
	const scripts = 34
	m := openWithoutTsc(t, obedient)
	gate := m.start(spec("", node("a", "human_approval", "")), "")
	m.saveGraph("inner", spec("a>END", codeNode("a", "return 1")))
	// Each holds its slot until the gate opens, and then needs another script to run.
	outer := spec("a>END", codeNode("a", fmt.Sprintf(`await Mimir.graphRunWait({run_id: %q, until: "finished"});
		await Mimir.graphExecute({graph_id: "inner"}); return "done"`, gate)))
	var runs []string
	for range scripts {
		runs = append(runs, m.start(outer, ""))
	}
	m.eventually(func() bool {
		listed := call(m, api.ListScripts, api.Limit{Limit: scripts}).Scripts
		waiting := 0
		for _, script := range listed {
			waiting += call(m, api.WatchScript, api.Watch{ID: script.ID}).CallCount
		}
		return len(listed) == scripts && waiting >= 32
	})
	m.decide(gate, "a", api.Decision{Approve: true})
	for _, id := range runs {
		m.expect(m.finish(id), "final_state", "done")
	}
}

func TestALargeIntegerThroughAScriptStaysExactOrIsRefused(t *testing.T) {
	const id = "1234567890123456789"
	m := openWithoutTsc(t, obedient)
	input := `{"id":` + id + `,"small":7,"mass":1.5e18,"text":"{\"id\":` + id + `}"}`
	for source, want := range map[string]string{
		"return input.id":                     id,
		"return `#${input.id}`":               "#" + id,
		"return input.id + 1n":                "1234567890123456790",
		"return typeof input.small":           "number",
		"return JSON.parse(input.text).id":    id,
		"return JSON.stringify([input.id])":   "[" + id + "]",
		"return [input.mass].length":          "1",
		"return '" + id + "' // " + id:        id,
		"return JSON.stringify(input) !== ''": "true",
		`const {node} = await Mimir.memoryNode({operation: "add", properties: {title: "Order", order: input.id}});
		return (await Mimir.memoryNode({operation: "get", id: node.id}) as any).node.properties.order`: id,
	} {
		ended := m.run(spec("a>END", codeNode("a", source)), input)
		if got := at(ended, "final_state"); got != want {
			t.Errorf("%s: got %s (%s), want %s", source, got, at(ended, "error"), want)
		}
	}
	inexact := []string{"return Number(input.id)", "return input.id + 1", "return 2 ** 53 + 1", "return [0 / 0]"}
	for _, source := range inexact {
		m.expect(m.run(spec("a>END", codeNode("a", source)), input), "error_code", api.CodeScriptFailed)
	}
	m.expect(m.mustTool(api.RunCodeTool, `{"code":"return input.id","input":%s}`, input), "result", id)
	m.expect(m.mustTool(api.RunCodeTool, `{"code":"return String(%s)"}`, id), "success", "false")
}

func TestAScriptThatCannotRunIsFoundBeforeAnyCall(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.saveGraph("broken", spec("", codeNode("a", "return (")))
	for name, text := range map[string]string{
		"a code node": spec("a>b", llm("a", "say hello"), codeNode("b", "return (")),
		"a subgraph":  spec("a>b", llm("a", "say hello"), node("b", "subgraph", `"graph_name":"broken"`)),
		"a transformer": `{"tasks":[{"id":"a","prompt":"Go."},
			{"id":"b","taskType":"transformer","dependencies":["a"],"lambdaScript":"function transform( {"}]}`,
	} {
		source := api.Source{Spec: text}
		wantContains(t, fmt.Sprintf("the findings for %v", name),
			fmt.Sprint(call(m, api.CheckGraph, source)), api.CodeScriptInvalid)
		_, err := try(m, api.StartRun, api.Start{Source: source})
		wantCode(t, fmt.Sprintf("starting %v", name), err, api.CodeScriptInvalid)
	}
	m.wantSent("", 0)
}
