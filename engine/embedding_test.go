package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/model"
	"mimir/engine/op"
)

// byTopic is a model for which the words of each group mean the same. The model "other" has the groups in reverse.
func byTopic(_ context.Context, name, text string) ([]float32, int) {
	topics := []string{"car automobile", "doctor physician", "ocean sea"}
	vector := make([]float32, len(topics)+1)
	for i, topic := range topics {
		if slices.ContainsFunc(strings.Fields(topic), func(word string) bool { return strings.Contains(text, word) }) {
			vector[i] = 1
		}
	}
	if vector[len(topics)] = 0.123; name == "other" {
		slices.Reverse(vector)
	}
	if strings.HasPrefix(text, "!") {
		return nil, http.StatusBadRequest
	}
	return vector, 0
}

func (m *mimir) embedWith(name string) {
	m.model.SetEmbedder(byTopic)
	m.config.EmbedModel = name
	m.restart()
}

// means waits until a question finds just these records, by meaning too.
func (m *mimir) means(question string, want ...int64) {
	m.Helper()
	m.eventually(func() bool {
		found := call(m, api.SearchMemory, api.Search{Query: question})
		return found.Hybrid && found.Caveat == "" && slices.Equal(m.found(api.Search{Query: question}), want)
	})
}

func TestEveryCallerFindsByMeaningThroughEitherProvider(t *testing.T) {
	for _, path := range []string{"", "/openai"} {
		m := open(t, obedient)
		m.config.Model = model.Config{URL: m.model.URL + path}
		car, _ := m.note("Parking", "The car is on level two."), m.note("Appointment", "See the doctor.")
		m.embedWith("topics")
		long := m.note("Diary", strings.Repeat("Nothing much happened.\n\n", 500)+"We swam in the sea.")
		m.means("automobile", car)
		m.means("ocean", long)
		m.expect(m.mustTool("mem_search", `{"query":"physician","project":"p"}`), "results.0.title", "Appointment", "hybrid", "true")
		m.expect(m.mustTool("mem_search", `{"query":"physician","project":"another"}`), "results", "[]", "other_projects", `["p"]`)
		m.expect(m.mustTool("mem_search", `{"query":"\"physician\"","project":"p"}`), "results", "[]")

		f := m.tree(map[string]string{"garage.txt": "car"})
		f.index("")
		f.holders("automobile", "garage.txt")
		m.means("automobile", car)
		m.expect(m.mustTool("vector_search_nodes", `{"query":"automobile","types":["memory"]}`),
			"search_method", "rrf_hybrid", "returned", "1", "results.0.vectorRank", "1", "results.0.bm25Rank", "(absent)")
		m.expect(m.mustTool("vector_search_nodes", `{"query":"automobile","min_similarity":0}`), "returned", "4")
		m.expect(m.mustTool("get_embedding_stats", `{}`), "breakdown_by_type", `{"file":1,"file_chunk":1,"memory":3}`, "backlog", "0")
		f.index(`,"generate_embeddings":false`)
		f.holders("automobile")
	}
}

func TestASubjectOfManyTitlesIsKeptOutOfTheQuestionsVector(t *testing.T) {
	m := open(t, obedient)
	for i := range 60 {
		m.note(fmt.Sprint([]string{"ocean", "inland"}[i%2], " log ", i), "Nothing happened.")
	}
	want := m.note("ocean crew", "A doctor joined.")
	m.note("inland crew", "A doctor left.")
	m.embedWith("topics")
	m.means("automobile")
	hits := call(m, api.SearchMemory, api.Search{Query: "the ocean's physician?"}).Hits
	if hits[0].ID != want || hits[0].Similarity > 0.9 {
		t.Errorf("want the ocean's doctor, at the distance of a question that has no ocean; got %+v", hits[0])
	}
	if alone := call(m, api.SearchMemory, api.Search{Query: "ocean"}).Hits; alone[0].Similarity < 0.99 {
		t.Errorf("a question that is only a subject is to be embedded whole; got %+v", alone[0])
	}
}

func TestAModelGetsTheCuesThatItWasTrainedWith(t *testing.T) {
	m := open(t, obedient)
	car := m.note("Parking", "The car is on level two.")
	m.model.SetEmbedder(func(_ context.Context, _, text string) ([]float32, int) {
		if text == "search_query: automobile" || strings.HasPrefix(text, "search_document: Parking") {
			return []float32{1, 0}, 0
		}
		return nil, http.StatusBadRequest
	})
	m.config.EmbedModel = "nomic-embed-text:v1.5"
	m.restart()
	m.means("automobile", car)
}

func TestAnOutageIsCaughtUpAndHoldsUpNothing(t *testing.T) {
	for name, broken := range map[string]func(context.Context, string, string) ([]float32, int){
		"down": func(context.Context, string, string) ([]float32, int) { return nil, http.StatusServiceUnavailable },
		"hanging": func(ctx context.Context, model, text string) ([]float32, int) {
			<-ctx.Done()
			return byTopic(ctx, model, text)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, obedient)
			m.embedWith("topics")
			m.model.SetEmbedder(broken)
			car := m.note("Parking", "The car is on level two.")
			found := m.mustTool("vector_search_nodes", `{"query":"level two"}`)
			m.expect(found, "returned", "1", "search_method", "fulltext", "fallback_triggered", "true")
			m.until(func(s api.Status) bool { return s.Embedding.Backlog == 1 && s.Embedding.Problem != "" })
			if said := at(m.mustTool("mem_search", `{"query":"level","project":"p"}`), "result"); !strings.Contains(said, "Searched by words only") {
				t.Error(said)
			}
			if m.model.SetEmbedder(byTopic); name == "hanging" {
				m.restart()
			}
			m.means("automobile", car)
		})
	}
}

func TestVectorsFollowTheTextAndTheModel(t *testing.T) {
	m := open(t, obedient)
	m.embedWith("topics")
	m.note("!", "No model takes this.")
	car, sea := m.note("Parking", "The car is on level two."), m.note("Holiday", "By the sea.")
	m.means("automobile", car)
	m.until(func(s api.Status) bool { return s.Embedding.Refused == 1 && s.Embedding.Problem == "" })
	embedded := func(text string) int { return strings.Count(fmt.Sprint(m.model.Embedded()), text) }
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{car}, Action: api.Pin})
	call(m, api.EditRecord, api.RecordEdit{ID: sea, Content: new("At the doctor.")})
	m.embedWith("topics:latest")
	m.means("physician", sea)
	m.means("ocean")
	if m.means("automobile", car); embedded("level two") != 1 {
		t.Error("a text that had not changed was embedded again")
	}

	m.embedWith("other")
	m.means("automobile", car)
	m.model.SetEmbedder(func(ctx context.Context, name, text string) ([]float32, int) { // under the same name
		vector, status := byTopic(ctx, name, text)
		return slices.Repeat(vector, 2), status
	})
	m.means("a physician", sea)
}

func TestNeitherATypoNorARefusalLosesVectors(t *testing.T) {
	m := open(t, obedient)
	car := m.note("Parking", "The car is on level two.")
	m.embedWith("topics")
	m.means("automobile", car)
	m.model.SetEmbedder(func(ctx context.Context, name, text string) ([]float32, int) {
		if name == "typo" || strings.HasPrefix(text, "Hol") {
			return nil, http.StatusInternalServerError
		}
		return byTopic(ctx, name, text)
	})
	sea := m.note("Holiday", "By the sea.")
	m.until(func(s api.Status) bool { return s.Embedding.Refused == 1 })
	m.config.EmbedModel = "typo"
	m.restart()
	m.until(func(s api.Status) bool { return s.Embedding.Problem != "" })
	m.embedWith("topics")
	m.means("ocean", sea)
	if m.means("automobile", car); strings.Count(fmt.Sprint(m.model.Embedded()), "level two") != 1 {
		t.Error("the first vector was lost")
	}
}

func TestPagesOfASearchNeitherRepeatNorMiss(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("memory_batch", `{"operation":"add_nodes","nodes":[%s{"title":"widget"}]}`, strings.Repeat(`{"title":"widget car"},{"title":"widget of the sea"},`, 100))
	m.embedWith("topics")
	m.until(func(s api.Status) bool { return s.Embedding.Backlog == 0 })
	met := map[string]bool{}
	for offset := 0; offset < 201; offset += 30 {
		for _, id := range column(m.mustTool("memory_node", `{"operation":"search","query":"widget automobile","limit":30,"offset":%d}`, offset), "nodes", "id") {
			met[id] = true
		}
	}
	if m.refused(op.CodeInvalidParams, "vector_search_nodes", `{"query":"widget","offset":1001}`); len(met) != 201 {
		t.Errorf("the pages have %d of 201", len(met))
	}
}

func TestRedactionRemovesTheVectors(t *testing.T) {
	m := open(t, obedient)
	m.embedWith("topics")
	telling := []float32{0.31, -0.27, 0.83, 0.19} // packed, it has no byte that grep would stumble on
	m.model.SetEmbedder(func(ctx context.Context, name, text string) ([]float32, int) {
		if strings.Contains(text, "doctor") {
			return telling, 0
		}
		return byTopic(ctx, name, text)
	})
	id, packed := m.note("Note", "The doctor is by the ocean."), search.Pack(telling)
	if m.means("sea", id); m.filesHolding(string(packed)) == nil {
		t.Fatal("the vector cannot be told in the files")
	}
	m.redact("doctor")
	if left := m.filesHolding(string(packed)); left != nil {
		t.Errorf("it is still in %v", left)
	}
	m.means("sea", id)
}

func TestALongBacklogIsCountedAndItsOneOutlierFound(t *testing.T) {
	skipIfShort(t)
	const notes = 5200
	m := open(t, obedient)
	file := filepath.Join(t.TempDir(), "notes.json")
	_ = os.WriteFile(file, []byte(`{"observations":[`+strings.Repeat(`{"title":"Parking","content":"car"},`, notes-1)+`{"title":"Holiday","content":"sea"}]}`), 0o600)
	call(m, api.ImportMemory, api.Import{Path: file})
	m.model.SetEmbedder(func(context.Context, string, string) ([]float32, int) { return nil, http.StatusServiceUnavailable })
	m.config.EmbedModel = "topics"
	m.restart()
	if got := call(m, api.GetStatus, op.None{}).Embedding.Backlog; got != notes {
		t.Errorf("the backlog is %d, want %d", got, notes)
	}
	m.model.SetEmbedder(byTopic)
	m.until(func(s api.Status) bool { return s.Embedding.Backlog == 0 })
	m.means("ocean", notes)
}

func TestALongNoteDoesNotHoldBackThoseBeforeIt(t *testing.T) {
	m := open(t, obedient)
	m.note("Parking", "The car is on level two.")
	m.note("Diary", strings.Repeat("Nothing much happened.\n\n", 500))
	m.model.SetEmbedder(func(ctx context.Context, name, text string) ([]float32, int) {
		if strings.Contains(text, "Nothing much") {
			<-ctx.Done()
		}
		return byTopic(ctx, name, text)
	})
	m.config.EmbedModel = "topics"
	m.restart()
	m.until(func(s api.Status) bool { return s.Embedding.Backlog == 1 })
}

func TestAChangeOfModelDeletesVectorsInShortWritesAndSurvivesAnInterruption(t *testing.T) {
	m := open(t, obedient)
	m.embedWith("topics")
	car := m.note("Parking", "The car is on level two.")
	m.means("automobile", car)
	// The last of 2,001 vectors cannot be deleted, which stands for a crash near the end.
	m.tamper(`
		WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 2000)
		INSERT INTO vectors (record, slot, digest, vector) SELECT record, slot, digest, vector FROM vectors, copies;
		CREATE TRIGGER interrupt BEFORE DELETE ON vectors WHEN old.id = 2001 BEGIN SELECT raise(ABORT, 'cut'); END`)
	m.embedWith("other")
	m.until(func(s api.Status) bool { return s.Embedding.Problem != "" })

	m.config.EmbedModel = "topics"
	m.tamper(`DROP TRIGGER interrupt; UPDATE embedding SET model = model`)
	m.means("automobile", car)
	if got := strings.Count(fmt.Sprint(m.model.Embedded()), "level two"); got != 2 {
		t.Errorf("the note was embedded %d times, want 2, since an earlier write had deleted its vector", got)
	}
}
