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

// hook starts a hook as an agent would, and returns the function that waits for its reply.
func (u *user) hook(agent, event, members string, flags ...string) (*os.Process, func() string) {
	input := fmt.Sprintf(`{"session_id":%q,"transcript_path":null,"cwd":%q,"permission_mode":"default","hook_event_name":%q%s}`, agentSession, u.home+"/shop", event, members)
	u.write("shop/.git/config", "")
	process, wait := u.begin(input, append([]string{"hook", agent}, flags...)...)
	return process, func() string {
		u.Helper()
		r := wait()
		if r.code != 0 {
			u.Errorf("a hook ended with %+v", r)
		}
		return strings.TrimSpace(r.stdout)
	}
}

func (u *user) permission(agent, tool, input string) func() string {
	_, reply := u.hook(agent, "PermissionRequest", fmt.Sprintf(`,"tool_name":%q,"tool_input":%s`, tool, input))
	return reply
}

// runs has an agent ask to run a command.
func (u *user) runs(agent, command string) func() string {
	return u.permission(agent, "Bash", fmt.Sprintf(`{"command":%s}`, jsonval.Encode(command)))
}

func decided(decision string) string {
	return `{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":` + decision + `}}`
}

func TestAHookStepsAsideUnlessSomebodyIsAtTheConsole(t *testing.T) {
	u := newUser(t, echo)
	stepsAside := func(when string, reply func() string) {
		t.Helper()
		if said := reply(); said != "" {
			t.Errorf("%s the hook said %s", when, said)
		}
	}
	if stepsAside("with Mimir down", u.runs("claude-code", "ls")); u.status().PID != 0 {
		t.Error("the hook started Mimir")
	}
	_, broken := u.hook("codex", "PermissionRequest", `,"tool_name":`, "--port", "none", "--unknown")
	stepsAside("with broken input", broken)
	u.do("restart", "--hook-wait", "1")
	stepsAside("with no console", u.runs("codex", "ls"))
	u.console(80, 24, "--read-only").see("read-only")
	stepsAside("with a read-only console", u.runs("codex", "ls"))
	if history := query[api.Approvals](u, "approvals", "list", "--all"); len(history.Decided) > 0 {
		t.Errorf("those were queued: %+v", history)
	}

	c := u.console(80, 24)
	c.press("2", "Nothing waits")
	stepsAside("with a forgotten console", u.runs("codex", "make forgotten"))
	c.see("make forgotten", "withdrawn", "left to the agent's own prompt")

	u.do("restart", "--hook-wait", "60")
	c.eventually("the console is back", func() bool { return query[api.Status](u, "status").Consoles == 1 })
	reply := u.runs("codex", "make there")
	c.see("make there", "t answer there")
	c.insist("t", "left to the agent:")
	stepsAside("after the key for it", reply)

	process, _ := u.hook("codex", "PermissionRequest", `,"tool_name":"Bash","tool_input":{"command":"make killed"}`)
	u.pending(1)
	_ = process.Kill()
	c.see("make killed", "its agent has gone")

	reply = u.runs("codex", "make frozen")
	u.pending(1)
	owner := u.status().PID
	_ = syscall.Kill(owner, syscall.SIGSTOP)
	stepsAside("from a Mimir that was suspended", reply)
	_ = syscall.Kill(owner, syscall.SIGCONT)
	u.pending(0)

	reply = u.runs("codex", "make closed")
	u.pending(1)
	c.press("q")
	stepsAside("once the console was closed", reply)
}

func TestHooksReplyInTheShapesThatTheirAgentsRead(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "MIMIR_HOOK_WAIT=60", "EDITOR="+u.write("editor", "#!/bin/sh\nsed -i.old 's/--force/--dry-run/' \"$1\""))
	c := u.console(100, 30)
	c.press("2", "Nothing waits")
	check := func(reply func() string, want string) {
		t.Helper()
		if got := reply(); got != decided(want) {
			t.Errorf("got %s, want %s", got, decided(want))
		}
	}
	reply := u.runs("codex", "git status")
	c.see("codex › Bash", "git status", "shop")
	c.insist("e", "takes no edit")
	c.insist("s", "Always allow this?", "Bash: exactly git status")
	c.insist("y", "R lists the new rule")
	check(reply, `{"behavior":"allow"}`)
	check(u.runs("claude-code", "git status"), `{"behavior":"allow"}`)
	c.see("approved")

	reply = u.runs("claude-code", "git status; rm -rf x")
	c.see("git status; rm -rf x", "If approved")
	c.insist("d", "Reject Bash")
	c.press("too much\r")
	check(reply, `{"behavior":"deny","message":"The user rejected this in Mimir. too much"}`)

	reply = u.runs("claude-code", "git push --force")
	c.see("git push --force", "If approved")
	c.insist("e", "with this value?", "--dry-run")
	c.press("a")
	check(reply, `{"behavior":"allow","updatedInput":{"command":"git push --dry-run"}}`)

	reply = u.permission("claude-code", "Write", fmt.Sprintf(`{"file_path":%q,"content":"port = 80\ndebug = true\n"}`, u.write("shop/app.toml", "port = 80\ndebug = false\n")))
	c.see("claude-code › Write", "  port = 80", "- debug = false", "+ debug = true")
	c.insist("a", "approved Write")
	check(reply, `{"behavior":"allow"}`)

	c.press("R", "exactly git status", "1 time")
	c.press("a", "by rule 1")
	c.press("R", "d revoke")
	c.press("dy", "Agents ask you every time")
}

func TestThePromptToolAllowsOnlyWhatWasApproved(t *testing.T) {
	u := newUser(t, echo)
	a, replies := u.agent("--tools", "lean"), make(chan string)
	for want, decision := range map[string]string{
		`{"behavior":"allow","updatedInput":{"command":"ls"}}`:                "approve",
		`{"behavior":"deny","message":"The user rejected this in Mimir. no"}`: "reject",
	} {
		go func() {
			result, err := a.CallTool(t.Context(), toolCall("permission_prompt", `{"tool_name":"Bash","input":{"command":"ls"},"tool_use_id":"t1"}`))
			if err != nil || len(result.Content) != 1 || result.StructuredContent != nil { // with that, Claude Code refuses the reply
				replies <- fmt.Sprint(result, err)
				return
			}
			replies <- result.Content[0].(*sdk.TextContent).Text
		}()
		asked := u.pending(1)[0]
		u.do("restart")
		u.do("approvals", decision, asked.ID, "--note", "no")
		if got := <-replies; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	listed, err := a.ListTools(t.Context(), nil)
	if size := tokensOf(string(jsonval.Encode(listed))); err != nil || len(listed.Tools) != 14 || size > 3000 {
		t.Errorf("lean has %d tools in %d tokens (%v)", len(listed.Tools), size, err)
	}
	a.say("ask_operator", `{"question":"Still there?","timeout_ms":0}`)
	u.pending(1)
	_ = a.Close()
	u.pending(0)
}

func TestHooksRecordASessionAndPushItsBrief(t *testing.T) {
	u := newUser(t, echo)
	event := func(name, members string) string {
		_, reply := u.hook("claude-code", name, members)
		return reply()
	}
	said := event("SessionStart", `,"source":"startup"`) + event("UserPromptSubmit", `,"prompt":"fix the cart <private>pin 4417</private>"`) +
		event("PostCompact", fmt.Sprintf(`,"compact_summary":%q`, "The cart is half done. "+strings.Repeat("More. ", 5000))) + event("Notification", "")
	if said != "" {
		t.Errorf("the model would be told %s", said)
	}
	value, _ := jsonval.Decode([]byte(event("SessionStart", `,"source":"compact"`)))
	brief := reply{value}.at("hookSpecificOutput.additionalContext")
	if (reply{value}).at("hookSpecificOutput.hookEventName") != "SessionStart" || len(brief) > 10_000 || !containsInOrder(brief, "half done", "fix the cart [REDACTED]") {
		t.Errorf("%d bytes: %.2000s", len(brief), brief)
	}
	event("SessionEnd", `,"reason":"other"`)
	if shown := u.do("sessions", "show"); !containsInOrder(shown, "shop · claude-code", "ended", "claude --resume "+agentSession) {
		t.Errorf("%.600s", shown)
	}
}

func TestANewApprovalRingsAndRunsTheUsersCommandWithItsDetailsAsData(t *testing.T) {
	u := newUser(t, echo)
	u.write("config/mimir/config.toml", `notify = 'printf "%s|%s|%s|" "$APPROVAL_FROM" "$APPROVAL_SUMMARY" "$MIMIR_API_KEY" > ~/told; cat >> ~/told'`)
	u.env = append(u.env, "MIMIR_API_KEY=secret")
	c := u.console(80, 24)
	c.see("Welcome")
	rung := strings.Count(c.written(), "\a") - strings.Count(c.written(), "\x1b]")
	u.agent().say("ask_operator", `{"question":"$(touch ~/planted)\u001b]0;x","timeout_ms":0}`)
	c.see("test-agent asks", "Approvals (1)")
	u.eventually("the command has run", func() bool {
		told, _ := os.ReadFile(u.home + "/told")
		return containsInOrder(string(told), "test-agent|$(touch ~/planted)||{", `"question":"$(touch`)
	})
	u.eventually("the title is set", func() bool { return strings.Contains(c.written(), "\x1b]2;(1) mimir needs you\a") })
	if _, err := os.Stat(u.home + "/planted"); err == nil || strings.Count(c.written(), "\a")-strings.Count(c.written(), "\x1b]") != rung+1 {
		t.Error("the question was run as a command, or the bell did not ring once")
	}
}
