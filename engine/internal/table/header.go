package table

import (
	"fmt"
	"slices"
)

// This file tells the header from the titles above it. A line is left out as a title only on strong evidence: the
// columns that the graph reads, or several signs together. With no sign, the first line is the header, so an odd cell
// in the first row of a clean table changes nothing. With a weak sign, the table is refused as ambiguous.

// nearRecords is how many records may be the header whatever they have. One further down needs a sign.
const nearRecords = 10

// findHeader returns the index of the header. isSpaced says that a space follows each separator, as it does in prose.
func findHeader(records []record, needs Needs, isSpaced bool) (int, error) {
	sample := records[:min(len(records), sampledRecords)]
	width, _ := commonest(sample[needs.countOneCellTitles(sample):], record.width)
	first := 0
	for first < len(sample)-1 && sample[first].isNarrow(width) {
		first++
	}

	candidates := needs.keepSufficient(sample, findCandidates(sample, first, width))
	header := candidates[0]
	rival := header
	for _, at := range candidates[1:] {
		switch compareAsHeaders(sample[header:at], sample[at], sample[at+1:], width) {
		case lowerIsHeader:
			return at, nil
		case eitherIsHeader:
			rival = at
		case upperIsHeader:
		}
	}
	if rival != header {
		return 0, fmt.Errorf("line %[1]d or line %[2]d could be the header; if line %[2]d is, delete the title "+
			"above it, and if line %[1]d is, have the graph read one of its columns, as in {%[3]s}",
			sample[header].line, sample[rival].line, keyOf(sample[header].cells[0], 0))
	}

	isBelowNarrowLines := header > 0 && header == first
	if isBelowNarrowLines && !needs.singlesOut(sample, header) && !areTitlesAbove(sample, header, isSpaced) {
		return 0, fmt.Errorf("line %[1]d or line %[2]d could be the header; if line %[2]d is, delete the title "+
			"above it, and if line %[1]d is, put each cell that has the separator in quotes",
			sample[0].line, sample[header].line)
	}
	return header, nil
}

// findCandidates returns the records that may be the header, from the first that is wide enough on.
func findCandidates(sample []record, first, width int) []int {
	candidates := []int{first}
	for at := first + 1; at < len(sample)-1; at++ {
		r := sample[at]
		isNear := at < first+nearRecords
		if r.width() >= width && r.hasDistinctCells() && (isNear || r.followsGap || r.hasUsualNames()) {
			candidates = append(candidates, at)
		}
	}
	return candidates
}

// areTitlesAbove reports whether the narrow records above one are titles. The first of them may instead be the header
// of a table whose cells have the separator in them, without quotes.
func areTitlesAbove(sample []record, at int, isSpaced bool) bool {
	lower := sample[at]
	rows := sample[at+1:]
	isPadded := len(sample[0].cells) >= lower.width()
	if isPadded || lower.hasUsualNames() {
		return true
	}
	isSetApart := lower.followsGap && len(rows) > 0 && !rows[0].followsGap
	return !isSpaced && (isSetApart || lower.looksLikeHeaderOf(rows))
}

// countOneCellTitles counts the records of one cell at the start, if a header and a row follow them. Such titles may
// outnumber the rows, and so must not count towards the table's shape.
func (n Needs) countOneCellTitles(records []record) int {
	at := slices.IndexFunc(records, func(r record) bool { return r.width() > 1 })
	if at <= 0 || at == len(records)-1 {
		return 0
	}
	if n.singlesOut(records, at) || records[at].looksLikeHeaderOf(records[at+1:]) {
		return at
	}
	return 0
}

// keepSufficient returns the candidates that name every column that the graph reads, and of those, the ones that name
// what its scripts read too. A test that no candidate passes is passed over.
func (n Needs) keepSufficient(records []record, candidates []int) []int {
	for _, suffices := range []func([]string) bool{n.Suffices, n.sufficesForScripts} {
		lacksColumn := func(at int) bool { return !suffices(records[at].keys()) }
		if sufficient := slices.DeleteFunc(slices.Clone(candidates), lacksColumn); len(sufficient) > 0 {
			candidates = sufficient
		}
	}
	return candidates
}

func (n Needs) sufficesForScripts(keys []string) bool {
	return !slices.ContainsFunc(n.ReadByScripts, func(key string) bool { return !slices.Contains(keys, key) })
}

// singlesOut reports that a record names the columns that the graph reads, and that the first record does not.
func (n Needs) singlesOut(records []record, at int) bool {
	return slices.Equal(n.keepSufficient(records, []int{0, at}), []int{at})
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
	if slices.ContainsFunc(lower.names(), isNoName) || upper.hasUsualNames() && !upper.hasSignOfTitle() {
		return upperIsHeader
	}
	signs := signsOfHeaderIn(lower, rows, width)
	isRow := func(r record) bool { return !r.isNarrow(width) && !r.couldBeTitle(signs.valueColumns) }
	if slices.ContainsFunc(above[1:], isRow) {
		return signs.weighAgainstRows(above)
	}
	if upper.isMerged() && !upper.hasUsualNames() {
		return lowerIsHeader
	}
	return signs.weighAgainst(upper, upper.hasSignOfTitle() || upper.width() > len(lower.cells))
}

// signsOfHeader is what speaks for a record as the header of the rows below it.
type signsOfHeader struct {
	valueColumns []int
	// namesItsValues says that it has a name such as "id" or "date" above a column of values.
	namesItsValues bool
	// hasUsualNames says that most of its cells are usual names, as no row's are. isPlain adds that one is bare.
	hasUsualNames, isPlain bool
	// hasOwnName says that it has a bare name in a column in which no row has one.
	hasOwnName bool
	followsGap bool
}

func signsOfHeaderIn(r record, rows []record, width int) (s signsOfHeader) {
	s.valueColumns = findValueColumns(rows, width)
	s.namesItsValues = slices.ContainsFunc(s.valueColumns, func(column int) bool {
		return isNameIn(namesOfValues, r.cells[column])
	})
	s.hasUsualNames = r.hasUsualNames() && !slices.ContainsFunc(rows, record.hasUsualNames)
	s.isPlain = s.hasUsualNames && r.hasBareName()
	s.hasOwnName = r.hasNameUnlike(rows)
	s.followsGap = r.followsGap
	return s
}

// weighAgainstRows is the verdict where the records above could be a header with rows of its own.
func (s signsOfHeader) weighAgainstRows(above []record) verdict {
	fitsRowsBelow := func(r record) bool { return r.hasValueIn(s.valueColumns) }
	switch {
	case s.isPlain && s.followsGap && s.namesItsValues && !slices.ContainsFunc(above, fitsRowsBelow):
		return lowerIsHeader
	case s.hasUsualNames && s.namesItsValues, s.followsGap && s.hasOwnName:
		return eitherIsHeader
	}
	return upperIsHeader
}

// weighAgainst is the verdict where only titles lie between the upper record and this one.
func (s signsOfHeader) weighAgainst(upper record, looksLikeTitle bool) verdict {
	isSetApart := looksLikeTitle && s.followsGap
	switch {
	case s.isPlain && (s.namesItsValues || isSetApart):
		return lowerIsHeader
	case s.namesItsValues, s.hasUsualNames && len(s.valueColumns) > 0, looksLikeTitle && len(s.valueColumns) > 1:
		return eitherIsHeader
	case upper.hasBareName():
		return upperIsHeader
	case s.hasUsualNames, s.hasOwnName, isSetApart:
		return eitherIsHeader
	case len(s.valueColumns) < 2, slices.ContainsFunc(upper.names(), isUsualName):
		return upperIsHeader
	}
	return eitherIsHeader
}
