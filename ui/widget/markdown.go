package widget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"mimir/themes"
	"mimir/ui/safe"
)

// maxMarkdownBytes is the longest text that is set out as Markdown. A longer one is shown as it was typed.
const maxMarkdownBytes = 64 << 10

// Highlight draws text in a style, with the given words standing out.
func (s *Shell) Highlight(plain string, style themes.Style, words []string) string {
	var drawn strings.Builder
	for line := range strings.Lines(plain) {
		line, broken := strings.CutSuffix(line, "\n")
		for line != "" {
			at, length := firstOf(line, words)
			if at > 0 {
				drawn.WriteString(style.Render(line[:at]))
			}
			if length > 0 {
				drawn.WriteString(s.Match.Render(line[at : at+length]))
			}
			line = line[at+length:]
		}
		if broken {
			drawn.WriteByte('\n')
		}
	}
	return drawn.String()
}

// firstOf returns where the first of the words stands, and of those there the longest. With none it is the end.
func firstOf(line string, words []string) (at, length int) {
	at = len(line)
	for _, word := range words {
		if i := strings.Index(line[:min(len(line), at+len(word))], word); i >= 0 && word != "" && (i < at || len(word) > length) {
			at, length = i, len(word)
		}
	}
	return at, length
}

// Markdown sets a text out in lines of at most width cells. It keeps line
// breaks, addresses and HTML, since whoever looks for a secret must see them.
func (s *Shell) Markdown(source string, width int, highlighted []string) string {
	return s.render(goldmark.DefaultParser(), source, width, highlighted)
}

// Blocks is Markdown that leaves the marks within a line as they are, so that __init__.py keeps its name.
func (s *Shell) Blocks(source string, width int) string {
	return s.render(parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...)), source, width, nil)
}

func (s *Shell) render(reader parser.Parser, source string, width int, highlighted []string) string {
	source = strings.ReplaceAll(safe.Text(source), "\t", "    ")
	if len(source) > maxMarkdownBytes {
		return s.Highlight(source, themes.Style{}, highlighted)
	}
	m := markdown{s, []byte(source), highlighted}
	return strings.Join(m.blocks(reader.Parse(text.NewReader(m.source)), width), "\n")
}

type markdown struct {
	*Shell
	source      []byte
	highlighted []string
}

func (m markdown) blocks(parent ast.Node, width int) (lines []string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if len(lines) > 0 && node.HasBlankPreviousLines() {
			lines = append(lines, "")
		}
		lines = append(lines, m.block(node, max(width, 10))...)
	}
	return lines
}

func (m markdown) block(node ast.Node, width int) []string {
	switch node := node.(type) {
	case *ast.Heading:
		return Wrap(m.inline(node, m.Accent.Bolded()), width)
	case *ast.Paragraph, *ast.TextBlock:
		return Wrap(m.inline(node, themes.Style{}), width)
	case *ast.List:
		return m.blocks(node, width)
	case *ast.ListItem:
		bullet := bulletOf(node)
		margin := lipgloss.Width(bullet)
		return indent(m.blocks(node, width-margin), m.Dim.Render(bullet), strings.Repeat(" ", margin))
	case *ast.Blockquote:
		return indent(m.blocks(node, width-2), m.Dim.Render("▎ "), m.Dim.Render("▎ "))
	case *ast.ThematicBreak:
		return []string{m.Dim.Render(strings.Repeat("─", width))}
	}
	bar := m.Dim.Render("│ ")
	typed := m.verbatim(node)
	fenced, isCode := node.(*ast.FencedCodeBlock)
	language := ""
	if isCode && fenced.Info != nil {
		language = string(fenced.Info.Value(m.source))
	}
	switch at, _ := firstOf(typed, m.highlighted); {
	case !isCode || at < len(typed):
		typed = m.Highlight(typed, themes.Style{}, m.highlighted)
	case language == "diff" || language == "patch":
		typed = m.Diff(typed)
	case language != "":
		typed = m.Code(typed)
	}
	if language != "" {
		typed = m.Dim.Render(language) + "\n" + typed
	}
	return indent(Wrap(typed, width-2), bar, bar)
}

func (m markdown) verbatim(node ast.Node) string {
	typed := string(node.Lines().Value(m.source))
	if html, ok := node.(*ast.HTMLBlock); ok && html.HasClosure() {
		typed += string(html.ClosureLine.Value(m.source))
	}
	return strings.TrimRight(typed, "\n")
}

func bulletOf(item *ast.ListItem) string {
	list, _ := item.Parent().(*ast.List)
	if !list.IsOrdered() {
		return "• "
	}
	number := list.Start
	for before := item.PreviousSibling(); before != nil; before = before.PreviousSibling() {
		number++
	}
	return fmt.Sprintf("%d. ", number)
}

func indent(lines []string, first, rest string) []string {
	if lines = slices.Clone(lines); len(lines) == 0 {
		return []string{first}
	}
	for i := range lines {
		lines[i], first = first+lines[i], rest
	}
	return lines
}

func (m markdown) inline(parent ast.Node, style themes.Style) string {
	var drawn strings.Builder
	write := func(plain []byte, style themes.Style) {
		drawn.WriteString(m.Highlight(string(plain), style, m.highlighted))
	}
	linked := func(node ast.Node, address, title []byte) {
		drawn.WriteString(m.inline(node, style))
		write(fmt.Appendf(nil, " (%s)", strings.TrimSpace(string(address)+" "+string(title))), m.Dim)
	}
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			if write(node.Value(m.source), style); node.SoftLineBreak() || node.HardLineBreak() {
				drawn.WriteByte('\n')
			}
		case *ast.CodeSpan:
			drawn.WriteString(m.inline(node, m.Accent))
		case *ast.Emphasis:
			if node.Level > 1 {
				drawn.WriteString(m.inline(node, style.Bolded()))
			} else {
				drawn.WriteString(m.inline(node, style.Italicized()))
			}
		case *ast.Link:
			linked(node, node.Destination, node.Title)
		case *ast.Image:
			linked(node, node.Destination, node.Title)
		case *ast.AutoLink:
			write(node.Label(m.source), style)
		case *ast.RawHTML:
			write(node.Segments.Value(m.source), style)
		}
	}
	return drawn.String()
}
