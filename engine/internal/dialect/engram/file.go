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

// ReadFile reads an Engram database, a folder that holds such a database, or an export. It never modifies the source.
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
	if err != nil {
		return archive, err
	}
	switch {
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
		return memory.Archive{}, fmt.Errorf(
			"it is neither an Engram database nor a whole export: %w, or if it is compressed, unpack it", err)
	}
	return readExport(text)
}

func readDatabase(ctx context.Context, path string) (memory.Archive, error) {
	tables, err := store.ReadForeign(ctx, path, "sessions", "observations", "user_prompts", "memory_relations")
	if err != nil {
		return memory.Archive{}, err
	}
	if tables["sessions"] == nil || tables["observations"] == nil {
		return memory.Archive{}, errors.New(
			"it is a database, but not Engram's: it lacks the tables of sessions and observations")
	}

	var reader rowReader
	doc := document{
		Sessions:     dialect.ListOf(tables["sessions"], reader.session),
		Observations: dialect.ListOf(tables["observations"], reader.observation),
		Prompts:      dialect.ListOf(tables["user_prompts"], reader.prompt),
		Relations:    make([]struct{}, len(tables["memory_relations"])),
	}
	if reader.err != nil {
		return memory.Archive{}, reader.err
	}
	return doc.archive()
}

// rowReader converts the rows of an Engram database, and keeps the first error that it meets.
type rowReader struct{ err error }

func (c *rowReader) timestamp(text string) (m timestamp) {
	c.err = cmp.Or(c.err, m.UnmarshalText([]byte(text)))
	return m
}

// parseNumber parses a column as an integer. A column that is null or missing, as in the oldest databases, gives zero.
func parseNumber(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (c *rowReader) session(row store.Row) session {
	return session{
		ID:        row["id"],
		Project:   row["project"],
		Directory: row["directory"],
		Summary:   row["summary"],
		StartedAt: c.timestamp(row["started_at"]),
		EndedAt:   c.timestamp(row["ended_at"]),
	}
}

func (c *rowReader) observation(row store.Row) observation {
	return observation{
		ID:         parseNumber(row["id"]),
		SyncID:     row["sync_id"],
		SessionID:  row["session_id"],
		Type:       row["type"],
		Title:      row["title"],
		Content:    row["content"],
		ToolName:   row["tool_name"],
		Project:    row["project"],
		Scope:      row["scope"],
		TopicKey:   row["topic_key"],
		Pinned:     parseNumber(row["pinned"]) != 0,
		Revisions:  int(parseNumber(row["revision_count"])),
		Duplicates: int(parseNumber(row["duplicate_count"])),
		LastSeenAt: c.timestamp(row["last_seen_at"]),
		CreatedAt:  c.timestamp(row["created_at"]),
		UpdatedAt:  c.timestamp(row["updated_at"]),
		DeletedAt:  c.timestamp(row["deleted_at"]),
	}
}

func (c *rowReader) prompt(row store.Row) prompt {
	return prompt{
		ID:        parseNumber(row["id"]),
		SyncID:    row["sync_id"],
		SessionID: row["session_id"],
		Content:   row["content"],
		Project:   row["project"],
		CreatedAt: c.timestamp(row["created_at"]),
	}
}
