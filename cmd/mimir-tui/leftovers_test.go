package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// glob returns the paths in the user's home that match a pattern.
func (u *user) glob(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(u.home, pattern))
	return paths
}

// killDuringBackup returns once an owner has died with a backup half written.
func killDuringBackup(u *user) {
	for attempt := range 50 {
		u.mustRun("restart")
		owner := u.status().PID
		destination := fmt.Sprint("kept/", attempt)
		backup, wait := u.start("", "backup", filepath.Join(u.home, destination))
		// The moment is short, so this does not pause between looks.
		for deadline := time.Now().Add(u.timeout); time.Now().Before(deadline); {
			if u.glob("kept/.unfinished*/*") != nil || u.glob(destination) != nil {
				break
			}
		}
		_ = syscall.Kill(owner, syscall.SIGSTOP)
		_ = backup.Kill()
		wait()
		u.kill(owner)
		if u.glob("kept/.unfinished*") != nil {
			return
		}
	}
	u.Fatal("every backup finished before the kill")
}

func TestTheNextStartRemovesABackupThatWasKilled(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("memory", "save", "Long", "--file", u.write("long.md", strings.Repeat("word ", 200_000)), "--project", "p")
	killDuringBackup(u)
	u.mustRun("runs", "list")
	if left := append(u.glob("kept/.*"), u.glob("data/mimir/backup*")...); left != nil {
		t.Errorf("got %v, want nothing left", left)
	}
}

func TestTheNextBackupRemovesADraftBesideIt(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("runs", "list")
	u.write("kept/.unfinished-backup-123/mimir.db", "half")
	mine := u.write("kept/.unfinished-backup-notes/mine", "mine")
	u.mustRun("backup", u.home+"/kept/copy")
	if got := u.glob("kept/.*/*"); !slices.Equal(got, []string{mine}) {
		t.Errorf("got %v, want only %s", got, mine)
	}
}

func TestAThrowAwayStoreThatWasKilledIsRemovedAndALiveOneIsNot(t *testing.T) {
	u := newUser(t, echo)
	u.agent("--ephemeral")
	killed := u.command("mcp", "--ephemeral")
	if _, err := killed.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := killed.Start(); err != nil {
		t.Fatal(err)
	}
	u.eventually("both have a store", func() bool { return len(u.glob("mimir-*/mimir.db")) == 2 })
	u.kill(killed.Process.Pid)
	_ = killed.Wait()
	u.mustRun("mcp", "--ephemeral")
	if got := u.glob("mimir-*"); len(got) != 1 {
		t.Errorf("got %v, want only the live store", got)
	}
}
