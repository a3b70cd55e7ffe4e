package engine_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mimir/docs/benchmarks"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// branches is parallel chains that meet at a join, as docs/benchmarks/langgraph.js builds them.
func branches(width, depth int, step func(id string, branch, depth int) string) string {
	var paths, nodes []string
	for b := range width {
		path := "a"
		for d := range depth {
			id := fmt.Sprintf("n%d_%d", b, d)
			path = path + ">" + id
			nodes = append(nodes, step(id, b, d))
		}
		paths = append(paths, path+">join")
	}
	return specWith(`"max_iterations":10000,"max_parallelism":256,`, strings.Join(paths, " "), nodes...)
}

// writesKiB returns a node that appends 1 KiB to the state.
func writesKiB(id string, _, _ int) string {
	return transformNode(id, `"op":"append","path":"items","value":"`+strings.Repeat("x", 1024)+`"`)
}

// asksModel returns a node that makes one model call.
func asksModel(id string, _, _ int) string { return llm(id, "go", fmt.Sprintf(`"output_key":%q`, id)) }

// waitsUnevenly returns a node whose model call is slow at one depth of each branch.
func waitsUnevenly(id string, branch, depth int) string {
	wait := "50ms"
	if branch == depth {
		wait = "400ms"
	}
	return llm(id, wait, fmt.Sprintf(`"output_key":%q`, id))
}

// bench is an engine with one stored graph.
type bench struct {
	*testing.B
	caller op.Caller
	wait   *op.Entry
}

// benchOf stores a graph, and returns a bench that runs it.
func benchOf(b *testing.B, e *engine.Engine, spec string) bench {
	tools := e.Registry.For(op.Agent)
	execute := slices.IndexFunc(tools, func(t *op.Entry) bool { return t.Name == "graph_execute" })
	m := bench{b, e.Registry.As(op.Origin{Role: op.Operator}), tools[execute]}
	if _, err := api.SaveGraph.Call(b.Context(), m.caller, api.Source{Spec: spec}); err != nil {
		b.Fatal(err)
	}
	return m
}

// timed returns the milliseconds until so many runs at once have returned their state, with their receipts on disk.
func (m bench) timed(runs int) float64 {
	var all sync.WaitGroup
	began := time.Now()
	for range runs {
		all.Go(func() {
			if _, err := m.wait.Invoke(m.Context(), op.Origin{Role: op.Agent}, []byte(`{"graph_id":"g"}`)); err != nil {
				m.Error(err)
			}
		})
	}
	all.Wait()
	took := float64(time.Since(began).Microseconds()) / 1000
	if listed, _ := api.ListRuns.Call(
		m.Context(),
		m.caller, api.RunQuery{Limit: runs},
	); slices.ContainsFunc(listed.Runs, func(r api.Run) bool { return r.Status != api.RunCompleted }) {
		m.Fatalf("got the runs %+v, want all completed", listed.Runs)
	}
	return took
}

// median returns the median of nine timings, after three to warm up.
func (m bench) median(runs int) float64 {
	var times []float64
	for range 3 + 9 {
		times = append(times, m.timed(runs))
	}
	return slices.Sorted(slices.Values(times[3:]))[4]
}

// BenchmarkBesideLangGraph gives the median of nine after three to warm up, for each. Run it with -benchtime 1x.
func BenchmarkBesideLangGraph(b *testing.B) {
	server := modeltest.Start(b, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		wait, _ := time.ParseDuration(call.Prompt)
		time.Sleep(wait)
		return modeltest.Reply{Text: []string{strings.Repeat("x", 1024)}}
	})
	providers := []model.Config{
		{Provider: model.Ollama, URL: server.URL, Concurrency: 256},
		{Provider: model.OpenAI, URL: server.URL + "/openai/v1", Concurrency: 256},
	}
	for _, work := range []struct {
		name               string
		width, depth, runs int
	}{{"chain", 1, 100, 1}, {"fan", 256, 1, 1}, {"many", 8, 1, 100}} {
		b.Run(work.name, func(b *testing.B) {
			benchmarks.ReportBesideLangGraph(b, "..",
				benchOf(b, openQuietly(b, engine.Config{}), branches(work.width, work.depth, writesKiB)).median(work.runs),
				"ms", work.name,
			)
		})
		for _, provider := range providers {
			b.Run(work.name+"-"+provider.Provider, func(b *testing.B) {
				e := openQuietly(b, engine.Config{Model: provider})
				benchmarks.ReportBesideLangGraph(b, "..",
					benchOf(b, e, branches(work.width, work.depth, asksModel)).median(work.runs), "ms", work.name, server.URL)
			})
		}
	}
	for _, provider := range providers {
		b.Run("uneven-"+provider.Provider, func(b *testing.B) {
			benchmarks.ReportBesideLangGraph(b, "..",
				benchOf(b, openQuietly(b, engine.Config{Model: provider}), branches(4, 4, waitsUnevenly)).median(1), "ms", "uneven")
		})
	}
	b.Run("disk", func(b *testing.B) {
		config := engine.Config{DataDir: b.TempDir()}
		sizeAfter := func(runs int) float64 {
			e := openQuietly(b, config)
			benchOf(b, e, branches(1, 100, writesKiB)).timed(runs)
			_ = e.Close() // which makes a checkpoint
			info, _ := os.Stat(config.DataDir + "/mimir.db")
			return float64(info.Size()) / 1000
		}
		before := sizeAfter(3)
		benchmarks.ReportBesideLangGraph(b, "..", (sizeAfter(9)-before)/9, "KB", "disk")
	})
}

// BenchmarkGrowth has each of the three graphs, and a fan-out two steps deep, at its size and at ten times that.
func BenchmarkGrowth(b *testing.B) {
	for _, size := range [][3]int{
		{1, 100, 1},
		{1, 1000, 1},
		{256, 1, 1},
		{2560, 1, 1},
		{128, 2, 1},
		{1280, 2, 1},
		{8, 1, 100},
		{8, 1, 1000},
	} {
		b.Run(fmt.Sprintf("width=%d,depth=%d,runs=%d", size[0], size[1], size[2]), func(b *testing.B) {
			m := benchOf(b, openQuietly(b, engine.Config{}), branches(size[0], size[1], writesKiB))
			for m.timed(1); b.Loop(); { // the first run also compiles the graph
				m.timed(size[2])
			}
		})
	}
}
