package store

import (
	"context"
	"iter"
	"time"
)

// Link leads from one record to another.
type Link struct {
	ID         int64      `json:"id"`
	Source     int64      `json:"source"`
	Target     int64      `json:"target"`
	Type       string     `json:"type"`
	Author     string     `json:"author"`
	CreatedAt  time.Time  `json:"created_at"`
	DeletedAt  time.Time  `json:"deleted_at,omitzero"`
	Properties Properties `json:"properties,omitempty"`
}

// Other returns the link's other end. For a link from a record to itself, that is the same record.
func (l Link) Other(record int64) int64 {
	if l.Source == record {
		return l.Target
	}
	return l.Source
}

const (
	linkFields   = `id, source, target, type, author, created_at, deleted_at, properties`
	selectLinks  = `SELECT ` + linkFields + ` FROM links `
	bothEndsLive = `(SELECT deleted_at IS NULL FROM records WHERE id = source)
		AND (SELECT deleted_at IS NULL FROM records WHERE id = target)`
	linkIsVisible  = `deleted_at IS NULL AND ` + bothEndsLive
	touchesRecords = `(source IN (SELECT value FROM json_each(?1)) OR target IN (SELECT value FROM json_each(?1)))`
)

// SupersededBy is the type of the link from a note to the note that has replaced it.
const SupersededBy = "superseded_by"

// successorOfRecord is the SQL for the successor of a row of records, or zero. A note whose successor was deleted is
// current again, unless the successors of that lead to a live note.
const successorOfRecord = `coalesce((
	SELECT l.target FROM links l INDEXED BY links_to_successor
	WHERE l.source = records.id AND l.type = '` + SupersededBy + `' AND l.deleted_at IS NULL AND l.target != l.source
	AND EXISTS (
		WITH RECURSIVE chain(id) AS (
			SELECT l.target UNION SELECT onward.target FROM chain CROSS JOIN links onward INDEXED BY links_to_successor
			ON onward.source = chain.id AND onward.type = '` + SupersededBy + `' AND onward.deleted_at IS NULL)
		SELECT 1 FROM chain CROSS JOIN records s ON s.id = chain.id WHERE s.deleted_at IS NULL)
	ORDER BY l.id DESC LIMIT 1), 0)`

func linkColumns(l *Link) []any {
	return []any{
		&l.ID, &l.Source, &l.Target, &l.Type, &l.Author, (*millis)(&l.CreatedAt), (*millis)(&l.DeletedAt), &l.Properties,
	}
}

// PutLink stores a link, replacing any with its id. If l.ID is zero, PutLink assigns an id.
func (t *Tx) PutLink(l *Link) (err error) {
	l.ID, err = t.insert(`
		INSERT OR REPLACE INTO links (`+linkFields+`) VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)`, linkColumns(l)...)
	return err
}

// LinksByID returns the links with these ids, deleted or not, sorted by id. Unknown ids are skipped.
func (v View) LinksByID(ctx context.Context, ids []int64) ([]Link, error) {
	return queryAll(ctx, v, linkColumns, selectLinks+`WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id`,
		jsonList(ids))
}

// LinkFilter narrows the links of some records.
type LinkFilter struct {
	Type   string
	NotIn  bool // leave out incoming links
	NotOut bool // leave out outgoing links
	// WithDeleted adds the deleted links, after the others.
	WithDeleted bool
	Limit       int
}

// LinksOf returns the links that start or end at one of the records, sorted by id. Both ends must be live.
func (v View) LinksOf(ctx context.Context, records []int64, f LinkFilter) ([]Link, error) {
	return queryAll(ctx, v, linkColumns, selectLinks+`
		WHERE `+touchesRecords+` AND ?2 IN ('', type) AND (?5 OR deleted_at IS NULL) AND `+bothEndsLive+`
		AND (NOT ?3 OR source IN (SELECT value FROM json_each(?1)))
		AND (NOT ?4 OR target IN (SELECT value FROM json_each(?1)))
		ORDER BY deleted_at IS NOT NULL, id LIMIT ?6`,
		jsonList(records), f.Type, f.NotIn, f.NotOut, f.WithDeleted, f.Limit)
}

// CountLinks counts the links that would be hidden if these records were deleted.
func (v View) CountLinks(ctx context.Context, records []int64) (int, error) {
	return queryOne(ctx, v, oneColumn[int], `
		SELECT count(*) FROM links WHERE `+touchesRecords+` AND `+linkIsVisible, jsonList(records))
}

// LinksBetween returns the links of a type from one record to another that were not deleted.
func (v View) LinksBetween(ctx context.Context, source, target int64, kind string) ([]Link, error) {
	return queryAll(ctx, v, linkColumns, selectLinks+`WHERE source = ? AND target = ? AND type = ? AND deleted_at IS NULL
		ORDER BY id`, source, target, kind)
}

// SuccessorLinks returns a note's links to successors that were not deleted, whether or not the successors were.
func (v View) SuccessorLinks(ctx context.Context, note int64) ([]Link, error) {
	return queryAll(ctx, v, linkColumns, selectLinks+`WHERE source = ? AND type = ? AND deleted_at IS NULL`,
		note, SupersededBy)
}

// EveryLink yields all links, deleted or not, by id.
func (v View) EveryLink(ctx context.Context) iter.Seq2[Link, error] {
	idOf := func(l Link) int64 { return l.ID }
	return queryPages(ctx, v, linkColumns, idOf, selectLinks+`WHERE id > ? ORDER BY id LIMIT ?`)
}

// RestoreLinks restores a record's most recently deleted links, and any other links deleted at the same time.
func (t *Tx) RestoreLinks(record int64) (count int64, err error) {
	// A list contains each todo once. An old succession could close a circle, so it must be made again.
	const restorable = `type != '` + SupersededBy + `' AND (type != 'contains' OR NOT EXISTS (SELECT 1 FROM links twin
		WHERE (twin.source, twin.target, twin.type) = (links.source, links.target, links.type) AND twin.deleted_at IS NULL))`
	result, err := t.exec(`UPDATE links SET deleted_at = NULL WHERE `+restorable+`
		AND deleted_at = (SELECT max(deleted_at) FROM links WHERE (source = ?1 OR target = ?1) AND `+restorable+`)`, record)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Tally counts the todos of a list.
type Tally struct {
	List       int64 `json:"-"`
	Total      int   `json:"total"`
	Completed  int   `json:"completed"`
	InProgress int   `json:"in_progress"`
}

// Tallies returns the Tally of each of these lists that has any todo.
func (v View) Tallies(ctx context.Context, lists []int64) ([]Tally, error) {
	columns := func(t *Tally) []any { return []any{&t.List, &t.Total, &t.Completed, &t.InProgress} }
	return queryAll(ctx, v, columns, `
		SELECT source, count(*), count(*) FILTER (WHERE status = 'completed'), count(*) FILTER (WHERE status = 'in_progress')
		FROM (
			SELECT DISTINCT l.source, l.target, nullif(r.properties, '') ->> 'status' AS status
			FROM links l JOIN records r ON r.id = l.target
			WHERE l.source IN (SELECT value FROM json_each(?))
			AND l.type = 'contains' AND l.deleted_at IS NULL AND r.deleted_at IS NULL
		) GROUP BY source`, jsonList(lists))
}

// LooseTodos returns the todos that are neither completed nor in a list, the newest first.
func (v View) LooseTodos(ctx context.Context, limit int) ([]Record, error) {
	return queryAll(ctx, v, recordColumns, selectRecords+`WHERE class = 'todo' AND deleted_at IS NULL
		AND nullif(properties, '') ->> 'status' IS NOT 'completed'
		AND NOT EXISTS (SELECT 1 FROM links l JOIN records list ON list.id = l.source
			WHERE l.target = records.id AND l.type = 'contains' AND l.deleted_at IS NULL AND list.deleted_at IS NULL
			AND list.class = 'todoList')
		ORDER BY id DESC LIMIT ?`, limit)
}
