package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

func TestQuestionsAboutCodingNotesFindThem(t *testing.T) {
	text, err := os.ReadFile("testdata/coding.txt")
	if err != nil {
		t.Fatal(err)
	}
	m := open(t, obedient)
	answers := map[string]int64{}
	for session, lines := range strings.Split(string(text), "\n\n")[1:] {
		var last int64
		for line := range strings.Lines(lines) {
			if question, asks := strings.CutPrefix(strings.TrimSpace(line), "? "); asks {
				answers[question] = last
				continue
			}
			parts := strings.SplitN(line, " | ", 3)
			last = call(m, api.SaveNote, api.Draft{
				Type:    parts[0],
				Title:   parts[1],
				Content: parts[2],
				Project: "shop",
				Session: fmt.Sprint(session),
			}).ID
		}
	}
	first := 0
	inThree := 0
	for question, want := range answers {
		rank := slices.Index(m.searchIDs(api.Search{Query: question}), want)
		if rank == 0 {
			first++
		} else {
			t.Logf("%q has its note at place %d", question, rank+1)
		}
		if rank >= 0 && rank < 3 {
			inThree++
		}
	}
	t.Logf("of %d questions, %d have their note first and %d in the top 3", len(answers), first, inThree)
	wantAtLeast(t, "questions", len(answers), 50)
	if first*100 < len(answers)*85 {
		t.Errorf("got %d of %d first, want 85%%", first, len(answers))
	}
	if inThree*100 < len(answers)*95 {
		t.Errorf("got %d of %d in the top 3, want 95%%", inThree, len(answers))
	}
}

var scale = flag.Int("scale", 1, "how many times their usual size the benchmarks' data is")

// importNotes gives an engine 100,000 notes in ten projects, as often as -scale says.
func importNotes(b *testing.B, p modeltest.Prose, e *engine.Engine) (all []map[string]string) {
	b.Helper()
	for range *scale {
		notes := make([]map[string]string, 100_000)
		for i := range notes {
			session := (len(all) + i) / 20
			notes[i] = map[string]string{
				"session_id": fmt.Sprint(session),
				"project":    fmt.Sprint("project-", session%10),
				"type":       "decision",
				"title":      p.Text(3, 8),
				"content":    p.Text(20, 100),
			}
		}
		file := filepath.Join(b.TempDir(), "notes.json")
		if err := os.WriteFile(file, jsonval.Encode(map[string]any{"observations": notes}), 0o600); err != nil {
			b.Fatal(err)
		}
		began := time.Now()
		if report, err := api.ImportMemory.Call(
			b.Context(),
			e.Registry.As(op.Origin{Role: op.Operator}),
			api.Import{Path: file},
		); report.Notes != len(notes) {
			b.Fatalf("got %+v (%v), want %d notes", report, err, len(notes))
		}
		b.Log("imported in", time.Since(began))
		all = append(all, notes...)
	}
	return all
}

// reportTimes reports the median and the 95th percentile.
func reportTimes(b *testing.B, took []time.Duration) {
	b.Helper()
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1e3, "p50-ms")
	b.ReportMetric(took[len(took)*95/100].Seconds()*1e3, "p95-ms")
}

// BenchmarkSearchOf100000Notes asks questions of 2 to 8 words, of every project and of one in ten.
func BenchmarkSearchOf100000Notes(b *testing.B) {
	p := modeltest.NewProse()
	e := openQuietly(b, engine.Config{})
	importNotes(b, p, e)
	routes := e.Registry.Routes()
	search := routes[slices.IndexFunc(routes, func(entry *op.Entry) bool { return entry.Name == "GET /search" })]
	for _, project := range []string{"", "project-3"} {
		b.Run("project="+project, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				arguments := fmt.Sprintf(`{"q":"what about the %s?","project":%q}`, p.Text(2, 8), project)
				began := time.Now()
				hits, err := search.Invoke(b.Context(), op.Origin{Role: op.Agent}, json.RawMessage(arguments))
				jsonval.Encode(hits)
				if err != nil {
					b.Fatal(err)
				}
				took = append(took, time.Since(began))
			}
			reportTimes(b, took)
		})
	}
}
