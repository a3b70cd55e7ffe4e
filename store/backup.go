package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
)

// Backup writes the database, as it is at one moment, into a folder that has none. Writes go on meanwhile.
func (s *Store) Backup(ctx context.Context, dir string) error {
	s.scrubbing.Lock() // or the copy could take pages that a redaction has yet to clear
	defer s.scrubbing.Unlock()
	if err := s.inPlace(); err != nil {
		return err
	}
	path := filepath.Join(dir, fileName)
	if err := createPrivately(path); err != nil {
		return err
	}
	// The readers may not write even another file, and the writer must stay free.
	source, err := sql.Open(driverName, uri(s.path)+"?_busy_timeout=5000")
	if err != nil {
		return err
	}
	_, err = source.ExecContext(ctx, `VACUUM INTO ?`, path)
	if err = errors.Join(explain(err), source.Close()); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
