package secret

import (
	"bytes"
	"encoding/hex"
	"iter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxQuotings is how many times a text may have been put inside a JSON string, and still be recognised.
const maxQuotings = 4

// Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// reading is one way to read a text: with some escapes decoded, or with case and spacing folded.
type reading struct {
	text []byte
	// origins has, for each byte of text and for its end, the offset in the original. It is nil when only
	// the text is wanted.
	origins []int32
}

// step decodes the start of rest and appends the result to out. It also returns how many bytes of rest it used.
type step func(out, rest []byte) (extended []byte, taken int)

// readings yields each way to read a text, folded: as it is, with JSON's escapes undone once or more, and with
// a URL's undone. No reading replaces another, since a backslash or a percent sign may be just that.
func readings(text string, withOrigins bool) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		r := plainReading(text, withOrigins)
		if !yield(r.folded()) {
			return
		}
		for range maxQuotings {
			if bytes.IndexByte(r.text, '\\') < 0 {
				break
			}
			r = r.through(unquoteJSON)
			if !yield(r.folded()) {
				return
			}
		}
		if bytes.IndexByte(r.text, '%') >= 0 && !yield(r.through(unescapeURL).folded()) {
			return
		}
		if bytes.IndexByte(r.text, '+') >= 0 {
			yield(r.through(plusToSpace).through(unescapeURL).folded())
		}
	}
}

func plainReading(text string, withOrigins bool) reading {
	r := reading{text: []byte(text)}
	if withOrigins {
		r.origins = make([]int32, len(text)+1)
		for i := range r.origins {
			r.origins[i] = int32(i)
		}
	}
	return r
}

// fold returns the form in which two texts are equal if they differ only in case, spacing or Unicode composition.
func fold(text string) []byte { return bytes.TrimSpace(plainReading(text, false).folded().text) }

func (r reading) folded() reading {
	if norm.NFC.QuickSpan(r.text) < len(r.text) {
		r = r.through(compose)
	}
	return r.through(foldCaseAndSpace)
}

// through returns the reading that results from applying a step repeatedly, to the end of the text.
func (r reading) through(next step) reading {
	out := reading{text: make([]byte, 0, len(r.text))}
	for at := 0; at < len(r.text); {
		before := len(out.text)
		var taken int
		out.text, taken = next(out.text, r.text[at:])
		made := len(out.text) - before
		switch {
		case r.origins == nil:
		case made == taken:
			out.origins = append(out.origins, r.origins[at:at+taken]...)
		default:
			for range made {
				out.origins = append(out.origins, r.origins[at])
			}
		}
		at += taken
	}
	if r.origins != nil {
		out.origins = append(out.origins, r.origins[len(r.text)])
	}
	return out
}

// original returns where some bytes of the reading lie in the original text.
func (r reading) original(start, end int) Span {
	return Span{Start: int(r.origins[start]), End: int(r.origins[end])}
}

func compose(out, rest []byte) ([]byte, int) {
	end := norm.NFC.NextBoundary(rest, true)
	return norm.NFC.Append(out, rest[:end]...), end
}

func foldCaseAndSpace(out, rest []byte) ([]byte, int) {
	taken := 0
	for ; taken < len(rest) && ' ' < rest[taken] && rest[taken] < utf8.RuneSelf; taken++ {
		letter := rest[taken]
		if 'A' <= letter && letter <= 'Z' {
			letter += 'a' - 'A'
		}
		out = append(out, letter)
	}
	if taken > 0 {
		return out, taken
	}
	letter, size := utf8.DecodeRune(rest)
	switch {
	case !unicode.IsSpace(letter):
		return utf8.AppendRune(out, unicode.ToLower(unicode.ToUpper(letter))), size
	case len(out) > 0 && out[len(out)-1] == ' ':
		return out, size
	default:
		return append(out, ' '), size
	}
}

// copyUpTo copies the bytes before the next mark, and at least one byte.
func copyUpTo(mark byte, out, rest []byte) ([]byte, int) {
	end := bytes.IndexByte(rest[1:], mark) + 1
	if end == 0 {
		end = len(rest)
	}
	return append(out, rest[:end]...), end
}

func unquoteJSON(out, rest []byte) ([]byte, int) {
	if rest[0] != '\\' || len(rest) == 1 {
		return copyUpTo('\\', out, rest)
	}
	switch rest[1] {
	case 'n', 'r', 't':
		return append(out, ' '), 2
	case '"', '\\', '/', '\'':
		return append(out, rest[1]), 2
	}
	const escapeBytes = len(`\u0000`)
	first, isEscape := codeUnit(rest)
	if !isEscape {
		return append(out, '\\'), 1
	}
	second, hasSecond := codeUnit(rest[escapeBytes:])
	if hasSecond && utf16.IsSurrogate(first) {
		return utf8.AppendRune(out, utf16.DecodeRune(first, second)), 2 * escapeBytes
	}
	return utf8.AppendRune(out, first), escapeBytes
}

// codeUnit reads the escape \uXXXX at the start of a text.
func codeUnit(text []byte) (unit rune, isEscape bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var pair [2]byte
	_, err := hex.Decode(pair[:], text[2:6])
	return rune(pair[0])<<8 | rune(pair[1]), err == nil
}

func unescapeURL(out, rest []byte) ([]byte, int) {
	if rest[0] == '%' && len(rest) >= 3 {
		if decoded, err := hex.AppendDecode(out, rest[1:3]); err == nil {
			return decoded, 3
		}
	}
	return copyUpTo('%', out, rest)
}

func plusToSpace(out, rest []byte) ([]byte, int) {
	if rest[0] == '+' {
		return append(out, ' '), 1
	}
	return copyUpTo('+', out, rest)
}
