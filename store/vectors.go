package store

import (
	"context"
	"iter"
)

// Queue says whether a slot is embedded, and with what priority.
type Queue int

// The queues. Notes are embedded before files.
const (
	Unqueued Queue = iota
	NotesQueue
	FilesQueue
)

// Embedding says which model made the stored vectors, and the last slot that each queue has finished.
type Embedding struct {
	Model      string
	Dimensions int // zero until there is a vector
	Done       [FilesQueue + 1]int
}

func embeddingColumns(e *Embedding) []any {
	return []any{&e.Model, &e.Dimensions, &e.Done[NotesQueue], &e.Done[FilesQueue]}
}

// Embedding returns the state of embedding.
func (v View) Embedding(ctx context.Context) (Embedding, error) {
	return queryOne(ctx, v, embeddingColumns, `SELECT model, dimensions, notes_done, files_done FROM embedding`)
}

// SetEmbedding stores the state of embedding. The caller must have deleted the vectors of any other model or size.
func (t *Tx) SetEmbedding(e Embedding) error {
	_, err := t.exec(`UPDATE embedding SET (model, dimensions, notes_done, files_done) = (?, ?, ?, ?)`,
		embeddingColumns(&e)...)
	return err
}

// DeleteVectors deletes up to limit vectors, and reports whether any are left.
func (t *Tx) DeleteVectors(limit int) (more bool, _ error) {
	_, err := t.exec(`DELETE FROM vectors WHERE id IN (SELECT id FROM vectors ORDER BY id LIMIT ?)`, limit)
	if err != nil {
		return false, err
	}
	err = t.scan(`SELECT EXISTS (SELECT 1 FROM vectors)`, nil, &more)
	return more, err
}

// Backlog counts the slots that wait to be embedded, up to a limit unless that is negative.
func (v View) Backlog(ctx context.Context, e Embedding, limit int) (int, error) {
	const waiting = `SELECT 1 FROM terms WHERE queue > 0 AND queue = ? AND slot > ?`
	return queryOne(ctx, v, oneColumn[int], `SELECT count(*) FROM (`+waiting+` UNION ALL `+waiting+` LIMIT ?)`,
		NotesQueue, e.Done[NotesQueue], FilesQueue, e.Done[FilesQueue], limit)
}

// Queued is a slot that waits to be embedded.
type Queued struct {
	Slot   int
	Record int64
	Span
}

// Queued returns the next slots of a queue.
func (v View) Queued(ctx context.Context, queue Queue, after, limit int) ([]Queued, error) {
	return queryAll(ctx, v, queuedColumns, selectQueued+`AND queue = ? AND slot > ? ORDER BY slot LIMIT ?`,
		queue, after, limit)
}

const selectQueued = `SELECT slot, record, part, first_byte, end_byte FROM terms WHERE queue > 0 `

func queuedColumns(q *Queued) []any { return []any{&q.Slot, &q.Record, &q.Part, &q.Start, &q.End} }

// MissedByQueue returns the next slots that have no vector although their queue has moved past them.
func (v View) MissedByQueue(ctx context.Context, e Embedding, after, limit int) ([]Queued, error) {
	return queryAll(ctx, v, queuedColumns, selectQueued+`AND slot > ? AND slot <= iif(queue = ?, ?, ?)
		AND NOT EXISTS (SELECT 1 FROM vectors WHERE (vectors.record, vectors.slot) = (terms.record, terms.slot))
		ORDER BY slot LIMIT ?`,
		after, NotesQueue, e.Done[NotesQueue], e.Done[FilesQueue], limit)
}

// Vector is the embedding of a piece of text, which has that Digest.
type Vector struct {
	ID, Record int64
	Slot       int
	Digest     []byte
	Packed     []byte
}

// PutVectors stores the vectors whose slots still exist. For each of the records that has no slot above done, it
// also deletes the outdated vectors.
func (t *Tx) PutVectors(vectors []Vector, records []int64, done int) error {
	for _, v := range vectors {
		_, err := t.exec(`
			INSERT INTO vectors (record, slot, digest, vector) SELECT record, slot, ?, ? FROM terms WHERE slot = ?`,
			v.Digest, v.Packed, v.Slot)
		if err != nil {
			return err
		}
	}
	_, err := t.exec(`
		DELETE FROM vectors WHERE record IN (
			SELECT value FROM json_each(?) WHERE (SELECT max(slot) FROM terms WHERE record = value) <= ?)
		AND `+orphaned,
		jsonList(records), done)
	return err
}

// orphaned is the SQL for a vector whose slot no longer exists.
const orphaned = `NOT EXISTS (SELECT 1 FROM terms WHERE terms.slot = vectors.slot)`

// DropOldVectors removes the vectors of every text that was changed or removed.
func (t *Tx) DropOldVectors() error {
	_, err := t.exec(`
		DELETE FROM vectors WHERE id IN (SELECT id FROM vectors INDEXED BY vectors_of_record WHERE ` + orphaned + `)`)
	return err
}

// VectorOf returns the vector that a record has had for a text.
func (v View) VectorOf(ctx context.Context, record int64, digest []byte) ([]byte, error) {
	return queryOne(ctx, v, oneColumn[[]byte], `
		SELECT vector FROM vectors WHERE record = ? AND digest = ? LIMIT 1`, record, digest)
}

const selectVectors = `SELECT id, slot, vector FROM vectors `

func vectorColumns(v *Vector) []any { return []any{&v.ID, &v.Slot, &v.Packed} }

// VectorsAfter yields the vectors whose ids are above id, sorted by id.
func (v View) VectorsAfter(ctx context.Context, id int64) iter.Seq2[Vector, error] {
	idOf := func(v Vector) int64 { return v.ID }
	return queryPages(ctx, v, vectorColumns, idOf, selectVectors+`WHERE id > max(?1, ?3) ORDER BY id LIMIT ?2`, id)
}

// Vectors returns the vectors with these ids, in no order. Unknown ids are skipped.
func (v View) Vectors(ctx context.Context, ids []int64) ([]Vector, error) {
	return queryAll(ctx, v, vectorColumns, selectVectors+`WHERE id IN (SELECT value FROM json_each(?))`, jsonList(ids))
}

// SomeVectors returns a random sample of up to count vectors.
func (v View) SomeVectors(ctx context.Context, count int) ([]Vector, error) {
	return queryAll(ctx, v, vectorColumns, selectVectors+`
		WHERE id IN (SELECT id FROM vectors INDEXED BY vectors_of_record ORDER BY random() LIMIT ?)`, count)
}

// Embedded is how much of one class of record has vectors.
type Embedded struct {
	Class            string
	Records, Vectors int
}

// Embedded counts, for each class, the records that have vectors of their current text, and those vectors.
func (v View) Embedded(ctx context.Context) ([]Embedded, error) {
	columns := func(e *Embedded) []any { return []any{&e.Class, &e.Records, &e.Vectors} }
	return queryAll(ctx, v, columns, `
		SELECT r.class, count(*), sum(held)
		FROM (SELECT record, count(*) AS held FROM vectors WHERE NOT `+orphaned+` GROUP BY record)
		JOIN records r ON r.id = record GROUP BY r.class`)
}
