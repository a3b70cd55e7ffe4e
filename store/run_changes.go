package store

import "context"

// ChangesState is what has become of the changes that a run made to files. It is empty for a run that recorded none.
type ChangesState string

// The states of a run's changes.
const (
	ChangesOpen      ChangesState = "open"    // the run has not ended, or its worktrees have not been looked at since
	ChangesNone      ChangesState = "none"    // it changed nothing, or all was taken back
	ChangesWaiting   ChangesState = "waiting" // some work is neither applied nor discarded
	ChangesApplied   ChangesState = "applied"
	ChangesDiscarded ChangesState = "discarded"
)

// holdsNoWork is the SQL for a run whose deletion would leave no worktree behind.
const holdsNoWork = `changes NOT IN ('open', 'waiting')`

// PutChanges stores the state of a run's changes with their ledger, which is JSON that holds only commits and numbers.
func (t *Tx) PutChanges(run string, state ChangesState, ledger string) error {
	_, err := t.exec(`UPDATE runs SET changes = ?, changes_ledger = ? WHERE id = ?`, state, ledger, run)
	return err
}

// ChangesLedger returns the ledger of a run's changes. It is empty until one has been stored.
func (v View) ChangesLedger(ctx context.Context, run string) (string, error) {
	return queryOne(ctx, v, oneColumn[string], `SELECT changes_ledger FROM runs WHERE id = ?`, run)
}

// EndedRunsWithChanges lists the runs that recorded files and have ended.
func (v View) EndedRunsWithChanges(ctx context.Context) ([]Run, error) {
	return queryAll(ctx, v, runColumns, selectRuns+`WHERE r.changes != '' AND r.ended_at IS NOT NULL`)
}
