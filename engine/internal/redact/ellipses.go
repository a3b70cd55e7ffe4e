package redact

import (
	"strings"
	"unicode"

	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
)

const ellipsis = "…"

// ellipses tells the ellipses that people and models wrote from those with which Mimir marks a cut. A key is a word
// with the ellipsis before or after it, and the value is true if a person or a model wrote that ellipsis. Text is
// copied from one payload into later payloads, so the first payload that has a key decides its value.
type ellipses map[string]bool

// note records the ellipses of a payload. Call it for the payloads in the order in which they were stored.
func (known ellipses) note(p heldPayload) {
	if !strings.Contains(p.Body, ellipsis) {
		return
	}
	isWritten := !payloadKinds[p.holder.Kind].isRecorded || p.holder.IsReply
	var allData *jsonval.Layout
	allData.Rewrite(p.Body, func(text string) string {
		known.noteText(text, isWritten)
		return text
	})
}

func (known ellipses) noteText(text string, isWritten bool) {
	parts := strings.Split(text, ellipsis)
	for i := 1; i < len(parts); i++ {
		for _, key := range []string{lastWord(parts[i-1]) + ellipsis, ellipsis + firstWord(parts[i])} {
			if _, seen := known[key]; !seen && key != ellipsis {
				known[key] = isWritten
			}
		}
	}
}

// onlyAtCuts wraps a finder of pieces so that it ignores the short pieces beside an ellipsis that a person or a
// model wrote. A long piece is a copy, whoever shortened it.
func (known ellipses) onlyAtCuts(findPieces finder) finder {
	return func(text string) []secret.Span {
		var copies []secret.Span
		for _, piece := range findPieces(text) {
			isLong := piece.End-piece.Start >= minDistinctiveLetters
			if isLong || !known.isWrittenBeside(text, piece) {
				copies = append(copies, piece)
			}
		}
		return copies
	}
}

// isWrittenBeside reports whether a person or a model wrote the ellipsis that stands beside a piece of a text.
func (known ellipses) isWrittenBeside(text string, piece secret.Span) bool {
	if strings.HasPrefix(text[piece.End:], ellipsis) {
		return known[lastWord(text[:piece.End])+ellipsis]
	}
	return known[ellipsis+firstWord(text[piece.Start:])]
}

func isOutsideWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func firstWord(text string) string {
	for word := range strings.FieldsFuncSeq(text, isOutsideWord) {
		return word
	}
	return ""
}

func lastWord(text string) string {
	text = strings.TrimRightFunc(text, isOutsideWord)
	before := strings.TrimRightFunc(text, func(r rune) bool { return !isOutsideWord(r) })
	return text[len(before):]
}
