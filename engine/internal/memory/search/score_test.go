package search

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/store"
)

// scoreOf scores a record against a query whose words are all equally rare.
func scoreOf(text string, everyWord bool, r store.Record) float64 {
	s := scorer{query: parse(text), everyWord: everyWord, averageLength: 10}
	for i := range s.words {
		s.words[i].weight = 1
	}
	terms := Index(r).Parts[0]
	var e store.Candidate
	e.Kind = r.Kind
	e.Pinned = r.Pinned
	e.Title = terms.Title
	e.Body = terms.Body
	e.Words = terms.Words
	score, _ := s.score(e)
	return score
}

func note(content string) store.Record { return store.Record{Kind: store.KindNote, Content: content} }

func TestScoringOrder(t *testing.T) {
	file := func(path string) store.Record {
		return store.Record{Kind: store.KindFile, Title: path, Content: "token"}
	}
	for _, c := range []struct {
		name, query   string
		better, worse store.Record
	}{
		{"more of the words", "token lock", note("lock big token"), note("token token token")},
		{"in the title", "token", store.Record{Title: "token", Content: "x"}, store.Record{Title: "x", Content: "token"}},
		{"shorter", "token", note("token"), note("token" + strings.Repeat(" x", 50))},
		{"the word itself", "auth", note("auth"), note("author")},
		{"side by side", "rate limit", note("rate limit x"), note("limit x rate")},
		{"a phrase beside a word", `"the token" lock`, note("the token lock"), note("token lock the")},
		{"pinned", "token", store.Record{Content: "token", Pinned: true}, note("token")},
		{"not a test file", "token", file("a/main.go"), file("a/test.go")},
	} {
		better := scoreOf(c.query, false, c.better)
		worse := scoreOf(c.query, false, c.worse)
		if worse <= 0 {
			t.Errorf("%s: the worse record got %v, want a match", c.name, worse)
		}
		if better <= worse {
			t.Errorf("%s: the better record got %v, want more than %v", c.name, better, worse)
		}
	}
}

func TestWhatMatches(t *testing.T) {
	for _, c := range []struct {
		name, query, content string
		everyWord, want      bool
	}{
		{name: "any word", query: "token lock", content: "token", want: true},
		{name: "another form", query: "locking", content: "locks", want: true},
		{name: "the middle of a word", query: "lock", content: "block"},
		{name: "every word", query: "token lock", content: "token", everyWord: true},
		{name: "a compound's parts", query: "dbLock", content: "db lock", everyWord: true, want: true},
		{name: "a lone phrase out of order", query: `"rate limit"`, content: "limit rate"},
	} {
		if got := scoreOf(c.query, c.everyWord, note(c.content)) > 0; got != c.want {
			t.Errorf("%s: got a match %v, want %v", c.name, got, c.want)
		}
	}
}

func newCandidate(id int64, score float64) candidate {
	c := candidate{ownScore: score, score: score}
	c.ID = id
	c.Kind = store.KindNote
	c.Position = 10 * int(id) // too far apart to be neighbours
	return c
}

func TestNeighboursShareTheirScores(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*candidate)
		want   float64
	}{
		{"next", func(*candidate) {}, 1 + neighbourShares[0]},
		{"next but one", func(n *candidate) { n.Position++ }, 1 + neighbourShares[1]},
		{"further", func(n *candidate) { n.Position += 2 }, 1},
		{"in another session", func(n *candidate) { n.Session = "other" }, 1},
		{"much later", func(n *candidate) { n.CreatedAt = n.CreatedAt.Add(2 * time.Hour) }, 1},
	} {
		candidates := []candidate{newCandidate(1, 1), newCandidate(2, 1)}
		candidates[1].Position = candidates[0].Position + 1
		c.change(&candidates[1])
		addNeighbourScores(candidates)
		if got := candidates[0].score; got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestFusionOrder(t *testing.T) {
	for _, c := range []struct {
		name         string
		fusion       Fusion
		wordCoverage float64
		want         []int64
	}{
		{"words lead if a record has the whole question", Fusion{}, 1, []int64{1, 2, 3}},
		{"meaning leads if no record has much of it", Fusion{}, 0.2, []int64{2, 1, 3}},
		{"low scores are dropped", Fusion{MinScore: 0.9}, 1, []int64{1, 2}},
		{"by rank, mostly words", Fusion{ByRank: true, Words: 9, Vectors: 1}, 1, []int64{1, 2, 3}},
		{"by rank, mostly vectors", Fusion{ByRank: true, Words: 1, Vectors: 9}, 1, []int64{2, 3, 1}},
	} {
		byWords := []candidate{newCandidate(2, 5), newCandidate(1, 10), newCandidate(1, 9)}
		byMeaning := []candidate{newCandidate(3, 0.5), newCandidate(2, 0.9)}
		var got []int64
		found := rankings{byWords: byWords, byMeaning: byMeaning, wordCoverage: c.wordCoverage}
		for _, r := range c.fusion.fuse(found, QuestionVector{MinCosine: DefaultMinCosine}) {
			got = append(got, r.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
