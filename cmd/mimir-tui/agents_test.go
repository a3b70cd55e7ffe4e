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

// team fails the first review of draft, and has ship run a command that goes on until it is killed.
func team(ctx context.Context, call modeltest.Call) modeltest.Reply {
	use, say := modeltest.Use, modeltest.Say
	shell := func(command string) modeltest.Reply {
		return use("run_terminal_cmd", fmt.Sprintf(`{"command":%q}`, command))
	}
	switch prompt := call.Messages[0].Content; {
	case strings.Contains(prompt, "<answer>\nA first try."):
		return say(`{"passed":false,"score":40,"feedback":"It lacks the date."}`)
	case strings.HasPrefix(prompt, "<task>"):
		return say(`{"passed":true,"score":95,"feedback":"Good."}`)
	case strings.Contains(prompt, "lacks the date"):
		return modeltest.Play(shell("echo dated >> notes.txt"), say("Now with the date."))(ctx, call)
	case strings.Contains(prompt, "Task: Draft it"):
		return modeltest.Play(use("write", `{"file_path":"notes.txt","contents":"notes\n"}`), say("A first try."))(ctx, call)
	case strings.Contains(prompt, "Task: Ship it"):
		return modeltest.Play(shell("rm notes.txt"), shell("echo shipped >> log; while echo . >> beats; do sleep 0.01; done"), say("Shipped once."))(ctx, call)
	}
	return say("Told: " + call.Prompt[strings.LastIndex(call.Prompt, "\n")+1:])
}

// next waits for the one approval of a step.
func (u *user) next(step string) (asked api.Approval) {
	u.Helper()
	u.eventually(step+" asks", func() bool {
		asked = u.pending(1)[0]
		return asked.Step == step
	})
	return asked
}

func TestThreeTasksOutliveAFailedReviewADenialAndAKill(t *testing.T) {
	u := newUser(t, team)
	u.write("shop/tasks.yaml", threeTasks)
	u.folder = u.home + "/shop"
	id := u.do("run", "tasks.yaml", "--detach")
	u.do("approvals", "approve", u.next("draft#work1.2").ID)
	u.do("approvals", "approve", u.next("draft#work2.2").ID, "--for-run")
	u.do("approvals", "reject", u.next("ship#work1.2").ID, "--note", "Keep the notes.")
	u.do("approvals", "approve", u.next("ship#work1.4").ID, "--always")
	u.eventually("the command runs", func() bool { return u.read("shop/beats") != "" })
	u.kill(u.status().PID)
	u.do("restart")

	// Not even a standing rule repeats it.
	again := u.next("ship#work1.4~1")
	beats := u.read("shop/beats")
	if shown := u.do("approvals", "show", again.ID); !strings.Contains(shown, "may have had its effect") {
		t.Error(shown)
	}
	u.do("approvals", "reject", again.ID, "--note", "It went through.")
	u.eventually("it ends", func() bool { return u.show(id).Status == api.RunCompleted })
	if u.read("shop/notes.txt") != "notes\ndated\n" || u.read("shop/log") != "shipped\n" || u.read("shop/beats") != beats {
		t.Errorf("notes %q, log %q, and the command may have outlived its owner", u.read("shop/notes.txt"), u.read("shop/log"))
	}
	if calls := u.model.Calls(); len(calls) != 12 || u.model.Count("denied this. Keep the notes.") != 3 || u.model.Count("It went through. (an earlier try") != 2 {
		t.Errorf("%d calls, the last with %s", len(calls), calls[len(calls)-1].Prompt)
	}
	if shown := u.do("runs", "show", id); !containsInOrder(shown, "attempt 1", "write", "✗ review 1", "score 40, failed", "✓ review 2", "score 95", "✗ run_terminal_cmd") {
		t.Error(shown)
	}
	if u.do("runs", "deliverables", id, "--to", "out"); u.read("shop/out/tell-output.md") != "Told: Announce: Shipped once.\n" || !strings.Contains(u.do("runs", "verify", id), "verified") {
		t.Error(u.read("shop/out/tell-output.md"))
	}
}

func TestTheConsoleShowsADiffAndAnAgentsCallsAndNoCommandCanDecide(t *testing.T) {
	self, _ := os.Executable()
	u := newUser(t, modeltest.Play(modeltest.Use("read_file", `{"target_file":"a.txt"}`),
		modeltest.Use("write", `{"file_path":"a.txt","contents":"new\n"}`),
		modeltest.Use("run_terminal_cmd", fmt.Sprintf(`{"command":"echo key=$MIMIR_API_KEY.; %s approvals approve x"}`, self)), modeltest.Say("Done.")))
	u.write("shop/a.txt", "old\n")
	u.folder, u.env = u.home+"/shop", append(u.env, "MIMIR_API_KEY=sesame")
	c := u.console(120, 36)
	u.do("run", u.write("agent.json", strings.Replace(oneNode(""), `"llm"`, `"agent"`, 1)), "--input", "Go.", "--detach")
	c.see("✓ turn 1", "◆ write")
	c.press("2", "- old", "+ new")
	c.insist("r", "allowed for its run")
	c.see("approvals approve x")
	c.insist("a", "approved run_terminal_cmd")
	c.press("1", "completed", "✗ run_terminal_cmd")
	if u.model.Count("key=.\nmimir-tui: this is a command of an agent") != 1 {
		t.Errorf("%+v", u.model.Calls())
	}
}

func TestTheRoutesOfExecutions(t *testing.T) {
	u := newUser(t, team)
	engram := u.serve("--roots", u.home+"/shop", "--agent-allow", "write,run_terminal_cmd")
	u.write("shop/a", "")
	const start = `POST /api/execute-workflow {"tasks":[{"id":"draft","title":"Draft it","prompt":"x"}]}`
	p, token := port{u, strings.TrimSuffix(u.status().HTTP.URL, "/mcp")}, []string{"Authorization", "Bearer " + u.do("token")}
	if open, _ := engram.send(start, token...); open != http.StatusNotFound {
		t.Errorf("the port with no token answers %d", open)
	}
	p.expect(start, http.StatusUnauthorized)
	get := func(request string, want int) reply {
		t.Helper()
		status, r := p.send(request, token...)
		if status != want {
			t.Errorf("%s: %d %v", request, status, r)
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
	if strings.ReplaceAll(events, "event: ", "") != "init execution-start task-start "+attempt+attempt+"task-complete execution-complete" ||
		!containsInOrder(stream, "event: agent-chatter", `"gap":{"feedback":"It lacks the date."`, `"attemptNumber":2,"passed":true`, `"successful":1`) {
		t.Error(stream)
	}
	link := get("GET /api/execution-deliverables/"+id, http.StatusOK).at("deliverables.0.downloadUrl")
	archive := get("GET /api/deliverables/"+id+"/download", http.StatusOK).String()
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	for got, want := range map[string]string{
		get("GET "+link, http.StatusOK).String(): "Now with the date.\n", get("GET /api/execution-state/"+id, http.StatusOK).at("taskStatuses.draft"): "completed",
		get("GET /api/executions/"+id, http.StatusOK).at("taskExecutions.0.qcScore"): "95", get("GET /api/executions?limit=5", http.StatusOK).at("executions.0.toolCalls"): "2",
		get("GET /api/executions?offset=1", http.StatusOK).at("returned"): "0", fmt.Sprint(err, " ", files.File[0].Name): "<nil> draft-output.md",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	get("POST /api/cancel-execution/"+id, http.StatusBadRequest)
	id = get(`POST /api/execute-workflow {"tasks":[{"id":"ship","title":"Ship it","prompt":"x"}]}`, http.StatusOK).at("executionId")
	get("POST /api/cancel-execution/"+id, http.StatusOK)
	if stream := get("GET /api/execution-stream/"+id, http.StatusOK).String(); !strings.Contains(stream, "event: execution-cancelled") {
		t.Error(stream)
	}
}
