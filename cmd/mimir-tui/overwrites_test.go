package main

import (
	"strings"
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

func TestAFileThatAGraphWroteWithTheSameContentsIsStillTheUsers(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--edit", "README")
	same := callNode("write", `{file_path: README, contents: "A shop.\n"}`)
	other := callNode("write", "{file_path: README, contents: New.}")
	u.resultOf(u.startSpec(chainOf(same)))
	for _, spec := range []string{chainOf(other), chainOf(same, other)} {
		id := u.startSpec(spec)
		u.mustRun("approvals", "reject", u.awaitQuestionOf(id).ID)
		u.awaitRun(id, api.RunFailed)
	}
	wantFile(u, "shop/README", "A shop.\n")
}

func TestAGlobsReadOfAFileCountsWhileTheFileIsUnchanged(t *testing.T) {
	for name, write := range map[string]string{
		"a call node": callNode("write", "{file_path: '{path}', contents: '{content}More.'}"),
		"a script":    codeNode(`await Mimir.write({file_path: input.path, contents: input.content + "More."})`),
	} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, echo, "")
			u.mustRun("rules", "add", "--edit", "README")
			u.awaitRun(u.startSpec(chainOf(write), "--each", "READ*"), api.RunCompleted)
			wantFile(u, "shop/README", "A shop.\nMore.")

			const wait = "type: call, config: {operation: shop.fetch, output_key: page}"
			id := u.startSpec(chainOf(wait, write), "--each", "READ*")
			first := u.awaitQuestionOf(id)
			u.write("shop/README", "Mine.")
			u.mustRun("approvals", "approve", first.ID)
			asked := u.awaitQuestionOf(id)
			wantContains(t, asked.Question, "would be lost")
			offersRule := strings.Contains(u.mustRun("approvals", "show", asked.ID), "--always")
			wantEqual(t, "that a rule is offered", offersRule, false)
		})
	}
}
