package redact

import (
	"slices"
	"strings"

	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
)

// textSet is some texts to find, whole or in the pieces that Mimir cut them into.
type textSet struct {
	whole  *secret.Matcher
	pieces secret.Pieces
	count  int
}

func newTextSet(key []byte, texts []string) *textSet {
	set := &textSet{whole: secret.NewMatcher(key), count: len(texts)}
	for _, text := range texts {
		set.whole.Add(set.whole.Digests(text)...)
		set.pieces.Add(text)
	}
	return set
}

// mayBeIn is false only for a text, or a JSON document, that holds none of the set's texts and no piece of one.
func (set *textSet) mayBeIn(text string) bool {
	return set.count > 0 && (set.whole.Holds(text) || set.pieces.MayHold(text))
}

// finder returns where a text holds something to erase.
type finder func(text string) []secret.Span

// eraser rewrites the texts of one place.
type eraser struct {
	finders []finder
	// renamed maps each id that was a digest of erased text to the id of the redacted text.
	renamed map[string]string
	// excerpt shows the first text in which something was erased, as it reads now. It is empty if there is none.
	excerpt string
}

// rewrite erases all that the finders find in a text, and replaces the ids that change.
func (e *eraser) rewrite(text string) string {
	var spans []secret.Span
	for _, find := range e.finders {
		spans = append(spans, find(text)...)
	}
	if len(spans) > 0 {
		first := slices.MinFunc(spans, func(a, b secret.Span) int { return a.Start - b.Start })
		text = secret.Erase(text, spans)
		if e.excerpt == "" {
			e.excerpt = excerptAt(text, first.Start)
		}
	}
	for old, renamed := range e.renamed {
		text = strings.ReplaceAll(text, old, renamed)
	}
	return text
}

// excerptAt returns one line of a text, starting shortly before an offset.
func excerptAt(text string, at int) string {
	const (
		lead   = 30
		length = 100
	)
	if at <= lead {
		return search.Line(text, length)
	}
	return "…" + search.Line(strings.ToValidUTF8(text[at-lead:], ""), length)
}
