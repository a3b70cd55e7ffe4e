package main

import (
	"archive/zip"
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

const threeTasks = `tasks:
  - {id: draft, title: Draft it, prompt: Write notes.txt.}
  - {id: ship, title: Ship it, prompt: Ship it., dependencies: [draft]}
  - {id: tell, title: Tell them, prompt: "Announce: {Previous task output: ship}", dependencies: [ship]}
`

// taskModel fails the first review of draft, and has ship run a command that goes on until it is killed.
func taskModel(ctx context.Context, call modeltest.Call) modeltest.Reply {
	use := modeltest.Use
	say := modeltest.Say
	shell := func(command string) modeltest.Reply {
		return use("run_terminal_cmd", fmt.Sprintf(`{"command":%q}`, command))
	}
	prompt := call.Messages[0].Content
	switch {
	case strings.Contains(prompt, "<answer>\nA first try."):
		return say(`{"passed":false,"score":40,"feedback":"It lacks the date."}`)
	case strings.HasPrefix(prompt, "<task>"):
		return say(`{"passed":true,"score":95,"feedback":"Good."}`)
	case strings.Contains(prompt, "lacks the date"):
		return modeltest.Play(shell("echo dated >> notes.txt"), say("Now with the date."))(ctx, call)
	case strings.Contains(prompt, "Task: Draft it"):
		return modeltest.Play(use("write", `{"file_path":"notes.txt","contents":"notes\n"}`), say("A first try."))(ctx, call)
	case strings.Contains(prompt, "Task: Ship it"):
		endless := shell("echo shipped >> log; while echo . >> beats; do sleep 0.01; done")
		return modeltest.Play(shell("rm notes.txt"), endless, say("Shipped once."))(ctx, call)
	}
	return say("Told: " + call.Prompt[strings.LastIndex(call.Prompt, "\n")+1:])
}

// awaitApprovalOf waits until the only pending approval is from a step, and returns the approval.
func (u *user) awaitApprovalOf(step string) (asked api.Approval) {
	u.Helper()
	u.eventually(step+" asks", func() bool {
		asked = u.awaitApprovals(1)[0]
		return asked.Step == step
	})
	return asked
}

func TestThreeTasksOutliveAFailedReviewADenialAndAKill(t *testing.T) {
	u := newUser(t, taskModel)
	u.write("shop/tasks.yaml", threeTasks)
	u.folder = u.home + "/shop"
	id := u.mustRun("run", "tasks.yaml", "--detach")
	u.mustRun("approvals", "approve", u.awaitApprovalOf("draft#work1.2").ID)
	u.mustRun("approvals", "approve", u.awaitApprovalOf("draft#work2.2").ID, "--for-run")
	u.mustRun("approvals", "reject", u.awaitApprovalOf("ship#work1.2").ID, "--note", "Keep the notes.")
	u.mustRun("approvals", "approve", u.awaitApprovalOf("ship#work1.4").ID, "--always")
	u.eventually("the command runs", func() bool { return u.read("shop/beats") != "" })
	u.kill(u.status().PID)
	u.mustRun("restart")

	// Not even a standing rule repeats it.
	again := u.awaitApprovalOf("ship#work1.4~1")
	beats := u.read("shop/beats")
	wantContains(t, u.mustRun("approvals", "show", again.ID), "may have had its effect")
	u.mustRun("approvals", "reject", again.ID, "--note", "It went through.")
	u.eventually("the run ends", func() bool { return u.show(id).Status == api.RunCompleted })
	wantFile(u, "shop/notes.txt", "notes\ndated\n")
	wantFile(u, "shop/log", "shipped\n")
	wantFile(u, "shop/beats", beats) // the command did not outlive its owner
	wantEqual(t, "model calls", len(u.model.Calls()), 12)
	wantModelCalls(u, "denied this. Keep the notes.", 3)
	wantModelCalls(u, "It went through. (an earlier try", 2)
	shown := u.mustRun("runs", "show", id)
	wantInOrder(t, shown, "attempt 1", "write", "✗ review 1", "score 40, failed", "✓ review 2", "score 95",
		"✗ run_terminal_cmd")
	u.mustRun("runs", "deliverables", id, "--to", "out")
	wantFile(u, "shop/out/tell-output.md", "Told: Announce: Shipped once.\n")
	wantContains(t, u.mustRun("runs", "verify", id), "verified")
}

func TestTheConsoleShowsADiffAndAnAgentsCallsAndNoCommandCanDecide(t *testing.T) {
	self, _ := os.Executable()
	approveItself := fmt.Sprintf(`{"command":"echo key=$MIMIR_API_KEY.; %s approvals approve x"}`, self)
	u := newUser(t, modeltest.Play(
		modeltest.Use("read_file", `{"target_file":"a.txt"}`),
		modeltest.Use("write", `{"file_path":"a.txt","contents":"new\n"}`),
		modeltest.Use("run_terminal_cmd", approveItself),
		modeltest.Say("Done."),
	))
	u.write("shop/a.txt", "old\n")
	u.folder = u.home + "/shop"
	u.env = append(u.env, "MIMIR_API_KEY=sesame")
	c := u.console(120, 36)
	spec := u.write("agent.json", strings.Replace(oneNode(""), `"llm"`, `"agent"`, 1))
	u.mustRun("run", spec, "--input", "Go.", "--detach")
	c.waitFor("✓ turn 1", "◆ write")
	c.press("2", "- old", "+ new")
	c.pressUntil("*", "allowed for its run")
	c.waitFor("approvals approve x")
	c.pressUntil("a", "approved run_terminal_cmd")
	c.press("1", "completed", "✗ run_terminal_cmd")
	wantModelCalls(u, "key=.\nmimir-tui: this is a command of an agent", 1)
}

func TestTheRoutesOfExecutions(t *testing.T) {
	u := newUser(t, taskModel)
	engram := u.serve("--roots", u.home+"/shop", "--agent-allow", "write,run_terminal_cmd")
	u.write("shop/a", "")
	const start = `POST /api/execute-workflow {"tasks":[{"id":"draft","title":"Draft it","prompt":"x"}]}`
	p := routeClient{user: u, url: strings.TrimSuffix(u.status().HTTP.URL, "/mcp")}
	token := []string{"Authorization", "Bearer " + u.mustRun("token")}
	status, _ := engram.send(start, token...)
	wantEqual(t, "the status on the port that needs no token", status, http.StatusNotFound)
	p.expect(start, http.StatusUnauthorized)
	get := func(request string, want int) reply {
		t.Helper()
		status, r := p.send(request, token...)
		if status != want {
			t.Errorf("%s: got status %d, want %d: %v", request, status, want, r)
		}
		return r
	}
	get(`POST /api/execute-workflow {"tasks":[]}`, http.StatusBadRequest)
	get(`POST /api/execute-workflow {"tasks":[{"id":"a","prompt":"x"}],"dryRun":true}`, http.StatusBadRequest)
	get("GET /api/execution-stream/exec-0", http.StatusNotFound)

	id := get(start, http.StatusOK).at("executionId")
	stream := get("GET /api/execution-stream/"+id, http.StatusOK).String()
	events := strings.Join(regexp.MustCompile(`(?m)^event: (?:[^a].*)$`).FindAllString(stream, -1), " ")
	const attempt = "worker-start worker-complete qc-start qc-complete "
	wantEqual(t, "the events", strings.ReplaceAll(events, "event: ", ""),
		"init execution-start task-start "+attempt+attempt+"task-complete execution-complete")
	wantInOrder(t, stream, "event: agent-chatter", `"gap":{"feedback":"It lacks the date."`,
		`"attemptNumber":2,"passed":true`, `"successful":1`)

	link := get("GET /api/execution-deliverables/"+id, http.StatusOK).at("deliverables.0.downloadUrl")
	archive := get("GET /api/deliverables/"+id+"/download", http.StatusOK).String()
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	mustSucceed(t, err)
	wantEqual(t, "the archive's first file", files.File[0].Name, "draft-output.md")
	wantEqual(t, "the deliverable", get("GET "+link, http.StatusOK).String(), "Now with the date.\n")
	wantAt(t, get("GET /api/execution-state/"+id, http.StatusOK), "taskStatuses.draft", "completed")
	wantAt(t, get("GET /api/executions/"+id, http.StatusOK), "taskExecutions.0.qcScore", "95")
	wantAt(t, get("GET /api/executions?limit=5", http.StatusOK), "executions.0.toolCalls", "2")
	wantAt(t, get("GET /api/executions?offset=1", http.StatusOK), "returned", "0")

	get("POST /api/cancel-execution/"+id, http.StatusBadRequest)
	const startEndless = `POST /api/execute-workflow {"tasks":[{"id":"ship","title":"Ship it","prompt":"x"}]}`
	id = get(startEndless, http.StatusOK).at("executionId")
	get("POST /api/cancel-execution/"+id, http.StatusOK)
	wantContains(t, get("GET /api/execution-stream/"+id, http.StatusOK).String(), "event: execution-cancelled")
}
