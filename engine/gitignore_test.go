package engine_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"mimir/engine/modeltest"
)

// git runs git in the folder.
func (t tree) git(arguments ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "git", arguments...)
	command.Dir = t.root
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v: %s", arguments, err, output)
	}
}

func TestTheIndexAndGrepLeaveOutWhatGitIgnores(t *testing.T) {
	skipIfShort(t)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	ignoreEverywhere := func(patterns string) {
		_ = os.MkdirAll(filepath.Join(home, "git"), 0o700)
		_ = os.WriteFile(filepath.Join(home, "git", "ignore"), []byte(patterns), 0o600)
	}
	ignoreEverywhere("diary.txt\n")
	search := use("grep", `{"pattern":"heron","output_mode":"files_with_matches"}`)
	f := openForAgents(t, modeltest.Play(search, say("Done.")), map[string]string{
		".gitignore": "dump[[:digit:]].txt\nout/\n", "diary.txt": "heron", "dump1.txt": "heron", "dumps.txt": "heron",
		"out/tracked.txt": "heron", "out/built.txt": "heron",
	})
	f.git("init")
	f.git("add", "--force", "out/tracked.txt")

	f.run(agentSpec(), `"Go."`)
	if got, want := f.toolResults()[0], "dumps.txt\nout/tracked.txt"; got != want {
		t.Errorf("grep found %q, want %q", got, want)
	}

	f.index("")
	f.awaitFilesWith("heron", "dumps.txt", "out/tracked.txt")

	ignoreEverywhere("diary.txt\ndumps.txt\n")
	f.awaitFilesWith("heron", "out/tracked.txt")
	f.git("rm", "--cached", "out/tracked.txt")
	f.awaitFilesWith("heron")
}
