package node

import (
	"context"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// runRows runs the run's own graph for each of its rows, and writes them out. Its result only counts them, since all
// their results together may be more than a state can hold.
func runRows(ctx context.Context, s *run.Step, config *graph.Map) error {
	request := s.Request()
	rows, _ := request.Input.Any.([]any)
	inputs := make([]any, len(rows))
	for at, row := range rows {
		inputs[at] = request.Rows.InputOf(row)
	}
	results, err := s.NestEach(ctx, run.Each{Items: inputs, AreRows: true})
	if err != nil {
		return err
	}

	failed := 0
	for at, result := range results {
		if result.Err == nil {
			continue
		}
		failed++
		failure := op.AsError(result.Err, api.CodeNodeFailed)
		if !run.TolerableInItem(failure) {
			return nestedFailure(fmt.Sprint("row ", at+1), failure)
		}
		if failed == len(rows) {
			return nestedFailure("every row failed; the last error", failure)
		}
	}

	summary := map[string]any{
		"rows": jsonval.Int(len(rows)), "completed": jsonval.Int(len(rows) - failed), "failed": jsonval.Int(failed),
	}
	savedAt, err := s.SaveRows(ctx)
	if savedAt != "" {
		summary["output"] = savedAt
	}
	answer(s, config.OutputKey, summary)
	return err
}
