package node

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

func runTransform(ctx context.Context, s *run.Step, config *graph.Transform) error {
	for _, operation := range config.Operations {
		applyOperation(s, operation)
		if err := cmp.Or(s.Err(), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func applyOperation(s *run.Step, operation graph.Operation) {
	switch operation.Verb {
	case graph.VerbCopy:
		value, _ := read(s, operation.From)
		s.Set(operation.Path, value)
	case graph.VerbSelect:
		selected := map[string]any{}
		for _, key := range operation.Keys {
			if value, present := lookUp(s, key); present {
				selected[key] = value
			}
		}
		if jsonval.Measure(selected, jsonval.MaxBytes).Bytes > jsonval.MaxBytes {
			s.Fail(run.ValueTooLarge(operation.Path))
		}
		s.Set(operation.Path, selected)
	case graph.VerbCompare:
		value, _ := readIfWritten(s, operation.Path)
		s.Set(operation.Path, jsonval.Matches(value, operation.Value))
	case graph.VerbFormat:
		f := filler{step: s, inputKey: graph.InputKey, tooLarge: run.ValueTooLarge(operation.Path)}
		if slices.Contains(operation.Keys, graph.InputName) {
			f.inputKey = graph.InputName
		}
		s.Set(operation.Path, f.fill(operation.Template))
	case graph.VerbSet:
		s.Set(operation.Path, operation.Value)
	default:
		if strings.Contains(operation.Path, ".") {
			s.Fail(checkWholeKey(s, operation))
		}
		s.Change(operation.Verb, operation.Path, operation.Value)
	}
}

// checkWholeKey refuses an operation whose path names a member of another value. Such an operation would work on a
// new key of that name, and leave the member unchanged.
func checkWholeKey(s *run.Step, operation graph.Operation) error {
	_, isKey := s.Get(operation.Path)
	if _, isMember := lookUp(s, operation.Path); isKey || !isMember {
		return nil
	}
	return op.Errorf(api.CodeNodeFailed, "%q is a member of another value, and %s works only on a whole key; "+
		"copy the member to a key of its own first", operation.Path, operation.Verb)
}
