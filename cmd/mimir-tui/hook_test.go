package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

const agentSession = "0195f3a2-7c11-7e0b-9d55-3b1c2a4f6e80"

// startHook starts a hook as an agent would, and returns the function that waits for its reply.
func (u *user) startHook(agent, event, members string, flags ...string) (*os.Process, func() string) {
	const format = `{"session_id":%q,"transcript_path":null,"cwd":%q,"permission_mode":"default","hook_event_name":%q%s}`
	input := fmt.Sprintf(format, agentSession, u.home+"/shop", event, members)
	u.write("shop/.git/config", "")
	process, wait := u.start(input, append([]string{"hook", agent}, flags...)...)
	return process, func() string {
		u.Helper()
		r := wait()
		if r.code != 0 {
			u.Errorf("a hook: got %+v, want exit code 0", r)
		}
		return strings.TrimSpace(r.stdout)
	}
}

// askPermission has an agent ask for permission to use a tool, and returns the function that waits for the reply.
func (u *user) askPermission(agent, tool, input string) func() string {
	_, reply := u.startHook(agent, "PermissionRequest", fmt.Sprintf(`,"tool_name":%q,"tool_input":%s`, tool, input))
	return reply
}

// askToRun has an agent ask to run a command, and returns the function that waits for the reply.
func (u *user) askToRun(agent, command string) func() string {
	return u.askPermission(agent, "Bash", fmt.Sprintf(`{"command":%s}`, jsonval.Encode(command)))
}

// decisionReply returns a hook's reply that carries a decision.
func decisionReply(decision string) string {
	return `{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":` + decision + `}}`
}

func TestAHookStepsAsideUnlessSomebodyIsAtTheConsole(t *testing.T) {
	u := newUser(t, echo)
	wantNoDecision := func(when string, reply func() string) {
		t.Helper()
		wantEqual(t, when+", the hook's reply", reply(), "")
	}
	endTurn := func() {
		_, ended := u.startHook("codex", "Stop", "")
		ended()
		u.awaitApprovals(0)
	}
	wantNoDecision("with Mimir down", u.askToRun("claude-code", "ls"))
	wantEqual(t, "the PID of an owner that the hook started", u.status().PID, 0)
	_, broken := u.startHook("codex", "PermissionRequest", `,"tool_name":`, "--port", "none", "--unknown")
	wantNoDecision("with broken input", broken)
	u.mustRun("restart", "--hook-wait", "60")
	wantNoDecision("with no console", u.askToRun("claude-code", "ls"))
	u.console(80, 24, "--read-only").waitFor("read-only")
	wantNoDecision("with a read-only console", u.askToRun("claude-code", "ls"))
	endTurn()

	c := u.console(100, 24)
	c.eventually("the console is open", func() bool { return query[api.Status](u, "status").Consoles == 1 })
	wantNoDecision("with a console that nobody has touched", u.askToRun("codex", "make forgotten"))
	c.press("2", "make forgotten", "waiting in its terminal")
	endTurn()
	c.waitFor("make forgotten", "answered in its terminal")

	reply := u.askToRun("codex", "make there")
	c.waitFor("make there", "t answer there")
	c.pressUntil("t", "waiting in its terminal")
	wantNoDecision("after the key for it", reply)
	c.pressUntil("t", "Not in tmux", "codex resume")
	c.press("\x1b", "t go to its terminal")
	endTurn()

	process, _ := u.startHook("claude-code", "PermissionRequest", `,"tool_name":"Bash","tool_input":{"command":"make x"}`)
	u.awaitApprovals(1)
	_ = process.Kill()
	c.waitFor("make x", "its agent has gone")

	reply = u.askToRun("claude-code", "make frozen")
	u.awaitApprovals(1)
	owner := u.status().PID
	_ = syscall.Kill(owner, syscall.SIGSTOP)
	wantNoDecision("from a Mimir that was suspended", reply)
	_ = syscall.Kill(owner, syscall.SIGCONT)
	u.awaitApprovals(0)

	reply = u.askToRun("claude-code", "make closed")
	u.awaitApprovals(1)
	c.press("q")
	wantNoDecision("once the console was closed", reply)
}

func TestHooksReplyInTheShapesThatTheirAgentsRead(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "MIMIR_HOOK_WAIT=60",
		"EDITOR="+u.write("editor", "#!/bin/sh\nsed -i.old 's/--force/--dry-run/' \"$1\""))
	c := u.console(100, 30)
	c.press("2", "Nothing waits")
	check := func(reply func() string, want string) {
		t.Helper()
		if got := reply(); got != decisionReply(want) {
			t.Errorf("got %s, want %s", got, decisionReply(want))
		}
	}
	reply := u.askToRun("codex", "git status")
	c.waitFor("codex › Bash", "git status", "shop")
	c.pressUntil("e", "takes no edit")
	c.pressUntil("s", "Always allow this?", "y run git status", "w run git status *", "[this project]")
	c.pressUntil("y", "R lists the new rule")
	check(reply, `{"behavior":"allow"}`)
	check(u.askToRun("claude-code", "git status"), `{"behavior":"allow"}`)
	c.waitFor("approved")

	reply = u.askToRun("claude-code", "git status; rm -rf x")
	c.waitFor("git status; rm -rf x", "If approved")
	c.pressUntil("d", "Reject Bash")
	c.press("too much\r")
	check(reply, `{"behavior":"deny","message":"The user rejected this in Mimir. too much"}`)

	reply = u.askToRun("claude-code", "git push --force")
	c.waitFor("git push --force", "If approved")
	c.pressUntil("e", "with this value?", "--dry-run")
	c.press("y")
	check(reply, `{"behavior":"allow","updatedInput":{"command":"git push --dry-run"}}`)

	file := u.write("shop/app.toml", "port = 80\ndebug = false\n")
	input := fmt.Sprintf(`{"file_path":%q,"content":"port = 80\ndebug = true\n"}`, file)
	reply = u.askPermission("claude-code", "Write", input)
	c.waitFor("claude-code › Write", "  port = 80", "- debug = false", "+ debug = true")
	c.pressUntil("a", "approved Write")
	check(reply, `{"behavior":"allow"}`)

	c.press("R", "allow run git status", "1 time")
	c.press("a", "by rule 1")
	c.press("R", "d revoke")
	c.press("dy", "Agents ask you every time")
}

func TestThePromptToolAllowsOnlyWhatWasApproved(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent("--tools", "lean")
	replies := make(chan string)
	for want, decision := range map[string]string{
		`{"behavior":"allow","updatedInput":{"command":"ls"}}`:                "approve",
		`{"behavior":"deny","message":"The user rejected this in Mimir. no"}`: "reject",
	} {
		go func() {
			const request = `{"tool_name":"Bash","input":{"command":"ls"},"tool_use_id":"t1"}`
			result, err := a.CallTool(t.Context(), toolCall("permission_prompt", request))
			// Claude Code refuses a reply that has structured content.
			if err != nil || len(result.Content) != 1 || result.StructuredContent != nil {
				replies <- fmt.Sprint(result, err)
				return
			}
			replies <- result.Content[0].(*sdk.TextContent).Text
		}()
		asked := u.awaitApprovals(1)[0]
		u.mustRun("restart")
		u.mustRun("approvals", decision, asked.ID, "--note", "no")
		wantEqual(t, "the tool's reply", receive(u, "the tool replies", replies), want)
	}
	listed, err := a.ListTools(t.Context(), nil)
	mustSucceed(t, err)
	wantEqual(t, "tools in lean", len(listed.Tools), 15)
	wantAtMost(t, "tokens of lean", tokenCount(string(jsonval.Encode(listed))), 3000)

	a.callText("ask_operator", `{"question":"Still there?","timeout_ms":0}`)
	u.awaitApprovals(1)
	_ = a.Close()
	u.awaitApprovals(0)
}

func TestHooksRecordASessionAndPushItsBrief(t *testing.T) {
	u := newUser(t, echo)
	event := func(name, members string) string {
		_, reply := u.startHook("claude-code", name, members)
		return reply()
	}
	// These events tell the model nothing.
	wantEqual(t, "the reply to a start", event("SessionStart", `,"source":"startup"`), "")
	wantEqual(t, "the reply to a prompt",
		event("UserPromptSubmit", `,"prompt":"fix the cart <private>pin 4417</private>"`), "")
	summary := fmt.Sprintf(`,"compact_summary":%q`, "The cart is half done. "+strings.Repeat("More. ", 5000))
	wantEqual(t, "the reply to a compaction", event("PostCompact", summary), "")
	wantEqual(t, "the reply to a notification", event("Notification", ""), "")

	value, _ := jsonval.Decode([]byte(event("SessionStart", `,"source":"compact"`)))
	wantAt(t, reply{value}, "hookSpecificOutput.hookEventName", "SessionStart")
	brief := reply{value}.at("hookSpecificOutput.additionalContext")
	wantAtMost(t, "the length of the brief", len(brief), 10_000)
	wantInOrder(t, brief, "half done", "fix the cart [REDACTED]")

	event("SessionEnd", `,"reason":"other"`)
	wantInOrder(t, u.mustRun("sessions", "show"), "shop · claude-code", "ended", "claude --resume "+agentSession)
}

func TestANewApprovalRingsAndRunsTheUsersCommandWithItsDetailsAsData(t *testing.T) {
	u := newUser(t, echo)
	u.write("config/mimir/config.toml",
		`notify = 'printf "%s|%s|%s|" "$APPROVAL_FROM" "$APPROVAL_SUMMARY" "$MIMIR_API_KEY" > ~/told; cat >> ~/told'`)
	u.env = append(u.env, "MIMIR_API_KEY=secret")
	c := u.console(80, 24)
	c.waitFor("Welcome")
	bellsBefore := c.bells()
	u.agent().callText("ask_operator", `{"question":"$(touch ~/planted)\u001b]0;x","timeout_ms":0}`)
	c.waitFor("test-agent asks", "Approvals (1)")
	u.eventually("the command has run", func() bool {
		return containsInOrder(u.read("told"), "test-agent|$(touch ~/planted)||{", `"question":"$(touch`)
	})
	u.eventually("the title is set", func() bool { return strings.Contains(c.written(), "\x1b]2;(1) mimir needs you\a") })
	wantEqual(t, "that the question ran as a command", exists(u.home+"/planted"), false)
	wantEqual(t, "bells", c.bells(), bellsBefore+1)
}
