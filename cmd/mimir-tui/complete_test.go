package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/ui/widget"
)

func TestTheShellIsOfferedRunsApprovalsGraphsAndThemes(t *testing.T) {
	u := newUser(t, echo)
	u.folder = filepath.Dir(u.write("work/parade.json", oneNode("")))
	u.do("__complete", "runs", "show", "")
	if _, err := os.Stat(u.home + "/data/mimir"); err == nil {
		t.Error("completing made a data folder")
	}
	u.do("graphs", "create", "parade.json")
	id := strings.TrimSpace(u.do("run", "parallel_council", "--input", "x", "--approve-before", "judge", "--detach"))
	approval := widget.ShortID(u.pending(1)[0].ID)
	for typed, want := range map[string]string{
		"runs cancel ":         id + "\tparallel_council · paused for approval\n:36",
		"runs rate x ":         ":4",
		"approvals approve ":   approval + "\n:36",
		"run para":             "parallel_council\nparade.json\n:0",
		"graphs delete ":       "one\n:36",
		"graphs create o":      ":0",
		"memory merge ":        ":4",
		"memory import ":       ":0",
		"folders add ":         ":16",
		"runs show " + id[4:6]: id[4:] + "\tparallel_council · paused for approval\n:36",
		"graphs show ana":      "analysis_pipeline\n:36",
	} {
		if got := u.do(strings.Split("__complete "+typed, " ")...); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	if got := u.do("__complete", "--theme", ""); !strings.Contains(got, "\nnord\n") {
		t.Errorf("themes: %q", got)
	}
}
