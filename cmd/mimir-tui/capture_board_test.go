//go:build capture

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// newWorkTree makes a repository on a branch, with uncommitted changes of so many lines.
func (u *user) newWorkTree(project, branch string, added, removed int) {
	git := func(args ...string) {
		identity := []string{"-C", u.home + "/" + project, "-c", "user.name=Tester", "-c", "user.email=t@example.com"}
		mustSucceed(u, exec.CommandContext(u.Context(), "git", append(identity, args...)...).Run())
	}
	u.write(project+"/main.go", strings.Repeat("old\n", removed))
	git("init", "--initial-branch", branch)
	git("add", ".")
	git("commit", "--message", "Begin")
	u.write(project+"/main.go", strings.Repeat("new\n", added))
}

// reportAgo reports an event of Pi or OpenCode that happened some time ago.
func (s hookedSession) reportAgo(ago time.Duration, event api.AgentEvent) {
	event.Session = s.id
	event.At = time.Now().Add(-ago)
	input := fmt.Sprintf(`{"folder":%q,"event":%s}`, s.home+"/"+s.project, jsonval.Encode(event))
	if s.agent == "pi" {
		input = fmt.Sprintf(`{"folder":%q,%s`, s.home+"/"+s.project, jsonval.Encode(event)[1:])
	}
	_, wait := s.start(input, "hook", s.agent)
	wantEqual(s, "the hook's outcome", wait(), result{})
}

// boardScene has five agents at work on invented tasks. Only their hooks are run.
func boardScene(u *user) {
	session := func(agent, project, branch string, added, removed int) hookedSession {
		u.newWorkTree(project, branch, added, removed)
		return hookedSession{user: u, agent: agent, id: project, project: project}
	}
	pi := session("pi", "docs", "guide", 9, 40)
	pi.reportAgo(3*time.Minute, api.AgentEvent{Kind: api.EventPrompt, Text: "Rewrite the install page"})
	edit := api.AgentEvent{Kind: api.EventCall, Tool: "edit"}
	edit.Input.RawMessage = []byte(`{"path":"install.md"}`)
	pi.reportAgo(time.Second, edit)

	opencode := session("opencode", "api", "main", 0, 0)
	opencode.reportAgo(11*time.Minute, api.AgentEvent{Kind: api.EventPrompt, Text: "Find the flaky test"})
	opencode.reportAgo(9*time.Minute, api.AgentEvent{Kind: api.EventFailure, Text: "Credit balance is too low"})

	gemini := session("gemini", "infra", "main", 6, 2)
	earlier := time.Now().Add(-2 * time.Minute)
	gemini.hook("BeforeAgent", "prompt", "Upgrade the database", "timestamp", earlier.Add(-time.Minute))
	gemini.hook("BeforeTool", "tool_name", "run_shell_command", "timestamp", earlier,
		"tool_input", map[string]string{"command": "make plan"})

	codex := session("codex", "cart", "codes", 31, 0)
	codex.prompt("Add discount codes")
	codex.reply("Do they last 7 or 30 days?")

	claude := session("claude-code", "shop", "tokens", 84, 12)
	claude.prompt("Move login to tokens")
	claude.call("rg -l 'session\\.Cookie'")
	claude.result("rg -l 'session\\.Cookie'", "auth/login.go\nauth/middleware.go")
	for _, file := range []string{"auth/login.go", "auth/middleware.go"} {
		claude.hook("PreToolUse", "tool_name", "Edit", "tool_input", map[string]string{"file_path": file})
	}
	claude.reply("Login now returns a signed token, and the middleware reads it from the `Authorization` header.")
	claude.prompt("Good. Run the tests.")
	claude.toolHook("PermissionRequest", "make test T=auth")
}

func TestCaptureTheBoard(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "COLORTERM=truecolor")
	u.model.SetModels("scripted")
	first := u.console(120, 24)
	boardScene(u)
	first.waitFor("1 needs you")

	for name, size := range map[string][2]uint16{"board": {124, 20}, "board-80x24": {80, 24}, "board-160x48": {160, 48}} {
		c := u.console(size[0], size[1], "--theme", "dark")
		c.press("4", "Needs you: make test", "+84 -12", "+9 -40", "+31 -0", "api main")
		picture := c.svg("#1b1f27", "#d7dce5")
		if name == "board" {
			mustSucceed(t, os.WriteFile("../../docs/board.svg", picture, 0o644))
		} else if folder := os.Getenv("CAPTURE_DIR"); folder != "" {
			mustSucceed(t, os.WriteFile(folder+"/"+name+".svg", picture, 0o644))
		}
	}
}
