package search

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/store"
)

// The weights of BM25F, and of what is added to it.
const (
	saturation  = 1.2 // k1
	lengthShare = 0.5 // b
	titleWeight = 2.5
	// prefixWeight is what a longer word counts for, beside the word itself.
	prefixWeight = 0.5
	// pairBonus and phraseBonus are shares of the weight of the words that stand together.
	pairBonus   = 0.15
	phraseBonus = 1.0
	pinBonus    = 0.1
	// testShare is what a test file keeps, since it repeats the words of the code that was asked about.
	testShare = 0.75
	// partShare is what a part of a file gets of each of its next few.
	partShare, sharingParts = 0.1, 3
)

// What is said in one sitting is about one thing, and an answer seldom repeats
// its question. So a record gets a share of the scores of those beside it.
var neighbourShares = []float64{0.35, 0.2}

// sitting is how far apart in time two records may be, and still be neighbours.
const sitting = time.Hour

type entrant struct {
	store.Entrant
	own, score float64
	fit        float64 // of its title to the subjects, if it was found by meaning
}

// scorer scores records against one query.
type scorer struct {
	query
	everyWord   bool
	usualLength float64
}

// weighed counts a term's occurrences, for more in a title and for less in a long record.
func weighed(inTitle, inBody float64, words int, usualLength float64) float64 {
	return titleWeight*inTitle + inBody/(1-lengthShare+lengthShare*float64(words)/usualLength)
}

func saturated(count float64) float64 { return count * (saturation + 1) / (count + saturation) }

// rarity is BM25's inverse document frequency.
func rarity(holders, records int) float64 {
	return math.Log(1 + (float64(max(records, holders)-holders)+0.5)/(float64(holders)+0.5))
}

// score returns zero for a record that does not match.
func (s scorer) score(e store.Entrant) (score float64) {
	total := 0.0
	for _, w := range s.words {
		count := weighed(w.count(e.Title), w.count(e.Body), e.Words, s.usualLength)
		if count == 0 && s.everyWord && !w.extra {
			return 0
		}
		score += w.weight * saturated(count)
		total += w.weight
	}
	for _, phrase := range s.phrases {
		if holds(e, phrase) {
			score += phraseBonus * total
		} else if s.onlyPhrases || s.everyWord {
			return 0
		}
	}
	for _, pair := range s.pairs {
		if holds(e, pair[0]+" "+pair[1]) {
			score += pairBonus * (s.weightOf(pair[0]) + s.weightOf(pair[1]))
		}
	}
	if e.Pinned {
		score *= 1 + pinBonus
	}
	if e.Kind == store.KindFile && s.weightOf("test") == 0 && isTest.MatchString(e.Title) {
		score *= testShare
	}
	return score
}

var isTest = regexp.MustCompile(`\b(test|testdata)\b`)

func (s scorer) weightOf(term string) float64 {
	if i := slices.IndexFunc(s.words, func(w word) bool { return w.term == term }); i >= 0 {
		return s.words[i].weight
	}
	return 0
}

func holds(e store.Entrant, terms string) bool {
	inTitle, _ := occurrences(e.Title, terms)
	inBody, _ := occurrences(e.Body, terms)
	return inTitle+inBody > 0
}

func (w word) count(terms string) float64 {
	whole, longer := occurrences(terms, w.term)
	switch {
	case w.prefix == "":
		longer = 0
	case w.prefix != w.term:
		same, more := occurrences(terms, w.prefix)
		longer = same + more
	}
	return float64(whole) + prefixWeight*float64(longer)
}

// occurrences counts where terms has wanted as it is, and as the start of a longer term.
func occurrences(terms, wanted string) (whole, longer int) {
	for from := 0; ; {
		i := strings.Index(terms[from:], wanted)
		if i < 0 {
			return whole, longer
		}
		start := from + i
		switch from = start + len(wanted); {
		case start > 0 && terms[start-1] != ' ':
		case from == len(terms) || terms[from] == ' ':
			whole++
		default:
			longer++
		}
	}
}

// share sets each entrant's score from its own and its neighbours'. Only a record
// that matches is an entrant, so none is found for what only others say.
func share(entrants []entrant) {
	type place struct {
		session  string
		kind     store.RecordKind
		position int
	}
	at := make(map[place]*entrant, len(entrants))
	for i, e := range entrants {
		if e.Kind != store.KindFile { // whose order is only that of a scan
			at[place{e.Session, e.Kind, e.Position}] = &entrants[i]
		}
	}
	for i := range entrants {
		e := &entrants[i]
		e.score = e.own
		for step, part := range neighbourShares {
			for _, position := range []int{e.Position - step - 1, e.Position + step + 1} {
				if near := at[place{e.Session, e.Kind, position}]; near != nil && near.CreatedAt.Sub(e.CreatedAt).Abs() <= sitting {
					e.score += part * near.own
				}
			}
		}
	}
}

// shareWithinFiles is share for the parts of files. One that matches in several places is about that.
func shareWithinFiles(entrants []entrant) {
	slices.SortFunc(entrants, func(a, b entrant) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.own, a.own)) })
	for i := range entrants {
		e := &entrants[i]
		e.score = e.own
		for _, next := range entrants[i+1 : min(i+1+sharingParts, len(entrants))] {
			if next.ID == e.ID {
				e.score += partShare * next.own
			}
		}
	}
}
