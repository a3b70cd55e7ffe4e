package widget

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"mimir/themes"
	"mimir/ui/safe"
)

// maxMarkdownBytes is the longest text that is rendered as Markdown. A longer text is shown as it was typed.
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

// firstOf returns the offset and length of the word that occurs first, and of two at one offset the longer.
// If no word occurs, the offset is the end of the line.
func firstOf(line string, words []string) (at, length int) {
	at = len(line)
	for _, word := range words {
		if word == "" {
			continue
		}
		i := strings.Index(line[:min(len(line), at+len(word))], word)
		if i >= 0 && (i < at || len(word) > length) {
			at = i
			length = len(word)
		}
	}
	return at, length
}

// Markdown renders a text in lines of at most width cells. It keeps line
// breaks, addresses and HTML, since whoever looks for a secret must see them.
func (s *Shell) Markdown(source string, width int, highlighted []string) string {
	reader := goldmark.DefaultParser()
	reader.AddOptions(withTables)
	return s.renderMarkdown(reader, source, width, highlighted)
}

// Blocks is Markdown that leaves the marks within a line as they are, so that __init__.py keeps its name.
func (s *Shell) Blocks(source string, width int) string {
	reader := parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...), withTables)
	return s.renderMarkdown(reader, source, width, nil)
}

func (s *Shell) renderMarkdown(reader parser.Parser, source string, width int, highlighted []string) string {
	source = strings.ReplaceAll(safe.Text(source), "\t", "    ")
	if len(source) > maxMarkdownBytes {
		return s.Highlight(source, themes.Style{}, highlighted)
	}
	m := markdown{Shell: s, source: []byte(source), highlighted: highlighted}
	return strings.Join(m.blocks(reader.Parse(text.NewReader(m.source)), width), "\n")
}

type markdown struct {
	*Shell
	source      []byte
	highlighted []string
}

func (m markdown) blocks(parent ast.Node, width int) (lines []string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if len(lines) > 0 && (node.HasBlankPreviousLines() || node.Kind() == tables.KindTable) {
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
	case *tables.Table:
		return m.table(node, width)
	case *ast.ThematicBreak:
		return []string{m.Dim.Render(strings.Repeat("─", width))}
	}
	return m.literalBlock(node, width)
}

// literalBlock draws code or HTML as it was typed. A search match takes the place of syntax colours.
func (m markdown) literalBlock(node ast.Node, width int) []string {
	typed := m.verbatim(node)
	fenced, isFenced := node.(*ast.FencedCodeBlock)
	language := ""
	if isFenced && fenced.Info != nil {
		language = string(fenced.Info.Value(m.source))
	}

	firstMatch, _ := firstOf(typed, m.highlighted)
	switch {
	case !isFenced || firstMatch < len(typed):
		typed = m.Highlight(typed, themes.Style{}, m.highlighted)
	case language == "diff" || language == "patch":
		typed = m.Diff(typed)
	case language != "":
		typed = m.Code(typed)
	}
	if language != "" {
		typed = m.Dim.Render(language) + "\n" + typed
	}
	bar := m.Dim.Render("│ ")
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

// indent puts one prefix before the first line, and another before the rest.
func indent(lines []string, first, rest string) []string {
	if len(lines) == 0 {
		return []string{first}
	}
	indented := make([]string, len(lines))
	prefix := first
	for i, line := range lines {
		indented[i] = prefix + line
		prefix = rest
	}
	return indented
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
			write(node.Value(m.source), style)
			if node.SoftLineBreak() || node.HardLineBreak() {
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
