package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestMarkAllThenApproveLeavesTheHistoryOut(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	for i := range 5 {
		a.callText("ask_operator", `{"question":"Order %d?","timeout_ms":0}`, i)
	}
	u.mustRun("approvals", "reject", u.awaitApprovals(5)[0].ID)
	c := u.console(80, 24)
	c.press("2", "Approvals (4)]")
	c.press("A", "4 marked")
	u.mustRun("approvals", "reject", u.awaitApprovals(4)[0].ID)
	c.waitFor("Approvals (3)]")
	c.press("a", "Approve 3 approvals?")
	c.pressUntil("y", "approved 3 approvals")
}

func TestMarkAllThenDeleteLeavesTheTemplatesOut(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("graphs", "create", reviewFile)
	c := u.console(80, 24)
	c.press("6", "parallel_council")
	c.press("Ad", "Delete 1 graph?")
}

func TestPromptCaptureIsSwitchedAfterAQuestionAndShown(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("memory", "save", "Pool", "It is 20.", "--project", "shop")
	c := u.console(80, 24)
	c.press("3", "It is 20.")
	c.pressUntil("\x0b", "Stop keeping the prompts of shop?")
	if got := u.mustRun("memory", "projects"); strings.Contains(got, "capture is off") {
		t.Errorf("got %q before the answer, want capture on", got)
	}
	c.pressUntil("y", "prompts off: shop")
	c.pressUntil("\x0b", "Keep the prompts of shop again?")
	c.pressUntil("y", "kept from now on")
	c.eventually("the notice is gone", func() bool { return !c.shows("prompts off") })
}

func TestACopyIsOneSequenceInTmux(t *testing.T) {
	u := newUser(t, echo)
	text := strings.Repeat("word ", 100) + "end"
	u.mustRun("memory", "save", "Long", text, "--project", "shop")
	u.env = append(u.env, "TERM=screen-256color", "TMUX=/tmp/tmux,1,0")
	c := u.console(80, 24)
	c.press("3", "word word")
	c.press("Y", "clipboard")
	if got := c.clipboard(); got != text {
		t.Errorf("copied %q, want %q", got, text)
	}
}

func TestARussianLayoutMovesAndChangesNothing(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("memory", "save", "Older", "About herons.", "--project", "p")
	u.mustRun("memory", "save", "Newer", "About otters.", "--project", "p")
	c := u.console(80, 24)
	c.press("3", "About otters.")
	c.press("о", "About herons.")
	c.press("в", "в is not a key here") // in the place of d
	c.press("ξ", "ξ is not a key here")
	c.press("/цапля", "/цапля")
}

// consoleInShell starts the console as a job of a shell, which says when it has stopped and continues it on enter.
func (u *user) consoleInShell() *terminal {
	command := u.command()
	command.Args = []string{"bash", "-mc", `"$0"; echo "the shell is back"; read -r; fg`, command.Path}
	command.Path, command.Err = exec.LookPath("bash")
	c := u.attach(command, 80, 24)
	c.waitFor("1 Runs")
	return c
}

func TestASuspendedConsoleKeepsNobodyWaiting(t *testing.T) {
	u := newUser(t, echo)
	c := u.consoleInShell()
	c.press("\x1a", "the shell is back")
	u.mustRun("memory", "save", "Meanwhile", "It was saved.", "--project", "p")
	c.press("\r", "1 Runs")
	c.press("3", "It was saved.")
	u.eventually("the console runs the engine again", func() bool { return u.status().Command == "console" })
}

func TestASuspendedConsoleHandsItsAgentsOver(t *testing.T) {
	u := newUser(t, echo)
	c := u.consoleInShell()
	a := u.agent()
	c.waitFor("1 client")
	c.press("\x1a", "the shell is back")
	a.callText("ask_operator", `{"question":"Still there?","timeout_ms":0}`)
	c.press("\r", "Approvals (1)")
	c.press("q")
	c.awaitExit()
}

func TestAConsoleWithNoShellDoesNotSuspend(t *testing.T) {
	c := newUser(t, echo).console(80, 24)
	c.press("\x1a", "no shell started this console")
	c.press("3", "[3 Memory]")
}
