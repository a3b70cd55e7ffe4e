package store

import (
	"context"
	"iter"
	"slices"
	"time"
)

// EventKind says what happened in a session.
type EventKind string

// The kinds of event that a session's conversation shows.
const (
	EventStart     EventKind = "start" // the session began, or was reopened
	EventPrompt    EventKind = "prompt"
	EventReply     EventKind = "reply" // what the agent said in the middle of a turn
	EventCall      EventKind = "call"
	EventResult    EventKind = "result"
	EventSummary   EventKind = "summary"
	EventTurnEnd   EventKind = "turn_end" // perhaps with the turn's last reply
	EventFailure   EventKind = "failure"
	EventInterrupt EventKind = "interrupt"
	EventEnd       EventKind = "end"    // the user ended it
	EventClosed    EventKind = "closed" // its terminal closed, or the system told it to stop
	EventKilled    EventKind = "killed" // its process went without a word
	EventLost      EventKind = "lost"   // its process went while Mimir was not running, as in a reboot
)

// The kinds of event that only change a session's activity.
const (
	EventWorking  EventKind = "working"
	EventWaiting  EventKind = "waiting"  // it shows a dialog of its own
	EventAnswered EventKind = "answered" // its own prompt for a tool was answered
	EventIdle     EventKind = "idle"     // it was found at rest
)

// EventNote is the kind under which a conversation shows a note that the session saved.
const EventNote EventKind = "note"

// SessionEvent is one entry in a session's history.
type SessionEvent struct {
	ID      int64     `json:"-"`
	Session string    `json:"-"`
	At      time.Time `json:"at"`
	Kind    EventKind `json:"kind"`
	// Record holds the text of a prompt, a summary or a note.
	Record   int64 `json:"record,omitempty"`
	Subagent bool  `json:"subagent,omitempty"`
	Failed   bool  `json:"failed,omitempty"`
	// Call is the agent's id of a tool call, if it gives one.
	Call string `json:"call,omitempty"`
	Tool string `json:"tool,omitempty"`
	// Text is what was said, what a call acts on, or what it returned.
	Text string `json:"text,omitempty"`
}

const selectEvents = `
	SELECT id, session, at, kind, coalesce(record, 0), subagent, failed, call, tool, text FROM session_events `

func eventColumns(e *SessionEvent) []any {
	return []any{
		&e.ID, &e.Session, (*millis)(&e.At), &e.Kind, &e.Record, &e.Subagent, &e.Failed, &e.Call, &e.Tool, &e.Text,
	}
}

// HasEvent reports whether a session has the event with that key.
func (v View) HasEvent(ctx context.Context, session string, key []byte) (bool, error) {
	return queryOne(ctx, v, oneColumn[bool],
		`SELECT EXISTS (SELECT 1 FROM session_events WHERE session = ? AND key = ?)`, session, key)
}

// AddEvent appends an event to its session's history. If its record has been erased meanwhile, it is kept without it.
func (t *Tx) AddEvent(e SessionEvent, key []byte) error {
	_, err := t.exec(`
		INSERT INTO session_events (record, session, key, at, kind, subagent, failed, call, tool, text)
		VALUES ((SELECT id FROM records WHERE id = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.Record, e.Session, key, millis(e.At), e.Kind, e.Subagent, e.Failed, e.Call, e.Tool, e.Text)
	return err
}

// EventsOfLatestTurn returns a session's events from its latest prompt on, oldest first, and without their texts.
func (v View) EventsOfLatestTurn(ctx context.Context, session string) ([]SessionEvent, error) {
	columns := func(e *SessionEvent) []any { return []any{(*millis)(&e.At), &e.Kind, &e.Subagent} }
	return queryAll(ctx, v, columns, `
		SELECT at, kind, subagent FROM session_events WHERE session = ?1 AND at >= coalesce(
			(SELECT at FROM session_events WHERE session = ?1 AND kind = ?2 AND NOT subagent ORDER BY at DESC LIMIT 1), 0)
		ORDER BY at, id`, session, EventPrompt)
}

// SessionEvents returns a session's latest events, oldest first. It leaves out those that only change its activity.
func (v View) SessionEvents(ctx context.Context, session string, limit int) ([]SessionEvent, error) {
	events, err := queryAll(ctx, v, eventColumns, selectEvents+`
		WHERE session = ? AND kind NOT IN (?, ?, ?, ?) ORDER BY at DESC, id DESC LIMIT CAST(? AS INTEGER)`,
		session, EventWorking, EventWaiting, EventAnswered, EventIdle, limit)
	slices.Reverse(events)
	return events, err
}

// EveryEvent yields the events of all sessions.
func (v View) EveryEvent(ctx context.Context) iter.Seq2[SessionEvent, error] {
	idOf := func(e SessionEvent) int64 { return e.ID }
	return queryPages(ctx, v, eventColumns, idOf, selectEvents+`WHERE id > ? ORDER BY id LIMIT ?`)
}

// RewriteEvent replaces the texts of an event, for a redaction.
func (t *Tx) RewriteEvent(e SessionEvent) error {
	_, err := t.exec(`UPDATE session_events SET call = ?, tool = ?, text = ? WHERE id = ?`, e.Call, e.Tool, e.Text, e.ID)
	return err
}

// SessionOverview is what a list shows of a session's records and events.
type SessionOverview struct {
	Session        string
	Prompts, Notes int
	// Summary is the latest summary, and FirstPrompt the start of the first prompt.
	Summary, FirstPrompt string
	// Last has the kind, the tool and the start of the text of the latest prompt, reply, call or failure.
	Last SessionEvent
}

// SessionOverviews returns an overview for each of some sessions, in their order.
func (v View) SessionOverviews(ctx context.Context, sessions []string) ([]SessionOverview, error) {
	const records = ` FROM records INDEXED BY records_in_session WHERE session = s.value AND deleted_at IS NULL`
	columns := func(o *SessionOverview) []any {
		return []any{&o.Session, &o.Prompts, &o.Notes, &o.Summary, &o.FirstPrompt, &o.Last.Kind, &o.Last.Tool, &o.Last.Text}
	}
	return queryAll(ctx, v, columns, `
		SELECT s.value,
			(SELECT count(*)`+records+` AND kind = 'prompt'),
			(SELECT count(*)`+records+` AND kind = 'note'),
			coalesce((SELECT content`+records+` AND kind IN ('note', 'summary') AND type = ?2
				ORDER BY updated_at > ?3, updated_at DESC, id DESC LIMIT 1), ''),
			coalesce((SELECT substr(content, 1, 2000)`+records+` AND kind = 'prompt' ORDER BY position LIMIT 1), ''),
			coalesce(e.kind, ''), coalesce(e.tool, ''), coalesce(e.text, '')
		FROM json_each(?1) s LEFT JOIN session_events e ON e.id = (
			SELECT id FROM session_events WHERE session = s.value
			AND (kind IN ('prompt', 'call', 'failure', 'interrupt') OR kind IN ('reply', 'turn_end') AND text != '')
			ORDER BY at DESC, id DESC LIMIT 1)
		ORDER BY s.key`, jsonList(sessions), SummaryType, millis(time.Now()))
}
