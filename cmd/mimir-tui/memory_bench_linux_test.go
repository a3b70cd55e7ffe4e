package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"mimir/engine/modeltest"
)

// BenchmarkMemoryWith64CallsToOllama reports the owner's peak, over ten runs that each have 64 calls in flight at once.
func BenchmarkMemoryWith64CallsToOllama(b *testing.B) {
	const calls, runs = 64, 10
	var inFlight sync.WaitGroup
	model := modeltest.Start(b, func(context.Context, modeltest.Call) modeltest.Reply {
		inFlight.Done()
		inFlight.Wait()
		return modeltest.Say(strings.Repeat("word ", 200))
	})
	u := newUserAt(b, model.URL)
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
