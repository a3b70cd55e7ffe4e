package main

import (
	"strings"
	"testing"

	"mimir/engine/api"
)

func TestRunsAreFilteredByAllOfTheirInputAndSorted(t *testing.T) {
	u := newUser(t, echo)
	long := strings.Repeat("padding ", 40_000) + "Zürich"
	var ids []string
	for _, input := range []string{`{"city": "Oslo", "days": 3}`, long, "a [b]*"} {
		ids = append(ids, u.startSpec(llmChain("{input}"), "--input-file", u.write("input", input)))
		u.awaitRun(ids[len(ids)-1], api.RunCompleted)
	}
	listed := func(flags ...string) (ids string) {
		for _, run := range query[api.Runs](u, append([]string{"runs", "list"}, flags...)...).Runs {
			ids += run.ID
		}
		return ids
	}
	wantEqual(t, "the runs with a word at the end of a long input", listed("--filter", "ZÜRICH"), ids[1])
	wantEqual(t, "the runs with two words", listed("--filter", "oslo completed"), ids[0])
	wantEqual(t, "the runs with signs of a pattern", listed("--filter", "[b]*"), ids[2])
	wantEqual(t, "the run with most tokens", listed("--sort", "in", "--limit", "1"), ids[1])
	wantEqual(t, "the oldest run", listed("--reverse", "--limit", "1"), ids[0])

	u.mustRun("runs", "fork", ids[0], "n1", "--prompt", "Another prompt.")
	c := u.console(120, 30)
	c.waitFor("GRAPH", "INPUT", "MODEL", "OUT", "FORKS", "Oslo · 3", "padding padding", "✓ verified")
	c.press("D", "Compare run A with run B", "prompt, output", "+ Another prompt.")
	c.press("\x1b", "1 of 4")
	c.press("/zürich\r", "1 of 1")
	c.press("\x1b", "3 of 4")
	c.press("=forks\r", "FORKS↓")
}

func TestTwoRunsAreComparedStepByStep(t *testing.T) {
	u := newUser(t, echo)
	a := u.awaitRun(u.startSpec(llmChain("Same.", "To {input}"), "--input", "Oslo"), api.RunCompleted).ID
	b := u.awaitRun(u.startSpec(llmChain("Same.", "From {input}", "More."), "--input", "Bern"), api.RunCompleted).ID
	wantInOrder(t, u.mustRun("runs", "diff", a, b), a, b, "n1", "nothing", "n2", "prompt, output", "n3", "only in B",
		"input:\n- Oslo\n+ Bern", "n2 › prompt:\n- To re: Same.\n+ From re: Same.")
}

func TestASpecKeepsItsCommentsThroughStoringEditingAndRedaction(t *testing.T) {
	u := newUser(t, echo)
	u.folder = u.home
	u.mustRun("graphs", "new", "mine")
	wantContains(t, u.run("graphs", "new", "mine").stderr, "exists already")
	wantEqual(t, "the check", u.mustRun("graphs", "check", "mine.yaml", "--input", "x"), "No problems found.")
	u.mustRun("graphs", "create", "mine.yaml")
	wantEqual(t, "the stored spec", u.mustRun("graphs", "show", "mine")+"\n", u.read("mine.yaml"))
	wantPrefix(t, u.mustRun("graphs", "show", "mine", "--normal"), "{")

	const comments = "# The password is swordfish-4711. <private>hidden-4711</private>\n"
	u.mustRun("graphs", "create", u.write("mine.yaml", comments+u.read("mine.yaml")))
	wantPrefix(t, u.mustRun("graphs", "show", "mine"), "# The password is swordfish-4711.")
	u.mustRun("memory", "redact", "swordfish-4711", "--yes")
	shown := u.mustRun("graphs", "show", "mine")
	wantContains(t, shown, "# the node that runs first")
	wantAbsent(t, shown, "4711")

	editor := u.write("editor", "#!/bin/sh\ngrep -q '# mine' \"$1\" && perl -pi -e 's/Sumarise/Summarise/' \"$1\"\n")
	u.env = append(u.env, "EDITOR="+editor)
	u.awaitRun(u.startSpec(llmChain("first", "Sumarise {n1}")+" # mine"), api.RunCompleted)
	c := u.console(100, 30)
	c.waitFor("re: Sumarise")
	c.press("e", "Run it again with this spec?", "n1  reused", "n2  changed")
	c.press("y", "re: Summarise re: first")
	c.press("6/mine\r", "if approved → end", "# A graph is some nodes")
}

func TestSeveralApprovalsAreDecidedInOneCommand(t *testing.T) {
	u := newUser(t, echo)
	u.folder = u.home
	u.write("in.jsonl", "1\n2\n3\n")
	id := u.startSpec(chainOf("type: human_approval"), "--each", "in.jsonl")
	asked := u.awaitApprovals(3)
	wantContains(t, u.run("approvals", "approve", asked[0].ID, "approval-none").stderr, "nothing was decided")
	u.mustRun("approvals", "reject", asked[1].ID)
	decided := u.run("approvals", "approve", asked[0].ID, asked[1].ID, asked[2].ID)
	wantExit(t, decided, 1)
	wantEqual(t, "the approved", strings.Count(decided.stdout, "approved"), 2)
	wantEqual(t, "the failed rows", u.awaitRun(id, api.RunCompleted).Failures, 1)
}
