package engine_test

import (
	"context"
	"fmt"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

const (
	askOperator  = `"operation":"ask_operator","arguments":{"question":"Go?"}`
	executeInner = `"operation":"graph_execute","arguments":{"graph_id":"inner","input":"{input}"}`
)

// mapOfCalls returns a graph that runs a call node for each item of its input.
func mapOfCalls(config string) string {
	return spec("", node("a", "map", `"node":{"type":"call","config":{`+config+`}}`))
}

func TestCallsThatWaitForTheOperatorGiveUpTheirSlots(t *testing.T) {
	for _, config := range []string{askOperator, executeInner} {
		m := open(t, obedient)
		m.saveGraph("inner", spec("", gate("a", "")))
		id := m.start(mapOfCalls(config), numberList(20))
		m.awaitPending(20)
		m.await(id, "run:paused")
		m.restart()
		for _, asked := range m.awaitPending(20) {
			call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
		}
		m.expect(m.finish(id), "status", "completed")
		if got := call(m, api.VerifyRun, api.Ref{ID: id}); got.State != api.Verified {
			t.Errorf("got %+v, want it verified", got)
		}
	}
}

func TestCancellingARunWithdrawsTheQuestionsOfItsCalls(t *testing.T) {
	m := open(t, obedient)
	id := m.start(mapOfCalls(askOperator), numberList(3))
	m.awaitPending(3)
	call(m, api.CancelRun, api.Ref{ID: id})
	m.awaitPending(0)
}

func TestARunCountsTheFailuresOfARunThatItWaitedFor(t *testing.T) {
	m := open(t, obedient)
	each := `"fail_policy":"collect_partial","node":{"type":"llm","prompt":"say {item}","json_mode":true}`
	m.saveGraph("inner", spec("", node("a", "map", each)))
	id := m.start(spec("", node("a", "call", executeInner)), `[{"n":1},"prose"]`)
	m.finish(id)
	m.restart()
	m.expect(m.finish(id), "failures", "1")

	for _, run := range call(m, api.ListRuns, api.RunQuery{Limit: 9}).Runs {
		if got, want := api.StatusText(run), "completed, 1 failed"; got != want {
			t.Errorf("%s: got %q, want %q", run.Graph, got, want)
		}
	}
}

func TestChildRunsThatAreApprovedTogetherKeepToTheParallelismOfTheirMap(t *testing.T) {
	const items, parallelism = 8, 2
	release := make(chan struct{})
	m := open(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"done"}, Hold: release}
	})
	m.saveGraph("inner", spec("a>b", gate("a", ""), llm("b", "{input}")))
	config := fmt.Sprintf(`"max_parallelism":%d,"node":{"type":"call","config":{%s}}`, parallelism, executeInner)
	id := m.start(spec("", node("a", "map", config)), numberList(items))
	approvals := m.awaitPending(items)
	m.await(id, "run:paused")
	for _, asked := range approvals {
		call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	}
	started := 0
	for _, asked := range approvals {
		m.await(asked.RunID, "a:completed")
	}
	m.eventually(func() bool { return len(m.model.Calls()) >= parallelism })
	for _, asked := range approvals {
		for _, step := range call(m, api.WatchRun, api.Watch{ID: asked.RunID}).Steps {
			if step.Path == "b" && step.Status != api.StepQueued {
				started++
			}
		}
	}
	close(release)
	if started != parallelism {
		t.Errorf("got %d child runs at work, want %d", started, parallelism)
	}
	m.expect(m.finish(id), "status", "completed")
}
