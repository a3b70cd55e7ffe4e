// Package words turns text into the terms that it is found by. Notes and
// queries pass through the same code, so they cannot disagree. The terms are a
// stored format: a change here needs a migration that has every record indexed again.
package words

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxTermBytes cuts digests and encoded blobs, which nobody types in full.
const maxTermBytes = 64

// Token is one word of a text.
type Token struct {
	// Folded is the word without case or accents, and Term is the stem of that.
	// Neither holds a space or any ASCII but letters and digits.
	Folded, Term string
	Start, End   int // its bytes in the text
	// Extra marks a second reading of text that has been yielded already, such as the whole of camelCase after its
	// parts. An extra token has no place in the order of the words.
	Extra bool
}

// Scan yields the words of a text in order.
func Scan(text string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		s := scanner{text: text, yield: yield}
		for at := 0; at < len(text) && !s.stopped; {
			r, size := utf8.DecodeRuneInString(text[at:])
			switch {
			case unspaced(r):
				at = s.pairs(at)
			case unicode.IsLetter(r) || unicode.IsNumber(r):
				at = s.compound(at)
			case r > unicode.MaxLatin1 && r != utf8.RuneError && unicode.Is(unicode.So, r): // an emoji
				s.emit(at, at+size, text[at:at+size], false)
				at += size
			default:
				at += size
			}
		}
	}
}

type scanner struct {
	text    string
	yield   func(Token) bool
	stopped bool
}

func (s *scanner) emit(start, end int, word string, extra bool) {
	if folded := fold(word); folded != "" && !s.stopped {
		s.stopped = !s.yield(Token{Folded: folded, Term: stem(folded), Start: start, End: end, Extra: extra})
	}
}

func (s *scanner) runeAt(at int) (rune, int) {
	if at >= len(s.text) {
		return 0, 0
	}
	return utf8.DecodeRuneInString(s.text[at:])
}

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// unspaced reports whether a letter is of a script that puts no spaces between words, or joins particles to them.
func unspaced(r rune) bool {
	return r >= 0x0E00 && (r == 'ー' || r == 'ｰ' || (unicode.IsLetter(r) && unicode.In(r, unspacedScripts...)))
}

// Unspaced reports whether a term is of a script that puts no spaces between words.
func Unspaced(term string) bool {
	r, _ := utf8.DecodeRuneInString(term)
	return unspaced(r)
}

// pairs emits each two neighbouring letters of an unspaced run, so that any word of two or more letters is found
// with no dictionary. A single letter is found as the start of a pair, or as the last letter, which is emitted too.
// It returns where the run ends.
func (s *scanner) pairs(at int) int {
	// Where the last two letters start.
	previous := -1
	last := -1
	for r, _ := s.runeAt(at); unspaced(r); r, _ = s.runeAt(at) {
		previous = last
		last = at
		at += norm.NFKC.NextBoundaryInString(s.text[at:], true)
		if previous >= 0 {
			s.emit(previous, at, s.text[previous:at], false)
		}
	}
	s.emit(last, at, s.text[last:at], previous >= 0)
	return at
}

func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return ('a' <= r|0x20 && r|0x20 <= 'z') || ('0' <= r && r <= '9')
	}
	return !unspaced(r) && (unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r))
}

// compound emits the parts of a word such as parseHTTPHeader, max_retries or utf-8, and then the whole, so that every
// spelling of the word matches every other. It returns where the word ends.
func (s *scanner) compound(start int) int {
	parts := 0
	at := start
	for {
		end := s.partEnd(at)
		if name, length := languageName(s.text[at:end], s.text[end:]); name != "" {
			s.emit(at, end+length, name, false)
			return end + length
		}
		s.emit(at, end, s.text[at:end], false)
		parts++
		at = end

		r, size := s.runeAt(at)
		next, _ := s.runeAt(at + size)
		if (r == '_' || r == '-') && inWord(next) {
			at += size
		} else if !inWord(r) {
			break
		}
	}
	if parts > 1 {
		s.emit(start, at, s.text[start:at], true)
	}
	s.emitDottedName(start, at)
	return at + clitic(s.text[at:])
}

// emitDottedName spells out .NET and names such as Node.js, if the word between two offsets ends one.
func (s *scanner) emitDottedName(start, end int) {
	before, followsDot := strings.CutSuffix(s.text[:start], ".")
	if !followsDot {
		return
	}
	word := s.text[start:end]
	nameStart := len(strings.TrimRightFunc(before, inWord))
	followsName := nameStart < len(before)
	switch {
	case word == "NET" || word == "Net" || (word == "net" && !followsName): // but not example.net
		s.emit(start-1, end, "dotnet", true)
	case followsName && strings.EqualFold(word, "js"):
		s.emit(nameStart, end, s.text[nameStart:end], true)
	}
}

// partEnd returns where a part of a word ends: where the case changes, digits begin or end, or the word ends.
func (s *scanner) partEnd(at int) int {
	previous, size := s.runeAt(at)
	for {
		at += size
		var r rune
		r, size = s.runeAt(at)
		if !inWord(r) {
			return at
		}
		if unicode.IsMark(r) {
			continue
		}
		if unicode.IsDigit(r) != unicode.IsDigit(previous) {
			return at
		}
		if unicode.IsUpper(r) && (unicode.IsLower(previous) || s.capitalised(at+size)) {
			return at
		}
		previous = r
	}
}

// capitalised reports whether the capital before at starts a word, as the H of
// HTTPHeader does. The T of JWTs does not.
func (s *scanner) capitalised(at int) bool {
	first, size := s.runeAt(at)
	second, _ := s.runeAt(at + size)
	return unicode.IsLower(first) && unicode.IsLower(second)
}

// languageName spells out C++, C# and F#, which would be single letters.
func languageName(word, rest string) (name string, length int) {
	if len(word) != 1 || unicode.IsDigit(rune(word[0])) {
		return "", 0
	}
	switch {
	case strings.HasPrefix(rest, "++"):
		return word + "pp", 2
	case strings.HasPrefix(rest, "#"):
		return word + "sharp", 1
	}
	return "", 0
}

// clitic returns the length of an ending such as 's or 've at the start of rest.
func clitic(rest string) int {
	for _, apostrophe := range []string{"'", "’"} {
		after, found := strings.CutPrefix(rest, apostrophe)
		if !found {
			continue
		}
		ending := after[:len(after)-len(strings.TrimLeftFunc(after, inWord))]
		switch strings.ToLower(ending) {
		case "s", "t", "d", "m", "re", "ve", "ll":
			return len(apostrophe) + len(ending)
		}
	}
	return 0
}

// unaccented has the letters whose stroke or ligature Unicode does not take apart.
var unaccented = strings.NewReplacer("ø", "o", "ł", "l", "đ", "d", "ı", "i", "æ", "ae", "œ", "oe", "ـ", "")

// fold returns a word without its case, its accents and its punctuation.
func fold(word string) string {
	if isFolded(word) {
		return word
	}
	if strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
		word = unaccented.Replace(cases.Fold().String(norm.NFKD.String(word)))
		word = norm.NFC.String(strings.Map(dropAccent, strings.ReplaceAll(word, "и\u0306", "й")))
	}
	word = strings.Map(func(r rune) rune {
		if (r < utf8.RuneSelf && !inWord(r)) || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, word)
	if len(word) > maxTermBytes {
		word = strings.ToValidUTF8(word[:maxTermBytes], "")
	}
	return word
}

func isFolded(word string) bool {
	for i := range len(word) {
		if b := word[i]; (b < 'a' || b > 'z') && (b < '0' || b > '9') {
			return false
		}
	}
	return len(word) <= maxTermBytes
}

// dropAccent drops combining marks, except in the scripts from Devanagari on, where they are vowels or voicing.
func dropAccent(r rune) rune {
	if unicode.Is(unicode.Mn, r) && (r < 0x0900 || unicode.Is(unicode.Variation_Selector, r)) {
		return -1
	}
	return r
}
