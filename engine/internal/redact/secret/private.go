package secret

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Mark stands where text was taken out.
const Mark = "[REDACTED]"

var privateTag = regexp.MustCompile(`(?i)<\s*(/?)\s*private(?:\s[^<>]*)?>`)

// Erase returns a text with a Mark in place of each span. Spans that overlap share one Mark. It sorts spans.
func Erase(text string, spans []Span) string { return erase(text, spans, false) }

// erase is Erase. With keepLines it keeps the spans' line breaks, so that later lines keep their numbers.
func erase(text string, spans []Span, keepLines bool) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var kept strings.Builder
	from := 0
	for _, span := range spans {
		if span.Start >= from {
			kept.WriteString(text[from:span.Start])
			kept.WriteString(Mark)
			from = span.Start
		}
		if keepLines && span.End > from {
			kept.WriteString(strings.Repeat("\n", strings.Count(text[from:span.End], "\n")))
		}
		from = max(from, span.End)
	}
	kept.WriteString(text[from:])
	return kept.String()
}

// privateTags is the tags of a text, paired up.
type privateTags struct {
	closed []Span
	// unclosed is the start of the first tag that is never closed, or -1.
	unclosed int
	// unopened is the end of the last closing tag that was never opened, or -1.
	unopened int
}

// pairTags pairs a text's private tags, which may nest. A tag that reads as a type, as in PKey<Private>, opens a
// span only if a closing tag is left over for it.
func pairTags(text string) privateTags {
	tags := privateTags{unclosed: -1, unopened: -1}
	if !mentionsPrivate(text) {
		return tags
	}
	var open, openAsType []int
	for _, match := range privateTag.FindAllStringSubmatchIndex(text, -1) {
		start := match[0]
		end := match[1]
		closes := match[3] > match[2]
		switch {
		case !closes && readsAsType(text, start, end):
			openAsType = append(openAsType, start)
		case !closes:
			open = append(open, start)
		case len(open) > 0:
			tags.closed = append(tags.closed, Span{Start: open[len(open)-1], End: end})
			open = open[:len(open)-1]
		case len(openAsType) > 0:
			tags.closed = append(tags.closed, Span{Start: openAsType[len(openAsType)-1], End: end})
			openAsType = openAsType[:len(openAsType)-1]
		default:
			tags.unopened = end
		}
	}
	if len(open) > 0 {
		tags.unclosed = open[0]
	}
	return tags
}

// readsAsType reports that a tag directly follows an identifier or "::", and is not in lower case.
func readsAsType(text string, start, end int) bool {
	previous, _ := utf8.DecodeLastRuneInString(text[:start])
	tag := text[start:end]
	followsName := isWordPart(previous) || previous == '_' || strings.HasSuffix(text[:start], "::")
	return followsName && tag != strings.ToLower(tag)
}

// mentionsPrivate reports whether a text has the word "private" in any case, so that most texts can skip the
// regular expression. For speed it looks for the word's rarest letter, v.
func mentionsPrivate(text string) bool {
	const (
		word   = "private"
		before = len("pri")
	)
	for _, letter := range []byte("vV") {
		for at := 0; ; at++ {
			offset := strings.IndexByte(text[at:], letter)
			if offset < 0 {
				break
			}
			at += offset
			start := at - before
			if start >= 0 && strings.EqualFold(text[start:min(len(text), start+len(word))], word) {
				return true
			}
		}
	}
	return false
}

// authoredSpans returns the private spans of a text that somebody wrote for Mimir.
//
// A span that is never closed hides all that follows. A closing tag that was never opened is left by a client that
// removes nested spans itself and stops too early; it hides everything from that client's first Mark.
func authoredSpans(text string) []Span {
	tags := pairTags(text)
	spans := tags.closed
	if tags.unopened >= 0 {
		first := strings.Index(text[:tags.unopened], Mark)
		for _, span := range spans {
			if span.End < tags.unopened && (first < 0 || span.Start < first) {
				first = span.Start
			}
		}
		if first >= 0 {
			spans = append(spans, Span{Start: first, End: tags.unopened})
		}
	}
	if tags.unclosed >= 0 {
		spans = append(spans, Span{Start: tags.unclosed, End: len(text)})
	}
	return spans
}

// WithoutPrivate returns a text that somebody wrote for Mimir, with a Mark in place of each private span.
func WithoutPrivate(text string) string { return Erase(text, authoredSpans(text)) }

// HasPrivate reports whether WithoutPrivate would take anything out.
func HasPrivate(text string) bool { return len(authoredSpans(text)) > 0 }

// WithoutClosedSpans is WithoutPrivate for a text that Mimir only passes on, such as a file or a model's reply.
// In such a text, an unpaired tag is only a mention of the tag.
func WithoutClosedSpans(text string) string { return Erase(text, pairTags(text).closed) }
