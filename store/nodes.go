package store

import (
	"context"
	"iter"
	"time"
)

// Properties is the text of a JSON object, or empty for one with no members.
type Properties string

// MarshalJSON gives the object, and not a string.
func (p Properties) MarshalJSON() ([]byte, error) {
	if p == "" {
		return []byte("{}"), nil
	}
	return []byte(p), nil
}

// UnmarshalJSON keeps the text.
func (p *Properties) UnmarshalJSON(text []byte) error {
	*p = Properties(text)
	if *p == "{}" || *p == "null" {
		*p = ""
	}
	return nil
}

// selectNodes leaves out the text of a file that has several parts, so that a list of files stays small.
const selectNodes = `SELECT ` + successorOfRecord + `, id, position, ` + recordHead + `,
	iif(kind = 'file' AND properties ->> 'has_chunks', '', content) FROM records `

// RecordNamed returns the record that has this name: the live one, or else the last to be deleted.
func (v View) RecordNamed(ctx context.Context, name string) (Record, error) {
	return queryOne(ctx, v, recordColumns, selectRecords+`WHERE name = ? AND name != ''
		ORDER BY deleted_at DESC NULLS FIRST LIMIT 1`, name)
}

// Nodes returns the records with these ids, in the order given. Unknown ids are skipped.
func (v View) Nodes(ctx context.Context, ids []int64) ([]Record, error) {
	return queryAll(ctx, v, recordColumns, selectNodes+`
		JOIN (SELECT key AS place, value AS wanted FROM json_each(?)) ON id = wanted ORDER BY place`, jsonList(ids))
}

// EveryNode yields the live records of a class, sorted by id. An empty class stands for all. Prompts are not nodes.
func (v View) EveryNode(ctx context.Context, class string) iter.Seq2[Record, error] {
	if class == "" {
		return queryPages(ctx, v, recordColumns, recordID,
			selectNodes+`WHERE id > ?1 AND deleted_at IS NULL AND class != '' ORDER BY id LIMIT ?2`)
	}
	return queryPages(ctx, v, recordColumns, recordID,
		selectNodes+`WHERE class = ?3 AND id > ?1 AND deleted_at IS NULL ORDER BY id LIMIT ?2`, class)
}

// RecordClass is a record's id with its class.
type RecordClass struct {
	ID    int64
	Class string
}

// NotesOfClass lists the live notes of a class. An empty class stands for all.
func (v View) NotesOfClass(ctx context.Context, class string) ([]RecordClass, error) {
	columns := func(c *RecordClass) []any { return []any{&c.ID, &c.Class} }
	return queryAll(ctx, v, columns, `
		SELECT id, class FROM records WHERE kind = 'note' AND deleted_at IS NULL AND ? IN ('', class) ORDER BY id`, class)
}

// DeletedAt lists the records that one write deleted.
func (v View) DeletedAt(ctx context.Context, at time.Time) ([]int64, error) {
	return queryAll(ctx, v, oneColumn[int64], `SELECT id FROM records WHERE deleted_at = ? AND kind != 'file'`, millis(at))
}

// Lock is an advisory lease on a record: it does not stop any write.
type Lock struct {
	Record    int64     `json:"record"`
	Holder    string    `json:"holder"` // empty once it is released
	Since     time.Time `json:"since,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Version counts the times that it was granted.
	Version int `json:"version"`
}

// Held reports that the lock has not been released and has not expired.
func (l Lock) Held() bool { return l.Holder != "" && time.Now().Before(l.ExpiresAt) }

const selectLocks = `SELECT record, holder, since, expires_at, version FROM locks `

func lockColumns(l *Lock) []any {
	return []any{&l.Record, &l.Holder, (*millis)(&l.Since), (*millis)(&l.ExpiresAt), &l.Version}
}

// Locks returns the locks of these records, including released and expired locks.
func (v View) Locks(ctx context.Context, records ...int64) ([]Lock, error) {
	return queryAll(ctx, v, lockColumns, selectLocks+`WHERE record IN (SELECT value FROM json_each(?))`, jsonList(records))
}

// HeldLocks lists the locks on live records that have a holder, the last to expire first.
func (v View) HeldLocks(ctx context.Context) ([]Lock, error) {
	return queryAll(ctx, v, lockColumns, selectLocks+`
		WHERE holder != '' AND (SELECT deleted_at IS NULL FROM records WHERE id = record) ORDER BY expires_at DESC`)
}

// EveryLock returns all locks, released or not.
func (v View) EveryLock(ctx context.Context) ([]Lock, error) {
	return queryAll(ctx, v, lockColumns, selectLocks)
}

// PutLock stores a record's lock.
func (t *Tx) PutLock(l Lock) error {
	_, err := t.exec(`
		INSERT OR REPLACE INTO locks (record, holder, since, expires_at, version) VALUES (?, ?, ?, ?, ?)`, lockColumns(&l)...)
	return err
}
