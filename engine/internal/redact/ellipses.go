package redact

import (
	"slices"
	"strings"
	"unicode"

	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
)

const ellipsis = "…"

// ellipses tells the ellipses that people and models wrote from those with which Mimir marks a cut. Text is copied
// from one payload into later ones, so the first payload that has an ellipsis beside some word decides. The key is
// the word with its ellipsis, and the value is true if a person or a model wrote it.
type ellipses map[string]bool

// note takes the payloads in the order in which they were stored.
func (known ellipses) note(p held) {
	if !strings.Contains(p.Body, ellipsis) {
		return
	}
	isWritten := !payloadKinds[p.holder.Kind].isRecorded || p.holder.IsReply
	var allData *jsonval.Layout
	allData.Rewrite(p.Body, func(text string) string {
		parts := strings.Split(text, ellipsis)
		for i := 1; i < len(parts); i++ {
			for _, key := range []string{lastWord(parts[i-1]) + ellipsis, ellipsis + firstWord(parts[i])} {
				if _, seen := known[key]; !seen && key != ellipsis {
					known[key] = isWritten
				}
			}
		}
		return text
	})
}

// onlyAtCuts drops the short pieces that stand beside an ellipsis which a person or a model wrote. A long piece
// is a copy whoever shortened it.
func (known ellipses) onlyAtCuts(findPieces finder) finder {
	return func(text string) []secret.Span {
		return slices.DeleteFunc(findPieces(text), func(piece secret.Span) bool {
			if piece.End-piece.Start >= minOwnLetters {
				return false
			}
			if strings.HasPrefix(text[piece.End:], ellipsis) {
				return known[lastWord(text[:piece.End])+ellipsis]
			}
			return known[ellipsis+firstWord(text[piece.Start:])]
		})
	}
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
