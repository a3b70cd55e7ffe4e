package store

import (
	"context"
	"iter"
	"time"
)

// isFact is the SQL for a live note that states something which may stop being true.
const isFact = `kind = 'note' AND deleted_at IS NULL AND type != '` + SummaryType + `'
	AND class NOT IN ('todo', 'todoList')`

// IsFact reports that the record is a note that states something which may stop being true. A summary tells of one
// session, and a todo has a status of its own.
func (r Record) IsFact() bool {
	return r.Kind == KindNote && r.Type != SummaryType && r.Class != "todo" && r.Class != "todoList"
}

// Fact is what a review reads of every note.
type Fact struct {
	ID       int64
	Revision int
	// Type is empty for DefaultType.
	Type string
	// TitleTerms and BodyTerms are those of the index.
	TitleTerms, BodyTerms string
	// Text is the start of the title and the content, if that may name a file.
	Text string
}

// FactsOf yields the facts of a project, the earliest first. The project is as it is stored.
func (v View) FactsOf(ctx context.Context, project string) iter.Seq2[Fact, error] {
	columns := func(f *Fact) []any { return []any{&f.ID, &f.Revision, &f.Type, &f.TitleTerms, &f.BodyTerms, &f.Text} }
	return queryEach(ctx, v, columns, `
		SELECT records.id, revision, iif(type = ?3, '', type), substr(t.title, 1, ?2), substr(t.body, 1, ?2),
			iif(records.title GLOB '*.[a-z]*' OR content GLOB '*.[a-z]*', substr(records.title || ' ' || content, 1, ?2), '')
		FROM records INDEXED BY records_recent_in_project CROSS JOIN terms t ON t.record = records.id
		WHERE project = ?1 AND `+isFact+` ORDER BY updated_at`, project, reviewedCharacters, DefaultType)
}

// reviewedCharacters is how much of a note a review reads.
const reviewedCharacters = 16 << 10

// ProjectStamp changes whenever a project's live notes do.
type ProjectStamp struct {
	Project      string
	Notes, Words int
	LastChange   int64
}

// ProjectStamps returns the stamp of each project that has notes.
func (v View) ProjectStamps(ctx context.Context) ([]ProjectStamp, error) {
	columns := func(s *ProjectStamp) []any { return []any{&s.Project, &s.Notes, &s.Words, &s.LastChange} }
	return queryAll(ctx, v, columns, `
		SELECT project, sum(records), sum(words), coalesce((
			SELECT max(updated_at) FROM records WHERE project = totals.project AND kind = 'note' AND deleted_at IS NULL), 0)
		FROM totals WHERE kind = 'note' GROUP BY project`)
}

// ReviewKeep is the operator's choice to keep a note, or a pair of notes, as it is.
type ReviewKeep struct {
	// Record is the lower id of a pair. Other is the higher, or zero.
	Record, Other int64
	Reason        string
	// Revisions is the sum of the notes' revisions.
	Revisions int
	At        time.Time
}

func keepColumns(k *ReviewKeep) []any {
	return []any{&k.Record, &k.Other, &k.Reason, &k.Revisions, (*millis)(&k.At)}
}

// ReviewKeeps returns every choice to keep.
func (v View) ReviewKeeps(ctx context.Context) ([]ReviewKeep, error) {
	return queryAll(ctx, v, keepColumns, `SELECT record, other, reason, revisions, at FROM review_keeps`)
}

// PutReviewKeep stores a choice to keep.
func (t *Tx) PutReviewKeep(k ReviewKeep) error {
	_, err := t.exec(`INSERT OR REPLACE INTO review_keeps (record, other, reason, revisions, at) VALUES (?, ?, ?, ?, ?)`,
		keepColumns(&k)...)
	return err
}

// DeleteReviewKeep takes a choice to keep back.
func (t *Tx) DeleteReviewKeep(k ReviewKeep) error {
	_, err := t.exec(`DELETE FROM review_keeps WHERE (record, other, reason) = (?, ?, ?)`, k.Record, k.Other, k.Reason)
	return err
}

// UnreadSince returns the current facts that nobody has changed, read or kept for a reason since a time, the oldest
// first. A pinned note is not among them. An empty project stands for all.
func (v View) UnreadSince(ctx context.Context, project string, since time.Time, reason string, limit int) (
	[]Record, error,
) {
	return queryAll(ctx, v, recordColumns, selectRecords+`INDEXED BY records_recent
		WHERE `+isFact+` AND updated_at < ?1 AND (?2 OR project = ?3) AND NOT pinned AND `+lastReadOfNote+` < ?1
		AND NOT EXISTS (SELECT 1 FROM review_keeps k WHERE (k.record, k.reason) = (records.id, ?4) AND k.at >= ?1)
		AND `+successorOfRecord+` = 0 ORDER BY updated_at, id LIMIT ?5`,
		since.UnixMilli(), project == "", AsStored(project), reason, limit)
}
