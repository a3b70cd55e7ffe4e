//go:build real

package main

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mimir/engine/api"
)

// standIn reports a turn as Claude Code would, and then records its keys in ~/typed.
const standIn = `#!/bin/sh
export CLAUDE_PID=$$
mimir-tui hook claude-code < ~/prompt.json
stty raw -echo
pwd > ~/started
exec dd bs=1 of="$HOME/typed"
`

func TestRealTmuxGetsKeysOnlyInThePaneOfTheAgent(t *testing.T) {
	r := newAgentRig(t)
	r.env = append(r.env, "TMUX="+r.root+"/tmux,0,0")
	s := hookedSession{user: r.user, agent: "claude-code", id: agentSession, project: "shop"}
	r.write("prompt.json", s.input("UserPromptSubmit", "prompt", "Fix it"))
	w := r.window(plainShell...)
	w.typeText(r.write("stand-in", standIn))
	w.press("Enter")
	w.await("has started", func() bool { return r.read("started") != "" })

	const message = "Enter; $(touch x) #{pane_id};"
	r.mustRun("sessions", "send", s.id, message)
	w.await("has the message", func() bool { return strings.HasSuffix(r.read("typed"), "\x15"+message+"\r") })
	typed := r.read("typed")
	wantRefusal := func(cause string) {
		t.Helper()
		wantContains(t, r.run("sessions", "send", s.id, "touch sent").stderr, cause)
		wantContains(t, r.run("sessions", "interrupt", s.id).stderr, cause)
	}
	wantContains(t, r.run("sessions", "send", s.id, "a\x1b[201~b").stderr, "control character")

	r.tmux("set-option", "-w", "-t", w.pane, "synchronize-panes", "on")
	wantRefusal("synchronised with others")
	r.tmux("set-option", "-w", "-t", w.pane, "synchronize-panes", "off")

	mustSucceed(t, syscall.Kill(s.listed().PID, syscall.SIGSTOP))
	w.awaitShell()
	wantRefusal("another program has its pane")

	mustSucceed(t, syscall.Kill(s.listed().PID, syscall.SIGKILL))
	w.await("has ended", func() bool { return s.listed().Activity == api.ActivityEnded })
	wantRefusal("that session has ended")
	wantFile(r.user, "typed", typed)
	wantAbsent(t, w.screen(), "touch sent")
}

func TestRealAgentsStartInAWorktreeWithTheirFirstPrompt(t *testing.T) {
	r := newBoardRig(t, "pi")
	r.model.On("--Add the cart", say("The cart is there"))
	r.mustRun("sessions", "start", "pi", "--worktree", "cart", "--", "--Add the cart")
	r.console.awaitText("your turn", "shop cart", "--Add the cart", "The cart is there")
	started := query[api.Sessions](r.user, "sessions", "list").Sessions[0]
	wantEqual(t, "its folder", started.Directory, filepath.Join(r.home, "shop.worktrees", "cart"))
	wantContains(t, r.run("sessions", "start", "pi", "--worktree", "cart").stderr, "no worktree was made")
}
