package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

var (
	randomSpecs = flag.Int("specs", 8, "how many random specs to run under a cap on memory")
	specBudget  = flag.Duration("spec-budget", 6*time.Second, "the budget of time of each of them")
)

// cappedUser has an owner that the kernel gives at most 1 GB.
type cappedUser struct {
	*user
	pid int
}

// newCappedUser's model answers "reply N" with N bytes, and anything else with a word.
func newCappedUser(t *testing.T) *cappedUser {
	u := &cappedUser{user: newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if strings.HasPrefix(call.Prompt, "rows") {
			return modeltest.Say("[" + strings.Repeat(`{"a":0},`, 400_000) + "1]")
		}
		size := 2
		_, _ = fmt.Sscanf(call.Prompt, "reply %d", &size)
		return modeltest.Say(strings.Repeat("r", size))
	})}
	if raceDetector {
		t.Skip("the race detector needs several times the memory")
	}
	u.timeout = 10 * time.Minute
	u.restartCapped()
	return u
}

// restartCapped starts a new owner, and caps its memory.
func (u *cappedUser) restartCapped() {
	u.mustRun("restart")
	u.pid = u.status().PID
	if err := unix.Prlimit(u.pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1e9, Max: 1e9}, nil); err != nil {
		u.Fatal(err)
	}
}

// megabytes reads a line of the owner's status, such as VmHWM for its peak.
func (u *cappedUser) megabytes(name string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", u.pid))
	_, rest, _ := strings.Cut(string(status), name+":")
	var kilobytes int
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes >> 10
}

// runSpec returns how a run ended, and fails the test if the owner did not live through it.
func (u *cappedUser) runSpec(spec, input object, flags ...string) api.Run {
	u.Helper()
	specFile := u.write("spec.json", string(jsonval.Encode(spec)))
	inputFile := u.write("input.json", string(jsonval.Encode(input)))
	id := u.mustRun(append([]string{"run", specFile, "--detach", "--input-file", inputFile}, flags...)...)
	var run api.Run
	u.eventually("the run ends", func() bool {
		if u.megabytes("VmRSS") == 0 {
			u.Fatalf("the owner died of %.2000s", jsonval.Encode(spec))
		}
		for _, listed := range query[api.Runs](u.user, "runs", "list").Runs {
			if listed.ID == id {
				run = listed
			}
		}
		return run.Status.Ended()
	})
	return run
}

// chain returns a spec that runs its nodes one after another.
func chain(name string, nodes ...object) object {
	var edges []object
	for i := 1; i < len(nodes); i++ {
		edges = append(edges, object{"from": nodes[i-1]["id"], "to": nodes[i]["id"]})
	}
	return object{"name": name, "entry": nodes[0]["id"], "nodes": nodes, "edges": edges, "max_iterations": 10_000}
}

func transformOf(id string, operations ...object) object {
	return object{"id": id, "type": "state_transform", "config": object{"operations": operations}}
}

func mapOf(id string, config object) object { return object{"id": id, "type": "map", "config": config} }

// loopSpec returns a spec that runs a body laps times.
func loopSpec(laps int, body ...object) object {
	loop := object{
		"id":     "loop",
		"type":   "loop",
		"config": object{"entry": body[0]["id"], "exit": "END", "max_iterations": laps},
	}
	spec := chain("looped", append(body, loop)...)
	spec["entry"] = "loop"
	return spec
}

// numbersBelow returns the numbers from 0 to count-1.
func numbersBelow(count int) []int {
	items := make([]int, count)
	for i := range items {
		items[i] = i
	}
	return items
}

// wideObject returns an object whose members each have about 100 bytes.
func wideObject(members int) object {
	wide := object{}
	for i := range members {
		wide[fmt.Sprint("member", i)] = strings.Repeat("v", 90)
	}
	return wide
}

func TestMemoryFollowsTheLiveStateOfALoop(t *testing.T) {
	u := newCappedUser(t)
	grow := transformOf("grow", object{"op": "merge", "path": "wide", "value": object{"last": 1}})
	run := u.runSpec(loopSpec(5000, grow), object{"wide": wideObject(3000)})
	wantEqual(t, "the run's status", run.Status, api.RunCompleted)
	wantAtMost(t, "peak megabytes", u.megabytes("VmHWM"), 300)

	u.restartCapped()
	events := u.agent().call("graph_run_events", `{"run_id":%q,"cursor":25000,"limit":10,"full":true}`, run.ID).
		at("data.events")
	wantContains(t, events, "member2999")
	wantAtMost(t, "peak megabytes while reading the events", u.megabytes("VmHWM"), 300)
}

func TestRunsThatHaveEndedGiveTheirMemoryBack(t *testing.T) {
	u := newCappedUser(t)
	rewrite := transformOf("again", object{
		"op":       "format",
		"path":     "copy",
		"template": "{text}",
		"values":   []string{"text"},
	})
	for range 8 {
		run := u.runSpec(loopSpec(60, rewrite), object{"text": strings.Repeat("words ", 170_000)})
		if run.Status != api.RunCompleted {
			t.Fatalf("got %+v, want it completed", run)
		}
	}
	if peak := u.megabytes("VmHWM"); peak > 400 {
		t.Errorf("got a peak of %d MB, want it under 400", peak)
	}
}

func TestMapsOfMapsAreStoppedInTimeAndNotRetried(t *testing.T) {
	u := newCappedUser(t)
	row := chain("row", mapOf("cells", object{"node": object{"type": "passthrough"}}))
	u.mustRun("graphs", "create", u.write("row.json", string(jsonval.Encode(row))))
	rows := make([][]int, 710)
	for i := range rows {
		rows[i] = numbersBelow(710)
	}
	run := u.runSpec(chain("table", mapOf("rows", object{"graph_name": "row", "input_key": "rows"})), object{"rows": rows})
	if run.ErrorCode != "TOO_LARGE" {
		t.Fatalf("got %+v, want TOO_LARGE", run)
	}
	u.wantFailure("the same limit", "runs", "retry", run.ID)
	t.Logf("peak: %d MB", u.megabytes("VmHWM"))
}

func TestManyMergesIntoALargeObjectTakeLittleMemory(t *testing.T) {
	u := newCappedUser(t)
	var merges []object
	for i := range 1500 {
		merges = append(merges, object{"op": "merge", "path": "o", "value": object{fmt.Sprint("new", i): 1}})
	}
	node := object{"id": "a", "type": "state_transform", "config": object{"operations": merges}}
	if run := u.runSpec(chain("merges", node), object{"o": wideObject(20_000)}); run.ErrorCode != "" {
		t.Errorf("got %+v, want it to complete", run)
	}
}

func TestRepliesThatSwellWhenDecodedNameTheLimit(t *testing.T) {
	u := newCappedUser(t)
	each := mapOf("each", object{"input_key": "items", "node": object{"type": "llm", "prompt": "rows {item}"}})
	if run := u.runSpec(chain("rows", each), object{"items": numbersBelow(8)}); run.ErrorCode != "TOO_LARGE" {
		t.Errorf("got %+v, want TOO_LARGE", run)
	}
}

// randomValue is small, long, wide, deep, or made of many small parts.
func randomValue(random *rand.Rand) any {
	switch random.IntN(5) {
	case 0:
		return strings.Repeat("text\x01\n", 1<<random.IntN(17))
	case 1:
		return wideObject(1 << random.IntN(13))
	case 2:
		var deep any = 1
		for range random.IntN(505) {
			deep = []any{deep}
		}
		return deep
	case 3:
		parts := make([]object, 1<<random.IntN(16))
		for i := range parts {
			parts[i] = object{"a": 1}
		}
		return parts
	default:
		return random.IntN(100)
	}
}

func randomTransform(random *rand.Rand, id string) object {
	key := func() string { return []string{"x", "y", "z", graph.InputKey}[random.IntN(4)] }
	operations := make([]object, 1<<random.IntN(6))
	for i := range operations {
		operations[i] = []object{
			{"op": "format", "path": key(), "template": strings.Repeat("{"+key()+"}", 1+random.IntN(3))},
			{"op": "select", "path": key(), "values": []string{key(), key()}},
			{"op": "copy", "path": key(), "from": []string{key(), "o"}[random.IntN(2)]},
			{"op": "copy", "path": fmt.Sprint(id, i), "from": key()},
			{"op": "append", "path": key(), "value": strings.Repeat("a", 1<<random.IntN(12))},
			{"op": "merge", "path": "o", "value": wideObject(1 + random.IntN(20))},
		}[random.IntN(6)]
	}
	return transformOf(id, operations...)
}

func randomNode(random *rand.Rand, id string) object {
	each := object{"input_key": "items", "output_key": "z", "max_parallelism": 1 << random.IntN(11)}
	switch random.IntN(7) {
	case 0:
		each["node"] = randomTransform(random, id)
		return mapOf(id, each)
	case 1:
		each["node"] = object{"type": "llm", "prompt": fmt.Sprintf("reply %d {x}", 1<<random.IntN(17))}
		return mapOf(id, each)
	case 2:
		each["graph_name"] = "inner"
		each["input_key"] = "rows"
		return mapOf(id, each)
	case 3:
		return object{"id": id, "type": "join", "config": object{"inputs": []string{"x", "x", "y", "z"}, "output": "x"}}
	default:
		return randomTransform(random, id)
	}
}

func TestEveryRandomSpecCompletesOrNamesALimitAndTheOwnerLives(t *testing.T) {
	u := newCappedUser(t)
	namesALimit := regexp.MustCompile(`limit (of|on) |its budget`)
	outcomes := map[string]int{}
	for seed := range *randomSpecs {
		random := rand.New(rand.NewPCG(uint64(seed), 7))
		inner := chain("inner", mapOf("cells", object{"input_key": "items", "node": randomTransform(random, "cell")}))
		u.mustRun("graphs", "create", u.write("inner.json", string(jsonval.Encode(inner))))
		rows := make([]object, 1<<random.IntN(6))
		for i := range rows {
			rows[i] = object{"items": numbersBelow(1 << random.IntN(7)), "x": "row", "y": i, "z": nil, "o": object{}}
		}
		input := object{
			"x":     randomValue(random),
			"y":     randomValue(random),
			"z":     0,
			"items": numbersBelow(1 << random.IntN(9)),
			"rows":  rows,
		}
		input["o"] = wideObject(1 << random.IntN(13))
		nodes := make([]object, 1+random.IntN(3))
		for i := range nodes {
			nodes[i] = randomNode(random, fmt.Sprint("n", i))
		}
		spec := chain("chained", nodes...)
		if random.IntN(2) == 0 {
			spec = loopSpec(1<<random.IntN(9), nodes...)
		}

		run := u.runSpec(spec, input, "--max-time", specBudget.String())
		outcomes[string(run.Status)]++
		t.Logf("seed %d: %s %s in %d ms; peak %d MB, mapped %d MB", seed, run.Status, run.ErrorCode, run.ClockMS,
			u.megabytes("VmHWM"), u.megabytes("VmData"))
		if run.Status != api.RunCompleted {
			if why := u.show(run.ID).Error; why == nil || !namesALimit.MatchString(why.Message) {
				t.Errorf("seed %d: got %s with %v, want it to complete or to name a limit", seed, run.Status, why)
			}
		}
		if verdict := u.mustRun("runs", "verify", run.ID); !strings.Contains(verdict, "verified") {
			t.Errorf("seed %d: got %s, want it verified", seed, verdict)
		}
	}
	t.Logf("%v, with a peak of %d MB", outcomes, u.megabytes("VmHWM"))
	wantAtLeast(t, "completed runs in the sample", outcomes["completed"], 1)
	wantAtLeast(t, "failed runs in the sample", outcomes["failed"], 1)
}
