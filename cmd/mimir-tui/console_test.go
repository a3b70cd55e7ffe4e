package main

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

const escape = "\x1b"

func TestANewUserPullsAModelAndRehearsesTheSample(t *testing.T) {
	u := newUser(t, echo)
	u.model.SetModels()
	c := u.console(80, 24)
	c.see("No model yet", "Pull a model")
	c.press("P", api.StarterModel, "enter pull")
	c.press("\r", "Found "+api.StarterModel)
	c.press("s", "needs you (dry run)", "Approvals (1)", "├ ✓ analyst_0", "└ ✓ analyst_2")
	c.press("2", "Go on to synthesize", "If approved: synthesize", "If rejected: the run fails")
	c.insist("a", "by console")
	c.press("o", "completed (dry run)", "reply of synthesize")
	c.press("q")
	if c.awaitExit(); u.status().PID != 0 || len(u.model.Calls()) > 0 {
		t.Error("something is still running, or the model was called")
	}
}

func TestARunIsStartedWatchedPausedAndCancelled(t *testing.T) {
	released := make(chan struct{})
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"first \x1b[2J\x1b]0;title\a", "words"}, Hold: released}
	})
	c := u.console(160, 48)
	c.press("n", "a file…")
	c.press("file", "A JSON or YAML file")
	c.press("\r", "Path of the spec")
	c.press(u.write("bad.json", oneNode(`"retry":1`))+"\r", "config.retry")
	c.press(escape, "n new run")
	c.press("n", "a file…")
	c.press("critique\r", "Run plan_critique_refine")
	c.press("a quick plan\r", "running", "● plan", "○ critique", "first words▌")
	c.press("]", "[Prompt]", "a quick plan")
	c.press("]]", "[State]", `"__input__": "a quick plan"`)
	c.press("]", "[Events]", "NodeStart")
	c.press("p", "pausing")
	close(released)
	c.see("paused by the operator", "✓ plan", "2 tok")
	c.press("c", "Cancel plan_critique_refine?")
	c.press("y", "cancelled ·")
	c.insist("r", "fork of run-", "✓ refine", "reused")
	if len(u.model.Calls()) != 3 {
		t.Errorf("the model was called %d times", len(u.model.Calls()))
	}
}

func TestAnAttachedConsoleEditsOneApprovalAndRejectsAnother(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "EDITOR="+u.write("editor", "#!/bin/sh\necho \"$1\" >> \"$2\"\n")+" ' and more'")
	id := u.do("run", "testdata/gates.json", "--input", "draft", "--detach")
	u.pending(2)
	c := u.console(80, 24)
	c.press("2", "Approvals](2)")
	c.press("/left\r", "Left ‹U+001B›[2J‹U+202E›?")
	c.insist("e", "Approve left with this value?", "draft and more")
	c.press("a", "Approvals](1)", "Approved as edited")
	c.press(escape, "your note goes to sorry")
	c.insist("d", "Reject right")
	c.press("a bad idea\r", "by console", "a bad idea")
	u.eventually("the run completes", func() bool { return u.show(id).Status == api.RunCompleted })
	if u.model.Count("send draft and more") != 1 || u.model.Count("sorry a bad idea") != 1 {
		t.Errorf("got %+v", u.model.Calls())
	}
}

func TestPastedTextApprovesNothing(t *testing.T) {
	u := newUser(t, echo)
	u.do("run", "parallel_council", "--input", "x", "--approve-before", "fanout", "--detach")
	c := u.console(80, 24)
	c.press("2", "If approved")
	c.insist("d", "Reject approve_fanout") // so the approval has been on show long enough
	c.press(escape, "a approve")
	c.press("\x1b[200~a\x1b[201~"+"aaaaa?", "Keys")
	u.pending(1)
}

func TestTheModelPickerSavesItsChoiceAndKeepsTheFile(t *testing.T) {
	u := newUser(t, echo)
	u.model.SetModels("large", "small")
	file := u.write("config/mimir/config.toml", "# mine\nmodel = 'small' # for now\ntheme = 'dark'\n")
	c := u.console(80, 24)
	c.press("m", "large")
	c.press("lar\r", "large ●", "saved")
	if saved, _ := os.ReadFile(file); string(saved) != "# mine\nmodel = \"large\" # for now\ntheme = 'dark'\n" {
		t.Errorf("got %q", saved)
	}
}

func TestQuittingWithAClientCarriesOnInTheBackground(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(80, 24)
	a := u.agent()
	id := a.call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"judge"}`).at("run_id")
	c.see("1 client", "needs you")
	c.press("q", "carry on in the background")
	c.press("b")
	if c.awaitExit(); u.status().Command != "background" || a.call("graph_run_get", `{"run_id":%q}`, id).at("data.status") != "paused" {
		t.Errorf("got %+v", u.status())
	}
}

func TestTheConsoleOutlivesAStopAndARestart(t *testing.T) {
	var calls atomic.Int32
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Say(strings.Repeat("z", int(calls.Add(1))))
	})
	c := u.console(80, 24)
	u.do("stop")
	c.see("Mimir has stopped")
	c.press("S", "running again")
	u.do("restart")
	u.do("run", "plan_critique_refine", "--input", "x")
	c.see("completed", "zzz")
}
