package secret

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Running every rule over a whole text takes about a second for each megabyte. So one pass finds the rules' keywords,
// and each rule then reads only as far round its keywords as it could match.

// reach is how much of a text round a keyword a rule may need.
type reach int

const (
	// inWord is for a token that has no space in it.
	inWord reach = iota
	// inAssignment is for a value that shortly follows a name, as in api_key = "…".
	inAssignment
	anywhere
)

// maxGap is the most that the rules allow between the name in an assignment and its value.
const maxGap = 32

func (r rule) reach() reach {
	const (
		name = `(?:[ \t\w.-]{0,20})`
		end  = `(?:[\x60'"\s;]|\\[nr]|$)`
	)
	mayMatchSpace := []string{" ", `\s`, `\n`, "[^", ".{", ".*", ".+"}
	expression := strings.ReplaceAll(r.Regex, end, "")
	switch {
	case strings.Count(expression, name) == 1:
		return inAssignment
	case r.ID == "url-password": // its \s only keeps spaces out
		return inWord
	case slices.ContainsFunc(mayMatchSpace, func(part string) bool { return strings.Contains(expression, part) }):
		return anywhere
	}
	return inWord
}

type keyword struct {
	text string
	rule int // its index in rules()
}

// keywordTable finds the keywords that start with two bytes.
type keywordTable struct {
	byStart [1 << 16]uint16 // an index in lists
	lists   [][]keyword
	reaches []reach // by rule
}

var keywords = sync.OnceValue(func() *keywordTable {
	table := &keywordTable{lists: [][]keyword{nil}}
	for i, r := range rules() {
		table.reaches = append(table.reaches, r.reach())
		for _, text := range r.Keywords {
			start := &table.byStart[uint16(text[0])<<8|uint16(text[1])]
			if *start == 0 {
				*start = uint16(len(table.lists))
				table.lists = append(table.lists, nil)
			}
			table.lists[*start] = append(table.lists[*start], keyword{text: text, rule: i})
		}
	}
	return table
})

// stretches returns, by the index of each rule whose keyword a text has, the stretches in which that rule may match.
func stretches(text string) map[int][]Span {
	table := keywords()
	lower := lowerASCII(text)
	byRule := map[int][]Span{}
	for at := range len(lower) - 1 {
		for _, k := range table.lists[table.byStart[uint16(lower[at])<<8|uint16(lower[at+1])]] {
			if strings.HasPrefix(lower[at:], k.text) {
				byRule[k.rule] = extend(byRule[k.rule], text, Span{Start: at, End: at + len(k.text)}, table.reaches[k.rule])
			}
		}
	}
	return byRule
}

func lowerASCII(text string) string {
	lower := []byte(text)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] = b + 'a' - 'A'
		}
	}
	return string(lower)
}

// extend adds the stretch round a keyword to some earlier stretches, and joins it with the last if they touch.
func extend(earlier []Span, text string, hit Span, r reach) []Span {
	if r == anywhere {
		return []Span{{End: len(text)}}
	}
	if r == inAssignment { // the keyword may be in the name or in the value
		hit.Start = max(hit.Start-maxGap, 0)
		hit.End = min(hit.End+maxGap, len(text))
	}
	var last Span
	if len(earlier) > 0 {
		last = earlier[len(earlier)-1]
	}
	if hit.End <= last.End {
		return earlier
	}

	for hit.Start > last.End && !isSpace(text[hit.Start-1]) {
		hit.Start--
	}
	for hit.End < len(text) && !isSpace(text[hit.End]) {
		hit.End++
	}
	if len(earlier) > 0 && hit.Start <= last.End {
		earlier[len(earlier)-1].End = hit.End
		return earlier
	}
	return append(earlier, hit)
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\t' || b == '\r' }

// mayMatchIn is a cheap test that spares a rule's expression the stretches in which it would find nothing. It matters
// for the generic rule, whose keywords are in most lines of code.
func (r rule) mayMatchIn(stretch string) bool {
	if r.ID != "generic-api-key" {
		return len(stretch) >= shortestSecret
	}
	operator := strings.IndexAny(stretch, "=>:|,")
	return operator >= 0 && slices.ContainsFunc(strings.FieldsFunc(stretch[operator+1:], isOutsideValue), looksLikeValue)
}

func isOutsideValue(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-=+/", r)
}

// looksLikeValue is false for what the generic rule lets pass: a word that is short, or that has only letters and _ . -
func looksLikeValue(word string) bool {
	const shortest = 12 // fewer cannot have the entropy that the rule wants
	return len(word) >= shortest && strings.ContainsAny(word, "0123456789=+/")
}
