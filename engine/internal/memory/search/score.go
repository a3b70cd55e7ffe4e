package search

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
	"mimir/store"
)

// The weights of BM25F, and of what is added to it.
const (
	saturation  = 1.2 // k1
	lengthShare = 0.5 // b
	titleWeight = 2.5
	// prefixWeight is what a longer word counts for, beside the word itself.
	prefixWeight = 0.5
	// alternativeWeight is what another form of the word, or another name of the same thing, counts for.
	alternativeWeight = 0.7
	// pairBonus and phraseBonus are shares of the weight of the words that stand together.
	pairBonus   = 0.15
	phraseBonus = 1.0
	pinBonus    = 0.1
	// testShare is what a test file keeps, since it repeats the words of the code that was asked about.
	testShare = 0.75
	// A part of a file gets partShare of the score of each of the file's next sharingParts best parts.
	partShare    = 0.1
	sharingParts = 3
)

// candidate is a slot that matches the question, by words or by meaning.
type candidate struct {
	store.Candidate
	// ownScore is from the slot's own text. The field score adds the shares from its neighbours.
	ownScore, score float64
	// wordScores has what each word of the query adds to ownScore. By meaning, the whole question is one word.
	wordScores []float64
}

// dropTerms frees the terms of a long candidate, once it has been scored. Those of a short one stay, to be compared.
func (c *candidate) dropTerms() {
	c.Title = startOfTerms(c.Title)
	c.Body = startOfTerms(c.Body)
}

func startOfTerms(terms string) string {
	const keptBytes = 4 << 10
	if len(terms) <= keptBytes {
		return terms
	}
	return strings.Clone(terms[:keptBytes])
}

// scorer scores records against one query.
type scorer struct {
	query
	everyWord     bool
	averageLength float64
}

// weightedCount counts a term's occurrences, for more in a title and for less in a long record.
func weightedCount(inTitle, inBody float64, words int, averageLength float64) float64 {
	return titleWeight*inTitle + inBody/(1-lengthShare+lengthShare*float64(words)/averageLength)
}

func saturated(count float64) float64 { return count * (saturation + 1) / (count + saturation) }

// inverseFrequency is BM25's inverse document frequency.
func inverseFrequency(matching, records int) float64 {
	return math.Log(1 + (float64(max(records, matching)-matching)+0.5)/(float64(matching)+0.5))
}

// score returns zero for a record that does not match. It also returns what each word adds to the score.
func (s scorer) score(e store.Candidate) (score float64, wordScores []float64) {
	wordScores = make([]float64, len(s.words))
	for i, w := range s.words {
		count := weightedCount(w.count(e.Title), w.count(e.Body), e.Words, s.averageLength)
		if count == 0 && s.everyWord && !w.extra {
			return 0, nil
		}
		wordScores[i] = w.weight * saturated(count)
		score += wordScores[i]
	}
	bonus, matches := s.closeness(e)
	if !matches {
		return 0, nil
	}
	score += bonus
	if e.Pinned {
		score *= 1 + pinBonus
	}
	if e.Kind == store.KindFile && s.weightOf("test") == 0 && isTest.MatchString(e.Title) {
		score *= testShare
	}
	return score, wordScores
}

// closeness returns what a record gains by its phrases and its pairs. It does not match if it lacks a phrase that it
// needs.
func (s scorer) closeness(e store.Candidate) (bonus float64, matches bool) {
	for _, phrase := range s.phrases {
		if hasPhrase(e, phrase) {
			bonus += phraseBonus * s.totalWeight()
		} else if s.onlyPhrases || s.everyWord {
			return 0, false
		}
	}
	for _, pair := range s.pairs {
		if hasPhrase(e, pair[0]+" "+pair[1]) {
			bonus += pairBonus * (s.weightOf(pair[0]) + s.weightOf(pair[1]))
		}
	}
	return bonus, true
}

var isTest = regexp.MustCompile(`\b(test|testdata)\b`)

func (s scorer) totalWeight() (total float64) {
	for _, w := range s.words {
		total += w.weight
	}
	return total
}

func (s scorer) weightOf(term string) float64 {
	if i := slices.IndexFunc(s.words, func(w word) bool { return w.term == term }); i >= 0 {
		return s.words[i].weight
	}
	return 0
}

func hasPhrase(e store.Candidate, terms string) bool {
	inTitle, _ := occurrences(e.Title, terms)
	inBody, _ := occurrences(e.Body, terms)
	return inTitle+inBody > 0
}

// count counts a word in space-separated terms. A longer term that starts with its prefix counts for less.
func (w *word) count(terms string) float64 {
	whole, longer := occurrences(terms, w.term)
	switch {
	case w.prefix == "":
		longer = 0
	case w.prefix != w.term:
		same, more := occurrences(terms, w.prefix)
		longer = same + more
	}
	return float64(whole) + prefixWeight*float64(longer) + alternativeWeight*float64(w.otherForms(terms, whole+longer))
}

// otherForms counts where space-separated terms have the word in another form. A word that matches as it was typed has
// the same forms, so those matches are taken off.
func (w *word) otherForms(terms string, asTyped int) (most int) {
	hasForms := words.HasForms(terms)
	for _, term := range w.alternatives.Terms {
		if hasForms || !words.HasForms(term) {
			whole, _ := occurrences(terms, term)
			most = max(most, whole)
		}
	}
	if hasForms && w.alternatives.TailPrefix != "" {
		whole, longer := occurrences(terms, w.alternatives.TailPrefix)
		most = max(most, whole+longer)
	}
	return max(most-asTyped, 0)
}

// occurrences counts where wanted is in space-separated terms: as whole terms, and as the start of a longer term.
func occurrences(terms, wanted string) (whole, longer int) {
	from := 0
	for {
		i := strings.Index(terms[from:], wanted)
		if i < 0 {
			return whole, longer
		}
		start := from + i
		end := start + len(wanted)
		switch {
		case start > 0 && terms[start-1] != ' ':
			// It is in the middle of a term.
		case end == len(terms) || terms[end] == ' ':
			whole++
		default:
			longer++
		}
		from = end
	}
}
