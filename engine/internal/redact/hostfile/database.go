package hostfile

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"
)

// selectColumns lists the columns that may hold what was said. It leaves out the tables of an agent's own logins.
const selectColumns = `
	SELECT t.name, c.name FROM pragma_table_list t JOIN pragma_table_info(t.name) c
	WHERE t.schema = 'main' AND t.type = 'table' AND NOT t.wr AND t.name NOT GLOB 'sqlite_*'
	AND t.name NOT GLOB '*credential*' AND t.name NOT GLOB '*account*' AND t.name NOT GLOB '*enrollment*'
	AND t.name NOT GLOB '*migration*' AND upper(c.type) NOT IN ('INTEGER', 'REAL')`

// querier is a database, or a transaction in one.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func openDatabase(path, mode string) (*sql.DB, error) {
	options := "mode=" + mode + "&_busy_timeout=5000&_secure_delete=on&_txlock=immediate&_sync=FULL"
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

type column struct{ table, name string }

// cell is one text in a database.
type cell struct {
	column
	row  int64
	text string
}

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func columnsOf(ctx context.Context, db querier) (columns []column, _ error) {
	rows, err := db.QueryContext(ctx, selectColumns)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var c column
		if err := rows.Scan(&c.table, &c.name); err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

func visitCells(ctx context.Context, db querier, visit func(cell) error) error {
	columns, err := columnsOf(ctx, db)
	for i := 0; i < len(columns) && err == nil; i++ {
		err = visitColumn(ctx, db, columns[i], visit)
	}
	return err
}

func visitColumn(ctx context.Context, db querier, c column, visit func(cell) error) error {
	// The cast keeps the driver from turning the text of a column that is declared as a date into a time.
	const selectTexts = `SELECT rowid, CAST(%[1]s AS TEXT) FROM %[2]s WHERE typeof(%[1]s) = 'text'`
	rows, err := db.QueryContext(ctx, fmt.Sprintf(selectTexts, quoted(c.name), quoted(c.table)))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		found := cell{column: c}
		if err := rows.Scan(&found.row, &found.text); err != nil {
			return err
		}
		if err := visit(found); err != nil {
			return err
		}
	}
	return rows.Err()
}

func visitDatabase(ctx context.Context, path string, visit func(text string)) error {
	db, err := openDatabase(path, "ro")
	if err != nil {
		return err
	}
	defer db.Close()
	return visitCells(ctx, db, func(c cell) error {
		visit(c.text)
		return nil
	})
}

func (c cell) plan(target Target) (p plan, _ error) {
	spans := merged(window{text: c.text}.spans(target))
	if len(spans) > 0 && strings.ContainsAny(c.text[:1], `{["`) && json.Valid([]byte(c.text)) {
		return planJSON(strings.NewReader(c.text), spans)
	}
	for _, s := range spans {
		p.add(marking(s), field{name: c.name, isWhole: s.length() == int64(len(c.text)), isShort: s.length() < longByChance})
	}
	return p, nil
}

func searchDatabase(ctx context.Context, path string, target Target) (found Finding, _ error) {
	db, err := openDatabase(path, "ro")
	if err != nil {
		return found, err
	}
	err = visitCells(ctx, db, func(c cell) error {
		planned, err := c.plan(target)
		found.CanBeErased = found.CanBeErased || len(planned.edits) > 0
		found.IsInStructure = found.IsInStructure || planned.isInStructure
		return err
	})
	if err := errors.Join(err, db.Close()); err != nil || found != (Finding{}) {
		return found, err
	}
	found.CanBeErased, err = holdsOldBytes(ctx, path, target)
	return found, err
}

// holdsOldBytes looks in the bytes of a database's files, where deleted rows linger. Closing a file drops every lock
// that this process has on it, so no connection to that database may be open.
func holdsOldBytes(ctx context.Context, path string, target Target) (bool, error) {
	for _, name := range []string{path, path + "-wal"} {
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return false, err
		}
		spans, err := spansIn(ctx, file, target)
		isLong := func(s span) bool { return s.length() >= longByChance }
		if err := errors.Join(err, file.Close()); err != nil || slices.ContainsFunc(spans, isLong) {
			return err == nil, err
		}
	}
	return false, nil
}

// rewriteDatabase changes the rows in one transaction, and then has SQLite drop the old bytes from its files.
func rewriteDatabase(ctx context.Context, path string, target Target) error {
	db, err := openDatabase(path, "rw")
	if err != nil {
		return err
	}
	defer db.Close()
	err = updateCells(ctx, db, target)
	if err == nil {
		err = dropOldBytes(ctx, db)
	}
	if failure, isSQLite := errors.AsType[sqlite3.Error](err); isSQLite && failure.Code == sqlite3.ErrBusy {
		return ErrBusy
	}
	return err
}

// updateCells finds the cells before it takes the write lock, so that the agent waits only for the changes.
func updateCells(ctx context.Context, db *sql.DB, target Target) error {
	var places []cell
	err := visitCells(ctx, db, func(c cell) error {
		planned, err := c.plan(target)
		if len(planned.edits) > 0 {
			places = append(places, cell{column: c.column, row: c.row})
		}
		return err
	})
	if err != nil {
		return err
	}

	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit there is nothing to undo
	for _, place := range places {
		if err := updateCell(ctx, tx, place, target); err != nil {
			return err
		}
	}
	return tx.Commit()
}

//nolint:gosec // the names are quoted, and the values are bound
func updateCell(ctx context.Context, tx *sql.Tx, c cell, target Target) error {
	const selectText = `SELECT coalesce(max(CAST(%s AS TEXT)), '') FROM %s WHERE rowid = ?` // the row may have gone
	read := fmt.Sprintf(selectText, quoted(c.name), quoted(c.table))
	if err := tx.QueryRowContext(ctx, read, c.row).Scan(&c.text); err != nil {
		return err
	}
	planned, err := c.plan(target)
	if err != nil || len(planned.edits) == 0 {
		return err
	}
	var edited strings.Builder
	if err := copyEdited(&edited, strings.NewReader(c.text), planned.edits); err != nil {
		return err
	}
	update := fmt.Sprintf(`UPDATE %s SET %s = ? WHERE rowid = ?`, quoted(c.table), quoted(c.name))
	_, err = tx.ExecContext(ctx, update, edited.String(), c.row)
	return err
}

func dropOldBytes(ctx context.Context, db *sql.DB) error {
	if _, err := db.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	var isBusy bool
	var pages, written int
	if err := db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&isBusy, &pages, &written); err != nil {
		return err
	}
	if isBusy {
		return ErrBusy
	}
	return nil
}
