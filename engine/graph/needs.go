package graph

import (
	"fmt"
	"slices"
	"strings"

	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

// need is something that only a run's input can give a node.
type need struct {
	at  Problem // with no message
	key string
	// hint follows the message of a key that is missing.
	hint string
	// isList says that a map reads it.
	isList bool
}

// Refusals returns why a run with this input would go wrong, if that is certain. They are no errors of Compile,
// since a spec that is stored must always compile.
func (p *Plan) Refusals(input any) []Problem {
	refusals := slices.Clone(p.refusals)
	get := func(key string) (any, bool) {
		if key == InputKey {
			return input, input != nil
		}
		members, _ := input.(map[string]any)
		return jsonval.Member(members, key)
	}
	for _, n := range p.needs {
		_, _, value, supplied := jsonval.Locate(n.key, get)
		_, isList := value.([]any)
		problem := n.at
		switch {
		case !supplied && input == nil && strings.HasPrefix(n.key, InputKey):
			problem.Message = "it reads the run's input, and none was given"
		case !supplied:
			problem.Message = fmt.Sprintf("no earlier node writes %q, and the input does not have it%s", n.key, n.advice(input))
		case n.isList && !isList:
			problem.Message = fmt.Sprintf("a map needs an array, and %s is %s; give one, or set input_key to where it is",
				describeKey(n.key), jsonval.Describe(value))
		default:
			continue
		}
		problem.Unfed = n.key
		if !slices.Contains(refusals, problem) {
			refusals = append(refusals, problem)
		}
	}
	return byLine(refusals)
}

func (n need) advice(input any) string {
	members, _ := input.(map[string]any)
	var names []string
	for name := range members {
		names = append(names, name)
	}
	slices.Sort(names)
	if suggestion := textual.Suggest(n.key, names); suggestion != "" {
		return strings.Replace(suggestion, "did you mean", "is it the input's", 1)
	}
	return n.hint
}

func describeKey(key string) string {
	if key == InputKey {
		return "the input"
	}
	return fmt.Sprintf("%q", key)
}

// refuse reports what the spec may be stored with, and no run may start with.
func (f field) refuse(format string, args ...any) {
	f.warn(format, args...)
	problem := f.problem(format, args...)
	f.c.plan.refusals = append(f.c.plan.refusals, problem)
}

// MayHave reports whether the state may come to have a key, or the key that a dotted path starts with. That is so
// if a node writes it, or if a router asks whether it exists.
func (p *Plan) MayHave(path string) bool {
	for key := range Prefixes(path) {
		if p.written[key] || p.optional[key] || key == RouteKey {
			return true
		}
	}
	return false
}

func (p *Plan) isOptional(path string) bool {
	for key := range Prefixes(path) {
		if p.optional[key] {
			return true
		}
	}
	return false
}
