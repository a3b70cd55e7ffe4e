package store

import (
	"context"
	"time"
)

// Tokens counts what a model read and wrote. Input leaves out what was read from the cache or written to it.
type Tokens struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
}

// Sum counts the tokens of all four kinds.
func (t Tokens) Sum() int { return t.Input + t.Output + t.CacheRead + t.CacheWrite }

// Add adds other tokens to these.
func (t *Tokens) Add(other Tokens) {
	t.Input += other.Input
	t.Output += other.Output
	t.CacheRead += other.CacheRead
	t.CacheWrite += other.CacheWrite
}

// Use is what one reply of a model used, or several replies that came within a quarter of an hour.
type Use struct {
	// Owner is a session's id or a run's.
	Owner string
	At    time.Time
	Model string
	Tokens
	// Cost is zero if nobody reported it.
	Cost float64
	// IsTotal says that Cost is that of the session's whole use of the model until then. Such a total has Tokens
	// only if it also covers the session that this one was forked from, and they are then all that it covers.
	IsTotal bool
}

// AddUse stores a use. If one with that key is stored, it keeps the greater of each count, since a host may write a
// reply's usage before the reply is complete.
func (t *Tx) AddUse(u Use, key []byte) error {
	_, err := t.exec(`
		INSERT INTO usage (key, session, at, model, input, output, cache_read, cache_write, cost, is_total)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (key) DO UPDATE SET
			input = max(input, excluded.input), output = max(output, excluded.output),
			cache_read = max(cache_read, excluded.cache_read), cache_write = max(cache_write, excluded.cache_write),
			at = iif(is_total AND excluded.cost > cost, excluded.at, at), cost = max(cost, excluded.cost)`,
		key, u.Owner, millis(u.At), u.Model, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost, u.IsTotal)
	return err
}

// SessionUse is a Use with what is known of its session.
type SessionUse struct {
	Use
	Project, Agent string
	// IsInTotal says that the session's total for the model covers it.
	IsInTotal bool
}

// quarterHour is the SQL for 15 minutes. In every time zone, a day begins at a multiple of it.
const quarterHour = `900000`

// SessionUses returns every use of the sessions that were active since a time, or of one session if it is named.
func (v View) SessionUses(ctx context.Context, since time.Time, session string) ([]SessionUse, error) {
	columns := func(u *SessionUse) []any {
		return []any{
			&u.Owner, &u.Project, &u.Agent, &u.Model, &u.IsTotal, &u.IsInTotal, (*millis)(&u.At),
			&u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.Cost,
		}
	}
	chosen := `s.seen_at >= coalesce(?1, 0) AND ?2 = ''`
	if session != "" {
		chosen = `s.id = ?2`
	}
	return queryAll(ctx, v, columns, `
		SELECT s.id, s.project, s.agent, u.model, u.is_total, coalesce(u.at <= total.at, 0) AS in_total, max(u.at),
			sum(u.input), sum(u.output), sum(u.cache_read), sum(u.cache_write), sum(u.cost)
		FROM sessions s CROSS JOIN usage u ON u.session = s.id
		LEFT JOIN usage total ON total.session = s.id AND total.is_total = 1 AND total.model = u.model
		WHERE `+chosen+`
		GROUP BY s.id, u.model, u.is_total, in_total, u.cost > 0, u.at / `+quarterHour, millis(since), session)
}

// RunUse is a Use with what is known of its run.
type RunUse struct {
	Use
	Run int64
	// Endpoint is empty if there was no choice.
	Endpoint string
	// Host is the coding agent that used it, in its Session. Both are empty for Mimir's own calls.
	Host, Session string
}

// RunUses returns what runs used since a time, or only one run if its id is given. A step that a fork reuses counts
// only in the run that made it. What a coding agent used counts here only until its transcript has been read, which
// says more.
func (v View) RunUses(ctx context.Context, since time.Time, run string) ([]RunUse, error) {
	columns := func(u *RunUse) []any {
		return []any{
			&u.Owner, &u.Run, &u.Model, &u.Endpoint, &u.Host, &u.Session, (*millis)(&u.At), &u.Input, &u.Output, &u.Cost,
		}
	}
	return queryAll(ctx, v, columns, `
		SELECT r.id, r.number, coalesce(facts ->> 'model', '') AS model, coalesce(facts ->> 'where', '') AS endpoint,
			coalesce(facts ->> 'host', ''), coalesce(facts ->> 'session', '') AS hosted,
			max(e.at), coalesce(sum(facts ->> 'prompt_tokens'), 0), coalesce(sum(facts ->> 'completion_tokens'), 0),
			total(facts ->> 'cost')
		FROM runs r CROSS JOIN entries e ON e.run = r.number
		WHERE r.prompt_tokens + r.completion_tokens > 0 AND NOT r.dry_run AND coalesce(r.ended_at >= ?1, 1)
		AND coalesce(e.at >= ?1, 1) AND instr(facts, '_tokens":') AND facts ->> 'reused' IS NULL
		AND ?2 IN ('', r.id) AND (hosted = '' OR NOT EXISTS (SELECT 1 FROM usage WHERE usage.session = hosted))
		GROUP BY r.number, model, endpoint, hosted, hosted = '' AND facts ->> 'cost' IS NULL,
			iif(hosted = '', e.at / `+quarterHour+`, 0)`, millis(since), run)
}
