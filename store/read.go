package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"
)

// pageSize is how many rows queryPages reads at a time.
const pageSize = 64

// View reads from a Store, or from a Tx, where it sees that Tx's own writes.
type View struct{ query querier }

type querier func(ctx context.Context, query string, args ...any) (*sql.Rows, error)

// uninterrupted makes queries ignore cancellation. It is for a transaction, which must only end as a whole.
func uninterrupted(run querier) querier {
	return func(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
		return run(context.WithoutCancel(ctx), query, args...)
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
		return cmp.Or(s.checkInPlace(), withAdvice(err))
	}
	defer tx.Rollback() //nolint:errcheck // it changed nothing
	return read(View{query: uninterrupted(tx.QueryContext)})
}

// source is anything that can be queried: a View, a Store or a Tx.
type source interface{ view() View }

func (v View) view() View { return v }

// queryAll runs a query and scans each row into the fields that columns returns.
func queryAll[T any](ctx context.Context, s source, columns func(*T) []any, query string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, readDeadline)
	defer cancel()
	return scanAll(ctx, s, columns, query, args)
}

// queryIndexed is queryAll without a deadline, for a query that only seeks in an index. Watching a deadline would
// cost more than such a query does.
func queryIndexed[T any](
	ctx context.Context, s source, columns func(*T) []any, query string, args ...any,
) ([]T, error) {
	return scanAll(context.WithoutCancel(ctx), s, columns, query, args)
}

func scanAll[T any](ctx context.Context, s source, columns func(*T) []any, query string, args []any) ([]T, error) {
	found := []T{}
	for row, err := range queryEach(ctx, s, columns, query, args...) {
		if err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, nil
}

// queryEach yields the rows of a query as they are read. It stops after yielding an error.
func queryEach[T any](
	ctx context.Context, s source, columns func(*T) []any, query string, args ...any,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		rows, err := s.view().query(ctx, query, args...)
		if err != nil {
			yield(none, withAdvice(err))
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
			yield(none, withAdvice(err))
		}
	}
}

// queryOne is queryAll for a query that must match exactly one row.
func queryOne[T any](ctx context.Context, s source, columns func(*T) []any, query string, args ...any) (T, error) {
	return exactlyOne(queryAll(ctx, s, columns, query, args...))
}

// exactlyOne returns the only row of a result, or else ErrNotFound or ErrAmbiguous.
func exactlyOne[T any](found []T, err error) (T, error) {
	var none T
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

// queryPages walks a table a page at a time, so that no reader is held for long. The query's parameters are the
// last id that was seen, the size of a page, and then args.
func queryPages[T any](
	ctx context.Context, s source, columns func(*T) []any, idOf func(T) int64, query string, args ...any,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var lastID int64
		for {
			page, err := queryAll(ctx, s, columns, query, append([]any{lastID, pageSize}, args...)...)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, row := range page {
				lastID = idOf(row)
				if !yield(row, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// oneColumn is the columns function for a query that selects a single value.
func oneColumn[T any](value *T) []any { return []any{value} }

// idRange returns the range of ids that start with typed, which may leave out the prefix.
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

// jsonList encodes items as a JSON array, for json_each. A nil slice gives an empty array.
func jsonList[T any](items []T) string { return jsonText(append([]T{}, items...)) }

func jsonText(value any) string {
	text, _ := json.Marshal(value) // callers pass only numbers and strings, which cannot fail
	return string(text)
}
