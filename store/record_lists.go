package store

import (
	"context"
	"strings"
	"time"
)

// RecordFilter narrows a list. Empty fields match everything.
type RecordFilter struct {
	Kind    RecordKind
	Project string
	Scope   string
	Type    string
	Class   string
	Session string
	Run     string // the run that wrote the record
	Author  string
	Pinned  bool
	Deleted bool // list deleted records instead of live ones
	// Current leaves out the superseded notes, and Superseded all the others.
	Current, Superseded bool
	// ChangedBefore and ChangedAfter bound the time of a record's last change.
	ChangedBefore, ChangedAfter time.Time

	Order  RecordOrder
	Offset int
	Limit  int
}

// RecordOrder is an order of a list of records.
type RecordOrder string

// The orders. The zero value is NewestFirst.
const (
	NewestFirst    RecordOrder = "newest"
	OldestFirst    RecordOrder = "oldest"
	ByTitle        RecordOrder = "title"
	ByAuthor       RecordOrder = "author"
	LongestUnread  RecordOrder = "unread"
	lastReadOfNote             = `coalesce((SELECT at FROM last_reads WHERE record = records.id), 0)`
)

func (f RecordFilter) orderBy() string {
	switch {
	case f.Order == OldestFirst:
		return `updated_at, id`
	case f.Order == ByTitle:
		return `title COLLATE NOCASE, id`
	case f.Order == ByAuthor:
		return `author COLLATE NOCASE, updated_at DESC, id DESC`
	case f.Order == LongestUnread:
		return `max(updated_at, ` + lastReadOfNote + `), id`
	case f.Deleted:
		return `deleted_at DESC, id DESC`
	}
	return `updated_at DESC, id DESC`
}

// Records lists records, by default the most recently changed first.
func (v View) Records(ctx context.Context, f RecordFilter) ([]Record, error) {
	selection := selectRecords
	if f.Kind == KindFile {
		selection = selectNodes
	}
	matching, args := f.matching()
	order := ` ORDER BY ` + f.orderBy()
	// Only ids are sorted and skipped, which spares reading the text of every record on the way.
	page := `SELECT id FROM records ` + matching + order + ` LIMIT ? OFFSET ?`
	return queryAll(ctx, v, recordColumns, selection+`WHERE id IN (`+page+`)`+order, append(args, f.Limit, f.Offset)...)
}

// CountRecords counts the records that a filter lets through, on all pages.
func (v View) CountRecords(ctx context.Context, f RecordFilter) (int, error) {
	matching, args := f.matching()
	return queryOne(ctx, v, oneColumn[int], `SELECT count(*) FROM records `+matching, args...)
}

// matching returns what follows "FROM records" in a query for the filter's records, and its arguments.
func (f RecordFilter) matching() (query string, args []any) {
	clauses := []string{f.firstClause()}
	add := func(applies bool, clause string, values ...any) {
		if applies {
			clauses = append(clauses, clause)
			args = append(args, values...)
		}
	}
	add(f.Kind != "", `kind = ?`, f.Kind)
	add(f.Scope != "", `scope = ?`, f.Scope)
	add(f.Type != "", `type = ?`, f.Type)
	add(f.Class != "", `class = ?`, f.Class)
	add(f.Session != "", `session = ?`, f.Session)
	add(f.Run != "", `author = ?`, f.Run)
	add(f.Author != "", `author = ? COLLATE NOCASE`, f.Author)
	add(f.Project != "", `project = ?`, AsStored(f.Project))
	add(!f.ChangedBefore.IsZero(), `updated_at < ?`, f.ChangedBefore.UnixMilli())
	add(!f.ChangedAfter.IsZero(), `updated_at >= ?`, f.ChangedAfter.UnixMilli())
	add(f.Current, successorOfRecord+` = 0`)
	add(f.Superseded, successorOfRecord+` != 0`)
	return strings.Join(clauses, ` AND `), args
}

// firstClause names the index that suits the filter best, with the condition that the index needs.
func (f RecordFilter) firstClause() string {
	switch {
	case f.Deleted:
		return `WHERE deleted_at IS NOT NULL AND kind != 'file'`
	case f.Class != "":
		return `INDEXED BY records_by_class WHERE deleted_at IS NULL`
	case f.Run != "":
		return `INDEXED BY records_of_runs WHERE author GLOB 'run-*' AND deleted_at IS NULL`
	case f.Session != "":
		return `INDEXED BY records_in_session WHERE deleted_at IS NULL`
	case f.Pinned:
		return `INDEXED BY records_pinned WHERE pinned AND deleted_at IS NULL`
	default:
		return `WHERE deleted_at IS NULL`
	}
}

// Author is someone who wrote the current text of some notes.
type Author struct {
	Name  string `json:"name"`
	Notes int    `json:"notes"`
}

// Authors lists the authors of a project's live notes, those with the most first. An empty project stands for all.
func (v View) Authors(ctx context.Context, project string, limit int) ([]Author, error) {
	matching, args := RecordFilter{Kind: KindNote, Project: project}.matching()
	columns := func(a *Author) []any { return []any{&a.Name, &a.Notes} }
	return queryAll(ctx, v, columns, `SELECT author, count(*) FROM records `+matching+`
		AND author != '' GROUP BY author ORDER BY 2 DESC, 1 LIMIT ?`, append(args, limit)...)
}
