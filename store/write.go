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

// Write runs apply atomically and returns once its effect is on disk. Writes that arrive together share a commit,
// and a write that fails does not affect the others. Once queued, a write is completed even if ctx is cancelled,
// so an error always means that nothing changed.
func (s *Store) Write(ctx context.Context, apply func(*Tx) error) error {
	w := write{apply: apply, done: make(chan error, 1)}
	if err := s.enqueue(ctx, w); err != nil {
		return err
	}
	return withAdvice(<-w.done)
}

func (s *Store) enqueue(ctx context.Context, w write) error {
	s.closeMu.RLock()
	defer s.closeMu.RUnlock()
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

// commitLoop commits the queued writes, in batches, until the queue is closed.
func (s *Store) commitLoop() {
	defer close(s.drained)
	for first := range s.queue {
		batch := []write{first}
		for len(batch) < maxBatch && len(s.queue) > 0 {
			batch = append(batch, <-s.queue)
		}
		results := make([]error, len(batch))
		batchErr := s.commit(batch, results)
		s.lastCommit.Store(&batchErr)
		for i, w := range batch {
			if batchErr != nil {
				results[i] = batchErr
			}
			w.done <- results[i]
		}
	}
}

// commit fills results with each write's own outcome. The error that it returns
// means that the transaction, and so the whole batch, was lost.
func (s *Store) commit(batch []write, results []error) error {
	if err := s.checkInPlace(); err != nil {
		return err
	}
	// An sql.Tx would start a goroutine for each query.
	conn, err := s.writer.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &Tx{View: View{query: uninterrupted(conn.QueryContext)}, conn: conn}
	if _, err := t.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}

	if len(batch) == 1 {
		// A single write needs no savepoint. Under one, SQLite lists each page that changes, and every statement
		// walks that list.
		results[0] = t.applyRecovering(batch[0].apply)
		if results[0] != nil {
			return t.rollBack(`ROLLBACK`, results[0])
		}
	} else if err := t.applyEach(batch, results); err != nil {
		t.abandon()
		return err
	}

	if _, err := t.exec(`COMMIT`); err != nil {
		t.abandon()
		return err
	}
	return nil
}

// abandon rolls the transaction back. That fails harmlessly if SQLite has already done so.
func (t *Tx) abandon() { _, _ = t.exec(`ROLLBACK`) }

// applyEach runs each write under a savepoint, so that a failed write can be rolled back alone.
func (t *Tx) applyEach(batch []write, results []error) error {
	for i, w := range batch {
		if _, err := t.exec(`SAVEPOINT one`); err != nil {
			return err
		}
		results[i] = t.applyRecovering(w.apply)
		if results[i] != nil {
			if err := t.rollBack(`ROLLBACK TO one`, results[i]); err != nil {
				return err
			}
		}
		if _, err := t.exec(`RELEASE one`); err != nil {
			return err
		}
	}
	return nil
}

// rollBack fails if SQLite has rolled back everything itself, as it may after a full disk or an I/O fault.
func (t *Tx) rollBack(statement string, cause error) error {
	if _, err := t.exec(statement); err != nil {
		return fmt.Errorf("the transaction was lost: %w", cause)
	}
	return nil
}

// applyRecovering runs a write, and turns a panic into an error.
func (t *Tx) applyRecovering(apply func(*Tx) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a write panicked: %v", cause)
		}
	}()
	return apply(t)
}

// exec runs a statement. It has no deadline, since interrupting a statement would lose the whole batch.
func (t *Tx) exec(query string, args ...any) (sql.Result, error) {
	return t.conn.ExecContext(context.Background(), query, args...)
}

// execEach runs statements in order, all with the same arguments, and stops at the first error.
func (t *Tx) execEach(statements []string, args ...any) error {
	for _, statement := range statements {
		if _, err := t.exec(statement, args...); err != nil {
			return err
		}
	}
	return nil
}

// scan reads the first row of a query. It returns ErrNotFound if there is none.
func (t *Tx) scan(query string, args []any, into ...any) error {
	err := t.conn.QueryRowContext(context.Background(), query, args...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// insert runs an INSERT statement and returns the id of its last row.
func (t *Tx) insert(query string, args ...any) (int64, error) {
	result, err := t.exec(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}
