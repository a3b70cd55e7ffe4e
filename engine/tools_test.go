package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

func TestGraphsAndTheirVersions(t *testing.T) {
	m := open(t, obedient)
	first := spec("", llm("a", "say one"))
	second := spec("", llm("a", "say two"))
	m.expect(m.mustTool("graph_create", `{"spec":%q,"action":"validate"}`, "\ufeff"+first), "data.status", "valid")
	m.expect(m.mustTool("graph_list", `{}`), "data.count", "0", "status", "null", "run_id", "null")

	version := at(m.mustTool("graph_create", `{"spec":%q}`, first), "graph_version")
	m.expect(m.mustTool("graph_execute", `{"graph_id":"g"}`),
		"ok", "true",
		"data.final_state", "one",
		"data.steps", `[{"node_id":"a","output":"one"}]`,
		"data.persistence_status", "durable_terminal",
		"data.usage.completion_tokens", "1",
	)

	_, err := m.tool("graph_create", `{"spec":%s}`, second)
	wantCode(t, "replacing a version that has run", err, api.CodeVersionConflict)

	m.mustTool("graph_create", `{"spec":%s,"overwrite":true}`, second)
	m.expect(m.mustTool("graph_inspect", `{"graph_id":"g"}`), "data.version_history.0", version, "data.node_count", "1")
	m.expect(m.mustTool("graph_execute", `{"graph_id":"g"}`), "data.final_state", "two")
	m.expect(m.mustTool("graph_execute", `{"graph_id":"g","graph_version":%q}`, version), "data.final_state", "one")
	m.expect(m.mustTool("graph_status", `{}`),
		"data.graphs", `["g"]`,
		"data.execution_count", "3",
		"data.provider.healthy", "true",
	)
	m.expect(m.mustTool("graph_status", `{"resource":"run","limit":1}`),
		"data.runs.0.final_state", "one",
		"data.total", "3",
	)
}

func TestAnInstanceOfATemplateCanBeStoredAndRun(t *testing.T) {
	m := open(t, obedient)
	m.expect(m.mustTool("graph_template_list", `{"query":"CRITI"}`),
		"data.available.0.id", "plan_critique_refine",
		"data.available.1", "(absent)",
	)
	instance := m.mustTool("graph_template_instantiate",
		`{"template_id":"plan_critique_refine","name":"mine","approve_before":"refine"}`)
	m.mustTool("graph_create", `{"spec":%s}`, at(instance, "data.spec"))
	m.expect(m.mustTool("graph_execute", `{"graph_id":"mine","input":"x"}`),
		"data.status", "paused",
		"data.budget_counters.llm_calls", "2",
	)
}

func TestAnIdempotencyKeyStartsOneRun(t *testing.T) {
	m := open(t, obedient)
	const request = `{"graph_id":"parallel_council","input":%q,"idempotency_key":"k"}`
	id := at(m.mustTool("graph_run_start", request, "x"), "run_id")
	m.finish(id)
	m.restart()
	m.expect(m.mustTool("graph_run_start", request, "x"), "run_id", id, "data.status", "completed")

	_, err := m.tool("graph_run_start", request, "y")
	wantCode(t, "a repeated call with other arguments", err, api.CodeCallConflict)
}

func TestAWaitThatRunsOutLeavesTheRunGoing(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>b", transformNode("a", `"op":"set","path":"a/b","value":[5]`), llm("b", "hang")), "")
	m.await(id, "b:streaming")
	m.expect(m.mustTool("graph_run_wait", `{"run_id":%q,"timeout_ms":"1"}`, id),
		"data.timed_out", "true",
		"data.status", "running",
	)
	m.expect(m.mustTool("graph_run_state", `{"run_id":%q,"json_pointer":"/a~1b/0"}`, id),
		"data.state", "5",
		"data.status", "running",
	)
}

func TestEventsComeInOrderPageByPageWithSecretsMasked(t *testing.T) {
	m := open(t, obedient)
	id := m.runForID(spec("a>b",
		transformNode("a", `"op":"set","path":"api_key","value":"s"`, `"op":"set","path":"tokens","value":5`)), "")
	m.restart()
	var kinds []string
	cursor := "0"
	for {
		page := m.mustTool("graph_run_events", `{"run_id":%q,"cursor":%s,"limit":4}`, id, cursor)
		events, _ := jsonval.Descend(page, "data.events")
		cursor = at(page, "data.next_cursor")
		if jsonval.Text(events) == "[]" {
			break
		}
		for _, entry := range events.([]any) {
			for kind, body := range entry.(map[string]any)["event"].(map[string]any) {
				kinds = append(kinds, kind)
				if kind == "StateUpdate" {
					m.expect(body, "updates", `{"api_key":"[REDACTED]","tokens":5}`, "run_id", id)
				}
			}
		}
	}
	const want = "RunStart SuperstepStart NodeStart StateUpdate NodeEnd SuperstepEnd SuperstepStart NodeStart NodeEnd " +
		"SuperstepEnd RunEnd"
	wantEqual(t, "the kinds of event", strings.Join(kinds, " "), want)
}

func TestRefusalsCarryTheirCodes(t *testing.T) {
	m := open(t, obedient)
	oversized := fmt.Sprintf(`graph_execute {"graph_id":"g","input":%q}`, strings.Repeat("x", jsonval.MaxBytes))
	for call, code := range map[string]string{
		`graph_create {}`:                                               op.CodeInvalidParams,
		`graph_create {"action":"delete"}`:                              op.CodeForbidden,
		`graph_create {"spec":"{oops"}`:                                 api.CodeGraphInvalid,
		`graph_create {"template":{"id":"nope"}}`:                       api.CodeGraphInvalid,
		`graph_create {"spec":` + spec("", node("a", "tool", "")) + `}`: api.CodeUnsupportedNode,
		`graph_execute {"graph_id":"nope"}`:                             api.CodeGraphNotFound,
		`graph_run_start {"graph_id":"g","budgets":{}}`:                 api.CodeInvalidBudgets,
		`graph_run_start {"graph_id":"g","budgets":{"max_nodes":0}}`:    api.CodeInvalidBudgets,
		`graph_run_start {"graph_id":"g","budgets":{"nodes":1}}`:        api.CodeInvalidBudgets,
		`graph_run_get {"run_id":"run-0"}`:                              api.CodeRunNotFound,
		`graph_approval_get {"approval_id":"x"}`:                        api.CodeApprovalNotFound,
		`graph_status {"resource":"x"}`:                                 "INVALID_RESOURCE",
		oversized:                                                       op.CodeTooLarge,
	} {
		name, arguments, _ := strings.Cut(call, " ")
		if _, err := m.tool(name, "%s", arguments); !op.HasCode(err, code) {
			t.Errorf("%.80s: got %#v, want %s", call, err, code)
		}
	}
}
