//go:build real

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// conversation is a sample of LoCoMo, by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang.
type conversation struct {
	ID        string                     `json:"sample_id"`
	Parts     map[string]json.RawMessage `json:"conversation"`
	Questions []struct {
		Question string
		Evidence []string
		Category int
	} `json:"qa"`
}

// remember saves each turn as an observation, and returns the turns' names by the ids that they got.
func (c conversation) remember(p port) map[string]string {
	turnOf := map[string]string{}
	for n := 1; c.Parts[fmt.Sprint("session_", n)] != nil; n++ {
		var (
			date  string
			turns []struct {
				Speaker, Text string
				Name          string `json:"dia_id"`
				Caption       string `json:"blip_caption"`
			}
		)
		if json.Unmarshal(c.Parts[fmt.Sprint("session_", n)], &turns) != nil || json.Unmarshal(c.Parts[fmt.Sprintf("session_%d_date_time", n)], &date) != nil {
			p.Fatalf("session %d of %s cannot be read", n, c.ID)
		}
		for _, turn := range turns {
			note := map[string]string{"session_id": fmt.Sprint(c.ID, "-", n), "project": c.ID, "title": turn.Speaker + ", " + date, "content": turn.Text + " " + turn.Caption}
			turnOf[p.expect("POST /observations "+string(jsonval.Encode(note)), http.StatusCreated).at("id")] = turn.Name
		}
	}
	return turnOf
}

func TestRealRecallOnLoCoMo(t *testing.T) {
	text, err := os.ReadFile(os.Getenv("LOCOMO"))
	if err != nil {
		skipLoudly(t, "LOCOMO does not name a JSON file of LoCoMo's conversations")
	}
	var conversations []conversation
	if err := json.Unmarshal(text, &conversations); err != nil {
		t.Fatal(err)
	}
	u := userOf(t, startOllama(t, realEmbedder))
	u.patience = 20 * time.Minute
	p, turnOf := u.serve(), map[string]string{}
	for _, c := range conversations {
		maps.Copy(turnOf, c.remember(p))
	}
	byWords, asked := recall(p, conversations, turnOf)
	u.do("stop")
	u.env = append(u.env, "MIMIR_EMBED_MODEL="+realEmbedder)
	p = u.serve()
	u.awaitEmbedding()
	hybrid, _ := recall(p, conversations, turnOf)
	if t.Logf("over %d questions, recall in the top 10 is %.3f by words and %.3f with vectors", asked, byWords, hybrid); byWords < 0.72 || hybrid < byWords+0.03 {
		t.Error("want at least 0.72, and 0.03 more with vectors")
	}
}

var turnName = regexp.MustCompile(`D\d+:\d+`)

func recall(p port, conversations []conversation, turnOf map[string]string) (mean float64, asked int) {
	for _, c := range conversations {
		for _, q := range c.Questions {
			evidence := turnName.FindAllString(strings.Join(q.Evidence, " "), -1)
			if q.Category == 5 || len(evidence) == 0 {
				continue
			}
			hits := p.expect("GET /search?"+url.Values{"q": {q.Question}, "project": {c.ID}}.Encode(), http.StatusOK)
			for i := range 10 {
				if slices.Contains(evidence, turnOf[hits.at(fmt.Sprint(i, ".id"))]) {
					mean += 1 / float64(len(evidence))
				}
			}
			asked++
		}
	}
	return mean / float64(asked), asked
}

func (u *user) awaitEmbedding() {
	u.Helper()
	u.eventually("all is embedded", func() bool {
		found := query[api.Found](u, "memory", "search", "anything")
		return found.Hybrid && found.Caveat == ""
	})
}

func TestRealEmbeddingsFindAParaphrase(t *testing.T) {
	address := startOllama(t, realEmbedder)
	for _, provider := range []string{"ollama", "openai"} {
		u := userOf(t, address)
		u.env, u.patience = append(u.env, "MIMIR_PROVIDER="+provider, "MIMIR_EMBED_MODEL="+realEmbedder), 5*time.Minute
		a := u.agent()
		for title, content := range map[string]string{
			"Sign-in": "Passwords get hashed using bcrypt.", "Lunch": "Our canteen closes early on Fridays.", "Deploys": "Releases ship through a canary cluster.",
			"Long": strings.Repeat("1 2 3 4 5 6 7 8 9 ", 500), // more than the model reads
		} {
			a.say("mem_save", `{"title":%q,"content":%q}`, title, content)
		}
		u.awaitEmbedding()
		const paraphrase = `{"query":"how are login credentials stored securely?"}`
		if found := a.call("vector_search_nodes", paraphrase); found.at("results.0.title") != "Sign-in" || found.at("results.0.bm25Rank") != "null" {
			t.Errorf("%s: %v", provider, found)
		}
		if said, stats := a.say("mem_search", paraphrase), a.call("get_embedding_stats", `{}`); !strings.Contains(said, "[1] #") || !strings.Contains(said, "bcrypt") || stats.at("total_nodes_with_embeddings") != "4" {
			t.Errorf("%s: %s\n%v", provider, said, stats)
		}
	}
}
