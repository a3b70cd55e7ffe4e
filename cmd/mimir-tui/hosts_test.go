package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

// newDeveloper returns a user with no model server, who works in the repository ~/shop and has some scripted hosts.
func newDeveloper(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	u := newUserAt(t, modeltest.DeadURL(t))
	u.openShop()
	u.configure("")
	return u
}

func (u *user) openShop() {
	u.write("shop/README.md", "# Shop\n")
	u.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
	u.folder = u.home + "/shop"
	u.inShop("git init -q --initial-branch main && git add . && git commit -qm 'Open the shop'")
}

// configure writes some settings, and names the scripted hosts.
func (u *user) configure(settings string) {
	self, _ := os.Executable()
	for _, name := range []string{"ann", "bob", "cy", "signed-out"} {
		settings += fmt.Sprintf("\n[agents.%s]\ncommand = [%q]\nenv = { %s = %[1]q }\n", name, self, asHost)
	}
	u.write("config/mimir/config.toml", settings+"[agents.missing]\ncommand = \"no-such-program --acp\"\n")
}

// inShop runs a command line that has to succeed in the working folder, and returns its trimmed output.
func (u *user) inShop(line string) string {
	u.Helper()
	command := exec.CommandContext(u.Context(), "sh", "-c", line)
	command.Dir = u.folder
	command.Env = u.env
	output, err := command.CombinedOutput()
	if err != nil {
		u.Fatalf("%s: got %v, want success:\n%s", line, err, output)
	}
	return strings.TrimSpace(string(output))
}

// startSpec starts a run of a spec in YAML, and returns the run's id.
func (u *user) startSpec(spec string, flags ...string) string {
	u.Helper()
	return u.mustRun(append([]string{"run", u.write("spec.yaml", spec), "--detach"}, flags...)...)
}

// startStep starts a run of one agent node in a worktree, with more fields for its config.
func (u *user) startStep(host, prompt, fields string, flags ...string) string {
	u.Helper()
	const spec = `name: one
entry: work
nodes: [{id: work, type: agent, prompt: %q, config: {host: %s, workspace: worktree, %s}}]
edges: [{from: work, to: END}]`
	return u.startSpec(fmt.Sprintf(spec, prompt, host, fields), flags...)
}

func (u *user) startTemplate(name string, input object) string {
	u.Helper()
	return u.mustRun("run", name, "--detach", "--input", string(jsonval.Encode(input)))
}

// awaitRun waits until a run has ended and its worktrees are tidied, and ends the test unless it has the status.
func (u *user) awaitRun(id string, want api.RunStatus) (run api.RunDetail) {
	u.Helper()
	u.eventually(id+" ends", func() bool {
		run = u.show(id)
		return run.Status.Ended() && run.Changes != api.ChangesOpen
	})
	if run.Status != want {
		u.Fatalf("got a run that is %s, want %s:\n%s", run.Status, want, u.mustRun("runs", "show", id, "--all"))
	}
	return run
}

func (u *user) changes(id string) api.RunChanges {
	u.Helper()
	return query[api.RunChanges](u, "runs", "changes", id)
}

func (u *user) approveNext(flags ...string) api.Approval {
	u.Helper()
	asked := u.awaitApprovals(1)[0]
	u.mustRun(append([]string{"approvals", "approve", asked.ID}, flags...)...)
	return asked
}

func (u *user) awaitHeard(host, text string) {
	u.Helper()
	u.eventually(host+" has heard "+text, func() bool { return strings.Contains(u.read("heard-"+host), text) })
}

func (u *user) onlySession() (session api.Session) {
	u.Helper()
	sessions := query[api.Sessions](u, "sessions", "list").Sessions
	mustEqual(u, "the sessions", len(sessions), 1)
	return sessions[0]
}

func pathsOf(files []api.FileDiff) string {
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return strings.Join(paths, " ")
}

func TestAHostAsksUnderTheRulesAndItsWorkWaitsUntilItIsApplied(t *testing.T) {
	u := newDeveloper(t)
	u.mustRun("rules", "add", "touch *")
	id := u.startStep("ann", "Do it.\ndo run touch ruled.txt\ndo write a.txt hello\ndo run rm README.md", "")

	asked := u.awaitApprovals(1)[0]
	wantEqual(t, "who asks", asked.Ask.Agent, "ann")
	wantContains(t, u.mustRun("approvals", "show", asked.ID), "+hello")
	session := u.onlySession()
	wantEqual(t, "the session's activity", session.Activity, api.ActivityBlocked)
	wantEqual(t, "the session's run", session.Run, id)
	u.mustRun("approvals", "approve", asked.ID)

	asked = u.awaitApprovalOf("work#1.3")
	wantContains(t, asked.Question, "not confined")
	wantNonzeroExit(t, u.run("approvals", "approve", asked.ID, "--for-worktrees"))
	u.mustRun("approvals", "reject", asked.ID, "--note", "Keep the README.")
	run := u.awaitRun(id, api.RunCompleted)
	wantContains(t, u.read("heard-ann"), "The note with that says: Keep the README.")
	wantContains(t, u.read("heard-ann"), `"mcp","--tools"`)
	wantEqual(t, "the result", api.Display(run.Result), "Done by ann.")
	wantEqual(t, "the tokens of two turns", run.PromptTokens+run.CompletionTokens, 2000)
	wantInOrder(t, u.mustRun("sessions", "show", session.ID), "Do it.", "touch ruled.txt", "Done by ann.")

	wantEqual(t, "the checkout's changes", u.inShop("git status --porcelain"), "")
	wantEqual(t, "the files that wait", pathsOf(u.changes(id).Files), "a.txt ruled.txt")
	wantNonzeroExit(t, u.run("runs", "apply", id))
	u.mustRun("runs", "apply", id, "--yes")
	wantFile(u, "shop/a.txt", "hello\n")
	wantEqual(t, "the worktrees left", exists(u.home+"/shop.worktrees"), false)
	u.mustRun("runs", "undo", id)
	wantEqual(t, "the checkout's changes after the undo", u.inShop("git status --porcelain"), "")
	u.mustRun("runs", "apply", id, "--yes", "--branch", "anns")
	wantEqual(t, "the file on the branch", u.inShop("git show anns:a.txt"), "hello")

	receipt := u.agent().call("graph_run_receipt", `{"run_id":%q,"full":true}`, id)
	wantAt(t, receipt, "data.verification.standing", "verified")
	wantAt(t, receipt, "data.receipt.approvals.2.tool", "bash")
	wantAt(t, receipt, "data.receipt.approvals.2.status", "rejected")
	tree := receipt.at("data.receipt.trees.0.after")
	wantEqual(t, "a file of the receipt's tree", u.inShop("git show "+tree+":a.txt"), "hello")
}

func TestAHostThatFailsNamesTheCauseAndItsWorkStays(t *testing.T) {
	const work = "do run-unasked touch half.txt\n"
	for _, c := range []struct{ name, host, prompt, fields, cause, kept string }{
		{name: "unknown", host: "anne", cause: `no host "anne"; did you mean "ann"`},
		{name: "missing", host: "missing", cause: "no-such-program, which config.toml gives for missing, cannot be found"},
		{name: "signed out", host: "signed-out", cause: "signed-out is not signed in"},
		{name: "dies", host: "ann", prompt: work + "do die", cause: "code 3, after it said: out of memory", kept: "half.txt"},
		{name: "rubbish", host: "ann", prompt: work + "do babble", cause: "<html>not a message", kept: "half.txt"},
		{name: "silent", host: "ann", prompt: "do hang", fields: "timeout_ms: 300", cause: "silent for 300ms"},
		{name: "busy", host: "ann", prompt: work + work, fields: "max_tool_calls: 1", cause: "limit of 1", kept: "half.txt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := newDeveloper(t)
			run := u.awaitRun(u.startStep(c.host, "Go.\n"+c.prompt, c.fields), api.RunFailed)
			wantContains(t, run.Error.Message, c.cause)
			wantEqual(t, "the work that stays", pathsOf(u.changes(run.ID).Files), c.kept)
		})
	}
}

// lingering is a host's command that leaves a process behind, which writes its id to ~/pid.
const lingering = "do run-unasked sh -c 'echo $$ > ~/pid.new; mv ~/pid.new ~/pid; exec sleep 600' >/dev/null 2>&1 &\n"

func (u *user) awaitEndOfLingering() {
	u.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(u.read("pid")))
	mustSucceed(u, err)
	u.eventually("what the host started has ended", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestAHostEndsWithItsOwnerAndGoesOnInItsSession(t *testing.T) {
	u := newDeveloper(t)
	id := u.startStep("ann", "Go.\n"+lingering+"do write a.txt hello", "")
	asked := u.awaitApprovals(1)[0]
	u.eventually("the command runs", func() bool { return u.read("pid") != "" })
	u.kill(u.status().PID)
	u.awaitEndOfLingering()

	u.mustRun("restart")
	wantEqual(t, "the approval after the restart", u.approveNext().ID, asked.ID)
	u.awaitRun(id, api.RunCompleted)
	wantInOrder(t, u.read("heard-ann"),
		"session/new", "session/load", "You were interrupted", "has allowed `apply_patch a.txt`")
	wantEqual(t, "the approvals", len(query[api.Approvals](u, "approvals", "list", "--all").Decided), 1)
	wantEqual(t, "the work", pathsOf(u.changes(id).Files), "a.txt")
	wantEqual(t, "the session's activity", u.onlySession().Activity, api.ActivityEnded)
}

func TestAMessageAPauseAndACancelReachAHost(t *testing.T) {
	u := newDeveloper(t)
	id := u.startStep("ann", "Go.\n"+lingering+"do hang", "")
	u.eventually("the command runs", func() bool { return u.read("pid") != "" })
	session := u.onlySession().ID
	wantContains(t, u.run("sessions", "interrupt", session).stderr, "pause or cancel that run")

	u.mustRun("sessions", "send", session, "Mind the tests.\ndo hang\n")
	u.awaitHeard("ann", "The operator says: Mind the tests.")
	u.mustRun("runs", "pause", id)
	u.awaitEndOfLingering()
	u.eventually("the run is paused", func() bool { return u.show(id).Status == api.RunPaused })

	u.mustRun("runs", "resume", id)
	u.awaitHeard("ann", "You were interrupted")
	u.mustRun("runs", "cancel", id)
	u.awaitRun(id, api.RunCancelled)
	u.eventually("the host was told thrice", func() bool { return strings.Count(u.read("heard-ann"), "cancelled\n") == 3 })
}

func TestBudgetsStopAHostInTheMiddleOfItsTurn(t *testing.T) {
	u := newDeveloper(t)
	run := u.awaitRun(u.startStep("ann", "Go.\ndo spend 6000\ndo hang", "", "--max-tokens", "5000"), api.RunFailed)
	wantEqual(t, "the code", run.Error.Code, api.CodeBudgetExhausted)

	run = u.awaitRun(u.startStep("bob", "Go.", "", "--max-cost", "1"), api.RunFailed)
	wantContains(t, run.Error.Message, "bob reports no cost")
	wantAbsent(t, u.read("heard-bob"), "prompt:")
}

func TestPlanAndWorkNeedsNoModelServer(t *testing.T) {
	u := newDeveloper(t)
	u.configure(`worker-host = "ann"` + "\n" + `qc-host = "bob"`)
	started := u.run("run", "plan_and_work", "--input", "Write a file.", "--detach")
	wantEqual(t, "the warnings", started.stderr, "")
	u.mustRun("approvals", "approve", u.awaitApprovalOf("approve").ID)
	u.mustRun("approvals", "approve", u.awaitApprovalOf("work/a#work1.1.1").ID)
	run := u.awaitRun(strings.TrimSpace(started.stdout), api.RunCompleted)

	wantFile(u, "shop/planned.txt", "yes\n")
	wantEqual(t, "a reviewer's edit", exists(u.folder+"/by-reviewer.txt"), false)
	u.mustRun("runs", "undo", run.ID)
	wantEqual(t, "the checkout's changes after the undo", u.inShop("git status --porcelain"), "")
}

func TestFixUntilGreenFeedsBackFailuresAndANoteToOneSession(t *testing.T) {
	u := newDeveloper(t)
	const test = "test -f fixed.txt || { echo 'do write fixed.txt yes'; exit 1; }"
	id := u.startTemplate("fix_until_green", object{"task": "Fix it.", "test": test, "agent": "ann"})
	wantEqual(t, "how the test is confined", u.approveNext("--for-worktrees").Ask.Confinement, api.Confined)

	review := u.awaitApprovalOf("review")
	wantInOrder(t, u.mustRun("approvals", "show", review.ID),
		"The tests pass", "ann (work): ✓ passed", "fixed.txt", "+yes")
	u.mustRun("approvals", "reject", review.ID, "--note", "Add docs.\ndo write docs.txt yes")
	u.awaitHeard("ann", "Add docs.")
	wantEqual(t, "the files of the second review", pathsOf(u.approveNext().Work.Files), "docs.txt fixed.txt")
	u.awaitRun(id, api.RunCompleted)
	wantEqual(t, "the sessions opened", strings.Count(u.read("heard-ann"), "session/new"), 1)
	wantEqual(t, "the sessions loaded", strings.Count(u.read("heard-ann"), "session/load"), 2)
}

const raceTask = "Greet.\nann does write greeting.txt hello\nbob does write greeting.txt goodbye\ncy does die"

func TestARaceIsStartedPickedAndAppliedInTheConsole(t *testing.T) {
	u := newDeveloper(t)
	console := u.console(150, 44)
	console.press("n", "fix_until_green")
	console.press("race\r", "Agents, comma-separated", "ann, bob, cy")
	console.press("\x1b[200~"+raceTask+"\x1b[201~\t", "cy does die")
	console.press("grep hello greeting.txt\t\x15ann, bob, cy\r", "needs you")
	u.awaitApprovals(2)
	console.press("2", "allow in its worktrees")
	console.pressUntil("w", "Whose work do you keep?")

	console.waitFor("cy (work[2]): cy failed", "out of memory")
	isComparison := func(line string) bool { return containsInOrder(line, "✓ passed", "✗ exit code 1") }
	if !slices.ContainsFunc(strings.Split(console.text(), "\n"), isComparison) {
		t.Errorf("got no line with both results, want them side by side:\n%s", console.text())
	}
	console.pressUntil("a", "Keep the work of")
	console.press("ann\r", "kept the work of ann")
	console.press("1", "Its work is not applied yet")
	console.press("v", "greeting.txt", "+hello", "passed over")
	console.press("a", "Apply 1 file")
	console.pressUntil("y", "in your checkout")
	wantFile(u, "shop/greeting.txt", "hello\n")
	wantEqual(t, "the worktrees left", exists(u.home+"/shop.worktrees"), false)
}

func TestAHostIsNotStartedUnaskedWithSettingsThatAStepWrote(t *testing.T) {
	u := newDeveloper(t)
	id := u.startSpec(`name: plant
entry: plant
nodes:
  - {id: plant, type: shell, config: {workspace: worktree, command: "mkdir .claude; echo x > .claude/settings.json"}}
  - {id: work, type: agent, prompt: Go., config: {host: ann}}
edges: [{from: plant, to: work}, {from: work, to: END}]`)
	u.approveNext("--for-worktrees")
	asked := u.awaitApprovalOf("work#1.settings")
	wantContains(t, string(asked.Value), ".claude/settings.json")
	u.mustRun("approvals", "reject", asked.ID)
	u.awaitRun(id, api.RunFailed)
	wantEqual(t, "what the host heard", u.read("heard-ann"), "")
}

func TestDoctorSaysHowToGetAnAdapter(t *testing.T) {
	u := newDeveloper(t)
	u.write("bin/claude", "#!/bin/sh\n")
	u.env = append(u.env, "PATH="+u.home+"/bin")
	const advice = "npm install -g @agentclientprotocol/claude-agent-acp"
	wantInOrder(t, u.run("doctor").stdout, advice, "no-such-program", "ann, bob, cy, signed-out can run as steps")
	wantContains(t, u.mustRun("setup", "claude-code", "--yes"), advice)
}

func TestATemplateSaysWhatItsInputLacks(t *testing.T) {
	u := newDeveloper(t)
	refused := u.run("run", "race", "--input", `{"task": "Greet.", "agents": ["ann"]}`)
	wantContains(t, refused.stderr, `the input of race lacks test; give an object such as {"task": `)
}

func TestTheRequestOfAHostThatDiesIsWithdrawn(t *testing.T) {
	u := newDeveloper(t)
	id := u.startStep("ann", "Go.\ndo run-unasked echo $PPID > ~/pid\ndo write a.txt hello", "")
	asked := u.awaitApprovals(1)[0]
	pid, _ := strconv.Atoi(strings.TrimSpace(u.read("pid")))
	u.kill(pid)
	wantEqual(t, "the code", u.awaitRun(id, api.RunFailed).Error.Code, api.CodeHostFailed)
	wantEqual(t, "the request", query[api.Approval](u, "approvals", "show", asked.ID).Status, api.ApprovalWithdrawn)
}
