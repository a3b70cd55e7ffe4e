package store

import (
	"database/sql"
	"errors"
	"io/fs"
	"testing"
)

// migratedFrom5 returns a database that had some rows in format 5, and now has the latest format.
func migratedFrom5(t *testing.T, inserts string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driverName, ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	names, _ := fs.Glob(migrations, "migrations/*.sql")
	for format, name := range names {
		if format == 5 {
			_, err = db.ExecContext(t.Context(), inserts)
		}
		if err := errors.Join(err, applyMigration(t.Context(), db, name, format+1)); err != nil {
			t.Fatal(err)
		}
	}
	return db
}

func TestTheFailuresOfRunsInFormat5AreCounted(t *testing.T) {
	db := migratedFrom5(t, `
		INSERT INTO specs VALUES (1, 'v', 's', 1);
		INSERT INTO runs (number, id, graph, spec, request, parent, client, dry_run, created_at, tag, status, nodes_total)
		VALUES (1, 'run-1', 'g', 1, 1, '', '', 0, 0, x'', 'completed', 1);
		INSERT INTO entries (run, seq, kind, step, at, facts, tag) VALUES
			(1, 0, 'finish', 'm[0]', 0, '{"code":"NODE_FAILED"}', x''),
			(1, 1, 'nest', 'm[1]', 0, '{}', x''),
			(1, 2, 'finish', 'm[1]/inner', 0, '{"code":"NODE_FAILED"}', x''),
			(1, 3, 'finish', 'm[1]', 0, '{"code":"NODE_FAILED"}', x''),
			(1, 4, 'finish', 'm', 0, '{}', x'')`)
	var got int
	if err := db.QueryRowContext(t.Context(), `SELECT failures FROM runs`).Scan(&got); err != nil {
		t.Fatal(err)
	}
	if got != 2 {
		t.Errorf("got %d failures, want 2", got)
	}
}

func TestTheRulesOfFormat5StayExactAndNoIDIsUsedAgain(t *testing.T) {
	db := migratedFrom5(t, `
		INSERT INTO rules (id, home, project, tool, subject, created_at, uses) VALUES
			(3, '/shop', 'shop', 'Bash', '{"command":"rm *"}', 1, 7), (4, '/shop', 'shop', 'Bash', '{}', 1, 0);
		DELETE FROM rules WHERE id = 4`)
	var got string
	err := db.QueryRowContext(t.Context(), `
		SELECT concat_ws('|', id, effect, home, pattern, tool, subject, uses,
			(SELECT seq FROM sqlite_sequence WHERE name = 'rules')) FROM rules`).Scan(&got)
	if want := `3|allow|/shop||Bash|{"command":"rm *"}|7|4`; got != want || err != nil {
		t.Errorf("got %s and the error %v, want %s", got, err, want)
	}
}
