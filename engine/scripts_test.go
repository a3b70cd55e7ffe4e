package engine_test

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// openWithoutTsc opens an engine that finds no tsc, whatever this machine has.
func openWithoutTsc(t *testing.T, script modeltest.Script) *mimir {
	t.Setenv("PATH", t.TempDir())
	return open(t, script)
}

// runScript runs a script as an agent, and returns the reply.
func (m *mimir) runScript(source string) any {
	m.Helper()
	return m.mustTool(api.RunCodeTool, `{"code":%s}`, jsonval.Encode(source))
}

// wantScriptFailure runs a script, and checks its error code and that its message has each of the parts.
func (m *mimir) wantScriptFailure(source, code string, parts ...string) any {
	m.Helper()
	reply := m.runScript(source)
	for _, part := range parts {
		what := fmt.Sprintf("the script %.60q", source)
		wantEqual(m, what, at(reply, "error_code"), code)
		wantContains(m, what, at(reply, "error"), part)
	}
	return reply
}

// awaitScript returns a script's detail once it meets a condition.
func (m *mimir) awaitScript(id string, isMet func(api.ScriptDetail) bool) api.ScriptDetail {
	m.Helper()
	deadline := time.Now().Add(waitLimit)
	var detail api.ScriptDetail
	for {
		detail = call(m, api.WatchScript, api.Watch{ID: id, Seen: detail.Revision})
		if isMet(detail) {
			return detail
		}
		if detail.Status != api.ScriptRunning {
			m.Fatalf("got a script that ended before the condition was met: %+v", detail)
		}
		if time.Now().After(deadline) {
			m.Fatalf("the condition was not met within %v: got %+v", waitLimit, detail)
		}
	}
}

// hasEnded is a condition for awaitScript.
func hasEnded(d api.ScriptDetail) bool { return d.Status != api.ScriptRunning }

func TestEveryFormOfScriptRunsOnce(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	const add = `(await Mimir.todo({operation: "create", title: "x"})).todo.status`
	forms := []string{
		"const status: string = ADD;\nreturn status",
		"async function run() { return ADD }",
		"async function run() { return ADD }\nrun();",
		"export async function run() { return ADD }\nreturn await run()",
		"const run = async () => ADD;",
		"export default async function (input) { return ADD }",
		"```typescript\r\ninterface T { s: string }\r\nconst t: T = { s: ADD };\r\nreturn t.s // done\r\n```",
		"#!/usr/bin/env mimir\nawait Mimir.listFolders(); const input = ADD; return input",
	}
	for _, form := range forms {
		m.expect(m.runScript(strings.Replace(form, "ADD", add, 1)), "result", "pending", "checked", "syntax")
	}
	m.runScript(`const run = async () => ` + add + `; run()`)
	m.runScript(`Mimir.todo({operation: "create", title: "not awaited"})`)
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", fmt.Sprint(len(forms)+2))
	reply := m.runScript(
		"console.log('a', {b: new Set([1n])}); console.error(new Error('c')); return `\nexport x\nMimir.nothing()`",
	)
	m.expect(reply, "stdout", `a {"b":[1]}`, "stderr", "Error: c", "result", "\nexport x\nMimir.nothing()")
}

func TestAFaultNamesItsLine(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.wantScriptFailure("const a = 1;\nconst b = ;", api.CodeScriptInvalid, "line 2: SyntaxError")
	m.wantScriptFailure("if (true) {\n  return 1\n", api.CodeScriptInvalid, "line 2", "not closed")
	m.wantScriptFailure(
		"await Mimir.todo({operation: 'create', title: 'x'});\n\nawait Mimir.memoryNod({})",
		api.CodeScriptInvalid, "line 3", "memoryNode",
	)
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", "0")
	reply := m.wantScriptFailure(
		"type T = {\n  a: number\n}\nconsole.log('so far');\nconst t: any = null;\n\nreturn t.a",
		api.CodeScriptFailed, "line 7: TypeError",
	)
	m.expect(reply, "stdout", "so far")
	m.wantScriptFailure(
		"\nawait Mimir.memoryNode({operation: 'get', idd: 'x'})",
		api.CodeScriptFailed, "line 2", `no argument "idd"`,
	)
	m.wantScriptFailure(
		"\n\nawait Mimir.vectorSearchNodes({query: 'x', limit: 'many'})",
		api.CodeScriptFailed, "line 3", "limit", "whole number",
	)
	m.wantScriptFailure(
		"async function main() {\n await Mimir.todo({operation: 'create', title: 'half'});\n"+
			" throw new Error('boom')\n}\nmain()",
		api.CodeScriptFailed, "line 3", "boom",
	)
	m.wantScriptFailure(
		"[1].forEach(async () => {\n await Mimir.todo({operation: 'nope'}) });\nreturn 1",
		api.CodeScriptFailed, "line 2", "operation must be",
	)
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", "0")
	reply = m.runScript("const late = Promise.reject(1); await Mimir.listFolders(); " +
		"for await (const x of [late.catch(() => 2)]) return [x, (await Promise.allSettled([late]))[0].status]")
	m.expect(reply, "result", `[2,"rejected"]`)
	m.expect(m.runScript("const transform = (s: string) => s.toUpperCase(); console.table(['a'].map(transform))"),
		"stdout", `["A"]`,
		"success", "true",
	)
	m.wantScriptFailure("await new Promise(() => {})", api.CodeScriptFailed, "nothing will settle")
	reply = m.runScript("try { await Mimir.todo({operation: 'get', todo_id: 'x'}) } catch (e) { return e.code }")
	m.expect(reply, "result", api.CodeRecordNotFound)
}

// hasRaceDetector reports whether the tests were built with -race.
func hasRaceDetector() bool {
	build, _ := debug.ReadBuildInfo()
	return slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestARunawayEndsAndHarmsNobody(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	for source, want := range map[string]string{
		"const all = []; for (;;) all.push(new Array(1e6).fill(1))":             "memory",
		"let s = 'x'; for (;;) s = [s, s].join('')":                             "memory",
		"const f = (n) => f(n + 1) + 1; f(0)":                                   "recursion",
		"for (;;) console.log('x'.repeat(999))":                                 "printed",
		"return 'x'.repeat(2 << 20)":                                            "result",
		"for (;;) await Mimir.getEmbeddingStats()":                              "1,000 calls",
		"return " + strings.Repeat("[", 120_000) + strings.Repeat("]", 120_000): "nested",
	} {
		if hasRaceDetector() {
			want = "the " // the detector slows the interpreter so much that another limit may come first
		}
		m.wantScriptFailure(source, api.CodeScriptLimit, want)
	}
	m.wantScriptFailure("\nimport fs from 'fs'", api.CodeScriptInvalid, "line 2: a script cannot import")

	for _, source := range []string{
		"await import('/etc/passwd')",
		"await import('std')",
		"require('fs')",
		"fetch('x')",
		"process.env",
	} {
		m.wantScriptFailure(source, api.CodeScriptFailed, "no modules or timers")
	}
	reply := m.runScript(`globalThis.left = 1; return [typeof std, typeof os, typeof print, typeof __send, ` +
		`Object.keys(Mimir).filter((f) => /decide|redact|rule|pctx/i.test(f))]`)
	m.expect(reply, "result", `["undefined","undefined","undefined","undefined",[]]`)
	m.expect(m.runScript(`return typeof left`), "result", "undefined")

	m.config.Code.Time = time.Second
	m.restart()
	var ids []string
	for _, source := range []string{
		"for (;;) {}",
		"/(a+)+$/.test('a'.repeat(60) + 'b')",
		`new Array(2**32-1).join("")`,
		"for (;;) await 0",
		"Mimir.memStats(); for (;;) try { for (;;) {} } catch {}",
	} {
		ids = append(ids, call(m, api.StartScript, api.RunScriptRequest{Source: source}).ID)
	}
	m.saveNote("Meanwhile", "Others go on.")
	for _, id := range ids {
		d := m.awaitScript(id, hasEnded)
		wantEqual(t, fmt.Sprintf("the error code of %v", d.Source), d.ErrorCode, api.CodeScriptLimit)
		wantContains(t, fmt.Sprintf("the message of %v", d.Source), d.Message, "computed for over 1s")
	}
}

func TestTheScriptsOfThePeersGuideRun(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	f := m.addRoot(map[string]string{
		"auth/login.ts": "// The authentication service.\n" + strings.Repeat("export const x = 1\n", 400),
	})
	f.index("")
	made := m.runScript(`
		const found = await Mimir.vectorSearchNodes({ query: "authentication service", types: ["file"], limit: 1 });
		const file = found.results[0], testIds = [];
		for (const name of ["accepts", "refuses", "expires"]) {
			const added = await Mimir.memoryNode({ operation: "add", type: "memory",
				properties: { title: name, content: "It " + name + " a login.", category: "test", status: "generated" } });
			testIds.push(added.node.id);
			await Mimir.memoryEdge({ operation: "add", source: added.node.id, target: file.id, type: "relates_to" });
		}
		return { testsGenerated: testIds.length, sourceFile: file.properties.path, testIds };`)
	m.expect(made, "result.testsGenerated", "3", "result.sourceFile", f.path("auth/login.ts"), "calls", "7")
	reply := m.runScript(`
		const { nodes } = await Mimir.memoryNode({ operation: "query", type: "memory",
			filters: { category: "test", status: "generated" } });
		const details = await Promise.all(nodes.map(async (node) => {
			const { edges } = await Mimir.memoryEdge({ operation: "get", node_id: node.id, direction: "out" });
			return { id: node.id, valid: edges.some((e) => e.type === "relates_to") && node.properties.content.length > 10 };
		}));
		const validTests = details.filter((d) => d.valid).length;
		return { totalTests: details.length, validTests, invalidTests: details.length - validTests,
			allValid: validTests === details.length, details };`)
	m.expect(reply,
		"result.totalTests", "3",
		"result.allValid", "true",
		"result.details.0.id", at(made, "result.testIds.0"),
	)

	m.mustTool(api.RunCodeTool,
		`{"template":"checklist","input":{"title":"Auth","todos":["Audit the login","Log each login"]}}`)
	reply = m.runScript(`
		const { results } = await Mimir.vectorSearchNodes({ query: "login", types: ["todo"] });
		const pending = results.filter((r) => r.properties.status === "pending");
		return (await Mimir.memoryBatch({ operation: "update_nodes",
			updates: pending.map((r) => ({ id: r.id, properties: { status: "in_progress" } })) })).count;`)
	m.expect(reply, "result", "2")
	m.expect(m.mustTool(api.RunCodeTool, `{"template":"open_todos"}`), "result.1.status", "in_progress")
	reply = m.mustTool(api.RunCodeTool, `{"template":"related","input":"expires"}`)
	m.expect(reply, "result.0.linked", `["auth/login.ts"]`)
}

func TestAScriptAwaitsRunsSideBySide(t *testing.T) {
	var m *mimir
	m = openWithoutTsc(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		m.eventually(func() bool { return len(m.model.Calls()) == 3 })
		return modeltest.Say("re: " + call.Prompt)
	})
	m.saveGraph("echo", spec("a", llm("a", "{input}")))
	reply := m.mustTool(api.RunCodeTool, `{"template":"run_each","input":{"graph":"echo","inputs":["a","b","c"]}}`)
	m.expect(reply, "result.2.result", "re: c")
}

const destructiveScript = `
	const { node } = await Mimir.memoryNode({operation: "add", properties: {id: "new", title: "New"}});
	await Mimir.memoryEdge({operation: "add", source: "new", target: "kept", type: "calls"});
	await Mimir.memoryEdge({operation: "delete", edge_id: "edge-1"});
	await Mimir.memoryLock({operation: "acquire", node_id: "kept", agent_id: "vandal"});
	for (const title of ["Second", "Third"])
		await Mimir.memoryNode({operation: "update", id: "kept", properties: {title, extra: 1}});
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
		m := openWithoutTsc(t, obedient)
		m.saveGraph("slow", spec("a", llm("a", "{input}")))
		m.addNode("concept", `{"id":"kept","title":"First"}`)
		m.addNode("concept", `{"id":"shared","title":"Old"}`)
		m.link("kept", "shared", "calls")
		note := m.saveNote("Note", "It stays.")
		_ = m.saveNote("Gone", "For good.")
		id := call(m, api.StartScript, api.RunScriptRequest{Source: destructiveScript}).ID
		m.eventually(func() bool { return m.model.Count("hang") == 1 })
		m.mustTool("memory_node", `{"operation":"update","id":"shared","properties":{"title":"Theirs"}}`)
		end(m, id)
		d := m.awaitScript(id, hasEnded)
		want := "Its changes to memory were undone (7). Not undone: #2, which someone else has changed since; " +
			"what graphExecute did."
		wantEqual(t, "the error code", d.ErrorCode, how)
		wantEqual(t, "the rollback", d.DescribeRollback(), want)
		m.expect(m.mustTool("memory_edge", `{"operation":"subgraph","node_id":"kept"}`),
			"subgraph.nodes.0.properties", `{"title":"First","version":1}`,
			"subgraph.nodes.1.properties.title", "Theirs",
			"subgraph.nodes.2", "(absent)",
		)
		r := call(m, api.GetRecord, api.RecordRef{ID: note})
		wantEqual(t, "whether the note is live", r.Live(), true)
		wantEqual(t, "the note's scope", r.Scope, "project")
	}
}

func TestAnExecutionIsRecordedReplayedAndRedacted(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	const secret = "hunter2-staging"
	call(m, api.SaveScriptTemplate, api.ScriptTemplate{
		Name:   "mine",
		Source: "console.log('" + secret + "');\nreturn (await Mimir.todo({operation: 'create', title: input})).todo.title",
	})
	first := m.awaitScript(
		call(m, api.StartScript, api.RunScriptRequest{Template: "mine", Input: `"` + secret + `"`}).ID,
		hasEnded,
	)
	c := first.Calls[0]
	wantEqual(t, "the call's function", c.Function, "todo")
	wantEqual(t, "the call's line", c.Line, 2)
	wantEqual(t, "lines printed before the call", c.Printed, 1)
	wantContains(t, "the call's value", string(c.Value), secret)

	replay := call(m, api.StartScript, api.RunScriptRequest{Replay: first.ID[:12], Input: `"other"`})
	again := m.awaitScript(replay.ID, hasEnded)
	wantEqual(t, "the replay's value", string(again.Value), `"other"`)
	m.expect(m.runScript("return 1 // "+strings.Repeat("x", 700)), "tokens_saved_estimate", "-223")

	m.saveGraph("slow", spec("a", llm("a", "{input}")))
	going := call(m, api.StartScript, api.RunScriptRequest{
		Source: "console.log('hunter2' + '-staging'); await Mimir.graphExecute({graph_id: 'slow', input: 'hang'})",
	}).ID
	m.eventually(func() bool { return m.model.Count("hang") == 1 })
	call(m, api.Redact, api.Redaction{Texts: []string{secret}, Confirm: true})
	call(m, api.CancelScript, api.Ref{ID: going})
	left := call(m, api.Redact, api.Redaction{Texts: []string{secret}}).Copies
	wantEqual(t, "copies left", len(left), 0)
	wantEqual(t, "the first log line", m.awaitScript(first.ID, hasEnded).Logs[0].Text, api.RedactedMark)

	totals := call(m, api.ListScripts, api.Limit{Limit: 9}).Totals
	wantEqual(t, "scripts", totals.Count, 4)
	wantEqual(t, "failed scripts", totals.Failed, 1)
	wantEqual(t, "pruned scripts",
		call(m, api.PruneRuns, api.Prune{Before: time.Now().Add(time.Hour), Delete: true}).Scripts, 4)
	wantEqual(t, "scripts left", len(call(m, api.ListScripts, api.Limit{Limit: 9}).Scripts), 0)
}

// BenchmarkTrivialScript runs another script each time, so that each is compiled.
// With Cold, a child is started for each too.
func BenchmarkTrivialScript(b *testing.B) {
	b.Setenv("PATH", b.TempDir())
	for _, name := range []string{"Warm", "Cold"} {
		b.Run(name, func(b *testing.B) {
			e := openQuietly(b, engine.Config{})
			took := []time.Duration{}
			for i := 0; b.Loop(); i++ {
				if name == "Cold" {
					_ = e.Close()
					e = openQuietly(b, engine.Config{})
				}
				caller := e.Registry.As(op.Origin{Role: op.Operator})
				began := time.Now()
				started, err := api.StartScript.Call(b.Context(), caller, api.RunScriptRequest{Source: fmt.Sprint("return ", i)})
				detail := api.ScriptDetail{Script: started}
				for err == nil && !hasEnded(detail) {
					detail, err = api.WatchScript.Call(b.Context(), caller, api.Watch{ID: started.ID, Seen: detail.Revision})
				}
				took = append(took, time.Since(began))
				if string(detail.Value) != fmt.Sprint(i) {
					b.Fatalf("got %+v (%v), want the value %d", detail, err, i)
				}
			}
			reportTimes(b, took)
		})
	}
}
