package engine_test

import (
	"context"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// flaky gives this reply to the first calls whose prompt is "flaky", and then obeys.
func flaky(times int32, reply modeltest.Reply) modeltest.Script {
	var seen atomic.Int32
	return func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if call.Prompt == "flaky" && seen.Add(1) <= times {
			return reply
		}
		return obedient(ctx, call)
	}
}

func TestOnlyWhatMayPassIsRetried(t *testing.T) {
	const retry = `"retry":{"max_attempts":3,"initial_delay_ms":1}`
	for name, c := range map[string]struct {
		script        modeltest.Script
		node          string
		status, calls string
	}{
		"a broken stream":      {flaky(2, modeltest.Reply{Broken: true}), llm("a", "flaky", retry), "completed", "3"},
		"no more than allowed": {flaky(3, modeltest.Reply{Broken: true}), llm("a", "flaky", retry), "failed", "3"},
		"not without retry":    {flaky(1, modeltest.Reply{Broken: true}), llm("a", "flaky"), "failed", "1"},
		"a 503, unasked":       {flaky(1, modeltest.Reply{Status: 503}), llm("a", "flaky"), "completed", "2"},
		"never a refusal":      {obedient, llm("a", "fail", retry), "failed", "1"},
		"nor a wait of many days": {
			flaky(1, modeltest.Reply{Status: 429, RetryAfter: "999999"}),
			llm("a", "flaky"),
			"failed",
			"1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, c.script)
			m.expect(m.run(spec("", c.node), ""), "status", c.status, "budget_counters.llm_calls", c.calls)
		})
	}
}

func TestRetryAfterOutweighsTheNodesOwnDelay(t *testing.T) {
	m := open(t, flaky(1, modeltest.Reply{Status: 429, RetryAfter: "200"}))
	id := m.start(spec("", llm("a", "flaky", `"retry":{"initial_delay_ms":1}`)), "")
	wantPrefix(t, "the step's note", m.await(id, "a:retrying").Steps[0].Note, "try 2/3 in 3m")
}

func TestBudgets(t *testing.T) {
	m := open(t, obedient)
	three := spec("a>b>c", llm("a", "x"), llm("b", "x"), llm("c", "x"))
	under := func(spec string, budgets api.Budgets) any {
		return m.finish(call(m, api.StartRun, api.Start{Source: api.Source{Spec: spec}, Budgets: budgets}).Run.ID)
	}
	m.expect(under(three, api.Budgets{Nodes: 3, LLMCalls: 3}), "status", "completed")
	m.expect(under(three, api.Budgets{Nodes: 2}),
		"error", "BUDGET_EXHAUSTED",
		"budget_exhausted", "max_nodes",
		"budget_counters.nodes", "2",
	)
	m.expect(under(three, api.Budgets{LLMCalls: 1}), "budget_exhausted", "max_llm_calls", "budget_counters.llm_calls", "1")
	m.expect(under(spec("", llm("a", "hang")), api.Budgets{WallClockMS: 30}), "budget_exhausted", "max_wall_clock_ms")
}

func TestABudgetSurvivesARestart(t *testing.T) {
	m := open(t, obedient)
	id := call(m, api.StartRun, api.Start{
		Source:  api.Source{Spec: spec("", llm("a", "hang"))},
		Budgets: api.Budgets{LLMCalls: 1},
	}).Run.ID
	m.await(id, "a:streaming")
	m.restart()
	m.expect(m.finish(id), "budget_exhausted", "max_llm_calls")
}

func TestARunCanBeWatchedAndCancelled(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>b>c", llm("a", "say kept"), llm("b", "hang")), "")
	m.await(id, "a:completed b:streaming c:pending")
	step := call(m, api.GetStep, api.StepRef{RunID: id, Path: "b", State: true})
	wantEqual(t, "the output", step.Output, "so far")
	wantEqual(t, "the prompt", step.Prompt, "hang")
	wantContains(t, "the state", string(step.State), "kept")
	m.expect(m.mustTool("graph_run_cancel", `{"run_id":%q}`, id), "data.status", "cancellation_requested")

	m.restart()
	m.await(id, "run:cancelled a:completed b:cancelled")
	m.expect(m.finish(id), "success", "false", "error", "null", "state.a", "kept")

	_, err := try(m, api.CancelRun, api.Ref{ID: at(m.run(spec(""), ""), "run_id")})
	wantCode(t, "cancelling a completed run", err, api.CodeNotCancellable)
}

func TestARetryStartsAtTheFailedNodeEvenInsideASubgraph(t *testing.T) {
	m := open(t, flaky(1, modeltest.Reply{Status: 400}))
	m.mustTool("graph_create", `{"spec":%s}`, spec("a>b", llm("a", "say inner"), llm("b", "flaky")))
	failed := m.run(spec("a>sub>z",
		llm("a", "say outer"), node("sub", "subgraph", `"graph_name":"g"`), llm("z", "{a} {__subgraph_output__}")), "")
	m.expect(failed, "status", "failed", "final_state", "null")

	fork := call(m, api.RetryRun, api.Ref{ID: at(failed, "run_id")})
	m.expect(m.finish(fork.ID), "final_state", "re: outer re: flaky", "budget_counters.llm_calls", "2")

	m.restart()
	detail := m.await(fork.ID, "run:completed")
	wantEqual(t, "whether the first step was reused", detail.Steps[0].Reused, true)
	wantEqual(t, "the parent", detail.Parent, at(failed, "run_id"))
	m.wantCalls(5)
}

func TestLookingSetsNothingGoing(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("", llm("a", "hang")), "")
	m.await(id, "a:streaming")
	m.config.Passive = true
	m.restart()
	listed := call(m, api.ListRuns, api.RunQuery{}).Runs
	m.await(id, "run:interrupted a:interrupted")
	wantEqual(t, "the listed status", listed[0].Status, api.RunInterrupted)

	r := call(m, api.CancelRun, api.Ref{ID: id})
	wantEqual(t, "the status", r.Status, api.RunCancelled)
	m.wantCalls(1)
}

func TestADryRunCallsNoModelAndSaysSo(t *testing.T) {
	m := open(t, obedient)
	run := m.finish(call(m, api.StartRun, api.Start{
		Source: api.Source{Spec: spec("", llm("a", "x"))},
		DryRun: true,
	}).Run.ID)
	wantPrefix(t, "the final state", at(run, "final_state"), "[dry run]")
	wantEqual(t, "dry_run", at(run, "dry_run"), "true")
	m.wantCalls(0)
}

func TestAValueThatKeepsGrowingIsStopped(t *testing.T) {
	m := open(t, obedient)
	run := m.run(spec("a>a",
		transformNode("a", `"op":"format","path":"s","template":"{s}{s}","values":["s"]`)), `{"s":"x"}`)
	m.expect(run, "error_code", op.CodeTooLarge)
}

func TestARetryRedoesTheToleratedFailuresThatSankTheRun(t *testing.T) {
	m := open(t, flaky(2, modeltest.Reply{Status: 401}))
	failed := m.run(
		spec("", node("a", "parallel", `"branches":[{"entry":"x"},{"entry":"y"}],"join":"z","fail_policy":"collect_partial"`),
			llm("x", "flaky"), llm("y", "flaky"), node("z", "join", `"inputs":["x","y"],"output":"out"`)),
		"",
	)
	m.model.SetModels("other")
	m.origin.Model = "other"
	m.expect(m.finish(call(m, api.RetryRun, api.Ref{ID: at(failed, "run_id")}).ID),
		"state.out", `["re: flaky","re: flaky"]`,
		"state.__failures__", "(absent)",
	)
}

func TestARunDoesNotMoveToAnotherModelServerUnasked(t *testing.T) {
	m := open(t, obedient)
	other := modeltest.Start(t, obedient)
	id := m.start(spec("a>b>c", gate("a", ""), llm("b", "x"), gate("c", "")), "")
	a := m.awaitApproval(id, "a")
	m.config.Model.URL = other.URL
	m.restart()
	call(m, api.Decide, api.Decision{ID: a.ID, Approve: true})
	detail := m.await(id, "run:paused a:completed")
	wantEqual(t, "the hold", detail.Hold, api.HoldMoved)
	wantEqual(t, "calls to the other server", len(other.Calls()), 0)

	call(m, api.ResumeRun, api.Ref{ID: id})
	a = m.awaitApproval(id, "c")
	m.restart()
	call(m, api.Decide, api.Decision{ID: a.ID, Approve: true})
	m.expect(m.finish(id), "status", "completed")
}

func TestADrainFinishesTheCallsInFlightAndSendsNoMore(t *testing.T) {
	released := make(chan struct{})
	m := open(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"ok"}, Hold: released}
	})
	m.config.Model.Concurrency = 1
	m.restart()
	first := m.start(spec("", llm("a", "first")), "")
	m.await(first, "a:streaming")
	second := m.start(spec("", llm("a", "second")), "")
	m.await(second, "a:queued")
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		m.engine.Drain(t.Context())
	}()
	m.await(second, "a:interrupted")
	third := m.start(spec("", llm("a", "third")), "")
	close(released)
	receive(t, drained)
	m.wantCalls(1)

	m.restart()
	for _, id := range []string{first, second, third} {
		m.expect(m.finish(id), "status", "completed")
	}
}
