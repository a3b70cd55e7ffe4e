package search

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/internal/memory/words"
)

const (
	// MaxQueryBytes is how much of a query is read: half of it from the start, and half from the end.
	MaxQueryBytes = 64 << 10
	// maxWords is how many words rank the records. A longer query keeps its rarest.
	maxWords = 32
	// A word with at least minPrefixLetters also matches longer words that start with it. For the last word of the
	// query, which may still be being typed, minTypedPrefixLetters are enough.
	minPrefixLetters      = 4
	minTypedPrefixLetters = 2
)

// word is one word of a query.
type word struct {
	term   string
	prefix string  // longer terms that start with it match too, unless it is empty
	extra  bool    // it is the whole of a compound, whose parts are words of the query too
	weight float64 // its inverse document frequency, which roughScorer.gather sets

	written      string // as it was typed
	isQuoted     bool
	alternatives words.Alternatives
}

// query is what was typed, as terms. Nothing else of it reaches the index.
type query struct {
	words []word
	// phrases were quoted. If the query has nothing else they must match, and otherwise they only raise the score.
	phrases     []string
	onlyPhrases bool
	// pairs has each two words that were typed side by side.
	pairs [][2]string
}

var quoted = regexp.MustCompile(`(?:^|[\s(:,])(["“„«][^"“”„«»]+["”“»])`)

// parse turns any text into a query. Stop words are left out, unless the text has no other words.
func parse(text string) query {
	if len(text) > MaxQueryBytes {
		text = text[:MaxQueryBytes/2] + " " + text[len(text)-MaxQueryBytes/2:]
	}
	tokens := slices.Collect(words.Scan(text))
	quotes := findQuotes(text)

	q := query{phrases: quotes.phrases(text)}
	isUnquoted := func(t words.Token) bool { return !quotes.contain(t) }
	q.onlyPhrases = len(q.phrases) > 0 && !slices.ContainsFunc(tokens, isUnquoted)

	hasUncommonWord := slices.ContainsFunc(tokens, func(t words.Token) bool { return !words.IsCommon(t.Folded) })
	previous := ""
	seen := map[string]bool{}
	for _, t := range tokens {
		if (t.Extra && words.Unspaced(t.Term)) || (hasUncommonWord && words.IsCommon(t.Folded)) {
			continue
		}
		if !t.Extra {
			if previous != "" && len(q.pairs) < maxWords {
				q.pairs = append(q.pairs, [2]string{previous, t.Term})
			}
			previous = t.Term
		}
		if seen[t.Term] {
			continue
		}
		seen[t.Term] = true
		w := word{term: t.Term, extra: t.Extra, written: text[t.Start:t.End]}
		if isUnquoted(t) && matchesAsPrefix(t, t.End == len(text)) {
			w.prefix = t.Folded
		}
		w.isQuoted = !isUnquoted(t)
		q.words = append(q.words, w)
	}
	return q
}

// addAlternatives lets the words that were not quoted match in their other forms. That takes a stemmer of each
// language, so it waits until a long query has been shortened.
func (q query) addAlternatives() {
	for i, w := range q.words {
		if !w.isQuoted {
			q.words[i].alternatives = words.AlternativesOf(w.written, words.Token{Term: w.term, Extra: w.extra})
		}
	}
}

// quotedSpans has the bytes of each quoted stretch of a query.
type quotedSpans []struct{ start, end int }

func findQuotes(text string) quotedSpans {
	matches := quoted.FindAllStringSubmatchIndex(text, maxWords)
	spans := make(quotedSpans, len(matches))
	for i, m := range matches {
		spans[i].start = m[2]
		spans[i].end = m[3]
	}
	return spans
}

func (spans quotedSpans) contain(t words.Token) bool {
	for _, span := range spans {
		if span.start <= t.Start && t.End <= span.end {
			return true
		}
	}
	return false
}

// phrases returns the terms of each span that has any, joined with spaces.
func (spans quotedSpans) phrases(text string) (phrases []string) {
	for _, span := range spans {
		if terms, _ := termsOf(text[span.start:span.end], 0); len(terms) > 0 {
			phrases = append(phrases, strings.Join(terms, " "))
		}
	}
	return phrases
}

func matchesAsPrefix(t words.Token, beingTyped bool) bool {
	letters := utf8.RuneCountInString(t.Folded)
	if words.Unspaced(t.Term) {
		return letters == 1
	}
	return letters >= minPrefixLetters || (beingTyped && letters >= minTypedPrefixLetters)
}

// matches reports whether the word matches a word of a text, which has this term and these forms.
func (w *word) matches(term string, forms []string) bool {
	if term == w.term || (w.prefix != "" && strings.HasPrefix(term, w.prefix)) {
		return true
	}
	return w.isAlternative(term) || slices.ContainsFunc(forms, w.isAlternative)
}

func (w *word) isAlternative(term string) bool {
	tail := w.alternatives.TailPrefix
	return slices.Contains(w.alternatives.Terms, term) || (tail != "" && strings.HasPrefix(term, tail))
}

// shorterTerms returns the terms that a word may be stored as when its ending is half typed:
// "authenticati" is longer than the stem of "authentication", and "stagin" is on its way to "stage".
func (w *word) shorterTerms() (terms []string) {
	const longestEnding = 6
	letters := []rune(w.prefix)
	for n := len(letters) - 1; n >= max(minPrefixLetters, len(letters)-longestEnding); n-- {
		terms = append(terms, string(letters[:n]))
	}
	if len(letters) >= minPrefixLetters {
		terms = append(terms, words.Participle(w.prefix))
	}
	return terms
}
