package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// fiveCalls returns a graph that calls the model five times in a row.
func fiveCalls() string {
	return spec("a>b>c>d>e", llm("a", "say 1"), llm("b", "say 2"), llm("c", "say 3"), llm("d", "say 4"), llm("e", "say 5"))
}

// startWith starts a run with budgets, and returns its id.
func (m *mimir) startWith(budgets api.Budgets, spec string) string {
	m.Helper()
	return call(m, api.StartRun, api.Start{Source: api.Source{Spec: spec}, Budgets: budgets}).Run.ID
}

func TestTheRunsThatARunStartsShareItsBudgets(t *testing.T) {
	byCall := node("a", "call", `"operation":"graph_execute","arguments":{"graph_id":"five"}`)
	byScript := node("a", "code",
		`"code":"return await Mimir.graphExecute({graph_id: 'five', budgets: {max_llm_calls: 99}})"`)
	for _, starter := range []string{byCall, byScript} {
		m := openWithoutTsc(t, obedient)
		m.saveGraph("five", fiveCalls())
		ended := m.finish(m.startWith(api.Budgets{LLMCalls: 1}, spec("", starter)))
		m.expect(ended, "final_state.data.error_code", api.CodeBudgetExhausted)
		m.wantCalls(1)
	}

	// What a child has spent still counts after a restart.
	m := open(t, obedient)
	m.saveGraph("five", fiveCalls())
	id := m.startWith(api.Budgets{LLMCalls: 6},
		spec("a>ask>y>z", byCall, gate("ask", ""), llm("y", "say 6"), llm("z", "say 7")))
	m.awaitApproval(id, "ask")
	m.restart()
	m.decide(id, "ask", api.Decision{Approve: true})
	m.expect(m.finish(id), "budget_exhausted", "max_llm_calls")
	m.wantCalls(6)
}

func TestABudgetOfCostNeedsAPrice(t *testing.T) {
	m := open(t, obedient)
	start := api.Start{Source: api.Source{Spec: fiveCalls()}, Budgets: api.Budgets{Cost: 1}}
	if _, err := try(m, api.StartRun, start); !op.HasCode(err, api.CodeInvalidBudgets) {
		t.Errorf("with no price: got %v, want a refusal", err)
	}

	m.saveGraph("five", fiveCalls())
	m.wantRefused(api.CodeInvalidBudgets, "graph_execute", `{"graph_id":"five","budgets":{"max_cost":1}}`)
	m.wantCalls(0)

	m.config.Endpoints = []model.Config{{Name: "free", URL: m.model.URL, Prices: map[string]model.Price{"*": {}}}}
	m.restart()
	m.expect(m.finish(call(m, api.StartRun, start).Run.ID), "status", "completed")
}

func TestAnAgentCannotReachABarredToolThroughARunThatItStarts(t *testing.T) {
	inner := strings.Replace(
		spec("", node("a", "call", `"operation":"mem_delete","arguments":{"id":1}`)),
		`"g"`, `"inner"`, 1,
	)
	outer := spec("", node("a", "subgraph", `"graph_name":"inner"`))
	source := fmt.Sprintf(`await Mimir.graphCreate({spec: %s}); await Mimir.graphCreate({spec: %s});
		return (await Mimir.graphExecute({graph_id: "g"})).data.error`, inner, outer)
	m := openWithoutTsc(t,
		modeltest.Play(use(api.RunCodeTool, `{"code":`+string(jsonval.Encode(source))+`}`), say("Done.")))
	m.saveNote("Keep", "This stays.")
	m.run(agentSpec(), `"Go."`)
	wantEqual(t, "whether the note is live", m.record(1).Live(), true)
	m.wantToolResults("not open")
}

func TestCommandsGetTheEnvironmentOfWhoeverStartedOrResumedTheRun(t *testing.T) {
	t.Setenv("DATABASE_URL", "of-the-owner")
	f := openForAgents(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Play(
			use("run_terminal_cmd", `{"command":"echo \"<$DATABASE_URL> <$VIRTUAL_ENV>\""}`),
			say("Done."),
		)(ctx, call)
	}, nil)
	approve := func(id string, isMinimal bool, want string) {
		t.Helper()
		f.eventually(func() bool { return strings.Contains(f.awaitApproval(id, "a#2").Question, "minimal") == isMinimal })
		f.decide(id, "a#2", api.Decision{Approve: true})
		f.finish(id)
		f.wantToolResults(want)
	}
	f.origin.Environment = []string{"VIRTUAL_ENV=zanzibar"}
	approve(f.start(agentSpec(), `"Go."`), false, "<> <zanzibar>")

	restarted := f.start(agentSpec(), `"Go."`)
	f.awaitApproval(restarted, "a#2")
	f.restart()
	approve(restarted, true, "<> <>")

	resumed := f.start(agentSpec(), `"Go."`)
	f.awaitApproval(resumed, "a#2")
	call(f.mimir, api.PauseRun, api.Ref{ID: resumed})
	f.restart()
	f.origin.Environment = []string{"VIRTUAL_ENV=other", "UNUSED=wolverine"}
	call(f.mimir, api.ResumeRun, api.Ref{ID: resumed})
	approve(resumed, false, "<> <other>")
	f.wantNowhereOnDisk("wolverine")
}

func TestABarredCallerGetsNoFurtherByAScriptOrARun(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.saveGraph("saver", spec("", node("a", "code", `"code":"await Mimir.memSave({title: 't', content: 'c'})"`)))
	invoke := func(name, arguments string) string {
		for _, entry := range m.engine.Registry.For(op.Agent) {
			if entry.Name == name {
				reply, err := entry.Invoke(
					t.Context(),
					op.Origin{Role: op.Agent, Barred: []string{"memory"}},
					json.RawMessage(arguments),
				)
				return fmt.Sprint(string(jsonval.Encode(reply)), err)
			}
		}
		return "no such tool"
	}
	for name, arguments := range map[string]string{
		api.RunCodeTool: `{"code":"await Mimir.memSave({title: 't', content: 'c'})"}`,
		"graph_execute": `{"graph_id":"saver"}`,
	} {
		if got := invoke(name, arguments); !strings.Contains(got, "not open") {
			t.Errorf("%s: got %.300s, want a refusal", name, got)
		}
	}
	m.wantRefused(api.CodeRecordNotFound, "mem_get_observation", `{"id":1}`)
}

func TestCancellingARunCancelsTheRunsThatItStarted(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("slow", spec("", llm("a", "hang")))
	id := m.start(spec("", node("a", "call", `"operation":"graph_execute","arguments":{"graph_id":"slow"}`)), "")
	m.eventually(func() bool { return len(m.model.Calls()) == 1 })
	call(m, api.CancelRun, api.Ref{ID: id})
	for _, run := range call(m, api.ListRuns, api.RunQuery{Limit: 9}).Runs {
		wantEqual(t, fmt.Sprintf("the status of %v", run.Graph), run.Status, api.RunCancelled)
	}
}

// checkpointOf starts a stored graph, held at a checkpoint before its first node.
func (m *mimir) checkpointOf(graphID string) (runID, checkpointID string) {
	m.Helper()
	held := m.mustTool("graph_run_start", `{"graph_id":%q,"checkpoint":true}`, graphID)
	return at(held, "run_id"), at(held, "data.checkpoint_id")
}

func TestAResumedRunIsHeldToTheBarsOfWhoeverResumedIt(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.saveGraph("saver", spec("", node("a", "call", `"operation":"mem_save","arguments":{"title":"t","content":"c"}`)))
	m.saveGraph("later",
		spec("a>ask>z", llm("a", "say 1"), gate("ask", ""), node("z", "subgraph", `"graph_name":"saver"`)))
	resume := func(checkpoint string) (err error) {
		from := op.Origin{Role: op.Agent, Barred: []string{"memory"}}
		for _, entry := range m.engine.Registry.For(op.Agent) {
			if entry.Name == "graph_run_resume" {
				_, err = entry.Invoke(t.Context(), from, jsonval.Encode(map[string]string{"checkpoint_id": checkpoint}))
			}
		}
		return err
	}
	_, direct := m.checkpointOf("saver")
	if err := resume(direct); !op.HasCode(err, op.CodeForbidden) {
		t.Errorf("got %v, want a refusal", err)
	}

	id, indirect := m.checkpointOf("later")
	if err := resume(indirect); err != nil {
		t.Fatal(err)
	}
	m.awaitApproval(id, "ask")
	m.restart()
	m.decide(id, "ask", api.Decision{Approve: true})
	m.expect(m.finish(id), "error_code", op.CodeForbidden)
	m.wantRefused(api.CodeRecordNotFound, "mem_get_observation", `{"id":1}`)
}

func TestAResumedRunDrawsOnTheBudgetsOfTheRunThatResumedIt(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("five", fiveCalls())
	id, checkpoint := m.checkpointOf("five")
	resume := node("a", "call", fmt.Sprintf(`"operation":"graph_run_resume","arguments":{"checkpoint_id":%q}`, checkpoint))
	m.finish(m.startWith(api.Budgets{LLMCalls: 1}, spec("", resume)))
	m.expect(m.finish(id), "budget_exhausted", "max_llm_calls")
	m.wantCalls(1)
}
