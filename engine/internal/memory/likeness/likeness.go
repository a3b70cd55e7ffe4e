// Package likeness tells, with no model, which notes are about the same fact, and whether two such notes agree. Its
// answers are guesses. They order hits and suggest work to the operator, and never change a note.
//
// Two notes are alike by the cosine of their sets of terms. The notes that this gets wrong are mostly one setting of
// two different things, such as the log level of staging and that of production, and their titles give those away.
package likeness

import (
	"math"
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
)

const (
	// minSimilarity is the similarity from which two short notes are alike.
	minSimilarity = 0.255
	// Long notes share many words by chance. From shortTerms to longTerms, the least similarity rises to
	// minLongSimilarity.
	shortTerms        = 40
	longTerms         = 160
	minLongSimilarity = 0.6
	// Two notes keep siblingShare of their similarity if their titles name different things, and doubtfulShare if the
	// titles only hint at that, or if the notes have different types.
	siblingShare  = 0.4
	doubtfulShare = 0.78
	// untypedShare is what they keep if a type is not known.
	untypedShare = 0.93
	// minSharedTerms keeps two notes of a few words from being alike by one of them.
	minSharedTerms = 2
)

// Note is the terms of a note's title and of its body, as the search index stores them.
type Note struct {
	Title, Body string
	// Type is empty if its writer gave none, or if it is not known.
	Type string
}

// everyTerm yields the terms of the title and the body, with repeats.
func (n Note) everyTerm(yield func(string) bool) {
	for _, terms := range []string{n.Title, n.Body} {
		for term := range strings.SplitSeq(terms, " ") {
			if !yield(term) {
				return
			}
		}
	}
}

// isSubjectTerm reports whether a term says what a note is about.
func isSubjectTerm(term string) bool {
	return term != "" && words.IsWord(term) && !words.IsCommonTerm(term)
}

type termSet map[string]bool

func (n Note) termSet() termSet {
	set := termSet{}
	for term := range n.everyTerm {
		if isSubjectTerm(term) {
			set[term] = true
		}
	}
	return set
}

// Similarity is above zero if two notes seem to be about the same fact, and 1 if they have the same words.
func Similarity(a, b Note) float64 {
	inA := a.termSet()
	inB := b.termSet()
	shared := 0
	for term := range inA {
		if inB[term] {
			shared++
		}
	}
	// With no word weighed by its rarity, chance counts for more. The fewest shared terms must then be half of all.
	const unweighted = 0.85
	cosine := float64(shared) / math.Sqrt(float64(len(inA)*len(inB)))
	if shared < minSharedTerms || (shared == minSharedTerms && cosine < 0.5) {
		return 0
	}
	similarity := cosine * sameThingShare(a, b) * sameTypeShare(a, b)
	if unweighted*similarity < leastSimilarity(min(len(inA), len(inB))) {
		return 0
	}
	return similarity
}

// leastSimilarity returns the similarity from which two notes are alike, given the terms of the shorter one.
func leastSimilarity(terms int) float64 {
	length := float64(min(max(terms, shortTerms), longTerms)-shortTerms) / (longTerms - shortTerms)
	return minSimilarity + length*(minLongSimilarity-minSimilarity)
}

// sameThingShare returns the share of their cosine that two notes keep.
func sameThingShare(a, b Note) float64 {
	inA := a.termSet()
	inB := b.termSet()
	if areOfDifferentPlaces(inA, inB) || areOfDifferentPlaces(a.titleSet(), b.titleSet()) {
		return 0
	}
	first := titleOf(a, inB)
	second := titleOf(b, inA)
	switch {
	case len(first.ownAt) == 0 || len(second.ownAt) == 0: // one note has all that the other's title names
		return 1
	case areSiblingTitles(first, second):
		return siblingShare
	case first.startsWithOwnTerm() && second.startsWithOwnTerm():
		return doubtfulShare
	case areLabels(first, second) && first.terms[0] == second.terms[0]: // two properties of one thing
		return doubtfulShare
	}
	return 1
}

// sameTypeShare sets the account of a fix apart from the setting that it mentions.
func sameTypeShare(a, b Note) float64 {
	switch {
	case a.Type == "" || b.Type == "":
		return untypedShare
	case a.Type != b.Type:
		return doubtfulShare
	}
	return 1
}

func (n Note) titleSet() termSet { return Note{Title: n.Title}.termSet() }

// AreOfDifferentThings reports that two notes, however alike, name different environments or different subjects.
func AreOfDifferentThings(a, b Note) bool { return sameThingShare(a, b) <= siblingShare }

// MayBeOfDifferentThings is AreOfDifferentThings for titles that only hint at that.
func MayBeOfDifferentThings(a, b Note) bool { return sameThingShare(a, b) < 1 }

// HaveOwnTitles reports that the title of each note has a word which the other note lacks.
func HaveOwnTitles(a, b Note) bool {
	return len(titleOf(a, b.termSet()).ownAt) > 0 && len(titleOf(b, a.termSet()).ownAt) > 0
}

// places has groups of places that exclude each other. Each place has the terms of its names.
var places = [][][]string{
	{{"product", "prod"}, {"stage"}, {"develop", "dev", "local"}},
	{{"android"}, {"io"}},
	{{"linux"}, {"maco"}, {"window"}},
}

// areOfDifferentPlaces reports that both notes name places of one group, and no place is in both.
func areOfDifferentPlaces(a, b termSet) bool {
	return slices.ContainsFunc(places, func(group [][]string) bool {
		inA := a.placesIn(group)
		inB := b.placesIn(group)
		return inA != 0 && inB != 0 && inA&inB == 0
	})
}

// placesIn returns a bit for each place of a group that the terms name.
func (set termSet) placesIn(group [][]string) (bits int) {
	for i, names := range group {
		if slices.ContainsFunc(names, func(name string) bool { return set[name] }) {
			bits |= 1 << i
		}
	}
	return bits
}

// title is the words of a title in order, without its numbers, as they compare with another note.
type title struct {
	terms []string
	// ownAt has the places of the terms that the other note lacks.
	ownAt []int
}

func titleOf(n Note, other termSet) (t title) {
	ordered, _, _ := strings.Cut(n.Title, words.ExtrasMark)
	for term := range strings.FieldsSeq(ordered) {
		if term[0] <= '9' {
			continue
		}
		if isSubjectTerm(term) && !other.hasFormOf(term) {
			t.ownAt = append(t.ownAt, len(t.terms))
		}
		t.terms = append(t.terms, term)
	}
	return t
}

// hasFormOf reports whether the set has a term, or one that only continues it or is continued by it.
func (set termSet) hasFormOf(term string) bool {
	const shortestStart = 4
	if set[term] {
		return true
	}
	for other := range set {
		shared := min(len(other), len(term))
		if shared >= shortestStart && other[:shared] == term[:shared] {
			return true
		}
	}
	return false
}

// areSiblingTitles reports that two titles name one property of two things, as "Cart pod memory" and "Search pod
// memory" do, or "Memory for carts" and "Memory for search". Each thing must be missing from the other note.
func areSiblingTitles(a, b title) bool {
	if areLabels(a, b) && a.terms[len(a.terms)-1] == b.terms[len(b.terms)-1] {
		return true
	}
	preposition := slices.Index(a.terms, "for")
	return preposition > 0 && len(b.terms) > preposition && slices.Equal(a.terms[:preposition+1], b.terms[:preposition+1])
}

// areLabels reports that neither title is a statement. "Use Redis for sessions" and "Use Memcached for sessions" are
// statements, and about one thing.
func areLabels(a, b title) bool {
	return !slices.ContainsFunc(slices.Concat(a.terms, b.terms), words.IsCommonTerm)
}

func (t title) startsWithOwnTerm() bool {
	return t.ownAt[0] == slices.IndexFunc(t.terms, isSubjectTerm)
}
