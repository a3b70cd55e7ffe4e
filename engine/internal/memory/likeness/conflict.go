package likeness

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file compares what two notes say. Its wording is English. In other languages only values are compared.

// readBytes is how much of each text is compared.
const readBytes = 4 << 10

func start(text string) string { return text[:min(len(text), readBytes)] }

var (
	negation = regexp.MustCompile(`(?i)\b(?:not|never|no|cannot|disabled|forbidden)\b|n['’]t\b`)
	// A value has a digit, and may be a name such as eu-west-1.
	value = regexp.MustCompile(`[\pL\d]*(?:[\pL\d]+[-_.:])*\d+(?:[-_.:]?[\pL\d]+)*`)
)

// changeWords has the words, and the pairs of words, that tell of a change.
var changeWords = func() map[string]bool {
	set := map[string]bool{}
	for phrase := range strings.FieldsSeq(`
		no_longer any_more anymore instead_of went_from turned_off previous previously formerly moved switched changed
		migrated ported replaced raised lowered increased reduced decreased bumped upgraded downgraded renamed retired
		dropped removed reverted deprecated extended shortened lifted`) {
		set[phrase] = true
	}
	return set
}()

// TellsOfChange reports whether a text says that something has changed.
func TellsOfChange(text string) bool {
	previous := ""
	for _, word := range wordsIn(text) {
		if changeWords[word] || changeWords[previous+"_"+word] {
			return true
		}
		previous = word
	}
	return false
}

// MayTellOfChange is TellsOfChange for a text that other signs point to as well. "Now" also ends most accounts of a
// fix, so alone it is no sign of a change.
func MayTellOfChange(text string) bool {
	return TellsOfChange(text) || slices.Contains(wordsIn(text), "now")
}

func withoutIdioms(text string) string { return strings.ReplaceAll(start(text), "no matter", "") }

func valuesIn(text string) []string { return value.FindAllString(strings.ToLower(start(text)), -1) }

// without returns the items of a list that another list lacks.
func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// Disagree reports whether the texts of two notes that are alike seem to say different things.
func Disagree(older, newer string) bool {
	olderValues := valuesIn(older)
	newerValues := valuesIn(newer)
	lostValue := len(without(olderValues, newerValues)) > 0
	gainedValue := len(without(newerValues, olderValues)) > 0
	announcesChange := MayTellOfChange(newer) && !MayTellOfChange(older)
	oneIsNegated := negation.MatchString(withoutIdioms(older)) != negation.MatchString(withoutIdioms(newer))

	olderWords := wordsIn(older)
	newerWords := wordsIn(newer)
	lost := without(olderWords, newerWords)
	gained := without(newerWords, olderWords)
	swapsName := slices.ContainsFunc(lost, isNameIn(older)) && slices.ContainsFunc(gained, isNameIn(newer))
	keepsWording := 4*len(lost) <= len(olderWords)
	return (lostValue && gainedValue) || announcesChange || swapsName || (oneIsNegated && keepsWording)
}

func wordsIn(text string) []string {
	return strings.FieldsFunc(strings.ToLower(start(text)), func(r rune) bool { return !unicode.IsLetter(r) })
}

// isNameIn returns the test for the words that a text writes with a capital within a sentence.
func isNameIn(text string) func(word string) bool {
	var names []string
	for _, match := range capitalised.FindAllStringSubmatch(start(text), -1) {
		names = append(names, strings.ToLower(match[1]))
	}
	return func(word string) bool { return slices.Contains(names, word) }
}

var capitalised = regexp.MustCompile(`[\p{Ll},] (\p{Lu}\pL+)`)

// MovesValue reports whether a newer note says that the subject of an older note's title has another value now. Such a
// note may have few other words of the older one. Each note is given as its text and as its terms.
func MovesValue(olderText, newerText string, older, newer Note) bool {
	inNewer := newer.termSet()
	sharesSubject := false
	for term := range older.titleSet() {
		sharesSubject = sharesSubject || (inNewer[term] && term[0] > '9')
	}
	return sharesSubject && MayTellOfChange(newerText) && GivesAnotherValue(olderText, newerText) &&
		!AreOfDifferentThings(older, newer)
}

// GivesAnotherValue reports whether a newer text has, in place of a value of an older text, another of the same form:
// eu-west-1 for us-east-1. A number or a code such as v2 is too common a form to count.
func GivesAnotherValue(older, newer string) bool {
	olderValues := valuesIn(older)
	for _, gained := range without(valuesIn(newer), olderValues) {
		form := formOf(gained)
		if len(form) > len("9.9") && slices.ContainsFunc(olderValues, func(v string) bool { return formOf(v) == form }) {
			return true
		}
	}
	return false
}

// formOf writes each run of letters as "a", and each run of digits as "9".
func formOf(value string) string {
	form := []rune(value)
	for i, r := range form {
		if unicode.IsDigit(r) {
			form[i] = '9'
		} else if unicode.IsLetter(r) {
			form[i] = 'a'
		}
	}
	return string(slices.Compact(form))
}
