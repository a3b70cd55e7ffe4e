package store

import (
	"context"
	"time"
)

// The limits on who is remembered as a reader. The earliest readers are forgotten first.
const (
	MaxReadersOfNote = 100
	MaxReaders       = 200_000
)

// ReaderName names a session, or a step of a run. With neither, the reader is unknown.
type ReaderName struct {
	Session string `json:"session,omitempty"`
	Run     string `json:"run,omitempty"`
	// Step is a digest of the step's path.
	Step int64 `json:"-"`
}

// NoteStanding says whether a note still holds. It is a stored format.
type NoteStanding int

// The standings of a note.
const (
	NoteCurrent NoteStanding = iota
	NoteDeleted
	NoteSuperseded
	NoteErased
)

// Standing returns whether the record still holds.
func (r Record) Standing() NoteStanding {
	switch {
	case !r.Live():
		return NoteDeleted
	case r.SupersededBy != 0:
		return NoteSuperseded
	}
	return NoteCurrent
}

// Reader is a session or a run that knows a note. Revision and Standing are the note as the reader last heard of it.
type Reader struct {
	ReaderName
	Record int64     `json:"-"`
	At     time.Time `json:"at"`
	// Wrote says that it knows the note only from writing it.
	Wrote    bool         `json:"wrote,omitempty"`
	Revision int          `json:"revision"`
	Standing NoteStanding `json:"-"`
}

const readerFields = `record, session, run, step, at, wrote, revision, standing`

func readerColumns(r *Reader) []any {
	return []any{&r.Record, &r.Session, &r.Run, &r.Step, (*millis)(&r.At), &r.Wrote, &r.Revision, &r.Standing}
}

// PutReader stores a reader in place of its earlier row for the note, and forgets the readers beyond the limits.
func (t *Tx) PutReader(r Reader) error {
	const wasGiven = `SELECT 1 FROM readers WHERE (record, session, run, step) = (?1, ?2, ?3, ?4) AND NOT wrote`
	id, err := t.insert(`INSERT OR REPLACE INTO readers (`+readerFields+`)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6 AND NOT EXISTS (`+wasGiven+`), ?7, ?8)`, readerColumns(&r)...)
	if err != nil {
		return err
	}
	_, err = t.exec(`DELETE FROM readers WHERE id <= ?`, id-MaxReaders)
	if err != nil || r.Record == 0 {
		return err
	}
	_, err = t.exec(`DELETE FROM readers WHERE id IN (
		SELECT id FROM readers WHERE record = ? ORDER BY id DESC LIMIT -1 OFFSET ?)`, r.Record, MaxReadersOfNote)
	return err
}

// PutLastRead stores when an agent last read a note, unless the note has been erased.
func (t *Tx) PutLastRead(record int64, at time.Time) error {
	_, err := t.exec(`INSERT OR REPLACE INTO last_reads (record, at) SELECT id, ? FROM records WHERE id = ?`,
		at.UnixMilli(), record)
	return err
}

// LastRead returns when an agent last read a note, or the zero time.
func (v View) LastRead(ctx context.Context, record int64) (time.Time, error) {
	columns := func(at *time.Time) []any { return []any{(*millis)(at)} }
	return queryOne(ctx, v, columns, `SELECT (SELECT at FROM last_reads WHERE record = ?)`, record)
}

// ReadersOf returns the readers of a note, the latest first. Each run is listed once.
func (v View) ReadersOf(ctx context.Context, record int64) ([]Reader, error) {
	return queryAll(ctx, v, readerColumns, `SELECT `+readerFields+` FROM readers
		WHERE id IN (SELECT max(id) FROM readers WHERE record = ? GROUP BY session, run) ORDER BY id DESC`, record)
}

// IsReader reports whether a reader has a row for a record.
func (v View) IsReader(ctx context.Context, record int64, name ReaderName) (bool, error) {
	return queryOne(ctx, v, oneColumn[bool], `
		SELECT EXISTS (SELECT 1 FROM readers WHERE (record, session, run, step) = (?, ?, ?, ?))`,
		record, name.Session, name.Run, name.Step)
}

// OutOfDate returns a reader's rows for the notes whose revision or standing has changed since, the latest first.
func (v View) OutOfDate(ctx context.Context, name ReaderName, limit int) ([]Reader, error) {
	return queryAll(ctx, v, readerColumns, `
		SELECT `+readerFields+` FROM readers INDEXED BY readers_by_name
		WHERE (session, run, step) = (?, ?, ?) AND record != 0 AND coalesce((
			SELECT records.revision != readers.revision
				OR readers.standing != CASE WHEN deleted_at IS NOT NULL THEN ? WHEN `+successorOfRecord+` THEN ? ELSE ? END
			FROM records WHERE records.id = readers.record), standing != ?)
		ORDER BY id DESC LIMIT ?`,
		name.Session, name.Run, name.Step, NoteDeleted, NoteSuperseded, NoteCurrent, NoteErased, limit)
}

// OpeningRecall returns whether the operator has accepted recall at the start of a session. The error is ErrNotFound
// until they have answered.
func (v View) OpeningRecall(ctx context.Context) (accepted bool, _ error) {
	return queryOne(ctx, v, oneColumn[bool], `SELECT accepted FROM opening_recall`)
}

// SetOpeningRecall stores the operator's answer.
func (t *Tx) SetOpeningRecall(accepted bool) error {
	_, err := t.exec(`INSERT OR REPLACE INTO opening_recall (rowid, accepted) VALUES (1, ?)`, accepted)
	return err
}
