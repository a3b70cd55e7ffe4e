//go:build real

package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mimir/engine/api"
)

// standIn reports a turn as Claude Code would, and then records its keys in ~/typed. It shows its latest paste
// in an input box, until ctrl+u or backspace.
const standIn = `#!/bin/sh
export CLAUDE_PID=$$
mimir-tui hook claude-code < ~/prompt.json
stty raw -echo
pwd > ~/started
exec node -e 'process.stdin.on("data", (keys) => {
	fs.appendFileSync(process.env.HOME + "/typed", keys);
	const text = keys.includes(21) || keys.includes(127) ? "" : String(keys).replaceAll("\r", "\r\n");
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
	w.await("has the message", func() bool { return strings.HasSuffix(r.read("typed"), "\x7f\x7f"+message+" \r") })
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
		a := r.startAgentWithOneTurn(name)
		a.refusesAMessageInAMenu()
		a.sendsNothingToAnotherField()
		a.getsAMessageWithoutItsDraft()
		a.getsItsDraftBack()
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

// getsItsDraftBack yanks the draft that a message cleared, in an agent that can.
func (a *boardAgent) getsItsDraftBack() {
	if a.name != "claude-code" && a.name != "pi" {
		return
	}
	const draft = "a precious draft"
	a.typeText(draft)
	a.awaitSteady("shows the draft", func() bool { return a.showsAny(draft) })
	a.wantPromptFromMessage("Before the draft of " + a.name)
	a.press("C-y")
	a.awaitSteady("shows the draft again", func() bool { return a.showsAny(draft) })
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

// startQuestions are what each agent asks when it first starts in a new worktree, and the keys that say yes.
var startQuestions = map[string]struct {
	text string
	keys []string
}{
	"codex":  {"› 1. Review hooks", []string{"Down", "Enter"}},
	"gemini": {"● 1. Trust folder", []string{"Enter"}},
}

func TestRealAgentsGetTheirFirstPromptOffTheCommandLineAndAfterTheirQuestions(t *testing.T) {
	r := newBoardRig(t, agentNames...)
	for _, name := range agentNames {
		prompt := "Ship the quince\nwith " + name
		_, awaitStart := r.user.start("", "sessions", "start", name, "--worktree", name, prompt)
		r.eventually("the window of "+name+" is open", func() bool {
			return slices.Contains(strings.Fields(r.tmux("list-windows", "-F", "#W")), name)
		})
		w := &tmuxWindow{rig: r.agentRig, pane: ":=" + name}
		w.name = name
		if question, asks := startQuestions[name]; asks {
			w.awaitSteady("asks its question", func() bool { return w.showsAny(question.text) })
			w.press(question.keys...)
		}
		wantExit(t, awaitStart(), 0)
		w.await("has sent the prompt", func() bool { return slices.Contains(r.model.Prompts(), prompt) })
		wantAbsent(t, r.tmux("display", "-p", "-t", w.pane, "#{pane_start_command}"), "quince")
		r.tmux("kill-window", "-t", w.pane)
	}
}
