package widget

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// columnGap is the space between two columns.
const columnGap = "  "

// Column is one column of a Table.
type Column[T any] struct {
	Heading string
	// Cell returns a text that is safe to draw. It may be styled.
	Cell func(T) string
	// Widest is the most cells that the column takes. Zero is for the one column that takes all the room that is left.
	Widest int
	// Right aligns the cells to the right.
	Right bool
	// Rank says when the column is left out for lack of room: the highest first, and zero never.
	Rank int
	// Mark follows the heading of the column that the table is sorted by. That column is never left out.
	Mark string
}

// Table is the columns that fit a width, each as wide as its cells need.
type Table[T any] struct {
	columns []Column[T]
	widths  []int
}

// NewTable lays columns out for the items that are in view. It leaves out a ranked column that has nothing in it.
func NewTable[T any](columns []Column[T], items []T, width int) Table[T] {
	const leastForRest = 12
	var t Table[T]
	for _, column := range columns {
		needed := 0
		for _, item := range items {
			needed = max(needed, ansi.StringWidth(column.Cell(item)))
		}
		if column.Mark != "" {
			column.Rank = 0
		}
		if needed == 0 && column.Rank > 0 {
			continue
		}
		needed = min(needed, cmp.Or(column.Widest, leastForRest))
		t.columns = append(t.columns, column)
		t.widths = append(t.widths, max(needed, ansi.StringWidth(column.Heading+column.Mark)))
	}

	for t.width() > width {
		if isDropped := t.dropColumn(); !isDropped {
			break
		}
	}
	if rest := slices.IndexFunc(t.columns, func(c Column[T]) bool { return c.Widest == 0 }); rest >= 0 {
		t.widths[rest] = max(t.widths[rest]+width-t.width(), 0)
	}
	return t
}

func (t *Table[T]) width() int {
	total := len(columnGap) * (len(t.widths) - 1)
	for _, width := range t.widths {
		total += width
	}
	return total
}

// dropColumn reports false if no column may be left out.
func (t *Table[T]) dropColumn() bool {
	highest := slices.MaxFunc(t.columns, func(a, b Column[T]) int { return a.Rank - b.Rank }).Rank
	if highest == 0 {
		return false
	}
	at := slices.IndexFunc(t.columns, func(c Column[T]) bool { return c.Rank == highest })
	t.columns = slices.Delete(t.columns, at, at+1)
	t.widths = slices.Delete(t.widths, at, at+1)
	return true
}

// Headings draws the line above the rows.
func (t Table[T]) Headings(s *Shell) string {
	return t.line(func(column Column[T]) string {
		if column.Mark != "" {
			return s.Accent.Render(column.Heading + column.Mark)
		}
		return s.Dim.Render(column.Heading)
	})
}

// Row draws one item.
func (t Table[T]) Row(item T) string {
	return t.line(func(column Column[T]) string { return column.Cell(item) })
}

func (t Table[T]) line(cellOf func(Column[T]) string) string {
	cells := make([]string, len(t.columns))
	for i, column := range t.columns {
		cell := cellOf(column)
		if column.Right {
			cell = strings.Repeat(" ", max(t.widths[i]-ansi.StringWidth(cell), 0)) + cell
		}
		cells[i] = Fit(cell, t.widths[i])
	}
	return strings.Join(cells, columnGap)
}
