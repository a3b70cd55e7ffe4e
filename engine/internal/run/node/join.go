package node

import (
	"context"
	"maps"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// input is one key that a join reads. Its value is nil when it is absent.
type input struct {
	key   string
	value any
}

func runJoin(_ context.Context, s *run.Step, config *graph.Join) error {
	get := read
	if config.Mode == graph.JoinFirst {
		get = lookUp
	}
	inputs := make([]input, len(config.Inputs))
	for i, key := range config.Inputs {
		inputs[i].key = key
		inputs[i].value, _ = get(s, key)
	}
	if err := s.Err(); err != nil {
		return err
	}

	if len(inputs) > 0 && len(nonNull(inputs)) == 0 {
		return op.Errorf(api.CodeNodeFailed,
			"none of the join's inputs has a value: %s; the nodes that write them failed or were skipped",
			strings.Join(config.Inputs, ", "))
	}
	joined, err := combine(config, inputs)
	if err != nil {
		return err
	}
	s.Set(config.Output, joined)
	return nil
}

func combine(config *graph.Join, inputs []input) (any, error) {
	switch config.Mode {
	case graph.JoinArray:
		return values(inputs), nil
	case graph.JoinObject:
		object := map[string]any{}
		for _, in := range inputs {
			object[in.key] = in.value
		}
		return object, nil
	case graph.JoinMerge:
		return mergeObjects(nonNull(inputs)), nil
	case graph.JoinFirst:
		return firstValue(inputs), nil
	case graph.JoinAllSuccess:
		failed := func(in input) bool { return in.value != true && !isTrueAt(in.value, "success") }
		return map[string]any{"all_success": !slices.ContainsFunc(inputs, failed), "values": values(inputs)}, nil
	case graph.JoinQuorum:
		return quorum(inputs, config.Required), nil
	default:
		return certify(config, nonNull(inputs))
	}
}

func firstValue(inputs []input) any {
	for _, in := range inputs {
		if in.value != nil {
			return in.value
		}
	}
	return nil
}

func quorum(inputs []input, required int) map[string]any {
	approvals := 0
	for _, in := range inputs {
		if in.value == true {
			approvals++
		}
	}
	return map[string]any{
		"met":       approvals >= required,
		"approvals": jsonval.Int(approvals),
		"required":  jsonval.Int(required),
	}
}

// mergeObjects merges the inputs' members. An input that is not an object becomes a member, under its key.
func mergeObjects(inputs []input) map[string]any {
	merged := map[string]any{}
	for _, in := range inputs {
		if members, isObject := in.value.(map[string]any); isObject {
			maps.Copy(merged, members)
		} else {
			merged[in.key] = in.value
		}
	}
	return merged
}

func nonNull(inputs []input) []input {
	return slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return in.value == nil })
}

func values(inputs []input) []any {
	all := make([]any, len(inputs))
	for i, in := range inputs {
		all[i] = in.value
	}
	return all
}

// valueAt returns the value at a dotted path, or nil.
func valueAt(value any, path string) any {
	found, _ := jsonval.Descend(value, path)
	return found
}

func isTrueAt(value any, path string) bool { return valueAt(value, path) == true }
