// Package store keeps everything that Mimir remembers, in one SQLite file. All
// SQL is here. Reads are methods of Store or View, and writes are methods of Tx.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-sqlite3"
)

const (
	fileName   = "mimir.db"
	driverName = "mimir-sqlite"
	readers    = 4
	// readDeadline keeps a stuck reader from pinning the write-ahead log.
	readDeadline = 30 * time.Second
)

// ErrNotFound says that no record has the id that was asked for.
var ErrNotFound = errors.New("not found")

// ErrAmbiguous says that a shortened id fits several records.
var ErrAmbiguous = errors.New("ambiguous id")

func init() {
	sql.Register(driverName, &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		// Temporary files would put text outside the data folder. On macOS, a plain fsync stops at the drive's cache.
		_, err := conn.Exec(`PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY; PRAGMA fullfsync = ON`, nil)
		return err
	}})
}

// Store is an open database. The caller must hold the data folder's lock.
type Store struct {
	View
	path   string
	file   fs.FileInfo
	writer *sql.DB
	reader *sql.DB

	gate       sync.RWMutex // held for writing to close the queue
	closed     bool
	queue      chan write
	drained    chan struct{}
	lastCommit atomic.Pointer[error]

	scrubbing sync.Mutex
}

// Open opens the database in dir, creating or migrating it as needed.
func Open(ctx context.Context, dir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return nil, err
	}
	s, err := openOrCreate(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, explain(err))
	}
	return s, nil
}

func openOrCreate(ctx context.Context, path string) (*Store, error) {
	created, err := createPrivately(path)
	if err != nil {
		return nil, err
	}
	if !created && isEmpty(path) { // SQLite would start afresh, and delete the log
		return nil, errors.New("it is empty, as after a copy that failed; restore a copy, or delete the file to start afresh")
	}
	s, err := open(ctx, path)
	if err != nil && isEmpty(path) {
		err = errors.Join(err, os.Remove(path))
	}
	return s, err
}

func isEmpty(path string) bool {
	file, err := os.Stat(path)
	return err == nil && file.Size() == 0
}

func open(ctx context.Context, path string) (*Store, error) {
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	source := (&url.URL{Scheme: "file", Path: path}).String() + "?_busy_timeout=5000&_stmt_cache_size=256"
	writer, err := sql.Open(driverName, source+"&_sync=FULL&_secure_delete=on&_foreign_keys=on")
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	if err := migrate(ctx, writer); err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader, err := sql.Open(driverName, source+"&_query_only=on&_cache_size=-16000")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader.SetMaxOpenConns(readers)
	reader.SetMaxIdleConns(readers)
	reader.SetConnMaxIdleTime(time.Minute) // which gives their page caches back
	s := &Store{View: View{reader.QueryContext}, path: path, file: file, writer: writer, reader: reader, queue: make(chan write, maxBatch), drained: make(chan struct{})}
	go s.commitLoop()
	return s, nil
}

// createPrivately makes the file before SQLite does, which gives the mode to
// its log files too. An existing file is left unopened: closing a descriptor
// would drop this process's locks on it.
func createPrivately(path string) (created bool, _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, file.Close()
}

// Close commits the writes that are queued and closes the file.
func (s *Store) Close() error {
	s.gate.Lock()
	if !s.closed {
		s.closed = true
		close(s.queue)
	}
	s.gate.Unlock()
	<-s.drained
	return errors.Join(s.reader.Close(), s.writer.Close())
}
