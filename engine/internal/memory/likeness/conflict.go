package likeness

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mimir/engine/internal/memory/words"
)

// This file compares what two notes say. Its wording is English. In other languages only values and names are compared.

// readBytes is how much of each text is compared.
const readBytes = 4 << 10

func start(text string) string { return text[:min(len(text), readBytes)] }

var (
	negation = regexp.MustCompile(`(?i)\b(?:not|never|no|cannot|disabled|forbidden)\b|n['’]t\b`)
	// A value has a digit, and may be a name such as eu-west-1.
	value = regexp.MustCompile(`[\pL\d]*(?:[\pL\d]+[-_.:])*\d+(?:[-_.:]?[\pL\d]+)*`)
)

func isNegated(text string) bool {
	return negation.MatchString(strings.ReplaceAll(start(text), "no matter", ""))
}

// hasNegatedTitle reports whether a text has several lines, of which the first says what is not so.
func hasNegatedTitle(text string) bool {
	title, _, hasBody := strings.Cut(text, "\n")
	return hasBody && isNegated(title)
}

func valuesIn(text string) []string {
	if !strings.ContainsAny(start(text), "0123456789") { // which is far quicker to tell than with the expression
		return nil
	}
	return value.FindAllString(strings.ToLower(start(text)), -1)
}

// without returns the items of a list that another list lacks.
func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// Disagree reports whether the texts of two notes that are alike seem to say different things.
func Disagree(older, newer string) bool {
	announcesChange := MayTellOfChange(newer) && !MayTellOfChange(older)
	oneIsNegated := isNegated(older) != isNegated(newer)

	olderWords := wordsIn(older)
	newerWords := wordsIn(newer)
	lost := without(olderWords, newerWords)
	keepsWording := 4*len(lost) <= len(olderWords)
	contradicts := oneIsNegated && (keepsWording || hasNegatedTitle(older) || hasNegatedTitle(newer))
	return ChangesValue(older, newer) || announcesChange || contradicts ||
		swapsOneWord(olderWords, newerWords) || reversesDirection(olderWords, newerWords)
}

// ChangesValue reports whether each of two texts has a value that the other lacks, or each has a name that it lacks.
func ChangesValue(older, newer string) bool {
	eachHasItsOwn := func(a, b []string) bool { return len(without(a, b)) > 0 && len(without(b, a)) > 0 }
	if eachHasItsOwn(valuesIn(older), valuesIn(newer)) {
		return true
	}
	olderWords := wordsIn(older)
	newerWords := wordsIn(newer)
	return slices.ContainsFunc(without(olderWords, newerWords), isNameIn(older)) &&
		slices.ContainsFunc(without(newerWords, olderWords), isNameIn(newer))
}

// swapsOneWord reports whether two texts differ only in one word for another, as "tabs" for "spaces" or "off" for "on".
func swapsOneWord(older, newer []string) bool {
	isStopWord := func(word string) bool { return word != "on" && words.IsCommon(word) }
	lost := slices.Compact(slices.DeleteFunc(without(older, newer), isStopWord))
	gained := slices.Compact(slices.DeleteFunc(without(newer, older), isStopWord))
	return len(lost) == 1 && len(gained) == 1
}

// reversesDirection reports whether what one text has after "from", the other has after "to".
func reversesDirection(older, newer []string) bool {
	after := func(text []string, preposition string) string {
		if at := slices.Index(text, preposition); at >= 0 && at+1 < len(text) && !words.IsCommon(text[at+1]) {
			return text[at+1]
		}
		return ""
	}
	return after(older, "from") != "" && after(older, "from") == after(newer, "to")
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
