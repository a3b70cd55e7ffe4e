package redact

import (
	"slices"
	"strings"

	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/hostfile"
	"mimir/engine/internal/redact/secret"
)

// textSet is some texts to find, whole or in the pieces that Mimir cut them into.
type textSet struct {
	whole   *secret.Matcher
	pieces  secret.Pieces
	count   int
	digests []secret.Digest
	// clues has, for each text, a word that any copy of it contains.
	clues []string
}

func newTextSet(key []byte, texts []string) *textSet {
	set := &textSet{whole: secret.NewMatcher(key), count: len(texts)}
	for _, text := range texts {
		set.digests = append(set.digests, set.whole.Digests(text)...)
		set.pieces.Add(text)
		set.clues = append(set.clues, secret.Clue(text))
	}
	set.whole.Add(set.digests...)
	return set
}

// inFiles returns the texts as a target in the agents' files, of which most is passed over by the clues.
func (set *textSet) inFiles() hostfile.Target {
	find := func(text string) []secret.Span {
		lower := strings.ToLower(text)
		if !slices.ContainsFunc(set.clues, func(clue string) bool { return strings.Contains(lower, clue) }) {
			return nil
		}
		return set.whole.Find(text)
	}
	return hostfile.Target{Find: find, Longest: longestOf(set.digests)}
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
