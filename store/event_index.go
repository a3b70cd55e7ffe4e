package store

import (
	"context"
	"iter"
)

// EventSegment is a range of events that share an inverted index.
type EventSegment struct {
	// ID is new for each build.
	ID          int64
	First, Last int64
	// Size is the bytes of the texts that it indexes.
	Size int
	// IsStale says that one of its events has changed or gone since it was built.
	IsStale bool
}

// EventSegments lists the segments in the order of their events.
func (v View) EventSegments(ctx context.Context) ([]EventSegment, error) {
	columns := func(s *EventSegment) []any { return []any{&s.ID, &s.First, &s.Last, &s.Size, &s.IsStale} }
	return queryIndexed(ctx, v, columns, `SELECT id, first, last, size, stale FROM event_segments ORDER BY first`)
}

// EventDirectory returns what a segment records of each of its events, in the index's own encoding.
func (v View) EventDirectory(ctx context.Context, segment int64) ([]byte, error) {
	return queryOne(ctx, v, oneColumn[[]byte], `SELECT directory FROM event_segments WHERE id = ?`, segment)
}

// EventPostings returns the posting lists of the terms between from and to, concatenated.
func (v View) EventPostings(ctx context.Context, from, to string) ([]byte, error) {
	return exactlyOne(queryIndexed(ctx, v, oneColumn[[]byte], `
		SELECT CAST(group_concat(p.list, '') AS BLOB) FROM event_segments s
		CROSS JOIN event_postings p ON p.segment = s.first AND p.term BETWEEN ? AND ?`, from, to))
}

// selectWithTexts is selectEvents with the texts of the events' records. A deleted record has none.
const selectWithTexts = `
	SELECT e.id, e.session, e.at, e.kind, coalesce(e.record, 0), e.subagent, e.failed, e.call, e.tool,
		iif(r.deleted_at IS NULL, coalesce(r.content, e.text), '')
	FROM session_events e LEFT JOIN records r ON r.id = e.record `

// SearchableEvents yields, in order, the events of a range that have a text to search. That is all but the results of
// calls that succeeded. A deleted record's text is among them, since the record may be restored.
func (v View) SearchableEvents(ctx context.Context, first, last int64) iter.Seq2[SessionEvent, error] {
	return queryEach(ctx, v, eventColumns, `
		SELECT e.id, e.session, e.at, e.kind, 0, e.subagent, e.failed, '', e.tool, coalesce(r.content, e.text)
		FROM session_events e LEFT JOIN records r ON r.id = e.record
		WHERE e.id BETWEEN ? AND ? AND (e.kind != ? OR e.failed) AND (e.record IS NOT NULL OR e.text != '')
		ORDER BY e.id`, first, last, EventResult)
}

// EventsByID returns the events that have some ids, with the texts of their records, in no order.
func (v View) EventsByID(ctx context.Context, ids []int64) ([]SessionEvent, error) {
	return queryAll(ctx, v, eventColumns, selectWithTexts+`WHERE e.id IN (SELECT value FROM json_each(?))`, jsonList(ids))
}

// EventChanges counts how often an event has been changed or deleted.
func (v View) EventChanges(ctx context.Context) (int64, error) {
	return exactlyOne(queryIndexed(ctx, v, oneColumn[int64], `SELECT count FROM event_changes`))
}

// EventsStamp changes whenever an event is added, changed or deleted.
type EventsStamp struct{ Changes, LastID int64 }

// EventsStamp returns the stamp of the events as they are.
func (v View) EventsStamp(ctx context.Context) (EventsStamp, error) {
	columns := func(s *EventsStamp) []any { return []any{&s.Changes, &s.LastID} }
	return queryOne(ctx, v, columns, `SELECT count, (SELECT coalesce(max(id), 0) FROM session_events) FROM event_changes`)
}

// PutEventSegment stores a segment with the posting list of each term. It replaces the segments within its range.
func (t *Tx) PutEventSegment(s EventSegment, directory []byte, lists map[string][]byte) error {
	err := t.execEach([]string{
		`DELETE FROM event_postings WHERE segment BETWEEN ? AND ?`,
		`DELETE FROM event_segments WHERE first BETWEEN ? AND ?`,
	}, s.First, s.Last)
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT INTO event_segments (first, last, size, stale, directory) VALUES (?, ?, ?, 0, ?)`,
		s.First, s.Last, s.Size, directory)
	if err != nil {
		return err
	}
	return t.insertPostings("event_postings", s.First, lists)
}
