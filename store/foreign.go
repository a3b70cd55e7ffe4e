package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Row is a row of another program's table, as text by column name. Null columns are left out.
type Row map[string]string

// Owns reports whether a path leads to one of the store's own files, which
// only SQLite may open.
func (s *Store) Owns(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		own, err := os.Stat(s.path + suffix)
		if err == nil && os.SameFile(info, own) {
			return true
		}
	}
	return false
}

// ReadForeign reads the named tables from another program's database, skipping any that it lacks. It does not
// change that database, and creates no file beside it.
func ReadForeign(ctx context.Context, path string, tables ...string) (map[string][]Row, error) {
	options := "?immutable=1"
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		// Its latest writes are in the log, and SQLite reads a log only by writing beside it.
		scratch, err := os.MkdirTemp("", "mimir-import-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		copied := filepath.Join(scratch, "copy.db")
		if err := errors.Join(copyFile(path, copied), copyFile(path+"-wal", copied+"-wal")); err != nil {
			return nil, err
		}
		path = copied
		options = "?_query_only=on"
	}

	db, err := sql.Open(driverName, fileURI(path)+options)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if err := checkForeign(ctx, db); err != nil {
		return nil, err
	}

	const tableExists = `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?)`
	rowsByTable := map[string][]Row{}
	for _, table := range tables {
		var exists bool
		if err := db.QueryRowContext(ctx, tableExists, table).Scan(&exists); err != nil {
			return nil, err
		}
		if !exists {
			continue
		}
		rowsByTable[table], err = readTable(ctx, db, table)
		if err != nil {
			return nil, err
		}
	}
	return rowsByTable, nil
}

// checkForeign refuses a database that is damaged, or that is Mimir's own.
func checkForeign(ctx context.Context, db *sql.DB) error {
	var verdict string
	err := db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict)
	if err != nil || verdict != "ok" {
		return errors.New("the database is damaged or cut short")
	}

	var application int
	if err := db.QueryRowContext(ctx, `PRAGMA application_id`).Scan(&application); err != nil {
		return err
	}
	if application == applicationID {
		return errors.New("it is a store of Mimir's; " +
			"run `mimir-tui memory export --data-dir FOLDER FILE` on its folder, and import that file")
	}
	return nil
}

func readTable(ctx context.Context, db *sql.DB, table string) ([]Row, error) {
	rows, err := db.QueryContext(ctx, fmt.Sprintf(`SELECT * FROM %q ORDER BY rowid`, table)) // the names are ours
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]sql.NullString, len(names))
	into := make([]any, len(names))
	for i := range into {
		into[i] = &values[i]
	}
	read := []Row{}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := Row{}
		for i, value := range values {
			if value.Valid {
				row[names[i]] = value.String
			}
		}
		read = append(read, row)
	}
	return read, rows.Err()
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
