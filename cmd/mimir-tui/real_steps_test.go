//go:build real

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
)

// newStepRig returns a rig whose agents can run as steps, with Mimir's owner started.
func newStepRig(t *testing.T, setUp ...string) *agentRig {
	t.Helper()
	r := newAgentRig(t)
	// The optional packages are the adapters' own copies of the agents.
	installed := installPackages(t, "testdata/adapters", "--omit=optional")
	for _, adapter := range []string{"claude-agent-acp", "codex-acp", "pi-acp"} {
		mustSucceed(t, os.Symlink(installed+"/node_modules/.bin/"+adapter, r.root+"/bin/"+adapter))
	}
	for _, name := range setUp {
		r.mustRun("setup", name, "--yes")
	}
	r.mustRun("restart")
	return r
}

// strayProcesses returns the commands of the processes that work in one of the user's worktrees.
func (r *agentRig) strayProcesses() (commands []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if folder, _ := os.Readlink(link); strings.HasPrefix(folder, r.folder+".worktrees") {
			command, _ := os.ReadFile(filepath.Dir(link) + "/cmdline")
			commands = append(commands, string(command))
		}
	}
	return commands
}

func (r *agentRig) awaitNoStrayProcess() {
	r.Helper()
	r.eventually("no process works in a worktree", func() bool { return len(r.strayProcesses()) == 0 })
}

func TestRealRaceOutlivesADenialAndItsOwner(t *testing.T) {
	racers := []string{"claude-code", "codex", "pi"}
	r := newStepRig(t, racers...)
	r.mustRun("setup", "pi", "--yes", "--gate")
	r.model.On("Greet", runCommand("echo hello > greeting.txt"), say("I wrote the greeting."))
	id := r.startTemplate("race", object{"task": "Greet.", "test": "grep hello greeting.txt", "agents": racers})

	asked := map[string]string{}
	for _, approval := range r.awaitApprovals(len(racers)) {
		asked[approval.Ask.Agent] = approval.ID
		wantEqual(t, "the kind of "+approval.Ask.Agent+"'s request", approval.Kind(), api.KindToolCall)
		wantContains(t, string(approval.Value), "greeting.txt")
	}
	r.mustRun("approvals", "reject", asked["codex"], "--note", "Leave it.")
	r.eventually("Codex has the note", func() bool {
		return strings.Contains(strings.Join(r.model.Prompts(), "\n"), "Leave it.")
	})
	wantAtLeast(t, "the agents' processes", len(r.strayProcesses()), 2)
	r.kill(r.status().PID)
	r.awaitNoStrayProcess()

	r.mustRun("restart")
	r.mustRun("approvals", "approve", asked["claude-code"])
	r.mustRun("approvals", "approve", asked["pi"])
	r.mustRun("approvals", "approve", r.awaitApprovals(len(racers))[0].ID, "--for-worktrees")
	pick := r.awaitApprovalOf("pick")
	wantEqual(t, "the work to pick from", strings.Join(pick.Choices(), " "), "work[0] work[2]")
	r.mustRun("approvals", "approve", pick.ID, "--answer", "pi")
	r.awaitRun(id, api.RunCompleted)
	r.mustRun("runs", "apply", id, "--yes")
	wantFile(r.user, "shop/greeting.txt", "hello\n")

	wantEqual(t, "the receipt", query[api.Verdict](r.user, "runs", "verify", id).State, api.Verified)
	decided := query[api.Approvals](r.user, "approvals", "list", "--all").Decided
	wantEqual(t, "the approvals: one for each agent, one for each test, and the pick", len(decided), 2*len(racers)+1)
	sessions := query[api.Sessions](r.user, "sessions", "list").Sessions
	wantEqual(t, "the sessions, which were loaded again", len(sessions), len(racers))
	r.awaitNoStrayProcess()
	wantEqual(t, "the worktrees left", exists(r.folder+".worktrees"), false)
}

// twoSteps has a host work, and then go on in the same session.
const twoSteps = `name: two
entry: work
nodes:
  - {id: work, type: agent, prompt: Begin., config: {host: %s, workspace: worktree}}
  - {id: more, type: agent, prompt: Go on., config: {host: %[1]s, session: work}}
edges: [{from: work, to: more}, {from: more, to: END}]`

func TestRealAgentsEachCompleteAStep(t *testing.T) {
	r := newStepRig(t)
	// OpenCode must ask even though its own settings would let it go ahead.
	const settings = ".config/opencode/opencode.json"
	r.write(settings, strings.Replace(r.read(settings), `"bash": "ask", "edit": "ask"`, `"bash": {"rm *": "deny"}`, 1))
	r.mustRun("rules", "add", "touch *")

	for _, name := range agentNames {
		t.Run(name, func(t *testing.T) {
			u := *r.user
			u.TB = t
			completeSteps(&u, r.model, name)
		})
	}
	r.awaitNoStrayProcess()
}

func completeSteps(u *user, model *agentModel, name string) {
	note := fmt.Sprintf(`{"title":"Saved by %s","content":"A quokka."}`, name)
	model.On("Begin.",
		runCommand("touch ruled.txt"), writeFile("a.txt", "hello\n"), callTool("mem_save", note), say("Begun."))
	model.On("Go on.", say("Gone on."))
	id := u.startSpec(fmt.Sprintf(twoSteps, name))
	wantEqual(u, "whether the edit is known to stay in the worktree", u.approveNext().Ask.InWorktree, true)
	run := u.awaitRun(id, api.RunCompleted)

	wantEqual(u, "the result", api.Display(run.Result), "Gone on.")
	wantEqual(u, "the work", pathsOf(u.changes(id).Files), "a.txt ruled.txt")
	wantContains(u, u.mustRun("memory", "search", "quokka"), "Saved by "+name)
	wantEqual(u, "the approvals in the receipt", query[api.Verdict](u, "runs", "verify", id).Approvals, 2)

	last := run.Steps[len(run.Steps)-1]
	wantEqual(u, "the session of the second step", last.Session, run.Steps[0].Session)
	wantEqual(u, "the tokens of the first step", run.Steps[0].PromptTokens, 4*inputTokensPerReply)
	wantEqual(u, "the tokens of the second step", last.PromptTokens, inputTokensPerReply)
	wantAtMost(u, "the cost of the second step's one reply", last.Cost, run.Steps[0].Cost/2)

	model.On("Fail.", fail())
	failed := u.awaitRun(u.startStep(name, "Fail.", ""), api.RunFailed)
	wantContains(u, strings.ToLower(failed.Error.Message), failureMessage)
}
