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
	if verdict := call(m, api.VerifyRun, api.Ref{ID: id}); verdict.Standing != api.Verified {
		m.Errorf("%+v", verdict)
	}
	return run, prompts
}

func TestAForkRunsTheChosenStepAndItsDescendantsOnly(t *testing.T) {
	m := open(t, obedient)
	m.model.SetModels("large", "scripted:latest")
	id := at(m.run(spec("a>b>z a>c>z", llm("a", "say A"), llm("b", "say b({input})", `"output_key":"x"`), llm("c", "say c({input})", `"output_key":"y"`),
		llm("z", "say {a} {x} {y}")), ""), "run_id")
	m.restart()
	run, prompts := m.fork(api.Fork{RunID: id, Step: "b", Values: []api.Edit{{Key: "__input__", Text: "E"}}, Prompt: "say B[{input}]", Model: "large"})
	m.expect(run, "final_state", "E B[E] c(A)", "parent_run_id", id, "budget_counters.llm_calls", "2",
		"receipt.llm_invocations.0.configured_model", "large", "receipt.llm_invocations.1.configured_model", "scripted:latest")
	if prompts != "<say B[E]><say E B[E] c(A)>" {
		t.Error(prompts)
	}
	m.expect(m.finish(id), "final_state", "A b(A) c(A)")

	m.restart()
	forked := at(run, "run_id")
	if was := call(m, api.GetStep, api.StepRef{RunID: forked, Path: "b", Editable: true}).Editable; string(was.Value) != `"E"` || was.Prompt != "say B[{input}]" {
		t.Errorf("%+v", was)
	}
	if _, prompts := m.fork(api.Fork{RunID: forked, Step: "b"}); prompts != "<say B[E]><say E B[E] c(A)>" {
		t.Errorf("a fork of the fork lost its edits: %s", prompts)
	}
}

func TestAForkReachesIntoTurnsAndItems(t *testing.T) {
	m := open(t, obedient)
	id := at(m.run(spec("body>a", node("a", "loop", `"entry":"body","exit":"END","max_iterations":3`), llm("body", "say {input}+")), `"x"`), "run_id")
	run, _ := m.fork(api.Fork{RunID: id, Step: "body@2", Values: []api.Edit{{Key: "__input__", Text: "y"}}})
	m.expect(run, "final_state", "y++", "budget_counters.llm_calls", "2")

	id = at(m.run(spec("a>z", each("a", "{item}", `"fail_policy":"collect_partial"`), llm("z", "say {input}")), `["say a","fail","say c"]`), "run_id")
	run, prompts := m.fork(api.Fork{RunID: id, Step: "a[1]", Values: []api.Edit{{Key: "__input__", Text: "say b"}}})
	if m.expect(run, "final_state", `["a","b","c"]`); prompts != `<say b><say ["a","b","c"]>` {
		t.Error(prompts)
	}
	if _, prompts = m.fork(api.Fork{RunID: id, Step: "a[0]"}); prompts != `<say a><say ["a",null,"c"]>` {
		t.Errorf("a fork at one item ran another: %s", prompts)
	}
	if _, prompts = m.fork(api.Fork{RunID: id, Step: "z"}); prompts != `<say ["a",null,"c"]>` {
		t.Error(prompts)
	}
	run, _ = m.fork(api.Fork{RunID: id, Step: "a", Prompt: "say {index}"})
	m.expect(run, "final_state", "[0,1,2]")
}

func TestAForkThatMakesNoSenseNamesTheCause(t *testing.T) {
	m := open(t, obedient)
	id := at(m.run(spec("a>judge", llm("judge", "x")), `{"count":1}`), "run_id")
	for want, in := range map[string]api.Fork{
		`did you mean "judge"`: {Step: "judg"},
		"calls no model":       {Step: "a", Model: "m"},
		`did you mean "count"`: {Step: "a", Values: []api.Edit{{Key: "cont", Text: "2"}}},
		"must be JSON too":     {Step: "a", Values: []api.Edit{{Key: "count", Text: "two"}}},
	} {
		in.RunID = id
		if _, err := try(m, api.ForkRun, in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestHistoryGivesTheStateAtEachPointAndWhatEachStepChanged(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>ask>late a>early", edit("a", `"op":"set","path":"n","value":1`), gate("ask", `"output_key":"d"`),
		edit("early", `"op":"set","path":"other","value":true`), edit("late", `"op":"increment","path":"n"`, `"op":"delete","path":"d"`)), "")
	m.await(id, "early:completed")
	call(m, api.Decide, api.Decision{ID: m.asked(id, "ask").ID, Approve: true})
	m.finish(id)
	seen := call(m, api.GetStep, api.StepRef{RunID: id, Path: "late", State: true, Changes: true})
	then := call(m, api.GetStep, api.StepRef{RunID: id, Path: "late", State: true, AtPoint: true})
	first := call(m, api.GetStep, api.StepRef{RunID: id, Path: "a", State: true, AtPoint: true})
	if string(seen.State) != `{"__input__":null,"n":2.0}` || string(then.State) != `{"__input__":null,"n":2.0,"other":true}` || string(first.State) != `{"__input__":null,"n":1}` {
		t.Errorf("%s\n%s\n%s", seen.State, then.State, first.State)
	}
	if c := seen.Changes; len(c) != 2 || string(c[0].Before) != "1" || string(c[0].After) != "2.0" || c[1].Before == nil || c[1].After != nil {
		t.Errorf("%+v", c)
	}
}

func TestPruningPreviewsThenLeavesNothingOfEndedRunsAndSparesTheRest(t *testing.T) {
	m := open(t, obedient)
	old := m.signedRun()
	fork := call(m, api.ForkRun, api.Fork{RunID: old, Step: "ask"}).ID
	asked := m.asked(fork, "ask")
	cutoff := time.Now().Add(time.Second)
	if preview := call(m, api.PruneRuns, api.Prune{Before: cutoff}); len(preview.Graphs) != 1 || preview.Graphs[0].Runs != 1 || preview.Deleted {
		t.Errorf("%+v", preview)
	}
	m.finish(old)
	call(m, api.DeleteGraph, api.Removal{Name: "child"})
	call(m, api.PruneRuns, api.Prune{Before: cutoff, Delete: true})
	m.refused(api.CodeRunNotFound, "graph_run_get", `{"run_id":%q}`, old)

	m.restart()
	call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	m.expect(m.finish(fork), "final_state", "proposed")
	m.expect(m.mustTool("graph_run_receipt", `{"run_id":%q}`, fork), "data.verification.standing", "verified")
	call(m, api.PruneRuns, api.Prune{Before: time.Now().Add(time.Second), Delete: true})
	m.stop()
	db, _ := sql.Open("sqlite3", filepath.Join(m.config.DataDir, "mimir.db"))
	defer db.Close()
	var left int
	if err := db.QueryRowContext(t.Context(), `SELECT count(*) FROM payloads WHERE id NOT IN (SELECT payload FROM witnesses)`).Scan(&left); err != nil || left > 0 {
		t.Errorf("%d texts are left (%v)", left, err)
	}
}

func TestAGraphThatAnotherRunsIsDeletedOnlyByForce(t *testing.T) {
	m := open(t, obedient)
	m.store("child", spec(""))
	m.store("parent", spec("", node("a", "map", `"graph_name":"child"`)))
	if _, err := try(m, api.DeleteGraph, api.Removal{Name: "child"}); !op.HasCode(err, api.CodeGraphInUse) {
		t.Error(err)
	}
	call(m, api.DeleteGraph, api.Removal{Name: "child", Force: true})
	m.refused(api.CodeGraphNotFound, "graph_inspect", `{"graph_id":"child"}`)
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
