package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

func TestOnlyTheOptionsThatWereSetAreSent(t *testing.T) {
	m := open(t, obedient)
	m.run(spec("a>END", llm("a", "say yes")), `"x"`)
	m.config.Model.Effort = "low"
	m.restart()
	m.run(spec("a>b>END", llm("a", "say yes"), llm("b", "say yes", `"reasoning_effort":"high"`)), `"x"`)
	for i, wantEffort := range []string{"", "low", "high"} {
		got := m.model.Calls()[i]
		wantEqual(t, fmt.Sprintf("the effort of call %v", i), got.Effort, wantEffort)
		wantEqual(t, fmt.Sprintf("the token cap of call %v", i), got.MaxTokens, 0)
		wantEqual(t, fmt.Sprintf("the temperature of call %v", i), got.Temperature, 0)
	}
}

func TestATasksOptionsReachItsWorkerAndItsReviewer(t *testing.T) {
	f := openForAgents(t, doTemplates, map[string]string{"a.txt": "One"})
	tasks := strings.Replace(onePlan, `"dependencies"`,
		`"max_tokens":9000,"timeout_ms":600000,"reasoning_effort":"low","dependencies"`, 1)
	f.expect(f.run(tasks, ""), "status", "completed")
	if got := f.model.Count("Review this work."); got == 0 {
		t.Error("got no call to the reviewer, want at least one")
	}
	for _, call := range f.model.Calls() {
		wantEqual(t, "the token cap", call.MaxTokens, 9000)
		wantEqual(t, "the effort", call.Effort, "low")
	}
}

func TestAStepSaysWhatItsServerWouldNotTake(t *testing.T) {
	m := open(t, obedient)
	m.useProfile(modeltest.OpenAI, obedient)
	id := m.start(spec("a>END", llm("a", "say yes", `"temperature":0.2`)), `"x"`)
	m.finish(id)
	learnt := call(m, api.ListServers, op.None{}).Servers[0].Learnt
	if got := len(learnt); got != 1 {
		t.Fatalf("lessons learnt: got %v, want 1", got)
	}
	wantContains(t, "the lesson", learnt[0].String(), "takes no temperature")

	m.restart()
	if got := m.await(id, "run:completed").Steps[0].Note; !strings.Contains(got, "refuses the temperature") {
		t.Errorf("got the note %q, want it to name the temperature", got)
	}
}

func TestABudgetOfCostHoldsWhereTheServerReportsIt(t *testing.T) {
	m := open(t, obedient)
	m.useProfile(modeltest.OpenRouter, obedient)
	start := api.Start{Source: api.Source{Spec: fiveCalls()}, Budgets: api.Budgets{Cost: 2 * modeltest.OpenRouterCost}}
	m.finish(call(m, api.StartRun, start).Run.ID)
	m.wantCalls(2)
}

func TestJSONModeTakesOneFencedBlockAmongWords(t *testing.T) {
	const block = "```json\n{\"n\": 3}\n```"
	count := spec("a>END", llm("a", "Count.", `"schema":{"type":"object"}`))
	m := open(t, modeltest.Play(say("Here it is:\n"+block+"\nAnything else?")))
	m.expect(m.run(count, `"x"`), "final_state.n", "3")
	m.useProfile(modeltest.Ollama, modeltest.Play(say(block+"\nOr perhaps:\n"+block)))
	m.expect(m.run(count, `"x"`), "error_code", api.CodeNotJSON)
}
