package themes

import (
	"strings"

	"github.com/charmbracelet/lipgloss"
)

// Style is a Lip Gloss style that sets only colour and weight, and so need not
// measure a line to draw it. The zero Style is plain.
type Style struct {
	lipgloss.Style
	opening, closing string
}

func styled(style lipgloss.Style) Style {
	opening, closing, _ := strings.Cut(style.Render("x"), "x")
	return Style{Style: style, opening: opening, closing: closing}
}

// Render returns the text in this style.
func (s Style) Render(text string) string {
	if text == "" || strings.ContainsAny(text, "\n\t") {
		return s.Style.Render(text)
	}
	return s.opening + text + s.closing
}

// Bolded returns the style in bold.
func (s Style) Bolded() Style { return styled(s.Bold(true)) }

// Italicized returns the style in italics.
func (s Style) Italicized() Style { return styled(s.Italic(true)) }
