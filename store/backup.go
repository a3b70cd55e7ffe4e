package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
)

// Backup copies a snapshot of the database into dir, which must not hold one yet. Writes continue meanwhile.
func (s *Store) Backup(ctx context.Context, dir string) error {
	s.scrubMu.Lock() // or the copy could take pages that a redaction has yet to clear
	defer s.scrubMu.Unlock()
	if err := s.checkInPlace(); err != nil {
		return err
	}

	path := filepath.Join(dir, fileName)
	if err := createPrivately(path); err != nil {
		return err
	}
	// The copy needs its own connection: readers cannot write even to another file, and the writer must stay free.
	source, err := sql.Open(driverName, fileURI(s.path)+"?_busy_timeout=5000")
	if err != nil {
		return err
	}
	_, err = source.ExecContext(ctx, `VACUUM INTO ?`, path)
	err = errors.Join(withAdvice(err), source.Close())
	if err != nil {
		return err
	}

	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
