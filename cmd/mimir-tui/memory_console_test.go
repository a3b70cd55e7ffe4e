package main

import (
	"context"
	"fmt"
	"os"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

func TestMemoryIsSearchedEditedDeletedAndRedactedInTheConsole(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("memory", "import", engramDatabase)
	editor := u.write("editor", "#!/bin/sh\nprintf '# JWT\\n\\nNow **opaque** ones.\\033[2J' > \"$1\"")
	u.env = append(u.env, "EDITOR="+editor)
	c := u.console(120, 40)
	c.press("3/why did we choose JW", "▸ Login uses short-lived JWTs", "architecture/auth-model", "Around it")
	c.press("\r", "e edit")
	c.pressUntil("e", "Now opaque ones.", "revision 2 ·", "Replaced cookie sessions")
	c.press(escape, "Release checklist")
	c.press("|project lantern\r", "lantern-ui", "─ 11 ╮")
	c.press("  ", "2 marked")
	c.press("^", "pinned 2 records", "★")
	c.press("Ad", "deleted 11 records", "Nothing matches")
	c.press("u", "restored 11 records", "─ 11 ╮")
	c.press("Xharbour kiosks\r", "Erase it from 1 place?", "revision 2 of #1", "because the [REDACTED]", "backups")
	c.pressUntil("y", "erased from 1 place")
	c.press("/release checklist\r", "★Release checklist", "x redact")
	c.pressUntil("x", "note #25", "removed, with its revisions")
	c.pressUntil("y", "erased from 1 place")
	c.press("L", "Redactions", "note #25")
	if files := append(u.filesHolding("harbour kiosks"), u.filesHolding("tag the build")...); files != nil {
		t.Errorf("got the redacted text in %v, want it nowhere", files)
	}
}

func TestASessionIsBriefedCopiedAndReopenedInTheConsole(t *testing.T) {
	u := newUser(t, echo)
	u.write("bin/pi", "#!/bin/sh\necho \"$PWD $*\" > \"$HOME/reopened\"")
	u.env = append(u.env, "PATH="+u.home+"/bin:"+os.Getenv("PATH"), "TMUX_TMPDIR="+u.home)
	p := u.serve()
	gone := u.command("--version")
	_ = gone.Run()
	p.expect(fmt.Sprintf(`POST /sessions {"id":"s","directory":%q,"agent":"pi","agent_ref":"/a b/s.jsonl","pid":%d}`,
		u.home+"/bin", gone.Process.Pid), 201)
	p.expect(`POST /sessions/s/summaries {"summary":"## Goal\nShip it"}`, 201)
	p.expect(`POST /prompts {"session_id":"s","content":"and then the docs"}`, 201)
	c := u.console(100, 30)
	c.press("4", "ended pi bin", "summary", "Ship it", "and then the docs")
	c.press("b", "abandoned", "Recovery brief", "Asked since")
	c.press("Y", "to the terminal's clipboard")
	wantEqual(t, "the clipboard", c.clipboard(), u.mustRun("sessions", "recover", "s")+"\n")
	c.press("r", "pi --session '/a b/s.jsonl'")
	c.press("y")
	u.eventually("Pi was run in the session's folder", func() bool {
		return u.read("reopened") == u.home+"/bin --session /a b/s.jsonl\n"
	})
}

func TestARunThatKeepsCrashingIsResumedFromSessions(t *testing.T) {
	released := make(chan struct{})
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"done"}, Hold: released}
	})
	a := u.agent()
	a.call("graph_run_start", `{"graph_id":"plan_critique_refine","input":"x"}`)
	_ = a.Close()
	for crashes := 1; crashes <= 3; crashes++ {
		u.eventually("the model is called again", func() bool { return len(u.model.Calls()) == crashes })
		u.kill(u.status().PID)
		interrupted := query[api.Sessions](u, "sessions", "list").Interrupted
		mustEqual(t, "interrupted runs with no owner", len(interrupted), 1)
		wantEqual(t, "the run's status", interrupted[0].Status, api.RunInterrupted)
		u.mustRun("restart")
	}
	close(released)
	c := u.console(100, 30)
	c.press("4", "Sessions (1)]", "interrupted three times")
	c.pressUntil("p", "it went on, and completed")
}

func TestARedactionReachesTheRunThatIsOnShow(t *testing.T) {
	u := newUser(t, echo)
	spec := u.write("one.json", `{"name":"one","entry":"a","nodes":[{"id":"a","type":"llm"}]}`)
	u.mustRun("run", spec, "--input", "the code is swordfish")
	c := u.console(100, 30)
	c.press("1", "the code is swordfish")
	u.mustRun("memory", "redact", "swordfish", "--yes")
	c.press("", "the code is [REDACTED]")
}

func TestTheRedactionPreviewLetsTheOperatorAllowTheTextAgain(t *testing.T) {
	u := newUser(t, echo)
	p := u.serve()
	save := func(title string) string {
		const request = `POST /observations {"session_id":"s","title":%q,"content":"swordfish and marrowgate"}`
		id := p.expect(fmt.Sprintf(request, title), 201).at("id")
		return p.expect("GET /observations/"+id, 200).at("content")
	}
	save("Before")
	c := u.console(80, 24)
	c.press("3", "Before")
	c.press("Xswordfish\r", "Erase it from 1 place?", "keeps this text out of", "o erase only")
	c.pressUntil("o", "erased from 1 place")
	c.press("Xmarrowgate\r", "Erase it from 1 place?")
	c.pressUntil("y", "erased from 1 place")
	c.waitFor("[REDACTED] and [REDACTED]")
	if got, want := save("After"), "swordfish and [REDACTED]"; got != want {
		t.Errorf("a later note: got %q, want %q", got, want)
	}
}
