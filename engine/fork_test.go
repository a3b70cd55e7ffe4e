package engine_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// fork returns the fork once it has ended, and the prompts that it sent.
func (m *mimir) fork(in api.Fork) (run any, prompts string) {
	m.Helper()
	before := len(m.model.Calls())
	id := call(m, api.ForkRun, in).ID
	run = m.finish(id)
	for _, sent := range m.model.Calls()[before:] {
		prompts += "<" + sent.Prompt + ">"
	}
	wantEqual(m, "the verdict", call(m, api.VerifyRun, api.Ref{ID: id}).State, api.Verified)
	return run, prompts
}

func TestAForkRunsTheChosenStepAndItsDescendantsOnly(t *testing.T) {
	m := open(t, obedient)
	m.model.SetModels("large", "scripted:latest")
	id := m.runForID(
		spec("a>b>z a>c>z",
			llm("a", "say A"),
			llm("b", "say b({input})", `"output_key":"x"`),
			llm("c", "say c({input})", `"output_key":"y"`),
			llm("z", "say {a} {x} {y}"),
		),
		"",
	)
	m.restart()
	run, prompts := m.fork(api.Fork{
		RunID:  id,
		Step:   "b",
		Values: []api.Edit{{Key: "__input__", Text: "E"}},
		Prompt: "say B[{input}]",
		Model:  "large",
	})
	m.expect(run,
		"final_state", "E B[E] c(A)",
		"parent_run_id", id,
		"budget_counters.llm_calls", "2",
		"receipt.llm_invocations.0.configured_model", "large",
		"receipt.llm_invocations.1.configured_model", "scripted:latest",
	)
	wantEqual(t, "the prompts", prompts, "<say B[E]><say E B[E] c(A)>")
	m.expect(m.finish(id), "final_state", "A b(A) c(A)")

	m.restart()
	forked := at(run, "run_id")
	was := call(m, api.GetStep, api.StepRef{RunID: forked, Path: "b", Editable: true}).Editable
	wantEqual(t, "the editable value", string(was.Value), `"E"`)
	wantEqual(t, "the editable prompt", was.Prompt, "say B[{input}]")

	_, prompts = m.fork(api.Fork{RunID: forked, Step: "b"})
	wantEqual(t, "the prompts of a fork of the fork", prompts, "<say B[E]><say E B[E] c(A)>")
}

func TestAForkReachesIntoTurnsAndItems(t *testing.T) {
	m := open(t, obedient)
	id := m.runForID(spec("body>a",
		node("a", "loop", `"entry":"body","exit":"END","max_iterations":3`), llm("body", "say {input}+")), `"x"`)
	run, _ := m.fork(api.Fork{RunID: id, Step: "body@2", Values: []api.Edit{{Key: "__input__", Text: "y"}}})
	m.expect(run, "final_state", "y++", "budget_counters.llm_calls", "2")

	id = m.runForID(
		spec("a>z", mapNode("a", "{item}", `"fail_policy":"collect_partial"`), llm("z", "say {input}")),
		`["say a","fail","say c"]`,
	)
	run, prompts := m.fork(api.Fork{RunID: id, Step: "a[1]", Values: []api.Edit{{Key: "__input__", Text: "say b"}}})
	m.expect(run, "final_state", `["a","b","c"]`)
	wantEqual(t, "the prompts", prompts, `<say b><say ["a","b","c"]>`)

	_, prompts = m.fork(api.Fork{RunID: id, Step: "a[0]"})
	wantEqual(t, "the prompts of a fork at one item", prompts, `<say a><say ["a",null,"c"]>`)

	_, prompts = m.fork(api.Fork{RunID: id, Step: "z"})
	wantEqual(t, "the prompts", prompts, `<say ["a",null,"c"]>`)

	run, _ = m.fork(api.Fork{RunID: id, Step: "a", Prompt: "say {index}"})
	m.expect(run, "final_state", "[0,1,2]")
}

func TestAForkThatMakesNoSenseNamesTheCause(t *testing.T) {
	m := open(t, obedient)
	id := m.runForID(spec("a>judge", llm("judge", "x")), `{"count":1}`)
	for want, in := range map[string]api.Fork{
		`did you mean "judge"`: {Step: "judg"},
		"calls no model":       {Step: "a", Model: "m"},
		`did you mean "count"`: {Step: "a", Values: []api.Edit{{Key: "cont", Text: "2"}}},
		"must be JSON too":     {Step: "a", Values: []api.Edit{{Key: "count", Text: "two"}}},
	} {
		in.RunID = id
		_, err := try(m, api.ForkRun, in)
		wantErrorWith(t, "the fork", err, want)
	}
}

func TestHistoryGivesTheStateAtEachPointAndWhatEachStepChanged(t *testing.T) {
	m := open(t, obedient)
	id := m.start(
		spec("a>ask>late a>early", transformNode("a", `"op":"set","path":"n","value":1`), gate("ask", `"output_key":"d"`),
			transformNode("early", `"op":"set","path":"other","value":true`),
			transformNode("late", `"op":"increment","path":"n"`, `"op":"delete","path":"d"`),
		),
		"",
	)
	m.await(id, "early:completed")
	call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, "ask").ID, Approve: true})
	m.finish(id)
	seen := call(m, api.GetStep, api.StepRef{RunID: id, Path: "late", State: true, Changes: true})
	then := call(m, api.GetStep, api.StepRef{RunID: id, Path: "late", State: true, AtPoint: true})
	first := call(m, api.GetStep, api.StepRef{RunID: id, Path: "a", State: true, AtPoint: true})
	wantEqual(t, "the state that the step saw", string(seen.State), `{"__input__":null,"n":2.0}`)
	wantEqual(t, "the later state", string(then.State), `{"__input__":null,"n":2.0,"other":true}`)
	wantEqual(t, "the first state", string(first.State), `{"__input__":null,"n":1}`)

	changes := seen.Changes
	if len(changes) != 2 {
		t.Fatalf("got the changes %+v, want 2", changes)
	}
	wantEqual(t, "the value before the first change", string(changes[0].Before), "1")
	wantEqual(t, "the value after the first change", string(changes[0].After), "2.0")
	wantEqual(t, "whether the second change has a value before", changes[1].Before != nil, true)
	wantEqual(t, "whether the second change has a value after", changes[1].After != nil, false)
}

func TestPruningPreviewsThenLeavesNothingOfEndedRunsAndSparesTheRest(t *testing.T) {
	m := open(t, obedient)
	old := m.signedRun()
	fork := call(m, api.ForkRun, api.Fork{RunID: old, Step: "ask"}).ID
	asked := m.awaitApproval(fork, "ask")
	cutoff := time.Now().Add(time.Second)
	preview := call(m, api.PruneRuns, api.Prune{Before: cutoff})
	if got := len(preview.Graphs); got != 1 {
		t.Fatalf("graphs in the preview: got %v, want 1", got)
	}
	wantEqual(t, "runs in the preview", preview.Graphs[0].Runs, 1)
	wantEqual(t, "whether the preview deleted", preview.Deleted, false)

	m.finish(old)
	call(m, api.DeleteGraph, api.Removal{Name: "child"})
	call(m, api.PruneRuns, api.Prune{Before: cutoff, Delete: true})
	m.wantRefused(api.CodeRunNotFound, "graph_run_get", `{"run_id":%q}`, old)

	m.restart()
	call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	m.expect(m.finish(fork), "final_state", "proposed")
	m.expect(m.mustTool("graph_run_receipt", `{"run_id":%q}`, fork), "data.verification.standing", "verified")

	call(m, api.PruneRuns, api.Prune{Before: time.Now().Add(time.Second), Delete: true})
	m.stop()
	db, _ := sql.Open("sqlite3", filepath.Join(m.config.DataDir, "mimir.db"))
	defer db.Close()
	var left int
	const countTexts = `SELECT count(*) FROM payloads WHERE id NOT IN (SELECT payload FROM witnesses)`
	if err := db.QueryRowContext(t.Context(), countTexts).Scan(&left); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "texts left", left, 0)
}

func TestAGraphThatAnotherRunsIsDeletedOnlyByForce(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("child", spec(""))
	m.saveGraph("parent", spec("", node("a", "map", `"graph_name":"child"`)))
	_, err := try(m, api.DeleteGraph, api.Removal{Name: "child"})
	wantCode(t, "deleting a graph that is in use", err, api.CodeGraphInUse)

	call(m, api.DeleteGraph, api.Removal{Name: "child", Force: true})
	m.wantRefused(api.CodeGraphNotFound, "graph_inspect", `{"graph_id":"child"}`)
}

func TestAForkRefusesToCopyMoreApprovalsThanItsLimit(t *testing.T) {
	skipIfShort(t)
	m := open(t, obedient)
	swellsWhenDecoded := "[" + strings.Repeat(`{"a":1},`, 30_000) + "1]"
	id := m.runWithApprovals(8, swellsWhenDecoded)
	if _, err := try(m, api.ForkRun, api.Fork{RunID: id, Step: "last"}); !op.HasCode(err, op.CodeTooLarge) {
		t.Errorf("got %v, want %s", err, op.CodeTooLarge)
	}
	call(m, api.ForkRun, api.Fork{RunID: id, Step: "g2"})
}
