package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

const mapInYAML = `name: each
entry: items
nodes:
  - id: items
    type: map
    config:
      max_parallelism: 8
      fail_policy: collect_partial
      node: {type: llm, prompt: "{item}"}
`

func TestAMapOfAThousandKilledHalfwayResumesWithOnlyTheUnfinishedItems(t *testing.T) {
	var resumed atomic.Bool
	u := newUser(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if n, _ := strconv.Atoi(call.Prompt); n >= 500 && !resumed.Load() {
			<-ctx.Done()
		}
		return modeltest.Say(call.Prompt)
	})
	items := make([]int, 1000)
	for i := range items {
		items[i] = i
	}
	id := u.mustRun("run", u.write("each.yaml", mapInYAML), "--input", string(jsonval.Encode(items)), "--detach")
	// An item is sent only once the log before it is on disk, so by then the first 500 are.
	u.eventually("eight items of the second half are in flight", func() bool { return len(u.model.Calls()) == 508 })
	u.kill(u.status().PID)
	resumed.Store(true)
	run := u.agent().call("graph_run_wait", `{"run_id":%q}`, id)
	mustAt(t, run, "data.final_state", string(jsonval.Encode(items)))
	again := u.model.Calls()[508:]
	for _, call := range again {
		if n, _ := strconv.Atoi(call.Prompt); n < 500 {
			t.Errorf("item %d ran twice, want once", n)
		}
	}
	wantEqual(t, "model calls after the kill", len(again), 500)
	wantContains(t, u.mustRun("runs", "verify", id), "verified")
}

func TestARunIsForkedExportedVerifiedRatedAndPruned(t *testing.T) {
	u := newUser(t, echo)
	id := query[api.RunDetail](u, "run", "plan_critique_refine", "--input", "```\n# not a heading").ID
	forked := u.mustRun("runs", "fork", id, "refine", "--set", "critique=too long", "--prompt", "Fix: {critique}")
	wantEqual(t, "the fork's result", forked, "re: Fix: too long")
	wantEqual(t, "model calls", len(u.model.Calls()), 4)

	bundle := u.home + "/run.json"
	report := u.home + "/run.md"
	u.mustRun("runs", "export", id, "-o", bundle)
	u.mustRun("runs", "export", id, "-o", report)
	wantContains(t, u.read("run.md"), "````\n```\n# not a heading\n````")
	wantContains(t, u.read("run.md"), "written: verified")

	u.mustRun("runs", "rate", id, "good")
	listed := strings.Join(strings.Fields(u.mustRun("graphs", "list")), " ")
	wantContains(t, listed, "plan_critique_refine template 3 2 1 0")
	preview := u.mustRun("runs", "prune", "--older-than", "0s")
	wantContains(t, preview, "--yes deletes 2 runs")
	wantEqual(t, "the run's ID", u.show(id).ID, id)
	// "0m" could mean minutes or months, and is not guessed.
	got := u.run("runs", "prune", "--older-than", "0m", "--yes")
	wantNonzeroExit(t, got)
	wantEqual(t, "the run's ID", u.show(id).ID, id)
	u.mustRun("runs", "prune", "--older-than", "0 days", "--yes")

	forged := u.write("forged.json", strings.Replace(u.read("run.json"), "re: ", "RE: ", 1))
	for want, args := range map[string][]string{
		"0 " + id + ": verified": {bundle},
		"1 " + id + `: altered   log entry 2 (the finish of step "plan") was altered`: {forged},
		"1 " + id + ": unverifiable": {bundle, "--data-dir", u.home + "/elsewhere"},
		"2 mimir-tui: " + report:     {report},
		"1 mimir-tui: there is no":   {id},
	} {
		r := u.run(append([]string{"runs", "verify"}, args...)...)
		wantPrefix(t, fmt.Sprint(r.code, " ", strings.ReplaceAll(r.stdout, "\n", " "), r.stderr), want)
	}
}

func TestTheConsoleTravelsThroughARunAndForksIt(t *testing.T) {
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Say(fmt.Sprintf("reply to %.7s", call.Prompt))
	})
	id := query[api.RunDetail](u, "run", "plan_critique_refine", "--input", "x").ID
	c := u.console(100, 30)
	c.waitFor("completed ✓ verified")
	c.press("<", "as of step 3 of 3", "[Changes]", "final new", "+ reply to")
	c.press("<", "as of step 2 of 3", "critique new", "○ refine")
	c.press("]", "[State]", `"critique":`)
	wantAbsent(t, c.text(), `"final":`) // which came later
	c.press("f", "Fork from critique", "Value of draft")
	c.press("\tEDITED ", "EDITED")
	c.press("\r", "fork of "+id, "reused", "edited", "completed ✓ verified")
	c.press("]]", "[Receipt]", "✓ verified (")
	c.press("+", "rated good")
	wantModelCalls(u, "EDITED Task", 1)
	wantEqual(t, "model calls", len(u.model.Calls()), 5)
}

func TestTheConsoleFoldsAMapIntoOneRowThatOpens(t *testing.T) {
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if call.Prompt == "bad" {
			return modeltest.Reply{Status: 400, Error: "no"}
		}
		return modeltest.Say("about " + call.Prompt)
	})
	u.mustRun("run", u.write("each.yml", mapInYAML), "--input", `["one","bad","three"]`)
	c := u.console(120, 30)
	c.waitFor("2/3 items, 1 failed", "✗ items[1]")
	wantAbsent(t, c.text(), "items[0]") // the map is folded
	c.press("\r", "esc back")
	c.press("g", "enter items")
	c.press("\r", "✓ items[0]", "✓ items[2]")
}
