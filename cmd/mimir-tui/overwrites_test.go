package main

import (
	"testing"

	"mimir/engine/api"
)

func TestNoRuleOrSettingLetsAGraphDestroyAFileThatItHasNotRead(t *testing.T) {
	write := callNode("write", "{file_path: README, contents: New.}")
	for name, nodes := range map[string][]string{
		"a write":                        {write},
		"a delete":                       {callNode("delete_file", "{target_file: README}")},
		"a script":                       {codeNode(`await Mimir.write({file_path: "README", contents: "New."})`)},
		"a write after a read of a part": {callNode("read_file", "{target_file: README, offset: 2}"), write},
	} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, echo, "")
			u.env = append(u.env, "MIMIR_AGENT_ALLOW=write,delete_file")
			u.mustRun("rules", "add", "--edit", "README")
			id := u.startSpec(chainOf(nodes...))
			asked := u.awaitQuestionOf(id)
			wantContains(t, asked.Question, "would be lost")
			wantContains(t, u.mustRun("approvals", "show", asked.ID), "- A shop.")
			u.mustRun("approvals", "reject", asked.ID)
			u.awaitRun(id, api.RunFailed)
			wantFile(u, "shop/README", "A shop.\n")
		})
	}
}

func TestAGraphRewritesItsOwnReportUnaskedUntilSomebodyEditsIt(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--edit", "report.md")
	spec := chainOf(callNode("write", "{file_path: report.md, contents: '{input}'}"))
	u.resultOf(u.startSpec(spec, "--input", "Monday"))
	u.mustRun("restart")
	u.resultOf(u.startSpec(spec, "--input", "Tuesday"))
	wantFile(u, "shop/report.md", "Tuesday")

	u.write("shop/report.md", "Tuesday, with my remarks")
	id := u.startSpec(spec, "--input", "Wednesday")
	u.mustRun("approvals", "approve", u.awaitQuestionOf(id).ID)
	u.resultOf(id)
	u.resultOf(u.startSpec(spec, "--input", "Thursday"))
	wantFile(u, "shop/report.md", "Thursday")
}

func TestAFileThatAGraphOnlyAddedToIsStillTheUsers(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--edit", "README")
	u.resultOf(u.startSpec(chainOf(callNode("read_file", "{target_file: README}"),
		callNode("write", "{file_path: README, contents: '{n1}More.'}"))))
	u.awaitQuestionOf(u.startSpec(chainOf(callNode("write", "{file_path: README, contents: New.}"))))
	wantFile(u, "shop/README", "A shop.\nMore.")
}

func TestAnApprovalToCreateAFileDoesNotReplaceOneThatAppearedMeanwhile(t *testing.T) {
	u := newShopper(t, echo, "")
	id := u.startSpec(chainOf(callNode("write", "{file_path: report.md, contents: New.}")))
	asked := u.awaitQuestionOf(id)
	u.write("shop/report.md", "Mine.")
	u.mustRun("approvals", "approve", asked.ID)
	wantContains(t, u.failureOf(id), "nothing was done")
	wantFile(u, "shop/report.md", "Mine.")
}
