package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// sampledRecords is how many records the separator and the header are told from.
const sampledRecords = 200

// record is one row of a CSV file that is not empty.
type record struct {
	line  int
	cells []string
	// followsGap says that the line above it is empty, or has only separators.
	followsGap bool
}

// width counts the cells up to the last that is not blank.
func (r record) width() int {
	for i, cell := range slices.Backward(r.cells) {
		if strings.TrimSpace(cell) != "" {
			return i + 1
		}
	}
	return 0
}

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^"?sep=(.)"?\n`)

// readSeparated reads CSV or TSV.
func readSeparated(text string, prefersTabs bool, needs Needs) (t Table, err error) {
	if declared := separatorLine.FindStringSubmatch(text); declared != nil {
		t.Separator = declared[1]
		text = text[len(declared[0])-1:] // an empty line, so that the others keep their numbers
	} else if t.Separator, err = findSeparator(text, prefersTabs, needs); err != nil {
		return t, err
	}
	records, err := parse(text, t.Separator, MaxRows+sampledRecords)
	if err != nil || len(records) == 0 {
		return t, err
	}

	titles, err := findHeader(records, needs, isTypedWithSpaces(text, t.Separator))
	if err != nil {
		return t, err
	}
	if titles > 0 {
		const notice = "line %d is taken as the header, and what is above it as a title"
		t.Notices = []string{fmt.Sprintf(notice, records[titles].line)}
	}
	header := records[titles]
	t.Columns = header.names()
	keys, err := keysOf(t.Columns)
	if err != nil {
		return t, fmt.Errorf("line %d: %w", header.line, err)
	}
	for _, r := range records[titles+1:] {
		if slices.Equal(r.cells, header.cells) { // as where files were joined
			continue
		}
		row, err := rowOf(r, header, keys)
		if err != nil {
			return t, err
		}
		t.Rows = append(t.Rows, row)
	}
	return t, nil
}

// parse returns up to so many records. A quote inside a cell that does not begin with one is text, as in 5" disk.
func parse(text, separator string, limit int) ([]record, error) {
	records, err := parseWith(text, separator, limit, false)
	if errors.Is(err, csv.ErrBareQuote) {
		records, err = parseWith(text, separator, limit, true)
	}
	if fault, isFault := errors.AsType[*csv.ParseError](err); isFault {
		err = fmt.Errorf(`line %d: a cell begins with a quote and does not end with one; write a quote inside it as ""`,
			fault.StartLine)
	}
	return records, err
}

func parseWith(text, separator string, limit int, allowsBareQuotes bool) (records []record, _ error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = []rune(separator)[0]
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = allowsBareQuotes
	reader.TrimLeadingSpace = isTypedWithSpaces(text, separator)
	isAfterEmptyRow := false
	for len(records) < limit {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return records, err
		}
		line, _ := reader.FieldPos(0)
		// With bare quotes allowed, one that is never closed would take the lines after it into its cell.
		if source := strings.TrimSpace(text[start:reader.InputOffset()]); allowsBareQuotes && strings.Contains(source, "\n") {
			if _, err := parseWith(source, separator, 1, false); errors.Is(err, csv.ErrQuote) {
				return records, &csv.ParseError{StartLine: line, Err: csv.ErrQuote}
			}
		}
		r := record{line: line, cells: cells, followsGap: isAfterEmptyRow || text[start] == '\n'}
		isAfterEmptyRow = r.width() == 0
		if !isAfterEmptyRow {
			records = append(records, r)
		}
	}
	return records, nil
}

// isTypedWithSpaces reports whether each separator in the first lines is followed by a space, or below the header by a
// quote.
func isTypedWithSpaces(text, separator string) bool {
	const searchedBytes = 64 << 10
	var lines []string
	for line := range strings.Lines(text[:min(len(text), searchedBytes)]) {
		if strings.Contains(line, separator) && len(lines) < 3 {
			lines = append(lines, line)
		}
	}
	lacksSpace := func(line string) bool { return strings.Count(line, separator) > strings.Count(line, separator+" ") }
	lacksSpaceAndQuote := func(line string) bool { return lacksSpace(strings.ReplaceAll(line, separator+`"`, "")) }
	return separator != "\t" && len(lines) > 1 && !lacksSpace(lines[0]) && !slices.ContainsFunc(lines, lacksSpaceAndQuote)
}

// findSeparator returns the one that gives most records below the titles the same number of cells.
func findSeparator(text string, prefersTabs bool, needs Needs) (string, error) {
	type fit struct{ records, cells int }
	best := ","
	if prefersTabs {
		best = "\t"
	}
	var bestFit fit
	rival := ""
	for _, separator := range []string{"\t", ",", ";", "|"} {
		records, _ := parse(text, separator, sampledRecords) // a fault is reported once the separator is chosen
		records = records[needs.countOneCellTitles(records):]
		var found fit
		found.cells, found.records = commonest(records, func(r record) int { return len(r.cells) })
		switch {
		case found.cells < 2 || 2*found.records <= len(records):
		case prefersTabs && separator == "\t":
			return separator, nil
		case found == bestFit:
			rival = separator
		case found.records > bestFit.records || found.records == bestFit.records && found.cells > bestFit.cells:
			best = separator
			bestFit = found
			rival = ""
		}
	}
	if rival != "" {
		return "", fmt.Errorf("its cells could be separated by %q or by %q; add a first line such as sep=%s",
			best, rival, rival)
	}
	return best, nil
}

// commonest returns the measure that most records have, the largest of several, and how many have it.
func commonest(records []record, measure func(record) int) (value, times int) {
	counts := map[int]int{}
	for _, r := range records {
		measured := measure(r)
		counts[measured]++
		if counts[measured] > times || counts[measured] == times && measured > value {
			value = measured
			times = counts[measured]
		}
	}
	return value, times
}

func keysOf(columns []string) (keys []string, _ error) {
	for at, column := range columns {
		key := keyOf(column, at)
		if earlier := slices.Index(keys, key); earlier >= 0 {
			return nil, fmt.Errorf("the columns %d and %d would both be {%s}; give each a name of its own", earlier+1, at+1, key)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// rowOf gives a record that ends early empty cells. It refuses one that does not seem to be a row of this table.
func rowOf(r, header record, keys []string) (map[string]any, error) {
	switch {
	case r.width() > len(keys):
		return nil, fmt.Errorf("line %d has %d cells, and the header on line %d names %d; put a cell that has the "+
			"separator in quotes, name every column, or delete a title above the header",
			r.line, r.width(), header.line, len(keys))
	case len(r.cells) == 1 && len(keys) > 1:
		return nil, fmt.Errorf("line %d has one cell, and the header on line %d names %d; delete that line, "+
			"or if it goes on from the line before, put the whole cell in quotes", r.line, header.line, len(keys))
	}
	row := make(map[string]any, len(keys))
	for at, key := range keys {
		row[key] = ""
		if at < len(r.cells) {
			row[key] = r.cells[at]
		}
	}
	return row, nil
}
