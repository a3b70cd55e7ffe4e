package main

import (
	"strings"
	"testing"

	"mimir/ui/widget"
)

func TestTheShellIsOfferedRunsApprovalsGraphsAndThemes(t *testing.T) {
	u := newUser(t, echo)
	id := strings.TrimSpace(u.do("run", "parallel_council", "--input", "x", "--approve-before", "judge", "--detach"))
	approval := widget.ShortID(u.pending(1)[0].ID)
	for typed, want := range map[string]string{
		"runs cancel ":       id + "\tparallel_council · paused for approval\n:36",
		"runs rate x ":       ":4",
		"approvals approve ": approval + "\n:36",
		"run para":           "parallel_council\n:0",
		"graphs show ana":    "analysis_pipeline\n:36",
	} {
		if got := u.do(strings.Split("__complete "+typed, " ")...); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	if got := u.do("__complete", "--theme", ""); !strings.Contains(got, "\nnord\n") {
		t.Errorf("themes: %q", got)
	}
}
