package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/docs/benchmarks"
	"mimir/engine/modeltest"
)

// fanOutAndJoin is the graph "fan" of docs/benchmarks/langgraph.js, whose branches each append 1 KiB.
func fanOutAndJoin(width int) string {
	nodes := []string{`{"id":"a","type":"passthrough"}`, `{"id":"join","type":"passthrough"}`}
	var edges []string
	for i := range width {
		operation := fmt.Sprintf(`{"op":"append","path":"items","value":"%01024d"}`, i)
		nodes = append(nodes, fmt.Sprintf(`{"id":"n%d","type":"state_transform","config":{"operations":[%s]}}`, i, operation))
		edges = append(edges, fmt.Sprintf(`{"from":"a","to":"n%d"},{"from":"n%d","to":"join"}`, i, i))
	}
	return fmt.Sprintf(`{"name":"fan","entry":"a","output_key":"items","max_parallelism":%d,"nodes":[%s],"edges":[%s]}`,
		width, strings.Join(nodes, ","), strings.Join(edges, ","))
}

// BenchmarkFanOutThroughTheBridge times graph_execute as a real client of `mimir-tui mcp` sees it.
func BenchmarkFanOutThroughTheBridge(b *testing.B) {
	model := modeltest.Start(b, func(context.Context, modeltest.Call) modeltest.Reply { return modeltest.Say("") })
	a := newUserAt(b, model.URL).agent()
	a.call("graph_create", `{"spec":%s}`, fanOutAndJoin(256))
	for _, full := range []bool{false, true} {
		b.Run(fmt.Sprint("full=", full), func(b *testing.B) {
			call := toolCall("graph_execute", `{"graph_id":"fan","full":%t}`, full)
			const warmUps, timed = 3, 9
			var times []float64
			for range warmUps + timed {
				began := time.Now()
				result, err := a.CallTool(b.Context(), call)
				times = append(times, time.Since(began).Seconds()*1000)
				mustSucceed(b, err)
				if result.IsError {
					b.Fatalf("got %v, want a completed run", result)
				}
			}
			median := slices.Sorted(slices.Values(times[warmUps:]))[timed/2]
			benchmarks.ReportBesideLangGraph(b, "../..", median, "ms", "fan")
		})
	}
}
