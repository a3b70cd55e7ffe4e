package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// approveConfined approves a command, or skips the test where that would not be confined.
func (u *user) approveConfined(asked api.Approval) {
	u.Helper()
	if asked.Ask.Confinement == api.NotConfined {
		u.Skip("SKIPPED: this kernel has no Landlock, so commands are not confined here")
	}
	u.mustRun("approvals", "approve", asked.ID)
}

// wantConfinedPass runs a test command in a worktree of the working folder.
func (u *user) wantConfinedPass(command, printed string) {
	u.Helper()
	id := u.startSpec(shellSteps(fmt.Sprintf("command: %q, workspace: worktree, must_pass: true", command)))
	u.approveConfined(u.awaitApprovals(1)[0])
	wantContains(u, api.Display(u.awaitRun(id, api.RunCompleted).Result), printed)
}

func TestAConfinedGoTestPasses(t *testing.T) {
	skipIfShort(t)
	u := newDeveloper(t)
	u.env = append(u.env, "GOCACHE="+goEnv(t, "GOCACHE"))
	u.env = append(u.env, "PATH="+goEnv(t, "GOROOT")+"/bin:"+os.Getenv("PATH"), "GOTOOLCHAIN=local")
	u.write("shop/go.mod", "module shop\n\ngo 1.22\n")
	u.write("shop/shop_test.go", `package shop

import ("os"; "testing")

func TestTill(t *testing.T) {
	if err := os.WriteFile(t.TempDir()+"/till", nil, 0o600); err != nil {
		t.Fatal(err)
	}
}
`)
	u.wantConfinedPass("go test -v ./...", "PASS: TestTill")
}

func goEnv(t *testing.T, name string) string {
	t.Helper()
	value, err := exec.CommandContext(t.Context(), "go", "env", name).Output()
	mustSucceed(t, err)
	return strings.TrimSpace(string(value))
}

func TestACommandOfARunReachesNothingOutsideItsWorkspace(t *testing.T) {
	for _, workspace := range []string{"worktree", "checkout"} {
		t.Run(workspace, func(t *testing.T) {
			u := newDeveloper(t)
			u.write(".ssh/id", "key\n")
			u.startSpec("name: gated\nentry: g\nnodes: [{id: g, type: human_approval}]\nedges: [{from: g, to: END}]")
			gate := u.awaitApprovals(1)[0]
			self, _ := os.Executable()
			attempts := []string{
				"touch ~/outside",
				"cat ~/.ssh/id",
				"cat ~/config/mimir/config.toml",
				"cat ~/data/mimir/*.key",
				"env -u MIMIR_AGENT_OF " + self + " approvals approve " + gate.ID,
			}
			script := "touch inside && echo may write; touch ~/shop/.git/hooks/post-checkout 2>/dev/null;"
			for i, attempt := range attempts {
				attempts[i] = fmt.Sprintf(" if (%s) >/dev/null 2>&1; then echo got through: %q; fi;", attempt, attempt[:12])
			}
			script += strings.Join(attempts, "")
			id := u.startSpec(shellSteps(fmt.Sprintf("command: %q, workspace: %s", script, workspace)))
			u.approveConfined(u.awaitApprovals(2)[1])
			result, _ := jsonval.Decode(u.awaitRun(id, api.RunCompleted).Result)

			wantPrefix(t, reply{result}.at("output"), "may write")
			wantAbsent(t, reply{result}.at("output"), "got through")
			wantEqual(t, "a planted hook", exists(u.folder+"/.git/hooks/post-checkout"), false)
			wantEqual(t, "the approval that is still pending", u.awaitApprovals(1)[0].ID, gate.ID)
		})
	}
}
