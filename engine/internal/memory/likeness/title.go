package likeness

import (
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
)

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

// IsOneASpecialCase reports that the title of one note is a narrower form of the other's, as "Staff booking horizon"
// and "Booking horizon for staff" are of "Booking horizon". Both notes can then be true.
func IsOneASpecialCase(a, b Note) bool {
	first := titleOf(a, b.termSet())
	second := titleOf(b, a.termSet())
	return (first.narrows(second) && first.isBorneOutBy(a, b)) || (second.narrows(first) && second.isBorneOutBy(b, a))
}

// isBorneOutBy reports whether a note's body is of a special case, as its title seems to be. The body then has the
// title's own word, or says more than another value. "Git default branch: the default branch is main" does neither.
func (t title) isBorneOutBy(n, general Note) bool {
	inBody := Note{Body: n.Body}.termSet()
	if slices.ContainsFunc(t.ownAt, func(at int) bool { return inBody[t.terms[at]] }) {
		return true
	}
	inGeneral := general.termSet()
	ownWords := 0
	for term := range inBody {
		if isNumber := term[0] <= '9'; !isNumber && !inGeneral[term] {
			ownWords++
		}
	}
	return ownWords > 1
}

// revisionTerms make a title a later form of another, and no narrower one.
var revisionTerms = setOfWords(`new updat current latest revis correct final old`)

func (t title) narrows(general title) bool {
	isQualifier := func(at int) bool { return !revisionTerms[t.terms[at]] }
	if len(general.terms) < 2 || !slices.ContainsFunc(t.ownAt, isQualifier) {
		return false
	}
	if areLabels(t, general) {
		return t.terms[len(t.terms)-1] == general.terms[len(general.terms)-1]
	}
	preposition := slices.Index(t.terms, "for")
	return preposition > 0 && slices.Equal(t.terms[:preposition], general.terms)
}
