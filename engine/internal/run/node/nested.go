package node

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

const (
	maxItems = 10_000
	// dryRunItems is how many items stand in, in a dry run, for a list that a model would have written.
	dryRunItems = 3
)

func (services Services) runSubgraph(ctx context.Context, s *run.Step, config *graph.Subgraph) error {
	input, _ := read(s, config.InputKey)
	result, err := s.Nest(ctx, services.loader(ctx, config.Graph), input)
	if err != nil {
		return nestedFailure("subgraph "+config.Graph, err)
	}
	s.Set(config.OutputKey, result)
	return nil
}

// loader returns a function that loads the named stored graph, or nil if name is empty.
func (services Services) loader(ctx context.Context, name string) run.Loader {
	if name == "" {
		return nil
	}
	return func() (*graph.Plan, error) { return services.Graph(ctx, name) }
}

// nestedFailure prefixes the failure of a nested graph with where it happened. The nested nodes have had their own
// retries, so the error is never transient.
func nestedFailure(where string, err error) *op.Error {
	failure := op.AsError(err, api.CodeNodeFailed)
	return op.Errorf(failure.Code, "%s: %s", where, failure.Message)
}

func (services Services) runMap(ctx context.Context, s *run.Step, config *graph.Map) error {
	if config.Row != nil {
		return runRows(ctx, s, config)
	}
	items, err := itemsOf(s, config.InputKey)
	if err != nil {
		return err
	}
	results, err := s.NestEach(ctx, run.Each{
		Load:     services.loader(ctx, config.Graph),
		Items:    items,
		FailFast: config.Policy == graph.FailFast,
	})
	if err != nil {
		return err
	}

	values := []any{}
	failed := 0
	for i, result := range results {
		if result.Err == nil {
			values = append(values, result.Value)
			continue
		}
		failure := op.AsError(result.Err, api.CodeNodeFailed)
		failed++
		switch {
		case config.Policy == graph.FailFast || !run.TolerableInItem(failure):
			return nestedFailure("item "+string(jsonval.Int(i)), failure)
		case failed == len(items):
			return nestedFailure("every item failed; the last error", failure)
		case config.Policy == graph.CollectPartial:
			values = append(values, nil)
			s.Change(graph.VerbAppend, graph.FailuresKey, map[string]any{
				"node":  s.Node().ID,
				"index": jsonval.Int(i),
				"code":  failure.Code,
				"error": failure.Message,
			})
		}
	}
	answer(s, config.OutputKey, values)
	return nil
}

// itemsOf returns the array that a map runs over.
func itemsOf(s *run.Step, key string) ([]any, error) {
	value, present := lookUp(s, key)
	items, isList := value.([]any)
	switch {
	case len(items) > maxItems:
		return nil, op.Errorf(op.CodeTooLarge,
			"%q has %d items, and a map takes at most 10,000; split the list", key, len(items))
	case isList:
		return items, nil
	case s.DryRun() && s.Node() != s.Plan().Start:
		for range dryRunItems {
			items = append(items, "[dry run] a stand-in for an item")
		}
		return items, nil
	case !present:
		return nil, op.Errorf(api.CodeNodeFailed,
			"the state has no %q; set input_key to the key that holds the list", key)
	}
	return nil, op.Errorf(api.CodeNodeFailed,
		"%q holds %s, and a map needs an array; input_key may be a path, as in plan.steps", key, jsonval.Describe(value))
}
