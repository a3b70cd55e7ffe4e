package main

import (
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/ui/format"
)

// wantCompletions checks what a shell is offered after each line.
func (u *user) wantCompletions(offers map[string]string) {
	u.Helper()
	for typed, want := range offers {
		if got := u.mustRun(strings.Split("__complete "+typed, " ")...); got != want {
			u.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}

func TestTheShellIsOfferedRunsApprovalsGraphsAndThemes(t *testing.T) {
	u := newUser(t, echo)
	u.folder = filepath.Dir(u.write("work/parade.json", oneNode("")))
	u.write("work/plans/a.json", "")
	u.write("work/council notes.json", "")
	u.mustRun("__complete", "runs", "show", "")
	wantEqual(t, "that completing made a data folder", exists(u.home+"/data/mimir"), false)
	u.mustRun("graphs", "create", "parade.json")
	id := strings.TrimSpace(u.mustRun("run", "parallel_council", "--input", "x", "--approve-before", "judge", "--detach"))
	approval := format.ShortID(u.awaitApprovals(1)[0].ID)
	u.wantCompletions(map[string]string{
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
	wantContains(t, u.mustRun("__complete", "--theme", ""), "\nnord\n")
}

func TestTheShellIsOfferedOnlyPlainNamesOfProjectsAndSessions(t *testing.T) {
	u := newUser(t, echo)
	for _, project := range []string{"harbour", "harbour", "hill", "h$(date)", "h and i", "-h", "日本:api"} {
		u.mustRun("memory", "save", "A note", "Its text.", "--project="+project)
	}
	u.wantCompletions(map[string]string{
		"memory merge ":             "harbour\nhill\n日本:api\n:36",
		"memory merge harbour h":    "hill\n:36",
		"memory search --project h": "harbour\nhill\n:36",
		"mcp --project hi":          "hill\n:36",
	})
	session := query[api.Sessions](u, "sessions", "list", "--project", "hill").Sessions[0].ID
	offered := u.mustRun("__complete", "sessions", "recover", "")
	wantContains(t, offered, session+"\n")
	wantAbsent(t, offered, "$")
	wantAbsent(t, offered, " ")
}

func TestTheShellIsOfferedScriptsAndTheTemplatesThatCanBeRemoved(t *testing.T) {
	u := newUser(t, echo)
	u.folder = filepath.Dir(u.write("work/zebra.ts", "return 1"))
	u.mustRun("code", "save", "zed", "zebra.ts")
	u.mustRun("code", "run", "zed")
	u.mustRun("graphs", "create", u.write("one.json", oneNode("")))
	u.mustRun("graphs", "promote", "one", "--force")
	script := query[api.Scripts](u, "code", "list").Scripts[0].ID
	u.wantCompletions(map[string]string{
		"code run ze":      "zed\nzebra.ts\n:0",
		"code templates z": "zed\n:36",
		"code delete ":     "zed\n:36",
		"code replay ":     script + "\tcompleted\n:36",
		"code save x ":     ":0",
		"graphs demote ":   "one\n:36",
	})
}
