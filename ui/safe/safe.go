// Package safe makes outside text fit to draw: it cannot move the cursor,
// change colours, write the clipboard or reorder what is read.
package safe

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// isControl reports whether a character acts on the terminal, or on the direction of text. Newline and tab do not.
func isControl(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// Text removes escape sequences and control and direction characters.
func Text(text string) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if isControl(r) {
			return -1
		}
		return r
	}, ansi.Strip(text))
}

// Line is Text on one line.
func Line(text string) string { return strings.Join(strings.Fields(Text(text)), " ") }

// Visible spells out what Text removes, and characters of no width too, so that
// whoever approves a value sees all of it.
func Visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if isControl(r) || unicode.Is(unicode.Cf, r) {
			fmt.Fprintf(&shown, "‹U+%04X›", r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// VisibleLine is Visible on one line, with a sign for each line break.
func VisibleLine(text string) string { return lineBreaks.Replace(Visible(text)) }

var lineBreaks = strings.NewReplacer("\n", "⏎", "\t", " ")
