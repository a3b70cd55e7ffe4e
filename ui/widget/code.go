package widget

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"mimir/themes"
)

// token matches the syntax that most languages share. A highlighter with a lexer for each language
// would add its start-up time to every hook that an agent waits for.
var token = regexp.MustCompile(strings.Join([]string{
	`("(?:[^"\\]|\\.)*")(\s*:)?`,
	`('[^']*'|` + "`[^`]*`)",
	`((?:^|\s)(?://|#|--) .*)`,
	`\b(\d[\d._]*|true|false|null|nil|None)\b`,
	`\b(func|function|def|fn|class|type|struct|interface|import|package|from|return|` +
		`if|else|for|while|switch|case|const|let|var|async|await)\b`,
	`(&&|\|\||[;|]|\$\()`,
}, "|"))

// The first groups of token, in order. Keywords and shell operators follow.
const (
	stringGroup = iota + 1
	colonGroup
	otherStringGroup
	commentGroup
	literalGroup
)

// Code colours JSON, source code or a command that is already safe to draw. It changes no character.
func (s *Shell) Code(text string) string {
	if len(text) > maxMarkdownBytes {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		var drawn strings.Builder
		from := 0
		for _, match := range token.FindAllStringSubmatchIndex(line, -1) {
			start := match[0]
			style, end := s.styleOf(match)
			drawn.WriteString(line[from:start] + style.TabWidth(lipgloss.NoTabConversion).Render(line[start:end]))
			from = end
		}
		lines[i] = drawn.String() + line[from:]
	}
	return strings.Join(lines, "\n")
}

// styleOf returns the style for a match of token, and the offset where that style ends.
func (s *Shell) styleOf(match []int) (_ themes.Style, end int) {
	has := func(group int) bool { return match[2*group] >= 0 }
	switch {
	case has(colonGroup): // the name of a JSON member, without its colon
		return s.Accent, match[2*stringGroup+1]
	case has(stringGroup) || has(otherStringGroup):
		return s.Good, match[1]
	case has(commentGroup):
		return themes.Style{}.Italicized(), match[1] // never faint, since it may only look like a comment
	case has(literalGroup):
		return s.Warn, match[1]
	}
	return s.Accent.Bolded(), match[1]
}

// Rich renders a text as JSON if it is JSON, and otherwise as Markdown.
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
		if line == "" {
			continue
		}
		switch line[0] {
		case '+':
			lines[i] = s.Good.Render(line)
		case '-':
			lines[i] = s.Bad.Render(line)
		case '@':
			lines[i] = s.Dim.Render(line)
		case '*':
			lines[i] = s.Accent.Render(line)
		}
	}
	return strings.Join(lines, "\n")
}

// Memo caches a text that is slow to render.
type Memo struct {
	inputs       []any
	themeVersion int
	text         string
}

// Get returns the cached text. It calls render first if the theme or an input has changed.
// The inputs must be comparable.
func (m *Memo) Get(s *Shell, render func() string, inputs ...any) string {
	if m.themeVersion != s.themeVersion || !slices.Equal(m.inputs, inputs) {
		*m = Memo{inputs: inputs, themeVersion: s.themeVersion, text: render()}
	}
	return m.text
}
