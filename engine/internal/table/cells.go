package table

import (
	"regexp"
	"slices"
	"strings"
)

// This file tells what a record's cells look like: names of columns, values or a title.

// findValueColumns returns the columns that have a number, a date, an id or an address in each cell that is filled.
func findValueColumns(rows []record, width int) (columns []int) {
	for column := range width {
		values := 0
		texts := 0
		for _, row := range rows {
			switch cell := row.cell(column); {
			case valueCell.MatchString(cell):
				values++
			case !missingCell.MatchString(cell):
				texts++
			}
		}
		if values > 0 && texts == 0 {
			columns = append(columns, column)
		}
	}
	return columns
}

var (
	// valueCell matches 007, -1.5, $3, 2026-03-01 09:30, T-42 and ada@example.com.
	valueCell   = regexp.MustCompile(`^([-+#(\p{Sc} ]*\d[-+\d\p{Sc}.,:/%)'TZ ]*|[A-Z]+-?\d{2,}|[A-Z]+-\d|\S+@\S+\.\w+)$`)
	missingCell = regexp.MustCompile(`(?i)^(#?n/?a|nan|null|nil|none|unknown|missing|tbd|[-–—?.]*)$`)
	// titleCell matches a label with its colon, and a cell with a year in it.
	titleCell = regexp.MustCompile(`:( |$)|\b(19|20)\d\d\b`)
	lastWord  = regexp.MustCompile(`(\p{Lu}?\p{Ll}+|\p{Lu}+)\P{L}*$`)
)

// isNoName reports whether a cell is what a row would have, and not a header.
func isNoName(cell string) bool { return valueCell.MatchString(cell) || missingCell.MatchString(cell) }

// These are the words with which the names of columns often end.
var (
	namesOfValues = strings.Fields("id nr number key date time timestamp created updated year age amount price cost " +
		"total count quantity qty score rating email phone zip")
	namesOfTexts = strings.Fields("name title subject body text message description summary comment note notes " +
		"question answer prompt status type category priority label customer user author owner company product " +
		"city country address url field value")
)

func isNameIn(words []string, cell string) bool {
	const maxWords = 3
	found := lastWord.FindStringSubmatch(cell)
	return found != nil && len(strings.Fields(cell)) <= maxWords && slices.Contains(words, strings.ToLower(found[1]))
}

func isUsualName(cell string) bool {
	return isNameIn(namesOfValues, cell) || isNameIn(namesOfTexts, cell)
}

// isBareName reports that a cell is a usual name and no phrase: "price" or "Ticket ID", but not "no price".
func isBareName(cell string) bool {
	words := strings.Fields(cell)
	return isUsualName(cell) && (len(words) == 1 || strings.EqualFold(words[len(words)-1], "id"))
}

// cell returns a cell without the spaces around it. A record that ends early has empty cells.
func (r record) cell(column int) string {
	if column >= len(r.cells) {
		return ""
	}
	return strings.TrimSpace(r.cells[column])
}

// names returns the cells as the names of columns.
func (r record) names() (names []string) {
	for column := range r.width() {
		names = append(names, r.cell(column))
	}
	return names
}

// keys returns the keys that the columns would have if the record were the header.
func (r record) keys() (keys []string) {
	for column, name := range r.names() {
		keys = append(keys, keyOf(name, column))
	}
	return keys
}

// isNarrow reports that the record has at most half as many cells as the table.
func (r record) isNarrow(tableWidth int) bool { return 2*r.width() <= tableWidth }

func (r record) countDistinctCells() int {
	return len(slices.Compact(slices.Sorted(slices.Values(r.names()))))
}

func (r record) hasDistinctCells() bool { return r.countDistinctCells() == r.width() }

// isMerged reports that one text fills every cell, which is how some programs save cells that were merged.
func (r record) isMerged() bool { return r.width() > 1 && r.countDistinctCells() == 1 }

// hasUsualNames reports that most of several cells are words that columns are often named by.
func (r record) hasUsualNames() bool {
	unusual := slices.DeleteFunc(r.names(), isUsualName)
	return r.width() > 1 && 2*len(unusual) < r.width()
}

// hasSignOfTitle reports that the record is merged, or has a label, a year or a gap.
func (r record) hasSignOfTitle() bool {
	names := r.names()
	return r.isMerged() || slices.ContainsFunc(names, titleCell.MatchString) || slices.Contains(names[1:], "")
}

// couldBeTitle reports that a record has a sign of a title, and does not fit the rows below it.
func (r record) couldBeTitle(valueColumns []int) bool {
	return r.hasSignOfTitle() && !r.hasValueIn(valueColumns)
}

func (r record) hasValueIn(columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool { return valueCell.MatchString(r.cell(column)) })
}

func (r record) hasBareName() bool { return slices.ContainsFunc(r.names(), isBareName) }

// hasNameUnlike reports that one of several cells is a bare name, in a column in which no row has one.
func (r record) hasNameUnlike(rows []record) bool {
	for column, name := range r.names() {
		hasNameToo := func(row record) bool { return isBareName(row.cell(column)) }
		if r.width() > 1 && isBareName(name) && !slices.ContainsFunc(rows, hasNameToo) {
			return true
		}
	}
	return false
}

// looksLikeHeaderOf reports that the record has a name that the rows have not, or a text above a column of values.
func (r record) looksLikeHeaderOf(rows []record) bool {
	isNamed := func(column int) bool { return !isNoName(r.cell(column)) }
	return r.hasUsualNames() || r.hasNameUnlike(rows) || slices.ContainsFunc(findValueColumns(rows, r.width()), isNamed)
}
