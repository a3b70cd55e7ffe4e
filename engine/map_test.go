package engine_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// mapNode returns a map node that sends a prompt to the model for each item.
func mapNode(id, prompt string, config ...string) string {
	return node(id, "map", strings.Join(append(config, fmt.Sprintf(`"node":{"type":"llm","prompt":%q}`, prompt)), ","))
}

func TestAMapKeepsToItsLimitAndToTheOrderOfItsItems(t *testing.T) {
	var working, most atomic.Int32
	last := make(chan struct{})
	m := open(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		defer working.Add(-1)
		if working.Add(1) > 2 {
			most.Store(3)
		}
		switch call.Prompt[0] {
		case '0':
			// The first item ends after all the others.
			select {
			case <-last:
			case <-ctx.Done():
			}
		case '3':
			close(last)
		}
		return modeltest.Say(call.Prompt)
	})
	run := m.run(
		spec("", mapNode("a", "{index} {name} {item.name} for {who}", `"input_key":"plan.items"`, `"max_parallelism":2`)),
		`{"who":"me","plan":{"items":[{"name":"w"},{"name":"x"},{"name":"y"},{"name":"z"}]}}`,
	)
	m.expect(run,
		"final_state", `["0 w w for me","1 x x for me","2 y y for me","3 z z for me"]`,
		"usage.prompt_tokens", "20",
	)
	wantAtMost(t, "items that ran at once", most.Load(), 2)
}

func TestAMapsPolicyForFailedItems(t *testing.T) {
	m := open(t, obedient)
	const items = `["say a","fail","say c"]`
	with := func(policy string) string {
		return spec("", mapNode("a", "{input}", `"max_parallelism":1`, `"fail_policy":"`+policy+`"`))
	}
	run := m.run(with("fail_fast"), items)
	wantPrefix(t, "the error", at(run, "error"), `node "a": item 1: `)
	m.wantSent("say c", 0)
	m.expect(m.run(with("ignore"), items), "final_state", `["a","c"]`)

	partial := m.run(with("collect_partial"), items)
	m.expect(partial, "final_state", `["a",null,"c"]`, "state.__failures__.0.index", "1")
	m.expect(m.run(with("ignore"), `["fail"]`), "status", "failed")
	m.expect(m.run(with("ignore"), `[]`), "final_state", "[]")
	m.wantSpecRefused(with("ignore"), `"text"`, "a map needs an array, and the input is a string")

	folded := call(m, api.WatchRun, api.Watch{ID: at(partial, "run_id")}).Steps
	unfolded := call(m, api.WatchRun, api.Watch{ID: at(partial, "run_id"), Unfold: []string{"a"}}).Steps
	wantEqual(t, "the counts of items", *folded[0].Items, api.Items{Total: 3, Done: 2, Failed: 1})
	if got := len(folded); got != 2 {
		t.Fatalf("folded steps: got %v, want 2", got)
	}
	wantEqual(t, "the second folded step", folded[1].Path, "a[1]")
	wantEqual(t, "unfolded steps", len(unfolded), 4)
}

func TestAMapRunsAStoredGraphAndKeepsItsVersionThroughADeleteAndARestart(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("child", spec("a>b", gate("a", ""), llm("b", "say {index}:{input}")))
	id := m.start(spec("", node("a", "map", `"graph_name":"child","max_parallelism":1`)), `["x","y"]`)
	first := m.awaitApproval(id, "a[0]/a")
	call(m, api.DeleteGraph, api.Removal{Name: "child"})
	m.restart()
	call(m, api.Decide, api.Decision{ID: first.ID, Approve: true})
	call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, "a[1]/a").ID, Approve: true, Edited: new("z")})
	m.expect(m.finish(id), "final_state", `["0:x","1:z"]`)
}

func TestACallNodeInvokesAToolAsAnAgentAndOnlyOnce(t *testing.T) {
	m := open(t, obedient)
	m.config.MaxRuns = 1 // the caller holds the only slot
	m.restart()
	m.saveGraph("child", spec("a>b", gate("a", ""), llm("b", "say {n} {label}")))
	id := m.start(spec("", node("a", "call",
		`"operation":"graph_execute","arguments":{"graph_id":"child","input":{"n":"{n}","label":"for {who}"}},`+
			`"result_path":"data.final_state"`)),
		`{"n":[1],"who":"{n}"}`,
	)
	var child string
	hasStartedChild := func() bool {
		newest := call(m, api.ListRuns, api.RunQuery{Limit: 1}).Runs[0]
		child = newest.ID
		return newest.Client == id
	}
	if !m.watchUntil(waitLimit, hasStartedChild) {
		t.Fatalf("got %s as the newest run, want a run that %s started", child, id)
	}

	asked := m.awaitApproval(child, "a")
	m.restart()
	call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	m.expect(m.finish(id), "final_state", "[1] for {n}")
	wantEqual(t, "runs", call(m, api.ListRuns, api.RunQuery{}).Total, 2)
	m.wantRefused(api.CodeGraphInvalid, "graph_create",
		`{"spec":%s}`, spec("", node("a", "call", `"operation":"`+api.Decide.Name+`"`)))
	run := m.run(spec("", node("a", "call", `"operation":"graph_inspect","arguments":{"graph_id":"no"}`)), "")
	m.expect(run, "error_code", api.CodeGraphNotFound)
}

func TestAGraphThatCallsItselfStopsAndADryRunChangesNothing(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("g", spec("", node("a", "call", `"operation":"graph_execute","arguments":{"graph_id":"g"}`)))
	m.mustTool("graph_execute", `{"graph_id":"g"}`)
	m.expect(m.mustTool("graph_execute", `{"graph_id":"g","dry_run":true}`), "data.final_state.dry_run", "true")

	runs := call(m, api.ListRuns, api.RunQuery{Limit: 9})
	if got := runs.Total; got != 6 {
		t.Fatalf("runs: got %v, want 6", got)
	}
	wantEqual(t, "the second run's error code", runs.Runs[1].ErrorCode, api.CodeRunCapacity)
}

func TestAnLLMNodeTakesASystemPromptATemperatureAndASchema(t *testing.T) {
	for _, path := range []string{"", "/openai"} {
		m := open(t, obedient)
		m.config.Model.URL += path
		m.restart()
		const schema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`
		typed := spec("", llm("a", "say {reply}", `"system":"You are {role}."`, `"temperature":0.25`, `"schema":`+schema))
		m.expect(m.run(typed, `{"role":"terse","reply":{"n":3}}`), "final_state.n", "3")
		m.expect(m.run(typed, `{"role":"terse","reply":{"n":"3"}}`), "error_code", api.CodeOffSchema)
		sent := m.model.Calls()[0]
		wantEqual(t, fmt.Sprintf("the system prompt at %v", path), sent.System, "You are terse.")
		wantEqual(t, fmt.Sprintf("the temperature at %v", path), sent.Temperature, 0.25)
		wantEqual(t, fmt.Sprintf("the schema at %v", path), sent.Schema, schema)
	}
}

// numberList returns a JSON array of the numbers from 0 to count-1.
func numberList(count int) string {
	items := make([]int, count)
	for i := range items {
		items[i] = i
	}
	return string(jsonval.Encode(items))
}

func TestEveryGateOfAMapAsksAndApprovedItemsKeepToTheLimit(t *testing.T) {
	var working, most atomic.Int32
	m := open(t, func(context.Context, modeltest.Call) modeltest.Reply {
		most.Store(max(most.Load(), working.Add(1)))
		defer working.Add(-1)
		runtime.Gosched()
		return say("ok")
	})
	id := m.start(testdata(t, "thirty-gates.yaml"), numberList(30))
	m.awaitPending(30)
	m.await(id, "run:paused")
	call(m, api.CancelRun, api.Ref{ID: id})

	m.saveGraph("each", spec("a>z", gate("a", ""), llm("z", "go")))
	id = m.start(spec("", node("a", "map", `"graph_name":"each","max_parallelism":1`)), numberList(12))
	m.awaitPending(12)
	m.restart()
	for _, asked := range m.awaitPending(12) {
		call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	}
	m.expect(m.finish(id), "status", "completed")
	if most.Load() != 1 {
		t.Errorf("got %d calls at once, want 1", most.Load())
	}
}

func TestGatesWaitForRoomAmongThePendingApprovals(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("", node("a", "map", `"node":{"type":"human_approval"},"max_parallelism":64`)), numberList(1002))
	first := m.awaitPending(1000)
	call(m, api.Decide, api.Decision{ID: first[0].ID, Approve: true})
	m.awaitPending(1000)
	m.await(id, "run:paused")
}

func TestARejectionFailsOnlyItsItem(t *testing.T) {
	m := open(t, obedient)
	for policy, want := range map[string]string{"collect_partial": "[0,null,2]", "ignore": "[0,2]"} {
		id := m.start(spec("",
			node("a", "map", `"node":{"type":"human_approval"},"fail_policy":"`+policy+`"`)), numberList(3))
		m.decide(id, "a[1]", api.Decision{})
		m.decide(id, "a[0]", api.Decision{Approve: true})
		m.decide(id, "a[2]", api.Decision{Approve: true})
		m.expect(m.finish(id), "final_state", want)
	}
}

func TestARunThatLostAnItemSaysSoAndARetryDoesOnlyThat(t *testing.T) {
	var broken atomic.Bool
	broken.Store(true)
	m := open(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if call.Prompt == "item 1" && broken.Load() {
			return modeltest.Reply{Status: 400, Error: "no"}
		}
		return say("re " + call.Prompt)
	})
	id := m.start(
		spec("a>z", node("a", "map", `"node":{"type":"llm","prompt":"item {item}"},"fail_policy":"collect_partial"`),
			llm("z", "all {a}")),
		numberList(3),
	)
	m.expect(m.finish(id), "status", "completed", "failures", "1")

	m.restart()
	listed := string(jsonval.Encode(call(m, api.ListRuns, api.RunQuery{Limit: 1}).Runs[0]))
	wantContains(t, "the listed run", listed, `"failures":1`)

	broken.Store(false)
	retry := call(m, api.RetryRun, api.Ref{ID: id}).ID
	m.expect(m.finish(retry), "final_state", `re all ["re item 0","re item 1","re item 2"]`, "failures", "(absent)")
	m.wantCalls(4 + 2)
	if _, err := try(m, api.RetryRun, api.Ref{ID: retry}); !op.HasCode(err, api.CodeWrongRunStatus) {
		t.Errorf("a retry of a run with no failure: got %v, want a refusal", err)
	}
}

func TestAMapsResultIsBoundedByTheStateAndStopsOnceThatIsPassed(t *testing.T) {
	skipIfShort(t)
	m := open(t, obedient)
	each := func(count int) any {
		input := fmt.Sprintf(`{"items":%s,"text":%q}`, numberList(count), strings.Repeat("x", 1<<20))
		id := m.start(spec("a>z", node("a", "map", `"input_key":"items","max_parallelism":2,"node":{"type":"state_transform",
			"config":{"operations":[{"op":"format","path":"__input__","template":"{item}{text}","values":["item","text"]}]}}`),
			transformNode("z", `"op":"copy","path":"__input__","from":"items"`, `"op":"delete","path":"a"`)), input)
		return m.finish(id)
	}
	m.expect(each(12), "status", "completed")

	doomed := each(500)
	m.wantFailure(doomed, op.CodeTooLarge, "64 MiB")
	if nodes, _ := strconv.Atoi(at(doomed, "budget_counters.nodes")); nodes > 70 {
		t.Errorf("got %d nodes run, want it to stop at about 64", nodes)
	}
}
