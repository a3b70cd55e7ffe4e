package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

// isReview reports whether a model call is a reviewer's.
func isReview(call modeltest.Call) bool { return strings.HasPrefix(call.Prompt, "<task>") }

// echoVerdict has a worker repeat the last line of its prompt, and a reviewer repeat the worker's answer
// as its verdict.
func echoVerdict(_ context.Context, call modeltest.Call) modeltest.Reply {
	if isReview(call) {
		_, answer, _ := strings.Cut(call.Prompt, "<answer>\n")
		answer, _, _ = strings.Cut(answer, "\n</answer>")
		return say(answer)
	}
	prompt, _, _ := strings.Cut(call.Prompt, "\n\nAn earlier attempt")
	return say(prompt[strings.LastIndex(prompt, "\n")+1:])
}

// verdictTask returns a task to which echoVerdict gives this verdict. Any more members must start with a comma.
func verdictTask(id string, passed bool, score int, more string) string {
	return fmt.Sprintf(`{"id":%q,"prompt":%q%s}`, id,
		fmt.Sprintf(`{"passed":%v,"score":%d,"feedback":"About %s.","requiredFixes":["Repair it"]}`, passed, score, id), more)
}

// runWorkflow starts a workflow of these tasks, and waits for its status.
func (m *mimir) runWorkflow(tasks ...string) (id string, status any) {
	m.Helper()
	id = at(m.mustTool("execute_workflow", `{"tasks":[%s]}`, strings.Join(tasks, ",")), "executionId")
	return id, m.mustTool("get_execution_status", `{"execution_id":%q,"wait_ms":20000}`, id)
}

func TestAFailedTaskSkipsItsDependantsAndNoOthers(t *testing.T) {
	f := openForAgents(t, echoVerdict, nil)
	id, status := f.runWorkflow(
		verdictTask("low", true, 10, `,"maxRetries":3`),
		verdictTask("child", true, 90, `,"dependencies":["low"]`),
		verdictTask("grandchild", true, 90, `,"dependencies":["child"]`),
		verdictTask("free", true, 50, `,"qcThreshold":50`),
		verdictTask("no", false, 99, `,"maxRetries":1`),
		`{"id":"mute","prompt":"Looks good to me.","maxRetries":1}`,
	)
	f.expect(status,
		"status", "failed",
		"summary.tasksFailed", "3",
		"summary.tasksSkipped", "2",
		"tasks.2.status", "skipped",
		"taskExecutions.0.attemptNumber", "3",
		"taskExecutions.0.qcPassed", "false",
		"taskExecutions.3.status", "success",
		"taskExecutions.4.qcScore", "99",
		"taskExecutions.5.qcScore", "0",
	)
	f.wantSent("Fix this:\nScore 10. About low.\n\nRequired fixes:\n- Repair it", 2)
	f.wantSent("About child", 0)

	results := f.mustTool("get_execution_results", `{"execution_id":%q}`, id)
	f.expect(results,
		"deliverables.0.filename", "low-FAILURE-REPORT.md",
		"deliverables.1.filename", "free-output.md",
		"totalDeliverables", "4",
	)

	report := at(results, "deliverables.0.content")
	wantContains(t, "the report", report, "## Review 3")
	wantContains(t, "the report", report, "under the threshold of 70")
	f.wantRefused(api.CodeNotCancellable, "cancel_execution", `{"execution_id":%q}`, id)
	f.expect(f.finish(call(f.mimir, api.RetryRun, api.Ref{ID: api.RunID(id)}).ID), "error_code", api.CodeTaskFailed)
	f.wantSent("Task: free", 2)
	f.wantSent("Task: no", 4)
}

func TestTheTasksOfThePeersGuideRunWithAReviewerThatOnlyReads(t *testing.T) {
	work := modeltest.Play(use(api.RunCodeTool,
		`{"code":"return (await Mimir.todo({operation: 'create', title: 'Test it'})).todo.title"}`), say("Made one."))
	review := modeltest.Play(
		use("write", `{"file_path":"a","contents":"x"}`),
		use("todo", `{"operation":"create","title":"Mine"}`),
		use(api.RunCodeTool, `{"code":"await Mimir.executeWorkflow({tasks: []})"}`),
		say("Fine."),
		say(`{"passed":true,"score":80,"feedback":"Good."}`),
	)
	f := openForAgents(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if isReview(call) {
			return review(ctx, call)
		}
		return work(ctx, call)
	}, nil)
	_ = os.Mkdir(filepath.Join(f.config.ConfigDir, "preambles"), 0o700)
	_ = os.WriteFile(filepath.Join(f.config.ConfigDir, "preambles", "worker.md"), []byte("\ufeffBe brief.\r\n"), 0o600)
	id, status := f.runWorkflow(`{"id":"task-1","title":"Generate","prompt":"Make a todo.",` +
		`"agentRoleDescription":"Tester","recommendedModel":"gpt-4o"}`)
	f.expect(status,
		"status", "completed",
		"taskExecutions.0.qcScore", "80",
		"taskExecutions.0.notice", "gpt-4o is not installed, so scripted:latest stands in",
	)
	f.wantToolResults("you have no tool", "not change it", "only read")

	calls := f.model.Calls()
	wantPrefix(t, "the worker's system prompt", calls[0].System, "Be brief.\n\nYour role: Tester")
	if calls[len(calls)-1].Schema == "" {
		t.Error("got a last call with no schema, want the verdict's")
	}
	wantContains(t, "the reviewer's prompt", calls[2].Prompt, "- "+api.RunCodeTool)

	log := at(f.mustTool("get_execution_results", `{"execution_id":%q}`, id), "deliverables.1.content")
	wantContains(t, "the log", log, "## task-1: execute_pctx_code")
	wantContains(t, "the log", log, `"Test it"`)
	wantContains(t, "the log", log, "Tokens saved: -")
}

func TestOutputsReachDependantsAndTransformers(t *testing.T) {
	f := openForAgents(t, echoVerdict, nil)
	f.config.Code.Off = true
	f.model.SetModels("big", modeltest.Model)
	f.restart()
	id, status := f.runWorkflow(
		verdictTask("a", true, 80, `,"parallelGroup":1,"recommendedModel":"local/big"`),
		verdictTask("b", true, 90, `,"parallelGroup":1`),
		`{"id":"sum","taskType":"transformer","dependencies":["a","b"],`+
			`"lambdaScript":"export default (input) => input.tasks[0].qcResult.score + input.tasks[1].qcResult.score"}`,
		`{"id":"joined","taskType":"transformer","dependencies":["sum","sum"]}`,
		`{"id":"c","dependencies":["sum","a"],"prompt":"{\"passed\":true,\"score\":70,\"feedback\":\"{Previous task `+
			`output: sum}\"}"}`,
	)
	f.expect(status, "status", "completed", "taskExecutions.4.qcVerificationHistory.0.feedback", "170")
	f.expect(f.finish(api.RunID(id)), "final_state.joined.output", "170\n\n170")

	calls := f.model.Calls()
	f.wantSent("The output of a:", 2)
	if !slices.ContainsFunc(calls, func(c modeltest.Call) bool { return c.Model == "big" }) {
		t.Errorf("got the calls %+v, want one to the model big", calls)
	}
	if slices.Contains(calls[0].Tools, api.RunCodeTool) {
		t.Errorf("got the tools %v, want no %s", calls[0].Tools, api.RunCodeTool)
	}
}

func TestAPlanIsGroundedInMemoryAndWaitsForTheOperator(t *testing.T) {
	planning := modeltest.Play(
		say(`{"tasks":[{"id":"a","prompt":"x","dependencies":["a"]}]}`),
		say(`{"tasks":[`+verdictTask("a", true, 90, "")+`]}`),
	)
	f := openForAgents(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if strings.Contains(call.Prompt, "The request:") {
			return planning(ctx, call)
		}
		return echoVerdict(ctx, call)
	}, map[string]string{"main.go": ""})
	f.saveNote("Queue", "Jobs are kept in Postgres.")
	id := call(f.mimir, api.StartRun, api.Start{
		Source: api.Source{Graph: "plan_and_work", Input: `"Speed up the jobs"`},
	}).Run.ID
	f.awaitApproval(id, "approve")
	calls := f.model.Calls()
	wantEqual(t, "model calls", len(calls), 2)
	f.wantSent("kept in Postgres", 2)
	f.wantSent("main.go", 2)
	f.wantSent("wait for each other: a → a", 1)

	_, err := try(f.mimir, api.Decide, api.Decision{
		ID:      f.awaitApproval(id, "approve").ID,
		Approve: true,
		Edited:  new(`{"tasks":[{"id":"a"}]}`),
	})
	wantError(t, "approving a plan that cannot run", err)

	f.decide(id, "approve", api.Decision{
		Approve: true,
		Edited:  new(`{"tasks":[` + verdictTask("mine", true, 75, "") + `]}`),
	})
	f.expect(f.finish(id), "final_state.mine.review.score", "75")

	files := call(f.mimir, api.GetDeliverables, api.Ref{ID: id}).Files
	if got := len(files); got != 1 {
		t.Fatalf("deliverables: got %v, want 1", got)
	}
	wantEqual(t, "the deliverable's name", files[0].Name, "mine-output.md")

	dry := call(f.mimir, api.StartRun, api.Start{
		Source: api.Source{Graph: "plan_and_work", Input: `"x"`},
		DryRun: true,
	}).Run.ID
	f.decide(dry, "approve", api.Decision{Approve: true})
	f.expect(f.finish(dry), "status", "completed")
	f.wantCalls(4)
}

func TestARedactionReachesAConversationThatIsUnderWay(t *testing.T) {
	const secret = "hunter2-swordfish"
	f := openForAgents(t,
		modeltest.Play(
			use("read_file", `{"target_file":"a.txt"}`),
			use("write", `{"file_path":"b.txt","contents":"x"}`),
			say("Done."),
		),
		map[string]string{"a.txt": secret},
	)
	id := f.start(agentSpec(), `"Go."`)
	f.awaitApproval(id, "a#4")
	f.redact(secret)
	f.decide(id, "a#4", api.Decision{Approve: true})
	f.expect(f.finish(id), "final_state", "Done.")

	told := jsonval.Encode(f.toolResults())
	wantLacks(t, "the tool results", string(told), secret)
	f.wantCalls(3)
	f.wantSound(id)
}
