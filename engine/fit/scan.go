package fit

import (
	"iter"
	"strings"
	"unicode/utf8"

	"mimir/engine/op"
)

// This file finds its way through compact, valid JSON without decoding it, so that a large reply is never copied.

// The kinds of span. A span of the first three kinds lies between the quotes or brackets of a value.
const (
	inString = '"'
	inArray  = '['
	inObject = '{'
	// asText is JSON that is sent as a string, since it starts with a name or a number that is larger than a page.
	asText = 't'
)

// entry is an item of an array, or a member of an object with its name, by its offsets in the reply.
type entry struct {
	start int // of the name, or of the value if there is no name
	value int // the start of the value
	end   int
}

func (e entry) size() int { return e.end - e.start }

// entries yields the items or members in a span.
func entries(json string, span op.Span) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for at := span.Start; at < span.End; {
			e := entry{start: at, value: at}
			if span.Kind == inObject {
				e.value = endOfString(json, at) + len(":")
			}
			e.end = endOfValue(json, e.value)
			if !yield(e) {
				return
			}
			at = e.end + len(",")
		}
	}
}

// inside returns the contents of an entry's value, unless that is a number, a boolean or null.
func inside(json string, e entry) (span op.Span, hasContents bool) {
	kind := json[e.value]
	hasContents = kind == inString || kind == inArray || kind == inObject
	return op.Span{Start: e.value + 1, End: e.end - 1, Kind: kind}, hasContents
}

// endOfValue returns the offset just after the value that begins at start.
func endOfValue(json string, start int) int {
	depth := 0
	for at := start; at < len(json); at++ {
		switch json[at] {
		case '"':
			at = endOfString(json, at) - 1
		case '[', '{':
			depth++
		case ']', '}':
			if depth == 0 {
				return at
			}
			depth--
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return len(json)
}

// endOfString returns the offset just after the closing quote of the string that begins at start.
func endOfString(json string, start int) int {
	for at := start + 1; ; at++ {
		at += strings.IndexByte(json[at:], '"')
		backslashes := 0
		for json[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

// cutLength returns the length of the longest start of a string's contents that has at most limit bytes, and does
// not end in the middle of a character or an escape.
func cutLength(contents string, limit int) int {
	length := 0
	for length < len(contents) {
		next := length + firstCharacterLength(contents[length:])
		if next > limit {
			break
		}
		length = next
	}
	return length
}

// firstCharacterLength returns the bytes of the first character or escape. A surrogate pair counts as one character.
func firstCharacterLength(contents string) (length int) {
	const escape = len(`\u0000`)
	switch {
	case contents[0] != '\\':
		_, length = utf8.DecodeRuneInString(contents)
		return length
	case contents[1] != 'u':
		return len(`\n`)
	}
	code := strings.ToLower(contents[len(`\u`):escape])
	isHighSurrogate := code >= "d800" && code < "dc00"
	if isHighSurrogate && strings.HasPrefix(contents[escape:], `\u`) {
		return 2 * escape
	}
	return escape
}
