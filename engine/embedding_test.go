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
	vector[len(topics)] = 0.123
	if name == "other" {
		slices.Reverse(vector)
	}
	if strings.HasPrefix(text, "!") {
		return nil, http.StatusBadRequest
	}
	return vector, 0
}

// embedWith restarts the engine with an embedding model of this name, which byTopic plays.
func (m *mimir) embedWith(name string) {
	m.model.SetEmbedder(byTopic)
	m.config.EmbedModel = name
	m.restart()
}

// awaitHits waits until a question finds just these records, by meaning too.
func (m *mimir) awaitHits(question string, want ...int64) {
	m.Helper()
	m.eventually(func() bool {
		found := call(m, api.SearchMemory, api.Search{Query: question})
		return found.Hybrid && found.Caveat == "" && slices.Equal(m.searchIDs(api.Search{Query: question}), want)
	})
}

func TestEveryCallerFindsByMeaningThroughEitherProvider(t *testing.T) {
	for _, path := range []string{"", "/openai"} {
		m := open(t, obedient)
		m.config.Model = model.Config{URL: m.model.URL + path}
		car := m.saveNote("Parking", "The car is on level two.")
		_ = m.saveNote("Appointment", "See the doctor.")
		m.embedWith("topics")
		long := m.saveNote("Diary", strings.Repeat("Nothing much happened.\n\n", 500)+"We swam in the sea.")
		m.awaitHits("automobile", car)
		m.awaitHits("ocean", long)
		m.expect(m.mustTool("mem_search", `{"query":"physician","project":"p"}`),
			"results.0.title", "Appointment",
			"hybrid", "true",
		)
		m.expect(m.mustTool("mem_search", `{"query":"physician","project":"another"}`),
			"results", "[]",
			"other_projects", `["p"]`,
		)
		m.expect(m.mustTool("mem_search", `{"query":"\"physician\"","project":"p"}`), "results", "[]")

		f := m.addRoot(map[string]string{"garage.txt": "car"})
		f.index("")
		f.awaitFilesWith("automobile", "garage.txt")
		m.awaitHits("automobile", car)
		m.expect(m.mustTool("vector_search_nodes", `{"query":"automobile","types":["memory"]}`),
			"search_method", "rrf_hybrid",
			"returned", "1",
			"results.0.vectorRank", "1",
			"results.0.bm25Rank", "(absent)",
		)
		m.expect(m.mustTool("vector_search_nodes", `{"query":"automobile","min_similarity":0}`), "returned", "4")
		m.expect(m.mustTool("get_embedding_stats", `{}`),
			"breakdown_by_type", `{"file":1,"file_chunk":1,"memory":3}`,
			"backlog", "0",
		)
		f.index(`,"generate_embeddings":false`)
		f.awaitFilesWith("automobile")
	}
}

func TestASubjectOfManyTitlesIsKeptOutOfTheQuestionsVector(t *testing.T) {
	m := open(t, obedient)
	for i := range 60 {
		m.saveNote(fmt.Sprint([]string{"ocean", "inland"}[i%2], " log ", i), "Nothing happened.")
	}
	want := m.saveNote("ocean crew", "A doctor joined.")
	m.saveNote("inland crew", "A doctor left.")
	m.embedWith("topics")
	m.awaitHits("automobile")
	hits := call(m, api.SearchMemory, api.Search{Query: "the ocean's physician?"}).Hits
	wantEqual(t, "the first hit", hits[0].ID, want)
	wantAtMost(t, "the similarity to a question whose vector leaves out the ocean", hits[0].Similarity, 0.9)

	alone := call(m, api.SearchMemory, api.Search{Query: "ocean"}).Hits
	wantAtLeast(t, "the similarity of a question that is only a subject", alone[0].Similarity, 0.99)
}

func TestAModelGetsTheCuesThatItWasTrainedWith(t *testing.T) {
	m := open(t, obedient)
	car := m.saveNote("Parking", "The car is on level two.")
	m.model.SetEmbedder(func(_ context.Context, _, text string) ([]float32, int) {
		if text == "search_query: automobile" || strings.HasPrefix(text, "search_document: Parking") {
			return []float32{1, 0}, 0
		}
		return nil, http.StatusBadRequest
	})
	m.config.EmbedModel = "nomic-embed-text:v1.5"
	m.restart()
	m.awaitHits("automobile", car)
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
			car := m.saveNote("Parking", "The car is on level two.")
			found := m.mustTool("vector_search_nodes", `{"query":"level two"}`)
			m.expect(found, "returned", "1", "search_method", "fulltext", "fallback_triggered", "true")
			m.awaitStatus(func(s api.Status) bool { return s.Embedding.Backlog == 1 && s.Embedding.Problem != "" })
			said := at(m.mustTool("mem_search", `{"query":"level","project":"p"}`), "result")
			wantContains(t, "the reply", said, "Searched by words only")
			m.model.SetEmbedder(byTopic)
			if name == "hanging" {
				m.restart()
			}
			m.awaitHits("automobile", car)
		})
	}
}

func TestVectorsFollowTheTextAndTheModel(t *testing.T) {
	m := open(t, obedient)
	m.embedWith("topics")
	m.saveNote("!", "No model takes this.")
	car := m.saveNote("Parking", "The car is on level two.")
	sea := m.saveNote("Holiday", "By the sea.")
	m.awaitHits("automobile", car)
	m.awaitStatus(func(s api.Status) bool { return s.Embedding.Refused == 1 && s.Embedding.Problem == "" })
	embedded := func(text string) int { return strings.Count(fmt.Sprint(m.model.Embedded()), text) }
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{car}, Action: api.Pin})
	call(m, api.EditRecord, api.RecordEdit{ID: sea, Content: new("At the doctor.")})
	m.embedWith("topics:latest")
	m.awaitHits("physician", sea)
	m.awaitHits("ocean")
	m.awaitHits("automobile", car)
	wantEqual(t, "embeddings of the unchanged text", embedded("level two"), 1)

	m.embedWith("other")
	m.awaitHits("automobile", car)
	m.model.SetEmbedder(func(ctx context.Context, name, text string) ([]float32, int) { // under the same name
		vector, status := byTopic(ctx, name, text)
		return slices.Repeat(vector, 2), status
	})
	m.awaitHits("a physician", sea)
}

func TestNeitherATypoNorARefusalLosesVectors(t *testing.T) {
	m := open(t, obedient)
	car := m.saveNote("Parking", "The car is on level two.")
	m.embedWith("topics")
	m.awaitHits("automobile", car)
	m.model.SetEmbedder(func(ctx context.Context, name, text string) ([]float32, int) {
		if name == "typo" || strings.HasPrefix(text, "Hol") {
			return nil, http.StatusInternalServerError
		}
		return byTopic(ctx, name, text)
	})
	sea := m.saveNote("Holiday", "By the sea.")
	m.awaitStatus(func(s api.Status) bool { return s.Embedding.Refused == 1 })
	m.config.EmbedModel = "typo"
	m.restart()
	m.awaitStatus(func(s api.Status) bool { return s.Embedding.Problem != "" })
	m.embedWith("topics")
	m.awaitHits("ocean", sea)
	m.awaitHits("automobile", car)
	wantEqual(t, "embeddings of a text whose first vector was kept",
		strings.Count(fmt.Sprint(m.model.Embedded()), "level two"), 1)
}

func TestPagesOfASearchNeitherRepeatNorMiss(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("memory_batch",
		`{"operation":"add_nodes","nodes":[%s{"title":"widget"}]}`,
		strings.Repeat(`{"title":"widget car"},{"title":"widget of the sea"},`, 100),
	)
	m.embedWith("topics")
	m.awaitStatus(func(s api.Status) bool { return s.Embedding.Backlog == 0 })
	met := map[string]bool{}
	for offset := 0; offset < 201; offset += 30 {
		for _, id := range column(m.mustTool("memory_node",
			`{"operation":"search","query":"widget automobile","limit":30,"offset":%d}`, offset), "nodes", "id") {
			met[id] = true
		}
	}
	m.wantRefused(op.CodeInvalidParams, "vector_search_nodes", `{"query":"widget","offset":1001}`)
	wantEqual(t, "nodes on all the pages", len(met), 201)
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
	id := m.saveNote("Note", "The doctor is by the ocean.")
	packed := search.Pack(telling)
	m.awaitHits("sea", id)
	if m.filesHolding(string(packed)) == nil {
		t.Fatal("got the vector in no file, want it stored before it is erased")
	}

	m.redact("doctor")
	m.wantNowhereOnDisk(string(packed))

	m.awaitHits("sea", id)
}

func TestALongBacklogIsCountedAndItsOneOutlierFound(t *testing.T) {
	skipIfShort(t)
	const notes = 5200
	m := open(t, obedient)
	file := filepath.Join(t.TempDir(), "notes.json")
	_ = os.WriteFile(file,
		[]byte(`{"observations":[`+strings.Repeat(`{"title":"Parking","content":"car"},`, notes-1)+
			`{"title":"Holiday","content":"sea"}]}`),
		0o600,
	)
	call(m, api.ImportMemory, api.Import{Path: file})
	m.model.SetEmbedder(func(context.Context, string, string) ([]float32, int) {
		return nil, http.StatusServiceUnavailable
	})
	m.config.EmbedModel = "topics"
	m.restart()
	if got := call(m, api.GetStatus, op.None{}).Embedding.Backlog; got != notes {
		t.Errorf("the backlog is %d, want %d", got, notes)
	}

	m.model.SetEmbedder(byTopic)
	m.awaitStatus(func(s api.Status) bool { return s.Embedding.Backlog == 0 })
	m.awaitHits("ocean", notes)
}

func TestALongNoteDoesNotHoldBackThoseBeforeIt(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Parking", "The car is on level two.")
	m.saveNote("Diary", strings.Repeat("Nothing much happened.\n\n", 500))
	m.model.SetEmbedder(func(ctx context.Context, name, text string) ([]float32, int) {
		if strings.Contains(text, "Nothing much") {
			<-ctx.Done()
		}
		return byTopic(ctx, name, text)
	})
	m.config.EmbedModel = "topics"
	m.restart()
	m.awaitStatus(func(s api.Status) bool { return s.Embedding.Backlog == 1 })
}

func TestAChangeOfModelDeletesVectorsInShortWritesAndSurvivesAnInterruption(t *testing.T) {
	m := open(t, obedient)
	m.embedWith("topics")
	car := m.saveNote("Parking", "The car is on level two.")
	m.awaitHits("automobile", car)
	// The last of 2,001 vectors cannot be deleted, which stands for a crash near the end.
	m.tamper(`
		WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 2000)
		INSERT INTO vectors (record, slot, digest, vector) SELECT record, slot, digest, vector FROM vectors, copies;
		CREATE TRIGGER interrupt BEFORE DELETE ON vectors WHEN old.id = 2001 BEGIN SELECT raise(ABORT, 'cut'); END`)
	m.embedWith("other")
	m.awaitStatus(func(s api.Status) bool { return s.Embedding.Problem != "" })

	m.config.EmbedModel = "topics"
	m.tamper(`DROP TRIGGER interrupt; UPDATE embedding SET model = model`)
	m.awaitHits("automobile", car)
	if got := strings.Count(fmt.Sprint(m.model.Embedded()), "level two"); got != 2 {
		t.Errorf("the note was embedded %d times, want 2, since an earlier write had deleted its vector", got)
	}
}
