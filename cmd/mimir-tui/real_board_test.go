//go:build real

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mimir/engine/api"
	"mimir/ui/format"
)

// boardRig is an agentRig in which every agent is set up, with the board open in a window of its own.
type boardRig struct {
	*agentRig
	console *tmuxWindow
}

func newBoardRig(t *testing.T, names ...string) *boardRig {
	t.Helper()
	r := &boardRig{agentRig: newAgentRig(t)}
	r.env = append(r.env, "TMUX="+r.root+"/tmux,0,0") // the commands are typed inside tmux
	for _, name := range names {
		arguments := map[string][]string{"claude-code": {"--allow-memory"}, "codex": {"--allow-memory"}, "pi": {"--gate"}}
		r.mustRun(slices.Concat([]string{"setup", name, "--yes"}, arguments[name])...)
	}
	r.console = r.window("mimir-tui")
	r.console.awaitText("1 Runs")
	r.console.press("4")
	r.console.awaitText("[4 Sessions")
	return r
}

// boardAgent is one agent, and its row on the board.
type boardAgent struct {
	*tmuxWindow
	board *boardRig
	// title is its first prompt.
	title string
}

func (r *boardRig) startAgent(name string) *boardAgent {
	r.Helper()
	a := &boardAgent{tmuxWindow: r.start(name), board: r, title: "Ship " + name}
	if name == "pi" {
		a.ownPrompts = []string{"Allow bash?", "Allow write?"}
	}
	return a
}

// startAgentWithOneTurn returns once the agent has replied "Shipped it" to its first prompt.
func (r *boardRig) startAgentWithOneTurn(name string) *boardAgent {
	r.Helper()
	a := r.startAgent(name)
	r.model.On(a.title, say("Shipped it"))
	a.typePrompt(a.title)
	a.awaitActivity(api.ActivityYourTurn, "Shipped it")
	return a
}

func (a *boardAgent) session() api.Session {
	a.rig.Helper()
	listed := query[api.Sessions](a.rig.user, "sessions", "list").Sessions
	if i := slices.IndexFunc(listed, func(s api.Session) bool { return s.Title == a.title }); i >= 0 {
		return listed[i]
	}
	return api.Session{}
}

// awaitActivity waits until both the list and the board's row give an activity, and the row has some more text.
func (a *boardAgent) awaitActivity(want api.Activity, news string) api.Session {
	a.rig.Helper()
	var s api.Session
	a.await(fmt.Sprintf("is %s, with %q", want, news), func() bool {
		s = a.session()
		row := regexp.MustCompile(format.Activity(s) + ` .*` + a.title + ` .*` + regexp.QuoteMeta(news))
		return s.Activity == want && row.MatchString(a.board.console.screen())
	})
	return s
}

// awaitRequest waits until the agent is blocked on a command, and returns the request.
func (a *boardAgent) awaitRequest(command string) api.Approval {
	a.rig.Helper()
	s := a.awaitActivity(api.ActivityBlocked, command)
	asked := query[api.Approval](a.rig.user, "approvals", "show", s.Approval)
	wantEqual(a.rig, a.name+"'s request's session", asked.SessionTitle, a.title)
	return asked
}

func (a *boardAgent) send(message string) {
	a.rig.Helper()
	a.rig.mustRun("sessions", "send", a.session().ID, message)
}

// sitAtConsole presses a key that does nothing, which makes Codex wait for an answer from Mimir.
func (r *boardRig) sitAtConsole() { r.console.press("F5") }

func TestRealAgentsAreRightOnTheBoard(t *testing.T) {
	r := newBoardRig(t, agentNames...)
	var agents []*boardAgent
	for _, name := range agentNames {
		agents = append(agents, r.startAgent(name))
	}
	doctor := exec.CommandContext(t.Context(), r.program, "doctor")
	doctor.Env = r.env
	findings, _ := doctor.Output() // it fails for want of a model server
	wantEqual(t, "agents that are set up in "+string(findings), strings.Count(string(findings), "is set up\n"), 5)

	// Each stage takes all five through the same thing, so each row is checked beside four that differ from it.
	answerAllFromMimir(r, agents)
	for _, stage := range []func(*boardAgent){
		(*boardAgent).isAllowedInItsTerminal,
		(*boardAgent).isRejectedInItsTerminal,
		(*boardAgent).isAllowedByARule,
		(*boardAgent).savesANote,
		(*boardAgent).isInterruptedInItsTerminal,
		(*boardAgent).isInterruptedFromMimir,
		(*boardAgent).fails,
		(*boardAgent).isKilled,
	} {
		for _, a := range agents {
			stage(a)
		}
	}
	wantEqual(t, "pending approvals at the end", len(query[api.Approvals](r.user, "approvals", "list").Pending), 0)

	r.mustRun("sessions", "reopen", "--all")
	for _, a := range agents {
		a.awaitActivity(api.ActivityYourTurn, "")
	}
}

func TestRealAgentsThatQuitHaveEnded(t *testing.T) {
	r := newBoardRig(t, agentNames...)
	for _, name := range agentNames {
		a := r.startAgentWithOneTurn(name)
		a.quit()
		if name == "codex" { // which reports its end a minute later
			a.awaitActivity(api.ActivityEnded, "its process is gone")
		} else {
			wantEqual(t, "what ended "+name, a.awaitActivity(api.ActivityEnded, "Shipped it").Cause, api.EventEnd)
		}
	}
}

func TestRealCodexIsFoundInItsTerminalAfterNew(t *testing.T) {
	r := newBoardRig(t, "codex")
	first := r.startAgent("codex")
	second := r.startAgent("codex")
	secondTerminal := r.tmux("display-message", "-p", "-t", second.pane, "#{pane_tty}")
	second.await("has had no key for a while", func() bool {
		var info unix.Stat_t
		mustSucceed(t, unix.Stat(secondTerminal, &info))
		return time.Since(time.Unix(info.Atim.Unix())) > 13*time.Second
	})

	first.typePrompt("/new")
	first.awaitSteady("asks where to run it", func() bool { return first.showsAny("Use current Git worktree") })
	first.press("Enter")
	first.awaitSteady("is ready", func() bool { return first.showsAny(first.readyText) })
	first.typePrompt(first.title)
	r.mustRun("sessions", "go", first.awaitActivity(api.ActivityYourTurn, unscriptedReply).ID)
	wantEqual(t, "the pane that was gone to", r.tmux("display-message", "-p", "-t", "rig:", "#{pane_id}"), first.pane)
}

func answerAllFromMimir(r *boardRig, agents []*boardAgent) {
	gate := make(chan struct{})
	for _, a := range agents {
		r.model.On(a.title, holdUntil(gate), runCommand("echo 1 > by-"+a.name), say("Shipped it"))
		a.typePrompt(a.title)
		a.awaitActivity(api.ActivityWorking, "")
	}
	r.console.awaitText("5 working")

	r.sitAtConsole()
	close(gate)
	var requests []api.Approval
	for _, a := range agents {
		requests = append(requests, a.awaitRequest("echo 1 > by-"+a.name))
		r.sitAtConsole()
	}
	r.console.awaitText("5 need you")
	wantContains(r, r.run("sessions", "send", agents[0].session().ID, "1").stderr, "a key would answer that")

	for i, a := range agents {
		wantEqual(r, "that "+a.name+" ran it unasked", exists(r.folder+"/by-"+a.name), false)
		if a.name == "gemini" {
			wantContains(r, r.run("approvals", "approve", requests[i].ID).stderr, "can only be answered there")
			a.allow()
		} else {
			r.mustRun("approvals", "approve", requests[i].ID)
		}
		a.awaitActivity(api.ActivityYourTurn, "Shipped it")
		wantEqual(r, "that "+a.name+" ran it", exists(r.folder+"/by-"+a.name), true)
		a.await("has closed its own prompt", func() bool { return !a.showsOwnPrompt() })
	}
	r.console.awaitText("5 your turn", "+5 -0")
}

// isAllowedInItsTerminal has a command run for as long as the test likes, so that no later event can clear its request.
func (a *boardAgent) isAllowedInItsTerminal() {
	r := a.board
	pipe := filepath.Join(r.folder, "pipe")
	mustSucceed(r, syscall.Mkfifo(pipe, 0o600))
	command := "cp pipe got"
	r.model.On("Read the pipe", runCommand(command), say("The pipe is read"))
	r.mustRun("sessions", "go", a.session().ID)
	wantEqual(r, "the pane that was gone to", r.tmux("display-message", "-p", "-t", "rig:", "#{pane_id}"), a.pane)

	a.send("Read the pipe")
	asked := a.awaitRequest(command)
	wantEqual(r, "that "+a.name+" only asks in its terminal", asked.InTerminal, a.name == "codex" || a.name == "gemini")
	a.allow()
	a.awaitActivity(api.ActivityWorking, command)
	wantContains(r, r.run("approvals", "reject", asked.ID).stderr, api.AnsweredThere)

	mustSucceed(r, os.WriteFile(pipe, []byte("through\n"), 0o600))
	a.awaitActivity(api.ActivityYourTurn, "The pipe is read")
	mustSucceed(r, os.Remove(pipe))
}

func (a *boardAgent) isRejectedInItsTerminal() {
	r := a.board
	r.model.On("Drop it", runCommand("touch dropped"))
	a.send("Drop it")
	asked := a.awaitRequest("touch dropped")
	a.reject()
	a.awaitActivity(api.ActivityYourTurn, "")
	wantEqual(r, a.name+"'s request", query[api.Approval](r.user, "approvals", "show", asked.ID).Note, api.AnsweredThere)
	wantEqual(r, "that "+a.name+" ran what was rejected", exists(r.folder+"/dropped"), false)
}

func (a *boardAgent) isAllowedByARule() {
	if a.name == "gemini" { // no hook can answer its prompt
		return
	}
	r := a.board
	r.mustRun("rules", "add", "mkdir -p *")
	r.mustRun("rules", "add", "--edit", "docs/")
	r.model.On("Follow the rules",
		runCommand("mkdir -p docs/"+a.name+" 2>&1"), writeFile("docs/"+a.name+"/a.md", "a\n"), say("Within the rules"))
	a.send("Follow the rules\nto the letter")
	a.awaitActivity(api.ActivityYourTurn, "Within the rules")
	wantFile(r.user, "shop/docs/"+a.name+"/a.md", "a\n")
}

func (a *boardAgent) savesANote() {
	r := a.board
	r.model.On("Remember it", callTool("mem_save", `{"title":"By `+a.name+`","content":"From `+a.name+`"}`), say("Noted"))
	a.send("Remember it")
	if a.name == "gemini" {
		a.allow()
	}
	wantEqual(r, a.name+"'s notes", a.awaitActivity(api.ActivityYourTurn, "Noted").Notes, 1)
	shown := r.mustRun("sessions", "show", a.session().ID)
	wantInOrder(r, shown, a.title, "echo 1 > by-"+a.name, "Shipped it", "Remember it", "By "+a.name, "Noted")
}

func (a *boardAgent) isInterruptedInItsTerminal() { a.isInterrupted("Think long", a.interrupt) }

func (a *boardAgent) isInterruptedFromMimir() {
	a.isInterrupted("Think hard", func() { a.rig.mustRun("sessions", "interrupt", a.session().ID) })
}

func (a *boardAgent) isInterrupted(prompt string, interrupt func()) {
	r := a.board
	r.model.On(prompt, holdUntil(make(chan struct{})))
	a.send(prompt)
	a.await("waits for the model", func() bool { return r.model.Held() == 1 })
	a.awaitActivity(api.ActivityWorking, "")
	interrupt()
	a.awaitActivity(api.ActivityYourTurn, "")
	a.await("has let go of the model", func() bool { return r.model.Held() == 0 })
}

func (a *boardAgent) fails() {
	r := a.board
	r.model.On("Spend it all", fail())
	a.send("Spend it all")
	s := a.awaitActivity(api.ActivityFailed, "")
	if a.name != "gemini" { // which tells its hooks no reason
		wantContains(r, strings.ToLower(s.Last), failureMessage)
	}
	prompts := r.model.Prompts()
	wantEqual(r, "the prompt after "+a.name+"'s interruption", prompts[len(prompts)-1], "Spend it all")
}

func (a *boardAgent) isKilled() {
	r := a.board
	r.model.On("Ask again", runCommand("touch late"))
	a.send("Ask again")
	a.awaitRequest("touch late")
	a.kill()
	a.awaitActivity(api.ActivityEnded, "its process is gone")
}

// startSubagent has Claude Code start a subagent in the background.
func startSubagent(prompt string) modelStep {
	arguments := object{
		"description": "Count", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": true,
	}
	return callStep(func(agentTools) modelCall { return modelCall{name: "Agent", arguments: arguments} })
}

func TestRealClaudeCodeWorksForAsLongAsItsSubagentDoes(t *testing.T) {
	r := newBoardRig(t, "claude-code")
	a := r.startAgent("claude-code")
	counted := make(chan struct{})
	r.model.On("Count the stock", holdUntil(counted), say("Counted"))
	r.model.On(a.title, startSubagent("Count the stock"), say("It is under way"))
	a.typePrompt(a.title)
	a.await("has replied", func() bool { return a.session().Last == "It is under way" })
	wantEqual(t, "its activity", a.session().Activity, api.ActivityWorking)

	close(counted)
	a.awaitActivity(api.ActivityYourTurn, "It is under way")
}
