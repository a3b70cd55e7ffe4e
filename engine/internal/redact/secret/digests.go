package secret

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"slices"
	"unicode/utf8"
)

// MinLetters is the shortest text that can be redacted, so that a typing mistake cannot erase half of every note.
const MinLetters = 4

// windowSizes are the lengths, in bytes, of the prefixes that hints are made of. A text uses the longest that fits.
var windowSizes = [...]int{32, 16, 8, MinLetters}

// Digest is what is kept of a text to recognise it later: enough to test a guess with the key, and no more.
type Digest struct {
	Length int // of the folded text
	// Hint is a short keyed hash of the text's prefix. A search computes a Sum only where a hint matches.
	Hint uint16
	Sum  []byte
}

// Matcher finds texts by their digests, in any case and spacing, and behind JSON's and URLs' escapes. Its
// cost is a pass over the text for each size of window in use, however many digests it has. Fill it before
// the first search; it is then safe for concurrent use.
type Matcher struct {
	key     []byte
	base    uint64 // of the rolling hash
	windows [len(windowSizes)]*window
}

// window holds the digests whose hints are made of the same number of bytes.
type window struct {
	hints   [1 << 16]bool
	digests map[uint16][]Digest
}

// NewMatcher returns a matcher that finds nothing yet.
func NewMatcher(key []byte) *Matcher {
	m := &Matcher{key: key}
	m.base = binary.BigEndian.Uint64(m.sum(nil)) | 1
	return m
}

// IsLongEnough reports whether a text has the MinLetters that a digest needs.
func IsLongEnough(text string) bool { return utf8.RuneCount(fold(text)) >= MinLetters }

// Digests returns the digests of a text, which must be long enough (see IsLongEnough). One is of the text itself,
// and another of the slug that could be made from it, as config/hunter2-x is from hunter2_x.
func (m *Matcher) Digests(text string) []Digest {
	folded := fold(text)
	digests := []Digest{m.digest(folded)}
	if slug := asSlug(folded); slug != nil && !bytes.Equal(slug, folded) {
		digests = append(digests, m.digest(slug))
	}
	return digests
}

var plainWord = regexp.MustCompile(`[a-z0-9]+`)

// Clue returns the longest run of ASCII letters and digits in a text, in lower case. No agent escapes those, so a file
// that lacks it has no copy of the text. It may be empty.
func Clue(text string) (clue string) {
	for _, word := range plainWord.FindAllString(string(fold(text)), -1) {
		if len(word) > len(clue) {
			clue = word
		}
	}
	return clue
}

var slugWord = regexp.MustCompile(`[\p{L}\p{M}\p{N}]+`)

// asSlug joins the words of a text with hyphens. It returns nil if the result is so short that it could be a
// common word.
func asSlug(folded []byte) []byte {
	slug := bytes.Join(slugWord.FindAll(folded, -1), []byte("-"))
	if utf8.RuneCount(slug) < 2*MinLetters {
		return nil
	}
	return slug
}

func (m *Matcher) digest(folded []byte) Digest {
	var hash uint64
	for _, letter := range folded[:windowSizes[windowFor(len(folded))]] {
		hash = (hash + uint64(letter)) * m.base
	}
	return Digest{Length: len(folded), Hint: hintOf(hash), Sum: m.sum(folded)}
}

// windowFor returns the index in windowSizes of the longest window that fits in a text of this length.
func windowFor(length int) int {
	return slices.IndexFunc(windowSizes[:], func(size int) bool { return size <= length })
}

func hintOf(hash uint64) uint16 { return uint16(hash >> 48) }

func (m *Matcher) sum(folded []byte) []byte {
	mac := hmac.New(sha256.New, m.key)
	mac.Write(folded)
	return mac.Sum(nil)
}

// Add makes the matcher find the texts of these digests.
func (m *Matcher) Add(digests ...Digest) {
	for _, digest := range digests {
		index := windowFor(digest.Length)
		if m.windows[index] == nil {
			m.windows[index] = &window{digests: map[uint16][]Digest{}}
		}
		w := m.windows[index]
		w.hints[digest.Hint] = true
		w.digests[digest.Hint] = append(w.digests[digest.Hint], digest)
	}
}

// Holds reports whether a text contains any of the matcher's texts.
func (m *Matcher) Holds(text string) bool {
	if len(text) < MinLetters {
		return false
	}
	for r := range readings(text, false) {
		if m.search(r.text) != nil {
			return true
		}
	}
	return false
}

// Find returns where a text contains the matcher's texts. The spans may overlap, and are in no order.
func (m *Matcher) Find(text string) []Span {
	if !m.Holds(text) {
		return nil
	}
	var spans []Span
	for r := range readings(text, true) {
		for _, found := range m.search(r.text) {
			spans = append(spans, r.original(found.Start, found.End))
		}
	}
	return withoutChanceMatches(text, spans)
}

func (m *Matcher) search(folded []byte) []Span {
	var spans []Span
	for index, w := range m.windows {
		if w != nil {
			spans = append(spans, m.searchWindow(w, windowSizes[index], folded)...)
		}
	}
	return spans
}

// searchWindow rolls a hash over the text, and computes a Sum only where a hint matches.
func (m *Matcher) searchWindow(w *window, size int, folded []byte) []Span {
	oldestWeight := uint64(1)
	for range size {
		oldestWeight *= m.base
	}
	var (
		spans []Span
		hash  uint64
	)
	for at, letter := range folded {
		start := at + 1 - size
		if start > 0 {
			hash -= uint64(folded[start-1]) * oldestWeight
		}
		hash = (hash + uint64(letter)) * m.base
		if start < 0 || !w.hints[hintOf(hash)] {
			continue
		}
		for _, digest := range w.digests[hintOf(hash)] {
			end := start + digest.Length
			if end <= len(folded) && hmac.Equal(m.sum(folded[start:end]), digest.Sum) {
				spans = append(spans, Span{Start: start, End: end})
			}
		}
	}
	return spans
}

// ownName matches the ids and the state keys that Mimir generates.
var ownName = regexp.MustCompile(`(?:sha256:|run-|approval-)[0-9a-f]{12,64}|witness-hmac-sha256:[0-9a-f]{64}|` +
	`__(?:input|route|failures|approval_decision|subgraph_output|loop)__`)

// withoutChanceMatches drops the short spans that lie inside one of Mimir's own names. Four digits turn up in an
// id by chance, and erasing them there would break whatever the id points to.
func withoutChanceMatches(text string, spans []Span) []Span {
	const longestByChance = 11
	names := ownName.FindAllStringIndex(text, -1)
	return slices.DeleteFunc(spans, func(span Span) bool {
		// The first name that ends at or after the span is the only one that can hold it.
		at, _ := slices.BinarySearchFunc(names, span.End, func(name []int, end int) int { return name[1] - end })
		return span.End-span.Start <= longestByChance && at < len(names) && names[at][0] <= span.Start
	})
}
