package main

import (
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

func (u *user) retry(id string) string {
	u.Helper()
	return query[api.Run](u, "runs", "retry", id).ID
}

// awaitQuestionOf returns what a run asks, and fails the test at once if the run ends unasked.
func (u *user) awaitQuestionOf(id string) api.Approval {
	u.Helper()
	var status api.RunStatus
	u.eventually("the run asks or ends", func() bool {
		status = query[api.Runs](u, "runs", "list").Runs[0].Status
		return status == api.RunPaused || status == api.RunFailed || status == api.RunCompleted ||
			len(query[api.Approvals](u, "approvals", "list").Pending) > 0
	})
	if status == api.RunFailed || status == api.RunCompleted {
		u.Fatalf("%s is %s, want it to ask first", id, status)
	}
	return u.awaitApprovals(1)[0]
}

func TestARetryAsksBeforeAStepRepeatsACallThatItHadMade(t *testing.T) {
	order := modeltest.Use("shop__order", `{"id":1}`)
	for name, node := range map[string]string{
		"a script that throws": codeNode(`await Shop.order({id: 1}); throw new Error("oops")`),
		"a call node":          "type: call, config: {operation: shop.order, arguments: {id: 1}, result_path: absent}",
		"an agent":             "type: agent, prompt: Go., config: {tools: [shop.order], max_tool_calls: 1}",
	} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, modeltest.Play(order, order), "")
			u.mustRun("rules", "add", "--call", "shop.*")
			id := u.awaitRun(u.startSpec(chainOf(node)), api.RunFailed).ID
			for range 2 {
				id = u.retry(id)
				asked := u.awaitQuestionOf(id)
				wantContains(t, asked.Question, "again?")
				wantContains(t, u.mustRun("approvals", "show", asked.ID), "shop.order")
				u.mustRun("approvals", "reject", asked.ID)
				u.awaitRun(id, api.RunFailed)
			}
			wantEqual(t, "the calls", strings.Count(u.read("calls"), "order"), 1)

			id = u.retry(id)
			u.mustRun("approvals", "approve", u.awaitQuestionOf(id).ID)
			u.awaitRun(id, api.RunFailed)
			wantEqual(t, "the calls", strings.Count(u.read("calls"), "order"), 2)
		})
	}
}

func TestARetryAsksBeforeAScriptAppendsToAFileAgain(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--edit", "README")
	id := u.startSpec(chainOf(codeNode(`const text = await Mimir.readFile({target_file: "README"});
		await Mimir.write({file_path: "README", contents: text + "More.\n"});
		throw new Error("oops")`)))
	u.awaitRun(id, api.RunFailed)
	asked := u.awaitQuestionOf(u.retry(id))
	wantContains(t, u.mustRun("approvals", "show", asked.ID), "write README")
	wantFile(u, "shop/README", "A shop.\nMore.\n")
}

func TestARetryAsksBeforeAScriptStartsARunAgain(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("graphs", "create", u.write("inner.yaml", strings.Replace(llmChain("Hello"), "chain", "inner", 1)))
	id := u.startSpec(chainOf(codeNode(`await Mimir.graphExecute({graph_id: "inner"}); throw new Error("oops")`)))
	u.awaitRun(id, api.RunFailed)
	wantContains(t, u.awaitQuestionOf(u.retry(id)).Question, "again?")
	wantModelCalls(u, "Hello", 1)
}

func TestARetryAsksNothingAboutAStepThatHadNoEffect(t *testing.T) {
	for name, node := range map[string]string{
		"a script that only read": codeNode(`await Mimir.readFile({target_file: "README"}); throw new Error("oops")`),
		"a call that was refused": callNode("shop.sold-out", "{}"),
	} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, echo, "")
			u.mustRun("rules", "add", "--call", "shop.*")
			id := u.awaitRun(u.startSpec(chainOf(node)), api.RunFailed).ID
			u.awaitRun(u.retry(id), api.RunFailed)
		})
	}
}

func TestARetryAsksAboutACallThatEndedInAnInternalError(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--call", "shop.*")
	id := u.startSpec(chainOf(callNode("shop.order", "{note: internal error}")))
	wantContains(t, u.failureOf(id), "the till broke")
	wantContains(t, u.awaitQuestionOf(u.retry(id)).Question, "may have had its effect")
}

func TestAForkKnowsACallOfAMapByItsItemAndNotItsPlace(t *testing.T) {
	for name, node := range map[string]string{
		"a call node": callNode("shop.order", "{note: '{item}'}"),
		"a script":    codeNode(`await Shop.order({note: input})`),
	} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, echo, "")
			u.mustRun("rules", "add", "--call", "shop.*")
			spec := chainOf("type: map, config: {input_key: names, node: {" + node + "}}")
			id := u.awaitRun(u.startSpec(spec, "--input", `{"names": ["ann", "bob"]}`), api.RunCompleted).ID

			query[api.Run](u, "runs", "fork", id, "n1", "--set", `names=["zed", "ann", "bob"]`, "--detach")
			u.eventually("zed is sent", func() bool { return strings.Contains(u.read("calls"), "zed") })
			u.awaitApprovals(2)
			wantEqual(t, "the calls", strings.Count(u.read("calls"), "order"), 3)
		})
	}
}

func TestARetryAsksBeforeARenamedNodeRepeatsACall(t *testing.T) {
	for name, node := range map[string]string{
		"a call node": "type: call, config: {operation: shop.order, arguments: {id: 1}, result_path: absent}",
		"a script":    codeNode(`await Shop.order({id: 1}); throw new Error("oops")`),
	} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, echo, "")
			u.mustRun("rules", "add", "--call", "shop.*")
			id := u.awaitRun(u.startSpec(chainOf(node)), api.RunFailed).ID
			renamed := u.write("renamed.yaml", strings.ReplaceAll(chainOf(node), "n1", "send"))
			retried := query[api.Run](u, "runs", "retry", id, "--spec", renamed, "-y").ID
			wantContains(t, u.awaitQuestionOf(retried).Question, "already made in "+id)
		})
	}
}

func TestASecondRetryOfOneRunAsksAboutTheCallOfTheFirst(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--call", "shop.*")
	order := callNode("shop.order", "{id: 1}")
	id := u.awaitRun(u.startSpec(chainOf(codeNode(`throw new Error("oops")`), order)), api.RunFailed).ID
	fixed := u.write("fixed.yaml", chainOf(codeNode("return 1"), order))

	first := u.awaitRun(query[api.Run](u, "runs", "retry", id, "--spec", fixed, "-y").ID, api.RunCompleted).ID
	second := query[api.Run](u, "runs", "retry", id, "--spec", fixed, "-y").ID
	wantContains(t, u.awaitQuestionOf(second).Question, "already made in "+first)
}

func TestOfTwoRetriesThatReachOneCallTogetherOnlyOneMakesIt(t *testing.T) {
	for name, node := range map[string]string{
		"a call node":                   callNode("shop.order", "{id: 1}"),
		"a script with other arguments": codeNode(`await Shop.order({note: String(Math.random())}); return 1`),
	} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, echo, "")
			id := u.awaitRun(u.startSpec(chainOf(codeNode(`throw new Error("oops")`), node)), api.RunFailed).ID
			fixed := u.write("fixed.yaml", chainOf(codeNode("return 1"), node))
			for range 2 {
				u.mustRun("runs", "retry", id, "--spec", fixed, "-y", "--json")
			}
			asked := u.awaitApprovals(2) // neither has made the call, so neither question speaks of a repeat

			u.mustRun("approvals", "approve", asked[0].ID)
			u.awaitRun(asked[0].RunID, api.RunCompleted)
			u.mustRun("approvals", "approve", asked[1].ID)
			wantContains(t, u.failureOf(asked[1].RunID), asked[0].RunID+" has meanwhile made that call")
			wantEqual(t, "the calls", strings.Count(u.read("calls"), "order"), 1)
			wantContains(t, u.awaitQuestionOf(u.retry(asked[1].RunID)).Question, "again?")
		})
	}
}

func TestLettingAStepRunAgainDoesNotCoverCallsThatAnotherRetryMakesLater(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--call", "shop.*")
	id := u.awaitRun(u.startSpec(chainOf(codeNode(`await Shop.fetch({}); throw new Error("oops")`))), api.RunFailed).ID
	fixed := u.write("fixed.yaml", chainOf(codeNode(`await Shop.order({id: 1}); return 1`)))
	for range 2 {
		u.mustRun("runs", "retry", id, "--spec", fixed, "-y", "--json")
	}
	asked := u.awaitApprovals(2) // both questions name only the fetch

	u.mustRun("approvals", "approve", asked[0].ID)
	u.awaitRun(asked[0].RunID, api.RunCompleted)
	u.mustRun("approvals", "approve", asked[1].ID)
	wantContains(t, u.awaitApprovals(1)[0].Question, "already made in "+asked[0].RunID)
	wantEqual(t, "the calls", strings.Count(u.read("calls"), "order"), 1)
}

func TestACallThatARetryReusesIsNoReasonToAskAboutALaterOne(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--call", "shop.*")
	fetch := callNode("shop.fetch", "{}")
	id := u.awaitRun(u.startSpec(chainOf(fetch, codeNode(`throw new Error("oops")`), fetch)), api.RunFailed).ID
	fixed := u.write("fixed.yaml", chainOf(fetch, codeNode("return 1"), fetch))
	u.awaitRun(query[api.Run](u, "runs", "retry", id, "--spec", fixed, "-y").ID, api.RunCompleted)
}
