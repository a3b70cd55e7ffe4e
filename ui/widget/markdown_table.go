package widget

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"mimir/themes"
)

// withTables lets a parser read tables.
var withTables = parser.WithParagraphTransformers(util.Prioritized(wholeTables{}, 200))

// wholeTables leaves a table as it was typed if a row has more cells than the header, since those would be dropped.
type wholeTables struct{}

var delimiterRow = regexp.MustCompile(`^[\s:|]*-[\s:|-]*$`)

func (wholeTables) Transform(paragraph *ast.Paragraph, reader text.Reader, context parser.Context) {
	columns := 0
	for line := range strings.Lines(string(paragraph.Lines().Value(reader.Source()))) {
		cells := strings.TrimSpace(strings.ReplaceAll(line, `\|`, "x"))
		cells = strings.TrimSuffix(strings.TrimPrefix(cells, "|"), "|")
		count := strings.Count(cells, "|") + 1
		if columns == 0 && delimiterRow.MatchString(line) {
			columns = count
		}
		if columns > 0 && count > columns {
			return
		}
	}
	extension.NewTableParagraphTransformer().Transform(paragraph, reader, context)
}

// table draws a table in columns, and wraps its cells. With too little room for that, it lists each row's cells.
func (m markdown) table(table *tables.Table, width int) []string {
	const narrowest = 8
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		style := themes.Style{}
		if rows == nil {
			style = m.Strong
		}
		cells := make([]string, len(widths))
		cell := row.FirstChild()
		for i := 0; i < len(cells) && cell != nil; i++ {
			cells[i] = strings.ReplaceAll(m.inline(cell, style), `\|`, "|")
			widths[i] = max(widths[i], ansi.StringWidth(cells[i]), 1)
			cell = cell.NextSibling()
		}
		rows = append(rows, cells)
	}

	room := width - len(" | ")*(len(widths)-1)
	for i := range widths {
		widths[i] = min(widths[i], width)
	}
	for total(widths) > room {
		widest := slices.Index(widths, slices.Max(widths))
		if widths[widest] <= narrowest {
			return m.tableAsList(rows, width)
		}
		widths[widest]--
	}

	rules := make([]string, len(widths))
	for i, cells := range widths {
		rules[i] = strings.Repeat("─", cells)
	}
	lines := append(m.tableRow(rows[0], widths, table.Alignments), m.Dim.Render(strings.Join(rules, "─┼─")))
	for _, row := range rows[1:] {
		lines = append(lines, m.tableRow(row, widths, table.Alignments)...)
	}
	return lines
}

func total(numbers []int) (sum int) {
	for _, number := range numbers {
		sum += number
	}
	return sum
}

func (m markdown) tableRow(cells []string, widths []int, alignments []tables.Alignment) []string {
	wrapped := make([][]string, len(cells))
	height := 0
	for i, cell := range cells {
		wrapped[i] = Wrap(cell, widths[i])
		height = max(height, len(wrapped[i]))
	}
	lines := make([]string, height)
	for line := range lines {
		pieces := make([]string, len(cells))
		for i := range cells {
			if line < len(wrapped[i]) {
				pieces[i] = wrapped[i][line]
			}
			if alignments[i] == tables.AlignRight {
				pieces[i] = strings.Repeat(" ", max(widths[i]-ansi.StringWidth(pieces[i]), 0)) + pieces[i]
			}
			pieces[i] = Fit(pieces[i], widths[i])
		}
		lines[line] = strings.TrimRight(strings.Join(pieces, m.Dim.Render(" │ ")), " ")
	}
	return lines
}

func (m markdown) tableAsList(rows [][]string, width int) (lines []string) {
	if len(rows) == 1 {
		return Wrap(strings.Join(rows[0], m.Dim.Render(" │ ")), width)
	}
	for _, row := range rows[1:] {
		if lines != nil {
			lines = append(lines, "")
		}
		for i, cell := range row {
			lines = append(lines, Wrap(rows[0][i]+m.Dim.Render(": ")+cell, width)...)
		}
	}
	return lines
}
