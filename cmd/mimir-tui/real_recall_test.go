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
	"strconv"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/transcripttest"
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

type spokenTurn struct {
	Speaker, Text string
	Name          string `json:"dia_id"`
	Caption       string `json:"blip_caption"`
}

// session returns the date and the turns of a session, counted from 1. There are no turns past the last.
func (c conversation) session(t testing.TB, n int) (date string, turns []spokenTurn) {
	t.Helper()
	if part := c.Parts[fmt.Sprint("session_", n)]; part != nil {
		mustSucceed(t, json.Unmarshal(part, &turns))
		mustSucceed(t, json.Unmarshal(c.Parts[fmt.Sprintf("session_%d_date_time", n)], &date))
	}
	return date, turns
}

// remember saves each turn as an observation, and returns the turns' names by the ids that they got.
func (c conversation) remember(p routeClient) map[string]string {
	turnOf := map[string]string{}
	for n := 1; c.Parts[fmt.Sprint("session_", n)] != nil; n++ {
		date, turns := c.session(p, n)
		for _, turn := range turns {
			note := map[string]string{
				"session_id": fmt.Sprint(c.ID, "-", n),
				"project":    c.ID,
				"title":      turn.Speaker + ", " + date,
				"content":    turn.Text + " " + turn.Caption,
			}
			turnOf[p.expect("POST /observations "+string(jsonval.Encode(note)), http.StatusCreated).at("id")] = turn.Name
		}
	}
	return turnOf
}

// transcribe writes each session as a transcript, in which the first speaker asks and the other replies.
func (c conversation) transcribe(u *user) {
	for n := 1; c.Parts[fmt.Sprint("session_", n)] != nil; n++ {
		date, turns := c.session(u, n)
		startedAt, err := time.ParseInLocation("3:04 pm on 2 January, 2006", date, time.Local)
		mustSucceed(u, err)
		s := transcripttest.New(u, u.home, fmt.Sprint(c.ID, "-D", n), "/gone/"+c.ID, startedAt)
		for _, turn := range turns {
			text := turn.Speaker + ": " + turn.Text + " " + turn.Caption
			if string(c.Parts["speaker_a"]) == strconv.Quote(turn.Speaker) {
				s.Asks(text)
			} else {
				s.Replies(text)
			}
		}
		s.Save()
	}
}

func readLoCoMo(t *testing.T) (conversations []conversation) {
	t.Helper()
	text, err := os.ReadFile(os.Getenv("LOCOMO"))
	if err != nil {
		skipLoudly(t, "LOCOMO does not name a JSON file of LoCoMo's conversations")
	}
	mustSucceed(t, json.Unmarshal(text, &conversations))
	return conversations
}

var sessionName = regexp.MustCompile(`D\d+`)

func TestRealHistoryOnLoCoMo(t *testing.T) {
	conversations := readLoCoMo(t)
	u := newUserAt(t, deadProxy)
	for _, c := range conversations {
		c.transcribe(u)
	}
	u.mustRun("sessions", "import", "--yes")

	var first, inFive, asked float64
	for _, c := range conversations {
		for _, q := range c.Questions {
			evidence := sessionName.FindAllString(strings.Join(q.Evidence, " "), -1)
			if q.Category == 5 || len(evidence) == 0 {
				continue
			}
			hits := query[api.HistoryFound](u, "sessions", "search", "--project", c.ID, "--limit", "5", q.Question).Hits
			isRight := func(hit api.HistoryHit) bool { return slices.Contains(evidence, sessionName.FindString(hit.Session)) }
			rank := slices.IndexFunc(hits, isRight)
			asked++
			if rank == 0 {
				first++
			}
			if rank >= 0 {
				inFive++
			}
		}
	}
	t.Logf("over %.0f questions, a right session is first for %.3f and among five for %.3f",
		asked, first/asked, inFive/asked)
	wantAtLeast(t, "the share that is first", first/asked, 0.74)
	wantAtLeast(t, "the share that is among five", inFive/asked, 0.93)
}

func rememberAll(p routeClient, conversations []conversation) (turnOf map[string]string) {
	turnOf = map[string]string{}
	for _, c := range conversations {
		maps.Copy(turnOf, c.remember(p))
	}
	return turnOf
}

func TestRealRecallByWordsOnLoCoMo(t *testing.T) {
	conversations := readLoCoMo(t)
	p := newUserAt(t, deadProxy).serve()
	turnOf := rememberAll(p, conversations)
	const severalTurns = 1
	ofSeveralTurns, _ := recall(p, conversations, turnOf, severalTurns)
	byWords, asked := recall(p, conversations, turnOf, answerable...)
	t.Logf("over %d questions, recall in the top 10 is %.3f, and %.3f for those that need several turns",
		asked, byWords, ofSeveralTurns)
	wantAtLeast(t, "recall by words", byWords, 0.77)
}

// answerable has the categories of the questions that a conversation answers.
var answerable = []int{1, 2, 3, 4}

func TestRealRecallWithVectorsOnLoCoMo(t *testing.T) {
	conversations := readLoCoMo(t)
	u := newUserAt(t, startOllama(t, realEmbedder))
	u.timeout = 20 * time.Minute
	p := u.serve()
	turnOf := rememberAll(p, conversations)
	byWords, asked := recall(p, conversations, turnOf, answerable...)
	u.mustRun("stop")
	u.env = append(u.env, "MIMIR_EMBED_MODEL="+realEmbedder)
	p = u.serve()
	u.awaitEmbedding()
	hybrid, _ := recall(p, conversations, turnOf, answerable...)
	t.Logf("over %d questions, recall in the top 10 is %.3f by words and %.3f with vectors", asked, byWords, hybrid)
	wantAtLeast(t, "recall with vectors", hybrid, 0.8)
	wantAtLeast(t, "what vectors add to recall by words", hybrid-byWords, 0.01)
}

var turnName = regexp.MustCompile(`D\d+:\d+`)

// recall returns the mean share of each question's evidence that is in the top ten hits, and the number of questions.
func recall(
	p routeClient, conversations []conversation, turnOf map[string]string, categories ...int,
) (mean float64, asked int) {
	for _, c := range conversations {
		for _, q := range c.Questions {
			evidence := turnName.FindAllString(strings.Join(q.Evidence, " "), -1)
			if !slices.Contains(categories, q.Category) || len(evidence) == 0 {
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

// dialogue is a sample of MemoryCode, by Cohere Labs. A query's versions are the places of its notes, oldest first.
type dialogue struct {
	Number  int `json:"dialogue"`
	Notes   []string
	Queries []struct {
		Query    string
		Versions []int
	}
}

func TestRealFreshnessOnMemoryCode(t *testing.T) {
	text, err := os.ReadFile(os.Getenv("MEMORYCODE"))
	if err != nil {
		skipLoudly(t, "MEMORYCODE does not name a JSON file of MemoryCode's dialogues")
	}
	var dialogues []dialogue
	mustSucceed(t, json.Unmarshal(text, &dialogues))
	p := newUserAt(t, deadProxy).serve()

	var current, outdated, asked float64
	for _, d := range dialogues {
		project := fmt.Sprint("dialogue-", d.Number)
		var ids []string
		for i, content := range d.Notes {
			note := map[string]string{
				"session_id": fmt.Sprint(project, "-", i), "project": project, "title": "Session", "content": content,
			}
			ids = append(ids, p.expect("POST /observations "+string(jsonval.Encode(note)), http.StatusCreated).at("id"))
		}
		for _, q := range d.Queries {
			hits := p.expect("GET /search?"+url.Values{"q": {q.Query}, "project": {project}}.Encode(), http.StatusOK)
			version := slices.Index(q.Versions, slices.Index(ids, hits.at("0.id")))
			asked++
			if version == len(q.Versions)-1 {
				current++
			} else if version >= 0 {
				outdated++
			}
		}
	}
	t.Logf("over %.0f queries, the current note is first for %.3f and an outdated one for %.3f",
		asked, current/asked, outdated/asked)
	wantAtLeast(t, "the share with the current note first", current/asked, 0.8)
	wantAtMost(t, "the share with an outdated note first", outdated/asked, 0.08)
}

// awaitEmbedding waits until every note has a vector.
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
		u := newUserAt(t, address)
		u.env = append(u.env, "MIMIR_PROVIDER="+provider, "MIMIR_EMBED_MODEL="+realEmbedder)
		u.timeout = 5 * time.Minute
		a := u.agent()
		for title, content := range map[string]string{
			"Sign-in": "Passwords get hashed using bcrypt.", "Lunch": "Our canteen closes early on Fridays.",
			"Deploys": "Releases ship through a canary cluster.",
			"Long":    strings.Repeat("1 2 3 4 5 6 7 8 9 ", 500), // more than the model reads
		} {
			a.callText("mem_save", `{"title":%q,"content":%q}`, title, content)
		}
		u.awaitEmbedding()
		const paraphrase = `{"query":"how are login credentials stored securely?"}`
		nodes := a.call("vector_search_nodes", paraphrase)
		wantAt(t, nodes, "results.0.title", "Sign-in")
		wantAt(t, nodes, "results.0.bm25Rank", "null")
		found := a.callText("mem_search", paraphrase)
		wantContains(t, found, "[1] #")
		wantContains(t, found, "bcrypt")
		wantAt(t, a.call("get_embedding_stats", `{}`), "total_nodes_with_embeddings", "4")
	}
}
