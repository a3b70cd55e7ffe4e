package store

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"
)

// RecordKind tells the records of memory apart.
type RecordKind string

// The kinds of record.
const (
	KindNote    RecordKind = "note"
	KindPrompt  RecordKind = "prompt"
	KindSummary RecordKind = "summary" // of a session
	KindFile    RecordKind = "file"    // of an indexed folder
)

// The scopes of a record.
const (
	ScopeProject  = "project"
	ScopePersonal = "personal"
	ScopeGlobal   = "global" // every project sees it
)

// DefaultType is the type of a note whose writer gave none.
const DefaultType = "manual"

// Record is one item of memory: a note, a prompt, a summary or an indexed file.
type Record struct {
	ID         int64      `json:"id"`
	UID        string     `json:"uid"` // the same in every store that it is imported into
	Kind       RecordKind `json:"kind"`
	Project    string     `json:"project"`
	Scope      string     `json:"scope"`
	Type       string     `json:"type"`
	Topic      string     `json:"topic,omitempty"`
	Session    string     `json:"session"`
	Position   int        `json:"-"`
	Author     string     `json:"author"` // of the current revision
	Tool       string     `json:"tool,omitempty"`
	Pinned     bool       `json:"pinned"`
	Revision   int        `json:"revision"`
	Duplicates int        `json:"duplicates"`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
	SeenAt     time.Time  `json:"seen_at"`
	DeletedAt  time.Time  `json:"deleted_at,omitzero"`
	// SupersededBy is the note that has replaced this one. It is read from the note's links, and never written with it.
	SupersededBy int64 `json:"superseded_by,omitempty"`
	// Class is the record's type as a node of the knowledge graph. It is empty for a prompt.
	Class string `json:"class,omitempty"`
	// Name is the id that the record's writer chose, or the path of a file.
	Name       string     `json:"name,omitempty"`
	Title      string     `json:"title"`
	Properties Properties `json:"properties,omitempty"`
	Content    string     `json:"content"`
}

// Live reports that the record has not been deleted.
func (r Record) Live() bool { return r.DeletedAt.IsZero() }

// Revision is what a record said before a change.
type Revision struct {
	ID         int64      `json:"-"`
	Record     int64      `json:"-"`
	Number     int        `json:"number"`
	WrittenAt  time.Time  `json:"written_at"`
	Author     string     `json:"author"`
	Type       string     `json:"type"`
	Title      string     `json:"title"`
	Properties Properties `json:"properties,omitempty"`
	Content    string     `json:"content"`
}

const (
	recordHead = `uid, kind, project, scope, type, topic, session, author, tool, pinned, revision, duplicates,
		created_at, updated_at, seen_at, deleted_at, class, name, title, properties`
	recordFields  = recordHead + `, content`
	selectRecords = `SELECT ` + successorOfRecord + `, id, position, ` + recordHead + `, ` +
		wholeContent + ` FROM records `
)

// recordColumns also gives the values to write, since the driver follows pointers.
func recordColumns(r *Record) []any {
	return []any{
		&r.SupersededBy, &r.ID, &r.Position, &r.UID, &r.Kind, &r.Project, &r.Scope, &r.Type, &r.Topic, &r.Session,
		&r.Author, &r.Tool, &r.Pinned, &r.Revision, &r.Duplicates,
		(*millis)(&r.CreatedAt), (*millis)(&r.UpdatedAt), (*millis)(&r.SeenAt), (*millis)(&r.DeletedAt),
		&r.Class, &r.Name, &r.Title, &r.Properties, &r.Content,
	}
}

func recordID(r Record) int64 { return r.ID }

// placeholders returns "?, ?, ..." with a question mark for each value.
func placeholders(values []any) string { return strings.Repeat(", ?", len(values))[2:] }

// AddRecord stores a record at the end of its session. If r.ID is zero, AddRecord assigns an id.
func (t *Tx) AddRecord(r *Record, index Index) error {
	err := t.scan(`
		SELECT coalesce(max(position), 0) + 1 FROM records WHERE session = ? AND kind = ?`,
		[]any{r.Session, r.Kind}, &r.Position)
	if err != nil {
		return err
	}

	row, pieces := splitContent(*r)
	values := append(recordColumns(&row), index.Digest)[2:] // all but the successor and the id
	r.ID, err = t.insert(`
		INSERT INTO records (id, position, `+recordFields+`, digest) VALUES (nullif(?, 0), `+placeholders(values)+`)`,
		slices.Insert(values, 0, any(r.ID))...)
	if err != nil {
		return err
	}
	if pieces != nil {
		if err := t.putPieces(r.ID, pieces); err != nil {
			return err
		}
	}
	return t.index(*r, index)
}

// ReplaceRecord replaces the record that has r's id. For a file, it writes only the parts that have changed.
func (t *Tx) ReplaceRecord(r Record, index Index) error {
	unchanged, err := t.unchangedParts(r, index)
	if err != nil {
		return err
	}
	index = index.without(unchanged)
	if _, err := t.unindex(r.ID, unchanged...); err != nil {
		return err
	}

	row, pieces := splitContent(r)
	if r.Kind == KindFile {
		if err := t.putPieces(r.ID, pieces); err != nil {
			return err
		}
	}
	values := append(recordColumns(&row), index.Digest)[3:] // all but the successor, the id and the position
	_, err = t.exec(`UPDATE records SET (`+recordFields+`, digest) = (`+placeholders(values)+`) WHERE id = ?`,
		append(values, r.ID)...)
	if err != nil {
		return err
	}

	// Embedding a record deletes its old vectors. If the record will not be embedded, they must be deleted here.
	if !r.Live() || index.Queue == Unqueued || len(index.Parts) == 0 {
		if _, err := t.exec(`DELETE FROM vectors WHERE record = ? AND `+orphaned, r.ID); err != nil {
			return err
		}
	}
	return t.index(r, index)
}

// PurgeRecord removes a record with its revisions, for good.
func (t *Tx) PurgeRecord(r Record) error {
	if _, err := t.unindex(r.ID); err != nil {
		return err
	}
	if _, err := t.exec(`INSERT OR IGNORE INTO purged (uid) VALUES (?)`, r.UID); err != nil {
		return err
	}
	_, err := t.exec(`DELETE FROM records WHERE id = ?`, r.ID)
	return err
}

// PutRevision stores a revision, replacing any with its id. A revision whose id is zero gets a new id.
func (t *Tx) PutRevision(r Revision) error {
	_, err := t.exec(`
		INSERT OR REPLACE INTO revisions (id, record, number, written_at, author, type, title, properties, content)
		VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)`,
		revisionColumns(&r)...)
	return err
}

const selectRevisions = `
	SELECT id, record, number, written_at, author, type, title, properties, content FROM revisions `

func revisionColumns(r *Revision) []any {
	return []any{
		&r.ID, &r.Record, &r.Number, (*millis)(&r.WrittenAt), &r.Author, &r.Type, &r.Title, &r.Properties, &r.Content,
	}
}

// Revisions returns what a record said before, newest first.
func (v View) Revisions(ctx context.Context, record int64) ([]Revision, error) {
	return queryAll(ctx, v, revisionColumns, selectRevisions+`WHERE record = ? ORDER BY id DESC`, record)
}

// SaidSince returns the time of the earliest revision from which on all of a record's earlier texts have had a passage.
// It is zero if the last of them lacks the passage.
func (v View) SaidSince(ctx context.Context, record int64, passage string) (time.Time, error) {
	columns := func(at *time.Time) []any { return []any{(*millis)(at)} }
	return queryOne(ctx, v, columns, `
		SELECT min(written_at) FROM revisions WHERE record = ?1 AND id > coalesce((
			SELECT id FROM revisions WHERE record = ?1 AND NOT instr(content, ?2) ORDER BY id DESC LIMIT 1), 0)`,
		record, passage)
}

// EveryRevision yields all revisions, by id.
func (v View) EveryRevision(ctx context.Context) iter.Seq2[Revision, error] {
	idOf := func(r Revision) int64 { return r.ID }
	return queryPages(ctx, v, revisionColumns, idOf, selectRevisions+`WHERE id > ? ORDER BY id LIMIT ?`)
}

// Record returns a record, live or deleted.
func (v View) Record(ctx context.Context, id int64) (Record, error) {
	return queryOne(ctx, v, recordColumns, selectRecords+`WHERE id = ?`, id)
}

// RecordByUID returns a record, live or deleted.
func (v View) RecordByUID(ctx context.Context, uid string) (Record, error) {
	return queryOne(ctx, v, recordColumns, selectRecords+`WHERE uid = ?`, uid)
}

// WasPurged reports whether a record with this uid was removed for good.
func (v View) WasPurged(ctx context.Context, uid string) (bool, error) {
	return queryOne(ctx, v, oneColumn[bool], `SELECT EXISTS (SELECT 1 FROM purged WHERE uid = ?)`, uid)
}

// LastUnreservedID returns the highest id that a record has ever had, apart from the ids of an unfinished import.
func (v View) LastUnreservedID(ctx context.Context) (int64, error) {
	return queryOne(ctx, v, oneColumn[int64], `SELECT coalesce(
		(SELECT after_id FROM reserved_ids), (SELECT seq FROM sqlite_sequence WHERE name = 'records'), 0)`)
}

// ReserveIDs sets the ids in a range aside for an import, so that a record with no id of its own gets a higher one.
func (t *Tx) ReserveIDs(after, last int64) error {
	_, err := t.exec(`INSERT INTO reserved_ids SELECT ? WHERE NOT EXISTS (SELECT 1 FROM reserved_ids)`, after)
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT INTO sqlite_sequence (name, seq) SELECT 'records', 0
		WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'records')`)
	if err != nil {
		return err
	}
	_, err = t.exec(`UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'records'`, last)
	return err
}

// ReleaseIDs ends the reservation. The ids that were not used stay unused.
func (t *Tx) ReleaseIDs() error {
	_, err := t.exec(`DELETE FROM reserved_ids`)
	return err
}

// RecordsByID returns the records with these ids, in no order. Unknown ids are skipped.
func (v View) RecordsByID(ctx context.Context, ids []int64) ([]Record, error) {
	return queryAll(ctx, v, recordColumns, selectRecords+`WHERE id IN (SELECT value FROM json_each(?))`, jsonList(ids))
}

// EveryRecord yields all records, live or deleted, by id.
func (v View) EveryRecord(ctx context.Context) iter.Seq2[Record, error] {
	return queryPages(ctx, v, recordColumns, recordID, selectRecords+`WHERE id > ? ORDER BY id LIMIT ?`)
}

// NoteOnTopic returns the live note that a save under this topic replaces.
func (v View) NoteOnTopic(ctx context.Context, project, scope, topic string) (Record, error) {
	return queryOne(ctx, v, recordColumns, selectRecords+`INDEXED BY records_by_topic
		WHERE topic = ? AND topic != '' AND project = ? AND scope = ? AND deleted_at IS NULL
		ORDER BY updated_at DESC LIMIT 1`, topic, project, scope)
}

// RecordsLike returns a project's live records whose content has this digest, newest first.
func (v View) RecordsLike(ctx context.Context, project string, kind RecordKind, digest []byte) ([]Record, error) {
	return queryAll(ctx, v, recordColumns, selectRecords+`INDEXED BY records_by_digest
		WHERE digest = ? AND deleted_at IS NULL AND project = ? AND kind = ? ORDER BY id DESC LIMIT 50`,
		digest, project, kind)
}

// Neighbours returns the live records of r's kind and session just before it and
// just after it, oldest first.
func (v View) Neighbours(ctx context.Context, r Record, before, after int) (earlier, later []Record, err error) {
	const beside = selectRecords + `INDEXED BY records_in_session
		WHERE session = ? AND kind = ? AND deleted_at IS NULL AND position `
	earlier, err = queryAll(ctx, v, recordColumns, beside+`< ? ORDER BY position DESC LIMIT ?`,
		r.Session, r.Kind, r.Position, before)
	if err != nil {
		return nil, nil, err
	}
	slices.Reverse(earlier)
	later, err = queryAll(ctx, v, recordColumns, beside+`> ? ORDER BY position LIMIT ?`,
		r.Session, r.Kind, r.Position, after)
	return earlier, later, err
}
