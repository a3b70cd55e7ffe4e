package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

var scale = flag.Int("scale", 1, "how many times their usual size the benchmarks' data is")

// userWithHistory has 10,000 past runs and 100,000 notes, times -scale, and a model that streams until it is cut off.
func userWithHistory(b *testing.B) *user {
	b.Helper()
	model := modeltest.Start(b, func(ctx context.Context, _ modeltest.Call) modeltest.Reply {
		return modeltest.Reply{
			Text: slices.Repeat([]string{"the write ", "path is ", "the bottleneck.\n"}, 2000),
			Pace: 100 * time.Millisecond,
			Hold: ctx.Done(),
		}
	})
	u := newUserAt(b, model.URL)
	notes := make([]map[string]string, 100_000)
	u.timeout = 5 * time.Minute
	u.env = append(u.env, "MIMIR_CONCURRENCY=256")
	for first := 0; first < *scale*len(notes); first += len(notes) {
		for i := range notes {
			notes[i] = map[string]string{
				"session_id": fmt.Sprint((first + i) / 20),
				"project":    fmt.Sprint("project-", i%10),
				"title":      fmt.Sprint("Note ", first+i),
				"content":    strings.Repeat(fmt.Sprint("word", i%997, " "), 40),
			}
		}
		u.mustRun("memory", "import", u.write("notes.json", string(jsonval.Encode(map[string]any{"observations": notes}))))
	}
	a := u.agent()
	a.call("graph_create", `{"spec":{"name":"past","entry":"a","nodes":[{"id":"a","type":"passthrough"}]}}`)
	var running sync.WaitGroup
	for range 50 {
		running.Go(func() {
			for range 200 * *scale {
				a.call("graph_execute", `{"graph_id":"past"}`)
			}
		})
	}
	running.Wait()
	_ = a.Close()
	u.mustRun("stop")
	return u
}

// buildProgram returns the path of the binary as users have it. The test's own is larger, and slower to start.
func buildProgram(b *testing.B) string {
	b.Helper()
	program := filepath.Join(b.TempDir(), "mimir-tui")
	mustSucceed(b, exec.CommandContext(b.Context(), "go", "build", "-o", program, ".").Run())
	return program
}

// wideSpec returns a spec in which one node fans out to count llm nodes.
func wideSpec(count int) string {
	nodes := []string{`{"id":"fan","type":"passthrough"}`}
	edges := []string{}
	for i := range count {
		nodes = append(nodes, fmt.Sprintf(`{"id":"n%d","type":"llm","prompt":"go"}`, i))
		edges = append(edges, fmt.Sprintf(`{"from":"fan","to":"n%d"}`, i))
	}
	return fmt.Sprintf(`{"name":"wide","entry":"fan","max_parallelism":%d,"nodes":[%s],"edges":[%s]}`,
		count, strings.Join(nodes, ","), strings.Join(edges, ","))
}

// drawnAfter returns how long it is from a start until the console has written some text.
func (t *terminal) drawnAfter(start func(), text string) time.Duration {
	ctx, cancel := context.WithTimeout(t.Context(), t.timeout)
	defer cancel()
	t.mu.Lock()
	t.output = nil
	t.awaited = text
	t.seenAt = time.Time{}
	t.mu.Unlock()
	began := time.Now()
	start()
	for ctx.Err() == nil {
		t.mu.Lock()
		seen := t.drawn.Revision()
		at := t.seenAt
		t.mu.Unlock()
		if !at.IsZero() {
			return at.Sub(began)
		}
		t.drawn.Wait(ctx, seen)
	}
	t.Fatalf("%q was never drawn", text)
	return 0
}

// reportTimes reports the median and a percentile of some times, in milliseconds.
func reportTimes(b *testing.B, prefix string, took []time.Duration, percentile int) {
	b.Helper()
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1e3, prefix+"p50-ms")
	b.ReportMetric(took[len(took)*percentile/100].Seconds()*1e3, fmt.Sprintf("%sp%d-ms", prefix, percentile))
}

// usageOf returns a process's time on a core, and its resident memory.
func usageOf(b *testing.B, pid int) (busy time.Duration, megabytes float64) {
	b.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		b.Skip("there is no /proc")
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i])
		return n
	}
	return time.Duration(number(12)+number(13)) * 10 * time.Millisecond, float64(number(22)*os.Getpagesize()) / 1e6
}

// BenchmarkConsole times the real program on a pseudo-terminal of 160×48, with the engine in the same process.
func BenchmarkConsole(b *testing.B) {
	u := userWithHistory(b)
	b.Run("FirstFrame", func(b *testing.B) {
		var took []time.Duration
		for b.Loop() {
			began := time.Now()
			c := u.launch(160, 48)
			c.typeWhenDrawn("✓", "q") // a past run is listed
			c.awaitExit()
			took = append(took, c.seenAt.Sub(began))
		}
		reportTimes(b, "", took, 95)
	})
	c := u.console(160, 48)
	b.Run("Idle", func(b *testing.B) {
		c.press("3/word5", "Note ")
		c.press("\r1", "[1 Runs]")
		before, _ := usageOf(b, c.pid)
		for b.Loop() {
			<-time.After(30 * time.Second)
		}
		after, megabytes := usageOf(b, c.pid)
		b.ReportMetric(100*(after-before).Seconds()/b.Elapsed().Seconds(), "%core")
		b.ReportMetric(megabytes, "MB")
		var resident, ofFiles int // in pages. How much of the binary counts as resident is up to the kernel
		sizes, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", c.pid))
		_, _ = fmt.Sscan(string(sizes), new(int), &resident, &ofFiles)
		b.ReportMetric(float64((resident-ofFiles)*os.Getpagesize())/1e6, "own-MB")
	})
	b.Run("KeyToFrameWith1000Approvals", func(b *testing.B) {
		u.write("rows.jsonl", strings.Repeat(`{"category":"billing","confidence":0.4}`+"\n", 1000))
		id := u.startSpec(chainOf("type: human_approval, prompt: 'Is it {category}?'"), "--each", u.home+"/rows.jsonl")
		defer u.mustRun("runs", "cancel", id)
		c.press("2", "1000 waiting", "› row 1 n1")
		timeKeys(b, c, []keyStep{
			{"j", "› row 2 n1"}, {"G", "› row 1000 n1"}, {"g", "› row 1 n1"}, {"1", "[1 Runs"},
			{"j", "2 of 1000"}, {"k", "1 of 1000"}, {"2", "[2 Approvals"},
		})
	})
	id := u.mustRun("run", u.write("wide.json", wideSpec(256)), "--detach")
	u.eventually("all stream", func() bool {
		return len(slices.DeleteFunc(u.show(id).Steps, func(s api.Step) bool { return s.Status != api.StepStreaming })) == 256
	})
	b.Run("KeyToFrame", func(b *testing.B) {
		c.press("1g", "wide", "tok/s")
		timeKeys(b, c, []keyStep{{"3", "[3 Memory"}, {"1", "[1 Runs"}, {"]", "[Prompt]"}, {"[", "[Output]"}})
	})
}

// timeKeys presses some keys in turn, over and over, and reports how long their frames took.
func timeKeys(b *testing.B, c *terminal, steps []keyStep) {
	b.Helper()
	var took []time.Duration
	for turn := 0; b.Loop(); turn++ {
		<-time.After(time.Duration(20+rand.IntN(30)) * time.Millisecond) // so that keys meet every phase of a frame
		step := steps[turn%len(steps)]
		took = append(took, c.drawnAfter(func() { _, _ = c.keyboard.WriteString(step.key) }, step.shown))
	}
	reportTimes(b, "", took, 99)
}
