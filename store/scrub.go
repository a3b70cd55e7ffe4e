package store

import (
	"context"
	"errors"
	"time"
)

// vacuumInMemory is the size up to which the copy that VACUUM makes stays out of the temporary folder.
const vacuumInMemory = 256 << 20

// Scrub finishes the redactions that are unfinished, if there are any. Once it
// returns nil, no byte that they removed is in the database or its log.
func (s *Store) Scrub(ctx context.Context) error {
	s.scrubMu.Lock()
	defer s.scrubMu.Unlock()
	last, err := queryOne(ctx, s, oneColumn[int64], `SELECT coalesce(max(id), 0) FROM redactions WHERE NOT scrubbed`)
	if err != nil || last == 0 {
		return err
	}

	if err := s.dropOldBytes(ctx); err != nil {
		return err
	}
	return s.Write(ctx, func(t *Tx) error {
		_, err := t.exec(`UPDATE redactions SET scrubbed = 1 WHERE id <= ? AND NOT scrubbed`, last)
		return err
	})
}

// DropOldBytes removes from the database and its log whatever was deleted or overwritten.
func (s *Store) DropOldBytes(ctx context.Context) error {
	s.scrubMu.Lock()
	defer s.scrubMu.Unlock()
	return s.dropOldBytes(ctx)
}

func (s *Store) dropOldBytes(ctx context.Context) error {
	s.isScrubbing.Store(true)
	defer s.isScrubbing.Store(false)
	if err := s.vacuum(ctx); err != nil {
		return withAdvice(err)
	}
	if err := s.truncateLog(ctx); err != nil {
		return withAdvice(err)
	}
	return nil
}

// IsScrubbing reports that writes wait for the database to be rebuilt.
func (s *Store) IsScrubbing() bool { return s.isScrubbing.Load() }

// vacuum rebuilds every page. Secure deletion zeroes a row where it lies, and
// misses the copies that were left behind when rows moved between pages.
func (s *Store) vacuum(ctx context.Context) error {
	size, err := queryOne(ctx, s, oneColumn[int64], `
		SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`)
	if err != nil {
		return err
	}
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	statement := `VACUUM`
	if size > vacuumInMemory {
		statement = `PRAGMA temp_store = FILE; VACUUM`
	}
	_, err = conn.ExecContext(ctx, statement)
	_, resetErr := conn.ExecContext(context.WithoutCancel(ctx), `PRAGMA temp_store = MEMORY`)
	return errors.Join(err, resetErr)
}

// truncateLog waits for the readers that still see old pages. Each try waits up
// to the busy timeout, and writes get their turn in between.
func (s *Store) truncateLog(ctx context.Context) error {
	deadline := time.Now().Add(readDeadline + 10*time.Second)
	for time.Now().Before(deadline) {
		var busy, frames, copied int
		err := s.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &copied)
		if err != nil || busy == 0 {
			return err
		}
	}
	return errors.New("another program is reading " + s.path + "; close it")
}
