package store

import (
	"context"
	"errors"
	"iter"
	"math"
)

// The queries in this file serve exports. They read one large row at a time, and can start after any row.
// An empty project stands for all projects.

// LiveRecordsAfter yields a project's live records of one kind, by id.
func (v View) LiveRecordsAfter(
	ctx context.Context, project string, kind RecordKind, after int64,
) iter.Seq2[Record, error] {
	ids := queryPages(ctx, v, oneColumn[int64], func(id int64) int64 { return id }, `
		SELECT id FROM records NOT INDEXED
		WHERE id > max(?1, ?3) AND kind = ?4 AND deleted_at IS NULL AND (?5 OR project = ?6) ORDER BY id LIMIT ?2`,
		after, kind, project == "", AsStored(project))
	return func(yield func(Record, error) bool) {
		for id, err := range ids {
			var r Record
			if err == nil {
				r, err = exactlyOne(queryIndexed(ctx, v, recordColumns, selectRecords+`WHERE id = ? AND deleted_at IS NULL`, id))
			}
			if !errors.Is(err, ErrNotFound) && !yield(r, err) {
				return
			}
		}
	}
}

// RevisionBefore returns a record's newest revision whose id is below id. If id is zero, it returns the newest.
func (v View) RevisionBefore(ctx context.Context, record, id int64) (Revision, error) {
	if id == 0 {
		id = math.MaxInt64
	}
	const query = selectRevisions + `WHERE record = ? AND id < ? ORDER BY id DESC LIMIT 1`
	return exactlyOne(queryIndexed(ctx, v, revisionColumns, query, record, id))
}

// NamedLink is a link that names each end by its uid, or by its path if it is a file.
type NamedLink struct {
	Link
	From, To string
}

// LinkAfter returns the first link after an id that is live, and whose ends are files or live records of a project.
func (v View) LinkAfter(ctx context.Context, project string, after int64) (NamedLink, error) {
	columns := func(l *NamedLink) []any { return append(linkColumns(&l.Link), &l.From, &l.To) }
	return queryOne(ctx, v, columns, `
		SELECT l.id, l.source, l.target, l.type, l.author, l.created_at, l.deleted_at, l.properties,
			iif(s.kind = 'file', s.name, s.uid), iif(t.kind = 'file', t.name, t.uid)
		FROM links l CROSS JOIN records s ON s.id = l.source CROSS JOIN records t ON t.id = l.target
		WHERE l.id > ?1 AND l.deleted_at IS NULL AND s.deleted_at IS NULL AND t.deleted_at IS NULL
			AND (?2 OR (s.kind = 'file' OR s.project = ?3) AND (t.kind = 'file' OR t.project = ?3))
		ORDER BY l.id LIMIT 1`, after, project == "", AsStored(project))
}

// SummarisedSession is a session with the text of its last summary.
type SummarisedSession struct {
	Session
	Summary string
}

// SessionAfter returns the first session after an id that is a project's, or holds one of its live records.
func (v View) SessionAfter(ctx context.Context, project, after string) (SummarisedSession, error) {
	const records = `FROM records r INDEXED BY records_in_session
		WHERE r.session = sessions.id AND r.deleted_at IS NULL AND (?2 OR r.project = ?3)`
	columns := func(s *SummarisedSession) []any { return append(sessionColumns(&s.Session), &s.Summary) }
	return queryOne(ctx, v, columns, `
		SELECT `+sessionFields+`,
			coalesce((SELECT r.content `+records+` AND r.kind = ?4 ORDER BY r.position DESC LIMIT 1), '')
		FROM sessions WHERE id > ?1 AND (?2 OR project = ?3 OR EXISTS (SELECT 1 `+records+`)) ORDER BY id LIMIT 1`,
		after, project == "", AsStored(project), KindSummary)
}
