package store

import (
	"context"
	"slices"
	"time"
)

// SummaryType is the type of a summary, whether it is of that kind or a note.
const SummaryType = "session_summary"

// Session is one sitting of an agent.
type Session struct {
	ID        string `json:"id"`
	Project   string `json:"project"`
	Label     string `json:"-"` // what its agent calls the project
	Directory string `json:"directory"`
	Agent     string `json:"agent"`
	// AgentRef is what its agent needs to reopen it.
	AgentRef  string    `json:"agent_ref,omitempty"`
	PID       int       `json:"pid,omitempty"`
	StartedAt time.Time `json:"started_at"`
	SeenAt    time.Time `json:"seen_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

const (
	sessionFields  = `id, project, label, directory, agent, agent_ref, pid, started_at, seen_at, ended_at`
	selectSessions = `SELECT ` + sessionFields + ` FROM sessions `
)

func sessionColumns(s *Session) []any {
	return []any{&s.ID, &s.Project, &s.Label, &s.Directory, &s.Agent, &s.AgentRef, &s.PID, (*millis)(&s.StartedAt), (*millis)(&s.SeenAt), (*millis)(&s.EndedAt)}
}

// PutSession stores a session, in place of any with its id.
func (t *Tx) PutSession(s Session) error {
	values := sessionColumns(&s)
	_, err := t.exec(`INSERT OR REPLACE INTO sessions (`+sessionFields+`) VALUES (`+placeholders(values)+`)`, values...)
	return err
}

// Session returns the session with exactly that id.
func (v View) Session(ctx context.Context, id string) (Session, error) {
	return one(ctx, v, sessionColumns, selectSessions+`WHERE id = ?`, id)
}

// SessionLike returns the one session whose id holds part.
func (v View) SessionLike(ctx context.Context, part string) (Session, error) {
	return one(ctx, v, sessionColumns, selectSessions+`WHERE instr(id, ?) LIMIT 2`, part)
}

// SessionsLabelled returns the sessions whose agents call their projects so: of each folder and project the last
// active, and the latest of those first.
func (v View) SessionsLabelled(ctx context.Context, label string) ([]Session, error) {
	return all(ctx, v, sessionColumns, selectSessions+`WHERE id IN (SELECT id FROM (
			SELECT id, max(seen_at) FROM sessions WHERE label = ? AND label != '' GROUP BY directory, project))
		ORDER BY seen_at DESC`, label)
}

// Sessions lists the sessions of a project, or with none named of all, the last active first.
func (v View) Sessions(ctx context.Context, project string, limit int) ([]Session, error) {
	if project == "" {
		return all(ctx, v, sessionColumns, selectSessions+`ORDER BY seen_at DESC LIMIT ?`, limit)
	}
	return all(ctx, v, sessionColumns, selectSessions+`WHERE project = ? ORDER BY seen_at DESC LIMIT ?`, AsStored(project), limit)
}

// SessionsAround lists the sessions that had begun at a time, and were heard from no earlier than another.
func (v View) SessionsAround(ctx context.Context, project string, begun, heard time.Time) ([]Session, error) {
	return all(ctx, v, sessionColumns, selectSessions+`WHERE project = ? AND seen_at >= ? AND started_at <= ?3 AND coalesce(ended_at, ?3) >= ?3 ORDER BY seen_at DESC LIMIT 50`,
		AsStored(project), millis(heard), millis(begun))
}

// SessionRecords returns the last live records of a session, oldest first.
func (v View) SessionRecords(ctx context.Context, session string, limit int) ([]Record, error) {
	records, err := all(ctx, v, recordColumns, selectRecords+`WHERE id IN (
		SELECT id FROM records WHERE session = ? AND deleted_at IS NULL ORDER BY created_at DESC, id DESC LIMIT ?)
		ORDER BY created_at DESC, id DESC`, session, limit)
	slices.Reverse(records)
	return records, err
}

// SessionPrompts returns so many live prompts from each end of a session, oldest first.
func (v View) SessionPrompts(ctx context.Context, session string, fromEachEnd int) ([]Record, error) {
	const prompts = `SELECT id FROM records INDEXED BY records_in_session
		WHERE session = ?1 AND kind = ?2 AND deleted_at IS NULL ORDER BY position`
	return all(ctx, v, recordColumns, selectRecords+`
		WHERE id IN (`+prompts+` LIMIT ?3) OR id IN (`+prompts+` DESC LIMIT ?3) ORDER BY created_at, id`,
		session, KindPrompt, fromEachEnd)
}

// LastSummary returns a session's latest summary. One that is dated after now was saved before the clock was set back.
func (v View) LastSummary(ctx context.Context, session string) (Record, error) {
	return one(ctx, v, recordColumns, selectRecords+`INDEXED BY records_in_session
		WHERE session = ? AND kind IN (?, ?) AND type = ? AND deleted_at IS NULL ORDER BY updated_at > ?, updated_at DESC, id DESC LIMIT 1`,
		session, KindNote, KindSummary, SummaryType, millis(time.Now()))
}

// LastSummarised returns the id of the session that has a project's latest summary, or with none named, the latest of all.
func (v View) LastSummarised(ctx context.Context, project string) (string, error) {
	return one(ctx, v, itself[string], `SELECT session FROM records INDEXED BY records_by_type
		WHERE kind IN (?, ?) AND type = ? AND deleted_at IS NULL AND (? OR project = ?) ORDER BY updated_at DESC LIMIT 1`,
		KindNote, KindSummary, SummaryType, project == "", AsStored(project))
}

// CountInSession counts a session's live records of one kind.
func (v View) CountInSession(ctx context.Context, session string, kind RecordKind) (int, error) {
	return one(ctx, v, itself[int], `SELECT count(*) FROM records INDEXED BY records_in_session WHERE session = ? AND kind = ? AND deleted_at IS NULL`, session, kind)
}
