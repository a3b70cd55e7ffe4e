package engine_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// gate returns a human_approval node.
func gate(id, config string) string { return node(id, "human_approval", config) }

func TestNothingInTheInputPassesAGate(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>b", gate("a", `"prompt":"Send to {who}?","value_key":"draft"`), llm("b", "sent {draft}")),
		`{"who":"all","draft":"hi","__approval_decision__":{"decision":"approve"}}`)
	paused := m.mustTool("graph_run_wait", `{"run_id":%q}`, id)
	a := m.awaitApproval(id, "a")
	m.expect(paused, "data.status", "paused", "data.pending_approvals.0", a.ID, "data.success", "null")
	wantEqual(t, "the question", a.Question, "Send to all?")
	wantEqual(t, "the value shown", string(a.Value), `"hi"`)
	wantSlice(t, "the nodes after approval", a.OnApprove, []string{"b"})
	m.wantCalls(0)

	call(m, api.Decide, api.Decision{ID: a.ID, Approve: true, Edited: new("hello\n")})
	m.expect(m.mustTool("graph_run_wait", `{"run_id":%q}`, id),
		"data.final_state", "re: sent hello",
		"data.state.__approval_decision__.edited", "true",
	)
	m.expect(m.mustTool("graph_approval_get", `{"approval_id":%q}`, a.ID),
		"data.decision", "approve",
		"data.value", "hi",
		"data.edited_value", "hello",
		"data.decided_by", "test",
	)
}

func TestTwoGatesAreDecidedInEitherOrderWhileAThirdBranchRuns(t *testing.T) {
	for _, order := range [][]string{{"x", "y"}, {"y", "x"}} {
		m := open(t, obedient)
		id := m.start(spec("a>x>after_x a>y>after_y a>third", gate("x", ""), gate("y", ""), llm("third", "hang")), "")
		m.await(id, "run:running x:needs_approval y:needs_approval third:streaming")
		call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, order[0]).ID, Approve: true})
		m.await(id, "after_"+order[0]+":completed after_"+order[1]+":pending third:streaming")
		call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, order[1]).ID, Approve: true})
		m.await(id, "run:running after_x:completed after_y:completed third:streaming")
	}
}

func TestARejectionFailsTheRunAndWithdrawsTheOtherGate(t *testing.T) {
	m := open(t, obedient)
	id := m.start(
		spec("x>never", node("a", "parallel", `"branches":[{"entry":"x"},{"entry":"y"}],"join":"END","fail_policy":"ignore"`),
			gate("x", ""), gate("y", ""), llm("never", "x")),
		"",
	)
	other := m.awaitApproval(id, "y")
	call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, "x").ID, Note: "too risky"})
	m.expect(m.finish(id),
		"error_code", api.CodeRejected,
		"error", `node "x": the operator rejected it: too risky`,
		"budget_counters.llm_calls", "0",
	)

	_, err := try(m, api.Decide, api.Decision{ID: other.ID, Approve: true})
	wantCode(t, "approving a withdrawn approval", err, api.CodeAlreadyDecided)
}

func TestARejectionsNoteGoesBackAndTheGateAsksAgain(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>check>END", llm("a", "say plan for {input}"), gate("check", `"on_reject":"a"`)), `"x"`)
	call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, "check").ID, Note: "y"})
	call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, "check@2").ID, Approve: true})
	m.expect(m.finish(id), "final_state", "plan for y")
	for _, step := range m.await(id, "check:completed check@2:completed").Steps {
		wantEqual(t, "whether "+step.Path+" is noted as rejected", step.Note == "rejected", step.Path == "check")
	}
}

func TestAnApprovalExpiresOnTime(t *testing.T) {
	m := open(t, obedient)
	m.expect(m.run(spec("a>b", gate("a", `"expiry_ms":20`), llm("b", "x")), ""),
		"error_code", api.CodeExpired,
		"budget_counters.llm_calls", "0",
	)
	m.expect(m.mustTool("graph_approval_list", `{"status":"expired"}`), "data.count", "1")
}

func TestTheFirstDecisionWins(t *testing.T) {
	m := open(t, obedient)
	a := m.awaitApproval(m.start(spec("", gate("a", "")), ""), "a")
	var (
		deciders  sync.WaitGroup
		won, late atomic.Int32
	)
	for i := range 20 {
		deciders.Go(func() {
			if _, err := try(m, api.Decide, api.Decision{ID: a.ID, Approve: i%2 == 0}); err == nil {
				won.Add(1)
			} else if op.HasCode(err, api.CodeAlreadyDecided) {
				late.Add(1)
			}
		})
	}
	deciders.Wait()
	wantEqual(t, "decisions that won", won.Load(), 1)
	wantEqual(t, "decisions refused as late", late.Load(), 19)
}

func TestADecisionThatDoesNotFitLeavesTheApprovalPending(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("", gate("a", `"allowed_decisions":["approve"]`)), `{"n":1}`)
	a := m.awaitApproval(id, "a")
	for _, decision := range []api.Decision{
		{ID: a.ID},
		{ID: a.ID, Approve: true, Edited: new(`{"n":`)},
		{ID: a.ID, Approve: true, Edited: new("\n")},
	} {
		_, err := try(m, api.Decide, decision)
		wantError(t, fmt.Sprintf("the decision %v", decision), err)
	}
	m.origin.CallID = "sent twice"
	for range 2 {
		call(m, api.Decide, api.Decision{ID: a.ID, Approve: true, Edited: new(`{"n": 2}`)})
	}
	m.expect(m.finish(id), "final_state", `{"n":2}`)
}

func TestAGateInASubgraphIsAskedOnceAcrossRestarts(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("graph_create", `{"spec":%s}`, spec("a>b", llm("a", "say once"), gate("b", "")))
	id := m.start(spec("", node("a", "subgraph", `"graph_name":"g","output_key":"out"`)), "")
	first := m.awaitApproval(id, "a/b")
	for range 4 {
		m.await(id, "run:paused")
		m.restart()
	}
	call(m, api.Decide, api.Decision{ID: first.ID, Approve: true})
	m.expect(m.finish(id), "state.out", "once", "budget_counters.llm_calls", "1", "budget_counters.nodes", "3")
	m.expect(m.mustTool("graph_approval_list", `{}`), "data.count", "1")
}

func TestAThrowAwayStoreRefusesAGate(t *testing.T) {
	m := open(t, obedient)
	m.config.Temporary = true
	m.restart()
	_, err := m.tool("graph_execute", `{"graph_id":"parallel_council","approve_before":"judge"}`)
	wantCode(t, "a gate in a temporary store", err, api.CodeStoreRequired)
}

func TestAnEditReachesEveryNameOfTheValueShown(t *testing.T) {
	both := []string{llm("x", "say one"), llm("y", "say two")}
	for name, c := range map[string]struct{ spec, shown, edit, want string }{
		"a member": {
			spec("a>z",
				llm("a", `say {"sql":"drop","k":1}`, `"output_key":"plan"`),
				llm("z", "say {input} of {plan}", `"input_key":"plan.sql"`),
			),
			`"drop"`,
			"keep",
			`keep of {"k":1,"sql":"keep"}`,
		},
		"a reply by its id": {spec("a>z", llm("a", "say old"), llm("z", "say {a} {input}")), `"old"`, "new", "new new"},
		"an id as the input": {
			spec("a>z", llm("a", "say old"), llm("z", "say {input} {__input__}", `"input_key":"a"`)),
			`"old"`,
			"new",
			"new new",
		},
		"parallel replies": {
			spec("a>x>z a>y>z", append(both, llm("z", "say {y} {input}"))...),
			`["one","two"]`,
			`["1","2"]`,
			`2 ["1","2"]`,
		},
		"what a join made": {
			spec("a>x>j a>y>j>z",
				append(both, node("j", "join", `"inputs":["y"],"output":"all"`), llm("z", "say all {all}"))...),
			`["two"]`,
			`[]`,
			"all []",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, obedient)
			id := call(m, api.StartRun, api.Start{Source: api.Source{Spec: c.spec}, ApproveBefore: "z"}).Run.ID
			a := m.awaitApproval(id, "approve_z")
			wantEqual(t, "the value shown", string(a.Value), c.shown)
			if a.KeepLength {
				_, err := try(m, api.Decide, api.Decision{ID: a.ID, Approve: true, Edited: new(`["1"]`)})
				wantError(t, "an edit that fits no node", err)
			}
			call(m, api.Decide, api.Decision{ID: a.ID, Approve: true, Edited: &c.edit})
			m.expect(m.finish(id), "final_state", c.want)
		})
	}
}
