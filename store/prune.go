package store

import (
	"context"
	"time"
)

// pruneBatch is how many runs go in one write, so that live runs get their turn.
const pruneBatch = 64

// Backlog is the runs of one graph that ended before some time.
type Backlog struct {
	Graph string `json:"graph"`
	Runs  int    `json:"runs"`
	Rated int    `json:"rated"`
	Bytes int64  `json:"bytes"` // of the text in their logs
}

// EndedBefore sums up what Prune would delete, by graph.
func (s *Store) EndedBefore(ctx context.Context, cutoff time.Time) ([]Backlog, error) {
	columns := func(b *Backlog) []any { return []any{&b.Graph, &b.Runs, &b.Rated, &b.Bytes} }
	return all(ctx, s, columns, `
		SELECT r.graph, count(*), sum(r.rating != ''), coalesce(sum((
			SELECT sum(octet_length(`+bodyOf("p")+`)) FROM entries e JOIN payloads p ON p.id = e.payload WHERE e.run = r.number)), 0)
		FROM runs r WHERE r.ended_at < ? GROUP BY r.graph ORDER BY r.graph`, millis(cutoff))
}

// AskedBefore counts the requests of outside agents that Prune would delete.
func (s *Store) AskedBefore(ctx context.Context, cutoff time.Time) (int, error) {
	return one(ctx, s, itself[int], `SELECT count(*) FROM approvals WHERE run IS NULL AND decided_at < ?`, millis(cutoff))
}

const oldScripts = ` FROM scripts WHERE created_at < ?1 AND status != 'running' AND run NOT IN (SELECT id FROM runs WHERE coalesce(ended_at, ?1) >= ?1)`

// ScriptsBefore counts the executions of scripts that Prune would delete.
func (s *Store) ScriptsBefore(ctx context.Context, cutoff time.Time) (int, error) {
	return one(ctx, s, itself[int], `SELECT count(*)`+oldScripts, millis(cutoff))
}

// Prune deletes the runs that ended before the cutoff, with all that only they
// held, what outside agents asked that was settled by then, and the scripts of that time.
func (s *Store) Prune(ctx context.Context, cutoff time.Time) error {
	for more := true; more; {
		err := s.Write(ctx, func(t *Tx) error {
			runs, err := all(ctx, t, itself[int64], `SELECT number FROM runs WHERE ended_at < ? LIMIT ?`, millis(cutoff), pruneBatch)
			for i := 0; i < len(runs) && err == nil; i++ {
				err = t.deleteRun(runs[i])
			}
			if more = len(runs) == pruneBatch; more || err != nil {
				return err
			}
			return t.dropLeftovers(cutoff)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) deleteRun(run int64) error {
	for _, statement := range []string{
		`DELETE FROM payloads WHERE id IN (
			SELECT payload FROM entries WHERE run = ?1 UNION SELECT request FROM runs WHERE number = ?1
			UNION SELECT request FROM approvals WHERE run = ?1 UNION SELECT answer FROM approvals WHERE run = ?1)`,
		`DELETE FROM entries WHERE run = ?`,
		`DELETE FROM approvals WHERE run = ?`,
		`DELETE FROM receipts WHERE run = ?`,
		`DELETE FROM run_specs WHERE run = ?`,
		`DELETE FROM runs WHERE number = ?`,
	} {
		if _, err := t.exec(statement, run); err != nil {
			return err
		}
	}
	return nil
}

// dropLeftovers deletes the old scripts and requests of outside agents, and then the calls and the specs that nothing needs.
func (t *Tx) dropLeftovers(cutoff time.Time) error {
	const outside = ` FROM approvals WHERE run IS NULL AND decided_at < ?1`
	for _, statement := range []string{
		`DELETE FROM payloads WHERE id IN (SELECT request` + outside + ` UNION SELECT answer` + outside + `)`, `DELETE` + outside,
		`DELETE FROM payloads WHERE id IN (SELECT request` + oldScripts + ` UNION SELECT trace` + oldScripts + `)`, `DELETE` + oldScripts,
	} {
		if _, err := t.exec(statement, millis(cutoff)); err != nil {
			return err
		}
	}
	_, err := t.exec(`
		DELETE FROM calls WHERE created_at < ?
		AND subject NOT IN (SELECT id FROM runs UNION ALL SELECT id FROM approvals UNION ALL SELECT id FROM scripts)`, millis(cutoff))
	if err != nil {
		return err
	}
	if err := t.dropSpentBudgets(); err != nil {
		return err
	}
	return t.dropUnusedSpecs()
}
