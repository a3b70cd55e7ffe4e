package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
	"mimir/mcp"
)

// oneNode returns a spec with one llm node, on line 2, that has these members in its config.
func oneNode(config string) string {
	return `{"name":"one","entry":"a","nodes":[` + "\n" + `{"id":"a","type":"llm","config":{` + config + `}}]}`
}

// neverFinishes is a model that starts a reply and never finishes it.
func neverFinishes(ctx context.Context, _ modeltest.Call) modeltest.Reply {
	return modeltest.Reply{Text: []string{"so far"}, Hold: ctx.Done(), Broken: true}
}

func TestRunPrintsItsResultAndTellsTheTruthInItsExitCode(t *testing.T) {
	u := newUser(t, echo)
	file := u.write("one.json", "\ufeff"+strings.ReplaceAll(oneNode(""), "\n", "\r\n"))
	input := u.write("in.txt", "two\r\nlines\r\n")
	badScript := u.write("script.yaml", "name: s\nentry: a\nnodes: [{id: a, type: code, config: {code: 'let = ='}}]")
	for _, c := range []struct {
		args []string
		want result
	}{
		{[]string{"run", file, "--input-file", input}, result{"re: two\nlines\n", "✓ a", 0}},
		{[]string{"run", file, "--input", "x", "--model", "gone"}, result{"", "`ollama pull gone`", exitFailed}},
		{[]string{"run", file, "--input", "x", "--base-url", modeltest.DeadURL(t)}, result{"", "`ollama serve`", exitFailed}},
		{
			[]string{"run", u.write("bad.json", oneNode(`"timeout_ms":"soon"`))},
			result{"", `bad.json:2: node "a": config.timeout_ms`, exitUsage},
		},
		{[]string{"run", "parallel_counil"}, result{"", `did you mean "parallel_council"`, exitUsage}},
		{[]string{"run", "absent.json"}, result{"", "no such file", exitUsage}},
		{[]string{"run", file, "--input", `{"a":}`}, result{"", "starts like JSON", exitUsage}},
		{[]string{"run", file, "--input-file", u.write("in.json", "// mine\n{}")}, result{"", "not valid JSON", exitUsage}},
		{[]string{"run", file, "--input-file", "-"}, result{"", "is empty", exitUsage}},
		{[]string{"run", "parallel_council"}, result{"", "none was given", exitUsage}},
		{[]string{"run", badScript}, result{"", "SyntaxError", exitUsage}},
		{[]string{"run"}, result{"", "--help", exitUsage}},
		{[]string{"runs", "shwo"}, result{"", "unknown command", exitUsage}},
		{[]string{"runs", "show", "nope"}, result{"", "there is no run", exitFailed}},
		{nil, result{"", "needs a terminal", exitUsage}},
	} {
		got := u.run(c.args...)
		wantEqual(t, fmt.Sprint("the output of ", c.args), got.stdout, c.want.stdout)
		wantExit(t, got, c.want.code)
		wantContains(t, got.stderr, c.want.stderr)
	}
	wantEqual(t, "the PID of an owner left running", u.status().PID, 0)
}

func TestRunWaitsForADecisionFromAnotherTerminal(t *testing.T) {
	u := newUser(t, echo)
	file := u.write("one.json", oneNode(""))
	_, wait := u.start("", "run", file, "--input", "draft", "--approve-before", "a")
	u.mustRun("approvals", "approve", u.awaitApprovals(1)[0].ID, "--value-file", u.write("edit.txt", "better\n"))
	approved := wait()
	wantEqual(t, "the output", approved.stdout, "re: better\n")
	wantExit(t, approved, 0)

	_, wait = u.start("", "run", file, "--input", "x", "--approve-before", "a")
	id := u.awaitApprovals(1)[0].ID
	u.mustRun("approvals", "reject", id, "--note", "not today")
	r := wait()
	wantExit(t, r, exitFailed)
	wantContains(t, r.stderr, "not today")
	late := u.run("approvals", "approve", id)
	wantExit(t, late, exitFailed)
	wantContains(t, late.stderr, "already rejected")
}

func TestInterruptingRunCancelsIt(t *testing.T) {
	u := newUser(t, neverFinishes)
	process, wait := u.start("", "run", "parallel_council", "--input", "x")
	u.eventually("both branches have begun", func() bool { return len(u.model.Calls()) == 2 })
	_ = process.Signal(os.Interrupt)
	wantExit(t, wait(), exitInterrupted)
	wantEqual(t, "the run's status", query[api.Runs](u, "runs", "list").Runs[0].Status, api.RunCancelled)
}

func TestLookingAtAnInterruptedRunDoesNotResumeIt(t *testing.T) {
	u := newUser(t, neverFinishes)
	id := u.mustRun("run", u.write("one.json", oneNode("")), "--input", "x", "--detach")
	u.eventually("the call has begun", func() bool { return len(u.model.Calls()) == 1 })
	u.kill(u.status().PID)
	wantContains(t, u.mustRun("runs", "show", id), "interrupted")
	u.mustRun("runs", "cancel", id)
	wantEqual(t, "the run's status", u.show(id).Status, api.RunCancelled)
	wantEqual(t, "the owner's PID", u.status().PID, 0)
	wantEqual(t, "model calls", len(u.model.Calls()), 1)
}

func TestRestartDrainsAndPassesTheSettingsOn(t *testing.T) {
	released := make(chan struct{})
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"ok"}, Hold: released}
	})
	u.mustRun("restart", "--api-key", "sesame")
	before := u.status()
	a := u.agent()
	r := u.run("serve")
	wantExit(t, r, exitFailed)
	wantContains(t, r.stderr, "already running")
	finished := make(chan reply)
	go func() { finished <- a.call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`) }()
	u.eventually("the first call has begun", func() bool { return len(u.model.Calls()) == 1 })
	_, restarted := u.start("", "restart")
	u.eventually("the owner drains", func() bool { return strings.Contains(u.mustRun("logs"), "owner draining") })
	wantEqual(t, "the PID that answers while it drains", u.status().PID, before.PID)
	close(released)
	mustEqual(t, "the exit code of restart", restarted().code, 0)
	mustAt(t, receive(u, "the run ends", finished), "data.status", "completed")
	if u.status().PID == before.PID {
		t.Fatalf("got the old owner %d, want a new process", before.PID)
	}
	calls := u.model.Calls()
	mustEqual(t, "model calls", len(calls), 3)
	wantEqual(t, "the key after the restart", calls[2].Authorization, "Bearer sesame")

	// The key is not logged, and does not outlive a stop.
	u.mustRun("stop")
	wantEqual(t, "the owner's PID", u.status().PID, 0)
	wantAbsent(t, u.mustRun("logs"), "sesame")
	wantAt(t, a.call("graph_status", `{}`), "data.capabilities.api_key_configured", "false")
}

func TestANewerClientReplacesAnIdleOwnerAndOnlyAdvisesABusyOne(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	a.call("graph_list", `{}`)
	socket := u.status().Socket
	newer := mcp.Hello{Version: "99.0.0"}
	link, err := mcp.Dial(t.Context(), socket, op.Agent, newer)
	mustSucceed(t, err)
	if !strings.Contains(link.Notice, "mimir-tui restart") {
		t.Fatalf("got the notice %q, want advice to restart", link.Notice)
	}
	_ = link.Close()
	_ = a.Close()
	u.eventually("the client has gone", func() bool { return u.status().Clients == 0 })
	_, _ = mcp.Dial(t.Context(), socket, op.Agent, newer)
	u.eventually("the owner has made way", func() bool { return u.status().PID == 0 })
}

func TestSettingsComeFromFlagsThenVariablesThenTheFile(t *testing.T) {
	u := newUser(t, echo)
	u.write("config/mimir/config.toml",
		"\ufeff# mine\r\nmodel = 'file'\r\ndata_dir = \"~/"+strings.Repeat("long", 30)+"\"\r\n")
	model := func(args ...string) string { return query[api.Status](u, append(args, "status")...).Endpoint.Model }
	fromFile := model()
	u.env = append(u.env, "MIMIR_MODEL=variable")
	wantEqual(t, "the model from the file", fromFile, "file")
	wantEqual(t, "the model from the variable", model(), "variable")
	wantEqual(t, "the model from the flag", model("--model", "flag"), "flag")
	u.mustRun("restart")
	wantPrefix(t, u.status().DataDir, u.home+"/long")
	u.mustRun("stop")

	u.write("config/mimir/config.toml", "mdoel = 'x'\nconcurrency = 0\n")
	r := u.run("status", "--log-level", "loud")
	wantExit(t, r, exitUsage)
	wantContains(t, r.stderr, `did you mean "model"`)
	wantContains(t, r.stderr, "concurrency must be a whole number")
	wantContains(t, r.stderr, "--log-level must be debug")
	u.write("config/mimir/config.toml", "")
}

func TestACommandThatWaitsOnAPipeKeepsNobodyFromTheFolder(t *testing.T) {
	u := newUser(t, echo)
	input := u.write("long.txt", strings.Repeat("word ", 5000))
	id := query[api.RunDetail](u, "run", "parallel_council", "--input-file", input).ID
	export := u.command("runs", "export", id)
	bundle, _ := export.StdoutPipe()
	if err := export.Start(); err != nil {
		t.Fatal(err)
	}
	start := make([]byte, 1)
	_, _ = bundle.Read(start) // the rest is more than a pipe holds
	u.mustRun("memory", "save", "Meanwhile", "saved", "--project", "p")
	verify := u.command("runs", "verify", "-")
	verify.Stdin = io.MultiReader(bytes.NewReader(start), bundle)
	output, err := verify.CombinedOutput()
	wantNoError(t, err)
	wantNoError(t, export.Wait())
	wantContains(t, string(output), "verified")
}

func TestCtrlCEndsACommandThatReadsStdin(t *testing.T) {
	u := newUser(t, echo)
	save := u.command("memory", "save", "Title", "-")
	typed, _ := save.StdinPipe()
	if err := save.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = typed.Write(make([]byte, 1<<20)) // which returns only once it is reading
	ended := make(chan int, 1)
	go func() {
		_ = save.Wait()
		ended <- save.ProcessState.ExitCode()
	}()
	u.eventually("the command ends", func() bool {
		_ = save.Process.Signal(os.Interrupt)
		return len(ended) > 0
	})
	wantEqual(t, "the exit code", <-ended, exitInterrupted)
}
