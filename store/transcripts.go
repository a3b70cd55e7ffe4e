package store

import (
	"cmp"
	"context"
	"time"
)

// AgentFolder is a folder of a coding agent's.
type AgentFolder struct {
	Agent string `json:"agent"`
	Path  string `json:"path"`
}

func agentFolderColumns(p *AgentFolder) []any { return []any{&p.Agent, &p.Path} }

// HistoryFolders lists the folders whose transcripts are followed.
func (v View) HistoryFolders(ctx context.Context) ([]AgentFolder, error) {
	return queryIndexed(ctx, v, agentFolderColumns, `SELECT agent, path FROM history_folders`)
}

// FollowFolder has the transcripts of a folder followed.
func (t *Tx) FollowFolder(folder AgentFolder) error {
	_, err := t.exec(`INSERT OR IGNORE INTO history_folders (agent, path) VALUES (?, ?)`, folder.Agent, folder.Path)
	return err
}

// StopFollowing has no transcripts followed.
func (t *Tx) StopFollowing() error {
	_, err := t.exec(`DELETE FROM history_folders`)
	return err
}

// Transcript is how far one transcript has been read.
type Transcript struct {
	// Key is a digest of its path, and Stamp one of its size and its time.
	Key, Stamp int64
	Modified   time.Time
	Agent      string
	// Skipped counts the Lines that were broken or unknown, and Entries what the others gave.
	Lines, Skipped, Entries int
	Cursor                  string
}

const transcriptFields = `key, stamp, modified, agent, lines, skipped, entries, cursor`

func transcriptColumns(t *Transcript) []any {
	return []any{&t.Key, &t.Stamp, (*millis)(&t.Modified), &t.Agent, &t.Lines, &t.Skipped, &t.Entries, &t.Cursor}
}

// Transcript returns the transcript that has a key.
func (v View) Transcript(ctx context.Context, key int64) (Transcript, error) {
	return exactlyOne(queryIndexed(ctx, v, transcriptColumns,
		`SELECT `+transcriptFields+` FROM transcripts WHERE key = ?`, key))
}

// LatestTranscripts lists an agent's transcripts, the last modified first.
func (v View) LatestTranscripts(ctx context.Context, agent string, limit int) ([]Transcript, error) {
	return queryAll(ctx, v, transcriptColumns,
		`SELECT `+transcriptFields+` FROM transcripts WHERE agent = ? ORDER BY modified DESC LIMIT ?`, agent, limit)
}

// TranscriptStamps returns the stamp of every transcript, by its key.
func (v View) TranscriptStamps(ctx context.Context) (map[int64]int64, error) {
	columns := func(stamps *map[int64]int64) []any { return []any{jsonColumn{stamps}} }
	return queryOne(ctx, v, columns, `SELECT json_group_object(CAST(key AS TEXT), stamp) FROM transcripts`)
}

// PutTranscript stores a transcript, in place of any with its key.
func (t *Tx) PutTranscript(transcript Transcript) error {
	values := transcriptColumns(&transcript)
	_, err := t.exec(`INSERT OR REPLACE INTO transcripts (`+transcriptFields+`) VALUES (`+placeholders(values)+`)`,
		values...)
	return err
}

// DeleteTranscripts forgets how far some transcripts were read.
func (t *Tx) DeleteTranscripts(keys []int64) error {
	_, err := t.exec(`DELETE FROM transcripts WHERE key IN (SELECT value FROM json_each(?))`, jsonList(keys))
	return err
}

// allProjects stands in history_cutoffs for every project.
const allProjects = "(all)"

// HistoryCutoff returns the time before which a project's history was pruned. It is zero if it never was.
func (v View) HistoryCutoff(ctx context.Context, project string) (time.Time, error) {
	columns := func(before *time.Time) []any { return []any{(*millis)(before)} }
	return exactlyOne(queryIndexed(ctx, v, columns,
		`SELECT max(before) FROM history_cutoffs WHERE project IN (?, ?)`, allProjects, project))
}

// OldSessions lists a project's sessions that were last active before a time, and that have any history. An empty
// project stands for all.
func (v View) OldSessions(ctx context.Context, project string, before time.Time) ([]string, error) {
	return queryAll(ctx, v, oneColumn[string], `
		SELECT id FROM sessions s WHERE seen_at < ? AND (? OR project = ?) AND activity IN ('', ?)
		AND (EXISTS (SELECT 1 FROM session_events WHERE session = s.id)
			OR EXISTS (SELECT 1 FROM usage WHERE session = s.id))`,
		millis(before), project == "", AsStored(project), ActivityEnded)
}

// PutHistoryCutoff keeps what came before a time from being imported into a project. An empty project stands for all.
func (t *Tx) PutHistoryCutoff(project string, before time.Time) error {
	_, err := t.exec(`
		INSERT INTO history_cutoffs (project, before) VALUES (?, ?)
		ON CONFLICT DO UPDATE SET before = max(before, excluded.before)`,
		AsStored(cmp.Or(project, allProjects)), millis(before))
	return err
}

// DeleteHistory deletes the events and the usage of some sessions, and those of the sessions that have no records.
func (t *Tx) DeleteHistory(sessions []string) error {
	const chosen = ` IN (SELECT value FROM json_each(?))`
	return t.execEach([]string{
		`DELETE FROM session_events WHERE session` + chosen,
		`DELETE FROM usage WHERE session` + chosen,
		`DELETE FROM sessions WHERE NOT EXISTS (SELECT 1 FROM records WHERE session = sessions.id) AND id` + chosen,
	}, jsonList(sessions))
}

// AgentFile is a file in one of the folders in which a coding agent keeps its history.
type AgentFile struct{ Agent, Folder, Path string }

// UnredactedFile is a file that a redaction has still to rewrite.
type UnredactedFile struct {
	ID int64
	AgentFile
	// Digests are those of the redaction's texts, and Key is as in a RedactedText.
	Key, Digests []byte
}

// UnredactedFiles lists them, the oldest first.
func (v View) UnredactedFiles(ctx context.Context) ([]UnredactedFile, error) {
	columns := func(f *UnredactedFile) []any { return []any{&f.ID, &f.Agent, &f.Folder, &f.Path, &f.Key, &f.Digests} }
	return queryIndexed(ctx, v, columns, `SELECT id, agent, folder, path, key, digests FROM unredacted_files ORDER BY id`)
}

// AddUnredactedFile stores one, unless that file already waits for the same digests.
func (t *Tx) AddUnredactedFile(f UnredactedFile) error {
	_, err := t.exec(`INSERT OR IGNORE INTO unredacted_files (agent, folder, path, key, digests) VALUES (?, ?, ?, ?, ?)`,
		f.Agent, f.Folder, f.Path, f.Key, f.Digests)
	return err
}

// DeleteUnredactedFile deletes one.
func (t *Tx) DeleteUnredactedFile(id int64) error {
	_, err := t.exec(`DELETE FROM unredacted_files WHERE id = ?`, id)
	return err
}
