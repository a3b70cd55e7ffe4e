package node

import (
	"context"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// call invokes an operation as an agent. Its id is the step's, so an attempt
// that a restart cut off has no second effect.
func (services Services) call(ctx context.Context, s *run.Step, config *graph.Call) error {
	operation, err := services.Operation(config.Operation)
	if err != nil {
		return err
	}
	tooLarge := op.Errorf(op.CodeTooLarge, "the arguments would pass the limit of 4 MiB")
	arguments := filler{step: s, inputKey: config.InputKey, tooLarge: tooLarge}.expand(config.Arguments)
	size := jsonval.Measure(arguments, jsonval.MaxBytes)
	if size.Bytes > jsonval.MaxBytes {
		return tooLarge
	}
	s.Fail(s.Reserve(2 * size.Bytes)) // for the log and for the call
	if err := s.Invoke(ctx, config.Operation+" "+jsonval.Pretty(arguments)); err != nil {
		return err
	}
	if s.DryRun() && operation.Changes {
		answer(s, config.OutputKey, map[string]any{"dry_run": true, "text": fmt.Sprintf("[dry run] %s was not called.", config.Operation)})
		return nil
	}
	from := agent.Origin(s, s.Path())
	from.Waiting = func(approval string) { s.WaitForOperator(ctx, approval) }
	from.Failed = s.NoteFailures
	reply, err := operation.Invoke(ctx, from, jsonval.Encode(arguments))
	if err != nil {
		return fmt.Errorf("%s: %w", config.Operation, err)
	}
	value, err := s.Decode(jsonval.Encode(reply))
	if config.ResultPath != "" && err == nil {
		var found bool
		if value, found = jsonval.Descend(value, config.ResultPath); !found {
			return op.Errorf(api.CodeNodeFailed, "the reply of %s has no %q; leave result_path out to see all of it", config.Operation, config.ResultPath)
		}
	}
	answer(s, config.OutputKey, value)
	return err
}
