package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

var replacementOrder = regexp.MustCompile(`Replace <(.*?)> with <(.*?)>`)

// editingModel passes every review, and makes the one replacement in list.txt that its prompt asks for.
func editingModel(ctx context.Context, call modeltest.Call) modeltest.Reply {
	prompt := call.Messages[0].Content
	order := replacementOrder.FindStringSubmatch(prompt)
	switch {
	case strings.HasPrefix(prompt, "<task>"):
		return modeltest.Say(`{"passed":true,"score":95,"feedback":"Good."}`)
	case strings.Contains(prompt, "First resolve"):
		resolve := modeltest.Use("run_terminal_cmd", `{"command":"sed -i '/^[<=>]\\{7\\}/d' list.txt"}`)
		return modeltest.Play(resolve, modeltest.Say("Resolved."))(ctx, call)
	case order == nil:
		return modeltest.Say("Nothing to do.")
	}
	arguments := fmt.Sprintf(`{"file_path":"list.txt","old_string":%q,"new_string":%q}`, order[1], order[2])
	read := modeltest.Use("read_file", `{"target_file":"list.txt"}`)
	return modeltest.Play(read, modeltest.Use("search_replace", arguments), modeltest.Say("Edited."))(ctx, call)
}

// newEditor returns a user whose repository has a list of 50 lines, of which the last has an uncommitted change.
func newEditor(t *testing.T) *user {
	t.Helper()
	u := newUser(t, editingModel)
	u.openShop()
	u.inShop("seq -f 'line %02g' 50 > list.txt && git add . && git commit -qm List && sed -i 's/line 50/mine/' list.txt")
	u.inShop("echo staged > staged.txt && git add staged.txt && echo loose > loose.txt")
	return u
}

const usersFiles = "git status --porcelain; git diff; git diff --cached; git stash list; git branch; cat loose.txt"

// editingTasks returns a task for each line's number, which replaces that line.
func editingTasks(lines ...int) (tasks string) {
	for i, line := range lines {
		tasks += fmt.Sprintf("  - {id: t%d, parallelGroup: 1, prompt: Replace <line %02d> with <edit %[1]d>}\n", i+1, line)
	}
	return "tasks:\n" + tasks
}

func TestEightTasksEditOneFileAndEveryEditArrives(t *testing.T) {
	u := newEditor(t)
	before := u.inShop(usersFiles)
	started := u.run("run", u.write("tasks.yaml", editingTasks(1, 6, 11, 16, 21, 26, 31, 36)), "--detach")
	wantContains(t, started.stderr, "with your uncommitted changes to list.txt, loose.txt, staged.txt")
	u.mustRun("approvals", "approve", u.awaitApprovals(8)[0].ID, "--for-worktrees")
	id := u.awaitRun(strings.TrimSpace(started.stdout), api.RunCompleted).ID
	wantEqual(t, "the user's files after the run", u.inShop(usersFiles), before)

	u.mustRun("runs", "apply", id, "--yes")
	wantEqual(t, "the lines that changed", u.inShop("grep -v line list.txt | tr '\n' ,"),
		"edit 1,edit 2,edit 3,edit 4,edit 5,edit 6,edit 7,edit 8,mine,")
	u.mustRun("runs", "undo", id)
	wantEqual(t, "the user's files after the undo", u.inShop(usersFiles), before)
}

func TestEightTasksEditOneLineAndTheConflictIsShown(t *testing.T) {
	u := newEditor(t)
	u.configure(`agent-allow = "search_replace"`)
	before := u.inShop(usersFiles)
	id := u.awaitRun(u.startSpec(editingTasks(1, 1, 1, 1, 1, 1, 1, 1)), api.RunCompleted).ID

	shown := u.mustRun("runs", "changes", id)
	wantContains(t, shown, "conflicts with other work in list.txt")
	for task := 1; task <= 8; task++ {
		wantContains(t, shown, fmt.Sprint("+edit ", task))
	}
	wantContains(t, u.run("runs", "apply", id, "--yes").stderr, "nothing was applied")
	wantEqual(t, "the user's files", u.inShop(usersFiles), before)
	wantContains(t, u.mustRun("runs", "prune", "--older-than", "0s", "--yes"), "neither applied nor discarded stay: "+id)

	u.mustRun("runs", "apply", id, "--yes", "--from", "t3")
	wantEqual(t, "the first line", u.inShop("head -1 list.txt"), "edit 3")
	wantEqual(t, "the other worktrees", u.inShop("ls ../shop.worktrees/* | wc -l"), "7")
	u.mustRun("runs", "discard", id, "--yes")
	wantEqual(t, "git's worktrees", u.inShop("git worktree list | wc -l"), "1")
}

func TestADependantStartsFromItsDependenciesAndAConflictGoesToTheOperator(t *testing.T) {
	u := newEditor(t)
	u.configure(`agent-allow = "search_replace,run_terminal_cmd"`)
	id := u.startSpec(editingTasks(1, 1, 20) + "  - {id: join, title: Join, prompt: Join., dependencies: [t1, t2, t3]}\n")
	asked := u.awaitApprovalOf("join#merge")
	wantInOrder(t, u.mustRun("approvals", "show", asked.ID), "conflicts with other work in list.txt", "<<<<<<<", "edit")
	u.mustRun("approvals", "approve", asked.ID)
	u.awaitRun(id, api.RunCompleted)

	u.mustRun("runs", "apply", id, "--yes")
	wantEqual(t, "the lines that changed", u.inShop("grep -v line list.txt | sort | tr '\n' ,"),
		"edit 1,edit 2,edit 3,mine,")
}

func TestAnApplyThatConflictsWithTheCheckoutChangesNothing(t *testing.T) {
	u := newEditor(t)
	u.configure(`agent-allow = "search_replace"`)
	id := u.awaitRun(u.startSpec(editingTasks(1, 20)), api.RunCompleted).ID
	u.inShop("sed -i 's/line 01/later/' list.txt")
	before := u.inShop(usersFiles)
	wantContains(t, u.run("runs", "apply", id, "--yes").stderr, "your checkout has changed the same lines of list.txt")
	wantEqual(t, "the user's files", u.inShop(usersFiles), before)

	u.mustRun("runs", "apply", id, "--yes", "--branch", "edits")
	wantEqual(t, "the branch's lines", u.inShop("git show edits:list.txt | grep -v line | tr '\n' ,"), "edit 1,edit 2,")
}

// shellSteps returns a spec with a shell node for each config, one after another. Their ids are s1, s2 and so on.
func shellSteps(configs ...string) string {
	var nodes, edges []string
	for i, config := range configs {
		nodes = append(nodes, fmt.Sprintf("{id: s%d, type: shell, config: {%s}}", i+1, config))
		edges = append(edges, fmt.Sprintf("{from: s%d, to: s%d}", i+1, i+2))
	}
	edges[len(edges)-1] = fmt.Sprintf("{from: s%d, to: END}", len(edges))
	const spec = "name: steps\nentry: s1\nnodes: [%s]\nedges: [%s]"
	return fmt.Sprintf(spec, strings.Join(nodes, ","), strings.Join(edges, ","))
}

func TestAWorktreeIsPreparedAndAForkRestoresItsFiles(t *testing.T) {
	u := newDeveloper(t)
	u.configure(`worktree-setup = "mkdir deps && cp local.cfg deps/"`)
	u.inShop("printf 'deps\nlocal.cfg\n' > .gitignore; echo local.cfg > .worktreeinclude; git add .; git commit -qm I")
	u.write("shop/local.cfg", "port=1\n")
	id := u.startSpec(shellSteps(
		`workspace: worktree, command: "cat deps/local.cfg > log.txt"`, `command: "echo second >> log.txt; cat log.txt"`))
	u.approveNext("--for-worktrees")
	const want = `"output": "port=1\nsecond"`
	wantContains(t, api.Display(u.awaitRun(id, api.RunCompleted).Result), want)
	u.mustRun("runs", "discard", id, "--yes")

	fork := u.mustRun("runs", "fork", id, "s2", "--detach")
	u.approveNext()
	wantContains(t, api.Display(u.awaitRun(fork, api.RunCompleted).Result), want)
}

func TestValuesReachAShellNodeAsData(t *testing.T) {
	u := newDeveloper(t)
	const hostile = `'; touch owned; echo "$(touch owned)`
	spec := shellSteps(`command: 'printf "%s|" "$NAME"; cat; exit 3', env: {NAME: "{name}"}, stdin: "{name}"`)
	id := u.startSpec(spec, "--input", fmt.Sprintf(`{"name":%q}`, hostile))
	u.approveNext()
	result, _ := jsonval.Decode(u.awaitRun(id, api.RunCompleted).Result)
	wantAt(t, reply{result}, "output", hostile+"|"+hostile)
	wantAt(t, reply{result}, "exit_code", "3")
	wantEqual(t, "the checkout's changes", u.inShop("git status --porcelain"), "")

	refused := u.run("run", u.write("spec.yaml", shellSteps(`command: "echo {input}"`)), "--input", "x")
	wantContains(t, refused.stderr, "a value never becomes part of a command")
}

func TestAShellNodeIsTimedOutRejectedOrMadeToPass(t *testing.T) {
	u := newDeveloper(t)
	id := u.startSpec(shellSteps(`command: "echo begun; sleep 600", timeout_ms: 200, must_pass: true`))
	u.approveNext()
	wantContains(t, u.awaitRun(id, api.RunFailed).Error.Message, "exited with code 124")

	id = u.startSpec(shellSteps(`command: "touch made"`))
	u.mustRun("approvals", "reject", u.awaitApprovals(1)[0].ID)
	wantEqual(t, "the code", u.awaitRun(id, api.RunFailed).Error.Code, api.CodeRejected)
	wantEqual(t, "the checkout's changes", u.inShop("git status --porcelain"), "")
}

func TestOutsideARepositoryTheUserIsToldWhatAgentsWillSee(t *testing.T) {
	u := newUser(t, editingModel)
	u.folder = u.home + "/plain"
	u.write("plain/list.txt", "line 01\n")
	wantContains(t, u.run("run", u.write("tasks.yaml", editingTasks(1, 2)), "--detach").stderr, "side by side share it")
	refused := u.run("run", u.write("spec.yaml", shellSteps(`workspace: worktree, command: ls`)))
	wantContains(t, refused.stderr, "a worktree needs a git repository")
}

// runSteps runs some shell steps whose commands are all approved, and returns the id of the run once it has ended.
func (u *user) runSteps(want api.RunStatus, spec string) string {
	u.Helper()
	return u.approveToTheEnd(u.startSpec(spec), want)
}

func (u *user) approveToTheEnd(id string, want api.RunStatus) string {
	u.Helper()
	u.eventually(id+" ends", func() bool {
		for _, asked := range query[api.Approvals](u, "approvals", "list").Pending {
			u.mustRun("approvals", "approve", asked.ID)
		}
		return u.show(id).Status.Ended()
	})
	return u.awaitRun(id, want).ID
}

func TestAChangeOfTheIgnoreRulesMakesNoFileOfTheUsersTheRuns(t *testing.T) {
	u := newDeveloper(t)
	u.inShop("printf 'out/\n.env\n' > .gitignore; echo .env > .worktreeinclude; git add .; git commit -qm Ignore")
	u.inShop("mkdir out; echo mine > out/notes; echo SECRET=1 > .env; echo mine > loose")
	const rewrite = `command: "echo loose > .gitignore"`

	id := u.runSteps(api.RunCompleted, shellSteps(rewrite+", workspace: worktree"))
	wantEqual(t, "the work in a worktree", pathsOf(u.changes(id).Files), ".gitignore")
	id = u.runSteps(api.RunCompleted, shellSteps(rewrite))
	wantEqual(t, "the changes in the checkout", pathsOf(u.changes(id).Applied), ".gitignore")
	u.mustRun("runs", "undo", id)
	wantEqual(t, "the user's files", u.inShop("cat out/notes loose .gitignore"), "mine\nmine\nout/\n.env")
}

func TestAConflictThatCannotHaveMarkersIsNeverPassedOver(t *testing.T) {
	u := newDeveloper(t)
	u.configure(`worker-host = "ann"`)
	u.inShop(`printf 'a\0b' > bin; git add .; git commit -qm Binary`)
	id := u.runSteps(api.RunCompleted, shellSteps(`command: "echo run >> bin", workspace: worktree`))
	u.inShop("echo mine >> bin")
	wantContains(t, u.run("runs", "apply", id, "--yes", "--markers").stderr, "bin, which cannot be merged line by line")
	wantEqual(t, "the run's changes", u.changes(id).State, api.ChangesWaiting)

	u.startSpec(`tasks:
  - {id: x, parallelGroup: 1, prompt: "Go.\ndo run-unasked echo x >> bin"}
  - {id: y, parallelGroup: 1, prompt: "Go.\ndo run-unasked echo y >> bin"}
  - {id: z, prompt: Go., dependencies: [x, y], on_conflict: resolve, workspace: x}`)
	wantContains(t, u.awaitApprovalOf("z#merge").Question, "only one side's version is there")
}

func TestWhatAnAgentWroteAndGitIgnoresIsKept(t *testing.T) {
	u := newDeveloper(t)
	u.configure(`worktree-setup = "mkdir deps; touch deps/a; echo changed >> README.md"`)
	u.inShop("printf 'dist\ndeps\n*.pyc\n' > .gitignore; git add .; git commit -qm Ignore")
	byProducts := u.runSteps(api.RunCompleted, shellSteps(`command: "mkdir dist; touch dist/app", workspace: worktree`))
	wantEqual(t, "the changes of a build", u.changes(byProducts).State, api.ChangesNone)

	id := u.startStep("ann", "Go.\ndo run-unasked mkdir dist c; touch dist/report c/a.pyc", "")
	u.awaitRun(id, api.RunCompleted)
	kept := u.changes(id).Worktrees[0]
	wantEqual(t, "what git does not record", strings.Join(kept.Ignored, " "), "dist/")
	wantEqual(t, "the report is there", exists(kept.Folder+"/dist/report"), true)
}

func TestRivalsAreNotMergedIfNobodyPicked(t *testing.T) {
	u := newDeveloper(t)
	const task = "Go.\nann does run-unasked touch a\nbob does run-unasked touch b"
	id := u.startTemplate("race", object{"task": task, "test": "true", "agents": []string{"ann", "bob"}})
	u.mustRun("approvals", "approve", u.awaitApprovals(2)[0].ID, "--for-worktrees")
	u.mustRun("approvals", "reject", u.awaitApprovalOf("pick").ID)
	u.awaitRun(id, api.RunFailed)
	wantContains(t, u.run("runs", "apply", id, "--yes").stderr, "--from takes one")
	u.mustRun("runs", "apply", id, "--yes", "--from", "bob")
	wantEqual(t, "the checkout's changes", u.inShop("git status --porcelain"), "?? b")
}

func TestAForkOrARetryRestoresTheFilesOfStepsInTheCheckout(t *testing.T) {
	u := newDeveloper(t)
	id := u.runSteps(api.RunCompleted, shellSteps(`command: "echo x >> log"`, `command: "echo y >> log"`))
	fork := u.approveToTheEnd(u.mustRun("runs", "fork", id, "s2", "--detach"), api.RunCompleted)
	u.mustRun("runs", "undo", id)
	u.mustRun("runs", "apply", fork, "--yes")
	wantFile(u, "shop/log", "x\ny\n")

	id = u.runSteps(api.RunFailed, shellSteps(`command: "echo x > other"`,
		`command: "cat other ~/mended", must_pass: true`))
	u.mustRun("runs", "undo", id)
	u.write("mended", "")
	retry := u.approveToTheEnd(query[api.Run](u, "runs", "retry", id).ID, api.RunCompleted)
	wantEqual(t, "the work of the retry", pathsOf(u.changes(retry).Files), "other")
}

func TestStepsThatOverlapInTheCheckoutAreUndoneTogether(t *testing.T) {
	u := newDeveloper(t)
	const await = "until test -f %s; do sleep 0.01; done"
	id := u.runSteps(api.RunCompleted, fmt.Sprintf(`name: both
entry: fan
nodes:
  - {id: fan, type: passthrough}
  - {id: x, type: shell, config: {output_key: a, command: "%s; echo x > x"}}
  - {id: y, type: shell, config: {output_key: b, command: "touch y; %s; echo y >> x"}}
edges: [{from: fan, to: x}, {from: fan, to: y}, {from: x, to: END}, {from: y, to: END}]`,
		fmt.Sprintf(await, "y"), fmt.Sprintf(await, "x")))
	wantContains(t, u.mustRun("runs", "changes", id), "+y")
	u.mustRun("runs", "undo", id)
	wantEqual(t, "the checkout's changes", u.inShop("git status --porcelain"), "")
}

func TestABranchGetsOnlyTheUncommittedChangesThatTheWorkNeeds(t *testing.T) {
	u := newEditor(t)
	id := u.runSteps(api.RunCompleted, shellSteps(`command: "echo more >> list.txt", workspace: worktree`))
	wantContains(t, u.mustRun("runs", "apply", id, "--yes", "--branch", "more"), "uncommitted changes to list.txt,")
	wantEqual(t, "the branch's files", u.inShop("git diff --name-only main more"), "list.txt")
	wantEqual(t, "the last lines", u.inShop("git show more:list.txt | tail -2"), "mine\nmore")
}
