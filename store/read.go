package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"
)

// pageSize is how many rows a walk over a whole table reads at a time.
const pageSize = 64

// View reads from a Store, or from a Tx, where it sees that Tx's own writes.
type View struct{ query querier }

type querier func(ctx context.Context, query string, args ...any) (*sql.Rows, error)

// uninterrupted is for the queries of a transaction, which ends as a whole or not at all.
func uninterrupted(ask querier) querier {
	return func(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
		return ask(context.WithoutCancel(ctx), query, args...)
	}
}

// Snapshot calls read with a view that no write changes meanwhile.
func (s *Store) Snapshot(ctx context.Context, read func(View) error) error {
	ctx, cancel := context.WithTimeout(ctx, readDeadline)
	defer cancel()
	return s.LongSnapshot(ctx, read)
}

// LongSnapshot is Snapshot for a read whose time grows with what it reads, and so has no deadline.
func (s *Store) LongSnapshot(ctx context.Context, read func(View) error) error {
	tx, err := s.reader.BeginTx(ctx, nil)
	if err != nil {
		return explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // it changed nothing
	return read(View{uninterrupted(tx.QueryContext)})
}

type source interface{ view() View }

func (v View) view() View { return v }

// all runs a query and scans each row into the fields that columns names.
func all[T any](ctx context.Context, s source, columns func(*T) []any, query string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, readDeadline)
	defer cancel()
	return scanAll(ctx, s, columns, query, args)
}

// few is all for a query that only seeks in an index. To watch a deadline would cost more than that does.
func few[T any](ctx context.Context, s source, columns func(*T) []any, query string, args ...any) ([]T, error) {
	return scanAll(context.WithoutCancel(ctx), s, columns, query, args)
}

func scanAll[T any](ctx context.Context, s source, columns func(*T) []any, query string, args []any) ([]T, error) {
	found := []T{}
	for row, err := range each(ctx, s, columns, query, args...) {
		if err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, nil
}

// each yields the rows of a query as they are read. An error is the last thing that it yields.
func each[T any](ctx context.Context, s source, columns func(*T) []any, query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		rows, err := s.view().query(ctx, query, args...)
		if err != nil {
			yield(none, explain(err))
			return
		}
		defer rows.Close()
		for rows.Next() {
			var row T
			err := rows.Scan(columns(&row)...)
			if !yield(row, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(none, explain(err))
		}
	}
}

// one is all for a query that must match exactly one row.
func one[T any](ctx context.Context, s source, columns func(*T) []any, query string, args ...any) (T, error) {
	return only(all(ctx, s, columns, query, args...))
}

func only[T any](found []T, err error) (none T, _ error) {
	switch {
	case err != nil:
		return none, err
	case len(found) == 0:
		return none, ErrNotFound
	case len(found) > 1:
		return none, ErrAmbiguous
	}
	return found[0], nil
}

// every walks a table a page at a time, so that no reader is held for long. The
// query takes the last id that was seen, the size of a page, and then any args.
func every[T any](ctx context.Context, s source, columns func(*T) []any, id func(T) int64, query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for last := int64(0); ; {
			page, err := all(ctx, s, columns, query, append([]any{last, pageSize}, args...)...)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range page {
				if last = id(row); !yield(row, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

func itself[T any](value *T) []any { return []any{value} }

// idRange bounds the ids that start as typed, with or without their prefix.
func idRange(prefix, typed string) (from, to string) {
	start := strings.TrimPrefix(typed, prefix)
	if start == "" {
		return "", ""
	}
	return prefix + start, prefix + start + "\x7f"
}

// millis stores a time as Unix milliseconds, and the zero time as null.
type millis time.Time

func (m millis) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return sql.NullInt64{}.Value()
	}
	return time.Time(m).UnixMilli(), nil
}

func (m *millis) Scan(column any) error {
	if ms, ok := column.(int64); ok {
		*m = millis(time.UnixMilli(ms).UTC())
	}
	return nil
}

// jsonColumn decodes a column of JSON, which may be null, into a record.
type jsonColumn struct{ into any }

func (c jsonColumn) Scan(column any) error {
	switch text := column.(type) {
	case nil:
		return nil
	case string:
		return json.Unmarshal([]byte(text), c.into)
	default:
		return fmt.Errorf("a payload holds %T in place of text", column)
	}
}
