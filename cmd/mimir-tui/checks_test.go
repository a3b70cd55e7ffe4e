package main

import (
	"strings"
	"testing"

	"mimir/engine/api"
)

const (
	greetingTask = "Greet.\ndo run-unasked echo hello > greeting.txt; touch draft.txt"
	// messyTest makes, changes and deletes files that git does not ignore.
	messyTest = "mkdir out; echo 1 > out/report.xml; echo x >> README.md; echo x >> greeting.txt; rm draft.txt"
)

// changedFiles names the files of the work that waits in a run's first worktree.
func (u *user) changedFiles(id string) string {
	u.Helper()
	var names []string
	for _, file := range u.changes(id).Worktrees[0].Files {
		names = append(names, file.Path)
	}
	return strings.Join(names, " ")
}

func TestWhatATemplatesTestChangesIsNotTheAgentsWork(t *testing.T) {
	for template, gate := range map[string]string{"race": "pick", "fix_until_green": "review"} {
		t.Run(template, func(t *testing.T) {
			u := newDeveloper(t)
			input := object{"task": greetingTask, "test": messyTest, "agent": "ann", "agents": []string{"ann"}}
			id := u.startTemplate(template, input)
			u.approveNext("--for-worktrees")
			u.mustRun("approvals", "reject", u.awaitApprovalOf(gate).ID, "--note", "")
			u.run("runs", "cancel", id)
			wantEqual(t, "the work", u.changedFiles(id), "draft.txt greeting.txt")
			u.mustRun("runs", "apply", id, "--yes")
			wantFile(u, "shop/greeting.txt", "hello\n")
		})
	}
}

// startEndlessTest returns a run whose messy test is under way, in a worktree to which the operator added mine.txt.
func (u *user) startEndlessTest() (id, folder string) {
	u.Helper()
	input := object{"task": greetingTask, "test": messyTest + "; touch begun; sleep 600", "agents": []string{"ann"}}
	id = u.startTemplate("race", input)
	asked := u.awaitApprovals(1)[0]
	folder = u.changes(id).Worktrees[0].Folder
	u.inShop("touch " + folder + "/mine.txt")
	u.mustRun("approvals", "approve", asked.ID)
	u.eventually("the test has begun", func() bool { return exists(folder + "/begun") })
	return id, folder
}

func TestATestThatIsCancelledLeavesNoWorkAndKeepsTheOperatorsEdit(t *testing.T) {
	u := newDeveloper(t)
	id, folder := u.startEndlessTest()
	const work = "draft.txt greeting.txt mine.txt"
	wantEqual(t, "the work during the test", u.changedFiles(id), work)

	u.mustRun("runs", "cancel", id)
	u.eventually("the test's file is gone", func() bool { return !exists(folder + "/begun") })
	wantEqual(t, "the work afterwards", u.changedFiles(id), work)
}

func TestEditsAfterACrashDuringATestAreKept(t *testing.T) {
	for name, isResumed := range map[string]bool{"cancelled": false, "resumed": true} {
		t.Run(name, func(t *testing.T) {
			u := newDeveloper(t)
			id, folder := u.startEndlessTest()
			u.kill(u.status().PID)
			u.inShop("cd " + folder + "; echo mine > later.txt; echo edited > greeting.txt")
			if isResumed {
				u.mustRun("restart")
				u.awaitApprovals(1)
			}
			u.mustRun("runs", "cancel", id)
			wantContains(t, u.changedFiles(id), "later.txt")
			wantEqual(t, "the edits", u.inShop("cd "+folder+"; cat later.txt greeting.txt | xargs"), "mine edited")
			wantContains(t, u.mustRun("runs", "changes", id), "A crash cut off a check")
		})
	}
}

func TestARaceTestsNoAgentThatFailedWithNoWork(t *testing.T) {
	u := newDeveloper(t)
	input := object{"task": greetingTask, "test": "true", "agents": []string{"ann", "signed-out"}}
	u.mustRun("rules", "add", "true")
	id := u.startTemplate("race", input)
	u.awaitApprovalOf("pick")
	worktrees := u.changes(id).Worktrees
	wantEqual(t, "that the agent that worked was tested", worktrees[0].ExitCode != nil, true)
	wantEqual(t, "that the agent that never started was tested", worktrees[1].ExitCode != nil, false)
	wantEqual(t, "its state", worktrees[1].State, api.WorkFailed)
	wantContains(t, worktrees[1].Failure, "signed-out")
}

func TestWorkIsAppliedToAFileThatGitIsToldNotToLookAt(t *testing.T) {
	for _, flag := range []string{"--skip-worktree", "--assume-unchanged"} {
		t.Run(flag, func(t *testing.T) {
			u := newDeveloper(t)
			u.inShop("seq 9 > local.txt; git add .; git commit -qm Local; git update-index " + flag + " local.txt")
			u.inShop("sed -i s/9/mine/ local.txt")
			flags := u.inShop("git ls-files -v")
			id := u.runSteps(api.RunCompleted, shellSteps(`command: "sed -i s/1/work/ local.txt", workspace: worktree`))

			u.mustRun("runs", "apply", id, "--yes")
			wantEqual(t, "the file", u.inShop("xargs < local.txt"), "work 2 3 4 5 6 7 8 mine")
			u.mustRun("runs", "undo", id)
			wantEqual(t, "the file after the undo", u.inShop("xargs < local.txt"), "1 2 3 4 5 6 7 8 mine")
			wantEqual(t, "the index's flags", u.inShop("git ls-files -v"), flags)
		})
	}
}

func TestWorkOutsideASparseCheckoutIsApplied(t *testing.T) {
	u := newDeveloper(t)
	u.inShop("mkdir api web; echo old | tee api/a api/b web/a; git add .; git commit -qm Parts")
	const edit = `command: "mkdir -p api; echo new | tee api/a api/c web/a", workspace: worktree`
	id := u.runSteps(api.RunCompleted, shellSteps(edit))
	u.inShop("git sparse-checkout set web")

	u.mustRun("runs", "apply", id, "--yes")
	wantEqual(t, "the files", u.inShop("grep -r . api web | sort | xargs"), "api/a:new api/c:new web/a:new")
}
