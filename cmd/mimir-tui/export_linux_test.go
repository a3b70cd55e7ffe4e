package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// peakMiB returns the most memory that a process has held.
func (u *user) peakMiB(pid int) int {
	u.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(line, &kib); err != nil {
		u.Fatal(err)
	}
	return kib >> 10
}

// A streamed export of any size takes up to about 70 MiB: SQLite's page cache, and pieces that the garbage collector
// has yet to free, of which a busy machine leaves more. The limit lies well between that and the size of this export.
func TestALargeExportIsStreamed(t *testing.T) {
	skipIfShort(t)
	const (
		notes         = 6
		revisions     = 30
		exportMiB     = notes * (revisions - 1)
		mostGrowthMiB = exportMiB * 2 / 3
	)
	u := newUser(t, echo)
	revision := `{"content":"` + strings.Repeat("=", 1<<20) + `"}`
	history := strings.Repeat(revision+",", revisions-2) + revision
	for i := range notes {
		note := fmt.Sprintf(`{"id":%d,"title":"t","content":"c","revision_count":%d,"revisions":[%s]}`,
			i+1, revisions, history)
		u.mustRun("memory", "import", u.write("large.json", `{"observations":[`+note+`]}`))
	}
	u.agent()
	owner := u.status().PID
	before := u.peakMiB(owner)
	path := filepath.Join(u.home, "all.json")
	u.mustRun("memory", "export", path)
	if growth := u.peakMiB(owner) - before; growth > mostGrowthMiB {
		t.Errorf("the owner grew by %d MiB for an export of %d MiB, want at most %d", growth, exportMiB, mostGrowthMiB)
	}
	var export struct {
		Observations []struct{ Revisions []struct{ Number int } }
	}
	text, _ := os.ReadFile(path)
	if err := json.Unmarshal(text, &export); err != nil {
		t.Fatal(err)
	}
	versions := 0
	for _, note := range export.Observations {
		versions += 1 + len(note.Revisions)
	}
	if versions != notes*revisions {
		t.Errorf("got %d versions, want %d", versions, notes*revisions)
	}
}
