package search

import (
	"slices"
	"strings"

	"mimir/store"
)

// This file lends the reading of a question, and the making of excerpts, to the search of sessions' events.

// rankedBytes is how much of a text is read to see how the words of a question stand in it.
const rankedBytes = 2 << 10

// Query is a question, read as a search of notes reads it.
type Query struct {
	// Words may be changed, and given their weights, before the other methods are called.
	Words  []Word
	parsed query
}

// Word is one word of a Query.
type Word struct {
	Term string
	// Prefix, unless it is empty, starts the longer terms that match too.
	Prefix string
	Weight float64
}

// ParseQuery turns any text into a query. Of a long one it keeps the longest words, which tend to be the rarest.
func ParseQuery(text string) Query {
	q := Query{parsed: parse(text)}
	for _, w := range q.parsed.words {
		q.Words = append(q.Words, Word{Term: w.term, Prefix: w.prefix})
	}
	if len(q.Words) > maxWords {
		slices.SortStableFunc(q.Words, func(a, b Word) int { return len(b.Term) - len(a.Term) })
		q.Words = q.Words[:maxWords]
	}
	return q
}

// ShorterTerms returns the terms that the word may be stored as, if its ending is half typed.
func (w Word) ShorterTerms() []string {
	typed := word{term: w.Term, prefix: w.Prefix}
	return typed.shorterTerms()
}

// HasPhrase reports whether any words were quoted.
func (q Query) HasPhrase() bool { return len(q.parsed.phrases) > 0 }

func (q Query) weighted() query {
	weighted := q.parsed
	weighted.words = nil
	for _, w := range q.Words {
		weighted.words = append(weighted.words, word{term: w.Term, prefix: w.Prefix, weight: w.Weight})
	}
	return weighted
}

// Closeness returns what a text gains by having the query's phrases, and its words side by side. The text does not
// match if the query is only phrases and the text lacks one.
func (q Query) Closeness(text string) (bonus float64, matches bool) {
	if !q.HasPhrase() {
		text = text[:min(len(text), rankedBytes*min(len(q.parsed.pairs), 1))]
	}
	var terms store.Candidate
	terms.Body = joinTerms(termsOf(text, 0))
	return scorer{query: q.weighted()}.closeness(terms)
}

// BestSentence returns the most that the query's words in any one sentence of a text weigh. A question does not count.
func (q Query) BestSentence(text string) (best float64) {
	text = text[:min(len(text), rankedBytes)]
	var inSentence []int
	weight := 0.0
	sentenceEnd := -1
	for _, found := range q.weighted().matchesIn(text, 0) {
		if found.start > sentenceEnd {
			inSentence = nil
			weight = 0
			sentenceEnd = found.end + strings.IndexAny(text[found.end:]+"\n", ".!?\n")
		}
		if !slices.Contains(inSentence, found.word) && !strings.HasPrefix(text[sentenceEnd:], "?") {
			inSentence = append(inSentence, found.word)
			weight += q.Words[found.word].Weight
			best = max(best, weight)
		}
	}
	return best
}

// Excerpt returns the stretch of a text that best shows why it was found, and the words that matched as it spells them.
func (q Query) Excerpt(text string) (snippet string, matched []string) {
	weighted := q.weighted()
	matches := weighted.matchesIn(text, 0)
	return weighted.snippet(text, matches), appendMatched(nil, text, matches)
}
