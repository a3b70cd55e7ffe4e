package opencode

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/transcript"
)

var _ host.Snapshotting = Host{}

// HistoryFolders implements host.Recording.
func (Host) HistoryFolders(environment []string) []string {
	return []string{
		filepath.Join(host.FolderIn(environment, "XDG_DATA_HOME", ".local", "share"), name),
		filepath.Join(host.FolderIn(environment, "XDG_STATE_HOME", ".local", "state"), name),
	}
}

// TranscriptPatterns implements host.Recording. One database has all sessions.
func (Host) TranscriptPatterns() []string { return []string{"opencode*.db"} }

// CopyPatterns implements host.Recording.
func (Host) CopyPatterns() []string {
	return []string{
		"prompt-history.jsonl", "prompt-stash.jsonl", "tool-output/*", "log/*.log", "storage/session_diff/*.json",
	}
}

// GitStorePatterns implements host.Snapshotting. Earlier versions kept one store for each project.
func (Host) GitStorePatterns() []string { return []string{"snapshot/*/*/HEAD", "snapshot/*/HEAD"} }

// commitLag is how long before the cursor a row may be dated that had not been committed when the cursor was set.
const commitLag = time.Minute

// selectChanged gives each message and each part that has changed since a time, with the session at the root of its
// own. A message's own row has no part. A part that is too large to hold is null.
const selectChanged = `
	WITH RECURSIVE rooted (id, root, directory) AS (
		SELECT id, id, directory FROM session WHERE parent_id IS NULL
		UNION ALL SELECT s.id, r.root, r.directory FROM session s JOIN rooted r ON s.parent_id = r.id),
	changed (message, part, id, created, updated) AS MATERIALIZED (
		SELECT id, NULL, id, time_updated, time_updated FROM message WHERE time_updated >= ?1
		UNION ALL SELECT message_id, rowid, id, time_created, time_updated FROM part WHERE time_updated >= ?1
		ORDER BY 4, 3)
	SELECT r.root, r.directory, r.id != r.root, c.id, c.created, c.updated,
		json_remove(m.data, '$.summary.diffs'), c.part IS NOT NULL,
		(SELECT data FROM part WHERE rowid = c.part AND octet_length(data) < 16 << 20)
	FROM changed c CROSS JOIN message m ON m.id = c.message JOIN rooted r ON r.id = m.session_id`

// row is a row of selectChanged.
type row struct {
	transcript.Place
	id               string
	created, updated int64
	message          []byte
	isPart           bool
	part             []byte
}

// ReadTranscript implements host.Recording. The cursor's offset is the time of the latest change that was read.
func (Host) ReadTranscript(
	ctx context.Context, path string, cursor *transcript.Cursor, yield func(transcript.Entry) error,
) error {
	db, err := openDatabase(path)
	if err != nil {
		return err
	}
	defer db.Close()
	readUntil := cursor.Offset
	rows, err := db.QueryContext(ctx, selectChanged, readUntil-commitLag.Milliseconds())
	if err != nil {
		return err
	}
	defer rows.Close()

	for rows.Next() {
		var r row
		err := rows.Scan(&r.Session, &r.Folder, &r.Subagent, &r.id, &r.created, &r.updated, &r.message, &r.isPart, &r.part)
		if err != nil {
			return err
		}
		entries, err := r.entries()
		if r.updated > readUntil {
			cursor.Count(err)
		}
		for _, entry := range entries {
			entry.Place = r.Place
			entry.At = cmp.Or(entry.At, time.UnixMilli(r.created))
			if err := yield(entry); err != nil {
				return err
			}
		}
		cursor.Offset = max(cursor.Offset, min(r.updated, time.Now().UnixMilli()))
	}
	return rows.Err()
}

func openDatabase(path string) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_busy_timeout=5000"}
	return sql.Open("sqlite3", source.String())
}

type storedMessage struct {
	Role, Mode, ModelID string
	Cost                float64
	Tokens              struct {
		Input, Output, Reasoning int
		Cache                    struct{ Read, Write int }
	}
	Error struct {
		Name string
		Data struct{ Message string }
	}
}

type storedPart struct {
	Type, Text, Tool, CallID string
	Synthetic                bool
	Time                     *span
	State                    struct {
		Status, Output, Error string
		Input                 api.ToolInput
		Metadata              struct{ Exit int }
		Time                  span
	}
}

type span struct{ Start, End int64 }

func (r row) entries() ([]transcript.Entry, error) {
	var m storedMessage
	if err := json.Unmarshal(r.message, &m); err != nil {
		return nil, err
	}
	if !r.isPart {
		return m.entries(r.id), nil
	}
	var p storedPart
	if err := json.Unmarshal(r.part, &p); err != nil {
		return nil, err
	}

	isStillWritten := p.Time != nil && p.Time.End == 0 && m.Role == "assistant"
	switch {
	case p.Type == "tool":
		return p.toolEntries(), nil
	case p.Type != "text" || p.Synthetic || isStillWritten:
		return nil, nil
	case m.Role == "user":
		return []transcript.Entry{transcript.Said(api.EventPrompt, r.id, p.Text)}, nil
	case m.Mode == "compaction":
		return []transcript.Entry{transcript.Said(api.EventSummary, r.id, p.Text)}, nil
	}
	return []transcript.Entry{transcript.Said(api.EventReply, r.id, p.Text)}, nil
}

func (m storedMessage) tokens() api.Tokens {
	used := m.Tokens
	return api.Tokens{
		Input: used.Input, Output: used.Output + used.Reasoning, CacheRead: used.Cache.Read, CacheWrite: used.Cache.Write,
	}
}

func (m storedMessage) entries(id string) []transcript.Entry {
	tokens := m.tokens()
	entries := []transcript.Entry{transcript.Used(id, transcript.Usage{Model: m.ModelID, Tokens: tokens, Cost: m.Cost})}
	switch m.Error.Name {
	case "":
		return entries
	case "MessageAbortedError":
		return append(entries, transcript.Said(api.EventInterrupt, id, ""))
	default:
		return append(entries, transcript.Said(api.EventFailure, id, cmp.Or(m.Error.Data.Message, m.Error.Name)))
	}
}

func (p storedPart) toolEntries() []transcript.Entry {
	state := p.State
	if state.Status == "pending" { // its input is still arriving
		return nil
	}
	call := transcript.Call(p.CallID, p.Tool, state.Input)
	if state.Status == "running" {
		return []transcript.Entry{call}
	}
	result := transcript.Result(p.CallID, cmp.Or(state.Error, state.Output), state.Status == "error")
	if state.Metadata.Exit != 0 {
		result.Failed = true
		result.Text = fmt.Sprintf("Exit code %d\n%s", state.Metadata.Exit, result.Text)
	}
	if state.Time.End != 0 {
		result.At = time.UnixMilli(state.Time.End)
	}
	return []transcript.Entry{call, result}
}
