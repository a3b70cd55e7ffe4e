package store

import (
	"context"
	"encoding/json"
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

// Record is one thing that is remembered.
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
	// Class is its type as a node of the knowledge graph, and is empty for a prompt.
	Class string `json:"class,omitempty"`
	// Name is the id that its writer chose for it, or the path of a file.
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
	selectRecords = `SELECT id, position, ` + recordHead + `, ` + wholeContent + ` FROM records `
)

// recordColumns serves for writing too, since a driver follows pointers.
func recordColumns(r *Record) []any {
	return []any{
		&r.ID, &r.Position, &r.UID, &r.Kind, &r.Project, &r.Scope, &r.Type, &r.Topic, &r.Session, &r.Author, &r.Tool, &r.Pinned, &r.Revision, &r.Duplicates,
		(*millis)(&r.CreatedAt), (*millis)(&r.UpdatedAt), (*millis)(&r.SeenAt), (*millis)(&r.DeletedAt), &r.Class, &r.Name, &r.Title, &r.Properties, &r.Content,
	}
}

func placeholders(values []any) string { return strings.Repeat(", ?", len(values))[2:] }

// AddRecord stores a record at the end of its session, and gives it an id unless it has one.
func (t *Tx) AddRecord(r *Record, index Index) error {
	err := t.scan(`SELECT coalesce(max(position), 0) + 1 FROM records WHERE session = ? AND kind = ?`, []any{r.Session, r.Kind}, &r.Position)
	if err != nil {
		return err
	}
	row, pieces := splitContent(*r)
	values := append(recordColumns(&row), index.Digest)[1:]
	r.ID, err = t.insert(`INSERT INTO records (id, position, `+recordFields+`, digest) VALUES (nullif(?, 0), `+placeholders(values)+`)`,
		slices.Insert(values, 0, any(r.ID))...)
	if err == nil && pieces != nil {
		err = t.putPieces(r.ID, pieces)
	}
	if err != nil {
		return err
	}
	return t.index(*r, index)
}

// ReplaceRecord stores a record in place of the one with its id. Of a file, it writes only what has changed.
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
	values := append(recordColumns(&row), index.Digest)[2:]
	if _, err := t.exec(`UPDATE records SET (`+recordFields+`, digest) = (`+placeholders(values)+`) WHERE id = ?`, append(values, r.ID)...); err != nil {
		return err
	}
	if !r.Live() || index.Queue == Unqueued || len(index.Parts) == 0 { // no queue will come to tidy them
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

// PutRevision stores a revision, in place of the one with its id if it has one.
func (t *Tx) PutRevision(r Revision) error {
	_, err := t.exec(`INSERT OR REPLACE INTO revisions (id, record, number, written_at, author, type, title, properties, content) VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)`,
		revisionColumns(&r)...)
	return err
}

const selectRevisions = `SELECT id, record, number, written_at, author, type, title, properties, content FROM revisions `

func revisionColumns(r *Revision) []any {
	return []any{&r.ID, &r.Record, &r.Number, (*millis)(&r.WrittenAt), &r.Author, &r.Type, &r.Title, &r.Properties, &r.Content}
}

// Revisions returns what a record said before, newest first.
func (v View) Revisions(ctx context.Context, record int64) ([]Revision, error) {
	return all(ctx, v, revisionColumns, selectRevisions+`WHERE record = ? ORDER BY id DESC`, record)
}

// EveryRevision yields all revisions, by id.
func (v View) EveryRevision(ctx context.Context) iter.Seq2[Revision, error] {
	return every(ctx, v, revisionColumns, func(r Revision) int64 { return r.ID }, selectRevisions+`WHERE id > ? ORDER BY id LIMIT ?`)
}

// Record returns a record, live or deleted.
func (v View) Record(ctx context.Context, id int64) (Record, error) {
	return one(ctx, v, recordColumns, selectRecords+`WHERE id = ?`, id)
}

// RecordByUID returns a record, live or deleted.
func (v View) RecordByUID(ctx context.Context, uid string) (Record, error) {
	return one(ctx, v, recordColumns, selectRecords+`WHERE uid = ?`, uid)
}

// WasPurged reports whether a record with this uid was removed for good.
func (v View) WasPurged(ctx context.Context, uid string) (bool, error) {
	return one(ctx, v, itself[bool], `SELECT EXISTS (SELECT 1 FROM purged WHERE uid = ?)`, uid)
}

// LastUnreservedID returns the highest id that a record has ever had, apart from the ids of an unfinished import.
func (v View) LastUnreservedID(ctx context.Context) (int64, error) {
	return one(ctx, v, itself[int64], `SELECT coalesce(
		(SELECT after_id FROM reserved_ids), (SELECT seq FROM sqlite_sequence WHERE name = 'records'), 0)`)
}

// ReserveIDs sets the ids in a range aside for an import, so that a record with no id of its own gets a higher one.
func (t *Tx) ReserveIDs(after, last int64) error {
	if _, err := t.exec(`INSERT INTO reserved_ids SELECT ? WHERE NOT EXISTS (SELECT 1 FROM reserved_ids)`, after); err != nil {
		return err
	}
	_, err := t.exec(`INSERT INTO sqlite_sequence (name, seq) SELECT 'records', 0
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

// RecordsByID returns those of the records that exist, in no order.
func (v View) RecordsByID(ctx context.Context, ids []int64) ([]Record, error) {
	return all(ctx, v, recordColumns, selectRecords+`WHERE id IN (SELECT value FROM json_each(?))`, jsonList(ids))
}

func jsonList[T any](items []T) string { return jsonText(append([]T{}, items...)) }

func jsonText(value any) string {
	text, _ := json.Marshal(value) // numbers and strings
	return string(text)
}

// EveryRecord yields all records, live or deleted, by id.
func (v View) EveryRecord(ctx context.Context) iter.Seq2[Record, error] {
	return every(ctx, v, recordColumns, func(r Record) int64 { return r.ID }, selectRecords+`WHERE id > ? ORDER BY id LIMIT ?`)
}

// NoteOnTopic returns the live note that a save under this topic replaces.
func (v View) NoteOnTopic(ctx context.Context, project, scope, topic string) (Record, error) {
	return one(ctx, v, recordColumns, selectRecords+`INDEXED BY records_by_topic
		WHERE topic = ? AND topic != '' AND project = ? AND scope = ? AND deleted_at IS NULL ORDER BY updated_at DESC LIMIT 1`, topic, project, scope)
}

// RecordsLike returns a project's live records whose content has this digest, newest first.
func (v View) RecordsLike(ctx context.Context, project string, kind RecordKind, digest []byte) ([]Record, error) {
	return all(ctx, v, recordColumns, selectRecords+`INDEXED BY records_by_digest
		WHERE digest = ? AND deleted_at IS NULL AND project = ? AND kind = ? ORDER BY id DESC LIMIT 50`, digest, project, kind)
}

// RecordFilter narrows a list. Empty fields match everything.
type RecordFilter struct {
	Kind    RecordKind
	Project string
	Scope   string
	Type    string
	Class   string
	Session string
	Run     string // that wrote it
	Pinned  bool
	Deleted bool // in place of the live ones
	Offset  int
	Limit   int
}

// Records lists records, the last changed first.
func (v View) Records(ctx context.Context, f RecordFilter) ([]Record, error) {
	query, order, args := selectRecords+`WHERE deleted_at IS NULL`, ` ORDER BY updated_at DESC, id DESC LIMIT ?`, []any{}
	switch {
	case f.Deleted:
		query, order = selectRecords+`WHERE deleted_at IS NOT NULL AND kind != 'file'`, ` ORDER BY deleted_at DESC LIMIT ?`
	case f.Kind == KindFile:
		query = selectNodes + `WHERE deleted_at IS NULL`
	case f.Class != "":
		query = selectRecords + `INDEXED BY records_by_class WHERE deleted_at IS NULL`
	case f.Run != "":
		query = selectRecords + `INDEXED BY records_of_runs WHERE author GLOB 'run-*' AND deleted_at IS NULL`
	case f.Session != "":
		query = selectRecords + `INDEXED BY records_in_session WHERE deleted_at IS NULL`
	case f.Pinned:
		query = selectRecords + `INDEXED BY records_pinned WHERE pinned AND deleted_at IS NULL`
	}
	for _, match := range [][2]string{{"kind", string(f.Kind)}, {"scope", f.Scope}, {"type", f.Type}, {"class", f.Class}, {"session", f.Session}, {"author", f.Run}} {
		if match[1] != "" {
			query, args = query+` AND `+match[0]+` = ?`, append(args, match[1])
		}
	}
	if f.Project != "" {
		query, args = query+` AND project = ?`, append(args, AsStored(f.Project))
	}
	return all(ctx, v, recordColumns, query+order+` OFFSET ?`, append(args, f.Limit, f.Offset)...)
}

// Neighbours returns the live records of r's kind and session just before it and
// just after it, oldest first.
func (v View) Neighbours(ctx context.Context, r Record, before, after int) (earlier, later []Record, err error) {
	const beside = selectRecords + `INDEXED BY records_in_session WHERE session = ? AND kind = ? AND deleted_at IS NULL AND position `
	if earlier, err = all(ctx, v, recordColumns, beside+`< ? ORDER BY position DESC LIMIT ?`, r.Session, r.Kind, r.Position, before); err != nil {
		return nil, nil, err
	}
	slices.Reverse(earlier)
	later, err = all(ctx, v, recordColumns, beside+`> ? ORDER BY position LIMIT ?`, r.Session, r.Kind, r.Position, after)
	return earlier, later, err
}
