package run

import (
	"runtime"
	"testing"
	"time"

	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

// BenchmarkHistory compares the memory that a history is counted at with what it takes, for each item of a map.
func BenchmarkHistory(b *testing.B) {
	const items = 10_000
	const spec = `{"name":"g","entry":"a","nodes":[{"id":"a","type":"map","config":{"node":{"type":"llm"}}}]}`
	plan, err := graph.Compile([]byte(spec))
	if err != nil {
		b.Fatal(err)
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc) //nolint:gosec // it is far from the limit of an int
	}
	for b.Loop() {
		before := heap()
		h := newHistory(plan, nil, time.Time{}, nil)
		apply := func(e entry) {
			e.text.measure()
			if err := h.apply(e); err != nil {
				b.Fatal(err)
			}
		}
		for i := range items {
			apply(entry{kind: entryNest, step: "a", facts: facts{Items: items}, text: textOf(jsonval.Int(i))})
			path := h.ready[len(h.ready)-1].path
			apply(entry{kind: entryStart, step: path, text: &text{}})
			apply(entry{kind: entryCall, step: path, text: &text{Prompt: "prompt"}})
			reply := newWrite(graph.VerbSet, graph.InputKey, "reply")
			reply.Alias = "a"
			apply(entry{kind: entryFinish, step: path, text: &text{Writes: []write{reply}}})
		}
		b.ReportMetric(float64(heap()-before)/items, "taken-B/item")
		b.ReportMetric(float64(h.cache.held)/items, "counted-B/item")
	}
}
