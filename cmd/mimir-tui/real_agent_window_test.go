//go:build real

package main

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// screenPoll is the time between two looks at a window. Each look starts a process, so it is longer than eventually's.
const screenPoll = 150 * time.Millisecond

// tmuxWindow is a window of the rig's tmux server, of 160 columns and 48 rows.
type tmuxWindow struct {
	agentHabits // empty unless start made the window
	rig         *agentRig
	name        string
	pane        string // as in TMUX_PANE
	pid         int    // of the window's first process, which for an agent is the shell
}

// window runs a command in a new window, in the working folder. The screen stays when the command ends.
func (r *agentRig) window(command ...string) *tmuxWindow {
	r.Helper()
	// tmux would pass a command of one word to a shell. With env in front, none has only one.
	create := []string{"new-window", "-d", "-t", "rig:", "-c", r.folder, "-P", "-F", "#{pane_id} #{pane_pid}", "env"}
	pane, pidText, _ := strings.Cut(r.tmux(slices.Concat(create, command)...), " ")
	pid, err := strconv.Atoi(pidText)
	mustSucceed(r, err)
	w := &tmuxWindow{rig: r, name: command[0], pane: pane, pid: pid}
	r.windows = append(r.windows, w)
	return w
}

// start starts one of agentNames from a shell in a new window, and waits until it takes a prompt.
func (r *agentRig) start(name string) *tmuxWindow {
	r.Helper()
	habits, known := habitsOf[name]
	if !known {
		r.Fatalf("got the agent %q, want one of %q", name, agentNames)
	}
	w := r.window(plainShell...)
	w.name = name
	w.agentHabits = habits
	w.typeText(habits.command)
	w.press("Enter")

	const codexHookReview = "Hooks need review"
	w.awaitSteady("is ready", func() bool { return w.showsAny(w.readyText, codexHookReview) })
	if w.showsAny(codexHookReview) {
		w.press("Down")
		w.awaitText("› 2. Trust all")
		w.press("Enter")
		w.awaitSteady("is ready", func() bool { return w.showsAny(w.readyText) && !w.showsAny(codexHookReview) })
	}
	return w
}

// screen returns the text that the window shows.
func (w *tmuxWindow) screen() string {
	w.rig.Helper()
	return w.rig.tmux("capture-pane", "-p", "-t", w.pane)
}

func (w *tmuxWindow) showsAny(texts ...string) bool {
	screen := w.screen()
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(screen, text) })
}

// await polls until a condition holds, and ends the test at the user's timeout.
func (w *tmuxWindow) await(what string, holds func() bool) {
	w.rig.Helper()
	tick := time.NewTicker(screenPoll)
	defer tick.Stop()
	for deadline := time.Now().Add(w.rig.timeout); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			w.rig.Fatalf("gave up waiting until %s %s", w.name, what)
		}
	}
}

// awaitSteady waits until a condition has held for several polls in a row. Agents ignore a key that comes just as a
// dialog opens, and take an Enter that comes just after other keys for a part of a paste.
func (w *tmuxWindow) awaitSteady(what string, holds func() bool) {
	w.rig.Helper()
	const wanted = 5
	streak := 0
	w.await(what, func() bool {
		streak++
		if !holds() {
			streak = 0
		}
		return streak == wanted
	})
}

// awaitText waits until each text is on the screen.
func (w *tmuxWindow) awaitText(texts ...string) {
	w.rig.Helper()
	w.await("shows "+strings.Join(texts, " and "), func() bool {
		screen := w.screen()
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
	})
}

// press presses keys that have tmux's names, such as a, Enter, Escape, Down and C-c.
func (w *tmuxWindow) press(keys ...string) {
	w.rig.Helper()
	w.rig.tmux(slices.Concat([]string{"send-keys", "-t", w.pane, "--"}, keys)...)
}

// typeText types text, and does not wait.
func (w *tmuxWindow) typeText(text string) {
	w.rig.Helper()
	w.rig.tmux("send-keys", "-t", w.pane, "-l", "--", text)
}

// typePrompt types one line into the agent's input box, and submits it.
func (w *tmuxWindow) typePrompt(text string) {
	w.rig.Helper()
	beginning := text[:min(len(text), 30)] // the rest may be wrapped
	before := strings.Count(w.screen(), beginning)
	w.typeText(text)
	w.awaitSteady("shows the typed "+text, func() bool { return strings.Count(w.screen(), beginning) > before })
	w.press("Enter")
}

// showsOwnPrompt reports whether the agent's own permission dialog is open.
func (w *tmuxWindow) showsOwnPrompt() bool { return w.showsAny(w.ownPrompts...) }

// awaitOwnPrompt waits until the agent's own permission dialog is open.
func (w *tmuxWindow) awaitOwnPrompt() {
	w.rig.Helper()
	if len(w.ownPrompts) == 0 {
		w.rig.Fatalf("got no text of a permission dialog for %s, want the test to set ownPrompts", w.name)
	}
	w.awaitSteady("asks for permission", w.showsOwnPrompt)
}

// allow waits for the agent's own permission dialog, and allows the call once.
func (w *tmuxWindow) allow() {
	w.rig.Helper()
	w.answerOwnPrompt(w.allowKeys)
}

// reject waits for the agent's own permission dialog, and rejects the call.
func (w *tmuxWindow) reject() {
	w.rig.Helper()
	w.answerOwnPrompt(w.rejectKeys)
}

func (w *tmuxWindow) answerOwnPrompt(keys []string) {
	w.rig.Helper()
	w.awaitOwnPrompt()
	requests := w.rig.model.Requests()
	w.press(keys...)
	// The dialog of the next step can open between two polls, but only after a request to the model.
	w.await("takes the answer", func() bool { return !w.showsOwnPrompt() || w.rig.model.Requests() > requests })
}

// interrupt stops the agent's turn, and does not wait.
func (w *tmuxWindow) interrupt() {
	w.rig.Helper()
	for i, key := range w.interruptKeys {
		if i > 0 {
			w.awaitText("again to interrupt")
		}
		w.press(key)
	}
}

// quit ends an idle agent with its own command, and waits until the shell is back.
func (w *tmuxWindow) quit() {
	w.rig.Helper()
	w.typePrompt(w.quitCommand)
	w.awaitShell()
}

// kill ends the agent's processes in this terminal with no warning. Codex's daemon is not one of them.
func (w *tmuxWindow) kill() {
	w.rig.Helper()
	if w.foregroundGroup() == w.pid {
		w.rig.Fatalf("got no job in the window of %s, want an agent to kill", w.name)
	}
	w.killForeground()
	w.awaitShell()
}

func (w *tmuxWindow) awaitShell() {
	w.rig.Helper()
	w.await("has exited", func() bool { return w.foregroundGroup() == w.pid })
}

// foregroundGroup returns the process group that has the window's terminal, or 0 if the window's command has ended.
func (w *tmuxWindow) foregroundGroup() int {
	if w.rig.tmux("display-message", "-p", "-t", w.pane, "#{pane_dead}") != "0" {
		return 0
	}
	group, _ := strconv.Atoi(processField(w.pid, "tpgid"))
	return group
}

func (w *tmuxWindow) killForeground() {
	if group := w.foregroundGroup(); group > 1 {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}

// processField returns one of ps's fields for a process, or nothing if the process has ended.
func processField(pid int, field string) string {
	output, _ := exec.CommandContext(context.Background(), "ps", "-ww", "-o", field+"=", "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(output))
}
