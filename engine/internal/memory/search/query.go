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
	// A word matches the longer ones that it starts from this many letters on,
	// or from typedPrefix while it is being typed.
	shortestPrefix = 4
	typedPrefix    = 2
)

// word is one thing that a query asks for.
type word struct {
	term   string
	prefix string // of the longer terms that count too, if any do
	extra  bool   // the whole of a compound, whose parts are words too
	weight float64
}

// query is what was typed, as terms. Nothing else of it reaches the index.
type query struct {
	words []word
	// phrases were quoted. Alone they must match, and beside other words they only rank.
	phrases     []string
	onlyPhrases bool
	// pairs is each two words that were typed side by side.
	pairs [][2]string
}

var quoted = regexp.MustCompile(`(?:^|[\s(:,])(["“„«][^"“”„«»]+["”“»])`)

func parse(text string) (q query) {
	if len(text) > MaxQueryBytes {
		text = text[:MaxQueryBytes/2] + " " + text[len(text)-MaxQueryBytes/2:]
	}
	spans := quoted.FindAllStringSubmatchIndex(text, maxWords)
	tokens := slices.Collect(words.Scan(text))
	inQuotes := func(t words.Token) bool {
		return slices.ContainsFunc(spans, func(span []int) bool { return span[2] <= t.Start && t.End <= span[3] })
	}
	for _, span := range spans {
		if terms, _ := termsOf(text[span[2]:span[3]]); len(terms) > 0 {
			q.phrases = append(q.phrases, strings.Join(terms, " "))
		}
	}
	q.onlyPhrases = len(q.phrases) > 0 && !slices.ContainsFunc(tokens, func(t words.Token) bool { return !inQuotes(t) })

	telling := slices.ContainsFunc(tokens, func(t words.Token) bool { return !words.IsCommon(t.Folded) })
	previous := ""
	seen := map[string]bool{}
	for _, t := range tokens {
		if t.Extra && words.Unspaced(t.Term) || telling && words.IsCommon(t.Folded) {
			continue
		}
		if !t.Extra {
			if previous != "" && len(q.pairs) < maxWords {
				q.pairs = append(q.pairs, [2]string{previous, t.Term})
			}
			previous = t.Term
		}
		w := word{term: t.Term, extra: t.Extra}
		if !inQuotes(t) && startsOthers(t, t.End == len(text)) {
			w.prefix = t.Folded
		}
		if !seen[w.term] {
			seen[w.term] = true
			q.words = append(q.words, w)
		}
	}
	return q
}

func startsOthers(t words.Token, beingTyped bool) bool {
	letters := utf8.RuneCountInString(t.Folded)
	if words.Unspaced(t.Term) {
		return letters == 1
	}
	return letters >= shortestPrefix || beingTyped && letters >= typedPrefix
}

func (w word) matches(term string) bool {
	return term == w.term || w.prefix != "" && strings.HasPrefix(term, w.prefix)
}

// shorter yields what a word may be stored as when its ending is half typed:
// "authenticati" is longer than the stem of "authentication", and "stagin" is on its way to "stage".
func (w word) shorter() (terms []string) {
	const longestEnding = 6
	letters := []rune(w.prefix)
	for n := len(letters) - 1; n >= max(shortestPrefix, len(letters)-longestEnding); n-- {
		terms = append(terms, string(letters[:n]))
	}
	if len(letters) >= shortestPrefix {
		terms = append(terms, words.Participle(w.prefix))
	}
	return terms
}
