package store

import (
	"database/sql"
	"io/fs"
	"testing"
)

func TestTheFailuresOfRunsInFormat5AreCounted(t *testing.T) {
	db, err := sql.Open(driverName, ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	names, _ := fs.Glob(migrations, "migrations/*.sql")
	apply := func(from, to int) {
		for format := from; format < to; format++ {
			if err := applyMigration(t.Context(), db, names[format], format+1); err != nil {
				t.Fatal(err)
			}
		}
	}
	apply(0, 5)
	_, err = db.ExecContext(t.Context(), `
		INSERT INTO specs VALUES (1, 'v', 's', 1);
		INSERT INTO runs (number, id, graph, spec, request, parent, client, dry_run, created_at, tag, status, nodes_total)
		VALUES (1, 'run-1', 'g', 1, 1, '', '', 0, 0, x'', 'completed', 1);
		INSERT INTO entries (run, seq, kind, step, at, facts, tag) VALUES
			(1, 0, 'finish', 'm[0]', 0, '{"code":"NODE_FAILED"}', x''),
			(1, 1, 'nest', 'm[1]', 0, '{}', x''),
			(1, 2, 'finish', 'm[1]/inner', 0, '{"code":"NODE_FAILED"}', x''),
			(1, 3, 'finish', 'm[1]', 0, '{"code":"NODE_FAILED"}', x''),
			(1, 4, 'finish', 'm', 0, '{}', x'')`)
	if err != nil {
		t.Fatal(err)
	}
	apply(5, len(names))
	var got int
	if err := db.QueryRowContext(t.Context(), `SELECT failures FROM runs`).Scan(&got); err != nil {
		t.Fatal(err)
	}
	if got != 2 {
		t.Errorf("got %d failures, want 2", got)
	}
}
