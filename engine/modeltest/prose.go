package modeltest

import (
	"math/rand/v2"
	"strings"
)

// Prose makes up text whose words are spread as a language's are: a few are everywhere, and most are rare.
type Prose struct {
	*rand.Rand
	zipf  *rand.Zipf
	words []string
}

// NewProse makes a fixed vocabulary of invented words, with Zipf frequencies.
func NewProse() Prose {
	const vocabulary = 50_000
	p := Prose{Rand: rand.New(rand.NewPCG(1, 2)), words: make([]string, vocabulary)} //nolint:gosec // it is seeded
	p.zipf = rand.NewZipf(p.Rand, 1.05, 8, vocabulary-1)
	for i := range p.words {
		for range 2 + p.IntN(3) {
			p.words[i] += string("bcdfghklmnprstvz"[p.IntN(16)]) + string("aeiou"[p.IntN(5)])
		}
	}
	return p
}

// Text returns between least and most random words.
func (p Prose) Text(least, most int) string {
	words := make([]string, least+p.IntN(most-least+1))
	for i := range words {
		words[i] = p.words[p.zipf.Uint64()]
	}
	return strings.Join(words, " ")
}
