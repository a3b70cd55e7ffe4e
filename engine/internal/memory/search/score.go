package search

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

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

// neighbourShares is the share that a record gets of the scores of the records one and two places from it in its
// session. Records made close together are about one thing, and an answer seldom repeats the words of its question.
var neighbourShares = []float64{0.35, 0.2}

// neighbourWindow is how far apart in time two records may be, and still be neighbours.
const neighbourWindow = time.Hour

// candidate is a slot that matches the question, by words or by meaning.
type candidate struct {
	store.Candidate
	// ownScore is from the slot's own text. The field score adds the shares from its neighbours.
	ownScore, score float64
	// subjectFit is how well the title fits the question's subjects. It is set only for a match by meaning.
	subjectFit float64
}

// dropTerms frees a candidate's terms, once it has been scored.
func (c *candidate) dropTerms() {
	c.Title = ""
	c.Body = ""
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

// score returns zero for a record that does not match.
func (s scorer) score(e store.Candidate) (score float64) {
	for _, w := range s.words {
		count := weightedCount(w.count(e.Title), w.count(e.Body), e.Words, s.averageLength)
		if count == 0 && s.everyWord && !w.extra {
			return 0
		}
		score += w.weight * saturated(count)
	}
	bonus, matches := s.closeness(e)
	if !matches {
		return 0
	}
	score += bonus
	if e.Pinned {
		score *= 1 + pinBonus
	}
	if e.Kind == store.KindFile && s.weightOf("test") == 0 && isTest.MatchString(e.Title) {
		score *= testShare
	}
	return score
}

// closeness returns what a record gains by its phrases and its pairs. It does not match if it lacks a phrase that it
// needs.
func (s scorer) closeness(e store.Candidate) (bonus float64, matches bool) {
	total := 0.0
	for _, w := range s.words {
		total += w.weight
	}
	for _, phrase := range s.phrases {
		if hasPhrase(e, phrase) {
			bonus += phraseBonus * total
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
func (w word) count(terms string) float64 {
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
func (w word) otherForms(terms string, asTyped int) (most int) {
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

// addNeighbourScores sets each candidate's score from its own and its neighbours'. Only a record that matches is a
// candidate, so no record is found for what only its neighbours say.
func addNeighbourScores(candidates []candidate) {
	type sessionPosition struct {
		session  string
		kind     store.RecordKind
		position int
	}
	byPosition := make(map[sessionPosition]*candidate, len(candidates))
	for i, c := range candidates {
		if c.Kind != store.KindFile { // the order of files is only that of a scan
			byPosition[sessionPosition{session: c.Session, kind: c.Kind, position: c.Position}] = &candidates[i]
		}
	}
	for i := range candidates {
		c := &candidates[i]
		c.score = c.ownScore
		for step, weight := range neighbourShares {
			for _, position := range []int{c.Position - step - 1, c.Position + step + 1} {
				neighbour := byPosition[sessionPosition{session: c.Session, kind: c.Kind, position: position}]
				if neighbour != nil && neighbour.CreatedAt.Sub(c.CreatedAt).Abs() <= neighbourWindow {
					c.score += weight * neighbour.ownScore
				}
			}
		}
	}
}

// addSiblingPartScores is addNeighbourScores for the parts of files. A file that matches in several places is more
// likely to be about the question.
func addSiblingPartScores(candidates []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.ownScore, a.ownScore))
	})
	for i := range candidates {
		c := &candidates[i]
		c.score = c.ownScore
		for _, next := range candidates[i+1 : min(i+1+sharingParts, len(candidates))] {
			if next.ID == c.ID {
				c.score += partShare * next.ownScore
			}
		}
	}
}
