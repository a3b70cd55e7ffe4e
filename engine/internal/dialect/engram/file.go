package engram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	// DatabaseName is the file in Engram's data folder.
	DatabaseName   = "engram.db"
	maxExportBytes = 512 << 20
	sqliteMagic    = "SQLite format 3\x00"
)

// ReadFile reads an Engram database, the folder that holds one, or an export. It changes none of them.
func ReadFile(ctx context.Context, path string) (archive memory.Archive, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return archive, errors.New("there is no such file")
	case err != nil:
		return archive, err
	case info.IsDir():
		if _, err := os.Stat(filepath.Join(path, DatabaseName)); err != nil {
			return archive, errors.New("it is a folder with no " + DatabaseName + "; name a file")
		}
		return ReadFile(ctx, filepath.Join(path, DatabaseName))
	case !info.Mode().IsRegular():
		return archive, errors.New("it is not a plain file; save it as one")
	case info.Size() == 0:
		return archive, errors.New("it is empty")
	}
	start, err := readUpTo(path, int64(len(sqliteMagic)))
	switch {
	case err != nil:
	case string(start) == sqliteMagic:
		archive, err = readDatabase(ctx, path)
	case info.Size() > maxExportBytes:
		err = errors.New("it is over the limit of 512 MiB for an export; import the database, or export a project at a time")
	default:
		archive, err = readExportFile(path)
	}
	archive.Source = path
	return archive, err
}

func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func readExportFile(path string) (memory.Archive, error) {
	file, err := readUpTo(path, maxExportBytes)
	if err != nil {
		return memory.Archive{}, err
	}
	text, err := textual.Decode(file)
	if err != nil {
		return memory.Archive{}, fmt.Errorf("it is neither an Engram database nor a whole export: %w, or if it is compressed, unpack it", err)
	}
	return readExport(text)
}

func readDatabase(ctx context.Context, path string) (memory.Archive, error) {
	tables, err := store.ReadForeign(ctx, path, "sessions", "observations", "user_prompts", "memory_relations")
	if err != nil {
		return memory.Archive{}, err
	}
	if tables["sessions"] == nil || tables["observations"] == nil {
		return memory.Archive{}, errors.New("it is a database, but not Engram's: it lacks the tables of sessions and observations")
	}
	var c columns
	d := document{
		Sessions: dialect.ListOf(tables["sessions"], c.session), Observations: dialect.ListOf(tables["observations"], c.observation),
		Prompts: dialect.ListOf(tables["user_prompts"], c.prompt), Relations: make([]struct{}, len(tables["memory_relations"])),
	}
	if c.fault != nil {
		return memory.Archive{}, c.fault
	}
	return d.archive()
}

// columns reads rows, and keeps the first fault.
type columns struct{ fault error }

func (c *columns) moment(text string) (m moment) {
	c.fault = cmp.Or(c.fault, m.UnmarshalText([]byte(text)))
	return m
}

// number takes a column that is null or absent, as in the oldest files, for zero.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (c *columns) session(row store.Row) session {
	return session{
		ID: row["id"], Project: row["project"], Directory: row["directory"], Summary: row["summary"], StartedAt: c.moment(row["started_at"]), EndedAt: c.moment(row["ended_at"]),
	}
}

func (c *columns) observation(row store.Row) observation {
	return observation{
		ID: number(row["id"]), SyncID: row["sync_id"], SessionID: row["session_id"], Type: row["type"], Title: row["title"], Content: row["content"],
		ToolName: row["tool_name"], Project: row["project"], Scope: row["scope"], TopicKey: row["topic_key"], Pinned: number(row["pinned"]) != 0,
		Revisions: int(number(row["revision_count"])), Duplicates: int(number(row["duplicate_count"])), LastSeenAt: c.moment(row["last_seen_at"]),
		CreatedAt: c.moment(row["created_at"]), UpdatedAt: c.moment(row["updated_at"]), DeletedAt: c.moment(row["deleted_at"]),
	}
}

func (c *columns) prompt(row store.Row) prompt {
	return prompt{
		ID: number(row["id"]), SyncID: row["sync_id"], SessionID: row["session_id"], Content: row["content"], Project: row["project"], CreatedAt: c.moment(row["created_at"]),
	}
}
