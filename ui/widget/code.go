package widget

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"mimir/themes"
)

// token finds what most languages have in common. A highlighter with a lexer for
// each would add its start-up to every hook that an agent waits for.
var token = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*:)?|('[^']*'|` + "`[^`]*`" + `)|((?:^|\s)(?://|#|--) .*)|\b(\d[\d._]*|true|false|null|nil|None)\b|` +
	`\b(func|function|def|fn|class|type|struct|interface|import|package|from|return|if|else|for|while|switch|case|const|let|var|async|await)\b|(&&|\|\||[;|]|\$\()`)

// Code colours JSON, source code or a command that is already safe to draw. It changes no character.
func (s *Shell) Code(text string) string {
	if len(text) > maxMarkdownBytes {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		var drawn strings.Builder
		from := 0
		for _, at := range token.FindAllStringSubmatchIndex(line, -1) {
			style, end := s.styleOf(at)
			drawn.WriteString(line[from:at[0]] + style.TabWidth(lipgloss.NoTabConversion).Render(line[at[0]:end]))
			from = end
		}
		lines[i] = drawn.String() + line[from:]
	}
	return strings.Join(lines, "\n")
}

func (s *Shell) styleOf(at []int) (_ themes.Style, end int) {
	has := func(group int) bool { return at[2*group] >= 0 }
	switch {
	case has(2): // a member's name
		return s.Accent, at[3]
	case has(1) || has(3):
		return s.Good, at[1]
	case has(4):
		return themes.Style{}.Italicized(), at[1] // never faint, since it may only look like a comment
	case has(5):
		return s.Warn, at[1]
	}
	return s.Accent.Bolded(), at[1]
}

// Rich sets out a text as JSON if it is, and otherwise as Markdown.
func (s *Shell) Rich(text string, width int) string {
	if (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text)) {
		return s.Code(text)
	}
	return s.Markdown(text, width, nil)
}

// Diff colours the lines of a diff or a patch that is already safe to draw.
func (s *Shell) Diff(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if style, changed := map[byte]themes.Style{'+': s.Good, '-': s.Bad, '@': s.Dim, '*': s.Accent}[(line + " ")[0]]; changed {
			lines[i] = style.Render(line)
		}
	}
	return strings.Join(lines, "\n")
}

// Memo keeps a text that takes time to set out, for as long as what it is of stays the same.
type Memo struct {
	of    []any
	theme int
	text  string
}

// Get returns the text, which it makes anew if the theme or any of what it is of has changed. Those must be comparable.
func (m *Memo) Get(s *Shell, render func() string, of ...any) string {
	if m.theme != s.themes || !slices.Equal(m.of, of) {
		*m = Memo{of, s.themes, render()}
	}
	return m.text
}
