package store

import (
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"time"
)

// RunPrefix starts the id of every run.
const RunPrefix = "run-"

// RunStatus is the state of a run.
type RunStatus string

// The statuses of a run. RunInterrupted is never stored: it is reported for an unfinished run that no process is
// executing.
const (
	RunQueued      RunStatus = "queued"
	RunRunning     RunStatus = "running"
	RunPaused      RunStatus = "paused"
	RunInterrupted RunStatus = "interrupted"
	RunCompleted   RunStatus = "completed"
	RunFailed      RunStatus = "failed"
	RunCancelled   RunStatus = "cancelled"
)

// Ended reports whether nothing more will happen to the run.
func (s RunStatus) Ended() bool { return s == RunCompleted || s == RunFailed || s == RunCancelled }

// Hold is why a run starts no steps until it is resumed.
type Hold string

// The reasons for a hold.
const (
	HoldOperator  Hold = "operator"  // the operator paused it
	HoldStale     Hold = "stale"     // it was interrupted long ago
	HoldMoved     Hold = "moved"     // it began on another model server
	HoldCrashing  Hold = "crashing"  // it keeps being interrupted without progress
	HoldUntrusted Hold = "untrusted" // its log did not verify when it was recovered
	// HoldCheckpoint is the one hold that an agent may lift.
	HoldCheckpoint Hold = "checkpoint"
)

// Rating is what the operator thought of a run.
type Rating string

// The ratings, beside none.
const (
	RatedGood Rating = "good"
	RatedBad  Rating = "bad"
)

// Run is a run's identity and a summary of its log.
type Run struct {
	Number    int64        `json:"-"`
	ID        string       `json:"id"`
	Graph     string       `json:"graph"`
	Version   string       `json:"version"`
	Parent    string       `json:"parent,omitempty"`
	Client    string       `json:"client"`
	DryRun    bool         `json:"dry_run"`
	CreatedAt time.Time    `json:"created_at"`
	Rating    Rating       `json:"rating,omitempty"`
	Changes   ChangesState `json:"changes,omitempty"`
	Tag       Tag          `json:"-"`
	// Forks counts its forks and retries, and Input is how its input begins. Only a list has them.
	Forks int    `json:"forks,omitempty"`
	Input string `json:"input,omitempty"`
	Progress
}

// Progress is the part of a Run that changes as its log grows.
type Progress struct {
	Status           RunStatus `json:"status"`
	Hold             Hold      `json:"hold,omitempty"`
	ErrorCode        string    `json:"error_code,omitempty"`
	NodesDone        int       `json:"nodes_done"`
	NodesTotal       int       `json:"nodes_total"`
	PromptTokens     int       `json:"prompt_tokens"`
	CompletionTokens int       `json:"completion_tokens"`
	ClockMS          int64     `json:"clock_ms"`
	EndedAt          time.Time `json:"ended_at,omitzero"`
	// Failures counts the items of maps, and the branches, that failed without failing the run.
	Failures int `json:"failures,omitempty"`
	// Model is that of its latest call. Cost is zero where no price is known.
	Model string  `json:"model,omitempty"`
	Cost  float64 `json:"cost,omitempty"`
}

// Entry is one line of a run's log. Facts is JSON that holds only structure;
// anything that a person or a model wrote goes in Payload.
type Entry struct {
	Seq     int       `json:"seq"`
	Kind    string    `json:"kind"`
	Step    string    `json:"step,omitempty"`
	At      time.Time `json:"at"`
	Facts   string    `json:"facts"`
	Payload Text      `json:"payload,omitzero"`
	Tag     Tag       `json:"tag"`
}

// CreateRun stores a run with its spec and request, and returns its number.
func (t *Tx) CreateRun(run Run, spec Spec, request Text) (int64, error) {
	specID, err := t.putSpec(spec)
	if err != nil {
		return 0, err
	}
	requestID, err := t.putLongPayload(request)
	if err != nil {
		return 0, err
	}
	return t.insert(`
		INSERT INTO runs (id, graph, spec, request, parent, client, dry_run, created_at, tag, status, nodes_total)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		run.ID, run.Graph, specID, requestID, run.Parent, run.Client, run.DryRun, millis(run.CreatedAt),
		run.Tag, run.Status, run.NodesTotal)
}

// PinSpec keeps a subgraph's spec for as long as the run is stored.
func (t *Tx) PinSpec(run int64, spec Spec) error {
	id, err := t.putSpec(spec)
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT OR IGNORE INTO run_specs (run, spec) VALUES (?, ?)`, run, id)
	return err
}

// AppendEntries extends a run's log and records the progress that results.
func (t *Tx) AppendEntries(run int64, entries []Entry, p Progress) error {
	for batch := range slices.Chunk(entries, rowsPerStatement) {
		if err := t.insertEntries(run, batch); err != nil {
			return err
		}
	}
	_, err := t.exec(`
		UPDATE runs SET status = ?, hold = ?, error_code = ?, nodes_done = ?,
			prompt_tokens = ?, completion_tokens = ?, clock_ms = ?, ended_at = ?, failures = ?, model = ?, cost = ?
		WHERE number = ?`,
		p.Status, p.Hold, p.ErrorCode, p.NodesDone,
		p.PromptTokens, p.CompletionTokens, p.ClockMS, millis(p.EndedAt), p.Failures, p.Model, p.Cost, run)
	return err
}

// rowsPerStatement spreads the cost of an INSERT statement, which is more than that of a row.
const rowsPerStatement = 32

func (t *Tx) insertEntries(run int64, entries []Entry) error {
	payloadID, err := t.insertEntryPayloads(entries)
	if err != nil {
		return err
	}

	values := make([]any, 0, 8*len(entries))
	for _, e := range entries {
		var payload any // null for an entry that has none
		if e.Payload.Body != "" {
			payload = payloadID
			if err := t.putChunks(payloadID, e.Payload.Body); err != nil {
				return err
			}
			payloadID++
		}
		values = append(values, run, int64(e.Seq), e.Kind, e.Step, e.At.UnixMilli(), e.Facts, payload, []byte(e.Tag))
	}
	rows := repeatRow("(?, ?, ?, ?, ?, ?, ?, ?)", len(entries))
	_, err = t.exec(`INSERT INTO entries (run, seq, kind, step, at, facts, payload, tag) VALUES `+rows, values...)
	return err
}

// insertEntryPayloads inserts a payload row for each entry that has a payload, and returns the id of the first.
// The rows of one statement get consecutive ids.
func (t *Tx) insertEntryPayloads(entries []Entry) (firstID int64, err error) {
	values := make([]any, 0, 2*len(entries))
	for _, e := range entries {
		if e.Payload.Body != "" {
			values = append(values, inlineBody(e.Payload.Body), e.Payload.Salt)
		}
	}
	count := len(values) / 2
	if count == 0 {
		return 0, nil
	}
	lastID, err := t.insert(`INSERT INTO payloads (body, salt) VALUES `+repeatRow("(?, ?)", count), values...)
	if err != nil {
		return 0, err
	}
	return lastID - int64(count) + 1, nil
}

// repeatRow returns count copies of a row of placeholders, comma-separated.
func repeatRow(row string, count int) string { return row + strings.Repeat(", "+row, count-1) }

// RateRun records the operator's rating. An empty rating removes it.
func (t *Tx) RateRun(run int64, rating Rating) error {
	_, err := t.exec(`UPDATE runs SET rating = ? WHERE number = ?`, rating, run)
	return err
}

const (
	runFields = `r.number, r.id, r.graph, s.version, r.parent, r.client, r.dry_run, r.created_at, r.rating, r.tag,
		r.status, r.hold, r.changes, r.error_code, r.nodes_done, r.nodes_total, r.prompt_tokens, r.completion_tokens,
		r.clock_ms, r.ended_at, r.failures, r.model, r.cost`
	fromRuns   = ` FROM runs r JOIN specs s ON s.id = r.spec `
	selectRuns = `SELECT ` + runFields + fromRuns
)

func runColumns(r *Run) []any {
	return []any{
		&r.Number, &r.ID, &r.Graph, &r.Version, &r.Parent, &r.Client, &r.DryRun,
		(*millis)(&r.CreatedAt), &r.Rating, &r.Tag, &r.Status, &r.Hold, &r.Changes,
		&r.ErrorCode, &r.NodesDone, &r.NodesTotal, &r.PromptTokens, &r.CompletionTokens,
		&r.ClockMS, (*millis)(&r.EndedAt), &r.Failures, &r.Model, &r.Cost,
	}
}

// Run returns the run whose id starts with id. It returns ErrAmbiguous if several do.
func (v View) Run(ctx context.Context, id string) (Run, error) {
	from, to := idRange(RunPrefix, id)
	return queryOne(ctx, v, runColumns, selectRuns+`WHERE r.id >= ? AND r.id < ? LIMIT 2`, from, to)
}

// RelativesOfRun lists the other runs that come from the same first run by retries and forks, newest first. That run
// need no longer be stored.
func (v View) RelativesOfRun(ctx context.Context, id string) ([]string, error) {
	return queryAll(ctx, v, oneColumn[string], `
		WITH RECURSIVE family (id) AS (
			SELECT ?1
			UNION SELECT r.parent FROM family JOIN runs r ON r.id = family.id WHERE r.parent != ''
			UNION SELECT r.id FROM family JOIN runs r ON r.parent = family.id WHERE r.parent != '')
		SELECT r.id FROM family CROSS JOIN runs r ON r.id = family.id WHERE r.id != ?1 ORDER BY r.number DESC`, id)
}

// UnfinishedRuns lists the runs that have not ended, newest first.
func (s *Store) UnfinishedRuns(ctx context.Context) ([]Run, error) {
	return queryAll(ctx, s, runColumns, selectRuns+`WHERE r.ended_at IS NULL ORDER BY r.number DESC`)
}

// RunsOfShape lists the ended runs of the specs that have a shape, newest first.
// Dry runs and cancelled runs say nothing about a graph, and are left out.
func (s *Store) RunsOfShape(ctx context.Context, shape string) ([]Run, error) {
	return queryAll(ctx, s, runColumns, selectRuns+`
		WHERE s.shape = ? AND NOT r.dry_run AND r.status IN (?, ?) ORDER BY r.number DESC`, shape, RunCompleted, RunFailed)
}

// InterruptedRuns lists the runs that a crash interrupted, and those that wait to be resumed, newest first.
// undriven says that no process is executing runs, so that the runs stored as running or queued count too.
func (s *Store) InterruptedRuns(ctx context.Context, undriven bool, limit int) ([]Run, error) {
	return queryAll(ctx, s, runColumns, selectRuns+`
		WHERE r.number IN (
			SELECT number FROM runs WHERE ended_at IS NULL AND (hold IN (?, ?, ?) OR ? AND status != ?)
			UNION SELECT e.run FROM entries e INDEXED BY entries_recoveries WHERE e.kind = 'recover'
				AND NOT EXISTS (SELECT 1 FROM entries WHERE run = e.run AND seq = e.seq - 1 AND kind = 'suspend'))
		ORDER BY r.number DESC LIMIT ?`, HoldStale, HoldMoved, HoldCrashing, undriven, RunPaused, limit)
}

// RunRequest returns the request that a run was created with.
func (v View) RunRequest(ctx context.Context, run int64) (Text, error) {
	return queryOne(ctx, v, textColumns, `
		SELECT `+textFields("p")+` FROM runs r LEFT JOIN payloads p ON p.id = r.request WHERE r.number = ?`, run)
}

// EntriesSince yields a run's log, starting at the entry numbered seq.
func (v View) EntriesSince(ctx context.Context, run int64, seq int) iter.Seq2[Entry, error] {
	columns := func(e *Entry) []any { return []any{&e.Seq, &e.Kind, &e.Step, (*millis)(&e.At), &e.Facts, &e.Tag} }
	return queryWithTexts(ctx, v, columns, func(e *Entry) *Text { return &e.Payload }, `
		SELECT e.seq, e.kind, e.step, e.at, e.facts, e.tag, `+chunkedTextFields+`
		FROM entries e LEFT JOIN payloads p ON p.id = e.payload`+joinChunks+`
		WHERE e.run = ? AND e.seq >= ? ORDER BY e.seq, pc.position`, run, seq)
}

// Entries yields a run's whole log, in order, and holds one entry at a time. The caller may not query meanwhile:
// the query could wait for a reader that is freed only when the loop ends.
func (v View) Entries(ctx context.Context, run int64) iter.Seq2[Entry, error] {
	return v.EntriesSince(ctx, run, math.MinInt)
}

// EntriesFrom returns a page of a run's log, starting at seq: at least one entry, and about the given bytes.
func (v View) EntriesFrom(ctx context.Context, run int64, seq, bytes int) ([]Entry, error) {
	const entryBytes = 300
	var page []Entry
	for e, err := range v.EntriesSince(ctx, run, seq) {
		if err != nil {
			return nil, err
		}
		page = append(page, e)
		bytes -= entryBytes + len(e.Payload.Body)
		if bytes <= 0 {
			break
		}
	}
	return page, nil
}

// RunsOfGraph lists a page of the ids of a graph's runs, newest first.
func (v View) RunsOfGraph(ctx context.Context, graph string, limit, offset int) ([]string, error) {
	return queryAll(ctx, v, oneColumn[string], `
		SELECT id FROM runs WHERE graph = ? ORDER BY number DESC LIMIT ? OFFSET ?`, graph, limit, offset)
}
