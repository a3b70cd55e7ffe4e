package redact

import (
	"slices"
	"strings"

	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
)

// needles is some texts to find, whole or in the pieces that Mimir cut them into.
type needles struct {
	whole  *secret.Matcher
	pieces secret.Pieces
	count  int
}

func newNeedles(key []byte, texts []string) *needles {
	n := &needles{whole: secret.NewMatcher(key), count: len(texts)}
	for _, text := range texts {
		n.whole.Add(n.whole.Digests(text)...)
		n.pieces.Add(text)
	}
	return n
}

// mayBeIn is false only for a text, or a JSON document, that holds no needle and no piece of one.
func (n *needles) mayBeIn(text string) bool {
	return n.count > 0 && (n.whole.Holds(text) || n.pieces.MayHold(text))
}

// finder returns where a text holds something to erase.
type finder func(text string) []secret.Span

// eraser rewrites the texts of one place.
type eraser struct {
	finders []finder
	// renamed maps the ids that were digests of erased text to those of what is left.
	renamed map[string]string
	// excerpt is how the first text that lost something reads now. It is empty if none did.
	excerpt string
}

func (e *eraser) rewrite(text string) string {
	var spans []secret.Span
	for _, find := range e.finders {
		spans = append(spans, find(text)...)
	}
	if len(spans) > 0 {
		first := slices.MinFunc(spans, func(a, b secret.Span) int { return a.Start - b.Start })
		text = secret.Erase(text, spans)
		if e.excerpt == "" {
			e.excerpt = around(text, first.Start)
		}
	}
	for old, renamed := range e.renamed {
		text = strings.ReplaceAll(text, old, renamed)
	}
	return text
}

func around(text string, at int) string {
	const lead, length = 30, 100
	if at <= lead {
		return search.Line(text, length)
	}
	return "…" + search.Line(strings.ToValidUTF8(text[at-lead:], ""), length)
}
