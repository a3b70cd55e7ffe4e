package likeness

import (
	"regexp"
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
)

var sentenceOrLine = regexp.MustCompile(`(?s).+?(?:[.!?][ \t]+|\n+|$)`)

// WhatIsMissing returns the sentences of a text that another text neither has nor contradicts, as they are written. A
// text with a block of code is returned whole if any of it is missing, since half a block is of no use.
func WhatIsMissing(text, other string) string {
	const mostCompared = 1000
	var known []comparedSentence
	for _, sentence := range sentenceOrLine.FindAllString(other, mostCompared) {
		known = append(known, newComparedSentence(sentence))
	}
	var missing strings.Builder
	for _, sentence := range sentenceOrLine.FindAllString(text, -1) {
		isThere := strings.Contains(other, strings.TrimSpace(sentence))
		if !isThere && !slices.ContainsFunc(known, newComparedSentence(sentence).isCoveredBy) {
			missing.WriteString(sentence)
		}
	}
	if missing.Len() > 0 && strings.Contains(text, "```") {
		return text
	}
	return strings.TrimSpace(missing.String())
}

type comparedSentence struct {
	text  string
	terms termSet
}

func newComparedSentence(text string) comparedSentence {
	terms := termSet{}
	for token := range words.Scan(text) {
		if !words.IsCommon(token.Folded) {
			terms[token.Term] = true
		}
	}
	return comparedSentence{text: text, terms: terms}
}

// isCoveredBy reports whether another sentence has all that this one says, or says otherwise about the same thing.
func (s comparedSentence) isCoveredBy(other comparedSentence) bool {
	shared := s.terms.sharedWith(other.terms)
	isAlike := shared >= minSharedTerms && 2*shared >= len(s.terms)
	return shared == len(s.terms) || (isAlike && Disagree(s.text, other.text))
}
