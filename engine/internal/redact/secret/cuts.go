package secret

import (
	"bytes"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// cutMark stands where Mimir has shortened a text, at its start or at its end.
	cutMark = "…"
	// titleCutMark ends the title of a captured learning, as it does in Engram. Replies that quote the title have it too.
	titleCutMark = "..."
	// minBeforeCut is fewer bytes than Mimir ever keeps of a text that it shortens.
	minBeforeCut = 30
	// minStart, minEnd and minMiddle are the fewest bytes beside a cut that count as the start, the end or a middle
	// piece of a text.
	minStart  = 5
	minEnd    = 8
	minMiddle = 20
)

// Pieces finds what is left of some texts where Mimir cut through them, in a snippet, a preview or an error.
// People write ellipses too, so use it only on text that Mimir put together.
type Pieces struct{ folded [][]byte }

// Add makes Find look for the pieces of a text.
func (p *Pieces) Add(text string) { p.folded = append(p.folded, fold(text)) }

// MayHold is false only for a text, or a JSON document, in which Find finds nothing.
func (p *Pieces) MayHold(text string) bool {
	return strings.Contains(text, cutMark) || strings.Contains(text, titleCutMark)
}

// Find returns where the pieces are. The spans may overlap, and are in no order.
func (p *Pieces) Find(text string) []Span {
	if !p.MayHold(text) {
		return nil
	}
	var spans []Span
	for r := range readings(text, true) {
		for _, found := range append(p.search(r.text), p.searchTitles(r.text)...) {
			spans = append(spans, r.original(found.Start, found.End))
		}
	}
	return spans
}

// occurrencesOf yields the start and the end of each place where a text has a mark.
func occurrencesOf(mark string, text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for end := 0; ; {
			offset := bytes.Index(text[end:], []byte(mark))
			if offset < 0 {
				return
			}
			start := end + offset
			end = start + len(mark)
			if !yield(start, end) {
				return
			}
		}
	}
}

func (p *Pieces) search(text []byte) []Span {
	var spans []Span
	for mark, markEnd := range occurrencesOf(cutMark, text) {
		for _, whole := range p.folded {
			if length := startBefore(text[:mark], whole); length > 0 && endsACut(text, mark, markEnd) {
				spans = append(spans, Span{Start: mark - length, End: mark})
			}
			if length := restAfter(text[markEnd:], whole); length > 0 && startsACut(text, mark) {
				spans = append(spans, Span{Start: markEnd, End: markEnd + length})
			}
		}
	}
	return spans
}

// searchTitles finds the pieces with which titles end. People write three dots often, so it takes a longer piece.
func (p *Pieces) searchTitles(text []byte) []Span {
	var spans []Span
	for mark, markEnd := range occurrencesOf(titleCutMark, text) {
		for _, whole := range p.folded {
			if length := startBefore(text[:mark], whole); length >= minEnd && endsACut(text, mark, markEnd) {
				spans = append(spans, Span{Start: mark - length, End: mark})
			}
		}
	}
	return spans
}

// endsACut tells the end of a shortened text from a pause in a sentence, which goes on with a word.
func endsACut(text []byte, mark, markEnd int) bool {
	next, _ := utf8.DecodeRune(bytes.TrimPrefix(text[markEnd:], []byte(" ")))
	return mark >= minBeforeCut && !isWordPart(next)
}

// startsACut tells the start of a shortened text from a pause in a sentence, which follows a word.
func startsACut(text []byte, mark int) bool {
	previous, _ := utf8.DecodeLastRune(text[:mark])
	return !isWordPart(previous)
}

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// startBefore returns the length of the longest start of whole with which the text ends, or 0.
func startBefore(text, whole []byte) int {
	if len(whole) <= minStart {
		return 0
	}
	rest := text[max(0, len(text)-len(whole)):]
	for {
		at := bytes.Index(rest, whole[:minStart])
		if at < 0 {
			return 0
		}
		if bytes.HasPrefix(whole, rest[at:]) {
			return len(rest) - at
		}
		rest = rest[at+1:]
	}
}

// restAfter returns the length of the piece of whole with which the text starts, or 0. The piece runs to the end
// of whole, or else to the next cut.
func restAfter(text, whole []byte) int {
	text = text[:min(len(text), len(whole))]
	middle, _, isCut := bytes.Cut(text, []byte(cutMark))
	if isCut && len(middle) >= minMiddle && bytes.Contains(whole, middle) {
		return len(middle)
	}
	if len(text) < minEnd {
		return 0
	}
	for rest := whole; ; rest = rest[1:] {
		at := bytes.Index(rest, text[:minEnd])
		if at < 0 {
			return 0
		}
		rest = rest[at:]
		if bytes.HasPrefix(text, rest) {
			return len(rest)
		}
	}
}

// StartAtEnd returns where a text that is known to have been cut short ends with the start of one of the texts.
func (p *Pieces) StartAtEnd(text string) []Span {
	var spans []Span
	r := plainReading(text, true).folded()
	for _, whole := range p.folded {
		if length := startBefore(r.text, whole); length > 0 {
			spans = append(spans, r.original(len(r.text)-length, len(r.text)))
		}
	}
	return spans
}
