package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// coder is a Mimir that finds no tsc, whatever this machine has.
func coder(t *testing.T, script modeltest.Script) *mimir {
	t.Setenv("PATH", t.TempDir())
	return open(t, script)
}

func (m *mimir) script(source string) any {
	m.Helper()
	return m.mustTool(api.RunCodeTool, `{"code":%s}`, jsonval.Encode(source))
}

func (m *mimir) fails(source, code string, parts ...string) any {
	m.Helper()
	reply := m.script(source)
	for _, part := range parts {
		if at(reply, "error_code") != code || !strings.Contains(at(reply, "error"), part) {
			m.Errorf("%.60q: want %s with %q, got %.400s", source, code, part, jsonval.Encode(reply))
		}
	}
	return reply
}

func (m *mimir) scriptUntil(id string, holds func(api.ScriptDetail) bool) (detail api.ScriptDetail) {
	m.Helper()
	for detail = call(m, api.WatchScript, api.Watch{ID: id}); !holds(detail); detail = call(m, api.WatchScript, api.Watch{ID: id, Seen: detail.Revision}) {
		if detail.Status != api.ScriptRunning {
			m.Fatalf("it ended first: %+v", detail)
		}
	}
	return detail
}

func ended(d api.ScriptDetail) bool { return d.Status != api.ScriptRunning }

func TestEveryFormOfScriptRunsOnce(t *testing.T) {
	m := coder(t, obedient)
	const add = `(await Mimir.todo({operation: "create", title: "x"})).todo.status`
	forms := []string{
		"const status: string = ADD;\nreturn status", "async function run() { return ADD }", "async function run() { return ADD }\nrun();",
		"export async function run() { return ADD }\nreturn await run()", "const run = async () => ADD;", "export default async function (input) { return ADD }",
		"```typescript\r\ninterface T { s: string }\r\nconst t: T = { s: ADD };\r\nreturn t.s // done\r\n```", "#!/usr/bin/env mimir\nawait Mimir.listFolders(); const input = ADD; return input",
	}
	for _, form := range forms {
		m.expect(m.script(strings.Replace(form, "ADD", add, 1)), "result", "pending", "checked", "syntax")
	}
	m.script(`const run = async () => ` + add + `; run()`)
	m.script(`Mimir.todo({operation: "create", title: "not awaited"})`)
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", fmt.Sprint(len(forms)+2))
	m.expect(m.script("console.log('a', {b: new Set([1n])}); console.error(new Error('c')); return `\nexport x\nMimir.nothing()`"),
		"stdout", `a {"b":[1]}`, "stderr", "Error: c", "result", "\nexport x\nMimir.nothing()")
}

func TestAFaultNamesItsLine(t *testing.T) {
	m := coder(t, obedient)
	m.fails("const a = 1;\nconst b = ;", api.CodeScriptInvalid, "line 2: SyntaxError")
	m.fails("if (true) {\n  return 1\n", api.CodeScriptInvalid, "line 2", "not closed")
	m.fails("await Mimir.todo({operation: 'create', title: 'x'});\n\nawait Mimir.memoryNod({})", api.CodeScriptInvalid, "line 3", "memoryNode")
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", "0")
	m.expect(m.fails("type T = {\n  a: number\n}\nconsole.log('so far');\nconst t: any = null;\n\nreturn t.a", api.CodeScriptFailed, "line 7: TypeError"), "stdout", "so far")
	m.fails("\nawait Mimir.memoryNode({operation: 'get', idd: 'x'})", api.CodeScriptFailed, "line 2", `no argument "idd"`)
	m.fails("\n\nawait Mimir.vectorSearchNodes({query: 'x', limit: 'many'})", api.CodeScriptFailed, "line 3", "limit", "whole number")
	m.fails("async function main() {\n await Mimir.todo({operation: 'create', title: 'half'});\n throw new Error('boom')\n}\nmain()", api.CodeScriptFailed, "line 3", "boom")
	m.fails("[1].forEach(async () => {\n await Mimir.todo({operation: 'nope'}) });\nreturn 1", api.CodeScriptFailed, "line 2", "operation must be")
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", "0")
	m.expect(m.script("const late = Promise.reject(1); await Mimir.listFolders(); for await (const x of [late.catch(() => 2)]) return [x, (await Promise.allSettled([late]))[0].status]"), "result", `[2,"rejected"]`)
	m.expect(m.script("const transform = (s: string) => s.toUpperCase(); console.table(['a'].map(transform))"), "stdout", `["A"]`, "success", "true")
	m.fails("await new Promise(() => {})", api.CodeScriptFailed, "nothing will settle")
	m.expect(m.script("try { await Mimir.todo({operation: 'get', todo_id: 'x'}) } catch (e) { return e.code }"), "result", api.CodeRecordNotFound)
}

func TestARunawayEndsAndHarmsNobody(t *testing.T) {
	m := coder(t, obedient)
	for source, want := range map[string]string{
		"const all = []; for (;;) all.push(new Array(1e6).fill(1))":             "memory",
		"let s = 'x'; for (;;) s = [s, s].join('')":                             "memory",
		"const f = (n) => f(n + 1) + 1; f(0)":                                   "recursion",
		"for (;;) console.log('x'.repeat(999))":                                 "printed",
		"return 'x'.repeat(2 << 20)":                                            "result",
		"for (;;) await Mimir.getEmbeddingStats()":                              "1,000 calls",
		"return " + strings.Repeat("[", 120_000) + strings.Repeat("]", 120_000): "nested",
	} {
		if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			want = "the " // the detector slows the interpreter so much that another limit may come first
		}
		m.fails(source, api.CodeScriptLimit, want)
	}
	m.fails("\nimport fs from 'fs'", api.CodeScriptInvalid, "line 2: a script cannot import")
	for _, source := range []string{"await import('/etc/passwd')", "await import('std')", "require('fs')", "fetch('x')", "process.env"} {
		m.fails(source, api.CodeScriptFailed, "no modules, files, network")
	}
	m.expect(m.script(`globalThis.left = 1; return [typeof std, typeof os, typeof print, typeof __send, Object.keys(Mimir).filter((f) => /decide|redact|rule|pctx/i.test(f))]`),
		"result", `["undefined","undefined","undefined","undefined",[]]`)
	m.expect(m.script(`return typeof left`), "result", "undefined")

	m.config.Code.Time = time.Second
	m.restart()
	var ids []string
	for _, source := range []string{
		"for (;;) {}", "/(a+)+$/.test('a'.repeat(60) + 'b')", `new Array(2**32-1).join("")`, "for (;;) await 0", "Mimir.memStats(); for (;;) try { for (;;) {} } catch {}",
	} {
		ids = append(ids, call(m, api.StartScript, api.ScriptOrder{Source: source}).ID)
	}
	m.note("Meanwhile", "Others go on.")
	for _, id := range ids {
		if d := m.scriptUntil(id, ended); d.ErrorCode != api.CodeScriptLimit || !strings.Contains(d.Message, "computed for over 1s") {
			t.Errorf("%s: %s", d.Source, d.Message)
		}
	}
}

func TestTheScriptsOfThePeersGuideRun(t *testing.T) {
	m := coder(t, obedient)
	f := m.tree(map[string]string{"auth/login.ts": "// The authentication service.\n" + strings.Repeat("export const x = 1\n", 400)})
	f.index("")
	made := m.script(`
		const found = await Mimir.vectorSearchNodes({ query: "authentication service", types: ["file"], limit: 1 });
		const file = found.results[0], testIds = [];
		for (const name of ["accepts", "refuses", "expires"]) {
			const added = await Mimir.memoryNode({ operation: "add", type: "memory", properties: { title: name, content: "It " + name + " a login.", category: "test", status: "generated" } });
			testIds.push(added.node.id);
			await Mimir.memoryEdge({ operation: "add", source: added.node.id, target: file.id, type: "relates_to" });
		}
		return { testsGenerated: testIds.length, sourceFile: file.properties.path, testIds };`)
	m.expect(made, "result.testsGenerated", "3", "result.sourceFile", f.path("auth/login.ts"), "calls", "7")
	m.expect(m.script(`
		const { nodes } = await Mimir.memoryNode({ operation: "query", type: "memory", filters: { category: "test", status: "generated" } });
		const details = await Promise.all(nodes.map(async (node) => {
			const { edges } = await Mimir.memoryEdge({ operation: "get", node_id: node.id, direction: "out" });
			return { id: node.id, valid: edges.some((e) => e.type === "relates_to") && node.properties.content.length > 10 };
		}));
		const validTests = details.filter((d) => d.valid).length;
		return { totalTests: details.length, validTests, invalidTests: details.length - validTests, allValid: validTests === details.length, details };`),
		"result.totalTests", "3", "result.allValid", "true", "result.details.0.id", at(made, "result.testIds.0"))
	m.mustTool(api.RunCodeTool, `{"template":"checklist","input":{"title":"Auth","todos":["Audit the login","Log each login"]}}`)
	m.expect(m.script(`
		const { results } = await Mimir.vectorSearchNodes({ query: "login", types: ["todo"] });
		const pending = results.filter((r) => r.properties.status === "pending");
		return (await Mimir.memoryBatch({ operation: "update_nodes", updates: pending.map((r) => ({ id: r.id, properties: { status: "in_progress" } })) })).count;`), "result", "2")
	m.expect(m.mustTool(api.RunCodeTool, `{"template":"open_todos"}`), "result.1.status", "in_progress")
	m.expect(m.mustTool(api.RunCodeTool, `{"template":"related","input":"expires"}`), "result.0.linked", `["auth/login.ts"]`)
}

func TestAScriptAwaitsRunsSideBySide(t *testing.T) {
	var m *mimir
	m = coder(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		m.eventually(func() bool { return len(m.model.Calls()) == 3 })
		return modeltest.Say("re: " + call.Prompt)
	})
	m.store("echo", spec("a", llm("a", "{input}")))
	m.expect(m.mustTool(api.RunCodeTool, `{"template":"run_each","input":{"graph":"echo","inputs":["a","b","c"]}}`), "result.2.result", "re: c")
}

const vandal = `
	const { node } = await Mimir.memoryNode({operation: "add", properties: {id: "new", title: "New"}});
	await Mimir.memoryEdge({operation: "add", source: "new", target: "kept", type: "calls"});
	await Mimir.memoryEdge({operation: "delete", edge_id: "edge-1"});
	await Mimir.memoryLock({operation: "acquire", node_id: "kept", agent_id: "vandal"});
	for (const title of ["Second", "Third"]) await Mimir.memoryNode({operation: "update", id: "kept", properties: {title, extra: 1}});
	await Mimir.memoryNode({operation: "update", id: "shared", properties: {title: "Mine"}});
	await Mimir.memUpdate({id: 3, scope: "personal"});
	await Mimir.memDelete({id: 3});
	await Mimir.memDelete({id: 4, hard_delete: true});
	await Mimir.graphExecute({graph_id: "slow", input: "hang"});`

func TestAFailedScriptIsUndoneWhereNobodyElseHasWritten(t *testing.T) {
	for how, end := range map[string]func(m *mimir, id string){
		api.CodeScriptCancelled: func(m *mimir, id string) { call(m, api.CancelScript, api.Ref{ID: id}) },
		api.CodeScriptCutOff:    func(m *mimir, _ string) { m.restart() },
	} {
		m := coder(t, obedient)
		m.store("slow", spec("a", llm("a", "{input}")))
		m.addNode("concept", `{"id":"kept","title":"First"}`)
		m.addNode("concept", `{"id":"shared","title":"Old"}`)
		m.link("kept", "shared", "calls")
		note, _ := m.note("Note", "It stays."), m.note("Gone", "For good.")
		id := call(m, api.StartScript, api.ScriptOrder{Source: vandal}).ID
		m.eventually(func() bool { return m.model.Count("hang") == 1 })
		m.mustTool("memory_node", `{"operation":"update","id":"shared","properties":{"title":"Theirs"}}`)
		end(m, id)
		d := m.scriptUntil(id, ended)
		if want := "Its changes to memory were undone (7). Not undone: #2, which another has changed since; what graphExecute did."; d.ErrorCode != how || d.Aftermath() != want {
			t.Errorf("%s: %s", d.ErrorCode, d.Aftermath())
		}
		m.expect(m.mustTool("memory_edge", `{"operation":"subgraph","node_id":"kept"}`),
			"subgraph.nodes.0.properties", `{"title":"First","version":1}`, "subgraph.nodes.1.properties.title", "Theirs", "subgraph.nodes.2", "(absent)")
		if r := call(m, api.GetRecord, api.RecordRef{ID: note}); !r.Live() || r.Scope != "project" {
			t.Errorf("%+v", r)
		}
	}
}

func TestAnExecutionIsRecordedReplayedAndRedacted(t *testing.T) {
	m := coder(t, obedient)
	const secret = "hunter2-staging"
	call(m, api.SaveSnippet, api.Snippet{Name: "mine", Source: "console.log('" + secret + "');\nreturn (await Mimir.todo({operation: 'create', title: input})).todo.title"})
	first := m.scriptUntil(call(m, api.StartScript, api.ScriptOrder{Template: "mine", Input: `"` + secret + `"`}).ID, ended)
	if c := first.Calls[0]; c.Function != "todo" || c.Line != 2 || c.Printed != 1 || !strings.Contains(string(c.Value), secret) {
		t.Errorf("%+v", c)
	}
	if again := m.scriptUntil(call(m, api.StartScript, api.ScriptOrder{Replay: first.ID[:12], Input: `"other"`}).ID, ended); string(again.Value) != `"other"` {
		t.Errorf("%+v", again)
	}
	m.expect(m.script("return 1 // "+strings.Repeat("x", 700)), "tokens_saved_estimate", "-223")
	m.store("slow", spec("a", llm("a", "{input}")))
	going := call(m, api.StartScript, api.ScriptOrder{Source: "console.log('hunter2' + '-staging'); await Mimir.graphExecute({graph_id: 'slow', input: 'hang'})"}).ID
	m.eventually(func() bool { return m.model.Count("hang") == 1 })
	call(m, api.Redact, api.Redaction{Texts: []string{secret}, Confirm: true})
	call(m, api.CancelScript, api.Ref{ID: going})
	if left := call(m, api.Redact, api.Redaction{Texts: []string{secret}}).Copies; len(left) > 0 || m.scriptUntil(first.ID, ended).Logs[0].Text != api.RedactedMark {
		t.Errorf("%+v", left)
	}
	if totals := call(m, api.ListScripts, api.Limit{Limit: 9}).Totals; totals.Count != 4 || totals.Failed != 1 {
		t.Errorf("%+v", totals)
	}
	if call(m, api.PruneRuns, api.Prune{Before: time.Now().Add(time.Hour), Delete: true}).Scripts != 4 || len(call(m, api.ListScripts, api.Limit{Limit: 9}).Scripts) > 0 {
		t.Error("they were not pruned")
	}
}

// pctx answers as the versions do that have a tool of this name.
func pctx(t *testing.T, tool string) string {
	server := sdk.NewServer(&sdk.Implementation{Name: "pctx"}, nil)
	server.AddTool(&sdk.Tool{Name: tool, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		var in struct{ Code string }
		_ = json.Unmarshal(call.Params.Arguments, &in)
		works := !strings.Contains(in.Code, "throw")
		report := fmt.Sprintf("Code Executed Successfully: %t\n\n# Return Value\n```json\n%s\n```\n\n# STDOUT\nhello\n\n# STDERR\n%s", works, jsonval.Encode(in.Code), map[bool]string{false: "boom"}[works])
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: report}}, IsError: !works && tool == "execute"}, nil
	})
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: tool != "execute"}))
	t.Cleanup(listener.Close)
	return listener.URL
}

func TestScriptsGoToAPctxThatAnswers(t *testing.T) {
	m := coder(t, obedient)
	for _, tool := range []string{"execute", "execute_typescript"} {
		m.config.Code.PctxURL = pctx(t, tool)
		m.restart()
		m.expect(m.script("return Mimir.listFolders()"), "result", "async function run() { return Mimir.listFolders({})\n}", "stdout", "hello", "checked", "pctx")
		m.fails("throw 1", api.CodeScriptFailed, "boom")
	}
	m.config.Code.PctxURL = modeltest.DeadURL(t)
	m.restart()
	if reply := m.script("return 1"); at(reply, "result") != "1" || !strings.Contains(at(reply, "notice"), "does not answer") {
		t.Error(reply)
	}
	m.config.Code.Off = true
	m.restart()
	if _, err := m.tool(api.RunCodeTool, `{"code":"1"}`); err == nil {
		t.Error("the tool is still there")
	}
	if _, err := try(m, api.StartScript, api.ScriptOrder{Source: "1"}); !op.HasCode(err, api.CodeCodeModeOff) {
		t.Error(err)
	}
}

// BenchmarkTrivialScript runs another script each time, so that each is compiled. With Cold, a child is started for each too.
func BenchmarkTrivialScript(b *testing.B) {
	b.Setenv("PATH", b.TempDir())
	for _, name := range []string{"Warm", "Cold"} {
		b.Run(name, func(b *testing.B) {
			e, took := openQuietly(b, engine.Config{}), []time.Duration{}
			for i := 0; b.Loop(); i++ {
				if name == "Cold" {
					_ = e.Close()
					e = openQuietly(b, engine.Config{})
				}
				caller, began := e.Registry.As(op.Origin{Role: op.Operator}), time.Now()
				started, err := api.StartScript.Call(b.Context(), caller, api.ScriptOrder{Source: fmt.Sprint("return ", i)})
				detail := api.ScriptDetail{Script: started}
				for err == nil && !ended(detail) {
					detail, err = api.WatchScript.Call(b.Context(), caller, api.Watch{ID: started.ID, Seen: detail.Revision})
				}
				if took = append(took, time.Since(began)); string(detail.Value) != fmt.Sprint(i) {
					b.Fatal(detail, err)
				}
			}
			reportTimes(b, took)
		})
	}
}
