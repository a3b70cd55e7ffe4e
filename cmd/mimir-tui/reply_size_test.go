package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine"
	"mimir/engine/fit"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
	"mimir/mcp"
)

// callFitting makes a call, checks that both forms of the reply fit a model, and returns the structured form.
func (a agent) callFitting(params *sdk.CallToolParams) reply {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), params)
	if err != nil {
		a.t.Fatalf("%s: %v", params.Name, err)
	}
	var texts []string
	for _, content := range result.Content {
		texts = append(texts, content.(*sdk.TextContent).Text)
	}
	text := strings.Join(texts, "")
	structured := string(jsonval.Encode(result.StructuredContent))
	if size := max(len(text), len(structured)); size > fit.MaxBytes {
		a.t.Fatalf("%s: got a reply of %d bytes, want at most %d", params.Name, size, fit.MaxBytes)
	}
	if strings.ContainsRune(text, utf8.RuneError) {
		a.t.Fatalf("%s: got a broken character in %.200s", params.Name, text)
	}
	if strings.Contains(text, `"omitted_note"`) || strings.HasPrefix(text, `{"ok":`) {
		structured = text // in which the client has rounded no number
	}
	value, _ := jsonval.Decode([]byte(structured))
	return reply{value}
}

// callPaged makes a call and every call that its reply names, and puts the whole reply together.
func (a agent) callPaged(params *sdk.CallToolParams) reply {
	a.t.Helper()
	members := a.callFitting(params).value.(map[string]any)
	omitted, _ := members["omitted"].([]any)
	delete(members, "omitted")
	delete(members, "omitted_note")
	var whole any = members
	for _, omission := range omitted {
		named := reply{omission}
		page := a.callPaged(toolCall(named.at("call.name"), "%s", named.at("call.arguments"))).value.(map[string]any)
		var path []string
		shown := whole
		for _, name := range strings.Split(named.at("path"), "/")[1:] {
			name = strings.NewReplacer("~1", "/", "~0", "~").Replace(name)
			path = append(path, name)
			shown, _ = jsonval.Member(shown, name)
		}
		whole = jsonval.Replace(whole, path, withPage(shown, page))
	}
	return reply{whole}
}

// withPage returns a value that was cut short, with the next page added to it.
func withPage(shown any, page map[string]any) any {
	rest := page["page"]
	asJSON, isJSON := page["page_as_json"].(string)
	switch shown := shown.(type) {
	case []any:
		if isJSON {
			rest, _ = jsonval.Decode([]byte("[" + asJSON + "]"))
		}
		return slices.Concat(shown, rest.([]any))
	case map[string]any:
		if isJSON {
			rest, _ = jsonval.Decode([]byte("{" + asJSON + "}"))
		}
		maps.Copy(shown, rest.(map[string]any))
		return shown
	}
	if isJSON {
		return shown.(string) + asJSON
	}
	return shown.(string) + rest.(string)
}

// inProcessAgent is a real client of a server in this process.
func inProcessAgent(t *testing.T, registry *op.Registry, name string) agent {
	t.Helper()
	server := mcp.NewServer(mcp.Options{
		Registry: registry, Log: slog.New(slog.DiscardHandler), OnClients: func() {},
		IsWorkFolder: func(string) bool { return true },
	})
	near, far := net.Pipe()
	go server.Serve(far, far, op.Origin{Role: op.Agent})
	client := sdk.NewClient(&sdk.Implementation{Name: name}, nil)
	options := &sdk.ClientSessionOptions{ProtocolVersion: "2025-06-18"}
	session, err := client.Connect(t.Context(), &sdk.IOTransport{Reader: near, Writer: near}, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return agent{ClientSession: session, t: t}
}

// wantSame is wantEqual for long texts, of which it prints only the start.
func wantSame(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d bytes (%.200s), want %d (%.200s)", what, len(got), got, len(want), want)
	}
}

func TestTheSweepGivesItsAnswerFirstAndNothingTwice(t *testing.T) {
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Say(fmt.Sprintf("<%.36s>%s", call.Prompt, strings.Repeat("word ", 490)))
	})
	a := u.agent("--tools", "graph")
	a.createGraph(sweepFile)
	const arguments = `{"graph_id":"sweep","input":"a cache","idempotency_key":"once"%s}`
	full := a.call("graph_execute", arguments, `,"full":true`)
	answer := full.at("data.final_state")
	wantSame(t, "the state, with full", full.at("data.state.report"), answer)

	text := a.callText("graph_execute", arguments, "")
	if at := strings.Index(text, answer); at < 0 || at > 100 {
		t.Errorf("got the answer at byte %d, want it within the first 100", at)
	}
	all := string(jsonval.Encode(a.callPaged(toolCall("graph_execute", arguments, "")).value))
	for _, key := range []string{"report", "agent_0", "agent_7"} {
		if copies := strings.Count(all, full.at("data.state."+key)); copies != 1 {
			t.Errorf("got %d copies of %s, want 1", copies, key)
		}
	}
	t.Logf("%d bytes with full, and %d without", len(jsonval.Encode(full.value)), len(text))
	if calls := len(u.model.Calls()); calls != 9 {
		t.Errorf("got %d calls of the model, want 9", calls)
	}
}

func TestALoopOfAThousandAppendsFits(t *testing.T) {
	skipIfShort(t)
	u := newUser(t, echo)
	a := u.agent()
	a.call("graph_create", `{"spec":{"name":"laps","entry":"loop","output_key":"items","nodes":[
		{"id":"loop","type":"loop","config":{"entry":"add","exit":"END","max_iterations":1000}},
		{"id":"add","type":"state_transform","config":{"operations":[{"op":"append","path":"items","value":"one more item"}]}}
	],"edges":[{"from":"add","to":"loop"}]}}`)
	ran := a.callFitting(toolCall("graph_execute", `{"graph_id":"laps"}`))
	items := string(jsonval.Encode(slices.Repeat([]string{"one more item"}, 1000)))
	wantSame(t, "the result", ran.at("data.final_state"), items)
	wantSame(t, "the status", ran.at("data.status"), "completed")
	wantSame(t, "what is left out", ran.at("omitted.0.path"), "/data/steps")

	script := fmt.Sprintf(`const {data} = await Mimir.graphRunGet({run_id: %q}); return data.steps.length > 1000`,
		ran.at("run_id"))
	wantSame(t, "that a script gets the steps", a.callText("execute_pctx_code", `{"code":%q}`, script), "true")
	wantSame(t, "what the command reads", strings.Join(strings.Fields(string(u.show(ran.at("run_id")).Result)), ""),
		strings.ReplaceAll(items, " ", ""))
}

func TestPagesGiveBackEveryByteAndRunNothingAgain(t *testing.T) {
	long := strings.Repeat("é\"😀\\ 語\n", 20_000) + "The end."
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply { return modeltest.Say(long) })
	a := u.agent("--tools", "lean,graph_create")
	a.call("graph_create", `{"spec":{"name":"long","entry":"a","nodes":[{"id":"a","type":"llm","prompt":"Go."}]}}`)
	wantSame(t, "the result", a.callPaged(toolCall("graph_execute", `{"graph_id":"long"}`)).at("data.final_state"), long)
	if calls := len(u.model.Calls()); calls != 1 {
		t.Errorf("got %d calls of the model, want 1", calls)
	}
	printed := a.callPaged(toolCall("execute_pctx_code", `{"code":"console.log('x'.repeat(50000)); return 1"}`))
	wantSame(t, "what a script printed", strings.TrimSpace(printed.at("stdout")), strings.Repeat("x", 50_000))
}

func TestARedactionReachesThePagesNotYetRead(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	content := strings.Repeat("Some words. ", 3000) + "The code is heliotrope."
	id := a.callFitting(toolCall("mem_save", `{"title":"Long","content":%q,"project":"p"}`, content)).at("id")
	note := a.callPaged(toolCall("mem_get_observation", `{"id":%s}`, id)).at("result")
	if !strings.Contains(note, content) {
		t.Errorf("got %d bytes of the note, want all %d", len(note), len(content))
	}
	next := a.callFitting(toolCall("mem_get_observation", `{"id":%s}`, id)).at("omitted.0.call.arguments")
	u.mustRun("memory", "redact", "heliotrope", "--yes")
	refused := a.callFitting(toolCall("mem_get_observation", "%s", next))
	if !strings.Contains(refused.at("message"), "call again without page_token") {
		t.Errorf("got %.300v, want advice to call again", refused)
	}
}

func TestEveryToolFitsItsReplyAndItsRefusal(t *testing.T) {
	skipIfShort(t)
	log := slog.New(slog.DiscardHandler)
	config := engine.Config{DataDir: t.TempDir(), Log: log, Host: struct{ engine.Host }{}, Passive: true}
	e, err := engine.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	long := strings.Repeat("long ", 12_000)
	// Both registries have each tool as it is declared, one with a long reply and one with a long refusal.
	twins := op.NewRegistry(log)
	refusals := op.NewRegistry(log, func(op.Info) error { return op.Errorf(op.CodeInternal, "%s", long) })
	answer := func(context.Context, op.Origin, op.None) (any, error) { return map[string]string{"text": long}, nil }
	for _, entry := range e.Registry.For(op.Agent) {
		op.Handle(twins, op.Op[op.None, any](entry.Info), answer)
		op.Handle(refusals, op.Op[op.None, any](entry.Info), answer)
	}
	refusing := inProcessAgent(t, refusals, "a model")
	answering := inProcessAgent(t, twins, "a model")
	pctx := inProcessAgent(t, twins, "pctx-client")
	for _, entry := range e.Registry.For(op.Agent) {
		if entry.Unlisted || entry.Name == "permission_prompt" { // hooks and Claude Code itself read those
			continue
		}
		refusal := refusing.callPaged(toolCall(entry.Name, `{}`))
		if text := string(jsonval.Encode(refusal.value)); !strings.Contains(text, long) {
			t.Errorf("%s: got %.200s, want the whole refusal", entry.Name, text)
		}
		wantSame(t, entry.Name, answering.callPaged(toolCall(entry.Name, `{}`)).at("text"), long)
		wantSame(t, entry.Name+" with full", answering.callText(entry.Name, `{"full":true}`), `{"text":"`+long+`"}`)
		wantSame(t, entry.Name+" for a pctx", pctx.callText(entry.Name, `{}`), `{"text":"`+long+`"}`)
	}
}

// anyValue has about so many bytes, in any shape.
func anyValue(random *rand.Rand, size int) any {
	const letters = "a\"\\\n/~é😀\x01\u2028"
	text := func(size int) string { return strings.Repeat(letters, size/len(letters)) }
	count := []int{1, 2, 7, 30, 200}[random.IntN(5)]
	kind := random.IntN(12)
	switch {
	case kind == 0:
		return []any{json.Number("0." + strings.Repeat("1", 1+size))}
	case kind == 1:
		return map[string]any{text(size): true}
	case kind < 4 || size < 100:
		return text(size)
	case kind < 8:
		items := make([]any, count)
		for i := range items {
			items[i] = anyValue(random, random.IntN(1+2*size/count))
		}
		return items
	}
	members := map[string]any{}
	for i := range count {
		members[fmt.Sprint(text(random.IntN(40)), i)] = anyValue(random, random.IntN(1+2*size/count))
	}
	return members
}

func TestAReplyOfAnyShapeIsPagedWhole(t *testing.T) {
	skipIfShort(t)
	var deep any = strings.Repeat("deep ", 6000)
	for range 200 {
		deep = []any{map[string]any{"in": deep}}
	}
	values := []any{deep, json.RawMessage(`"x` + strings.Repeat(`\ud83d\uDE00`, 9000) + `"`)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		values = append(values, anyValue(random, 60_000))
	}
	registry := op.NewRegistry(slog.New(slog.DiscardHandler))
	type which struct {
		Index int `json:"index"`
	}
	get := op.Op[which, any]{Name: "get", Role: op.Agent, Result: "result"}
	op.Handle(registry, get, func(_ context.Context, _ op.Origin, in which) (any, error) {
		return map[string]any{"ok": true, "result": values[in.Index]}, nil
	})
	a := inProcessAgent(t, registry, "a model")
	for i, value := range values {
		want, _ := jsonval.Decode(jsonval.Encode(value))
		wantSame(t, fmt.Sprint("value ", i), a.callPaged(toolCall("get", `{"index":%d}`, i)).at("result"), jsonval.Text(want))
	}
}
