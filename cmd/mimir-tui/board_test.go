package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// hookedSession is a session of Claude Code or Codex, of which there are only the hooks.
type hookedSession struct {
	*user
	agent, id, project string
}

func (u *user) newSession(agent string, number int) hookedSession {
	u.write("shop/.git/HEAD", "ref: refs/heads/main\n")
	id := fmt.Sprintf("%08d-7c11-7e0b-9d55-3b1c2a4f6e80", number)
	return hookedSession{user: u, agent: agent, id: id, project: "shop"}
}

// input returns what the agent sends to a hook. The members are pairs of a name and a value.
func (s hookedSession) input(event string, members ...any) string {
	input := map[string]any{"hook_event_name": event, "session_id": s.id, "cwd": s.home + "/" + s.project}
	for pair := range slices.Chunk(members, 2) {
		input[pair[0].(string)] = pair[1]
	}
	return string(jsonval.Encode(input))
}

// startHook starts a hook, and returns the function that waits for it.
func (s hookedSession) startHook(event string, members ...any) func() result {
	_, wait := s.start(s.input(event, members...), "hook", s.agent)
	return wait
}

func (s hookedSession) hook(event string, members ...any) {
	s.Helper()
	wantEqual(s, "the outcome of "+event, s.startHook(event, members...)(), result{})
}

func (s hookedSession) prompt(text string) { s.hook("UserPromptSubmit", "prompt", text) }
func (s hookedSession) reply(text string)  { s.hook("Stop", "last_assistant_message", text) }

func (s hookedSession) toolHook(event, command string, members ...any) func() result {
	call := []any{"tool_name", "Bash", "tool_input", map[string]string{"command": command}}
	return s.startHook(event, append(call, members...)...)
}

func (s hookedSession) call(command string) {
	s.toolHook("PreToolUse", command, "tool_use_id", command)()
}

func (s hookedSession) result(command, output string) {
	s.toolHook("PostToolUse", command, "tool_use_id", command, "tool_response", map[string]string{"stdout": output})()
}

func (s hookedSession) listed() api.Session {
	return query[api.SessionDetail](s.user, "sessions", "show", s.id).Session
}

// waitInOrder waits until each part is on the screen, after the part before it.
func (t *terminal) waitInOrder(parts ...string) {
	t.Helper()
	t.eventually("the screen shows in order "+strings.Join(parts, ", "), func() bool {
		return containsInOrder(t.text(), parts...)
	})
}

func TestTheBoardPutsFirstWhoeverNeedsYou(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(140, 30)
	working := u.newSession("codex", 1)
	working.prompt("Rewrite the install page")
	working.call("wc -l install.md")
	finished := u.newSession("codex", 2)
	finished.prompt("Add discount codes")
	finished.reply("7 or 30 days?")
	c.waitFor("codex, your turn: Add discount codes")
	failed := u.newSession("claude-code", 3)
	failed.prompt("Find the flaky test")
	failed.hook("StopFailure", "error", "billing_error", "last_assistant_message", "Credit balance is too low")
	blocked := u.newSession("claude-code", 4)
	blocked.prompt("Move login to tokens")
	blocked.call("ls")
	blocked.result("ls", "login.go\x1b]0;planted\a")
	asked := blocked.toolHook("PermissionRequest", "make test T=auth")

	c.waitFor("[1 Runs]", "1 needs you", "1 failed", "1 your turn", "1 working")
	c.press("4")
	c.waitInOrder(
		"▸◆ needs you", "claude", "shop main", "Move login to tokens", "make test T=auth",
		"✗ failed", "Find the flaky test", "Credit balance is too low",
		"◇ your turn", "codex", "Add discount codes", "7 or 30 days?",
		"● working", "Rewrite the install page", "wc -l install.md",
		"[Conversation]", "Move login to tokens", "Bash ls", "login.go", "Needs you: make test T=auth")
	wantAbsent(t, c.written(), "\x1b]0;planted")
	u.eventually("the title counts them", func() bool {
		return strings.Contains(c.written(), "\x1b]2;(1) mimir needs you, 1 failed, 1 your turn\a")
	})

	c.press("a", "[2 Approvals (1)]", "Move login to tokens", "If approved")
	c.pressUntil("a", "approved Bash")
	wantContains(t, asked().stdout, `"allow"`)
	c.press("4", "2 working")
	c.press("e", "Name claude-code")
	c.press("Login\r", "The session is named Login.")
	blocked.reply("All green")
	c.waitInOrder("✗ failed", "▸◇ your turn", "Login", "All green", "◇ your turn", "[Conversation]", "All green")

	for s, want := range map[hookedSession]api.Activity{working: "working", finished: "your_turn", failed: "failed"} {
		wantEqual(t, s.id+"'s activity", s.listed().Activity, want)
	}
}

func TestTheEndOfATurnAndAFailureRingAndRunTheUsersCommand(t *testing.T) {
	u := newUser(t, echo)
	u.write("config/mimir/config.toml", `notify = 'echo "$NOTIFY_EVENT|$SESSION_ID|$APPROVAL_SUMMARY" >> ~/told'`)
	c := u.console(80, 24)
	c.press("4", "No agent has had a session")
	bellsBefore := c.bells()
	s := u.newSession("claude-code", 1)
	s.hook("SessionStart")
	s.prompt("Fix it")
	s.reply("$(touch ~/planted)")
	s.reply("$(touch ~/planted)")
	c.waitFor("1 your turn")
	want := "your_turn|" + s.id + "|your turn: Fix it · $(touch ~/planted)\n"
	u.eventually("the turn's end is told", func() bool { return u.read("told") == want })

	s.prompt("Again")
	s.hook("StopFailure", "error", "rate_limit")
	c.waitFor("1 failed")
	want += "failed|" + s.id + "|failed: Fix it · rate_limit\n"
	u.eventually("the failure is told", func() bool { return u.read("told") == want })
	wantEqual(t, "bells", c.bells(), bellsBefore+2)
}

func TestNoInputFailsAHook(t *testing.T) {
	u := newUser(t, echo)
	s := u.newSession("", 1)
	for _, agent := range []string{"claude-code", "codex", "gemini", "opencode"} {
		for _, input := range []string{
			"", "null", "[]", "{}", "{", "\xff\xfe", strings.Repeat("[", 100_000),
			s.input("AnEventOfTheFuture"),
			s.input("UserPromptSubmit", "prompt", 7, "new_member", []int{1}),
			s.input("UserPromptSubmit", "session_id", nil),
			s.input("PermissionRequest", "tool_name", "Bash", "tool_input", "ls"),
			s.input("PostToolUse", "tool_response", strings.Repeat("x", 9<<20)),
		} {
			_, wait := u.start(input, "hook", agent)
			got := wait()
			if got.code != 0 || got.stdout != "" {
				t.Errorf("%s with %.80q: got %+v, want exit code 0 and no reply", agent, input, got)
			}
		}
	}
}

func TestEventsReachTheBoardAfterMimirWasStoppedOrFrozen(t *testing.T) {
	u := newUser(t, echo)
	s := u.newSession("claude-code", 1)
	s.prompt("Fix it")
	u.mustRun("stop")
	s.call("make first")
	s.result("make first", "ok")
	wantEqual(t, "the PID of an owner that a tool's hook started", u.status().PID, 0)

	u.mustRun("restart")
	owner := u.status().PID
	mustSucceed(t, syscall.Kill(owner, syscall.SIGSTOP))
	s.call("make second")
	s.reply("Done")
	mustSucceed(t, syscall.Kill(owner, syscall.SIGCONT))
	u.eventually("the turn has ended", func() bool { return s.listed().Activity == api.ActivityYourTurn })
	u.eventually("the spool is empty", func() bool {
		waiting, _ := os.ReadDir(u.home + "/data/mimir/spool")
		return len(waiting) == 0
	})
	shown := u.mustRun("sessions", "show", s.id)
	wantInOrder(t, shown, "Fix it", "make first", "ok", "make second", "Done")
	wantEqual(t, "copies of the second call", strings.Count(shown, "make second"), 1)
}

func TestClaudeCodeWorksOnWhileItsBackgroundAgentsDo(t *testing.T) {
	u := newUser(t, echo)
	s := u.newSession("claude-code", 1)
	for task, want := range map[string]api.Activity{
		"subagent running":   api.ActivityWorking,
		"workflow running":   api.ActivityWorking,
		"subagent completed": api.ActivityYourTurn,
		"shell running":      api.ActivityYourTurn, // it may be a server, which never ends
	} {
		kind, status, _ := strings.Cut(task, " ")
		s.prompt("Start a " + task)
		s.hook("Stop", "last_assistant_message", task, "background_tasks", []object{{"type": kind, "status": status}})
		wantEqual(t, "the activity with a "+task, s.listed().Activity, want)
		wantEqual(t, "the last reply", s.listed().Last, task)
	}
}

func TestWithNoTmuxEachActionSaysWhatToDo(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "TMUX_TMPDIR="+u.home)
	s := u.newSession("claude-code", 1)
	s.prompt("Fix it")
	u.folder = u.home + "/shop"
	wantRefusal := func(advice string, args ...string) {
		t.Helper()
		got := u.run(append([]string{"sessions"}, args...)...)
		wantExit(t, got, exitFailed)
		wantContains(t, got.stderr, advice)
	}
	resume := "cd " + u.folder + " && claude --resume " + s.id
	wantRefusal(resume, "go", s.id)
	wantRefusal("type the message in its own window", "send", s.id, "Go on")
	wantRefusal("press Escape in its own window", "interrupt", s.id)
	wantRefusal(`run: cd `+u.folder+` && codex ' Say '\''hi'\'''`, "start", "codex", "Say 'hi'")
	s.hook("SessionEnd")
	wantRefusal("run: "+resume, "reopen", s.id)
	wantRefusal("reopen it first", "send", s.id, "Go on")
}

func TestAHandOverKeepsTheSessionsWordsOffTheCommandLine(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "TMUX_TMPDIR="+u.home)
	first := u.newSession("claude-code", 1)
	first.prompt("Ship the quince")

	refusal := u.run("sessions", "continue", first.id, "--in", "claude-code").stderr
	_, command, _ := strings.Cut(refusal, " && claude ")
	wantContains(t, command, first.id)
	wantAbsent(t, command, "quince")

	next := u.newSession("claude-code", 2)
	reply := next.startHook("UserPromptSubmit", "prompt", strings.Trim(command, "'\n"))().stdout
	wantInOrder(t, reply, "additionalContext", "Recovery brief", "Ship the quince")
	shown := query[api.SessionDetail](u, "sessions", "show", next.id)
	wantEqual(t, "the session that it continues", shown.Continues, first.id)
	wantEqual(t, "its title", shown.Title, "Continue: Ship the quince")
}

func TestRulesAreAddedTestedAndSuggested(t *testing.T) {
	u := newUser(t, echo)
	s := u.newSession("claude-code", 1)
	u.folder = u.home + "/shop"
	wantContains(t, u.mustRun("rules", "add", "make test *"), "Rule 1: allow run make test *, in "+u.folder)
	u.mustRun("rules", "add", "--deny", "--everywhere", "git push *")
	wantInOrder(t, u.mustRun("rules", "test", "make test 2>&1"), "allow\n", "rule 1")
	wantInOrder(t, u.mustRun("rules", "test", "make test && git push"), "deny\n", "rule 2")
	wantInOrder(t, u.mustRun("rules", "test", "make test 'open"), "ask\n", "a syntax error")
	wantInOrder(t, u.mustRun("rules", "test", "ls"), "ask\n", "no rule allows ls")
	wantExit(t, u.run("rules", "add", "go", "test", "README.md"), exitUsage)

	wantContains(t, u.mustRun("rules", "starter"), "Nothing was changed")
	c := u.console(100, 30)
	wantContains(t, s.toolHook("PermissionRequest", "make test T=auth 2>&1")().stdout, `"allow"`)
	wantContains(t, s.toolHook("PermissionRequest", "git push -f")().stdout, "A standing rule denies it")
	for _, folder := range []string{"a", "b", "c"} {
		asked := s.toolHook("PermissionRequest", "go vet ./"+folder)
		u.mustRun("approvals", "approve", u.awaitApprovals(1)[0].ID)
		asked()
	}

	c.press("R", "offer run go vet *", "You approved this 3 times", "offer read-only commands")
	c.pressUntil("a", "Always allow this?")
	c.pressUntil("y", "added the rule")
	c.press("G", "off until you accept it")
	c.pressUntil("a", "Allow the starter set")
	c.pressUntil("y", "added the starter set")
	wantContains(t, s.toolHook("PermissionRequest", "go vet ./... | head -5")().stdout, `"allow"`)
}

func TestWhoeverNeedsYouIsNotScrolledOutOfSight(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(80, 15)
	for i := range 6 {
		u.newSession("claude-code", i).prompt(fmt.Sprint("Task ", i))
	}
	c.waitFor("6 working")
	c.press("4", "1 of 6")
	c.press("jjjj", "5 of 6")
	u.newSession("claude-code", 0).toolHook("PermissionRequest", "make test")
	c.waitFor("▸◆ needs you")
}
