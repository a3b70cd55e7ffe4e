package store

import (
	"context"
	"time"
)

// pruneBatch is how many runs one write deletes, so that live runs can write in between.
const pruneBatch = 64

// OldRuns summarises the runs of one graph that ended before a cutoff.
type OldRuns struct {
	Graph string `json:"graph"`
	Runs  int    `json:"runs"`
	Rated int    `json:"rated"`
	Bytes int64  `json:"bytes"` // of the text in their logs
}

// OldRunsByGraph sums up what Prune would delete, by graph.
func (s *Store) OldRunsByGraph(ctx context.Context, cutoff time.Time) ([]OldRuns, error) {
	columns := func(o *OldRuns) []any { return []any{&o.Graph, &o.Runs, &o.Rated, &o.Bytes} }
	return queryAll(ctx, s, columns, `
		SELECT r.graph, count(*), sum(r.rating != ''), coalesce(sum((
			SELECT sum(octet_length(`+bodyOf("p")+`)) FROM entries e JOIN payloads p ON p.id = e.payload
			WHERE e.run = r.number)), 0)
		FROM runs r WHERE r.ended_at < ? AND `+holdsNoWork+` GROUP BY r.graph ORDER BY r.graph`, millis(cutoff))
}

// CountOldRequests counts the requests of outside agents that Prune would delete.
func (s *Store) CountOldRequests(ctx context.Context, cutoff time.Time) (int, error) {
	return queryOne(ctx, s, oneColumn[int], `
		SELECT count(*) FROM approvals WHERE run IS NULL AND decided_at < ?`, millis(cutoff))
}

// oldScripts is the SQL for the executions that began before the cutoff ?1 and have ended, apart from those whose
// run is kept.
const oldScripts = ` FROM scripts
	WHERE created_at < ?1 AND status != 'running' AND run NOT IN (SELECT id FROM runs WHERE coalesce(ended_at, ?1) >= ?1)`

// CountOldScripts counts the executions of scripts that Prune would delete.
func (s *Store) CountOldScripts(ctx context.Context, cutoff time.Time) (int, error) {
	return queryOne(ctx, s, oneColumn[int], `SELECT count(*)`+oldScripts, millis(cutoff))
}

// Prune deletes the runs that ended before the cutoff, with everything that only they used, unless their work waits in
// worktrees. It also deletes the requests of outside agents that were decided by then, and the executions of scripts
// from before then.
func (s *Store) Prune(ctx context.Context, cutoff time.Time) error {
	for {
		var isDone bool
		err := s.Write(ctx, func(t *Tx) (err error) {
			isDone, err = t.pruneOneBatch(ctx, cutoff)
			return err
		})
		if err != nil || isDone {
			return err
		}
	}
}

// pruneOneBatch deletes up to pruneBatch runs. The last batch also deletes what belongs to no run.
func (t *Tx) pruneOneBatch(ctx context.Context, cutoff time.Time) (isLast bool, err error) {
	runs, err := queryAll(ctx, t, oneColumn[int64], `
		SELECT number FROM runs WHERE ended_at < ? AND `+holdsNoWork+` LIMIT ?`, millis(cutoff), pruneBatch)
	if err != nil {
		return false, err
	}
	for _, run := range runs {
		if err := t.deleteRun(run); err != nil {
			return false, err
		}
	}
	if len(runs) == pruneBatch {
		return false, nil
	}
	return true, t.pruneLeftovers(cutoff)
}

func (t *Tx) deleteRun(run int64) error {
	return t.execEach([]string{
		`DELETE FROM payloads WHERE id IN (
			SELECT payload FROM entries WHERE run = ?1 UNION SELECT request FROM runs WHERE number = ?1
			UNION SELECT request FROM approvals WHERE run = ?1 UNION SELECT answer FROM approvals WHERE run = ?1)`,
		`DELETE FROM entries WHERE run = ?`,
		`DELETE FROM approvals WHERE run = ?`,
		`DELETE FROM receipts WHERE run = ?`,
		`DELETE FROM run_specs WHERE run = ?`,
		`DELETE FROM runs WHERE number = ?`,
	}, run)
}

// pruneLeftovers deletes old executions of scripts and old requests of outside agents, and then the idempotency
// records, budgets and specs that nothing needs any more.
func (t *Tx) pruneLeftovers(cutoff time.Time) error {
	const outside = ` FROM approvals WHERE run IS NULL AND decided_at < ?1`
	err := t.execEach([]string{
		`DELETE FROM payloads WHERE id IN (SELECT request` + outside + ` UNION SELECT answer` + outside + `)`,
		`DELETE` + outside,
		`DELETE FROM payloads WHERE id IN (SELECT request` + oldScripts + ` UNION SELECT trace` + oldScripts + `)`,
		`DELETE` + oldScripts,
	}, millis(cutoff))
	if err != nil {
		return err
	}

	_, err = t.exec(`
		DELETE FROM calls WHERE created_at < ?
		AND subject NOT IN (SELECT id FROM runs UNION ALL SELECT id FROM approvals UNION ALL SELECT id FROM scripts)`,
		millis(cutoff))
	if err != nil {
		return err
	}
	if err := t.dropUnusedBudgets(); err != nil {
		return err
	}
	return t.dropUnusedSpecs()
}
