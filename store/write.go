package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// maxBatch bounds how many writes share a commit, and so how long one waits.
const maxBatch = 256

var errClosed = errors.New("the store is closed")

// Tx is one atomic write. It is valid only inside the function given to Write.
type Tx struct {
	View
	conn *sql.Conn
}

type write struct {
	apply func(*Tx) error
	done  chan error
}

// Write runs apply atomically and returns once its effect is on disk. Writes
// that arrive together share a commit, and one that fails leaves the rest
// alone. A write that is queued is seen through whatever becomes of ctx, so an
// error always means that nothing changed.
func (s *Store) Write(ctx context.Context, apply func(*Tx) error) error {
	w := write{apply: apply, done: make(chan error, 1)}
	if err := s.enqueue(ctx, w); err != nil {
		return err
	}
	return explain(<-w.done)
}

func (s *Store) enqueue(ctx context.Context, w write) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	if s.closed {
		return errClosed
	}
	select {
	case s.queue <- w:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Store) commitLoop() {
	defer close(s.drained)
	for first := range s.queue {
		batch := []write{first}
		for len(batch) < maxBatch && len(s.queue) > 0 {
			batch = append(batch, <-s.queue)
		}
		results := make([]error, len(batch))
		lost := s.commit(batch, results)
		s.lastCommit.Store(&lost)
		for i, w := range batch {
			if lost != nil {
				results[i] = lost
			}
			w.done <- results[i]
		}
	}
}

// commit fills results with each write's own outcome. The error that it returns
// means that the transaction, and so the whole batch, was lost.
func (s *Store) commit(batch []write, results []error) error {
	if err := s.inPlace(); err != nil {
		return err
	}
	// An sql.Tx would start a goroutine for each query.
	conn, err := s.writer.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &Tx{View{uninterrupted(conn.QueryContext)}, conn}
	if _, err := t.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	if len(batch) == 1 {
		// Under a savepoint SQLite lists each page that changes, and every statement walks that list.
		if results[0] = t.guard(batch[0].apply); results[0] != nil {
			return t.undo(`ROLLBACK`, results[0])
		}
	} else {
		err = t.applyEach(batch, results)
	}
	if err == nil {
		_, err = t.exec(`COMMIT`)
	}
	if err != nil {
		_, _ = t.exec(`ROLLBACK`) // unless SQLite has done so
	}
	return err
}

func (t *Tx) applyEach(batch []write, results []error) error {
	for i, w := range batch {
		if _, err := t.exec(`SAVEPOINT one`); err != nil {
			return err
		}
		if results[i] = t.guard(w.apply); results[i] != nil {
			if err := t.undo(`ROLLBACK TO one`, results[i]); err != nil {
				return err
			}
		}
		if _, err := t.exec(`RELEASE one`); err != nil {
			return err
		}
	}
	return nil
}

// undo fails if SQLite has rolled back everything itself, as it may after a full disk or an I/O fault.
func (t *Tx) undo(statement string, cause error) error {
	if _, err := t.exec(statement); err != nil {
		return fmt.Errorf("the transaction was lost: %w", cause)
	}
	return nil
}

func (t *Tx) guard(apply func(*Tx) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a write panicked: %v", cause)
		}
	}()
	return apply(t)
}

// Statements take no deadline: interrupting one would lose the whole batch.
func (t *Tx) exec(query string, args ...any) (sql.Result, error) {
	return t.conn.ExecContext(context.Background(), query, args...)
}

func (t *Tx) scan(query string, args []any, into ...any) error {
	err := t.conn.QueryRowContext(context.Background(), query, args...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

func (t *Tx) insert(query string, args ...any) (int64, error) {
	result, err := t.exec(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}
