package likeness

import (
	"regexp"
	"strings"

	"mimir/engine/internal/memory/words"
)

var sentenceOrLine = regexp.MustCompile(`(?s).+?(?:[.!?][ \t]+|\n+|$)`)

// WhatIsMissing returns the sentences of a text that say something which another text lacks, as they are written. A
// text with a block of code is returned whole if any of it is missing, since half a block is of no use.
func WhatIsMissing(text, other string) string {
	var known []termSet
	for _, sentence := range sentenceOrLine.FindAllString(other, -1) {
		known = append(known, termsOfSentence(sentence))
	}
	var missing strings.Builder
	for _, sentence := range sentenceOrLine.FindAllString(text, -1) {
		if !strings.Contains(other, strings.TrimSpace(sentence)) && !isSaidIn(termsOfSentence(sentence), known) {
			missing.WriteString(sentence)
		}
	}
	if missing.Len() > 0 && strings.Contains(text, "```") {
		return text
	}
	return strings.TrimSpace(missing.String())
}

// negationTerm stands for any negation, which stop words would otherwise hide.
const negationTerm = "!"

func termsOfSentence(sentence string) termSet {
	set := termSet{}
	for token := range words.Scan(sentence) {
		if !words.IsCommon(token.Folded) {
			set[token.Term] = true
		}
	}
	if negation.MatchString(sentence) {
		set[negationTerm] = true
	}
	return set
}

// isSaidIn reports whether one of some sentences has all the terms of another, and denies no more than it does.
func isSaidIn(terms termSet, sentences []termSet) bool {
	const mostCompared = 1000
	for _, sentence := range sentences[:min(len(sentences), mostCompared)] {
		hasAll := sentence[negationTerm] == terms[negationTerm]
		for term := range terms {
			hasAll = hasAll && sentence[term]
		}
		if hasAll {
			return true
		}
	}
	return false
}
