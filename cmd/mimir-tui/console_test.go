package main

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

const escape = "\x1b"

func TestANewUserPullsAModelAndDryRunsTheSample(t *testing.T) {
	u := newUser(t, echo)
	u.model.SetModels()
	c := u.console(80, 24)
	c.waitFor("No model yet", "Pull a model")
	c.press("P", api.StarterModel, "enter pull")
	c.press("\r", "Found "+api.StarterModel)
	c.press("s", "needs you (dry run)", "Approvals (1)", "├ ✓ analyst_0", "└ ✓ analyst_2")
	c.press("2", "Go on to synthesize", "If approved: synthesize", "If rejected: the run fails")
	c.pressUntil("a", "by console")
	c.press("o", "completed (dry run)", "reply of synthesize")
	c.press("q")
	c.awaitExit()
	wantEqual(t, "the owner's PID", u.status().PID, 0)
	wantEqual(t, "model calls", len(u.model.Calls()), 0)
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
	c.waitFor("paused by the operator", "✓ plan", "2 tok")
	c.press("c", "Cancel plan_critique_refine?")
	c.press("y", "cancelled ·")
	c.pressUntil("r", "fork of run-", "✓ refine", "reused")
	wantEqual(t, "model calls", len(u.model.Calls()), 3)
}

func TestAnAttachedConsoleEditsOneApprovalAndRejectsAnother(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "EDITOR="+u.write("editor", "#!/bin/sh\necho \"$1\" >> \"$2\"\n")+" ' and more'")
	id := u.mustRun("run", "testdata/gates.json", "--input", "draft", "--detach")
	u.awaitApprovals(2)
	c := u.console(80, 24)
	c.press("2", "Approvals (2)]")
	c.press("/left\r", "Left ‹U+001B›[2J‹U+202E›?")
	c.pressUntil("e", "Approve left with this value?", "draft and more")
	c.press("y", "Approvals (1)]", "Approved as edited")
	c.press(escape, "your note goes to sorry")
	c.pressUntil("d", "Reject right")
	c.press("a bad idea\r", "by console", "a bad idea")
	u.eventually("the run completes", func() bool { return u.show(id).Status == api.RunCompleted })
	wantModelCalls(u, "send draft and more", 1)
	wantModelCalls(u, "sorry a bad idea", 1)
}

func TestPastedTextApprovesNothing(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("run", "parallel_council", "--input", "x", "--approve-before", "fanout", "--detach")
	c := u.console(80, 24)
	c.press("2", "If approved")
	c.pressUntil("d", "Reject approve_fanout") // so the approval has been shown long enough
	c.press(escape, "a approve")
	c.press("\x1b[200~a\x1b[201~"+"aaaaa?", "Keys")
	u.awaitApprovals(1)
}

func TestTheModelPickerSavesItsChoiceAndKeepsTheFile(t *testing.T) {
	u := newUser(t, echo)
	u.model.SetModels("large", "small")
	u.write("config/mimir/config.toml", "# mine\nmodel = 'small' # for now\ntheme = 'dark'\n")
	c := u.console(80, 24)
	c.press("m", "large")
	c.press("lar\r", "large ●", "saved")
	wantFile(u, "config/mimir/config.toml", "# mine\nmodel = \"large\" # for now\ntheme = 'dark'\n")
}

func TestQuittingWithAClientCarriesOnInTheBackground(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(80, 24)
	a := u.agent()
	id := a.call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"judge"}`).at("run_id")
	c.waitFor("1 client", "needs you")
	c.press("q", "carry on in the background")
	c.press("b")
	c.awaitExit()
	wantEqual(t, "the owner's command", u.status().Command, "background")
	wantAt(t, a.call("graph_run_get", `{"run_id":%q}`, id), "data.status", "paused")
}

func TestTheConsoleOutlivesAStopAndARestart(t *testing.T) {
	var calls atomic.Int32
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Say(strings.Repeat("z", int(calls.Add(1))))
	})
	c := u.console(80, 24)
	u.mustRun("stop")
	c.waitFor("Mimir has stopped")
	c.press("S", "running again")
	u.mustRun("restart")
	u.mustRun("run", "plan_critique_refine", "--input", "x")
	c.waitFor("completed", "zzz")
}
