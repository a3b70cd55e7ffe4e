package hostfile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"mimir/engine/internal/redact/secret"
)

const (
	leastWindow  = 512 << 10
	leastOverlap = 16 << 10
	// growth is how many times longer a text may be in a file than it is by itself, by its escapes and its spacing.
	growth = 6
	// longByChance is the length below which a text can turn up by chance, in an id or in an encoded image.
	longByChance = 12
)

// span is the bytes of a file from start up to end.
type span struct{ start, end int64 }

func (s span) length() int64 { return s.end - s.start }

// window is a stretch of a file.
type window struct {
	text   string
	offset int64
	isLast bool
}

func visitWindows(ctx context.Context, source io.ReaderAt, overlap int, visit func(window)) error {
	var text strings.Builder
	size := int64(max(leastWindow, 2*overlap))
	for offset := int64(0); ctx.Err() == nil; offset += size - int64(overlap) {
		text.Reset()
		_, err := io.CopyN(&text, from(source, offset), size)
		isLast := errors.Is(err, io.EOF)
		if err != nil && !isLast {
			return err
		}
		visit(window{text: text.String(), offset: offset, isLast: isLast})
		if isLast {
			return nil
		}
	}
	return context.Cause(ctx)
}

// wholeWords leaves out the words that the window's edges cut through. The windows beside it have those whole.
func (w window) wholeWords() string {
	const separators = " \n\","
	text := w.text
	if w.offset > 0 {
		text = text[strings.IndexAny(text, separators)+1:]
	}
	if !w.isLast {
		text = text[:strings.LastIndexAny(text, separators)+1]
	}
	return text
}

// overlap is how much windows must share for each copy of the target to lie wholly in one of them.
func (t Target) overlap() int { return max(leastOverlap, growth*t.Longest) }

// spansIn returns where a file holds a target, in order and with no overlaps.
func spansIn(ctx context.Context, source io.ReaderAt, target Target) (spans []span, _ error) {
	err := visitWindows(ctx, source, target.overlap(), func(w window) {
		spans = append(spans, w.spans(target)...)
	})
	return merged(spans), err
}

func (w window) spans(target Target) (spans []span) {
	for _, found := range target.Find(w.text) {
		if !isInEncodedData(w.text, found) {
			spans = append(spans, span{start: w.offset + int64(found.Start), end: w.offset + int64(found.End)})
		}
	}
	return spans
}

// isInEncodedData reports whether a short match lies in a long run of base64. Overwriting it would break an image.
func isInEncodedData(text string, found secret.Span) bool {
	const run = 200
	isBase64 := func(text string) bool {
		return strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=-_") == ""
	}
	isAfterRun := found.Start >= run && isBase64(text[found.Start-run:found.End])
	isBeforeRun := found.End+run <= len(text) && isBase64(text[found.Start:found.End+run])
	return found.End-found.Start < longByChance && (isAfterRun || isBeforeRun)
}

func merged(spans []span) (apart []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, next := range spans {
		if last := len(apart) - 1; last >= 0 && next.start < apart[last].end {
			apart[last].end = max(apart[last].end, next.end)
		} else {
			apart = append(apart, next)
		}
	}
	return apart
}
