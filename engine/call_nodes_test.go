package engine_test

import (
	"testing"

	"mimir/engine/api"
)

const (
	askOperator  = `"operation":"ask_operator","arguments":{"question":"Go?"}`
	executeInner = `"operation":"graph_execute","arguments":{"graph_id":"inner","input":"{input}"}`
)

func mapOfCalls(config string) string {
	return spec("", node("a", "map", `"node":{"type":"call","config":{`+config+`}}`))
}

func TestCallsThatWaitForTheOperatorGiveUpTheirPlaces(t *testing.T) {
	for _, config := range []string{askOperator, executeInner} {
		m := open(t, obedient)
		m.store("inner", spec("", gate("a", "")))
		id := m.start(mapOfCalls(config), numbers(20))
		m.waiting(20)
		m.await(id, "run:paused")
		m.restart()
		for _, asked := range m.waiting(20) {
			call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
		}
		m.expect(m.finish(id), "status", "completed")
		if got := call(m, api.VerifyRun, api.Ref{ID: id}); got.Standing != api.Verified {
			t.Errorf("got %+v, want it verified", got)
		}
	}
}

func TestCancellingARunWithdrawsTheQuestionsOfItsCalls(t *testing.T) {
	m := open(t, obedient)
	id := m.start(mapOfCalls(askOperator), numbers(3))
	m.waiting(3)
	call(m, api.CancelRun, api.Ref{ID: id})
	m.waiting(0)
}

func TestARunCountsTheFailuresOfARunThatItWaitedFor(t *testing.T) {
	m := open(t, obedient)
	each := `"fail_policy":"collect_partial","node":{"type":"llm","prompt":"say {item}","json_mode":true}`
	m.store("inner", spec("", node("a", "map", each)))
	id := m.start(spec("", node("a", "call", executeInner)), `[{"n":1},"prose"]`)
	m.finish(id)
	m.restart()
	m.expect(m.finish(id), "failures", "1")
	for _, run := range call(m, api.ListRuns, api.Limit{Limit: 9}).Runs {
		if got, want := api.StatusText(run), "completed, 1 failed"; got != want {
			t.Errorf("%s: got %q, want %q", run.Graph, got, want)
		}
	}
}
