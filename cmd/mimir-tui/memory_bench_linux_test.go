package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mimir/engine/modeltest"
)

// BenchmarkMemoryWith64CallsToOllama reports the owner's peak, over ten runs that each have 64 calls in flight at once.
// Linux may cache a file that was just written in pages of 2 MB, and nearly all of the binary then counts as resident.
func BenchmarkMemoryWith64CallsToOllama(b *testing.B) {
	program := buildProgram(b)
	b.Run("JustBuilt", func(b *testing.B) { measureCallsInFlight(b, program) })
	b.Run("ReadFromDisk", func(b *testing.B) {
		dropFromCache(b, program)
		measureCallsInFlight(b, program)
	})
}

func dropFromCache(b *testing.B, path string) {
	b.Helper()
	file, err := os.Open(path)
	mustSucceed(b, err)
	defer file.Close()
	mustSucceed(b, file.Sync())
	mustSucceed(b, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func measureCallsInFlight(b *testing.B, program string) {
	b.Helper()
	const calls, runs = 64, 10
	var inFlight sync.WaitGroup
	model := modeltest.Start(b, func(context.Context, modeltest.Call) modeltest.Reply {
		inFlight.Done()
		inFlight.Wait()
		return modeltest.Say(strings.Repeat("word ", 200))
	})
	u := newUserAt(b, model.URL)
	u.program = program
	u.env = append(u.env, fmt.Sprint("MIMIR_CONCURRENCY=", calls))
	a := u.agent()
	a.call("graph_create", `{"spec":{"name":"wide","entry":"a","max_parallelism":%d,"nodes":[
		{"id":"a","type":"map","config":{"node":{"type":"llm","prompt":"Go."}}}]}}`, calls)
	for range runs {
		inFlight.Add(calls)
		a.call("graph_execute", `{"graph_id":"wide","input":[%s0]}`, strings.Repeat("0,", calls-1))
	}
	if got := len(model.Calls()); got != calls*runs {
		b.Fatalf("got %d calls, want %d", got, calls*runs)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(u.peakMiB(u.status().PID))*(1<<20)/1e6, "MB/peak")
}

// BenchmarkMemoryWith10000Rows reports the owner's peak, over a run whose every row gets a reply of 4 KB.
func BenchmarkMemoryWith10000Rows(b *testing.B) {
	const rows = 10_000
	model := modeltest.Start(b, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Say(call.Prompt + strings.Repeat(" wordiness", 400))
	})
	u := newUserAt(b, model.URL)
	u.timeout = 10 * time.Minute
	u.folder = u.home
	lines := []string{"id,text"}
	for row := range rows {
		lines = append(lines, fmt.Sprintf("%05d,Ticket number %[1]d", row))
	}
	u.write("in.csv", strings.Join(lines, "\n"))
	u.write("spec.yaml", chainOf("type: llm, prompt: '{text}'"))
	u.mustRun("restart")

	began := time.Now()
	u.mustRun("run", "spec.yaml", "--each", "in.csv", "--output", "out.csv")
	b.ReportMetric(float64(time.Since(began)), "ns/op")
	b.ReportMetric(float64(u.peakMiB(u.status().PID))*(1<<20)/1e6, "MB/peak")
	wantEqual(b, "the rows with a reply", strings.Count(u.read("out.csv"), " wordiness,\n"), rows)
}
