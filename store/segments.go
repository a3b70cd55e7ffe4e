package store

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// lastSegmentedSlot is the SQL for the last slot that a segment covers.
const lastSegmentedSlot = `coalesce((SELECT last FROM segments ORDER BY first DESC LIMIT 1), 0)`

// Segment is a range of slots that share an inverted index. Size is roughly the bytes of their terms.
type Segment struct{ First, Last, Size int }

func segmentColumns(s *Segment) []any { return []any{&s.First, &s.Last, &s.Size} }

// Segments lists the segments in the order of their slots.
func (v View) Segments(ctx context.Context) ([]Segment, error) {
	return queryAll(ctx, v, segmentColumns, `SELECT first, last, size FROM segments ORDER BY first`)
}

// Tail returns the first slots that no segment covers yet, up to about the given size.
func (v View) Tail(ctx context.Context, size int) (Segment, error) {
	return queryOne(ctx, v, segmentColumns, `
		SELECT `+lastSegmentedSlot+` + 1, coalesce(max(slot), `+lastSegmentedSlot+`), coalesce(sum(size), 0) FROM (
			SELECT slot, size, sum(size) OVER (ORDER BY slot) - size AS before FROM terms
			WHERE slot > `+lastSegmentedSlot+` LIMIT ?1 / ?2
		) WHERE before < ?1`, size, minSlotSize)
}

// StaleSegments lists the segments in which the number of stale slots is least or more.
func (v View) StaleSegments(ctx context.Context, least int) ([]Segment, error) {
	return queryAll(ctx, v, segmentColumns, `
		SELECT first, last, size FROM segments
		WHERE (SELECT count(*) FROM stale_slots) >= ?1
		AND (SELECT count(*) FROM stale_slots WHERE slot BETWEEN first AND last) >= ?1`, least)
}

// StaleSlots lists the slots that segments still list, although no record has them any more.
func (v View) StaleSlots(ctx context.Context) ([]int, error) {
	columns := func(slots *[]int) []any { return []any{jsonColumn{slots}} }
	return queryOne(ctx, v, columns, `SELECT json_group_array(slot) FROM stale_slots`)
}

// SlotTerms is the terms in one slot.
type SlotTerms struct {
	Slot  int
	Shelf Shelf
	Terms
}

// TermsIn returns the terms of a range of slots, in order.
func (v View) TermsIn(ctx context.Context, s Segment) ([]SlotTerms, error) {
	columns := func(t *SlotTerms) []any { return []any{&t.Slot, &t.Shelf, &t.Words, &t.Facets, &t.Title, &t.Body} }
	return queryAll(ctx, v, columns, `
		SELECT slot, shelf, words, facets, title, body FROM terms WHERE slot BETWEEN ? AND ? ORDER BY slot`, s.First, s.Last)
}

// PutSegment stores a segment with the posting list of each term. It replaces the segments within its range.
func (t *Tx) PutSegment(s Segment, lists map[string][]byte) error {
	err := t.execEach([]string{
		`DELETE FROM postings WHERE segment BETWEEN ?1 AND ?2`,
		`DELETE FROM segments WHERE first BETWEEN ?1 AND ?2`,
		`DELETE FROM stale_slots WHERE slot BETWEEN ?1 AND ?2`,
		`INSERT INTO segments (first, last, size, shelves)
			SELECT ?1, ?2, coalesce(sum(size), 0), coalesce(sum(DISTINCT 1 << shelf), 0)
			FROM terms WHERE slot BETWEEN ?1 AND ?2`,
		`DELETE FROM segments WHERE first = ?1 AND size = 0 AND ?2 < ` + lastSegmentedSlot,
	}, s.First, s.Last)
	if err != nil {
		return err
	}
	return t.insertPostings("postings", int64(s.First), lists)
}

// MergeSegments makes one segment of adjacent ones, by concatenating each term's posting lists. Stale slots stay stale.
func (t *Tx) MergeSegments(ctx context.Context, adjacent []Segment) error {
	first := adjacent[0].First
	last := adjacent[len(adjacent)-1].Last
	type posting struct {
		term string
		list []byte
	}
	columns := func(p *posting) []any { return []any{&p.term, &p.list} }
	rows, err := queryAll(ctx, t.View, columns, `
		SELECT term, list FROM postings WHERE segment BETWEEN ? AND ? ORDER BY segment`, first, last)
	if err != nil {
		return err
	}
	lists := map[string][]byte{}
	for _, row := range rows {
		lists[row.term] = append(lists[row.term], row.list...)
	}

	for _, later := range adjacent[1:] {
		_, err := t.exec(`
			UPDATE segments SET last = later.last, size = segments.size + later.size,
				shelves = segments.shelves | later.shelves
			FROM segments later WHERE segments.first = ? AND later.first = ?`, first, later.First)
		if err != nil {
			return err
		}
	}
	err = t.execEach([]string{
		`DELETE FROM postings WHERE segment BETWEEN ?1 AND ?2`,
		`DELETE FROM segments WHERE first > ?1 AND first <= ?2`,
	}, first, last)
	if err != nil {
		return err
	}
	return t.insertPostings("postings", int64(first), lists)
}

// insertPostings stores the posting list of each term of a segment, in one of the two tables that have such lists.
func (t *Tx) insertPostings(table string, segment int64, lists map[string][]byte) error {
	for terms := range slices.Chunk(slices.Sorted(maps.Keys(lists)), rowsPerStatement) {
		values := make([]any, 0, 3*len(terms))
		for _, term := range terms {
			values = append(values, segment, term, lists[term])
		}
		rows := repeatRow("(?, ?, ?)", len(terms))
		if _, err := t.exec(`INSERT INTO `+table+` (segment, term, list) VALUES `+rows, values...); err != nil {
			return err
		}
	}
	return nil
}

// Postings returns the posting lists of the terms between from and to, concatenated. It reads every segment that
// has records of the shelf.
func (v View) Postings(ctx context.Context, shelf Shelf, from, to string) ([]byte, error) {
	// One value costs far less than a call into C for each row.
	return queryOne(ctx, v, oneColumn[[]byte], `
		SELECT CAST(group_concat(p.list, '') AS BLOB) FROM segments s
		CROSS JOIN postings p ON p.segment = s.first AND p.term BETWEEN ? AND ?
		WHERE s.shelves & ?`, from, to, 1<<shelf)
}

// formsBit is set among a segment's shelves if it has word forms, which English text has none of.
const formsBit = 1 << 8

// MarkForms records that a segment has word forms.
func (t *Tx) MarkForms(s Segment) error {
	_, err := t.exec(`UPDATE segments SET shelves = shelves | ? WHERE first = ?`, formsBit, s.First)
	return err
}

// FormPostings is Postings for word forms. If any terms are given, it returns the lists of those alone.
func (v View) FormPostings(ctx context.Context, shelf Shelf, from, to string, terms ...string) ([]byte, error) {
	return queryOne(ctx, v, oneColumn[[]byte], `
		SELECT CAST(group_concat(p.list, '') AS BLOB) FROM segments s
		CROSS JOIN postings p ON p.segment = s.first AND p.term BETWEEN ?1 AND ?2
		WHERE s.shelves & ?3 = ?3 AND (?4 = '' OR instr(' ' || ?4 || ' ', ' ' || p.term || ' '))`,
		from, to, 1<<shelf|formsBit, strings.Join(terms, " "))
}
