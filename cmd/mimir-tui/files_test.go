package main

import (
	"os"
	"path/filepath"
	"testing"

	"mimir/engine/api"
)

// wantUsageError checks that a command ends as a usage error whose message has want in it.
func (u *user) wantUsageError(want string, args ...string) {
	u.Helper()
	got := u.run(args...)
	wantExit(u, got, exitUsage)
	wantContains(u, got.stderr, want)
}

func TestNoCommandReplacesAFileWithoutForce(t *testing.T) {
	u := newUser(t, echo)
	u.folder = u.home
	u.mustRun("run", u.write("tasks.yaml", threeTasks), "--dry-run")
	id := query[api.Runs](u, "runs", "list").Runs[0].ID
	for name, args := range map[string][]string{
		"bundle.json":         {"runs", "export", id, "-o", "bundle.json"},
		"report.md":           {"runs", "export", id, "-o", "report.md"},
		"memory.json":         {"memory", "export", "memory.json"},
		"out/tell-output.md":  {"runs", "deliverables", id, "--to", "out"},
		"man/mimir-tui-run.1": {"manual", "man"},
	} {
		folder := filepath.Dir(u.write(name, "mine"))
		before, _ := os.ReadDir(folder)
		u.wantUsageError("--force", args...)
		if got := u.read(name); got != "mine" {
			t.Errorf("%v: the file has %.40q, want it untouched", args, got)
		}
		if after, _ := os.ReadDir(folder); len(after) != len(before) {
			t.Errorf("%v: the folder has %v, want %v", args, after, before)
		}
		u.mustRun(append(args, "--force")...)
		if u.read(name) == "mine" {
			t.Errorf("%v --force: the file is untouched, want it replaced", args)
		}
	}
}

func TestATemplateIsReplacedOnlyOnPurpose(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("code", "save", "mine", u.write("first.ts", "return 1"))
	second := u.write("second.ts", "return 2")
	u.wantUsageError("--force", "code", "save", "mine", second)
	u.mustRun("code", "save", "mine", second, "--force")

	c := u.console(80, 24)
	c.press("5/checklist\r", "s save")
	c.press("s", "Save as a template")
	c.press("\x15mine\r", "Replace the template mine?", "return 2")
	if got := u.mustRun("code", "templates", "mine"); got != "return 2" {
		t.Errorf("got %q before the answer, want the template untouched", got)
	}
	c.pressUntil("y", "saved mine")
}
