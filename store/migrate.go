package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
)

// applicationID marks a file as Mimir's. It spells "MIMR".
const applicationID = 0x4d494d52

//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings the file to the newest format. A file that is foreign, or
// newer than this program, is refused before anything is written to it.
func migrate(ctx context.Context, db *sql.DB) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	var format, application, tables int
	err = db.QueryRowContext(ctx, `
		SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_user_version, pragma_application_id`).Scan(&format, &application, &tables)
	switch {
	case err != nil:
		return err
	case tables > 0 && application != applicationID:
		return errors.New("it is another program's database; choose another folder with --data-dir")
	case format > len(names):
		return fmt.Errorf("it has format %d and this Mimir reads up to %d; install a newer Mimir", format, len(names))
	}
	if _, err := db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	for applied := format; applied < len(names); applied++ {
		if err := applyMigration(ctx, db, names[applied], applied+1); err != nil {
			return fmt.Errorf("migrate to format %d: %w", applied+1, err)
		}
	}
	return nil
}

func applyMigration(ctx context.Context, db *sql.DB, name string, format int) error {
	script, err := migrations.ReadFile(name)
	if err != nil {
		return err
	}
	script = fmt.Appendf(script, "PRAGMA user_version = %d; PRAGMA application_id = %d;", format, applicationID)
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit, or a full disk, there is nothing to undo
	if _, err := tx.ExecContext(ctx, string(script)); err != nil {
		return err
	}
	return tx.Commit()
}
