package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
	"mimir/mcp"
)

func oneNode(config string) string {
	return `{"name":"one","entry":"a","nodes":[` + "\n" + `{"id":"a","type":"llm","config":{` + config + `}}]}`
}

func hangs(ctx context.Context, _ modeltest.Call) modeltest.Reply {
	return modeltest.Reply{Text: []string{"so far"}, Hold: ctx.Done(), Broken: true}
}

func TestRunPrintsItsResultAndTellsTheTruthInItsExitCode(t *testing.T) {
	u := newUser(t, echo)
	file, input := u.write("one.json", "\ufeff"+strings.ReplaceAll(oneNode(""), "\n", "\r\n")), u.write("in.txt", "two\r\nlines\r\n")
	for _, c := range []struct {
		args []string
		want result
	}{
		{[]string{"run", file, "--input-file", input}, result{"re: two\nlines\n", "✓ a", 0}},
		{[]string{"run", file, "--input", "x", "--model", "gone"}, result{"", "`ollama pull gone`", exitFailed}},
		{[]string{"run", file, "--input", "x", "--base-url", modeltest.DeadURL(t)}, result{"", "`ollama serve`", exitFailed}},
		{[]string{"run", u.write("bad.json", oneNode(`"timeout_ms":"soon"`))}, result{"", `bad.json:2: node "a": config.timeout_ms`, exitUsage}},
		{[]string{"run", "parallel_counil"}, result{"", `did you mean "parallel_council"`, exitUsage}},
		{[]string{"run", "absent.json"}, result{"", "no such file", exitUsage}},
		{[]string{"run", file, "--input", `{"a":}`}, result{"", "starts like JSON", exitUsage}},
		{[]string{"run", file, "--input-file", u.write("in.json", "// mine\n{}")}, result{"", "not valid JSON", exitUsage}},
		{[]string{"run", file, "--input-file", "-"}, result{"", "is empty", exitUsage}},
		{[]string{"run"}, result{"", "--help", exitUsage}},
		{[]string{"runs", "shwo"}, result{"", "unknown command", exitUsage}},
		{[]string{"runs", "show", "nope"}, result{"", "there is no run", exitFailed}},
		{nil, result{"", "needs a terminal", exitUsage}},
	} {
		if got := u.try(c.args...); got.stdout != c.want.stdout || got.code != c.want.code || !strings.Contains(got.stderr, c.want.stderr) {
			t.Errorf("%v: got %+v, want %+v", c.args, got, c.want)
		}
	}
	if status := u.status(); status.PID != 0 {
		t.Errorf("process %d was left running", status.PID)
	}
}

func TestRunWaitsForADecisionFromAnotherTerminal(t *testing.T) {
	u := newUser(t, echo)
	file := u.write("one.json", oneNode(""))
	_, wait := u.begin("", "run", file, "--input", "draft", "--approve-before", "a")
	u.do("approvals", "approve", u.pending(1)[0].ID, "--value-file", u.write("edit.txt", "better\n"))
	if r := wait(); r.stdout != "re: better\n" || r.code != 0 {
		t.Errorf("approved: %+v", r)
	}
	_, wait = u.begin("", "run", file, "--input", "x", "--approve-before", "a")
	id := u.pending(1)[0].ID
	u.do("approvals", "reject", id, "--note", "not today")
	if r := wait(); r.code != exitFailed || !strings.Contains(r.stderr, "not today") {
		t.Errorf("rejected: %+v", r)
	}
	if late := u.try("approvals", "approve", id); late.code != exitFailed || !strings.Contains(late.stderr, "already rejected") {
		t.Errorf("too late: %+v", late)
	}
}

func TestInterruptingRunCancelsIt(t *testing.T) {
	u := newUser(t, hangs)
	process, wait := u.begin("", "run", "parallel_council", "--input", "x")
	u.eventually("both branches have begun", func() bool { return len(u.model.Calls()) == 2 })
	_ = process.Signal(os.Interrupt)
	if r, runs := wait(), query[api.Runs](u, "runs", "list").Runs; r.code != exitInterrupted || runs[0].Status != api.RunCancelled {
		t.Errorf("%+v, %+v", r, runs)
	}
}

func TestLookingAtAnInterruptedRunDoesNotResumeIt(t *testing.T) {
	u := newUser(t, hangs)
	id := u.do("run", u.write("one.json", oneNode("")), "--input", "x", "--detach")
	u.eventually("the call has begun", func() bool { return len(u.model.Calls()) == 1 })
	u.kill(u.status().PID)
	if shown := u.do("runs", "show", id); !strings.Contains(shown, "interrupted") {
		t.Error(shown)
	}
	u.do("runs", "cancel", id)
	if u.show(id).Status != api.RunCancelled || u.status().PID != 0 || len(u.model.Calls()) != 1 {
		t.Errorf("%+v after %d calls", u.show(id), len(u.model.Calls()))
	}
}

func TestRestartDrainsAndPassesTheSettingsOn(t *testing.T) {
	released := make(chan struct{})
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"ok"}, Hold: released}
	})
	u.do("restart", "--api-key", "sesame")
	before, a := u.status(), u.agent()
	if r := u.try("serve"); r.code != exitFailed || !strings.Contains(r.stderr, "already running") {
		t.Errorf("a second serve: %+v", r)
	}
	finished := make(chan reply)
	go func() { finished <- a.call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`) }()
	u.eventually("the first call has begun", func() bool { return len(u.model.Calls()) == 1 })
	_, restarted := u.begin("", "restart")
	u.eventually("the owner drains", func() bool { return strings.Contains(u.do("logs"), "owner draining") })
	if u.status().PID != before.PID {
		t.Error("it does not answer while it drains")
	}
	close(released)
	if r, run := restarted(), <-finished; r.code != 0 || run.at("data.status") != "completed" || u.status().PID == before.PID {
		t.Fatalf("%+v, %v", r, run)
	}
	if calls := u.model.Calls(); len(calls) != 3 || calls[2].Authorization != "Bearer sesame" {
		t.Errorf("got %+v", calls)
	}
	if u.do("stop"); u.status().PID != 0 || strings.Contains(u.do("logs"), "sesame") {
		t.Error("it is still running, or it logged the key")
	}
	if a.call("graph_status", `{}`).at("data.capabilities.api_key_configured") != "false" {
		t.Error("the key outlived a stop")
	}
}

func TestANewerClientReplacesAnIdleOwnerAndOnlyAdvisesABusyOne(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	a.call("graph_list", `{}`)
	socket, newer := u.status().Socket, mcp.Hello{Version: "99.0.0"}
	link, err := mcp.Dial(t.Context(), socket, op.Agent, newer)
	if err != nil || !strings.Contains(link.Notice, "mimir-tui restart") {
		t.Fatalf("%+v, %v", link, err)
	}
	_, _ = link.Close(), a.Close()
	u.eventually("the client has gone", func() bool { return u.status().Clients == 0 })
	_, _ = mcp.Dial(t.Context(), socket, op.Agent, newer)
	u.eventually("the owner has made way", func() bool { return u.status().PID == 0 })
}

func TestSettingsComeFromFlagsThenVariablesThenTheFile(t *testing.T) {
	u := newUser(t, echo)
	u.write("config/mimir/config.toml", "\ufeff# mine\r\nmodel = 'file'\r\ndata_dir = \"~/"+strings.Repeat("long", 30)+"\"\r\n")
	model := func(args ...string) string { return query[api.Status](u, append(args, "status")...).Endpoint.Model }
	fromFile := model()
	u.env = append(u.env, "MIMIR_MODEL=variable")
	if got := fromFile + " " + model() + " " + model("--model", "flag"); got != "file variable flag" {
		t.Error(got)
	}
	if u.do("restart"); !strings.HasPrefix(u.status().DataDir, u.home+"/long") {
		t.Errorf("got %+v", u.status())
	}
	u.do("stop")

	u.write("config/mimir/config.toml", "mdoel = 'x'\nconcurrency = 0\n")
	r := u.try("status", "--log-level", "loud")
	for _, want := range []string{`did you mean "model"`, "concurrency must be a whole number", "--log-level must be debug"} {
		if r.code != exitUsage || !strings.Contains(r.stderr, want) {
			t.Errorf("want %q in %+v", want, r)
		}
	}
	u.write("config/mimir/config.toml", "")
}

func TestACommandThatWaitsOnAPipeKeepsNobodyFromTheFolder(t *testing.T) {
	u := newUser(t, echo)
	id := query[api.RunDetail](u, "run", "parallel_council", "--input-file", u.write("long.txt", strings.Repeat("word ", 5000))).ID
	export := u.command("runs", "export", id)
	bundle, _ := export.StdoutPipe()
	if err := export.Start(); err != nil {
		t.Fatal(err)
	}
	start := make([]byte, 1)
	_, _ = bundle.Read(start) // the rest is more than a pipe holds
	u.do("memory", "save", "Meanwhile", "saved", "--project", "p")
	verify := u.command("runs", "verify", "-")
	verify.Stdin = io.MultiReader(bytes.NewReader(start), bundle)
	if said, err := verify.CombinedOutput(); errors.Join(err, export.Wait()) != nil || !strings.Contains(string(said), "verified") {
		t.Errorf("%v: %s", err, said)
	}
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
	go func() { _ = save.Wait(); ended <- save.ProcessState.ExitCode() }()
	u.eventually("it ends", func() bool { _ = save.Process.Signal(os.Interrupt); return len(ended) > 0 })
	if code := <-ended; code != exitInterrupted {
		t.Errorf("it exited with %d", code)
	}
}
