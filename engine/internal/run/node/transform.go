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

func transform(ctx context.Context, s *run.Step, config *graph.Transform) error {
	for _, o := range config.Operations {
		operate(s, o)
		if err := cmp.Or(s.Err(), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func operate(s *run.Step, o graph.Operation) {
	switch o.Verb {
	case graph.VerbCopy:
		value, _ := read(s, o.From)
		s.Set(o.Path, value)
	case graph.VerbSelect:
		selected := map[string]any{}
		for _, key := range o.Keys {
			if value, present := lookUp(s, key); present {
				selected[key] = value
			}
		}
		if jsonval.Measure(selected, jsonval.MaxBytes).Bytes > jsonval.MaxBytes {
			s.Fail(run.ValueTooLarge(o.Path))
		}
		s.Set(o.Path, selected)
	case graph.VerbCompare:
		value, _ := readIfWritten(s, o.Path)
		s.Set(o.Path, jsonval.Matches(value, o.Value))
	case graph.VerbFormat:
		f := filler{step: s, inputKey: graph.InputKey, tooLarge: run.ValueTooLarge(o.Path)}
		if slices.Contains(o.Keys, graph.InputName) {
			f.inputKey = graph.InputName
		}
		s.Set(o.Path, f.fill(o.Template))
	case graph.VerbSet:
		s.Set(o.Path, o.Value)
	default:
		if strings.Contains(o.Path, ".") {
			s.Fail(checkIsNoMember(s, o))
		}
		s.Change(o.Verb, o.Path, o.Value)
	}
}

// checkIsNoMember refuses an operation that is meant for a member, and would leave that member as it is.
func checkIsNoMember(s *run.Step, o graph.Operation) error {
	_, isKey := s.Get(o.Path)
	if _, isMember := lookUp(s, o.Path); isKey || !isMember {
		return nil
	}
	return op.Errorf(api.CodeNodeFailed, "%q is a member of another value, and %s works only on a whole key; "+
		"copy the member to a key of its own first", o.Path, o.Verb)
}
