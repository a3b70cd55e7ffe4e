package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"github.com/mattn/go-sqlite3"
)

// Check returns an error if the file is damaged or gone.
func (s *Store) Check(ctx context.Context) error {
	if err := s.checkInPlace(); err != nil {
		return err
	}
	verdict, err := queryOne(ctx, s, oneColumn[string], `PRAGMA quick_check(1)`)
	if err == nil && verdict != "ok" {
		return fmt.Errorf("%s is damaged (%s); "+
			"stop Mimir and restore a copy, or move the file away to start with an empty store", s.path, verdict)
	}
	return err
}

// checkInPlace fails if the database file was moved, emptied or deleted. SQLite would go on writing to a file
// that nobody can open again.
func (s *Store) checkInPlace() error {
	current, _ := os.Stat(s.path) // SameFile is false for the nil of a missing file
	if !os.SameFile(s.file, current) || current.Size() < headerBytes {
		return fmt.Errorf("%s was moved, emptied or deleted while Mimir ran; "+
			"put it back, or stop Mimir and restore a copy", s.path)
	}
	return nil
}

// queryReader names the cause if a query fails because the file is away.
func (s *Store) queryReader(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, cmp.Or(s.checkInPlace(), err)
	}
	return rows, nil
}

// WriteFault returns why the last commit failed, or nil if it did not.
func (s *Store) WriteFault() error {
	if fault := s.lastCommit.Load(); fault != nil {
		return withAdvice(*fault)
	}
	return nil
}

// withAdvice adds the fix to those SQLite errors that a user can do something about.
func withAdvice(err error) error {
	fault, ok := errors.AsType[sqlite3.Error](err)
	if !ok {
		return err
	}
	switch fault.Code {
	case sqlite3.ErrFull:
		return fmt.Errorf("%w; free some space on the disk", err)
	case sqlite3.ErrIoErr: // as for a quota, and on some file systems for a full disk
		return fmt.Errorf("%w; free some space on the disk, or check the disk for faults", err)
	case sqlite3.ErrReadonly, sqlite3.ErrCantOpen, sqlite3.ErrPerm:
		return fmt.Errorf("%w; check the permissions of the data folder", err)
	case sqlite3.ErrCorrupt, sqlite3.ErrNotADB:
		return fmt.Errorf("%w; restore a copy, or move the file away to start with an empty store", err)
	default:
		return err
	}
}
