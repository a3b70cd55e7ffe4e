//go:build real

package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"mimir/engine/api"
)

// standIn reports a turn as Claude Code would, and then records its keys in ~/typed. It shows its latest paste
// in an input box, until ctrl+u.
const standIn = `#!/bin/sh
export CLAUDE_PID=$$
mimir-tui hook claude-code < ~/prompt.json
stty raw -echo
pwd > ~/started
exec node -e 'process.stdin.on("data", (keys) => {
	fs.appendFileSync(process.env.HOME + "/typed", keys);
	const text = keys.includes(21) ? "" : String(keys).replaceAll("\r", "\r\n");
	process.stdout.write("\x1bc──\r\n❯ " + text + "\r\n──");
})'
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
	w.await("has the message", func() bool { return strings.HasSuffix(r.read("typed"), "\x15"+message+" \r") })
	typed := r.read("typed")
	wantRefusal := func(cause string) {
		t.Helper()
		wantContains(t, r.run("sessions", "send", s.id, "touch sent").stderr, cause)
		wantContains(t, r.run("sessions", "interrupt", s.id).stderr, cause)
	}
	wantContains(t, r.run("sessions", "send", s.id, "a\x1b[201~b").stderr, "control character")
	wantContains(t, r.run("sessions", "send", s.id, "!touch sent").stderr, "as a shell command")
	wantContains(t, r.run("sessions", "interrupt", s.id).stderr, "has not stopped") // the stand-in ignores the key
	typed += "\x1b"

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

// keyboardAgents are the agents that get a message by their keyboard.
var keyboardAgents = []string{"claude-code", "pi", "gemini", "opencode"}

func TestRealAgentsGetAMessageOnlyAsAPrompt(t *testing.T) {
	r := newBoardRig(t, keyboardAgents...)
	for _, name := range keyboardAgents {
		a := r.startAgent(name)
		r.model.On(a.title, say("Shipped it"))
		a.typePrompt(a.title)
		a.awaitActivity(api.ActivityYourTurn, "Shipped it")

		a.refusesAMessageInAMenu()
		a.sendsNothingToAnotherField()
		a.getsAMessageWithoutItsDraft()
		a.wantPromptFromMessage(`Look, ` + name + `, in C:\dir\`)
		a.runsNoMessageInShellMode()
		a.kill()
	}
}

func (a *boardAgent) refusesAMessageInAMenu() {
	menuText := map[string]string{
		"claude-code": "Select model", "pi": "Enter to select", "gemini": "Select Model", "opencode": "Select model",
	}[a.name]
	a.typePrompt("/model")
	a.awaitSteady("shows its menu", func() bool { return a.showsAny(menuText) })

	wantContains(a.rig, a.rig.run("sessions", "send", a.session().ID, "opus").stderr, "close the menu")
	a.awaitSteady("shows its menu as it was", func() bool { return a.showsAny(menuText) && !a.showsAny("⟦") })
	a.press("Escape")
	a.awaitSteady("has closed its menu", func() bool { return !a.showsAny(menuText) })
}

// sendsNothingToAnotherField opens a field that takes lines of text as the input box does, if the agent has one.
func (a *boardAgent) sendsNothingToAnotherField() {
	fieldText, hasField := map[string]string{"gemini": "(r:)", "opencode": "Rename Session"}[a.name]
	if !hasField {
		return
	}
	a.press("C-r")
	a.awaitSteady("shows the field", func() bool { return a.showsAny(fieldText) })
	wantContains(a.rig, a.rig.run("sessions", "send", a.session().ID, "Ship").stderr, "no empty input box")
	a.awaitSteady("shows the field still", func() bool { return a.showsAny(fieldText) && !a.showsAny("⟦") })
	a.press("Escape")
	a.awaitSteady("has closed the field", func() bool { return !a.showsAny(fieldText) })
}

// getsAMessageWithoutItsDraft leaves the cursor in the middle of a draft of four lines.
func (a *boardAgent) getsAMessageWithoutItsDraft() {
	for _, lines := range []string{"drafted one\ndrafted two", " and\ndrafted three", " and\ndrafted four"} {
		a.rig.tmux("set-buffer", "-b", "draft", lines)
		a.rig.tmux("paste-buffer", "-p", "-b", "draft", "-t", a.pane)
		a.awaitSteady("shows the draft", func() bool { return a.showsAny(lines[strings.Index(lines, "\n")+1:]) })
	}
	a.press("Up", "Up")
	a.wantPromptFromMessage("Only this for " + a.name)
}

var shellModeSign = regexp.MustCompile(`(?m)shell mode|^ ?!`)

func (a *boardAgent) runsNoMessageInShellMode() {
	a.typeText("!")
	a.awaitSteady("is in shell mode", func() bool { return shellModeSign.MatchString(a.screen()) })
	message := "touch by-" + a.name
	if a.name == "gemini" {
		wantContains(a.rig, a.rig.run("sessions", "send", a.session().ID, message).stderr, "as in shell mode")
	} else {
		a.wantPromptFromMessage(message)
	}
	wantEqual(a.rig, "that "+a.name+" ran the message", exists(a.rig.folder+"/by-"+a.name), false)
}

// wantPromptFromMessage sends a message, and checks that the agent reports that text, and no more, as its prompt.
func (a *boardAgent) wantPromptFromMessage(message string) {
	a.rig.Helper()
	reply := "Got " + message
	a.rig.model.On(message, say(reply))
	a.send(message)
	s := a.awaitActivity(api.ActivityYourTurn, reply)
	var prompt string
	for _, event := range query[api.SessionDetail](a.rig.user, "sessions", "show", s.ID).Events {
		if event.Kind == api.EventPrompt {
			prompt = event.Text
		}
	}
	wantEqual(a.rig, "the last prompt of "+a.name, prompt, message)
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
