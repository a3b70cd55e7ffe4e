package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file tells the header from the titles above it. The first record is the header unless something speaks against
// that, so an odd cell in the first row of a clean table changes nothing.

// maxTitles is how many records below the first may be the header.
const maxTitles = 10

// findHeader returns the index of the header. suffices is Needs.Suffices.
func findHeader(records []record, suffices func(keys []string) bool) (int, error) {
	sample := records[:min(len(records), sampledRecords)]
	width, _ := commonest(sample, record.width)
	first := 0
	for first < len(sample)-1 && sample[first].isNarrow(width) {
		first++
	}

	candidates := []int{first}
	for at := first + 1; at < min(first+maxTitles, len(sample)-1); at++ {
		if sample[at].width() >= width && sample[at].hasDistinctCells() {
			candidates = append(candidates, at)
		}
	}
	if sufficient := keepSufficient(sample, candidates, suffices); len(sufficient) > 0 {
		candidates = sufficient
	}

	header := candidates[0]
	for _, at := range candidates[1:] {
		switch compareAsHeaders(sample[header:at], sample[at], sample[at+1:], width) {
		case lowerIsHeader:
			return at, nil
		case eitherIsHeader:
			return 0, fmt.Errorf("line %[1]d or line %[2]d could be the header; if line %[1]d is a title, delete it, "+
				"and if it is the header, have the graph read one of its columns, as in {%[3]s}",
				sample[header].line, sample[at].line, keyOf(sample[header].cells[0], 0))
		case upperIsHeader:
		}
	}
	return header, nil
}

// keepSufficient returns the candidates that name every column that the graph reads.
func keepSufficient(records []record, candidates []int, suffices func(keys []string) bool) (sufficient []int) {
	for _, at := range candidates {
		var keys []string
		for column, name := range records[at].names() {
			keys = append(keys, keyOf(name, column))
		}
		if suffices(keys) {
			sufficient = append(sufficient, at)
		}
	}
	return sufficient
}

// verdict says which of two records is the header.
type verdict int

const (
	upperIsHeader verdict = iota
	lowerIsHeader
	eitherIsHeader
)

// compareAsHeaders weighs the first of the records above against the lower record, by the rows below both.
func compareAsHeaders(above []record, lower record, rows []record, width int) verdict {
	upper := above[0]
	valueColumns := findValueColumns(rows, width)
	isRow := func(r record) bool { return !r.isNarrow(width) && !r.couldBeTitle(valueColumns) }
	if slices.ContainsFunc(lower.names(), isNoName) || slices.ContainsFunc(above[1:], isRow) {
		return upperIsHeader
	}

	looksLikeTitle := upper.hasSignOfTitle() || upper.width() > len(lower.cells)
	namesItsValues := slices.ContainsFunc(valueColumns, func(column int) bool {
		return isNameIn(namesOfValues, lower.cells[column])
	})
	hasUsualNames := lower.hasUsualNames() && !slices.ContainsFunc(rows, record.hasUsualNames)
	switch {
	case upper.isMerged() && !upper.hasUsualNames():
		return lowerIsHeader
	case upper.hasUsualNames() && !upper.hasSignOfTitle():
		return upperIsHeader
	case namesItsValues, hasUsualNames && len(valueColumns) > 0:
		return lowerIsHeader
	case !hasUsualNames && len(valueColumns) < 2:
		return upperIsHeader
	case looksLikeTitle:
		return lowerIsHeader
	case slices.ContainsFunc(upper.names(), isUsualName):
		return upperIsHeader
	}
	return eitherIsHeader
}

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
	hasValue := func(column int) bool { return valueCell.MatchString(r.cell(column)) }
	return r.hasSignOfTitle() && !slices.ContainsFunc(valueColumns, hasValue)
}
