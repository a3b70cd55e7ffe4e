package main

import (
	"context"
	"fmt"
	"os"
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
	id := u.do("run", u.write("each.yaml", mapInYAML), "--input", string(jsonval.Encode(items)), "--detach")
	// An item is sent only once the log before it is on disk, so by then the first 500 are.
	u.eventually("eight items of the second half are in flight", func() bool { return len(u.model.Calls()) == 508 })
	u.kill(u.status().PID)
	resumed.Store(true)
	run := u.agent().call("graph_run_wait", `{"run_id":%q}`, id)
	if run.at("data.final_state") != string(jsonval.Encode(items)) {
		t.Fatalf("%.500s", run.at("data"))
	}
	again := u.model.Calls()[508:]
	for _, call := range again {
		if n, _ := strconv.Atoi(call.Prompt); n < 500 {
			t.Errorf("item %d ran twice", n)
		}
	}
	if verdict := u.do("runs", "verify", id); len(again) != 500 || !strings.Contains(verdict, "verified") {
		t.Errorf("%d calls after the kill; %s", len(again), verdict)
	}
}

func TestARunIsForkedExportedVerifiedRatedAndPruned(t *testing.T) {
	u := newUser(t, echo)
	id := query[api.RunDetail](u, "run", "plan_critique_refine", "--input", "```\n# not a heading").ID
	if forked := u.do("runs", "fork", id, "refine", "--set", "critique=too long", "--prompt", "Mend: {critique}"); forked != "re: Mend: too long" || len(u.model.Calls()) != 4 {
		t.Errorf("%q, after %d calls", forked, len(u.model.Calls()))
	}
	bundle, report := u.home+"/run.json", u.home+"/run.md"
	u.do("runs", "export", id, "-o", bundle)
	u.do("runs", "export", id, "-o", report)
	if text, _ := os.ReadFile(report); !strings.Contains(string(text), "````\n```\n# not a heading\n````") || !strings.Contains(string(text), "written: verified") {
		t.Errorf("%s", text)
	}
	u.do("runs", "rate", id, "good")
	if listed := strings.Join(strings.Fields(u.do("graphs", "list")), " "); !strings.Contains(listed, "plan_critique_refine template 3 2 1 0") {
		t.Error(listed)
	}
	if preview := u.do("runs", "prune", "--older-than", "0s"); !strings.Contains(preview, "--yes deletes 2 runs") || u.show(id).ID != id {
		t.Error(preview)
	}
	if got := u.try("runs", "prune", "--older-than", "0m", "--yes"); got.code == 0 || u.show(id).ID != id {
		t.Errorf("minutes or months were guessed: %+v", got)
	}
	u.do("runs", "prune", "--older-than", "0 days", "--yes")

	exported, _ := os.ReadFile(bundle)
	for want, args := range map[string][]string{
		"0 " + id + ": verified": {bundle},
		"1 " + id + `: altered   log entry 2 (the finish of step "plan") was altered`: {u.write("forged.json", strings.Replace(string(exported), "re: ", "RE: ", 1))},
		"1 " + id + ": unverifiable": {bundle, "--data-dir", u.home + "/elsewhere"},
		"2 mimir-tui: " + report:     {report},
		"1 mimir-tui: there is no":   {id},
	} {
		r := u.try(append([]string{"runs", "verify"}, args...)...)
		if got := fmt.Sprint(r.code, " ", strings.ReplaceAll(r.stdout, "\n", " "), r.stderr); !strings.HasPrefix(got, want) {
			t.Errorf("want %s\n got %s", want, got)
		}
	}
}

func TestTheConsoleTravelsThroughARunAndForksIt(t *testing.T) {
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Say(fmt.Sprintf("reply to %.7s", call.Prompt))
	})
	id := query[api.RunDetail](u, "run", "plan_critique_refine", "--input", "x").ID
	c := u.console(100, 30)
	c.see("completed ✓ verified")
	c.press("<", "as of step 3 of 3", "[Changes]", "final new", "+ reply to")
	c.press("<", "as of step 2 of 3", "critique new", "○ refine")
	c.press("]", "[State]", `"critique":`)
	if c.shows(`"final":`) {
		t.Error("the state shows what came later")
	}
	c.press("f", "Fork from critique", "Value of draft")
	c.press("\tEDITED ", "EDITED")
	c.press("\r", "fork of "+id, "reused", "edited", "completed ✓ verified")
	c.press("]]", "[Receipt]", "✓ verified (")
	c.press("+", "rated good")
	if u.model.Count("EDITED Task") != 1 || len(u.model.Calls()) != 5 {
		t.Errorf("%+v", u.model.Calls())
	}
}

func TestTheConsoleFoldsAMapIntoOneRowThatOpens(t *testing.T) {
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if call.Prompt == "bad" {
			return modeltest.Reply{Status: 400, Error: "no"}
		}
		return modeltest.Say("about " + call.Prompt)
	})
	u.do("run", u.write("each.yml", mapInYAML), "--input", `["one","bad","three"]`)
	c := u.console(120, 30)
	if c.see("2/3 items, 1 failed", "✗ items[1]"); c.shows("items[0]") {
		t.Error("the map is not folded")
	}
	c.press("\r", "esc back")
	c.press("g", "enter items")
	c.press("\r", "✓ items[0]", "✓ items[2]")
}
