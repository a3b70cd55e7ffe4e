package engine_test

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/model"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
	"mimir/store"
)

// randomVector gives a text a vector with no structure, which is the hardest to search, and with the
// offset that real models have.
func randomVector(text string) []float32 {
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(text))), uint64(len(text))))
	vector := make([]float32, 384)
	for i := range vector {
		vector[i] = float32(math.Round(1000 * (random.NormFloat64() + math.Sin(float64(i)))))
	}
	return vector
}

// exactNearest compares a query with every vector.
func exactNearest(query []float32, vectors [][]float32) (ids []int64) {
	scores := make([]float64, len(vectors))
	for i, vector := range vectors {
		var product, squares float64
		for n, x := range vector {
			product += float64(x * query[n])
			squares += float64(x * x)
		}
		scores[i] = product / math.Sqrt(squares)
		ids = append(ids, int64(i+1))
	}
	slices.SortFunc(ids, func(a, b int64) int { return cmp.Compare(scores[b-1], scores[a-1]) })
	return ids[:10]
}

// BenchmarkHybridSearchOf100000Notes asks each question twice and times the second, whose vector is remembered.
func BenchmarkHybridSearchOf100000Notes(b *testing.B) {
	server := modeltest.Start(b, nil)
	server.SetEmbedder(func(_ context.Context, _, text string) ([]float32, int) { return randomVector(text), 0 })
	p := modeltest.NewProse()
	e := openQuietly(b, engine.Config{EmbedModel: "scattered", Model: model.Config{URL: server.URL}})
	caller := e.Registry.As(op.Origin{Role: op.Operator})
	notes := importNotes(b, p, e)
	began := time.Now()
	e.Start()
	for seen, waiting := int64(0), 1; waiting > 0; {
		changes, _ := api.WatchChanges.Call(b.Context(), caller, api.FeedPosition{Revision: seen})
		status, _ := api.GetStatus.Call(b.Context(), caller, op.None{})
		seen = changes.Revision
		waiting = status.Embedding.Backlog
	}
	b.Log("embedded in", time.Since(began))
	tools := e.Registry.For(op.Agent)
	tool := tools[slices.IndexFunc(tools, func(entry *op.Entry) bool { return entry.Name == "vector_search_nodes" })]
	ask := func(question, more string) []byte {
		reply, err := tool.Invoke(b.Context(), op.Origin{Role: op.Agent}, fmt.Appendf(nil, `{"query":%q%s}`, question, more))
		if encoded := jsonval.Encode(reply); err == nil && strings.Contains(string(encoded), "rrf_hybrid") {
			return encoded
		}
		b.Fatal(reply, err)
		return nil
	}
	b.Run("Time", func(b *testing.B) {
		var took []time.Duration
		for b.Loop() {
			question := fmt.Sprintf("what about the %s?", p.Text(2, 8))
			_, _ = api.SearchMemory.Call(b.Context(), caller, api.Search{Query: question, Type: "none"})
			began := time.Now()
			ask(question, "")
			took = append(took, time.Since(began))
		}
		reportTimes(b, took)
	})
	b.Run("Recall", func(b *testing.B) {
		vectors := make([][]float32, len(notes))
		found := 0
		asked := 0
		for i, note := range notes {
			vectors[i] = randomVector(search.Passages(
				api.Record{Title: note["title"], Content: note["content"]},
				store.Span{},
			)[0])
		}
		for ; b.Loop(); asked += 10 {
			question := p.Text(2, 8)
			reply, _ := jsonval.Decode(ask(question, `,"rrf_bm25_weight":0,"min_similarity":0`))
			for _, id := range exactNearest(randomVector(question), vectors) {
				if slices.Contains(column(reply, "results", "observation_id"), fmt.Sprint(id)) {
					found++
				}
			}
		}
		b.ReportMetric(100*float64(found)/float64(asked), "%found")
	})
}

// openQuietly opens an engine that logs nothing, in a temporary folder unless the config names a folder.
func openQuietly(b testing.TB, config engine.Config) *engine.Engine {
	b.Helper()
	config.DataDir = cmp.Or(config.DataDir, b.TempDir())
	config.Log = slog.New(slog.DiscardHandler)
	config.Host = host{}
	e, err := engine.Open(b.Context(), config)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = e.Close() })
	return e
}
