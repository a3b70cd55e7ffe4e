package engine_test

// These hold Mimir to what it does better than agent-graph-mcp.

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

func TestAJoinWaitsForBranchesOfUnequalLengthAndRunsOnce(t *testing.T) {
	m := open(t, obedient)
	run := m.run(spec("a>short>z a>b>c>long>z>count", llm("short", "say 1"), llm("long", "say 2"),
		node("z", "join", `"inputs":["short","long"],"output":"both"`),
		transformNode("count", `"op":"increment","path":"n"`),
	), "")
	m.expect(run, "state.both", "[1,2]", "state.n", "1.0")
}

func TestAJoinTakesASkippedBranchForNull(t *testing.T) {
	m := open(t, obedient)
	run := m.run(spec("left>z right>z",
		node("a", "router", `"rules":[{"path":"x","op":"exists","targets":["left"]}],"default":["right"]`),
		llm("left", "say L"),
		llm("right", "say R"),
		node("z", "join", `"inputs":["left","right"],"output":"out","mode":"first_non_null"`),
	), "")
	m.expect(run, "state.out", "R")
}

func TestARouterLooksInsideAValueSoThePipelineCorrectsItselfTwiceAtMost(t *testing.T) {
	m := open(t, func(context.Context, modeltest.Call) modeltest.Reply { return modeltest.Say(`{"valid": false}`) })
	id := at(m.mustTool("graph_execute", `{"graph_id":"analysis_pipeline","input":"x"}`), "run_id")
	for _, step := range m.await(id, "run:completed corrector:completed corrector@2:completed formatter:completed").Steps {
		if step.Path == "corrector@3" && step.Status == api.StepCompleted {
			t.Error("got a third correction, want at most two")
		}
	}
}

func TestAnIncrementedNumberEqualsItsWholeValue(t *testing.T) {
	m := open(t, obedient)
	run := m.run(spec("a>b", transformNode("a", `"op":"increment","path":"n"`),
		node("b", "router", `"rules":[{"path":"n","op":"eq","value":3,"targets":["END"]}],"default":["a"]`)), "")
	m.expect(run, "status", "completed", "state.n", "3.0")
}

func TestANodeBudgetFollowsRoutesThatNoEdgeDraws(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("graph_create", `{"spec":%s}`, spec("b>c", node("a", "router", `"rules":[],"default":["b"]`)))
	m.expect(m.mustTool("graph_execute", `{"graph_id":"g","budgets":{"max_nodes":3}}`), "data.status", "completed")
	m.expect(m.mustTool("graph_execute", `{"graph_id":"g","budgets":{"max_nodes":2}}`),
		"data.error", "BUDGET_EXHAUSTED",
		"data.budget_exhausted", "max_nodes",
	)
}

func TestEventsAndCountersAreLiveAndACancelEndsAWait(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>b", llm("a", "say 1"), llm("b", "hang")), "")
	m.await(id, "b:streaming")
	m.expect(m.mustTool("graph_run_events", `{"run_id":%q,"cursor":3,"limit":1}`, id),
		"data.events.0.event.StateUpdate.run_id", id,
		"data.next_cursor", "4",
	)
	m.expect(m.mustTool("graph_run_get", `{"run_id":%q}`, id),
		"data.budget_counters.llm_calls", "2",
		"data.state.a", "1",
		"data.receipt", "null",
	)

	waited := make(chan any)
	go func() {
		reply, _ := m.tool("graph_run_wait", `{"run_id":%q}`, id)
		waited <- reply
	}()
	m.mustTool("graph_run_cancel", `{"run_id":%q}`, id)
	m.expect(receive(t, waited), "data.status", "cancelled", "data.receipt.error_code", "CANCELLATION_REQUESTED")
}

func TestThePolicyCheckHasRealFindings(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("graph_create", `{"spec":%s}`, spec("a>j>sub>other lost", llm("a", "on {topic}"),
		node("j", "join", `"inputs":["a","nobody"],"output":"out"`), node("sub", "subgraph", `"graph_name":"absent"`),
		`{"id":"other","type":"llm","model":"unpulled"}`))
	checked := m.mustTool("graph_policy_check", `{"graph_id":"g","input":%q}`, strings.Repeat("x", jsonval.MaxBytes))
	m.expect(checked,
		"data.passed", "false",
		"data.capabilities.models", `["scripted:latest","unpulled"]`,
		"data.issues.6", "(absent)",
	)

	for _, want := range []string{
		`writes \"topic\"`, `writes \"nobody\"`, `\"lost\": no route leads here`, `no graph \"absent\"`, "TOO_LARGE",
		"MODEL_NOT_FOUND",
	} {
		wantContains(t, "the issues", at(checked, "data.issues"), want)
	}
	m.mustTool("graph_create", `{"spec":%s}`, spec("", llm("a", "on {topic}")))
	m.expect(m.mustTool("graph_policy_check", `{"graph_id":"g","input":{"topic":"x"}}`),
		"data.passed", "true",
		"data.issues", "[]",
	)
	m.wantCalls(0)
}

func TestOverwriteDoesNotPassTheGraphLimitAndListsAreSortedBeforeTheyAreCut(t *testing.T) {
	m := open(t, obedient)
	m.config.MaxGraphs = 2
	m.restart()
	m.saveGraph("zebra", spec(""))
	m.saveGraph("ant", spec(""))
	m.wantRefused(api.CodeGraphCapacity, "graph_create", `{"spec":%s,"overwrite":true}`, spec(""))

	m.saveGraph("ant", spec("a>b")) // a version is no new graph
	m.expect(m.mustTool("graph_list", `{"limit":1}`), "data.graphs.0.name", "ant", "data.total", "2")
	m.expect(m.mustTool("graph_status", `{}`), "data.limits.graphs", "2", "data.capacity_state", "within_limit")

	m.config.MaxGraphs = 1
	m.restart()
	m.expect(m.mustTool("graph_status", `{}`), "data.capacity_state", "over_limit_legacy")
	m.expect(m.mustTool("graph_execute", `{"graph_id":"zebra"}`), "data.status", "completed")
}

func TestADiagramAddsRoutesAndLoneNodesToTheEdges(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("g", spec("a>r b>END lone", node("r", "router", `"rules":[],"default":["b"]`)))
	reply := m.mustTool("graph_render", `{"graph_id":"g"}`)
	m.expect(reply, "data.mermaid", "graph TD\n  a --> r\n  b --> END\n  r -.-> b\n  lone\n")
	m.expect(m.mustTool("graph_render", `{"graph_id":"g","format":"json"}`),
		"data.nodes.0", `{"id":"r","type":"router"}`,
		"data.edges.1", `{"from":"b","to":"END"}`,
	)
}

func TestASpecPicksNoProgramAndGetsNoInventedToolResult(t *testing.T) {
	m := open(t, obedient)
	m.wantRefused(api.CodeUnsupportedNode, "graph_create",
		`{"spec":%s}`, spec("", node("a", "tool", `"python":"/bin/sh"`)))
	created := m.mustTool("graph_create", `{"spec":%s}`, spec("", llm("a", "x", `"tools":[{"type":"function"}]`)))
	m.mustTool("graph_execute", `{"graph_id":"g"}`)
	wantContains(t, "the warnings", at(created, "data.warnings"), "runs no tools")
	m.wantCalls(1)
}

func TestOutcomesComeFromRealRunsAndOnlyTheOperatorPromotes(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("graph_create", `{"template":{"id":"parallel_council","name":"mine"},"approve_before":"judge"}`)
	gated := at(m.mustTool("graph_execute", `{"graph_id":"mine","input":"x"}`), "run_id")
	call(m, api.Decide, api.Decision{ID: m.awaitApproval(gated, "approve_judge").ID})
	m.finish(gated)
	plain := at(m.mustTool("graph_execute", `{"graph_id":"parallel_council","input":"x"}`), "run_id")
	call(m, api.RateRun, api.Rate{ID: plain, Rating: api.RatedGood})
	m.expect(m.mustTool("graph_template_outcomes", `{"template_id":"parallel_council"}`), "data.total", "2",
		"data.outcomes.0.disposition", "good", "data.outcomes.1.disposition", "failed",
		"data.outcomes.0.receipt_digest", at(m.mustTool("graph_run_receipt", `{"run_id":%q}`, plain), "data.receipt_digest"))

	m.saveGraph("g", spec("", llm("a", "say hi")))
	for range api.GoodRunsToPromote {
		_, err := try(m, api.PromoteGraph, api.Promotion{Name: "g"})
		wantCode(t, "an early promotion", err, api.CodeNotEligible)
		call(m, api.RateRun, api.Rate{
			ID:     at(m.mustTool("graph_execute", `{"graph_id":"g"}`), "run_id"),
			Rating: api.RatedGood,
		})
	}
	m.expect(m.mustTool("graph_template_candidates", `{"state":"candidate"}`),
		"data.candidates.0.eligible", "true",
		"data.candidates.1", "(absent)",
	)
	m.expect(m.mustTool("graph_template_candidates", `{"state":"quarantined"}`), "data.candidates.0.graph_id", "mine")

	call(m, api.PromoteGraph, api.Promotion{Name: "g", Description: "Greets."})
	call(m, api.DeleteGraph, api.Removal{Name: "g"})
	m.expect(m.mustTool("graph_template_list", `{"query":"greets"}`),
		"data.available.0.id", "g",
		"data.available.0.storage_class", "operator_promoted",
	)

	m.mustTool("graph_create", `{"template":{"id":"g","name":"copy"}}`)
	m.expect(m.mustTool("graph_execute", `{"graph_id":"copy"}`), "data.final_state", "hi")
	m.expect(m.mustTool("graph_template_outcomes", `{"template_id":"g"}`),
		"data.total", "4",
		"data.outcomes.0.disposition", "unrated",
	)

	call(m, api.DemoteGraph, api.Ref{ID: "g"})
	m.wantRefused(api.CodeGraphInvalid, "graph_template_instantiate", `{"template_id":"g","name":"x"}`)
}

func TestASubgraphWithNoOutputKeyReturnsItsLastReplyInAnyMode(t *testing.T) {
	m := open(t, obedient)
	m.config.Temporary = true
	m.restart()
	m.saveGraph("child", spec("a>END", llm("a", "say inner", `"output_key":"x"`)))
	m.expect(m.run(spec("", node("a", "subgraph", `"graph_name":"child"`)), ""), "state.__subgraph_output__", "inner")

	first := at(m.mustTool("graph_execute", `{"graph_id":"child","idempotency_key":"k"}`), "run_id")
	m.expect(m.mustTool("graph_execute", `{"graph_id":"child","idempotency_key":"k"}`),
		"run_id", first,
		"data.storage_class", "volatile",
	)
	reply := m.mustTool("graph_run_receipt", `{"run_id":%q}`, first)
	m.expect(reply, "data.verification.standing", fmt.Sprint(api.Verified))
}
