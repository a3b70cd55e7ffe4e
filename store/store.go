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
	fileName    = "mimir.db"
	driverName  = "mimir-sqlite"
	maxReaders  = 4
	headerBytes = 100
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
		_, err := conn.Exec(`PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY;
			PRAGMA fullfsync = ON`, nil)
		return err
	}})
}

// Store is an open database. The caller must hold the data folder's lock.
//
// Reads use a small pool of read-only connections. Writes go through a queue to one goroutine, commitLoop, which
// commits them in batches on the only connection that can write.
type Store struct {
	View
	path   string
	file   fs.FileInfo
	writer *sql.DB
	reader *sql.DB

	// closeMu guards closed. Senders on queue hold it for reading, and Close holds it for writing, so nothing is
	// ever sent on a closed queue.
	closeMu    sync.RWMutex
	closed     bool
	queue      chan write
	drained    chan struct{}         // closed once commitLoop has committed the last write
	lastCommit atomic.Pointer[error] // the outcome of the latest commit
	abridged   abridgedCache

	// scrubMu is held for the whole of a Scrub or a Backup, so that the two never overlap.
	scrubMu     sync.Mutex
	isScrubbing atomic.Bool
}

// Open opens the database in dir, creating or migrating it as needed.
func Open(ctx context.Context, dir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return nil, err
	}
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, withAdvice(err))
	}
	return s, nil
}

func open(ctx context.Context, path string) (*Store, error) {
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := create(ctx, path); err != nil {
			return nil, err
		}
		file, err = os.Stat(path)
	}
	if err != nil {
		return nil, err
	}
	if file.Size() < headerBytes { // SQLite would start afresh, and delete the log
		return nil, errors.New("it is empty, perhaps because a copy failed; " +
			"restore a copy, or delete the file to start with an empty store")
	}

	// With mode=rw, a connection that is opened while the file is away makes no empty one in its place.
	source := fileURI(path) + "?mode=rw&_busy_timeout=5000&_stmt_cache_size=256"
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
	reader.SetMaxOpenConns(maxReaders)
	reader.SetMaxIdleConns(maxReaders)
	reader.SetConnMaxIdleTime(time.Minute) // which gives their page caches back
	s := &Store{
		path:    path,
		file:    file,
		writer:  writer,
		reader:  reader,
		queue:   make(chan write, maxBatch),
		drained: make(chan struct{}),
	}
	s.View = View{query: s.queryReader}
	go s.commitLoop()
	return s, nil
}

func fileURI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// create writes a new database's header under another name and then renames it, so that an empty database file
// always means that data was lost.
func create(ctx context.Context, path string) error {
	draft := path + ".new"
	if err := createPrivately(draft); err != nil {
		return err
	}
	db, err := sql.Open(driverName, fileURI(draft))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, fmt.Sprint("PRAGMA application_id = ", applicationID))
	// A write-ahead log that outlived its database would be replayed into the new database.
	err = errors.Join(err, db.Close(), os.RemoveAll(path+"-wal"))
	if err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// createPrivately creates a file that only its owner can read. SQLite gives the same mode to its log files.
func createPrivately(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// Close commits the writes that are queued and closes the file.
func (s *Store) Close() error {
	s.closeMu.Lock()
	if !s.closed {
		s.closed = true
		close(s.queue)
	}
	s.closeMu.Unlock()
	<-s.drained
	return errors.Join(s.reader.Close(), s.writer.Close())
}
