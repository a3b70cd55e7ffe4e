package run

import (
	"context"
	"maps"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/table"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Rows describes the rows of a run that runs its graph once for each. They are its input. Its JSON is a stored format.
type Rows struct {
	table.Form
	// Shared has the members that each row gets besides its own.
	Shared map[string]jsonval.Value `json:"shared,omitempty"`
	// Output is the path of the file to write the rows to, if there is one.
	Output string `json:"output,omitempty"`
}

// InputOf returns the input of the graph for one row.
func (rows *Rows) InputOf(row any) any {
	members, isObject := row.(map[string]any)
	if !isObject || len(rows.Shared) == 0 {
		return row
	}
	members = maps.Clone(members)
	for name, value := range rows.Shared {
		members[name] = value.Any
	}
	return members
}

// planFor returns the plan that a request runs, given that of its spec.
func (request Request) planFor(plan *graph.Plan) *graph.Plan {
	if request.Rows == nil {
		return plan
	}
	return plan.Authored().ForEachRow()
}

// table returns the rows, and a function that reads the outcome of each. The caller does not hold the run's lock.
func (r *run) table() (table.Table, table.Outcomes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows, _ := r.request.Input.Any.([]any)
	outcomes := func(at int) table.Outcome {
		r.mu.Lock()
		defer r.mu.Unlock()
		defer r.cache.trim()
		flows := r.rowFlows()
		if at >= len(flows) || !flows[at].over || flows[at].abandoned && !flows[at].failedWithin() {
			return table.Outcome{Error: "it was not run to its end"}
		}
		result, err := flows[at].result()
		if err != nil {
			return table.Outcome{Error: err.Error()}
		}
		return table.Outcome{Result: result}
	}
	return table.Table{Rows: rows, Form: r.request.Rows.Form}, outcomes
}

// rowFlows returns the flows of the rows that have begun.
func (r *run) rowFlows() []*flow {
	if s := r.steps[graph.RowsNode]; s != nil {
		return s.children.flows
	}
	return nil
}

// saveRows writes the rows to the run's output, and returns where they are. It writes nothing in a dry run, or if no
// row has completed, since the file may have the results of an earlier run.
func (r *run) saveRows(ctx context.Context) (savedAt string, _ error) {
	r.savingRows.Lock()
	defer r.savingRows.Unlock()
	rows, outcomes := r.table()
	hasResult := false
	for at := 0; at < len(rows.Rows) && !hasResult; at++ {
		hasResult = outcomes(at).Error == ""
	}
	r.mu.Lock()
	record := r.record
	path := r.request.Rows.Output
	isCutShort := r.outcome != "" && r.outcome != api.RunCompleted
	r.mu.Unlock()
	if path == "" || record.DryRun || !hasResult {
		return "", nil
	}

	mayReplace := func(modified time.Time) bool { return !isCutShort && r.isUnedited(ctx, path, modified) }
	savedAt, err := rows.Save(path, outcomes, mayReplace, record.ID)
	if err != nil {
		return "", op.Errorf(api.CodeNodeFailed, "the rows could not be written to %s (%v); "+
			"`mimir-tui runs rows %s --output FILE` writes them elsewhere", path, err, record.ID)
	}
	return savedAt, nil
}

// isUnedited reports whether the output is as it was when the first run for these rows began, or as one of this run's
// origins wrote it.
func (r *run) isUnedited(ctx context.Context, path string, modified time.Time) bool {
	began := r.record.CreatedAt
	isOfOrigin := false
	r.eachOrigin(ctx, func(origin *run) (goOn bool) {
		began = origin.record.CreatedAt
		rows, outcomes := origin.table()
		isOfOrigin = rows.IsSavedAt(path, outcomes)
		return !isOfOrigin
	})
	return isOfOrigin || !modified.After(began)
}

// SaveRows writes the rows to the run's output, if it has one, and returns where they are.
func (s *Step) SaveRows(ctx context.Context) (savedAt string, _ error) {
	if err := s.Sync(ctx); err != nil {
		return "", err
	}
	return s.run.saveRows(ctx)
}

// saveRowsOfUnfinished saves what a run has that was cancelled or failed. It takes the run's lock.
func (r *run) saveRowsOfUnfinished() {
	if _, err := r.saveRows(context.Background()); err != nil {
		r.manager.Log.Warn("the rows of a run could not be written", "run", r.record.ID, "error", err)
	}
}

// WriteRows writes a run's rows with their results so far.
func (m *Manager) WriteRows(ctx context.Context, in api.RowsRequest) (written api.RowsWritten, _ error) {
	r, err := m.find(ctx, in.ID)
	if err != nil {
		return written, err
	}
	r.mu.Lock()
	request := r.request
	r.mu.Unlock()
	if request.Rows == nil {
		return written, op.Errorf(op.CodeInvalidParams, "%s has no rows, since it was not started with --each", r.record.ID)
	}
	if in.ToOwnOutput {
		written.Path, err = r.saveRows(ctx)
		return written, err
	}

	rows, outcomes := r.table()
	if in.Path != "" {
		written.Path, err = rows.Save(in.Path, outcomes, func(time.Time) bool { return true }, r.record.ID)
		return written, err
	}
	var text strings.Builder
	err = rows.Write(&text, rows.OwnFormat(), outcomes)
	return api.RowsWritten{Text: text.String()}, err
}

// Inputs returns each input that the graph is run with.
func (request Request) Inputs() (inputs []any) {
	rows, _ := request.Input.Any.([]any)
	if request.Rows == nil || len(rows) == 0 {
		return []any{request.Input.Any}
	}
	for _, row := range rows {
		inputs = append(inputs, request.Rows.InputOf(row))
	}
	return inputs
}
