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
	ID      int64     `json:"id,omitempty"`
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

// HasEventOfKind reports whether a session has any event of a kind.
func (v View) HasEventOfKind(ctx context.Context, session string, kind EventKind) (bool, error) {
	return queryOne(ctx, v, oneColumn[bool], `SELECT EXISTS (SELECT 1 FROM session_events WHERE session = ? AND kind = ?)`,
		session, kind)
}

// LastEventWithText returns the latest event of some kinds that the session's own agent had and that has a text.
func (v View) LastEventWithText(ctx context.Context, session string, kinds ...EventKind) (SessionEvent, error) {
	return queryOne(ctx, v, eventColumns, selectWithTexts+`
		WHERE e.session = ? AND e.kind IN (SELECT value FROM json_each(?)) AND NOT e.subagent
		AND iif(r.deleted_at IS NULL, coalesce(r.content, e.text), '') != '' ORDER BY e.at DESC, e.id DESC LIMIT 1`,
		session, jsonList(kinds))
}

// AddEvent appends an event to its session's history. If its record has been erased meanwhile, it is kept without it.
func (t *Tx) AddEvent(e SessionEvent, key []byte) error {
	_, err := t.exec(`
		INSERT INTO session_events (record, session, key, at, kind, subagent, failed, call, tool, text)
		VALUES ((SELECT id FROM records WHERE id = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.Record, e.Session, key, millis(e.At), e.Kind, e.Subagent, e.Failed, e.Call, e.Tool, e.Text)
	return err
}

// EventsOfLatestTurn returns what a session's hooks reported from its latest prompt on, oldest first, with no texts.
func (v View) EventsOfLatestTurn(ctx context.Context, session string) ([]SessionEvent, error) {
	columns := func(e *SessionEvent) []any { return []any{(*millis)(&e.At), &e.Kind, &e.Subagent} }
	return queryAll(ctx, v, columns, `
		SELECT at, kind, subagent FROM session_events WHERE session = ?1 AND reported AND at >= coalesce((
			SELECT at FROM session_events WHERE session = ?1 AND kind = ?2 AND reported AND NOT subagent
			ORDER BY at DESC LIMIT 1), 0)
		ORDER BY at, id`, session, EventPrompt)
}

// SessionEvents returns a session's latest events until a time, or with none of all, oldest first. It leaves out those
// that only change its activity.
func (v View) SessionEvents(ctx context.Context, session string, until time.Time, limit int) ([]SessionEvent, error) {
	events, err := queryAll(ctx, v, eventColumns, selectEvents+`
		WHERE session = ? AND at <= coalesce(?, 1 << 62) AND kind NOT IN (?, ?, ?, ?)
		ORDER BY at DESC, id DESC LIMIT CAST(? AS INTEGER)`,
		session, millis(until), EventWorking, EventWaiting, EventAnswered, EventIdle, limit)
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
	// ContinuedIn is the latest session that was started to continue it.
	ContinuedIn string
}

// SessionOverviews returns an overview for each of some sessions, in their order.
func (v View) SessionOverviews(ctx context.Context, sessions []string) ([]SessionOverview, error) {
	const (
		records = ` FROM records INDEXED BY records_in_session WHERE session = s.value AND deleted_at IS NULL`
		// A prompt that only a transcript has is no record.
		transcribed = ` FROM session_events INDEXED BY session_events_transcribed_prompts
			WHERE session = s.value AND kind = 'prompt' AND NOT reported AND record IS NULL`
	)
	columns := func(o *SessionOverview) []any {
		return []any{
			&o.Session, &o.Prompts, &o.Notes, &o.Summary, &o.FirstPrompt, &o.Last.Kind, &o.Last.Tool, &o.Last.Text,
			&o.ContinuedIn,
		}
	}
	return queryAll(ctx, v, columns, `
		SELECT s.value,
			(SELECT count(*)`+records+` AND kind = 'prompt') + (SELECT count(*)`+transcribed+`),
			(SELECT count(*)`+records+` AND kind = 'note'),
			coalesce((SELECT content`+records+` AND kind IN ('note', 'summary') AND type = ?2
				ORDER BY updated_at > ?3, updated_at DESC, id DESC LIMIT 1), ''),
			coalesce((SELECT substr(text, 1, 2000) FROM (
				SELECT * FROM (SELECT created_at AS at, content AS text`+records+` AND kind = 'prompt' ORDER BY position LIMIT 1)
				UNION ALL SELECT * FROM (SELECT at, text`+transcribed+` ORDER BY at LIMIT 1)) ORDER BY at LIMIT 1), ''),
			coalesce(e.kind, ''), coalesce(e.tool, ''), coalesce(iif(e.kind = 'prompt', '', substr(e.text, 1, 2000)), ''),
			coalesce((SELECT id FROM sessions WHERE continues = s.value AND continues != '' ORDER BY started_at DESC), '')
		FROM json_each(?1) s LEFT JOIN session_events e ON e.id = (
			SELECT id FROM session_events WHERE session = s.value AND (kind = 'call' OR NOT subagent AND
				(kind IN ('prompt', 'failure', 'interrupt') OR kind IN ('reply', 'turn_end') AND text != ''))
			ORDER BY at DESC, id DESC LIMIT 1)
		ORDER BY s.key`, jsonList(sessions), SummaryType, millis(time.Now()))
}

// KeyedEvent is an event with the keys that keep it from being stored twice.
type KeyedEvent struct {
	SessionEvent
	Key []byte
	// IsReported says that a hook reported it. Twin is then the key of the transcript's entry for it, if that was read.
	IsReported bool
	Twin       []byte
}

// KeyedEventsBetween returns a session's events between two times, with the texts of their records.
func (v View) KeyedEventsBetween(
	ctx context.Context, session string, from, to time.Time, reported bool,
) ([]KeyedEvent, error) {
	columns := func(e *KeyedEvent) []any {
		return append(eventColumns(&e.SessionEvent), &e.Key, &e.IsReported, &e.Twin)
	}
	return queryIndexed(ctx, v, columns, `
		SELECT e.id, e.session, e.at, e.kind, coalesce(e.record, 0), e.subagent, e.failed, e.call, e.tool,
			iif(e.kind = ?, '', coalesce(r.content, e.text)), e.key, e.reported, e.twin
		FROM session_events e LEFT JOIN records r ON r.id = e.record
		WHERE e.session = ? AND e.at BETWEEN ? AND ? AND e.reported = ?`,
		EventResult, session, millis(from), millis(to), reported)
}

// RecordsWithoutEvents returns a session's prompts and summaries, deleted ones too, that no event points to.
func (v View) RecordsWithoutEvents(ctx context.Context, session string) ([]SessionEvent, error) {
	columns := func(e *SessionEvent) []any { return []any{&e.Record, &e.Kind, (*millis)(&e.At), &e.Text} }
	return queryIndexed(ctx, v, columns, `
		SELECT id, kind, created_at, content FROM records r WHERE session = ? AND kind IN (?, ?)
		AND NOT EXISTS (SELECT 1 FROM session_events WHERE record = r.id)`, session, KindPrompt, KindSummary)
}

// AddTranscribed appends events that were read from a transcript, and counts those that were not stored already.
func (t *Tx) AddTranscribed(events []KeyedEvent) (added int, _ error) {
	for batch := range slices.Chunk(events, rowsPerStatement) {
		var values []any
		for _, e := range batch {
			values = append(values, e.Record, e.Session, e.Key, e.At.UnixMilli(), string(e.Kind), e.Subagent, e.Failed,
				e.Call, e.Tool, e.Text)
		}
		result, err := t.exec(`
			INSERT OR IGNORE INTO session_events (record, session, key, at, kind, subagent, failed, call, tool, text, reported)
			VALUES `+repeatRow("(nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", len(batch)), values...)
		if err != nil {
			return added, err
		}
		count, err := result.RowsAffected()
		if err != nil {
			return added, err
		}
		added += int(count)
	}
	return added, nil
}

// SetTwin records that a transcript has an entry for the reported event with a key. The entry may know of a failure
// that the hook did not.
func (t *Tx) SetTwin(session string, key []byte, twin KeyedEvent) error {
	const event = ` WHERE session = ? AND key = ?`
	if _, err := t.exec(`UPDATE session_events SET twin = ?`+event, twin.Key, session, key); err != nil || !twin.Failed {
		return err
	}
	_, err := t.exec(`UPDATE session_events SET failed = 1, text = ?`+event+` AND NOT failed`, twin.Text, session, key)
	return err
}

// DeleteEvent deletes an event.
func (t *Tx) DeleteEvent(id int64) error {
	_, err := t.exec(`DELETE FROM session_events WHERE id = ?`, id)
	return err
}

// EventsOfKinds returns a session's first and last events of some kinds, oldest first, with the texts of their records.
func (v View) EventsOfKinds(
	ctx context.Context, session string, first, last int, kinds ...EventKind,
) ([]SessionEvent, error) {
	const ofKinds = `SELECT id FROM session_events WHERE session = ?1 AND kind IN (SELECT value FROM json_each(?2))`
	return queryAll(ctx, v, eventColumns, selectWithTexts+`
		WHERE e.id IN (`+ofKinds+` ORDER BY at, id LIMIT ?3) OR e.id IN (`+ofKinds+` ORDER BY at DESC, id DESC LIMIT ?4)
		ORDER BY e.at, e.id`, session, jsonList(kinds), first, last)
}

// TimeOfLaterEvent returns the time of the event that comes so many after another in its session. It returns
// ErrNotFound if the session has fewer.
func (v View) TimeOfLaterEvent(ctx context.Context, event int64, later int) (time.Time, error) {
	columns := func(at *time.Time) []any { return []any{(*millis)(at)} }
	return queryOne(ctx, v, columns, `
		SELECT later.at FROM session_events e JOIN session_events later ON later.session = e.session AND later.at >= e.at
		WHERE e.id = ? ORDER BY later.at LIMIT 1 OFFSET ?`, event, later)
}
