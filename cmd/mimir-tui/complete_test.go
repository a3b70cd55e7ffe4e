package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/ui/format"
)

// completes checks what a shell is offered after each line.
func (u *user) completes(offers map[string]string) {
	u.Helper()
	for typed, want := range offers {
		if got := u.do(strings.Split("__complete "+typed, " ")...); got != want {
			u.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}

func TestTheShellIsOfferedRunsApprovalsGraphsAndThemes(t *testing.T) {
	u := newUser(t, echo)
	u.folder = filepath.Dir(u.write("work/parade.json", oneNode("")))
	u.write("work/plans/a.json", "")
	u.write("work/council notes.json", "")
	u.do("__complete", "runs", "show", "")
	if _, err := os.Stat(u.home + "/data/mimir"); err == nil {
		t.Error("completing made a data folder")
	}
	u.do("graphs", "create", "parade.json")
	id := strings.TrimSpace(u.do("run", "parallel_council", "--input", "x", "--approve-before", "judge", "--detach"))
	approval := format.ShortID(u.pending(1)[0].ID)
	u.completes(map[string]string{
		"runs cancel ":         id + "\tparallel_council · paused for approval\n:36",
		"runs rate x ":         ":4",
		"approvals approve ":   approval + "\n:36",
		"run para":             "parallel_council\nparade.json\n:0",
		"run plan":             "plan_critique_refine\nplan_and_work\nplans/\n:0",
		"run council":          ":0",
		"runs prune ":          ":4",
		"graphs delete ":       "one\n:36",
		"graphs create o":      ":0",
		"memory pin ":          ":4",
		"graphs demote ":       ":36",
		"memory import ":       ":0",
		"folders add ":         ":16",
		"runs show " + id[4:6]: id[4:] + "\tparallel_council · paused for approval\n:36",
		"graphs show ana":      "analysis_pipeline\n:36",
	})
	if got := u.do("__complete", "--theme", ""); !strings.Contains(got, "\nnord\n") {
		t.Errorf("themes: %q", got)
	}
}

func TestTheShellIsOfferedOnlyPlainNamesOfProjectsAndSessions(t *testing.T) {
	u := newUser(t, echo)
	for _, project := range []string{"harbour", "harbour", "hill", "h$(date)", "h and i", "-h", "日本:api"} {
		u.do("memory", "save", "A note", "Its text.", "--project="+project)
	}
	u.completes(map[string]string{
		"memory merge ":             "harbour\nhill\n日本:api\n:36",
		"memory merge harbour h":    "hill\n:36",
		"memory search --project h": "harbour\nhill\n:36",
		"mcp --project hi":          "hill\n:36",
	})
	session := query[api.Sessions](u, "sessions", "list", "--project", "hill").Sessions[0].ID
	if got := u.do("__complete", "sessions", "recover", ""); !strings.Contains(got, session+"\n") || strings.ContainsAny(got, "$ ") {
		t.Errorf("%s is one of the sessions: %q", session, got)
	}
}

func TestTheShellIsOfferedScriptsAndTheTemplatesThatCanBeRemoved(t *testing.T) {
	u := newUser(t, echo)
	u.folder = filepath.Dir(u.write("work/zebra.ts", "return 1"))
	u.do("code", "save", "zed", "zebra.ts")
	u.do("code", "run", "zed")
	u.do("graphs", "create", u.write("one.json", oneNode("")))
	u.do("graphs", "promote", "one", "--force")
	script := query[api.Scripts](u, "code", "list").Scripts[0].ID
	u.completes(map[string]string{
		"code run ze":      "zed\nzebra.ts\n:0",
		"code templates z": "zed\n:36",
		"code delete ":     "zed\n:36",
		"code replay ":     script + "\tcompleted\n:36",
		"code save x ":     ":0",
		"graphs demote ":   "one\n:36",
	})
}
