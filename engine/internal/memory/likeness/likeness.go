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

// sharedWith counts the terms that another set has too.
func (set termSet) sharedWith(other termSet) (shared int) {
	for term := range set {
		if other[term] {
			shared++
		}
	}
	return shared
}

// HoldsSeveralFacts reports whether a note is too long to be about one thing.
func (n Note) HoldsSeveralFacts() bool {
	const mostTermsOfOneFact = 60
	return len(n.termSet()) > mostTermsOfOneFact
}

// TouchesOn reports whether a note has more of another's body than one word, which could be just its subject.
func TouchesOn(n, other Note) bool {
	inBody := Note{Body: other.Body}.termSet()
	return inBody.sharedWith(n.termSet()) >= min(minSharedTerms, len(inBody))
}

// Similarity is above zero if two notes seem to be about the same fact, and 1 if they have the same words.
func Similarity(a, b Note) float64 {
	inA := a.termSet()
	inB := b.termSet()
	shared := inA.sharedWith(inB)
	// With no word weighed by its rarity, chance counts for more. The fewest shared terms must then be half of all.
	const unweighted = 0.85
	cosine := float64(shared) / math.Sqrt(float64(len(inA)*len(inB)))
	if shared < minSharedTerms || (shared == minSharedTerms && cosine < 0.5) {
		return 0
	}
	least := leastSimilarity(min(len(inA), len(inB))) / unweighted
	if cosine < least {
		return 0
	}
	similarity := cosine * sameThingShare(a, b) * sameTypeShare(a, b)
	if similarity < least {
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
