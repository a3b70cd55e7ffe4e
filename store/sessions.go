package store

import (
	"context"
	"slices"
	"time"
)

// SummaryType is the Type of a session's summary, whether its Kind is KindSummary or KindNote.
const SummaryType = "session_summary"

// Session is one conversation with an agent.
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
	Standing
}

// Activity is what a session's agent is doing.
type Activity string

// The activities, from the one that needs the user most.
const (
	ActivityBlocked  Activity = "blocked" // it waits for a permission or an answer
	ActivityYourTurn Activity = "your_turn"
	ActivityFailed   Activity = "failed"
	ActivityWorking  Activity = "working"
	ActivityEnded    Activity = "ended"
)

// Standing is what the board knows of a session.
type Standing struct {
	// Name is what the operator calls the session.
	Name string `json:"name,omitempty"`
	// Continues is the session whose work it was started to continue.
	Continues string `json:"continues,omitempty"`
	// Run and Step name the step that last drove the session, if one has.
	Run  string `json:"run,omitempty"`
	Step string `json:"step,omitempty"`
	// Activity is empty until the agent has reported an event. Cause is the event that set it, at ChangedAt.
	Activity  Activity  `json:"activity"`
	Cause     EventKind `json:"cause,omitempty"`
	ChangedAt time.Time `json:"changed_at,omitzero"`
	// HeardAt is the time of the agent's latest event.
	HeardAt time.Time `json:"heard_at,omitzero"`
	// ProcessStart tells the process with the session's PID from a later one. It is empty if that was not seen.
	ProcessStart string `json:"-"`
	// Branch, LinesAdded and LinesRemoved describe the session's work tree and its uncommitted changes.
	Branch       string `json:"branch,omitempty"`
	LinesAdded   int    `json:"lines_added"`
	LinesRemoved int    `json:"lines_removed"`
}

const (
	sessionFields = `id, project, label, directory, agent, agent_ref, pid, started_at, seen_at, ended_at,
		name, activity, cause, changed_at, heard_at, process_start, branch, lines_added, lines_removed, continues,
		run, step`
	selectSessions = `SELECT ` + sessionFields + ` FROM sessions `
)

func sessionColumns(s *Session) []any {
	return []any{
		&s.ID, &s.Project, &s.Label, &s.Directory, &s.Agent, &s.AgentRef, &s.PID,
		(*millis)(&s.StartedAt), (*millis)(&s.SeenAt), (*millis)(&s.EndedAt),
		&s.Name, &s.Activity, &s.Cause, (*millis)(&s.ChangedAt), (*millis)(&s.HeardAt), &s.ProcessStart,
		&s.Branch, &s.LinesAdded, &s.LinesRemoved, &s.Continues, &s.Run, &s.Step,
	}
}

// PutSession stores a session, in place of any with its id.
func (t *Tx) PutSession(s Session) error {
	values := sessionColumns(&s)
	_, err := t.exec(`INSERT OR REPLACE INTO sessions (`+sessionFields+`) VALUES (`+placeholders(values)+`)`, values...)
	return err
}

// Session returns the session with exactly that id.
func (v View) Session(ctx context.Context, id string) (Session, error) {
	return queryOne(ctx, v, sessionColumns, selectSessions+`WHERE id = ?`, id)
}

// SessionLike returns the session whose id contains part. It returns ErrAmbiguous if several do.
func (v View) SessionLike(ctx context.Context, part string) (Session, error) {
	return queryOne(ctx, v, sessionColumns, selectSessions+`WHERE instr(id, ?) LIMIT 2`, part)
}

// SessionsLabelled returns, for each folder and project, the last active session that has this label. The most
// recently active comes first.
func (v View) SessionsLabelled(ctx context.Context, label string) ([]Session, error) {
	return queryAll(ctx, v, sessionColumns, selectSessions+`WHERE id IN (SELECT id FROM (
			SELECT id, max(seen_at) FROM sessions WHERE label = ? AND label != '' GROUP BY directory, project))
		ORDER BY seen_at DESC`, label)
}

// Sessions lists a project's sessions, the most recently active first. An empty project stands for all.
func (v View) Sessions(ctx context.Context, project string, limit int) ([]Session, error) {
	if project == "" {
		return queryAll(ctx, v, sessionColumns, selectSessions+`ORDER BY seen_at DESC LIMIT ?`, limit)
	}
	return queryAll(ctx, v, sessionColumns, selectSessions+`WHERE project = ? ORDER BY seen_at DESC LIMIT ?`,
		AsStored(project), limit)
}

// WatchedSessions lists the sessions that report events and have not ended, the most recently active first.
func (v View) WatchedSessions(ctx context.Context) ([]Session, error) {
	return queryAll(ctx, v, sessionColumns, selectSessions+`INDEXED BY sessions_watched
		WHERE activity NOT IN ('', 'ended') AND ended_at IS NULL ORDER BY seen_at DESC`)
}

// CutOffSessions lists the latest sessions whose process was closed, killed or lost, the last to end first. It leaves
// out those of steps, which their runs take up again.
func (v View) CutOffSessions(ctx context.Context, limit int) ([]Session, error) {
	return queryAll(ctx, v, sessionColumns, selectSessions+`
		WHERE activity = ? AND cause IN (?, ?, ?) AND process_start != '' AND run = ''
		ORDER BY changed_at DESC LIMIT ?`,
		ActivityEnded, EventClosed, EventKilled, EventLost, limit)
}

// SessionsAround lists a project's sessions that were open at one time, and were last seen at or after seenSince.
func (v View) SessionsAround(ctx context.Context, project string, openAt, seenSince time.Time) ([]Session, error) {
	return queryAll(ctx, v, sessionColumns, selectSessions+`
		WHERE project = ? AND seen_at >= ? AND started_at <= ?3 AND coalesce(ended_at, ?3) >= ?3
		ORDER BY seen_at DESC LIMIT 50`,
		AsStored(project), millis(seenSince), millis(openAt))
}

// SessionRecords returns the last live records of a session, oldest first.
func (v View) SessionRecords(ctx context.Context, session string, limit int) ([]Record, error) {
	records, err := queryAll(ctx, v, recordColumns, selectRecords+`WHERE id IN (
		SELECT id FROM records WHERE session = ? AND deleted_at IS NULL ORDER BY created_at DESC, id DESC LIMIT ?)
		ORDER BY created_at DESC, id DESC`, session, limit)
	slices.Reverse(records)
	return records, err
}

// SessionPrompts returns a session's first and last live prompts, oldest first.
func (v View) SessionPrompts(ctx context.Context, session string, fromEachEnd int) ([]Record, error) {
	const prompts = `SELECT id FROM records INDEXED BY records_in_session
		WHERE session = ?1 AND kind = ?2 AND deleted_at IS NULL ORDER BY position`
	return queryAll(ctx, v, recordColumns, selectRecords+`
		WHERE id IN (`+prompts+` LIMIT ?3) OR id IN (`+prompts+` DESC LIMIT ?3) ORDER BY created_at, id`,
		session, KindPrompt, fromEachEnd)
}

// LastSummary returns a session's latest summary. A summary dated in the future counts as older than the rest,
// since it was saved before the clock was set back.
func (v View) LastSummary(ctx context.Context, session string) (Record, error) {
	return queryOne(ctx, v, recordColumns, selectRecords+`INDEXED BY records_in_session
		WHERE session = ? AND kind IN (?, ?) AND type = ? AND deleted_at IS NULL
		ORDER BY updated_at > ?, updated_at DESC, id DESC LIMIT 1`,
		session, KindNote, KindSummary, SummaryType, millis(time.Now()))
}

// LastSummarised returns the id of the session that has a project's latest summary. An empty project stands for all.
func (v View) LastSummarised(ctx context.Context, project string) (string, error) {
	return queryOne(ctx, v, oneColumn[string], `SELECT session FROM records INDEXED BY records_by_type
		WHERE kind IN (?, ?) AND type = ? AND deleted_at IS NULL AND (? OR project = ?) ORDER BY updated_at DESC LIMIT 1`,
		KindNote, KindSummary, SummaryType, project == "", AsStored(project))
}

// SessionsByID returns the sessions that have some ids, in no order.
func (v View) SessionsByID(ctx context.Context, ids []string) ([]Session, error) {
	return queryAll(ctx, v, sessionColumns, selectSessions+`WHERE id IN (SELECT value FROM json_each(?))`, jsonList(ids))
}

// SessionIDs lists the sessions of a project and an agent. An empty one of those stands for all.
func (v View) SessionIDs(ctx context.Context, project, agent string) ([]string, error) {
	columns := func(ids *[]string) []any { return []any{jsonColumn{ids}} }
	return queryOne(ctx, v, columns, `
		SELECT json_group_array(id) FROM sessions WHERE (?1 = '' OR project = ?2) AND (?3 = '' OR agent = ?3)`,
		project, AsStored(project), agent)
}

// SessionsOfTranscript lists the sessions that have a transcript.
func (v View) SessionsOfTranscript(ctx context.Context, path string) ([]Session, error) {
	return queryAll(ctx, v, sessionColumns, selectSessions+`WHERE agent_ref = ?`, path)
}
